import datetime
import gzip
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpshrink import fit_npmle
from dpshrink.cli import main
from dpshrink.tables.numbers import Numbers
from dpshrink.tables.read import read_table
from dpshrink.tables.table import Header, Table
from dpshrink.tables.write import write_table

IDS, Z, SE = ["007", "1e5", "NA", "SEPT2", "=1+1"], [0.5, -2.25, 3.0, 1.125, 8.0], [1.0, 0.5, 1.5, 1.0, 0.25]
CLEAN = "id,est,se\n" + "".join(f"{i},{z},{s}\n" for i, z, s in zip(IDS, Z, SE, strict=True))
ADDED = ["post_mean", "post_sd", "post_lower", "post_upper", "lfsr", "lfdr", "svalue", "status"]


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
        CLEAN.rstrip(),
        CLEAN + "\nSource: a survey\n",
        "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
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
        ("state\test\tse\nOhio\t1.5\t0.5\t100\nUtah\t2\t1\t120\n", "one field more"),
        ("est\tse\n1\t1\n2\t1\n3,1\n", "line 4 has 1 fields"),
        ("est,se\n1,1\n2,1\n4\n", "line 4 has 1 fields"),
        (CLEAN + "Total,10.4,4.25\n", "row 6 (line 7), column 'id' is 'Total'"),
        ("id,est,se\n", "no usable row"),
        ("base\test\tse\tp\ng1\t100\t1.5\t1\t\n", "one field more than the header"),
        ("", "is empty"),
        (
            "state   est  se   n\nOhio    1.5  0.5  10\nUtah         0.4  20\nIowa    2.0  1.0  30\n",
            "line 3 has 3 fields",
        ),
        ("id,note,est,se,n\na,x,1,2,3\nb,1,2,3\nc,y,1,2,3\n", "line 3 has 4 fields"),
        ("id\test\tse\n1\t2\t0.5\t70\n2\t3\t1\t80\n", "one field more than the header"),
        ("id\test\tse\na\t2\t0.5\t70\nb\t3\t1\t80\n", "one field more than the header"),
        ('est,se,id\n1,1,"a\n2,1,b\n3,1,c"\n', "quotation mark"),
        (CLEAN.replace("se\n", "se\nTotal,10.4,4.25\n"), "row 1 (line 2), column 'id' is 'Total'"),
        (CLEAN + "Total,10.4,4.25\nSource: a survey,,\n", "is 'Total'"),
        (CLEAN.replace("SEPT2", "NA Total"), "is 'NA Total'"),
        ("id,est,se\na,12%,3\nb,5%,2\n", "percent signs"),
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


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
def test_text_keeps_its_encoding(fit, encoding):
    fit(CLEAN.replace("NA", "Côte d’Ivoire").encode(encoding))
    written = Path("out.csv").read_bytes()
    assert written.startswith("id,est".encode(encoding))
    assert "Côte d’Ivoire" in written.decode(encoding)


def test_another_encoding_can_be_named(fit):
    fit(CLEAN.replace("NA", "東京").encode("shift_jis"), "--encoding", "shift_jis", target="out.parquet")
    assert pd.read_parquet("out.parquet")["id"][2] == "東京"
    assert "--encoding" in fit(None, "--encoding", "utf-8", code=2)


@pytest.mark.parametrize("name", ["a.TBL", "a.regenie", "a.assoc.logistic", "a.epacts.gz", "a.bgz", "a.dta", "a"])
def test_any_name_is_read(fit, name):
    if name.endswith("dta"):
        pd.DataFrame({"id": IDS, "est": Z, "se": SE}).to_stata(name, write_index=False)
    else:
        Path(name).write_bytes(gzip.compress(CLEAN.encode()) if name.endswith("gz") else CLEAN.encode())
    fit(None, source=name)
    assert list(read()["id"]) == IDS
    np.testing.assert_array_equal(read()["post_mean"].astype(float), fit_npmle(Z, SE).mean)


def test_percentages_are_fractions(fit):
    fit("id;est;se\na;12,5%;2 %\nb;-3%;2%\n")
    assert read()["est"][0] == "12,5%"
    np.testing.assert_allclose(
        pd.read_csv("out.csv", sep=";", decimal=",")["post_mean"], fit_npmle([0.125, -0.03], 0.02).mean
    )


def test_a_carriage_return_in_a_cell_adds_no_row(fit):
    fit(CLEAN.replace("NA", '"a\rb"'))
    assert list(pd.read_csv("out.csv", dtype=str)["id"]) == ["007", "1e5", "a\rb", "SEPT2", "=1+1"]


def test_merged_cells_label_their_rows_and_a_stray_cell_costs_nothing(fit):
    book = openpyxl.Workbook()
    for row, (label, z) in enumerate([("g", "est"), ("North", 1), (None, 2), ("South", 9), (None, 8)], 3):
        for column, value in enumerate([label, z, "se" if row == 3 else 1], 2):
            book.active.cell(row, column, value)
    book.active.merge_cells("B4:B5")
    book.active.merge_cells("B6:B7")
    book.create_sheet("notes")["Z1048576"] = "stray"
    book.save("in.xlsx")
    tracemalloc.start()
    assert "4 of 4 rows in 2 groups" in fit(None, "--by", "g", source="in.xlsx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert list(read()["g"]) == ["North", "North", "South", "South"]


@pytest.mark.parametrize("target", ["out.csv", "out.xlsx", "out.parquet"])
def test_rare_types_come_back_as_they_came(fit, target):
    table = pd.DataFrame({"est": Z[:2], "se": SE[:2], "month": pd.period_range("2020-01", periods=2, freq="M")})
    table["took"], table["blob"] = pd.to_timedelta([90, 5], "min"), [b"\xff\x00", b"a"]
    table["born"], table["card"] = [datetime.date(1850, 3, 1), datetime.date(1700, 1, 2)], [1234567890123456789, 1]
    table.to_parquet("in.parquet")
    fit(None, source="in.parquet", target=target)
    if target == "out.parquet":
        pd.testing.assert_frame_equal(pd.read_parquet(target)[list(table)], table)
    else:
        first = (read() if target == "out.csv" else pd.read_excel(target, engine="openpyxl", dtype=str)).iloc[0, 2:7]
        assert list(first) == ["2020-01", "0 days 01:30:00", "0xff00", "1850-03-01", "1234567890123456789"]


def test_a_long_identifier_in_a_workbook_keeps_its_digits(fit):
    pd.DataFrame({"id": [1234567890123456, 7], "est": Z[:2], "se": SE[:2]}).to_excel("in.xlsx", index=False)
    fit(None, source="in.xlsx")
    assert list(read()["id"]) == ["1234567890123456", "7"]


def test_a_sheet_beyond_the_plain_zip_limit_is_written(fit, monkeypatch):
    monkeypatch.setattr("zipfile.ZIP64_LIMIT", 1000)
    fit(CLEAN, target="out.xlsx")
    assert len(pd.read_excel("out.xlsx", engine="openpyxl")) == 5


CELLS = st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Cf"]) | st.sampled_from('",;\t\n '), max_size=6)


@given(
    st.lists(st.tuples(CELLS, st.floats(allow_nan=False, allow_infinity=False)), min_size=1, max_size=8),
    st.sampled_from(["csv", "csv.gz", "parquet"]),
)
def test_a_table_survives_writing_and_reading(tmp_path_factory, rows, ending):
    path = tmp_path_factory.getbasetemp() / f"round.{ending}"
    labels, numbers = map(list, zip(*rows, strict=True))
    write_table(Table(["id", "x", "y"], [pa.chunked_array([values]) for values in (labels, numbers, numbers)]), path)
    table = read_table(path, Header(["id", "x"]), "utf-8")
    assert table.columns[0].to_pylist() == labels
    assert Numbers(table).read(1).tolist() == numbers
