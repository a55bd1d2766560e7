"""Writing a table in the format that its name asks for, all at once or not at all."""

import csv
import datetime
import gzip
import io
import logging
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpshrink.files import replacing
from dpshrink.numerics.jit import Floats
from dpshrink.tables.table import Column, Table, TableError, as_arrow, as_text, file_format

_log = logging.getLogger(__name__)

_CHUNK = 50_000  # rows
_XLSX_ROWS, _XLSX_COLUMNS, _XLSX_CHARACTERS = 1_048_575, 16_384, 32_767


def adapt(table: Table, path: Path, numbers: dict[int, Floats]) -> None:
    """Ready the table for its new format, or refuse before the work of fitting. `numbers` are the parsed columns."""
    kind = file_format(path)
    if kind in (".parquet", ".xlsx") and table.delimiter:
        for at, values in numbers.items():
            table.columns[at] = pa.chunked_array([pa.array(values, mask=np.isnan(values))])
    if kind != ".parquet" and table.schema and table.schema.pandas_metadata:
        for index in table.schema.pandas_metadata["index_columns"]:
            if isinstance(index, dict) and index["name"] is not None:  # pandas keeps a range in the metadata alone
                table.names.insert(0, str(index["name"]))
                table.columns.insert(0, pa.chunked_array([np.arange(index["start"], index["stop"], index["step"])]))
    if kind == ".parquet" and len(set(table.names)) < len(table.names):
        twice = next(name for name in table.names if table.names.count(name) > 1)
        raise TableError(f"Parquet cannot hold two columns called {twice!r}; rename one, or write CSV")
    if kind == ".xlsx" and (len(table) > _XLSX_ROWS or len(table.names) + 6 > _XLSX_COLUMNS):
        raise TableError(f"xlsx holds {_XLSX_ROWS:,} rows and {_XLSX_COLUMNS:,} columns; write CSV or Parquet")


def write_table(table: Table, path: Path) -> None:
    kind = file_format(path)
    with replacing(path) as scratch:
        if kind == ".parquet":
            _write_parquet(table, scratch)
        elif kind == ".xlsx":
            _write_xlsx(table, scratch)
        else:
            _write_text(table, scratch, kind)


def _write_text(table: Table, path: Path, kind: str) -> None:
    """A table with semicolons or decimal commas keeps them, so it opens where it came from."""
    delimiter = "\t" if not kind.startswith(".csv") else ";" if table.delimiter == ";" else ","
    with ExitStack() as stack:
        raw: Any = stack.enter_context(path.open("wb"))
        if kind.endswith(".gz"):
            raw = stack.enter_context(gzip.GzipFile("", "wb", 3, raw, mtime=0))
        file = stack.enter_context(io.TextIOWrapper(raw, "utf-8", newline=""))
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        writer.writerow(table.names)
        for start in range(0, len(table), _CHUNK):
            _log.info("writing row %s of %s", f"{start:,}", f"{len(table):,}")
            cells = [_text_cells(column[start : start + _CHUNK], table.decimal) for column in table.columns]
            writer.writerows(zip(*cells, strict=True))


def _text_cells(column: Column, decimal: str) -> list[str]:
    text = as_text(column)
    if decimal != "." and not isinstance(column, list) and pa.types.is_floating(column.type):
        text = pc.replace_substring(text, ".", decimal)
    return list(text.to_numpy())


def _typed(table: Table, column: Column) -> Column:
    """A text file's column becomes numbers only if each would be written back the same, so 007 and 1e5 stay text."""
    if table.delimiter is None or isinstance(column, list) or column.type != pa.string():
        return column
    filled = pc.if_else(pc.equal(column, ""), None, column)
    for pattern, kind in (
        (r"^(0|-?[1-9]\d{0,14})$", pa.int64()),
        (r"^-?(0|[1-9]\d{0,14})(\.\d*[1-9])?$", pa.float64()),
    ):
        if pc.all(pc.match_substring_regex(filled, pattern)).as_py():
            numbers = filled.cast(kind)
            return numbers if numbers.cast(pa.string()).equals(filled) else column
    return column


def _write_parquet(table: Table, path: Path) -> None:
    import pyarrow.parquet as pq

    columns = [as_arrow(_typed(table, column)) for column in table.columns]
    metadata = table.schema.metadata if table.schema else None  # holds a pandas index and its types
    pq.write_table(pa.Table.from_arrays(columns, names=table.names, metadata=metadata), path)


def _write_xlsx(table: Table, path: Path) -> None:
    import xlsxwriter

    columns = [_typed(table, column) for column in table.columns]
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet(table.sheet)
        patterns = {datetime.date: "yyyy-mm-dd", datetime.datetime: "yyyy-mm-dd hh:mm:ss", datetime.time: "hh:mm:ss"}
        formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in patterns.items()}

        def write(row: int, column: int, cell: Any) -> None:
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            elif (isinstance(cell, float) and math.isfinite(cell)) or (isinstance(cell, int) and abs(cell) < 1e15):
                sheet.write_number(row, column, cell)
            elif type(cell) in formats:
                sheet.write_datetime(row, column, cell, formats[type(cell)])
            elif cell is not None and sheet.write_string(row, column, str(cell)):  # never a formula or a link
                raise TableError(
                    f"{table.place(row - 1, column)} is longer than xlsx's {_XLSX_CHARACTERS:,} characters"
                )

        for at, name in enumerate(table.names):
            write(0, at, name)
        for start in range(0, len(table), _CHUNK):
            parts = [column[start : start + _CHUNK] for column in columns]
            rows = zip(*(part if isinstance(part, list) else part.to_pylist() for part in parts), strict=True)
            for row, cells in enumerate(rows, start + 1):
                for at, cell in enumerate(cells):
                    write(row, at, cell)
