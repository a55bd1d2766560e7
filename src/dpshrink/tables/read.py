"""Reading a table of any format without changing a cell."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dpshrink.tables.read_text import read_text
from dpshrink.tables.table import HEADER_SEARCH, Table, TableError, check_rows, file_format, header_rank, listing


def read_table(path: Path, wanted: Sequence[str], encoding: str, sheet: str | None) -> Table:
    if not path.is_file():
        raise TableError(f"there is no file {path}")
    kind = file_format(path)
    if kind == ".parquet":
        return _read_parquet(path)
    if kind == ".xlsx":
        return _read_xlsx(path, wanted, sheet)
    return read_text(path, wanted, encoding)


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    check_rows(file.metadata.num_rows)
    table = file.read()
    return Table(table.column_names, table.columns, schema=table.schema)


def _read_xlsx(path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        if sheet is not None and sheet not in book.sheet_names:
            raise TableError(f"there is no sheet {sheet!r}; the sheets are {listing(book.sheet_names)}")
        titles = [sheet] if sheet else book.sheet_names
        sheets = {title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in titles}
    except CalamineError as error:
        raise TableError(f"{path} is not an xlsx workbook: {error}") from None
    ranks = {
        (title, at): header_rank(row, wanted)
        for title, rows in sheets.items()
        for at, row in enumerate(rows[:HEADER_SEARCH])
    }
    if not ranks:
        raise TableError(f"{path} is empty")
    if len(suitable := sorted({title for (title, _), (found, _) in ranks.items() if found == len(wanted)})) > 1:
        raise TableError(f"the sheets {listing(suitable)} all have these columns; choose one with --sheet")
    sheet, at = max(ranks, key=ranks.__getitem__)
    rows = [[_plain_cell(cell) for cell in row] for row in sheets[sheet][at:]]
    filled = [index for index, row in enumerate(rows) if index and any(cell is not None for cell in row)]
    names = ["" if cell is None else str(cell) for cell in rows[0]]
    columns = [[rows[index][column] for index in filled] for column in range(len(names))]
    keep = [column for column, name in enumerate(names) if name or any(cell is not None for cell in columns[column])]
    return Table([names[k] for k in keep], [columns[k] for k in keep], np.array(filled) + at + 1, sheet=sheet)


def _plain_cell(cell: Any) -> Any:
    """A workbook stores every number as a float, and an empty cell as empty text."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return int(cell)
    return None if cell == "" else cell
