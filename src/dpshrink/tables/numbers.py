"""Turning a table's cells into numbers, or saying which cell is not one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpshrink.numerics.jit import Floats
from dpshrink.tables.table import Table, TableError, as_text, first_true, listing

_MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "missing", ".", "-", "–", "—"]
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[%s]\d{3}$"


def read_numbers(table: Table, columns: list[int], decimal: str | None, alike: int = 1) -> tuple[list[Floats], str]:
    """The values in `columns`, NaN where missing, and the decimal mark that they use.

    The first `alike` columns are in the same units, so either all of them have percent signs or none has.
    """
    plain = {at: _plain_numbers(table, at, decimal) for at in columns}
    texts = {at: _cleaned(table, at) for at in columns if plain[at] is None}
    percent = [at in texts and first_true(pc.ends_with(texts[at], "%")) >= 0 for at in columns]
    if len(set(percent[:alike])) > 1:
        raise TableError(f"only some of {listing([table.names[at] for at in columns[:alike]])} have percent signs")
    has_points = (
        any(
            values is not None and not _is_numeric(table, at) and (values % 1 > 0).any() for at, values in plain.items()
        )
        if texts
        else False
    )
    decimal = decimal or ("." if has_points else _decimal_mark(table, texts))
    parsed = {
        at: _parse(table, at, texts[at], decimal, is_percent)
        for at, is_percent in zip(columns, percent, strict=True)
        if at in texts
    }
    return [parsed.get(at, plain[at]) for at in columns], decimal  # type: ignore[misc]


def try_numbers(table: Table, at: int, strict: bool = True) -> Floats | None:
    """The column as numbers, or None if it is text. If `strict`, a stray word among numbers is an error."""
    if not _is_numeric(table, at):
        text = _cleaned(table, at)[:10_000].drop_null()
        is_number = pc.match_substring_regex(text, r"^[+-]?[\d.,]+(e[+-]?\d+)? ?%?$")
        is_code = pc.any(pc.match_substring_regex(text, r"^0\d")).as_py()  # such as 007
        if is_code or (pc.sum(is_number).as_py() or 0) < (0.9 if strict else 1) * len(text):
            return None
    return read_numbers(table, [at], table.decimal)[0][0] if strict else np.empty(0)


def _plain_numbers(table: Table, at: int, decimal: str | None) -> Floats | None:
    """The quick way, for a column of nothing but numbers as programs write them."""
    column = table.columns[at]
    if not _is_numeric(table, at):
        if decimal == "," or table.delimiter == ";":
            return None
        column = as_text(column)
        column = pc.if_else(pc.is_in(column, pa.array(["", "NA"])), None, column)
    try:
        return np.array(pc.cast(column, pa.float64(), safe=False).fill_null(np.nan))
    except pa.ArrowInvalid:
        return None


def _parse(table: Table, at: int, text: pa.ChunkedArray, decimal: str, is_percent: bool) -> Floats:
    if decimal == ",":  # a point here would separate thousands, so it must not pass for a decimal mark
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    pattern = _NUMBER.replace("$", r"[\s\x{a0}]?%$") if is_percent else _NUMBER
    if (row := first_true(pc.invert(pc.match_substring_regex(text, pattern)))) >= 0:
        cell = as_text(table.columns[at])[row].as_py()
        hint = f" with the decimal mark {decimal!r}" if {".", ","} - {decimal} & set(cell) else ""
        kind = "a percentage like the others" if is_percent else "a number"
        raise TableError(f"{table.place(row, at)} is {cell!r}, not {kind}{hint}")
    values = np.array(pc.cast(pc.utf8_rtrim(text, "% \xa0"), pa.float64(), safe=False).fill_null(np.nan))
    return values / 100 if is_percent else values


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
        at, row = next(
            (at, row) for at, text in texts.items() if (row := first_true(pc.match_substring(text, mark))) >= 0
        )
        raise TableError(
            f"{table.place(row, at)} is {texts[at][row].as_py()!r}: if {mark!r} is the decimal mark, give "
            f"--decimal {mark!r}; if it separates thousands, remove it"
        )
    return mark
