"""Turning a table's cells into numbers, or saying which cell is not one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpshrink.numerics.jit import Floats
from dpshrink.tables.table import Table, TableError, as_text

_MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "missing", ".", "-", "–", "—"]
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[%s]\d{3}$"


def read_numbers(table: Table, columns: list[int], decimal: str | None) -> tuple[list[Floats], str]:
    """The values in `columns`, NaN where missing, and the decimal mark that they use."""
    texts = {at: _cleaned(table, at) for at in columns if not _is_numeric(table, at)}
    decimal = decimal or _decimal_mark(table, texts)
    values = []
    for at in columns:
        column = table.columns[at]
        if at in texts:
            column = texts[at]
            if decimal == ",":  # a point here would separate thousands, so it must not pass for a decimal mark
                column = pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")
            if (row := _first(pc.invert(pc.match_substring_regex(column, _NUMBER)))) >= 0:
                cell = as_text(table.columns[at])[row].as_py()
                hint = f" with the decimal mark {decimal!r}" if {".", ","} & set(cell) else ""
                raise TableError(f"{table.place(row, at)} is {cell!r}, not a number{hint}")
        values.append(np.array(pc.cast(column, pa.float64(), safe=False).fill_null(np.nan)))
    return values, decimal


def _is_numeric(table: Table, at: int) -> bool:
    column = table.columns[at]
    return not isinstance(column, list) and (pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def _cleaned(table: Table, at: int) -> pa.ChunkedArray:
    text = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(as_text(table.columns[at]))), "−", "-")
    return pc.if_else(pc.is_in(text, pa.array(_MISSING)), None, text)


def _decimal_mark(table: Table, texts: dict[int, pa.ChunkedArray]) -> str:
    def count(pattern: str) -> int:
        return sum(pc.sum(pc.match_substring_regex(text, pattern)).as_py() or 0 for text in texts.values())

    commas, points = count("[,]"), count("[.]")
    mark = "," if commas > points else "."
    # Semicolons go with decimal commas, and other delimiters with points. The other mark may group thousands.
    if (mark == ",") != (table.delimiter == ";") and 0 < max(commas, points) == count(_MAYBE_THOUSANDS % mark):
        at, row = next((at, row) for at, text in texts.items() if (row := _first(pc.match_substring(text, mark))) >= 0)
        raise TableError(
            f"{table.place(row, at)} is {texts[at][row].as_py()!r}: if {mark!r} is the decimal mark, give "
            f"--decimal {mark!r}; if it separates thousands, remove it"
        )
    return mark


def _first(flags: pa.ChunkedArray) -> int:
    return int(pc.index(flags, True).as_py())
