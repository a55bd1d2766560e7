"""A number, or a category with few levels, as columns of a regression."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dpshrink.numerics.jit import Floats
from dpshrink.priors.variables import Categories, Variable, as_number, positions_in

_POINTS = 41  # quantiles of a number, between which its columns are straight
_ROUNDING = 1e-11  # of the largest value; a few thousand times the error of a float
CURVE_DEGREE = 5  # tuned on `dependence`


@dataclass(frozen=True)
class Feature:
    """`table` has the columns' values at each of the `points` or `levels`, and in a last row for any other.

    Columns have mean 0 over the fitted units. Beyond its points, a number counts as the nearest, so that nothing is
    extrapolated. The columns form `blocks`, which enter a trend whole or not at all.
    """

    name: str
    points: Floats
    levels: tuple[str, ...]
    table: Floats
    blocks: tuple[str, ...]  # of each column: "line", "curve", "missing", "levels" or "power"

    @classmethod
    def of(cls, name: str, values: Variable) -> Self:
        if isinstance(values, Categories):
            counts = np.bincount(values.codes, minlength=len(values.levels))
            seen = np.flatnonzero(counts)
            # A new level has a column too. No unit informs it, so it keeps the variance between the levels.
            table = np.eye(seen.size + 1) - np.append(counts[seen], 0) / counts.sum()
            return cls(name, np.empty(0), tuple(values.levels[at] for at in seen), table, ("levels",) * len(table))
        known = np.sort(values[~np.isnan(values)])
        if not known.size:
            return cls(name, np.zeros(1), (), np.empty((2, 0)), ())
        # Numbers that differ only by rounding are ties. Their last digits would give the estimates away.
        starts = np.diff(known, prepend=-np.inf) > _ROUNDING * np.abs(known).max()
        known = known[starts][starts.cumsum() - 1]
        points = np.unique(known[np.linspace(0, known.size - 1, _POINTS).round().astype(int)])
        columns = _number_columns(points, known)
        table, blocks = np.vstack([columns, np.zeros(columns.shape[1])]), ("line", *["curve"] * CURVE_DEGREE)
        blocks = blocks[: columns.shape[1]]
        if known.size < values.size:
            missing = (np.arange(len(table)) == points.size) - (1 - known.size / values.size)
            table, blocks = np.column_stack([table, missing]), (*blocks, "missing")
        return cls(name, points, (), table, blocks)

    def columns(self, values: Variable) -> Floats:
        if not self.points.size:
            return self.table[positions_in(self.levels, values)]
        if isinstance(values, Categories):
            numbers = [as_number(level) for level in values.levels]
            if None in numbers:
                text = values.levels[numbers.index(None)]
                raise ValueError(f"the covariate {self.name!r} was fitted as numbers, but holds {text!r}")
            values = np.array(numbers)[values.codes]
        position = np.interp(values, self.points, np.arange(self.points.size))
        position[np.isnan(values)] = self.points.size
        row = position.astype(int)
        steps = np.diff(self.table, axis=0, append=self.table[-1:])
        return self.table[row] + (position - row)[:, None] * steps[row]

    def only(self, keep: np.ndarray) -> "Feature":
        """With just the columns to `keep`."""
        return replace(self, table=self.table[:, keep], blocks=tuple(np.array(self.blocks)[keep].tolist()))


def _number_columns(points: Floats, known: Floats) -> Floats:
    """A line in the value, then polynomials in its rank. Ranks suit skewed variables; higher degrees count less."""
    if points.size < 2 or np.ptp(points) <= 1e-9 * np.abs(points).max():
        return np.empty((points.size, 0))
    rank = (known.searchsorted(points, "left") + known.searchsorted(points, "right")) / known.size - 1
    share = np.diff(np.concatenate([[-1], (rank[1:] + rank[:-1]) / 2, [1]])) / 2
    line = (points - share @ points) / np.ptp(points)
    line /= np.sqrt(share @ line**2)
    if points.size < 3:
        return line[:, None]
    curves = np.polynomial.legendre.legvander(rank, CURVE_DEGREE)[:, 1:]
    curves -= share @ curves + np.outer(line, share * line @ curves)
    return np.column_stack([line, curves * 2 / np.arange(1, CURVE_DEGREE + 1).clip(2) ** 0.5])
