"""Reading one sheet of a workbook."""

import itertools
import re
import zipfile
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np

from dpshrink.tables.table import HEADER_SEARCH, Header, Table, TableError, check_unpacked, listing

# The reader takes 32 bytes for every cell between a sheet's corners, filled or not.
_ANY_AREA = 10_000_000  # cells that cost little, however few are filled
_MOST_EMPTY = 20  # cells for each filled one, in a larger sheet
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')
_BLOCK = 1 << 22  # bytes


def read_workbook(path: Path, header: Header, title: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    merges = path.suffix.lower() != ".ods"  # the reader knows none in that format
    try:
        _check_size(path, title)
        book = CalamineWorkbook.from_path(path)
        if title is not None and title not in book.sheet_names:
            raise TableError(f"there is no sheet {title!r}; the sheets are {listing(book.sheet_names)}")
        titles = [title] if title else book.sheet_names
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merges) for name in titles}
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise TableError(f"{path} is not a workbook: {error}") from None
    ranks = {
        (name, at): header.rank(row)
        for name, sheet in sheets.items()
        for at, row in enumerate(sheet.to_python(nrows=HEADER_SEARCH))
    }
    if not ranks:
        raise TableError(f"{path} is empty")
    if len(suitable := sorted({name for (name, _), (found, _) in ranks.items() if found == header.best})) > 1:
        raise TableError(f"the sheets {listing(suitable)} all have these columns; choose one with --sheet")
    title, at = max(ranks, key=ranks.__getitem__)
    return _table(sheets[title], at, sheets[title].merged_cell_ranges if merges else [])


def _table(sheet: Any, header_at: int, merged: list) -> Table:
    top, left = sheet.start or (0, 0)
    top += header_at
    filled = (pair for pair in enumerate(sheet.iter_rows()) if pair[0] >= top and pair[1].count("") < len(pair[1]))
    rows = {index: [_plain_cell(cell) for cell in row] for index, row in filled}
    for (first, column), (last, _) in merged:  # a merged cell labels every row that it spans
        for index in range(first + 1, last + 1):
            if first > top and first in rows and index in rows and 0 <= column - left < sheet.width:
                rows[index][column - left] = rows[first][column - left]
    names = ["" if cell is None else str(cell) for cell in rows.pop(top)]
    columns = [[row[column] for row in rows.values()] for column in range(len(names))]
    keep = [name or any(cell is not None for cell in column) for name, column in zip(names, columns, strict=True)]
    names, columns = list(itertools.compress(names, keep)), list(itertools.compress(columns, keep))
    return Table(names, list(columns), np.array(list(rows), int) + 1, sheet=sheet.name)


def _plain_cell(cell: Any) -> Any:
    """A workbook stores every number as a float, and an empty cell as empty text."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18:
        return int(cell)
    return None if cell == "" else cell


def _check_size(path: Path, title: str | None) -> None:
    """Refuse a small file that would take a vast memory."""
    if path.suffix.lower() == ".xls":  # not a zip, and of at most 17 million cells
        return
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(entry.file_size for entry in archive.infolist()), packed=path.stat().st_size)
        for name, part in _sheet_parts(archive).items():
            if title in (None, name):
                with archive.open(part) as xml:
                    _refuse_stray_cell(name, xml)


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Where each sheet of an xlsx lies in its zip."""
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.attrib["Id"]: "xl/" + re.sub("^/?xl/", "", link.attrib["Target"]) for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {
        sheet.attrib["name"]: parts[link]
        for sheet in sheets
        for key, link in sheet.items()
        if key.endswith("}id") and link in parts
    }


def _refuse_stray_cell(title: str, xml: IO[bytes]) -> None:
    letters: set[bytes] = set()
    rows: list[int] = []  # the first and the last of each block
    filled, rest = 0, b""
    while block := xml.read(_BLOCK):
        whole, _, rest = (rest + block).rpartition(b"row>")
        if cells := _FILLED_CELL.findall(whole):
            letters.update(column for column, _ in cells)
            rows += [int(cells[0][1]), int(cells[-1][1])]
            filled += len(cells)
    columns = {_column_number(name): name.decode() for name in letters}
    area = (max(rows) - min(rows) + 1) * (max(columns) - min(columns) + 1) if filled else 0
    if area > max(_ANY_AREA, _MOST_EMPTY * filled):
        raise TableError(
            f"the sheet {title!r} reaches to row {max(rows):,} and column {columns[max(columns)]}, but only {filled:,} "
            "cells are filled: delete the stray cells out there, or choose another sheet with --sheet"
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
