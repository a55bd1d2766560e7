"""Widen each unit's posterior by the error in the fitted trend.

By Tweedie's formula, moving a unit's prior by d moves its posterior mean by (1 − B) d, where B is its posterior
variance over se². The posterior is stretched about its mean until it holds that variance too.
"""

import numpy as np

from dpshrink.families.family import Family
from dpshrink.numerics.jit import Floats
from dpshrink.priors.shapes import Shape
from dpshrink.priors.trend import Placement


def inflation(placed: Family, mean: Floats, sd: Floats, placement: Placement, pivot: float) -> Floats:
    """The factor by which to stretch each posterior, whose moments are those of the `placed` units."""
    shape = placed.shape
    # Counts keep their own scale when placed; estimates come divided by it.
    stretch = placement.scale if shape.name != "normal" else 1.0
    link_sd = sd / (shape.slope(mean) * stretch) + 1e-300
    prior_share = 1 - np.minimum(link_sd / placed.stand_in()[1], 1.0) ** 2
    distance = shape.link(mean) - pivot if shape.name == "normal" else 0.0
    error = placement.location_variance / placement.scale**2 + placement.log_scale_variance * (distance**2 + link_sd**2)
    return np.hypot(1.0, prior_share * np.sqrt(error) / link_sd)


def inflated_ends(shape: Shape, mean: Floats, values: Floats, factor: Floats) -> Floats:
    centre = shape.link(mean)
    return shape.unlink(centre + factor * (shape.link(values) - centre))


def inflated_tails(chances: Floats, factor: Floats) -> Floats:
    """The likelier side gives up to the other what it would under a normal posterior."""
    from scipy.special import ndtr, ndtri

    below, at, above = chances
    doubt = np.minimum(below, above) + at
    moved = np.maximum(ndtr(ndtri(doubt.clip(1e-300, 0.5)) / factor) - doubt, 0.0) * np.sign(above - below)
    return np.array([below + moved, at, above - moved])
