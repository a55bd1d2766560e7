"""The moves that turn one atom into two, or two into one, while G changes as little as it can. R is as in `moves`.

All the atoms concerned must be heavy. The first child takes a uniform share u of the weight. From (log w, u) to the
children's log weights, the Jacobian is 1 / (u (1 − u)).
"""

from math import exp, log

import numpy as np

from dpshrink.numerics.jit import helper
from dpshrink.numerics.vectormath import normal_density
from dpshrink.samplers.atoms.moves import NO_MOVE, units_in
from dpshrink.samplers.atoms.state import Model, State, add_atom, is_heavy, pick, pick_heavy, set_weight

INTO_POINTS = 0.25  # the chance that a wide atom splits into two points
POINT_CHILD = 0.3  # otherwise, the chance that the first child is a point
LOG_SCALE_STEP = 0.7  # the sd of a wide first child's log τ around its parent's
_FARTHEST = 7.0  # standard deviations; a normal draw passes it once in 1e11


@helper
def split(model: Model, state: State, rng: np.random.Generator) -> float:
    """A free atom becomes two, a gap d apart, with its mean, and with its variance unless it is a point.

    R = J / (J + 1) × the chance that the first child picks the second to merge with × `_split_ratio`.
    """
    tally, k, share = state.tally[0], pick_heavy(state, rng), rng.random()
    weight, atom, scale = state.weight[k], state.atom[k], state.scale[k]
    if atom == model.base.null or not is_heavy(state, min(share, 1.0 - share) * weight):
        return NO_MOVE
    se = model.se[pick(rng, model.se.size)]
    gap_sd = _gap_sd(se, units_in(model, state, k), share, scale * scale)
    gap = gap_sd * rng.standard_normal()
    first = second = 0.0
    if scale > 0.0 and rng.random() < INTO_POINTS:
        gap = np.sign(gap) * scale / np.sqrt(share * (1.0 - share))
    elif scale > 0.0:
        first = _draw_child_scale(rng, scale)
        variance = (scale * scale - share * first * first) / (1.0 - share) - share * gap * gap
        if variance <= 0.0:
            return NO_MOVE
        second = np.sqrt(variance)
    set_weight(state, k, 0.0)
    add_atom(state, weight * share, atom + (1.0 - share) * gap, first)
    add_atom(state, weight * (1.0 - share), atom - share * gap, second)
    own = _affinity(model, state, tally.atoms, tally.atoms + 1, se)
    choices = tally.heavy / (tally.heavy + 1) * own / (own + _set_affinities(model, state, tally.atoms, se))
    return log(choices * _split_ratio(model, gap_sd, share, gap, scale, first, second))


@helper
def merge(model: Model, state: State, rng: np.random.Generator) -> float:
    """A free atom picks a near one, and the split that would give them is undone. R is the inverse of that split's."""
    size, k = state.tally[0].heavy, pick_heavy(state, rng)
    if state.atom[k] == model.base.null:
        return NO_MOVE
    se = model.se[pick(rng, model.se.size)]
    total = _set_affinities(model, state, k, se)
    at, left = 0, rng.random() * total - state.affinity[0]
    while left >= 0.0 and at + 1 < size:
        at += 1
        left -= state.affinity[at]
    other = state.heavy[at]
    weight, gap = state.weight[k] + state.weight[other], state.atom[k] - state.atom[other]
    share, first, second = state.weight[k] / weight, state.scale[k], state.scale[other]
    if state.affinity[at] == 0.0 or (first > 0.0 and second == 0.0):
        return NO_MOVE
    scale = np.sqrt(share * first * first + (1.0 - share) * (second * second + share * gap * gap))
    if second == 0.0 and rng.random() >= model.base.wide_share:
        scale = 0.0
    gap_sd = _gap_sd(se, units_in(model, state, k) / share, share, scale * scale)
    if abs(gap) > _FARTHEST * gap_sd and (scale == 0.0 or second > 0.0):  # no split would undo it
        return NO_MOVE
    set_weight(state, k, 0.0)
    set_weight(state, other, 0.0)
    add_atom(state, weight, state.atom[other] + share * gap, scale)
    choices = (size - 1) / size * state.affinity[at] / total
    return -log(choices * _split_ratio(model, gap_sd, share, gap, scale, first, second))


@helper
def _split_ratio(
    model: Model, gap_sd: float, share: float, gap: float, scale: float, first: float, second: float
) -> float:
    """The Jacobian, times the chance that a merge picks the parent's kind, over the density of the split's draws.

    Beside that of the weights, the Jacobian is 1 for a point, |d| for a wide atom that becomes two points, and
    τ² / ((1 − u) τ₂²) otherwise.
    """
    ratio = 1.0 / (share * (1.0 - share))
    if scale == 0.0:
        return ratio * (1.0 - model.base.wide_share) / normal_density(gap, gap_sd)
    if second == 0.0:
        return ratio * abs(gap) * model.base.wide_share / (0.5 * INTO_POINTS)
    draws = (1.0 - INTO_POINTS) * _child_scale_density(scale, first) * normal_density(gap, gap_sd)
    return ratio * (scale / second) ** 2 / (1.0 - share) / draws


@helper
def peel(model: Model, state: State, rng: np.random.Generator) -> float:
    """An atom gives a share u to a new pinned atom, and keeps the pair's mean, and its variance if it is wide.

    R = `_peel_ratio` / (J + 1), since the way back picks an ordered pair and the way there one atom.
    """
    size, k, share = state.tally[0].heavy, pick_heavy(state, rng), rng.random()
    weight, offset, scale = state.weight[k], state.atom[k] - model.base.null, state.scale[k]
    if not is_heavy(state, min(share, 1.0 - share) * weight):
        return NO_MOVE
    first = second = 0.0
    if scale > 0.0:
        first = _draw_child_scale(rng, scale)
        variance = (scale * scale - share * first * first) / (1.0 - share) - share * (offset / (1.0 - share)) ** 2
        if variance <= 0.0:
            return NO_MOVE
        second = np.sqrt(variance)
    set_weight(state, k, 0.0)
    add_atom(state, weight * share, model.base.null, first)
    add_atom(state, weight * (1.0 - share), model.base.null + offset / (1.0 - share), second)
    return log(_peel_ratio(share, offset, scale, first, second) / (size + 1))


@helper
def absorb(model: Model, state: State, rng: np.random.Generator) -> float:
    """A pinned atom joins any other, which undoes a peel. R is the inverse of that peel's."""
    size = state.tally[0].heavy
    at = pick(rng, size)
    k, other = state.heavy[at], state.heavy[(at + 1 + pick(rng, size - 1)) % size]
    first, second = state.scale[k], state.scale[other]
    if size == 1 or state.atom[k] != model.base.null or (first > 0.0 and second == 0.0):
        return NO_MOVE
    weight, gap = state.weight[k] + state.weight[other], state.atom[other] - model.base.null
    share, scale = state.weight[k] / weight, 0.0
    if second > 0.0:
        scale = np.sqrt(share * first * first + (1.0 - share) * (second * second + share * gap * gap))
    set_weight(state, k, 0.0)
    set_weight(state, other, 0.0)
    add_atom(state, weight, model.base.null + (1.0 - share) * gap, scale)
    return -log(_peel_ratio(share, gap, scale, first, second) / size)


@helper
def _peel_ratio(share: float, offset: float, scale: float, first: float, second: float) -> float:
    """The Jacobian over the density of the draws. A free θ adds 1 / (1 − u), and a wide τ adds τ² / ((1 − u) τ₂²)."""
    ratio = 1.0 / (share * (1.0 - share))
    if offset != 0.0:
        ratio /= 1.0 - share
    if scale > 0.0:
        ratio *= (scale / second) ** 2 / (1.0 - share) / _child_scale_density(scale, first)
    return ratio


@helper
def _draw_child_scale(rng: np.random.Generator, scale: float) -> float:
    if rng.random() < POINT_CHILD:
        return 0.0
    return scale * exp(LOG_SCALE_STEP * rng.standard_normal())


@helper
def _child_scale_density(scale: float, child: float) -> float:
    if child == 0.0:
        return POINT_CHILD
    return (1.0 - POINT_CHILD) * normal_density(log(child / scale), LOG_SCALE_STEP)


@helper
def _gap_sd(se: float, units: float, share: float, variance: float) -> float:
    """The gap at which `units` would begin to tell a pair of atoms from one."""
    return np.sqrt(se * se / (0.15 + 0.5 * share * (1.0 - share) * np.sqrt(units)) + variance)


@helper
def _set_affinities(model: Model, state: State, k: int, se: float) -> float:
    """Set the odds with which atom k picks each heavy atom to merge with, and return their sum."""
    total = 0.0
    for at in range(state.tally[0].heavy):
        other = state.heavy[at]
        allowed = other != k and state.trial[other] > 0.0 and state.atom[other] != model.base.null
        state.affinity[at] = _affinity(model, state, k, other, se) if allowed else 0.0
        total += state.affinity[at]
    return total


@helper
def _affinity(model: Model, state: State, k: int, other: int, se: float) -> float:
    weight, variance = state.trial[k] + state.trial[other], 0.5 * (state.scale[k] ** 2 + state.scale[other] ** 2)
    gap_sd = _gap_sd(se, model.n * weight / state.tally[0].total, state.trial[k] / weight, variance)
    closeness = 1.0 / (1.0 + 0.25 * ((state.atom[other] - state.atom[k]) / gap_sd) ** 2)
    return closeness * closeness * closeness / gap_sd
