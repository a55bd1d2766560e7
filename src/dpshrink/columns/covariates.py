"""Covariates and groups. A column gives the same values whatever the format of its file."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpshrink.numerics.jit import Ints
from dpshrink.tables.numbers import Numbers
from dpshrink.tables.table import Table, TableError, as_text, first_true, listing

if TYPE_CHECKING:
    import pandas as pd

MAX_GROUPS = 200_000
_MOSTLY = 0.9  # of the cells: with this many numbers, a column is a quantity and its words are errors
_MOST_CODES = 50  # whole numbers that, beside words, are codes, as for chromosomes
_HARDLY_REPEATS, _FEW_LEVELS = (
    0.8,
    10,
)  # tuned: text with more levels than both, the first for each row, explains nothing
_DATE = r"^\d{4}-\d\d-\d\d([ t]\d\d:\d\d\S*)?$"
Key = tuple[str, ...]


def read_covariate(numbers: Numbers, name: str, is_category: bool | None) -> Any:
    """Numbers, True and False, dates, or categories. If `is_category` is None, the cells decide."""
    table = numbers.table
    at = table.find(name)
    if is_category:
        return _categorical(numbers, at)
    if not numbers.holds_text(table.columns[at]):
        return numbers.read(at)
    cells = numbers.cleaned(table.columns[at])
    distinct = pa.chunked_array([cells.unique().drop_null()])
    if _all_match(distinct, "^(true|false)$"):
        truths = pc.equal(cells, "true")
        return truths.to_pandas().astype("boolean").array if truths.null_count else truths.to_numpy()
    if _all_match(distinct, _DATE):
        return _dates(table, at, cells)
    if is_category is None and _holds_categories(numbers, cells, distinct):
        levels = _categorical(numbers, at)
        if len(levels.categories) > max(_HARDLY_REPEATS * len(table), _FEW_LEVELS):
            raise TableError(
                f"the covariate {name!r} is text that hardly repeats ({listing(list(levels.categories[:3]))}, ...), so "
                "it can explain nothing. If it is a quantity, write it as plain numbers; if not, give it as --category"
            )
        return levels
    return numbers.read(at)


def split(table: Table, by: list[str]) -> tuple[dict[Key, np.ndarray | slice], Ints]:
    """The rows of each group, in the order of first appearance; and a number for each row's group."""
    codes = np.zeros(len(table), np.int64)
    if not by:
        return {(): slice(None)}, codes
    columns = [labels_of(table, table.find(name)) for name in by]
    for own, levels in columns:
        _, first, codes = np.unique(codes * len(levels) + own, return_index=True, return_inverse=True)
    if first.size > MAX_GROUPS:
        raise TableError(f"--by makes {first.size:,} groups; the limit is {MAX_GROUPS:,}")
    parts = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return {tuple(levels[own[first[at]]] for own, levels in columns): parts[at] for at in np.argsort(first)}, codes


def _holds_categories(numbers: Numbers, cells: pa.ChunkedArray, distinct: pa.ChunkedArray) -> bool:
    is_word = np.isnan(numbers.lenient(distinct))
    if not is_word.any():  # but there are codes such as 007
        return True
    words = pc.sum(pc.is_in(cells, distinct.filter(is_word).combine_chunks())).as_py()
    are_codes = np.sum(~is_word) <= _MOST_CODES and _all_match(distinct.filter(~is_word), r"^\d+$")
    return bool(words > (1 - _MOSTLY) * (len(cells) - cells.null_count) or are_codes)


def _categorical(numbers: Numbers, at: int) -> "pd.Categorical":
    import pandas as pd

    codes, levels = labels_of(numbers.table, at)
    return recoded(
        pd.Categorical.from_codes(codes, levels), ["" if own.lower() in numbers.missing else own for own in levels]
    )


def recoded(values: "pd.Categorical", levels: list[str]) -> "pd.Categorical":
    """With new names for its levels, which may merge some."""
    import pandas as pd

    return pd.Categorical(levels).take(values.codes)


def labels_of(table: Table, at: int) -> tuple[Ints, list[str]]:
    labels = pc.utf8_trim_whitespace(as_text(table.columns[at]))
    levels = labels.unique()
    return pc.index_in(labels, levels).to_numpy().astype(np.int64), levels.to_pylist()


def _dates(table: Table, at: int, cells: pa.ChunkedArray) -> np.ndarray:
    import pandas as pd

    dates = pd.to_datetime(pc.utf8_upper(cells).to_pandas(), format="ISO8601", utc=True, errors="coerce")
    if (bad := dates.isna().to_numpy() & cells.is_valid().to_numpy()).any():
        raise TableError(f"{table.place(int(bad.argmax()), at)} is {cells[int(bad.argmax())].as_py()!r}, not a date")
    return np.asarray(dates.dt.tz_localize(None).to_numpy("datetime64[us]"))


def _all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return first_true(pc.invert(pc.match_substring_regex(cells, pattern))) < 0
