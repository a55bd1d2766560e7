"""The posterior of each unit, given draws of G.

Under one draw it is a mixture with a term for each atom. All draws count equally. The terms of a component are merged
into one with their weight, mean and variance, which keeps the mean and sd exact and makes tails and quantiles cheap.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dpshrink.families.family import Family, Units
from dpshrink.numerics.jit import Floats, Ints, helper, kernel
from dpshrink.numerics.threads import in_slices
from dpshrink.numerics.vectormath import exp, log
from dpshrink.priors.mixture import Draws
from dpshrink.priors.shapes import NORMAL
from dpshrink.summaries.calibration import Resolution, chance_at_null, least_sd
from dpshrink.summaries.components import component_labels

_BLOCK = 128  # units at a time: loops over them vectorise, and their scratch space stays in the cache
_WORK_PER_CALL = 10_000_000  # units × atoms
_MANY_ATOMS = 200  # in a draw; from here it pays to give neighbouring units only the atoms near them
_TINY = 1e-300
_CHANCE, _MEAN, _VARIANCE, _ORIGIN = range(4)  # the first axis of the scratch arrays
_unsigned: Any = np.uint64  # an index that cannot be negative needs no check, so its loop vectorises
_NOTHING = np.empty((0, 0))


class Answers(NamedTuple):
    """Each has a column for each unit. Those that were not asked for have no rows."""

    moments: Floats  # the mean and the sd
    log_evidence: Floats  # one row: the log of the marginal likelihood, below the unit's peak
    tails: Floats  # the chances of lying below, at and above the threshold
    quantiles: Floats
    picked: Floats  # for each draw, the mean of a term that is drawn at random; then for each its variance


class _Prior(NamedTuple):
    atoms: Floats
    weights: Floats
    scales: Floats
    starts: Ints
    component: Ints
    is_first: np.ndarray  # whether an atom is the first of its component
    blur: Floats  # by component, in units of the resolution


class _Questions(NamedTuple):
    resolution: Floats  # by unit, as are the next three
    se: Floats
    threshold: Floats
    margin: Floats
    uniform: Floats  # a row for each draw
    levels: Floats  # a row for each quantile


class _Scratch(NamedTuple):
    terms: Floats  # 3 × the terms of one draw × block
    merged: Floats  # 4 × components × block
    peak: Floats
    exponents: Floats
    total: Floats
    evidence: Floats
    packed: Floats  # 3 × the components that matter to one unit


def condition(
    family: Family,
    draws: Draws,
    resolution: Resolution | None,
    threshold: Floats | float | None = None,
    is_null: bool = False,
    levels: Sequence[float | Floats] = (),
    uniform: Floats | None = None,
) -> Answers:
    """Answer the questions that are given. If the `threshold` `is_null`, all that is too near it counts as at it."""
    size, (z, se) = len(family), family.stand_in()
    rows = 2, 1, 0 if threshold is None else 3, len(levels), 0 if uniform is None else 2 * len(draws)
    answers = Answers(*(np.empty((count, size)) for count in rows))
    thresholds = np.broadcast_to(0.0 if threshold is None else threshold, size)
    step = max(_BLOCK, _WORK_PER_CALL // draws.atoms.size)
    order = np.argsort(z) if size > step and draws.atoms.size > _MANY_ATOMS * len(draws) else None

    def answer(part: slice) -> None:
        at = part if order is None else order[part]
        some, near = family.take(at), draws
        if order is not None:
            low, high = some.reach(72.0)
            near = draws.near(z[at].min(), z[at].max(), np.maximum(z[at] - low, high - z[at]).max())
        own_se = se[at].copy()
        rho = margin = np.zeros(own_se.size)
        if resolution is not None and is_null:
            margin = resolution.margin(own_se, family.reference_error)
        elif resolution is not None:
            rho = resolution.by_unit(own_se)
        own_levels = np.array([np.broadcast_to(level, size)[at] for level in levels]).reshape(-1, own_se.size)
        own_uniform = _NOTHING if uniform is None else np.ascontiguousarray(uniform[:, at])
        questions = _Questions(rho, own_se, thresholds[at].astype(float), margin, own_uniform, own_levels)
        for whole, piece in zip(answers, _run(some.units(), near, resolution, questions, rows), strict=True):
            whole[:, at] = piece

    in_slices(answer, size, step)
    return answers


def _run(
    units: Units, draws: Draws, resolution: Resolution | None, questions: _Questions, rows: Sequence[int]
) -> Answers:
    # Means and sds are the same however atoms are merged, unless the blur depends on the atom or on its value.
    coarse = not any(rows[2:]) and draws.shape == NORMAL and resolution is not None and resolution.blurs_alike
    component = component_labels(draws, resolution, coarse)
    blur = np.zeros(component.max() + 1)
    if resolution is not None:
        weights = draws.weights + _TINY
        blur = np.bincount(component, weights * resolution.blur_by_atom(draws)) / np.bincount(component, weights)
    first = np.empty(blur.size, int)
    first[component[::-1]] = np.arange(component.size)[::-1]
    is_first = first[component] == np.arange(component.size)
    prior = _Prior(draws.atoms, draws.weights, draws.scales, draws.starts, component, is_first, blur)
    terms, components = units.parts() * draws.sizes.max(), units.parts() * blur.size
    peak, exponents, total, evidence = np.empty((4, _BLOCK))
    blocks = np.empty((3, terms, _BLOCK)), np.empty((4, components, _BLOCK)), peak, exponents, total, evidence
    answers = Answers(*(np.empty((count, questions.se.size)) for count in rows))
    _answer(units, prior, questions, _Scratch(*blocks, np.empty((3, components))), answers)
    return answers


@kernel
def _answer(units: Units, prior: _Prior, questions: _Questions, scratch: _Scratch, out: Answers) -> None:
    for start in range(0, questions.se.size, _BLOCK):
        first, size = _unsigned(start), _unsigned(min(_BLOCK, questions.se.size - start))
        _begin(units, prior, scratch, first, size)
        for draw in range(prior.starts.size - 1):
            _weigh_terms(units, prior, scratch, draw, first, size)
            _add_terms(units, prior, scratch, draw, size)
            if len(out.picked):
                _pick(units, prior, questions, scratch, out.picked, draw, first, size)
        _centre(scratch.merged, size)
        _moments(scratch.merged, out.moments, first, size)
        for i in range(size):
            out.log_evidence[0, first + i] = scratch.peak[i] + log(scratch.evidence[i] / (prior.starts.size - 1))
        _blur(units, prior, questions, scratch, out.moments[1, first:], first, size)
        if len(out.tails):
            _tails(units, questions, scratch.merged, out.tails, first, size)
        if len(out.quantiles):
            for i in range(size):
                unit, count = first + i, _pack(scratch, i)
                for row in range(len(out.quantiles)):
                    mean, sd = out.moments[0, unit], out.moments[1, unit]
                    level = questions.levels[row, unit]
                    out.quantiles[row, unit] = _quantile(units, scratch.packed, count, level, mean, sd)


@helper
def _begin(units: Units, prior: _Prior, scratch: _Scratch, first: int, size: int) -> None:
    """Empty the components. Likelihoods are taken relative to the first draw's best, so that they cannot underflow."""
    merged, peak = scratch.merged, scratch.peak
    for k in range(merged.shape[1]):
        for i in range(size):
            merged[_CHANCE, k, i] = _TINY
            merged[_MEAN, k, i] = merged[_VARIANCE, k, i] = 0.0
    for i in range(size):
        peak[i] = -np.inf
        scratch.evidence[i] = 0.0
    for k in range(prior.starts[1]):
        atom, scale = prior.atoms[k], prior.scales[k]
        for part in range(units.parts()):
            for i in range(size):
                exponent = units.likelihood(part, first + i, atom, scale)[0]
                peak[i] = exponent if exponent > peak[i] else peak[i]


@helper
def _weigh_terms(units: Units, prior: _Prior, scratch: _Scratch, draw: int, first: int, size: int) -> None:
    """Set the odds, mean and variance of each term of one draw, and the factor that turns odds into chances."""
    terms, exponents, total, term = scratch.terms, scratch.exponents, scratch.total, 0
    for i in range(size):
        total[i] = 0.0
    for k in range(prior.starts[draw], prior.starts[draw + 1]):
        atom, weight, scale = prior.atoms[k], prior.weights[k], prior.scales[k]
        for part in range(units.parts()):
            for i in range(size):
                exponent, factor = units.likelihood(part, first + i, atom, scale)
                exponents[i], terms[_CHANCE, term, i] = exponent - scratch.peak[i], weight * factor
                terms[_MEAN, term, i], terms[_VARIANCE, term, i] = units.posterior(part, first + i, atom, scale)
            for i in range(size):  # two short loops run faster than one long one
                terms[_CHANCE, term, i] *= exp(exponents[i])
                total[i] += terms[_CHANCE, term, i]
            term += 1
    for i in range(size):
        scratch.evidence[i] += total[i]
        total[i] = 1.0 / (total[i] * (prior.starts.size - 1))


@helper
def _add_terms(units: Units, prior: _Prior, scratch: _Scratch, draw: int, size: int) -> None:
    """Sum each component's chances, and its moments about the mean of its first term, so that no digits cancel."""
    terms, merged, term = scratch.terms, scratch.merged, 0
    for k in range(prior.starts[draw], prior.starts[draw + 1]):
        for part in range(units.parts()):
            into = prior.component[k] * units.parts() + part
            if prior.is_first[k]:
                for i in range(size):
                    merged[_ORIGIN, into, i] = terms[_MEAN, term, i]
            for i in range(size):
                chance = terms[_CHANCE, term, i] * scratch.total[i]
                gap = terms[_MEAN, term, i] - merged[_ORIGIN, into, i]
                merged[_CHANCE, into, i] += chance
                merged[_MEAN, into, i] += chance * gap
                merged[_VARIANCE, into, i] += chance * (terms[_VARIANCE, term, i] + gap * gap)
            term += 1


@helper
def _centre(merged: Floats, size: int) -> None:
    """Turn the sums into each component's mean and variance."""
    for k in range(merged.shape[1]):
        for i in range(size):
            inverse = 1.0 / merged[_CHANCE, k, i]
            gap = merged[_MEAN, k, i] * inverse
            variance = merged[_VARIANCE, k, i] * inverse - gap * gap
            merged[_MEAN, k, i] = merged[_ORIGIN, k, i] + gap
            merged[_VARIANCE, k, i] = variance if variance > 1e-12 * gap * gap + 1e-200 else 0.0


@helper
def _moments(merged: Floats, out: Floats, first: int, size: int) -> None:
    mean, sd = out[0, first:], out[1, first:]
    for i in range(size):
        mean[i] = sd[i] = 0.0
    for k in range(merged.shape[1]):
        for i in range(size):
            mean[i] += merged[_CHANCE, k, i] * merged[_MEAN, k, i]
    for k in range(merged.shape[1]):
        for i in range(size):
            sd[i] += merged[_CHANCE, k, i] * (merged[_VARIANCE, k, i] + (merged[_MEAN, k, i] - mean[i]) ** 2)
    for i in range(size):
        sd[i] = np.sqrt(sd[i])


@helper
def _blur(
    units: Units, prior: _Prior, questions: _Questions, scratch: _Scratch, sd: Floats, first: int, size: int
) -> None:
    """Make no component narrower than the data can resolve, and no sd smaller than their average floor."""
    merged, floor = scratch.merged, scratch.total
    for i in range(size):
        floor[i] = 0.0
    for k in range(merged.shape[1]):
        blur = prior.blur[k // units.parts()]
        for i in range(size):
            least = _least_variance(units, questions, blur, first + i, merged[_MEAN, k, i])
            variance = merged[_VARIANCE, k, i]
            merged[_VARIANCE, k, i] = variance if variance > least else least
            floor[i] += merged[_CHANCE, k, i] * least
    for i in range(size):
        sd[i] = max(sd[i], np.sqrt(floor[i]))


@helper
def _least_variance(units: Units, questions: _Questions, blur: float, unit: int, mean: float) -> float:
    return (least_sd(blur, questions.resolution[unit], questions.se[unit]) * units.slope(unit, mean)) ** 2


@helper
def _tails(units: Units, questions: _Questions, merged: Floats, out: Floats, first: int, size: int) -> None:
    below, at, above = out[0, first:], out[1, first:], out[2, first:]
    for i in range(size):
        below[i] = at[i] = above[i] = 0.0
    for k in range(merged.shape[1]):
        for i in range(size):
            chance, mean, variance = merged[_CHANCE, k, i], merged[_MEAN, k, i], merged[_VARIANCE, k, i]
            threshold = questions.threshold[first + i]
            margin = questions.margin[first + i] * units.slope(first + i, threshold)
            on_it = chance * chance_at_null(mean - threshold, variance, margin)
            lower, upper, _ = units.distribution(mean, variance + _TINY, threshold)
            below[i] += (chance - on_it) * lower
            at[i] += on_it
            above[i] += (chance - on_it) * upper


@helper
def _pack(scratch: _Scratch, i: int) -> int:
    merged, count = scratch.merged, 0
    for k in range(merged.shape[1]):
        for row in range(3):
            scratch.packed[row, np.uint64(count)] = merged[row, k, i]
        count += merged[_CHANCE, k, i] > 1e-9
    return count


@helper
def _pick(
    units: Units, prior: _Prior, questions: _Questions, scratch: _Scratch, out: Floats, draw: int, first: int, size: int
) -> None:
    """Choose one of the draw's terms for each unit by its chance, and blur it."""
    terms, draws = scratch.terms, prior.starts.size - 1
    last = (prior.starts[draw + 1] - prior.starts[draw]) * units.parts() - 1
    for i in range(size):
        term, left = 0, questions.uniform[draw, first + i] / (scratch.total[i] * draws) - terms[_CHANCE, 0, i]
        while left >= 0.0 and term < last:
            term += 1
            left -= terms[_CHANCE, term, i]
        blur, mean = prior.blur[prior.component[prior.starts[draw] + term // units.parts()]], terms[_MEAN, term, i]
        least = _least_variance(units, questions, blur, first + i, mean)
        out[draw, first + i], out[draws + draw, first + i] = mean, max(terms[_VARIANCE, term, i], least)


@helper
def _quantile(units: Units, packed: Floats, count: int, level: float, mean: float, sd: float) -> float:
    """Newton's method on the log of the nearer tail, within a bracket from Cantelli's inequality."""
    widest = np.sqrt(2.0) * sd  # blurring adds at most the floor of the variance
    low, high = mean - widest * np.sqrt((1 - level) / level), mean + widest * np.sqrt(level / (1 - level))
    x = mean + sd * 4.91 * (exp(0.14 * log(level)) - exp(0.14 * log(1 - level)))  # Tukey's fit to the normal
    side, wanted = (1.0, level) if level < 0.5 else (-1.0, 1.0 - level)
    precision = 1e-5 * sd + 1e-15 * abs(mean)
    for attempt in range(100):
        if high - low <= precision:
            break
        tail = density = _TINY
        for k in range(count):
            lower, upper, height = units.distribution(packed[_MEAN, k], packed[_VARIANCE, k] + _TINY, x)
            tail += packed[_CHANCE, k] * (lower if side > 0.0 else upper)
            density += packed[_CHANCE, k] * height
        excess = log(tail / wanted)
        low, high = (low, x) if side * excess > 0.0 else (x, high)
        step = -side * excess * tail / density
        if abs(excess) < 3e-3 and abs(step) < 3e-3 * sd:
            return x + step
        x = x + step if attempt < 12 and low < x + step < high else 0.5 * (low + high)
    for k in range(count):  # the cdf jumps here, at a point
        if packed[_VARIANCE, k] == 0.0 and abs(packed[_MEAN, k] - x) <= 2 * precision:
            return packed[_MEAN, k]
    return x
