"""The normals that every joint prior may mix: a dictionary of shapes, each at several sizes.

The constants are tuned on the study `joint`, with other seeds than it reports.
"""

import numpy as np

from dpshrink.joint.normals import Cells, Normal
from dpshrink.numerics.jit import Floats

# Variances, in squared typical se. The rungs are closest where shrinkage depends most on them.
LADDER = 2.0 ** np.array(
    [-20, -14, -10, -7, -5, -3.5, -2, -1, 0, 1, 2, 3, 4, 5, 6.5, 8.5, 11, 14, 18, 24, 32, 44, 60, 80]
)
_LEAST_VARIANCE = 0.5  # in squared se of a precise unit
_PRECISE = 0.9  # the quantile of 1 / se that stands for such a unit
_WIDEST_ABOUT_MEAN = 9.0  # times the variance of the overall normal
_CORRELATIONS = (0, 0.5, 0.75, 1)  # of effects in all the outcomes
_NOISE = 4.0  # se; what a vague estimate has within this is no reason for a wider atom
_STRONG = 2.5  # se
_MOST_SUBSETS = 30
_SUBSET_CORRELATIONS, _SUBSET_SIZES = (0, 0.9), (1 / 3, 1)  # the sizes are over that of a typical strong estimate


def sizes(cells: Cells) -> Floats:
    """The rungs from what a precise unit can barely see to the largest estimate."""
    typical, seen = cells.typical_se()[:, None], cells.inverse_se > 0
    estimates, precisions = (cells.z / typical)[seen], (cells.inverse_se * typical)[seen]
    least = _LEAST_VARIANCE / np.quantile(precisions, _PRECISE) ** 2
    most = max((estimates**2 + _NOISE**2 * (1 - precisions**-2)).max(), 1)
    return LADDER[LADDER.searchsorted(least) : LADDER.searchsorted(most) + 1]


def at_each_size(mean: Floats, shapes: list[Floats], typical_se: Floats, variances: Floats) -> list[Normal]:
    """Each shape is scaled so that its widest outcome has each of these variances."""
    largest = [(shape.diagonal() / typical_se**2).max() for shape in shapes]
    pairs = zip(shapes, largest, strict=True)
    return [Normal(mean, shape * (variance / top)) for shape, top in pairs if top > 0 for variance in variances]


def dictionary(cells: Cells, overall: Normal) -> list[Normal]:
    """The null first. Then effects that are equally correlated, in one outcome alone, or like the `overall` normal."""
    typical, variances = cells.typical_se(), sizes(cells)
    zero, independent, equal = 0 * typical, np.diag(typical**2), np.outer(typical, typical)
    alone = [np.diag(row) for row in independent]
    moment = overall.second_moment
    shapes = [*(r * equal + (1 - r) * independent for r in _CORRELATIONS), moment, np.diag(moment.diagonal()), *alone]
    atoms = [Normal(zero, 0 * equal), *at_each_size(zero, shapes, typical, variances)]
    if overall.mean.any():
        about = variances[variances <= _WIDEST_ABOUT_MEAN * max((overall.covariance.diagonal() / typical**2).max(), 1)]
        atoms += at_each_size(overall.mean, [independent, overall.covariance], typical, about)
    return atoms


def is_strong(cells: Cells) -> np.ndarray:
    return np.abs(cells.z * cells.inverse_se) > _STRONG


def subsets(cells: Cells) -> list[Normal]:
    """Independent or alike effects in just those outcomes that are most often strong together."""
    typical, strong = cells.typical_se(), is_strong(cells)
    sets, counts = np.unique(strong[:, strong.sum(axis=0) > 1], axis=1, return_counts=True)
    if not counts.size:
        return []
    common = [sets[:, at] * typical for at in np.argsort(-counts, kind="stable")[:_MOST_SUBSETS] if counts[at] > 1]
    shapes = [r * np.outer(sd, sd) + (1 - r) * np.diag(sd**2) for sd in common for r in _SUBSET_CORRELATIONS]
    variance = 2 ** np.log2(np.median((cells.z / typical[:, None])[strong] ** 2)).round(1)  # rounded, to be no row's
    return at_each_size(0 * typical, shapes, typical, variance * np.array(_SUBSET_SIZES))
