"""The atom sampler's moves on one or two atoms. Each works out its log proposal ratio, Jacobian included."""

import numpy as np

from dpshrink.numerics.jit import helper
from dpshrink.numerics.vectormath import ROOT_2PI, exp, log
from dpshrink.priors.base_measure import draw_scale, log_uniform, scale_density
from dpshrink.samplers.atom_state import Model, State, add_atom, begin, decide

_INTO_POINTS = 0.25  # the chance that a wide atom splits into two points
_POINT_CHILD = 0.3  # otherwise, the chance that the first child is a point
_LOG_SCALE_STEP = 0.7
_EVEN_SPLITS = 0.8  # the share of splits whose weights are uniform, not log-uniform
_FARTHEST = 7.0  # standard deviations; a normal draw passes it once in 1e11


@helper
def pick(rng: np.random.Generator, size: int) -> int:
    return int(rng.random() * size)


@helper
def walk(model: Model, state: State, rng: np.random.Generator) -> None:
    """Change one atom's weight, location or scale, by a step that shrinks as 1/√(its units)."""
    total, k = begin(state), pick(rng, state.tally[0].atoms)
    weight, atom, scale = state.weight[k], state.atom[k], state.scale[k]
    noise, kind = 2.5 * rng.standard_normal(), rng.random() * (2.0 + (model.base.wide_share > 0.0))
    if kind < 0.7:
        forward = _logit_precision(model, weight, total - weight)
        state.trial[k] = weight * exp(noise / np.sqrt(forward))
        backward = _logit_precision(model, state.trial[k], total - weight)
        decide(model, state, rng, 0.5 * log(backward / forward) + 0.08 * noise * noise * (1 - backward / forward))
        return
    if model.n * weight < 0.2 * total:  # births and deaths renew atoms this light
        return
    step, log_ratio = noise / np.sqrt(0.2 + model.n * weight / total), 0.0
    if kind < 2.0:
        atom += step * np.sqrt(model.se[pick(rng, model.se.size)] ** 2 + scale * scale)
    elif kind < 2.5 and scale > 0.0:
        scale *= exp(step * log_uniform(rng, 0.5, 5.0))
    elif kind >= 2.5:
        scale = draw_scale(model.base, rng)
        log_ratio = log(scale_density(model.base, state.scale[k]) / scale_density(model.base, scale))
    state.trial[k] = 0.0
    add_atom(state, weight, atom, scale)
    decide(model, state, rng, log_ratio)


@helper
def _logit_precision(model: Model, weight: float, others: float) -> float:
    return 0.5 + model.n * weight * others / (weight + others) ** 2


@helper
def birth_or_death(model: Model, state: State, rng: np.random.Generator) -> None:
    """Add an atom with a log-uniform share of the weight, or remove one."""
    total, size = begin(state), state.tally[0].atoms
    if rng.random() < 0.5:
        share, point = log_uniform(rng, model.least_weight, 1.0), rng.random()
        gap = _find(model.edge_cdf, point)
        atom = model.edges[gap] + rng.random() * (model.edges[gap + 1] - model.edges[gap])
        scale = draw_scale(model.base, rng)
        add_atom(state, total * share / (1.0 - share), atom, scale)
        decide(model, state, rng, _log_birth_ratio(model, size + 1, share, atom, scale))
    elif size > 1:
        k = pick(rng, size)
        state.trial[k] = 0.0
        decide(
            model, state, rng, -_log_birth_ratio(model, size, state.weight[k] / total, state.atom[k], state.scale[k])
        )


@helper
def _log_birth_ratio(model: Model, size: int, share: float, atom: float, scale: float) -> float:
    gap = _find(model.edges, atom)
    location = (model.edge_cdf[gap + 1] - model.edge_cdf[gap]) / (model.edges[gap + 1] - model.edges[gap])
    weight = (1.0 - share) / -log(model.least_weight)
    return -log(size * weight * location * scale_density(model.base, scale))


@helper
def _find(edges: np.ndarray, value: float) -> int:
    first, last = 0, edges.size - 1
    while last - first > 1:
        middle = (first + last) // 2
        first, last = (middle, last) if edges[middle] <= value else (first, middle)
    return first


@helper
def split_or_merge(model: Model, state: State, rng: np.random.Generator) -> None:
    """Turn one atom into two, or the reverse, keeping weight and mean, and variance unless the one is a point."""
    total, k = begin(state), pick(rng, state.tally[0].atoms)
    se = model.se[pick(rng, model.se.size)]
    if rng.random() < 0.5:
        _split(model, state, rng, k, se, model.n / total)
    elif state.tally[0].atoms > 1:
        _merge(model, state, rng, k, se, model.n / total)


@helper
def _split(model: Model, state: State, rng: np.random.Generator, k: int, se: float, units: float) -> None:
    weight, atom, scale = state.weight[k], state.atom[k], state.scale[k]
    share = rng.random() if rng.random() < _EVEN_SPLITS else log_uniform(rng, model.least_weight, 1.0)
    reach = _reach(se, units * weight, share, scale * scale)
    gap, first, second = reach * rng.standard_normal(), 0.0, 0.0
    if scale > 0.0 and rng.random() < _INTO_POINTS:
        gap = np.sign(gap) * scale / np.sqrt(share * (1.0 - share))
    elif scale > 0.0:
        first = 0.0 if rng.random() < _POINT_CHILD else scale * exp(_LOG_SCALE_STEP * rng.standard_normal())
        variance = (scale * scale - share * first * first) / (1.0 - share) - share * gap * gap
        if variance <= 0.0:
            return
        second = np.sqrt(variance)
    size = state.tally[0].atoms
    state.trial[k] = 0.0
    add_atom(state, weight * share, atom + (1.0 - share) * gap, first)
    add_atom(state, weight * (1.0 - share), atom - share * gap, second)
    total = _affinities(state, size, se, units)
    choices = size / (size + 1) * state.affinity[size + 1] / total
    decide(model, state, rng, np.log(choices * _split_ratio(model, reach, share, gap, scale, first, second)))


@helper
def _merge(model: Model, state: State, rng: np.random.Generator, k: int, se: float, units: float) -> None:
    size, total = state.tally[0].atoms, _affinities(state, k, se, units)
    other, left = 0, rng.random() * total - state.affinity[0]
    while left >= 0.0 and other + 1 < size:
        other += 1
        left -= state.affinity[other]
    weight, gap = state.weight[k] + state.weight[other], state.atom[k] - state.atom[other]
    share, first, second = state.weight[k] / weight, state.scale[k], state.scale[other]
    if other == k or (first > 0.0 and second == 0.0):
        return
    scale = np.sqrt(share * first * first + (1.0 - share) * (second * second + share * gap * gap))
    if second == 0.0 and rng.random() >= model.base.wide_share:
        scale = 0.0
    reach = _reach(se, units * weight, share, scale * scale)
    if abs(gap) > _FARTHEST * reach and (scale == 0.0 or second > 0.0):  # no split would undo it
        return
    state.trial[k] = state.trial[other] = 0.0
    add_atom(state, weight, state.atom[other] + share * gap, scale)
    choices = (size - 1) / size * state.affinity[other] / total
    decide(model, state, rng, -np.log(choices * _split_ratio(model, reach, share, gap, scale, first, second)))


@helper
def _reach(se: float, units: float, share: float, variance: float) -> float:
    """The gap at which `units` would begin to tell a pair of atoms from one."""
    return np.sqrt(se * se / (0.15 + 0.5 * share * (1.0 - share) * np.sqrt(units)) + variance)


@helper
def _affinities(state: State, k: int, se: float, units: float) -> float:
    """Set the odds with which atom k chooses each other atom to merge with, and return their sum."""
    total = 0.0
    for other in range(state.tally[0].slots):
        weight = state.trial[k] + state.trial[other]
        variance = 0.5 * (state.scale[k] ** 2 + state.scale[other] ** 2)
        reach = _reach(se, units * weight, state.trial[k] / weight, variance)
        closeness = 1.0 / (1.0 + 0.25 * ((state.atom[other] - state.atom[k]) / reach) ** 2)
        odds = closeness * closeness * closeness / reach if other != k and state.trial[other] > 0.0 else 0.0
        state.affinity[other] = odds
        total += odds
    return total


@helper
def _split_ratio(
    model: Model, reach: float, share: float, gap: float, scale: float, first: float, second: float
) -> float:
    """The Jacobian of a split, times the chance of the merge that undoes it, over the density of its draws."""
    share_density = _EVEN_SPLITS - (1.0 - _EVEN_SPLITS) / (share * log(model.least_weight))
    ratio = 1.0 / (share * (1.0 - share) * share_density)
    if scale == 0.0:
        return ratio * (1.0 - model.base.wide_share) / _normal_density(gap, reach)
    if second == 0.0:
        return ratio * 2.0 * abs(gap) * model.base.wide_share / _INTO_POINTS
    child = (1.0 - _POINT_CHILD) * _normal_density(log(first / scale), _LOG_SCALE_STEP) if first > 0.0 else _POINT_CHILD
    return ratio * (scale / second) ** 2 / ((1.0 - share) * (1.0 - _INTO_POINTS) * child * _normal_density(gap, reach))


@helper
def _normal_density(x: float, sd: float) -> float:
    return exp(-0.5 * (x / sd) ** 2) / (sd * ROOT_2PI)
