"""The evidence that rows were left out: a step in the histogram of the observations, which noise would have smoothed.

Whatever G is, the expected counts in the bins are a mixture of the noise's own shapes. That mixture is fitted with and
without a step, and the evidence is twice the gain in log-likelihood.
"""

import math

import numpy as np

from dpshrink.numerics.jit import Floats

# Tuned on `selection`, so that under 1 in 200 whole tables shows a step.
ENOUGH = 14.0
_NARROWEST_NOISE = 0.7  # of the stated se; one from a formula, or a cautious one, makes z / se vary this little
_WORTH_A_FIT = 2.3  # standard errors, by which the bins beside the edge must fall short
FEWEST_ROWS = 8  # just beyond the edge; fewer cannot give enough evidence
_LEAST_SHARE = 0.05  # of the rows, within 2 se beyond the edge; a cut that few rows are near changes little
_CLUSTER_REACH = 3.5  # se; further than the bins, so that rows which go on past them do not look like a cluster
_BIN, _BINS = 0.125, 16  # in se, and on each side of the edge
_KEPT = (1e-9, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7)  # the steps to try
_MOST_ROUNDS, _SETTLED = 30, 0.02
_STEP_LENGTHS = np.array([1, 0.9, 0.6, 0.3, 0.1, 0])[:, None]
_ATOMS = np.arange(-3.5, 3.6, 0.25)  # in se from the edge
_NORMAL_IQR = 1.349
_EDGES = _BIN * np.arange(-_BINS, _BINS + 1)


def step_in_estimates(distance: Floats, room: Floats | None = None) -> float:
    """`distance` is each row's beyond the edge, in se. `room` is how far short of the edge it could have been."""
    bins = (distance[np.abs(distance) < _EDGES[-1]] / _BIN + _BINS).astype(int)
    counts = np.bincount(bins, minlength=2 * _BINS)[: 2 * _BINS]
    totals, mean_room = [0, *counts.cumsum().tolist()], np.inf if room is None else float(room.mean())
    if totals[-1] - totals[_BINS] < _LEAST_SHARE * distance.size:
        return 0.0
    if not any(_falls_short(totals, width, mean_room) for width in (2, 4, 8)):
        return 0.0
    reach = np.ones(counts.size)  # the share of the rows that could lie in each bin
    if room is not None:
        reach[:_BINS] = ((room[:: 1 + room.size // 50, None] + _EDGES[1 : _BINS + 1]) / _BIN).clip(0, 1).mean(axis=0)
    centres, beyond = (_EDGES[1:] - _BIN / 2)[reach > 0], distance[(distance >= 0) & (distance < _CLUSTER_REACH)]
    # The rows beyond the edge may be one narrow cluster, whose se are too large. That needs no step.
    low, middle, high = np.quantile(beyond, [0.25, 0.5, 0.75])
    places = np.append(_ATOMS, middle)
    sds = np.append(np.full(_ATOMS.size, _NARROWEST_NOISE), max((high - low) / _NORMAL_IQR, _BIN / 4))
    shapes = np.exp(-0.5 * ((centres[:, None] - places) / sds) ** 2) * reach[reach > 0, None]
    return step_evidence(counts[reach > 0].astype(float), shapes[:, :-1], centres < 0, without=shapes)


def step_evidence(counts: Floats, shapes: Floats, is_inside: np.ndarray, without: Floats | None = None) -> float:
    """`shapes` has a row for each bin, and a column for each shape that the noise can give; or `without` a step."""
    steps = _KEPT if counts[is_inside].any() else _KEPT[:1]
    with_step = min(_deviance(counts, shapes * np.where(is_inside, kept, 1.0)[:, None]) for kept in steps)
    # Rounded and repeated rows make steps everywhere, so one counts by how far it stands out from the rest.
    roughness = max(with_step / np.sum(~is_inside | counts[is_inside].any()), 1.0)
    return (_deviance(counts, shapes if without is None else without) - with_step) / roughness


def _falls_short(totals: list[int], width: int, room: float) -> bool:
    """Under normal noise, log f(x) + x²/2 is convex. So three stretches h wide have a c ≥ b² e^(−h²)."""
    a, b, c = (totals[at + width] - totals[at] + 0.5 for at in (_BINS - width, _BINS, _BINS + width))
    least = b * b / c * math.exp(-((width * _BIN) ** 2)) * min(room / (width * _BIN), 1.0)
    return b > FEWEST_ROWS and least - a > _WORTH_A_FIT * math.sqrt(least + 2 * least * a * (2 / b + 0.5 / c))


def _deviance(counts: Floats, shapes: Floats) -> float:
    """Of Poisson counts from the best mixture of the shapes, which reweighted least squares finds."""
    from scipy.optimize import nnls

    def deviance(expected: Floats) -> Floats:
        return 2 * np.sum(counts * np.log((counts + 1e-9) / (expected + 1e-9)) - counts + expected, axis=-1)

    shapes = shapes / (shapes.sum(axis=0) + 1e-300)
    expected = shapes.sum(axis=1) * counts.sum() / shapes.shape[1]
    for _ in range(_MOST_ROUNDS):
        weight = 1 / np.sqrt(expected + 1e-3)
        target = shapes @ nnls(shapes * weight[:, None], counts * weight, maxiter=30 * shapes.shape[1])[0]
        trials = expected + _STEP_LENGTHS * (target - expected)
        before, expected = deviance(expected), trials[np.argmin(deviance(trials))]
        if before - deviance(expected) < _SETTLED:
            break
    return float(deviance(expected))
