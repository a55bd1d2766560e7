"""A variable that the prior may follow, as columns of a regression."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dpshrink.numerics.jit import Floats, Ints

_POINTS = 41  # quantiles of a number, between which its columns are straight
_ROUNDING = 1e-11
_CURVE_DEGREE = 5
_MOST_LEVELS = 300  # of a category; rarer ones get no effect of their own


class Categories(NamedTuple):
    """A column of text: each row's position in `levels`."""

    codes: Ints
    levels: tuple[str, ...]


Variable = Floats | Categories


def level_name(value: object) -> str:
    """The same for 2 and 2.0, since one missing value turns a column of whole numbers into floats."""
    if isinstance(value, float):
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    return str(value).strip()


def take(values: Variable, positions: np.ndarray | slice) -> Variable:
    return Categories(values.codes[positions], values.levels) if isinstance(values, Categories) else values[positions]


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
    blocks: tuple[str, ...]  # of each column: "line", "curve", "missing" or "levels"

    @classmethod
    def of(cls, name: str, values: Variable) -> Self:
        if isinstance(values, Categories):
            counts = np.bincount(values.codes, minlength=len(values.levels))
            common = np.sort(np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, np.sum(counts > 1))])
            table = np.eye(common.size + 1, common.size) - counts[common] / counts.sum()
            return cls(name, np.empty(0), tuple(values.levels[at] for at in common), table, ("levels",) * common.size)
        known = np.sort(values[~np.isnan(values)])
        if not known.size:
            return cls(name, np.zeros(1), (), np.empty((2, 0)), ())
        # Numbers that differ only by rounding are ties. Their last digits would give the estimates away.
        starts = np.diff(known, prepend=-np.inf) > _ROUNDING * np.abs(known).max()
        known = known[starts][starts.cumsum() - 1]
        points = np.unique(known[np.linspace(0, known.size - 1, _POINTS).round().astype(int)])
        columns = _number_columns(points, known)
        table, blocks = np.vstack([columns, np.zeros(columns.shape[1])]), ("line", *["curve"] * _CURVE_DEGREE)
        blocks = blocks[: columns.shape[1]]
        if known.size < values.size:
            missing = (np.arange(len(table)) == points.size) - (1 - known.size / values.size)
            table, blocks = np.column_stack([table, missing]), (*blocks, "missing")
        return cls(name, points, (), table, blocks)

    def columns(self, values: Variable) -> Floats:
        if isinstance(values, Categories) and self.points.size:
            raise ValueError(f"the covariate {self.name!r} was fitted as numbers")
        if not isinstance(values, Categories) and not self.points.size:
            distinct, codes = np.unique(values, return_inverse=True)
            values = Categories(codes, tuple(map(level_name, distinct.tolist())))
        if isinstance(values, Categories):
            row_of = {level: row for row, level in enumerate(self.levels)}
            return self.table[np.array([row_of.get(level, -1) for level in values.levels], int)[values.codes]]
        position = np.interp(values, self.points, np.arange(self.points.size))
        position[np.isnan(values)] = self.points.size
        row = position.astype(int)
        steps = np.diff(self.table, axis=0, append=self.table[-1:])
        return self.table[row] + (position - row)[:, None] * steps[row]

    def only(self, keep: np.ndarray) -> "Feature":
        """With just the columns to `keep`."""
        blocks = tuple(np.array(self.blocks)[keep].tolist())
        return Feature(self.name, self.points, self.levels, self.table[:, keep], blocks)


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
    curves = np.polynomial.legendre.legvander(rank, _CURVE_DEGREE)[:, 1:]
    curves -= share @ curves + np.outer(line, share * line @ curves)
    return np.column_stack([line, curves * 2 / np.arange(1, _CURVE_DEGREE + 1).clip(2) ** 0.5])
