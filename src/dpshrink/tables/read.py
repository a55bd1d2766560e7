"""Reading a table without changing a cell. The header is the first row that has the wanted columns."""

import csv
import gzip
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from dpshrink.data import MAX_UNITS
from dpshrink.tables.table import Table, TableError, file_format, matching

_DELIMITERS = "\t;,| "
_HEADER_SEARCH = 200  # rows
_CHUNK = 50_000  # rows


def read_table(path: Path, wanted: Sequence[str], encoding: str = "utf-8") -> Table:
    if not path.is_file():
        raise TableError(f"there is no file {path}")
    kind = file_format(path)
    if kind == ".parquet":
        return _read_parquet(path)
    if kind == ".xlsx":
        return _read_xlsx(path, wanted)
    try:
        return _read_text(path, wanted, "utf-8-sig" if encoding == "utf-8" else encoding)
    except UnicodeError:
        raise TableError(f"{path} is not {encoding} text; name its --encoding, such as cp1252 or utf-16") from None
    except (EOFError, gzip.BadGzipFile) as error:
        raise TableError(f"{path} is not a whole gzip file: {error}") from None


def _check_rows(count: int) -> None:
    if count > MAX_UNITS:
        raise TableError(f"the table has more than {MAX_UNITS:,} rows, which is the limit; split it")


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    _check_rows(file.metadata.num_rows)
    table = file.read()
    return Table(table.column_names, table.columns, schema=table.schema)


def _header_score(row: Sequence[object], wanted: Sequence[str]) -> tuple[int, int]:
    """Rows rank by the wanted names in them, and then by their cells, so that a wrong name can list the right ones."""
    return sum(bool(matching(row, name)) for name in wanted), sum(str(cell).strip() != "" for cell in row)


def _read_xlsx(path: Path, wanted: Sequence[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except CalamineError as error:
        raise TableError(f"{path} is not an xlsx workbook: {error}") from None
    places = [(name, at) for name, rows in sheets.items() for at in range(min(len(rows), _HEADER_SEARCH))]
    if not places:
        raise TableError(f"{path} is empty")
    sheet, at = max(places, key=lambda place: _rank(sheets[place[0]][place[1]], wanted))
    rows = [[_plain_cell(cell) for cell in row] for row in sheets[sheet][at:]]
    filled = [index for index, row in enumerate(rows) if index and any(cell is not None for cell in row)]
    names = ["" if cell is None else str(cell) for cell in rows[0]]
    columns = [[rows[index][column] for index in filled] for column in range(len(names))]
    keep = [column for column, name in enumerate(names) if name or any(cell is not None for cell in columns[column])]
    return Table([names[k] for k in keep], [columns[k] for k in keep], np.array(filled) + at + 1, sheet=sheet)


def _rank(row: Sequence[object], wanted: Sequence[str]) -> tuple[int, int]:
    found, cells = _header_score(row, wanted)
    return found, min(cells, 2) if found else cells


def _plain_cell(cell: Any) -> Any:
    """A workbook stores every number as a float, and an empty cell as ""."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return int(cell)
    return None if cell == "" else cell


def _open(path: Path, mode: str, **options: Any) -> IO[Any]:
    return gzip.open(path, mode, **options) if path.suffix.lower() == ".gz" else path.open(mode, **options)  # type: ignore[return-value]


def _read_text(path: Path, wanted: Sequence[str], encoding: str) -> Table:
    with _open(path, "rb") as raw:
        lines = -_HEADER_SEARCH
        while block := raw.read(1 << 24):
            _check_rows(lines := lines + block.count(b"\n"))
    csv.field_size_limit(1 << 24)
    with _open(path, "rt", encoding=encoding, newline="") as file:
        head = list(itertools.islice(file, _HEADER_SEARCH))
        if not "".join(head).strip():
            raise TableError(f"{path} is empty")
        at, delimiter = _find_header(head, wanted)
        reader = csv.reader(
            itertools.chain(head[at:], file), delimiter=delimiter, skipinitialspace=delimiter == " ", strict=True
        )
        try:
            names = next(reader)
            first_line = next((line for line in head[at + reader.line_num :] if line.strip()), "")
            return _read_rows(names, ((at + reader.line_num, row) for row in reader), delimiter, first_line)
        except csv.Error as error:
            raise TableError(f"line {at + reader.line_num}: {error}; is a quotation mark missing?") from None


def _find_header(head: list[str], wanted: Sequence[str]) -> tuple[int, str]:
    def rank(candidate: tuple[int, str]) -> tuple:
        at, delimiter = candidate
        row = next(csv.reader(head[at : at + 3], delimiter=delimiter, skipinitialspace=True), [])
        found, cells = _rank(row, wanted)
        # Words in a title are not column names, so spaces separate only where nothing else will do.
        return found, delimiter != " ", cells

    return max(itertools.product(range(len(head)), _DELIMITERS), key=rank)


def _read_rows(names: list[str], numbered: Iterator[tuple[int, list[str]]], delimiter: str, first_line: str) -> Table:
    # In a table of one column, "" is a missing value. Elsewhere, a row of nothing is no row.
    filled = ((line, row) for line, row in numbered if "".join(row).strip() or (len(names) == 1 and row == [""]))
    chunks: list[list[pa.Array]] = []
    lines = [np.empty(0, int)]
    while chunk := list(itertools.islice(filled, _CHUNK)):
        first = chunk[0][1]
        # R leaves its row names out of the header. Between commas, an unquoted extra field may be a decimal comma.
        if (
            not chunks
            and len(first) == len(names) + 1
            and first[-1]
            and (delimiter != "," or first_line.startswith('"'))
        ):
            if any(len(row) != len(first) for _, row in chunk):
                raise TableError(f"line {chunk[0][0]} has {len(first)} fields, but the header has {len(names)}")
            names = ["", *names]
        for line, row in chunk:
            if len(row) != len(names):
                if "".join(row[len(names) :]).strip():
                    raise TableError(f"line {line} has {len(row)} fields, but the header has {len(names)}")
                row[:] = (row + [""] * len(names))[: len(names)]
        numbers, rows = zip(*chunk, strict=True)
        lines.append(np.array(numbers))
        chunks.append([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)])
    columns = [pa.chunked_array([chunk[at] for chunk in chunks], pa.string()) for at in range(len(names))]
    keep = [at for at, name in enumerate(names) if name.strip() or columns[at].unique().to_pylist() != [""]]
    return Table([names[at] for at in keep], [columns[at] for at in keep], np.concatenate(lines), delimiter)
