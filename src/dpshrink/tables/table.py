"""A table as it came: its names, its cells, and how it was written."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpshrink.numerics.checks import MAX_UNITS

HEADER_SEARCH = 200  # rows
_MOST_PACKING = 200  # set far above real tables, which pack 3 to 20 times
_ANY_UNPACKED = 1 << 28  # bytes that cost little, however well they were packed
_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".dta": "stata"}
_FORMATS |= dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook")
_UNSUPPORTED = (".zip", ".xz", ".7z", ".json", ".feather", ".rds", ".rdata", ".sav")
_COMPRESSIONS = {".gz": "gzip", ".bgz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
Column: TypeAlias = pa.ChunkedArray | list  # a spreadsheet's column may mix types, so it stays a list


class TableError(ValueError):
    """The table cannot be read or written as asked."""


@dataclass
class Table:
    names: list[str]
    columns: list[Column]
    lines: np.ndarray | None = None  # where each row stood in the file
    delimiter: str | None = None  # of a text file
    decimal: str = "."
    schema: pa.Schema | None = None  # of a Parquet file
    sheet: str | None = None
    encoding: str = "utf-8"  # of a text file

    def __len__(self) -> int:
        return len(self.columns[0])

    def find(self, name: str) -> int:
        """The position of the column called `name`: exactly, or else up to letter case and spaces."""
        matches = [at for at, own in enumerate(self.names) if own == name] or matching(self.names, name)
        if not matches:
            raise TableError(f"there is no column {name!r}; the columns are {listing(self.names)}")
        if len(matches) > 1:
            raise TableError(f"{len(matches)} columns could be {name!r}: {listing([self.names[at] for at in matches])}")
        return matches[0]

    def has(self, *names: str) -> bool:
        return all(matching(self.names, name) for name in names)

    def place(self, row: int, column: int) -> str:
        line = "" if self.lines is None else f" (line {self.lines[row]})"
        return f"row {row + 1}{line}, column {self.names[column]!r}"


def file_format(path: Path) -> str:
    if path.suffix.lower() in _UNSUPPORTED:
        raise TableError(f"{path}: {path.suffix} is not supported; use text (plain or .gz), .parquet or .xlsx")
    return _FORMATS.get(path.suffix.lower(), "text")


def compression(path: Path) -> str | None:
    return _COMPRESSIONS.get(path.suffix.lower())


def first_true(flags: pa.ChunkedArray) -> int:
    """The position of the first, or −1."""
    return int(pc.index(flags, True).as_py())


def check_rows(count: int) -> None:
    if count > MAX_UNITS:
        raise TableError(f"the table has more than {MAX_UNITS:,} rows, which is the limit; split it")


def check_unpacked(path: Path, size: int, packed: int) -> None:
    if size > max(_ANY_UNPACKED, _MOST_PACKING * packed):
        raise TableError(f"{path} unpacks to over {_MOST_PACKING} times its size, which is the limit; unpack it first")


class Header(NamedTuple):
    """What marks the row of a table's column names."""

    wanted: Sequence[str] = ()  # each of these names counts
    known: Sequence[Sequence[str]] = ()  # one of these sets counts if it is whole

    def rank(self, row: Sequence[object]) -> tuple[int, int]:
        """By the names found, and then by the cells, so that an error for a wrong name can list the right ones."""
        cells = [words for cell in row if (words := _words(cell))]
        present = set(cells)
        found = sum(_words(name) in present for name in self.wanted)
        found += any(present.issuperset(map(_words, names)) for names in self.known)
        return found, min(len(cells), 2) if found else len(cells)

    @property
    def best(self) -> int:
        """The most that can be found in a row."""
        return len(self.wanted) + bool(self.known)


def matching(names: Sequence[object], name: str) -> list[int]:
    return [at for at, own in enumerate(names) if _words(own) == _words(name)]


def _words(text: object) -> tuple[str, ...]:
    return tuple(str(text).casefold().replace("_", " ").split())


def listing(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:200])) + (", ..." if len(names) > 200 else "")


def as_arrow(column: Column) -> pa.ChunkedArray:
    """A spreadsheet's column keeps its type if it has just one, and else becomes text."""
    if not isinstance(column, list):
        return column
    kinds = {type(cell) for cell in column if cell is not None}
    is_exact = kinds == {int, float} and max(abs(cell) for cell in column if type(cell) is int) < 2**53
    return pa.chunked_array([pa.array(column)]) if len(kinds) == 1 or is_exact else as_text(column)


def as_text(column: Column) -> pa.ChunkedArray:
    """Each cell as text, with "" for an empty one."""
    if isinstance(column, list):
        return pa.chunked_array([["" if cell is None else _cell_text(cell) for cell in column]], pa.string())
    kind = column.type
    if pa.types.is_duration(kind) or getattr(kind, "extension_name", "").startswith("pandas."):
        return as_text(column.to_pandas().astype(str).to_numpy(object, na_value=None).tolist())
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind):
        return as_text(column.to_pylist())
    return column.cast(pa.string()).fill_null("")


def _cell_text(cell: object) -> str:
    return f"0x{cell.hex()}" if isinstance(cell, bytes) else str(cell)
