"""Where the true values lie, and how finely the data resolve them. Every default constant of a fit comes from here.

Each unit counts by how much it can say, so that neither very vague nor very precise units set the constants.
"""

from typing import NamedTuple

import numpy as np

from dpshrink.families.compress import Nodes
from dpshrink.numerics.checks import Support
from dpshrink.numerics.jit import Floats
from dpshrink.numerics.points import weighted_quantile

_MARGIN = 3.0  # standard errors beyond the estimates
_BAND = np.log(4.0)  # units within this much in log se are tested together for more spread than noise
_ENOUGH = 20  # units, to learn the spread of the true values from


class Extent(NamedTuple):
    """All on the link scale."""

    support: Support
    centre: float
    spread: float  # the distance from the centre that holds 95% of the estimates
    typical_se: float
    least_se: float
    units: float  # the number of informative ones


def measure(nodes: Nodes) -> Extent:
    z, se = nodes.family.stand_in()
    centre = weighted_quantile(z, nodes.weight, 0.5)
    relevance = np.minimum(1.0, (3 * _visible_spread(z - centre, se, nodes.weight) / se) ** 2)
    relevance[np.abs(z - centre) > noise_limit(nodes) * se] = 1.0
    weight = nodes.weight * relevance
    lower = np.min(nodes.low - _MARGIN * se + (1 - relevance) * (centre - nodes.low + _MARGIN * se))
    upper = np.max(nodes.high + _MARGIN * se + (1 - relevance) * (centre - nodes.high - _MARGIN * se))
    spread = weighted_quantile(np.abs(z - centre), weight, 0.95)
    typical_se = weighted_quantile(se, weight, 0.5)
    count = max(float(weight.sum()) * nodes.family.worth(weight), 1.0)
    support = nodes.family.cover((float(lower), float(upper)))
    if nodes.cut is not None:  # the bulk of the values may be among the unseen
        support = nodes.family.with_unseen(support)
        spread += abs(centre - nodes.family.null)
        centre = float(np.clip(nodes.family.null, *support))
    return Extent(support, centre, spread, typical_se, float(se.min()), count)


def noise_limit(nodes: Nodes) -> float:
    """The number of standard errors that the noise of none of the units is likely to exceed."""
    return float(1 + np.sqrt(2 * np.log(nodes.weight.sum() + 100)))


def count_outside(nodes: Nodes, support: Support) -> int:
    """The number of units too far outside `support` for that to be noise."""
    low, high = nodes.family.reach(noise_limit(nodes) ** 2 / 2)
    return round(nodes.weight[(high < support[0]) | (low > support[1])].sum())


def _visible_spread(deviation: Floats, se: Floats, weight: Floats) -> float:
    """The largest spread that any band of se shows beyond its noise. Without enough such units, the median se."""
    median_se = weighted_quantile(se, weight, 0.5)
    band = (np.log(se / se.min()) / _BAND).astype(int)
    counts = np.bincount(band, weight)
    excess = np.bincount(band, weight * ((deviation / se) ** 2 - 1))
    visible = excess > 5 * np.sqrt(2 * counts) + 10
    spread = np.sqrt(np.bincount(band, weight * deviation**2)[visible] / counts[visible]).max(initial=0.0)
    return float(spread if counts[visible].sum() >= _ENOUGH else max(spread, median_se))
