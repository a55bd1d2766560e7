"""Sorted and weighted points on a line: searches, quantiles and lattices."""

import numpy as np

from dpshrink.numerics.jit import Floats, helper


@helper
def count_below(points: Floats, value: float) -> int:
    """The number of sorted `points` under `value`, by a binary search without branches."""
    first, size = 0, points.size
    while size > 1:
        half = size // 2
        first += half * (points[first + half] < value)
        size -= half
    return first + (points[first] < value)


def weighted_quantile(values: Floats, weights: Floats, level: float) -> float:
    """The least value with a `level` share of the weight at or below it."""
    order = np.argsort(values)
    totals = weights[order].cumsum()
    return float(values[order[totals.searchsorted(level * totals[-1] * (1 - 1e-12))]])


def lattice(centres: Floats, steps: Floats, each_side: int, origin: float) -> Floats:
    """A column of points around each centre, at most its step apart.

    Steps are rounded down to powers of two times the least, so that neighbouring columns share their points.
    """
    spacing = steps.min() * 2 ** np.floor(np.log2(steps / steps.min()))
    offsets = np.arange(-each_side, each_side + 1)[:, None]
    return origin + (np.round((centres - origin) / spacing) + offsets) * spacing
