"""Writing a table in the format that its name asks for, all at once or not at all."""

import codecs
import datetime
import io
import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dpshrink.files import replacing
from dpshrink.numerics.jit import Floats
from dpshrink.tables.table import Column, Table, TableError, as_arrow, as_text, compression, file_format, first_true

_log = logging.getLogger(__name__)

_CHUNK = 50_000  # rows
_WHOLE = r"^(0|-?[1-9]\d{0,14})$"
_FRACTIONAL = r"^-?(0(\.0*\d{0,16}[1-9])?|[1-9]\d{0,14}(\.0|\.\d{0,15}[1-9])?|[1-9](\.\d{1,16})?e-[12]?\d\d?|0\.0)$"
_XLSX_ROWS, _XLSX_COLUMNS, _XLSX_CHARACTERS = 1_048_575, 16_384, 32_767


def check_output(path: Path) -> None:
    if file_format(path) in ("stata", "workbook") and path.suffix.lower() != ".xlsx":
        raise TableError(f"{path}: this format is only read; write text, .parquet or .xlsx")


def adapt(table: Table, path: Path, numbers: dict[int, Floats], added: int) -> None:
    """Ready the table for its new format, or refuse before the work of fitting.

    `numbers` are the parsed columns, and `added` is how many columns it will gain.
    """
    kind = file_format(path)
    if kind in ("parquet", "workbook") and table.delimiter:
        for at, values in numbers.items():
            table.columns[at] = pa.chunked_array([pa.array(values, mask=np.isnan(values))])
    if kind != "parquet" and table.schema and table.schema.pandas_metadata:
        for index in table.schema.pandas_metadata["index_columns"]:
            if isinstance(index, dict) and index["name"] is not None:  # pandas keeps a range in the metadata alone
                table.names.insert(0, str(index["name"]))
                table.columns.insert(0, pa.chunked_array([np.arange(index["start"], index["stop"], index["step"])]))
    if kind == "parquet" and len(set(table.names)) < len(table.names):
        twice = next(name for name in table.names if table.names.count(name) > 1)
        raise TableError(f"Parquet cannot hold two columns called {twice!r}; rename one, or write CSV")
    if kind == "workbook" and (len(table) > _XLSX_ROWS or len(table.names) + added > _XLSX_COLUMNS):
        raise TableError(f"xlsx holds {_XLSX_ROWS:,} rows and {_XLSX_COLUMNS:,} columns; write CSV or Parquet")


def write_table(table: Table, path: Path) -> None:
    kind = file_format(path)
    with replacing(path) as scratch:
        if kind == "parquet":
            _write_parquet(table, scratch)
        elif kind == "workbook":
            _write_xlsx(table, scratch)
        else:
            _write_text(table, scratch)


def _write_text(table: Table, path: Path) -> None:
    """A table keeps its encoding, and any semicolons or decimal commas, so that it opens where it came from."""
    delimiter = "\t"
    if ".csv" in map(str.lower, path.suffixes[-2:]):
        delimiter = ";" if table.delimiter == ";" else ","
    columns = [_text_column(column, table.decimal) for column in table.columns]

    def quoting(columns: list[pa.ChunkedArray]) -> str:
        """Arrow quotes either all text or none."""
        texts = (column for column in columns if column.type == pa.string())
        special = any(first_true(pc.match_substring_regex(text, f'["\r\n{delimiter}]')) >= 0 for text in texts)
        return "needed" if special else "none"

    styles = {"quoting_style": quoting(columns), "quoting_header": quoting([pa.chunked_array([table.names])])}
    arrow = pa.Table.from_arrays(columns, names=table.names)
    encode = codecs.getincrementalencoder("utf-8" if table.encoding == "ascii" else table.encoding)().encode
    with pa.output_stream(str(path), compression(path)) as stream:
        for start in range(0, max(len(table), 1), _CHUNK):
            _log.info("writing row %s of %s", f"{start:,}", f"{len(table):,}")
            text, options = (
                io.BytesIO(),
                pyarrow.csv.WriteOptions(include_header=start == 0, delimiter=delimiter, **styles),
            )
            pyarrow.csv.write_csv(arrow[start : start + _CHUNK], text, options)
            stream.write(encode(text.getvalue().decode()))


def _text_column(column: Column, decimal: str) -> pa.ChunkedArray:
    if isinstance(column, list) or not pa.types.is_floating(column.type):
        return as_text(column)
    return column if decimal == "." else pc.replace_substring(as_text(column), ".", decimal)


def _typed(table: Table, column: Column) -> Column:
    """A text file's column becomes numbers only if each is written as programs do, so 007, 1.10 and 1e5 stay text."""
    if table.delimiter is None or isinstance(column, list) or column.type != pa.string():
        return column
    filled = pc.if_else(pc.is_in(column, pa.array(["", "NA"])), None, column)
    for pattern, kind in ((_WHOLE, pa.int64()), (_FRACTIONAL, pa.float64())):
        if pc.all(pc.match_substring_regex(filled, pattern)).as_py():
            return filled.cast(kind)
    return column


def _write_parquet(table: Table, path: Path) -> None:
    import pyarrow.parquet as pq

    columns = [as_arrow(_typed(table, column)) for column in table.columns]
    metadata = table.schema.metadata if table.schema else None  # holds a pandas index and its types
    pq.write_table(pa.Table.from_arrays(columns, names=table.names, metadata=metadata), path)


def _workbook_column(column: Column) -> Column:
    """What a workbook has no type for, or would round, becomes text."""
    if isinstance(column, list) or pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        return column
    if pa.types.is_integer(column.type):
        return (
            column
            if max(map(abs, filter(None, pc.min_max(column).as_py().values())), default=0) < 1e15
            else as_text(column)
        )
    is_time = pa.types.is_temporal(column.type) and not pa.types.is_duration(column.type)
    return column if is_time else as_text(column)


def _write_xlsx(table: Table, path: Path) -> None:
    import xlsxwriter

    columns = [_workbook_column(_typed(table, column)) for column in table.columns]
    options = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet(table.sheet)
        patterns = {datetime.date: "yyyy-mm-dd", datetime.datetime: "yyyy-mm-dd hh:mm:ss", datetime.time: "hh:mm:ss"}
        formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in patterns.items()}

        def write(row: int, column: int, cell: Any) -> None:
            cell = cell.to_pydatetime(warn=False) if hasattr(cell, "to_pydatetime") else cell
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            elif isinstance(cell, int | float) and math.isfinite(cell):
                sheet.write_number(row, column, cell)
            elif type(cell) in formats and getattr(cell, "year", 1901) > 1900:  # a workbook has no earlier dates
                sheet.write_datetime(row, column, cell, formats[type(cell)])
            elif cell not in (None, "") and sheet.write_string(row, column, str(cell)):  # never a formula or a link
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
