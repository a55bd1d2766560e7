"""Reading a table of any format without changing a cell."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dpshrink.tables.read_text import read_text
from dpshrink.tables.table import HEADER_SEARCH, Table, TableError, check_rows, file_format, header_rank, listing


def read_table(path: Path, wanted: Sequence[str], encoding: str | None = None, sheet: str | None = None) -> Table:
    if not path.is_file():
        raise TableError(f"there is no file {path}")
    kind = file_format(path)
    if kind == "parquet":
        return _read_parquet(path)
    if kind == "workbook":
        return _read_workbook(path, wanted, sheet)
    if kind == "stata":
        return _read_stata(path)
    return read_text(path, wanted, encoding)


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    check_rows(file.metadata.num_rows)
    if "period[" in str(file.schema_arrow.pandas_metadata):
        import pandas as pd

        pa.array(pd.period_range("2000", periods=1))  # pandas teaches Arrow its periods on first use
        file = pq.ParquetFile(path)
    table = file.read()
    return Table(table.column_names, table.columns, schema=table.schema)


def _read_stata(path: Path) -> Table:
    import pandas as pd

    try:
        frame = pd.read_stata(path)
    except Exception as error:  # a damaged file raises whatever its bytes lead to
        raise TableError(f"{path} is not a Stata file that pandas can read: {error}") from None
    # Value labels may cover only some of a column's numbers.
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), str))
    return Table(list(frame), pa.Table.from_pandas(frame, preserve_index=False).columns)


def _read_workbook(path: Path, wanted: Sequence[str], title: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        if title is not None and title not in book.sheet_names:
            raise TableError(f"there is no sheet {title!r}; the sheets are {listing(book.sheet_names)}")
        sheets = {name: book.get_sheet_by_name(name) for name in ([title] if title else book.sheet_names)}
    except CalamineError as error:
        raise TableError(f"{path} is not a workbook: {error}") from None
    ranks = {
        (name, at): header_rank(row, wanted)
        for name, sheet in sheets.items()
        for at, row in enumerate(sheet.to_python(nrows=HEADER_SEARCH))
    }
    if not ranks:
        raise TableError(f"{path} is empty")
    if len(suitable := sorted({name for (name, _), (found, _) in ranks.items() if found == len(wanted)})) > 1:
        raise TableError(f"the sheets {listing(suitable)} all have these columns; choose one with --sheet")
    title, at = max(ranks, key=ranks.__getitem__)
    sheet = sheets[title]
    top, left = sheet.start or (0, 0)
    filled = (pair for pair in enumerate(sheet.iter_rows()) if pair[0] >= top + at and pair[1].count("") < len(pair[1]))
    rows = {index: [_plain_cell(cell) for cell in row] for index, row in filled}
    for (first, column), (last, _) in sheet.merged_cell_ranges or []:  # a merged cell labels every row that it spans
        for index in range(first + 1, last + 1):
            if first > top + at and first in rows and index in rows and 0 <= column - left < sheet.width:
                rows[index][column - left] = rows[first][column - left]
    names = ["" if cell is None else str(cell) for cell in rows.pop(top + at)]
    columns = [[row[column] for row in rows.values()] for column in range(len(names))]
    keep = [name or any(cell is not None for cell in column) for name, column in zip(names, columns, strict=True)]
    names, columns = list(itertools.compress(names, keep)), list(itertools.compress(columns, keep))
    return Table(names, list(columns), np.array(list(rows), int) + 1, sheet=title)


def _plain_cell(cell: Any) -> Any:
    """A workbook stores every number as a float, and an empty cell as empty text."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18:
        return int(cell)
    return None if cell == "" else cell
