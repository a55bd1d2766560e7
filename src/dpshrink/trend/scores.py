"""Each unit's log-likelihood under a trend and a small working prior, with its derivatives."""

from typing import NamedTuple

import numpy as np

from dpshrink.families.evaluate import evaluate
from dpshrink.families.family import Units
from dpshrink.numerics.jit import Floats
from dpshrink.trend.model import Placement

LOCATION, SCALE, ODDS = SIDES = range(3)  # of a trend: m, log s and logit π


class Scores(NamedTuple):
    log_likelihood: Floats
    by_side: Floats  # rows: the derivatives by m, log s and logit π
    by_atoms: Floats  # rows: those by each θ, then each log τ, then each log w
    null_chance: Floats  # given the unit's observation


def scores(units: Units, prior: Floats, placement: Placement, at_null: Floats, doubt: Floats | float = 0.0) -> Scores:
    """`prior` has rows of θ, τ and w. `at_null` is the log-likelihood of a null, and `doubt` the variance of m."""
    atoms, scales, weights = prior[:, :, None]
    offsets, own = placement.scale * (atoms - placement.pivot), (placement.scale * scales) ** 2
    logs, by_atom, by_scale = evaluate(units, placement.pivot + placement.shift + offsets, np.sqrt(own + doubt))
    share, peak = placement.null_share, np.maximum(logs.max(axis=0), at_null)
    chance = (1 - share) * weights * np.exp((logs - peak).clip(-100))
    null_chance = share * np.exp((at_null - peak).clip(-100))
    total = chance.sum(axis=0) + null_chance
    chance /= total
    null_chance /= total
    by_atom *= chance
    by_scale *= chance * (own / (own + doubt))
    by_side = np.array([by_atom.sum(axis=0), (by_atom * offsets + by_scale).sum(axis=0), null_chance - share])
    by_atoms = np.vstack([by_atom * placement.scale, by_scale, chance - (1 - null_chance) * weights])
    return Scores(peak + np.log(total), by_side, by_atoms, null_chance)
