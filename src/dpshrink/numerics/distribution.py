"""The whole posterior of each unit's mean, averaged over draws of the prior: tails, quantiles and samples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats, Ints, helper, kernel
from dpshrink.numerics.moments import conjugate
from dpshrink.numerics.slices import in_slices
from dpshrink.numerics.vectormath import ROOT_2PI, exp, normal_cdf
from dpshrink.priors.mixture import Draws


class _Posterior(NamedTuple):
    """The draws, and room for one unit's posterior: a mixture with a component for each of their atoms."""

    atoms: Floats
    weights: Floats
    scales: Floats
    starts: Ints
    points: Ints  # the atoms of scale 0, from left to right
    wide: Ints  # the others
    chance: Floats
    centre: Floats
    spread: Floats
    steps: Floats  # cumulative chance of the points
    packed: Floats  # chance, centre and 1/spread of the wide components that matter


def tails(draws: Draws, z: Floats, se: Floats, threshold: float) -> Floats:
    """Return three rows: the probabilities that μ is below, at and above `threshold`."""
    return _run(_tails, draws, z, se, np.array([threshold], dtype=float), rows=3)


def quantiles(draws: Draws, z: Floats, se: Floats, levels: Floats) -> Floats:
    """Return a row of posterior quantiles for each of `levels`."""
    return _run(_quantiles, draws, z, se, levels, rows=levels.size)


def sample(draws: Draws, z: Floats, se: Floats, rng: np.random.Generator) -> Floats:
    """Return one draw of every unit's mean. Given a single prior, they are independent."""
    result = np.empty(z.size)
    _sample(_room(draws), z, se, rng.random(z.size), rng.standard_normal(z.size), result)
    return result


def _room(draws: Draws) -> _Posterior:
    points, wide = np.flatnonzero(draws.scales == 0), np.flatnonzero(draws.scales > 0)
    points = points[np.argsort(draws.atoms[points])]
    chance, centre, spread = np.empty((3, draws.atoms.size))
    prior = draws.atoms, draws.weights, draws.scales, draws.starts
    return _Posterior(*prior, points, wide, chance, centre, spread, np.zeros(points.size + 1), np.empty((3, wide.size)))


def _run(function: Callable[..., None], draws: Draws, z: Floats, se: Floats, argument: Floats, rows: int) -> Floats:
    def compute(draws: Draws, z: Floats, se: Floats) -> Floats:
        result = np.empty((rows, z.size))
        function(_room(draws), z, se, argument, result)
        return result

    return in_slices(compute, draws, z, se)


@helper
def _condition(post: _Posterior, z: float, se: float) -> None:
    """Fill in the components of the posterior given one unit. Every draw gets the same total chance."""
    chance, starts = post.chance, post.starts
    for k in range(chance.size):
        chance[k], _, post.centre[k], variance = conjugate(post.atoms[k], post.scales[k], z, se)
        post.spread[k] = np.sqrt(variance)
    for draw in range(starts.size - 1):
        peak = -np.inf
        for k in range(np.uint64(starts[draw]), np.uint64(starts[draw + 1])):
            peak = max(peak, chance[k])
        for k in range(np.uint64(starts[draw]), np.uint64(starts[draw + 1])):
            chance[k] -= peak
    for k in range(chance.size):
        chance[k] = post.weights[k] * exp(chance[k]) * se / np.sqrt(se * se + post.scales[k] * post.scales[k])
    for draw in range(starts.size - 1):
        total = 0.0
        for k in range(np.uint64(starts[draw]), np.uint64(starts[draw + 1])):
            total += chance[k]
        factor = 1.0 / (total * (starts.size - 1))
        for k in range(np.uint64(starts[draw]), np.uint64(starts[draw + 1])):
            chance[k] *= factor


@kernel
def _tails(post: _Posterior, z: Floats, se: Floats, threshold: Floats, out: Floats) -> None:
    for i in range(z.size):
        _condition(post, z[i], se[i])
        below = at = above = 0.0
        for k in range(post.chance.size):
            gap = threshold[0] - post.centre[k]
            is_point = post.spread[k] == 0.0
            far_side = 0.0 if is_point else normal_cdf(-abs(gap) / post.spread[k])
            on_it = 1.0 if is_point and gap == 0.0 else 0.0
            near_side = 1.0 - far_side - on_it
            below += post.chance[k] * (near_side if gap > 0.0 else far_side)
            above += post.chance[k] * (far_side if gap > 0.0 else near_side)
            at += post.chance[k] * on_it
        out[0, i], out[1, i], out[2, i] = below, at, above


@kernel
def _quantiles(post: _Posterior, z: Floats, se: Floats, levels: Floats, out: Floats) -> None:
    for i in range(z.size):
        _condition(post, z[i], se[i])
        for j in range(post.points.size):
            post.steps[j + 1] = post.steps[j] + post.chance[post.points[j]]
        count = 0
        for k in post.wide:
            post.packed[0, count], post.packed[1, count] = post.chance[k], post.centre[k]
            post.packed[2, count] = 1.0 / post.spread[k]
            count += post.chance[k] > 1e-14
        mean = variance = 0.0
        for k in range(post.chance.size):
            mean += post.chance[k] * post.centre[k]
        for k in range(post.chance.size):
            variance += post.chance[k] * ((post.centre[k] - mean) ** 2 + post.spread[k] ** 2)
        for row in range(levels.size):
            out[row, i] = _quantile(post, count, levels[row], mean, np.sqrt(variance))


@helper
def _quantile(post: _Posterior, count: int, level: float, mean: float, sd: float) -> float:
    """Newton's method on the smooth part of the cdf, with the steps of the point masses taken exactly."""
    if count == 0:
        return _crossing(post, level, 0.0, 0.0)
    chance, centre, sharpness = post.packed[0], post.packed[1], post.packed[2]
    # Cantelli's inequality brackets the quantile.
    low, high = mean - sd * np.sqrt((1 - level) / level), mean + sd * np.sqrt(level / (1 - level))
    x = mean + 0.53 * sd * np.log(level / (1 - level))
    for _ in range(100):
        smooth = slope = 0.0
        for k in range(count):
            distance = (x - centre[k]) * sharpness[k]
            smooth += chance[k] * normal_cdf(distance)
            slope += chance[k] * sharpness[k] * exp(-0.5 * distance * distance) / ROOT_2PI
        following = _crossing(post, level - smooth, x, slope)
        if abs(following - x) <= 1e-4 * sd:
            return following
        low, high = (x, high) if following > x else (low, x)
        x = following if low < following < high else 0.5 * (low + high)
    return x


@helper
def _crossing(post: _Posterior, level: float, x: float, slope: float) -> float:
    """The least t at which the points' cdf plus slope × (t − x) reaches `level`."""
    first, last = 0, post.points.size
    while first < last:
        middle = (first + last) // 2
        if post.steps[middle + 1] + slope * (post.atoms[post.points[middle]] - x) >= level:
            last = middle
        else:
            first = middle + 1
    between = x + (level - post.steps[first]) / slope if slope > 0.0 else np.inf
    if slope == 0.0:
        first = min(first, post.points.size - 1)
    return min(between, post.atoms[post.points[first]]) if 0 <= first < post.points.size else between


@kernel
def _sample(post: _Posterior, z: Floats, se: Floats, uniform: Floats, normal: Floats, out: Floats) -> None:
    for i in range(z.size):
        _condition(post, z[i], se[i])
        k, left = 0, uniform[i] - post.chance[0]
        while left > 0.0 and k + 1 < post.chance.size:
            k += 1
            left -= post.chance[k]
        out[i] = post.centre[k] + post.spread[k] * normal[i]
