"""The evidence that rows were left out: a step in the histogram of the observations, which noise would have smoothed.

Whatever G is, the expected counts in the bins are a mixture of the noise's own shapes. That mixture is fitted with and
without a step, and the evidence is twice the gain in log-likelihood.
"""

import numpy as np

from dpshrink.numerics.jit import Floats

# Tuned on `selection`, so that under 1 in 200 whole tables shows a step.
ENOUGH = 14.0
_NARROWEST_NOISE = 0.7  # of the stated se; one from a formula, or a cautious one, makes z / se vary this little
_WORTH_A_FIT = 2.3  # standard errors, by which the bins beside the edge must fall short
_BIN, _BINS = 0.125, 16  # in se, and on each side of the edge
_KEPT = (1e-9, 0.01, 0.03, 0.06, 0.1, 0.15, 0.22, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)  # the steps to try
_MOST_ROUNDS, _SETTLED = 30, 0.02
_STEP_LENGTHS = np.array([1, 0.9, 0.6, 0.3, 0.1, 0])[:, None]
_EDGES = _BIN * np.arange(-_BINS, _BINS + 1)


def step_in_estimates(distance: Floats, room: Floats | None = None) -> float:
    """`distance` is each row's beyond the edge, in se. `room` is how far short of the edge it could have been."""
    bins = np.floor(distance / _BIN).clip(-_BINS - 1, _BINS).astype(int) + _BINS + 1
    counts = np.bincount(bins, minlength=2 * _BINS + 2)[1:-1].astype(float)
    reach = np.ones(counts.size)
    if room is not None:
        reach[:_BINS] = ((room[:: 1 + room.size // 50, None] + _EDGES[1 : _BINS + 1]) / _BIN).clip(0, 1).mean(axis=0)
    if not any(_falls_short(counts, reach, width) for width in (2, 4, 8)):
        return 0.0
    centres, atoms = _EDGES[1:] - _BIN / 2, np.arange(-3.5, 3.6, 0.25)
    shapes = np.exp(-0.5 * ((centres[:, None] - atoms) / _NARROWEST_NOISE) ** 2) * reach[:, None]
    return step_evidence(counts[reach > 0], shapes[reach > 0], centres[reach > 0] < 0)


def step_evidence(counts: Floats, shapes: Floats, is_inside: np.ndarray) -> float:
    """`shapes` has a row for each bin, and a column for each shape that the noise can give."""
    steps = _KEPT if counts[is_inside].any() else _KEPT[:1]
    with_step = min(_deviance(counts, shapes * np.where(is_inside, kept, 1.0)[:, None]) for kept in steps)
    # Rounded and repeated rows make steps everywhere, so one counts by how far it stands out from the rest.
    roughness = max(with_step / np.sum(~is_inside | counts[is_inside].any()), 1.0)
    return (_deviance(counts, shapes) - with_step) / roughness


def _falls_short(counts: Floats, reach: Floats, width: int) -> bool:
    """Under normal noise, log f(x) + x²/2 is convex. So three stretches h wide have a c ≥ b² e^(−h²)."""
    a, b, c = counts[_BINS - width : _BINS + 2 * width].reshape(3, width).sum(axis=1) + 0.5
    least = b * b / c * np.exp(-((width * _BIN) ** 2)) * reach[_BINS - width : _BINS].mean()
    return bool(least - a > _WORTH_A_FIT * np.sqrt(least + 2 * least * a * (2 / b + 0.5 / c)))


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
