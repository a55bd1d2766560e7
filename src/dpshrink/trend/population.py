"""The distribution of all the values under a trend: G spread over strata of units that are placed alike."""

import numpy as np

from dpshrink.numerics.jit import Floats
from dpshrink.priors.mixture import Draws, Mixture
from dpshrink.priors.variables import take
from dpshrink.summaries.learned import Learned
from dpshrink.trend.model import Placement, Variables

_DRAWS = 120  # three in each tail of a 95% interval
_MOST_UNITS = 20_000  # enough to stand for all
_SHIFT_BINS, _SCALE_BINS = 6, 2  # by rank, and as many again by value, so that a small, far group has its own


def population_draws(learned: Learned, variables: Variables, size: int, null: float) -> Draws:
    """Each draw has its own G, coefficients and shares of the strata."""
    assert learned.trend is not None
    rng, draws = np.random.default_rng(0), learned.for_uncertainty
    if size > _MOST_UNITS:
        chosen, size = rng.choice(size, _MOST_UNITS, replace=False), _MOST_UNITS
        variables = {name: take(values, chosen) for name, values in variables.items()}
    fitted = learned.trend.place(variables, size)[0]
    labels = _bins(fitted.shift, _SHIFT_BINS) * 2 * _SCALE_BINS + _bins(np.log(fitted.scale), _SCALE_BINS)
    strata, placements = np.unique(labels, return_inverse=True)[1], learned.trend.draws(variables, size, rng)
    priors = (draws[at * len(draws) // _DRAWS] for at in range(_DRAWS))
    return Draws.join(
        [Draws.of(spread(prior, next(placements), strata, rng.exponential(size=size), null)) for prior in priors]
    )


def spread(prior: Mixture, placement: Placement, strata: np.ndarray, weights: Floats, null: float) -> Mixture:
    """The mixture of these weighted units' priors. Within a stratum, the spread of the shifts widens each atom."""
    shape, pivot, slab = prior.shape, placement.pivot, weights * (1 - placement.null_share) + 1e-300
    mass = np.bincount(strata, slab)

    def average(values: Floats) -> Floats:
        return np.bincount(strata, slab * values) / mass

    centre = shape.link(average(shape.unlink(pivot + placement.shift)))
    scale, square = average(placement.scale), average(placement.scale**2)
    offsets = prior.atoms[:, None] - pivot
    shift_variance = average((placement.shift - average(placement.shift)[strata]) ** 2)
    variances = square * prior.scales[:, None] ** 2 + (square - scale**2).clip(0) * offsets**2 + shift_variance
    return Mixture(
        np.append(centre + scale * offsets, null),
        np.append(np.outer(prior.weights, mass), weights @ placement.null_share),
        np.append(np.sqrt(variances), 0.0),
        shape,
    )


def _bins(values: Floats, count: int) -> np.ndarray:
    inner = np.arange(1, count) / count
    edges = np.append(np.quantile(values, inner), values.min() + np.ptp(values) * inner)
    return np.sort(edges).searchsorted(values)
