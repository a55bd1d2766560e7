"""Widen each unit's posterior by the error in the fitted trend.

By Tweedie's formula, moving a unit's prior by d moves its posterior mean by (1 − B) d, where B is its posterior
variance over se². The posterior is stretched about its mean until it holds that variance too.
"""

import numpy as np

from dpshrink.numerics.jit import Floats
from dpshrink.priors.shapes import Shape
from dpshrink.trend.model import Variances


def inflation(offset: Floats, sd: Floats, se: Floats, variances: Variances) -> Floats:
    """The factor by which to stretch each posterior, on the link scale. `offset` is its mean less pivot + m."""
    sd = sd + 1e-300
    prior_share = 1 - np.minimum(sd / se, 1.0) ** 2
    return np.hypot(1.0, prior_share * np.sqrt(variances.shift + variances.log_scale * (offset**2 + sd**2)) / sd)


def inflated_values(shape: Shape, mean: Floats, values: Floats, factor: Floats) -> Floats:
    centre = shape.link(mean)
    return shape.unlink(centre + factor * (shape.link(values) - centre))


def inflated_tails(chances: Floats, factor: Floats) -> Floats:
    """The likelier side gives up to the other what it would under a normal posterior."""
    from scipy.special import ndtr, ndtri

    below, at, above = chances
    doubt = np.minimum(below, above) + at
    moved = np.maximum(ndtr(ndtri(doubt.clip(1e-300, 0.5)) / factor) - doubt, 0.0) * np.sign(above - below)
    return np.array([below + moved, at, above - moved])
