"""The numbers of a table's columns by name, and the statistic |estimate| / se that some options make of them."""

from copy import copy

import numpy as np

from dpshrink.columns.p_values import check_range, df_of, size_of, sizes_of
from dpshrink.columns.rounded import Rounded
from dpshrink.numerics.jit import Floats
from dpshrink.options.declared import DEFAULT_CI_LEVEL, Columns
from dpshrink.tables.numbers import Numbers
from dpshrink.tables.table import TableError

_SAMPLED_ROWS = 2000
_LEAST_LOG = -700.0  # below this, a float has lost digits
_LEAST_TIES = 3  # tuned: this many rows at the least p-value show that it is a floor
_MOST_FLOOR = 1e-3  # a p-value printed as 0 is below this


class Source:
    """All the rows, where a cell that is no number is an error; or else a sample, where it is NaN."""

    def __init__(self, numbers: Numbers, sample: bool = False) -> None:
        self.table, self._numbers = numbers.table, numbers
        self.parsed: dict[int, Floats] = {}  # by position
        self.too_small: set[int] = set()  # the columns with a cell that no float can hold
        size = len(self.table)
        self._rows = np.random.default_rng(0).choice(size, min(size, _SAMPLED_ROWS), replace=False) if sample else None

    def at(self, position: int) -> Floats:
        if position not in self.parsed:
            column = self.table.columns[position]
            if self._rows is None:
                self.parsed[position] = self._numbers.read(position)
            else:
                cells = [column[row] for row in self._rows] if isinstance(column, list) else column.take(self._rows)
                self.parsed[position] = self._numbers.lenient(cells)
        return self.parsed[position]

    def __getitem__(self, name: str) -> Floats:
        return self.at(self.table.find(name))

    def rounded(self, name: str) -> Rounded:
        return Rounded.of(self[name])

    def log_p(self, name: str) -> Rounded:
        """A p-value of 0, or the least if rows share it, says only that the true one is no larger."""
        log_p = self.rounded(name).clip(0, 1).map(np.log)
        if (tiny := np.flatnonzero(log_p.value < _LEAST_LOG)).size:
            logs = self._numbers.tiny_logs(
                at := self.table.find(name), tiny if self._rows is None else self._rows[tiny]
            )
            for values in log_p:
                values[tiny] = np.where(np.isfinite(logs), logs, values[tiny])
            self.too_small |= {at} if np.isfinite(logs).any() else set()
        least, zeros = log_p.value[np.isfinite(log_p.value)].min(initial=0.0), log_p.value == -np.inf
        if zeros.any():
            log_p.high[zeros] = np.maximum(log_p.high[zeros], min(least, np.log(_MOST_FLOOR)) - np.log(2))
        elif least < 0 and np.sum(at_floor := log_p.value == least) >= _LEAST_TIES:
            log_p.low[at_floor] = -np.inf
        return log_p

    def distance(self, columns: Columns) -> Rounded:
        """That of each estimate from no effect."""
        estimate = self.rounded(columns.estimate or "")
        return abs(estimate.clip(0).map(np.log) if columns.ratio else estimate)

    def size(self, columns: Columns, df: Floats | float | None = None) -> Rounded:
        """|estimate| / se. Only p-values and intervals need the `df`."""
        if columns.p_value is not None:
            return sizes_of(self.log_p(columns.p_value), df)
        if columns.statistic is not None:
            statistic = self.rounded(columns.statistic)
            # A tool may round a tiny square to below 0.
            return statistic.clip(0).map(np.sqrt) if columns.squared else abs(statistic)
        if columns.ci is not None:
            return self.distance(columns) / self._se_of_interval(columns, df)
        if columns.variance is not None:
            return self.distance(columns) / self.rounded(columns.variance).clip(0).map(np.sqrt)
        return (
            self.distance(columns) if columns.se is None else self.distance(columns) / self.rounded(columns.se).clip(0)
        )

    def df(self, columns: Columns) -> Floats | None:
        if columns.df_from is not None:
            return self._df_from(self.size(columns), columns.df_from)
        if columns.constant_df is not None:
            return np.full(self[columns.estimate or ""].size, columns.constant_df)
        return None if columns.df is None else self[columns.df]

    def _df_from(self, size: Rounded, name: str) -> Floats:
        """A row whose p-value is no number, such as <0.001, takes the df of the others."""
        lenient = copy(self)
        if self._rows is None:
            lenient._rows, lenient.parsed = np.arange(len(self.table)), {}
            check_range(name, lenient[name])
        if np.isnan(lenient[name]).all() and np.isfinite(size.value).any():
            raise TableError(f"the column {name!r} has no p-value to work out the degrees of freedom from; give --df")
        return df_of(size, lenient.log_p(name))

    def _se_of_interval(self, columns: Columns, df: Floats | float | None) -> Rounded:
        lower, upper = map(self.rounded, columns.error_columns)
        if columns.ratio:
            lower, upper = (end.clip(0).map(np.log) for end in (lower, upper))
        with np.errstate(invalid="ignore"):
            width = Rounded(upper.value - lower.value, upper.low - lower.high, upper.high - lower.low)
        return width.clip(0).map(lambda values: values / interval_width(columns, df))


def interval_width(columns: Columns, df: Floats | float | None) -> Floats:
    """In units of the se."""
    return 2 * size_of(np.log([1 - (columns.ci_level or DEFAULT_CI_LEVEL)]), df)
