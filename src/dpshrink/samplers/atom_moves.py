"""The atom sampler's moves on one or two atoms. Each works out its log proposal ratio, Jacobian included."""

import numpy as np

from dpshrink.numerics.jit import helper
from dpshrink.numerics.vectormath import ROOT_2PI
from dpshrink.samplers.atom_state import Model, State, add_atom, begin, decide
from dpshrink.samplers.base_measure import draw_scale, log_uniform, scale_density

_INTO_POINTS = 0.25  # the chance that a wide atom splits into two points
_POINT_CHILD = 0.3  # otherwise, the chance that the first child is a point
_LOG_SCALE_STEP = 0.7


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
        state.trial[k] = weight * np.exp(noise / np.sqrt(forward))
        backward = _logit_precision(model, state.trial[k], total - weight)
        decide(model, state, rng, 0.5 * np.log(backward / forward) + 0.08 * noise * noise * (1 - backward / forward))
        return
    step, log_ratio = noise / np.sqrt(0.2 + model.n * weight / total), 0.0
    if kind < 2.0:
        atom += step * np.hypot(model.se[pick(rng, model.se.size)], scale)
    elif kind < 2.5 and scale > 0.0:
        scale *= np.exp(step * log_uniform(rng, 0.5, 5.0))
    elif kind >= 2.5:
        scale = draw_scale(model.base, rng)
        log_ratio = np.log(scale_density(model.base, state.scale[k]) / scale_density(model.base, scale))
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
        decide(model, state, rng, -_log_birth_ratio(model, size, state.weight[k] / total, state.atom[k], state.scale[k]))


@helper
def _log_birth_ratio(model: Model, size: int, share: float, atom: float, scale: float) -> float:
    gap = _find(model.edges, atom)
    location = (model.edge_cdf[gap + 1] - model.edge_cdf[gap]) / (model.edges[gap + 1] - model.edges[gap])
    weight = (1.0 - share) / -np.log(model.least_weight)
    return -np.log(size * weight * location * scale_density(model.base, scale))


@helper
def _find(edges: np.ndarray, value: float) -> int:
    first, last = 0, edges.size - 1
    while last - first > 1:
        middle = (first + last) // 2
        first, last = (middle, last) if edges[middle] <= value else (first, middle)
    return first


@helper
def split_or_merge(model: Model, state: State, rng: np.random.Generator) -> None:
    """Turn one atom into two within `reach` of each other, or the reverse.

    Weight and mean are kept, and so is the variance unless the single atom is a point.
    """
    begin(state)
    reach = 4.0 * draw_scale(model.base, rng)
    if reach == 0.0:
        reach = model.se[pick(rng, model.se.size)] * log_uniform(rng, 0.2, 6.0)
    k = pick(rng, state.tally[0].atoms)
    if rng.random() < 0.5:
        _split(model, state, rng, k, reach)
    else:
        _merge(model, state, rng, k, reach)


@helper
def _split(model: Model, state: State, rng: np.random.Generator, k: int, reach: float) -> None:
    weight, atom, scale = state.weight[k], state.atom[k], state.scale[k]
    share = rng.random() if rng.random() < 0.6 else log_uniform(rng, model.least_weight, 1.0)
    gap, first, second = reach * (2.0 * rng.random() - 1.0), 0.0, 0.0
    if scale > 0.0 and rng.random() < _INTO_POINTS:
        gap = np.sign(gap) * scale / np.sqrt(share * (1.0 - share))
    elif scale > 0.0:
        first = 0.0 if rng.random() < _POINT_CHILD else scale * np.exp(_LOG_SCALE_STEP * rng.standard_normal())
        variance = (scale * scale - share * first * first) / (1.0 - share) - share * gap * gap
        if variance <= 0.0:
            return
        second = np.sqrt(variance)
    if abs(gap) < reach:
        state.trial[k] = 0.0
        add_atom(state, weight * share, atom + (1.0 - share) * gap, first)
        add_atom(state, weight * (1.0 - share), atom - share * gap, second)
        size = state.tally[0].atoms
        choices = size / ((size + 1) * _count_neighbours(state, size, reach))
        decide(model, state, rng, np.log(choices * _split_ratio(model, reach, share, gap, scale, first, second)))


@helper
def _merge(model: Model, state: State, rng: np.random.Generator, k: int, reach: float) -> None:
    size, neighbours = state.tally[0].atoms, _count_neighbours(state, k, reach)
    if neighbours == 0:
        return
    other, skip = -1, pick(rng, neighbours)
    while skip >= 0:
        other += 1
        skip -= other != k and abs(state.atom[other] - state.atom[k]) < reach
    weight, gap = state.weight[k] + state.weight[other], state.atom[k] - state.atom[other]
    share, first, second = state.weight[k] / weight, state.scale[k], state.scale[other]
    if first > 0.0 and second == 0.0:
        return
    scale = np.sqrt(share * first * first + (1.0 - share) * (second * second + share * gap * gap))
    if second == 0.0 and rng.random() >= model.base.wide_share:
        scale = 0.0
    state.trial[k] = state.trial[other] = 0.0
    add_atom(state, weight, state.atom[other] + share * gap, scale)
    choices = (size - 1) / (size * neighbours)
    decide(model, state, rng, -np.log(choices * _split_ratio(model, reach, share, gap, scale, first, second)))


@helper
def _count_neighbours(state: State, k: int, reach: float) -> int:
    count = -1
    for other in range(state.tally[0].slots):
        count += state.trial[other] > 0.0 and abs(state.atom[other] - state.atom[k]) < reach
    return count


@helper
def _split_ratio(
    model: Model, reach: float, share: float, gap: float, scale: float, first: float, second: float
) -> float:
    """The Jacobian of a split, times the chance of the merge that undoes it, over the density of its draws."""
    ratio = 1.0 / (share * (1.0 - share) * (0.6 - 0.4 / (share * np.log(model.least_weight))))
    if scale == 0.0:
        return ratio * 2.0 * reach * (1.0 - model.base.wide_share)
    if second == 0.0:
        return ratio * 2.0 * abs(gap) * model.base.wide_share / _INTO_POINTS
    child = _POINT_CHILD
    if first > 0.0:
        deviation = np.log(first / scale) / _LOG_SCALE_STEP
        child = (1.0 - _POINT_CHILD) * np.exp(-0.5 * deviation * deviation) / (_LOG_SCALE_STEP * ROOT_2PI)
    return ratio * 2.0 * reach * (scale / second) ** 2 / ((1.0 - share) * (1.0 - _INTO_POINTS) * child)
