import datetime
import gzip
import os
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from dpshrink import fit_npmle
from dpshrink.cli import main

IDS, Z, SE = ["007", "1e5", "NA", "SEPT2", "=1+1"], [0.5, -2.25, 3.0, 1.125, 8.0], [1.0, 0.5, 1.5, 1.0, 0.25]
CLEAN = "id,est,se\n" + "".join(f"{i},{z},{s}\n" for i, z, s in zip(IDS, Z, SE, strict=True))
ADDED = ["post_mean", "post_sd", "post_lower", "post_upper", "lfsr", "lfdr", "svalue", "status"]
DATA = Path(os.getenv("DPSHRINK_TEST_DATA", "absent"))


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(content, *options, source="in.csv", target="out.csv", code=0):
        if content is not None:
            Path(source).write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = ["fit", source, "--estimate", "est", "--se", "se", "--method", "npmle", "-o", target, *options]
        assert main(arguments) == code
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return run


def read(name="out.csv"):
    return pd.read_csv(name, dtype=str, keep_default_na=False, sep=None, engine="python")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Table of est and se, by id\n\n" + CLEAN,
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("est,se", " Est ,SE "),
        CLEAN.replace("-", "−"),
        "# columns: id, est, se\n" + CLEAN,
        CLEAN.replace("id,est,se", '"id", "est", "se"').replace(",", ", "),
        CLEAN.replace("id,", '"",'),
        CLEAN.replace("id,", "").replace(",", "\t"),
        CLEAN.replace("id,", "").replace("007", '"007"'),
    ],
)
def test_files_as_people_save_them(fit, content):
    fit(content)
    table = read()
    assert list(table.iloc[:, 0]) == IDS
    assert list(table)[3:] == ADDED
    np.testing.assert_array_equal([float(v.replace(",", ".")) for v in table["post_mean"]], fit_npmle(Z, SE).mean)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("est", "beta"), "no column 'est'; the columns are 'id', 'beta', 'se'"),
        (CLEAN.replace("id,est", "EST,Est"), "2 columns could be 'est'"),
        (CLEAN.replace("1.5", "-1.5"), "row 3 (line 4), column 'se' is -1.5"),
        (CLEAN.replace("3.0", "Inf"), "row 3 (line 4), column 'est' is inf"),
        (CLEAN.replace("3.0", "<0.1"), "row 3 (line 4), column 'est' is '<0.1', not a number"),
        (CLEAN.replace("3.0", "3,0"), "line 4 has 4 fields"),
        ("id,est,se\na,1,5,1\nb,2,5,1\n", "line 2 has 4 fields"),
        ('id,est,se\na,"1,234",50\nb,980,40\n', "--decimal"),
        ("id;est;se\na;1.234;0,5\nb;2,5;0,5\n", "is '1.234', not a number with the decimal mark ','"),
        ("id;est;se\na;1.234;120\nb;987;110\n", "--decimal"),
        (CLEAN.replace("NA", '"NA'), "quotation mark"),
        ("id,est,se\na,,1\n", "no usable row"),
        (CLEAN + "Total,10.4,4.25\n", "row 6 (line 7), column 'id' is 'Total'"),
        ("id,est,se\n", "no usable row"),
        ("base\test\tse\tp\ng1\t100\t1.5\t1\t\n", "one field more than the header"),
        ("", "is empty"),
        (CLEAN.replace("NA", "é").encode("cp1252"), "--encoding"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_written(fit, content, message):
    Path("out.csv").write_text("earlier")
    assert message in fit(content, code=2)
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "out.csv"]


@pytest.mark.parametrize("ids", [['"a', "b", 'c 5"'], ['"Big" one', "b", "c"]])
def test_quotation_marks_between_tabs_may_be_text(fit, ids):
    fit("id\test\tse\n" + "".join(f"{name}\t1.50\t1\n" for name in ids), source="in.tsv", target="out.parquet")
    assert pd.read_parquet("out.parquet")[["id", "est"]].to_dict("list") == {"id": ids, "est": [1.5] * 3}


def test_a_range_index_and_a_second_sheet_are_not_lost_silently(fit):
    table = pd.DataFrame({"est": Z, "se": SE}, pd.RangeIndex(101, 106, name="id"))
    table.to_parquet("in.parquet")
    fit(None, source="in.parquet")
    assert list(read()["id"]) == ["101", "102", "103", "104", "105"]
    with pd.ExcelWriter("in.xlsx") as book:
        table.to_excel(book, sheet_name="a")
        table[:3].to_excel(book, sheet_name="b")
    assert "--sheet" in fit(None, source="in.xlsx", code=2)
    assert "3 of 3 rows" in fit(None, "--sheet", "b", source="in.xlsx")


def test_the_input_is_never_overwritten(fit):
    Path("link.csv").symlink_to("in.csv")
    assert "is the input table" in fit(CLEAN, target="link.csv", code=2)
    assert Path("in.csv").read_text() == CLEAN


def test_too_many_rows_are_refused(fit):
    assert "30,000,000 rows" in fit(gzip.compress(b"est,se\n" + b"1,1\n" * 30_001_000, 1), source="in.csv.gz", code=2)


@pytest.mark.parametrize("ending", ["tsv", "csv.gz", "parquet", "xlsx"])
def test_every_format_keeps_identifiers_and_numbers(fit, ending):
    fit(CLEAN, target=f"first.{ending}")
    assert "the new one is post_mean_2" in fit(None, source=f"first.{ending}")
    table = read()
    assert list(table["id"]) == IDS
    np.testing.assert_allclose(table[["post_mean", "post_mean_2"]].astype(float).T, [fit_npmle(Z, SE).mean] * 2)


def test_a_workbook_keeps_its_cells_types_and_text_stays_text(fit):
    book, rows = (
        openpyxl.Workbook(),
        [[7, 1.5, 1, datetime.date(2020, 9, 2)], ["007", -1, 2, True], ["=A1", 0, 1, None]],
    )
    for row in [["Results"], [], ["id", "est", "se", "when"], *rows]:
        book.active.append(row)
    book.active["A6"].data_type = "s"
    book.save("in.xlsx")
    fit(None, source="in.xlsx", target="out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet["A"]] == ["id", 7, "007", "=A1"]
    assert sheet["A4"].data_type == "s"
    assert [cell.value for cell in sheet["D"]] == ["when", datetime.datetime(2020, 9, 2), True, None]


def test_parquet_keeps_types_and_the_index(fit):
    table = pd.DataFrame(
        {"est": Z, "se": SE, "count": pd.array([1, None, 2**60, 4, 5], "Int64")}, pd.Index(IDS, name="id")
    )
    table.to_parquet("in.parquet")
    fit(None, source="in.parquet", target="out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[list(table)], table)


def test_groups_are_fitted_apart(fit):
    rows = [f"{group},{z + shift},{se}" for z, se in zip(Z, SE, strict=True) for group, shift in (("01", 0), ("1", 1))]
    summary = fit("\n".join(["g,est,se", *rows, "x,4,0", "x,4,inf", "x,,1"]), "--by", "G", "--plot", "plot.png")
    table = pd.read_csv("out.csv")
    np.testing.assert_allclose(table["post_mean"][:10:2], fit_npmle(Z, SE).mean)
    np.testing.assert_allclose(table["post_mean"][1:10:2], fit_npmle(np.add(Z, 1), SE).mean)
    assert list(table["status"][10:]) == ["exact", "no_prior", "missing"]
    assert "10 of 13 rows in 2 groups" in summary
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


def test_without_se_the_summary_says_so(tmp_path, capsys):
    (tmp_path / "in.csv").write_text('Z\n1,5\n""\n-0,25\n')
    assert main(["fit", str(tmp_path / "in.csv"), "--estimate", "z", "-o", str(tmp_path / "out.csv")]) == 0
    assert "every se is taken to be 1" in capsys.readouterr().out
    assert list(read(tmp_path / "out.csv")["status"]) == ["ok", "missing", "ok"]


@pytest.mark.parametrize(("effect", "words"), [("none", "No sign"), ("level", "higher"), ("spread", "more spread out")])
def test_dependence_on_se_is_reported(fit, effect, words):
    rng = np.random.default_rng(0)
    se = rng.uniform(0.3, 2, 2000)
    means = rng.standard_t(4, 2000) * (2 * se if effect == "spread" else 1) + (effect == "level") * se
    assert words in fit(pd.DataFrame({"est": rng.normal(means, se), "se": se}).to_csv())


@pytest.mark.skipif(not DATA.is_dir(), reason="DPSHRINK_TEST_DATA does not name a folder of the public tables")
@pytest.mark.parametrize("method", ["smooth-dp", "dp", "npmle"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("prostate", "--estimate Z"),
        ("efron_morris_1970", "--estimate derived_estimate --se derived_se"),
        ("brown_2005", "--estimate derived_estimate --se derived_se"),
        ("chetty_hendren_cz", "--estimate theta25 --se se25"),
        ("airway_deseq2", "--estimate log2FoldChange --se lfcSE"),
        ("asos_ab_final", "--estimate derived_estimate --se derived_se --by metric_id"),
        ("eight_schools", "--estimate x --se s"),
    ],
)
def test_public_tables_converge_and_come_back_whole(name, options, method, tmp_path, capsys):
    source, target = DATA / f"{name}.csv", tmp_path / "out.csv"
    assert main(["fit", str(source), *options.split(), "--method", method, "-o", str(target)]) == 0
    assert "Converged" in capsys.readouterr().out
    before, after = (pd.read_csv(path, dtype=str, keep_default_na=False) for path in (source, target))
    pd.testing.assert_frame_equal(after[list(before)], before)
    assert np.isfinite(after.loc[after["status"] != "missing", ADDED[:-1]].astype(float)).all(axis=None)
