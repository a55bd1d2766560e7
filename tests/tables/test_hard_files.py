"""Files that were misread, or that cost far more than they hold."""

import gzip
import os
import stat
import subprocess
import sys
import threading
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from dpshrink.files import write_text
from dpshrink.tables.numbers import Numbers
from dpshrink.tables.read import read_table
from dpshrink.tables.table import Header, Table, TableError

HEADER = Header(["id", "x"])


@pytest.fixture
def read(tmp_path):
    def values(cells, delimiter="\t", **options):
        rows = [f'{at}{delimiter}"{cell}"\n' for at, cell in enumerate(cells)]
        (tmp_path / "in.txt").write_text(f"id{delimiter}x\n" + "".join(rows))
        numbers = Numbers(read_table(tmp_path / "in.txt", HEADER, "utf-8"), **options)
        numbers.find_decimal_mark([1])
        return numbers.read(1)

    return values


@pytest.mark.parametrize(
    ("delimiter", "mark"), [("\t", "."), ("\t", ","), (";", ","), (";", "."), (",", ","), ("|", ".")]
)
def test_a_mark_that_may_separate_thousands_must_be_named(read, delimiter, mark):
    cells = ["800", f"1{mark}234", f"2{mark}500"]
    with pytest.raises(TableError, match=r"row 2 .*--decimal"):
        read(cells, delimiter)
    assert list(read(cells, delimiter, decimal=mark)) == [800, 1.234, 2.5]
    assert list(read(cells, delimiter, decimal=".,".replace(mark, ""))) == [800, 1234, 2500]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1,234", "12,5"], [1.234, 12.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "-2.500,25"], [1234, -2500.25]),
        (["1 234,5", "12\u202f000", "1'000"], [1234.5, 12000, 1000]),
        (["1.234"] * 1500 + ["0.5"], [1.234] * 1500 + [0.5]),
    ],
)
def test_other_cells_may_settle_the_mark(read, cells, expected):
    assert list(read(cells)) == expected


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbooks_own_numbers_have_no_marks(decimal):
    numbers = Numbers(Table(["x"], [[1.234, 800, "n/a", "0,5"]]), decimal)
    numbers.find_decimal_mark([0])
    np.testing.assert_array_equal(numbers.read(0), [1.234, 800, np.nan, 0.5])


def test_missing_values(read):
    words = ["#NA", "Not Available", "not applicable", "Suppressed", "Too Few to Report"]
    np.testing.assert_array_equal(read([*words, "1"]), [np.nan] * 5 + [1])
    with pytest.raises(TableError, match="--missing 'Withheld'"):
        read(["1", "Withheld"])
    np.testing.assert_array_equal(read(["1", "Withheld"], missing=["withheld"]), [1, np.nan])
    np.testing.assert_array_equal(read(["1", "-999", "-999.0"], missing=["-999"]), [1, np.nan, np.nan])
    with pytest.raises(TableError, match=r"not a number$"):  # to call it missing would drop the strongest rows
        read(["0.5", "<0.001"])


def test_an_open_document_spreadsheet(tmp_path):
    def row(*cells):
        kinds = ['"string"' if isinstance(cell, str) else f'"float" office:value="{cell}"' for cell in cells]
        parts = (
            f"<table:table-cell office:value-type={kind}><text:p>{cell}</text:p></table:table-cell>"
            for kind, cell in zip(kinds, cells, strict=True)
        )
        return f"<table:table-row>{''.join(parts)}</table:table-row>"

    sheet = f'<table:table table:name="s">{row("id", "x")}{row("007", 1.5)}</table:table>'
    with zipfile.ZipFile(tmp_path / "in.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f"<office:document-content>{sheet}</office:document-content>")
    assert read_table(tmp_path / "in.ods", HEADER).columns == [["007"], [1.5]]


def test_statas_labels_may_repeat_or_lack(tmp_path):
    labels = {"id": {1: "North", 2: "Other", 3: "Other"}}
    pd.DataFrame({"id": [1, 2, 3, 4, None], "x": 0.5}).to_stata(
        tmp_path / "in.dta", write_index=False, value_labels=labels
    )
    assert read_table(tmp_path / "in.dta", HEADER).columns[0].to_pylist() == ["North", "Other", "Other", "4", None]


def test_a_stray_cell_far_out_is_refused_and_an_empty_one_is_harmless(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "in.xlsx"
    for row in (["id", "x"], ["a", 1]):
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.00"
    notes = book.create_sheet("notes")
    notes["A1"] = notes["CQ1048576"] = "x"
    book.save(path)
    with pytest.raises(TableError, match="'notes' reaches to row 1,048,576 and column CQ"):
        read_table(path, HEADER)
    assert read_table(path, HEADER, sheet="Sheet").columns == [["a"], [1]]


@pytest.mark.parametrize(
    ("line", "message"), [(b"1" * 1024, "a line of over 16 MB"), (b"1" * 1021 + b",1\n", "200 times")]
)
def test_a_small_file_that_holds_gigabytes_is_refused(tmp_path, line, message):
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(line * 16_384) * 256)
    with pytest.raises(TableError, match=message):
        read_table(tmp_path / "in.csv.gz", HEADER)


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "out.csv")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    write_text(pipe, "whole")
    reader.join(10)
    assert received == ["whole"]
    assert stat.S_ISFIFO(pipe.stat().st_mode)


def test_a_read_only_file_is_kept(tmp_path):
    (path := tmp_path / "out.csv").write_text("earlier")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        write_text(path, "later")
    assert path.read_text() == "earlier"


def test_a_table_on_the_standard_output_is_not_mixed_with_the_summary(tmp_path):
    (tmp_path / "in.csv").write_text("yi,vi\n1,1\n2,1\n")
    (tmp_path / "out").symlink_to("/dev/stdout")
    command = [sys.executable, "-m", "dpshrink", "fit", "in.csv", "--method", "npmle", "-o", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert [line.split("\t")[0] for line in done.stdout.splitlines()] == ["yi", "1", "2"]
    assert "Fitted npmle" in done.stderr
