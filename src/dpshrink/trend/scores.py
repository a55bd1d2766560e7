"""Each unit's log-likelihood under a trend and a small working prior, with its derivatives."""

from typing import NamedTuple

import numpy as np

from dpshrink.families.evaluate import over_parts
from dpshrink.families.family import Units
from dpshrink.numerics.jit import Floats, kernel
from dpshrink.numerics.vectormath import exp, log
from dpshrink.trend.model import Placement

LOCATION, SCALE, ODDS = SIDES = range(3)  # of a trend: m, log s and logit π


class Scores(NamedTuple):
    log_likelihood: Floats
    by_side: Floats  # rows: the derivatives by m, log s and logit π
    by_atoms: Floats  # rows: those by each θ, then each log τ, then each log w
    null_chance: Floats  # given the unit's observation


def scores(units: Units, prior: Floats, placement: Placement, at_null: Floats, doubt: Floats | float = 0.0) -> Scores:
    """`prior` has rows of θ, τ and w. `at_null` is the log-likelihood of a null, and `doubt` the variance of m."""
    size, count = at_null.size, prior.shape[1]
    found = Scores(at_null.copy(), np.zeros((len(SIDES), size)), np.empty((3 * count, size)), placement.null_share)
    moved = placement.pivot + placement.shift, placement.scale, np.zeros(size) + doubt
    _scores(units, prior, placement.pivot, *moved, at_null, np.empty((count + 1, size)), found)
    return found


@kernel
def _scores(
    units: Units,
    prior: Floats,
    pivot: float,
    centre: Floats,
    stretch: Floats,
    doubt: Floats,
    at_null: Floats,
    scratch: Floats,
    out: Scores,
) -> None:
    """`out` comes with the log-likelihood of a null, and with the prior chance of one."""
    count, size, peak, share = prior.shape[1], centre.size, out.log_likelihood, out.null_chance
    by_atom, by_scale, chance, total = out.by_atoms, out.by_atoms[count:], out.by_atoms[2 * count :], scratch[count]
    for k in range(count):
        offset, scale = prior[0, k] - pivot, prior[1, k]
        for i in range(size):
            atom, sd = centre[i] + stretch[i] * offset, np.sqrt((stretch[i] * scale) ** 2 + doubt[i])
            scratch[k, i], chance[k, i], by_atom[k, i], by_scale[k, i] = over_parts(units, i, atom, sd)
        for i in range(size):
            peak[i] = scratch[k, i] if scratch[k, i] > peak[i] else peak[i]
    for i in range(size):
        total[i] = out.by_side[ODDS, i] = share[i] * exp(at_null[i] - peak[i])
    for k in range(count):
        for i in range(size):
            chance[k, i] *= (1.0 - share[i]) * prior[2, k] * exp(scratch[k, i] - peak[i])
            total[i] += chance[k, i]
    for i in range(size):
        null_chance = out.by_side[ODDS, i] / total[i]
        out.by_side[ODDS, i], share[i] = null_chance - share[i], null_chance
        peak[i] += log(total[i])
    for k in range(count):
        offset, scale, weight = prior[0, k] - pivot, prior[1, k], prior[2, k]
        for i in range(size):
            own, variance = chance[k, i] / total[i], (stretch[i] * scale) ** 2
            first, second = own * by_atom[k, i], own * by_scale[k, i] * variance / (variance + doubt[i])
            out.by_side[LOCATION, i] += first
            out.by_side[SCALE, i] += first * stretch[i] * offset + second
            by_atom[k, i], by_scale[k, i] = first * stretch[i], second
            chance[k, i] = own - (1.0 - out.null_chance[i]) * weight
