"""Turning a table's cells into numbers, or saying which cell is not one."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpshrink.numerics.jit import Floats
from dpshrink.tables.table import Column, Table, TableError, as_text, first_true, listing

_MISSING = ["", "na", "#na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "missing", ".", "-", "–", "—"]
_MISSING += ["not available", "not applicable", "not reported", "suppressed", "too few to report"]
_NUMBER = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)"
_PERCENT = r"[\s\x{a0}]?%"
_SPACES = r" '’\x{a0}\x{202f}"  # these can only separate thousands
_OTHER_MARK = {".": ",", ",": "."}
_GLANCE = 1000  # rows, which nearly always settle a question about a column


class Numbers:
    """Reads a table's columns as numbers, all with one decimal mark. `missing` are the user's words for no value."""

    def __init__(self, table: Table, decimal: str | None = None, missing: Sequence[str] = ()) -> None:
        self.table, self.missing = table, [word.strip().lower() for word in missing]
        self._is_sure = decimal is not None  # and so the other mark separates thousands
        table.decimal = decimal or "."

    def find_decimal_mark(self, columns: Sequence[int]) -> None:
        """Learn it from these columns, unless it was given. Refuse if they could all be read in two ways."""
        texts = {at: _typed_and_text(self.table.columns[at])[1] for at in columns}
        if self._is_sure or self._shows_mark([column[:_GLANCE] for column in texts.values()]):
            return
        if self._shows_mark(list(texts.values())):
            return
        for at, column in texts.items():
            # Where commas separate the fields, a point is the decimal mark.
            doubtful = _thousands("," if self.table.delimiter == "," else ".,")
            if (row := first_true(pc.match_substring_regex(self.cleaned(column), doubtful))) >= 0:
                cell = column[row].as_py()
                mark = "," if "," in cell else "."
                raise TableError(
                    f"{self.table.place(row, at)} is {cell!r}: if {mark!r} is the decimal mark, give --decimal "
                    f"{mark!r}; if it separates thousands, give --decimal {_OTHER_MARK[mark]!r}"
                )

    def read(self, at: int) -> Floats:
        """The column's values, NaN where missing."""
        values, row = self._parse(self.table.columns[at])
        if row >= 0:
            text = _typed_and_text(self.table.columns[at])[1]
            cell, is_percent = text[row].as_py(), _has_percent(self.cleaned(text))
            raise TableError(f"{self.table.place(row, at)} is {cell!r}, {self._fault(cell, is_percent)}")
        return values

    def lenient(self, column: Column) -> Floats:
        """The values of any cells, with NaN for those that are not numbers."""
        return self._parse(column)[0]

    def tiny_logs(self, at: int, rows: np.ndarray) -> Floats:
        """The logs of cells such as 3e-442, which no float can hold. Any other cell gets −inf."""
        text = self._standard(as_text(self.table.columns[at]).take(rows))[0]
        parts = pc.extract_regex(text, r"^\+?(?P<digits>[\d.]*[1-9][\d.]*)e(?P<power>-\d+)$")
        digits, power = (_cast(pc.struct_field(parts, name)) for name in ("digits", "power"))
        return np.nan_to_num(np.log(digits) + power * np.log(10), nan=-np.inf)

    def check_same_units(self, columns: Sequence[int]) -> None:
        """Either all of these columns have percent signs, or none has."""
        if len({_has_percent(self.cleaned(self.table.columns[at][:_GLANCE])) for at in columns}) > 1:
            raise TableError(f"only some of {listing([self.table.names[at] for at in columns])} have percent signs")

    def has_values(self, at: int) -> bool:
        """False if there are rows, and the column is missing in all."""
        column = self.table.columns[at]
        return not len(column) or any(
            self.cleaned(cells).null_count < len(cells) for cells in (column[:_GLANCE], column)
        )

    def holds_text(self, column: Column) -> bool:
        """Whether any cell is a word, or a code such as 007."""
        cells = self.cleaned(_typed_and_text(column)[1]).drop_null()
        return first_true(pc.match_substring_regex(cells, r"^0\d")) >= 0 or bool(np.isnan(self.lenient(cells)).any())

    def cleaned(self, column: Column) -> pa.ChunkedArray:
        """The cells in lower case, and null where they are missing."""
        text = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(as_text(column))), "−", "-")
        return pc.if_else(pc.is_in(text, pa.array(_MISSING + self.missing)), None, text)

    def _shows_mark(self, columns: list[Column]) -> bool:
        """Take the mark from the cells that can be read in only one way, if there are any."""
        cells = pa.chunked_array([part for own in columns for part in self.cleaned(own).chunks], pa.string())

        def count(pattern: str) -> int:
            return int(pc.sum(pc.match_substring_regex(cells, pattern)).as_py() or 0)

        grouped, plain = {}, {}
        for mark, other in _OTHER_MARK.items():
            grouped[mark] = count(_thousands(other, more=rf"+([{other}]\d{{3}}|[{mark}]\d+)"))  # 1,234,567 or 1,234.5
            plain[mark] = count(rf"^[-+\d{_SPACES}]*[{mark}]\d[-+\de%{_SPACES}]*$") - count(_thousands(mark))  # 0.5
        mark = max(".,", key=lambda mark: grouped[mark] + plain[mark])
        self.table.decimal, self._is_sure = mark, grouped[mark] > 0
        return grouped[mark] + plain[mark] > 0

    def _parse(self, column: Column) -> tuple[Floats, int]:
        """The values, and the position of the first cell that is no number, or −1."""
        values, text = _typed_and_text(column)
        row = -1
        if len(text):
            if (written := self._as_programs_write(text)) is None:
                text, is_percent = self._standard(text)
                is_number = pc.match_substring_regex(text, f"^{_NUMBER}{_PERCENT * is_percent}$")
                written = _cast(pc.utf8_rtrim(pc.if_else(is_number, text, None), "% \xa0")) / (100 if is_percent else 1)
                row = first_true(pc.invert(is_number))
            values = np.where(np.isnan(values), written, values)
        codes = [float(word) for word in self.missing if re.fullmatch(_NUMBER, word)]  # such as −999, however written
        return np.where(np.isin(values, codes), np.nan, values), row

    def _as_programs_write(self, text: pa.ChunkedArray) -> Floats | None:
        """The quick way, for a column of nothing but plain numbers."""
        if self.table.decimal == ",":
            return None
        try:
            return _cast(pc.if_else(pc.is_in(text, pa.array(["", "NA", *self.missing])), None, text))
        except pa.ArrowInvalid:
            return None

    def _standard(self, column: Column) -> tuple[pa.ChunkedArray, bool]:
        """The cells with a decimal point and no separators of thousands, and whether they are percentages."""
        text, mark = self.cleaned(column), self.table.decimal
        separators = _SPACES + _OTHER_MARK[mark] * self._is_sure
        is_grouped = pc.match_substring_regex(text, _thousands(separators, more=rf"+([{mark}]\d*)?"))
        if first_true(is_grouped) >= 0:
            text = pc.if_else(is_grouped, pc.replace_substring_regex(text, f"[{separators}]", ""), text)
        if mark == ",":  # a point that is left must not pass for a decimal mark
            text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
        return text, _has_percent(text)

    def _fault(self, cell: str, is_percent: bool) -> str:
        if not re.search(r"\d", cell):
            return f"not a number; if it stands for a missing value, give --missing {cell.strip()!r}"
        if _OTHER_MARK[mark := self.table.decimal] in cell and re.fullmatch(r"[-+\d.,\s%]+", cell):
            remedy = "" if self._is_sure else f"; if {_OTHER_MARK[mark]!r} separates thousands, give --decimal {mark!r}"
            return f"not a number with the decimal mark {mark!r}{remedy}"
        return "not a percentage like the others" if is_percent else "not a number"


def _thousands(separators: str, more: str = "") -> str:
    """The pattern of 1,234, and of `more` that follows its last group."""
    return rf"^[+-]?[1-9]\d{{0,2}}([{separators}]\d{{3}}){more}$"


def _typed_and_text(column: Column) -> tuple[Floats, pa.ChunkedArray]:
    """The cells that the file stores as numbers, which have no marks to read, and the others. If none, no text."""
    no_text = pa.chunked_array([], pa.string())
    if isinstance(column, list):
        typed = np.array([cell if type(cell) in (int, float) else np.nan for cell in column], float)
        others = [None if type(cell) in (int, float) else cell for cell in column]
        return typed, as_text(others) if others.count(None) < len(others) else no_text
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return _cast(column), no_text
    return np.broadcast_to(np.nan, len(column)), as_text(column)


def _has_percent(text: pa.ChunkedArray) -> bool:
    return first_true(pc.ends_with(text, "%")) >= 0


def _cast(column: pa.ChunkedArray) -> Floats:
    return np.array(pc.cast(column, pa.float64(), safe=False).fill_null(np.nan))
