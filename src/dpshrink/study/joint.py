"""Several outcomes for each unit. A study's vectors list the cells unit after unit, and its oracle knows the prior."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax

from dpshrink.estimators.smooth_dp import fit_smooth_dp
from dpshrink.joint.fit import fit_joint
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.fit import Fit, svalues
from dpshrink.study.replicate import Sample, Truth

Part = tuple[float, Any, Floats]  # the weight, mean and covariance of a normal


def _alike(size: int, correlation: float) -> Floats:
    return correlation + (1 - correlation) * np.eye(size)


def _only(size: int, outcomes: Any, covariance: Floats) -> Floats:
    reached = np.isin(np.arange(size), outcomes)
    return covariance * np.outer(reached, reached)


def _heavy_tails() -> list[Part]:
    return [(weight, 0, variance * _alike(4, 0.8)) for weight, variance in ((0.7, 0), (0.18, 2), (0.09, 8), (0.03, 32))]


def _patterns() -> list[Part]:
    single = [(0.01, 0, _only(10, outcome, 9 * np.eye(10))) for outcome in range(10)]
    return [(0.6, 0, np.zeros((10, 10))), (0.2, 0, 4 * _alike(10, 1)), (0.1, 0, 4 * np.eye(10)), *single]


def _independent() -> list[Part]:
    patterns = np.array(list(itertools.product((0, 1), repeat=3)))
    return [(np.where(on, 0.15, 0.85).prod(), 0, np.diag(9.0 * on)) for on in patterns]


def _some_outcomes() -> list[Part]:
    reached = ((0.6, range(0)), (0.15, range(3)), (0.15, range(3, 5)), (0.1, range(6)))
    return [(weight, 0, _only(6, outcomes, 9 * _alike(6, 0.9))) for weight, outcomes in reached]


def _any_outcomes() -> list[Part]:
    patterns = list(itertools.product((False, True), repeat=5))
    parts = [(0.4 / len(patterns), 0, _only(5, np.flatnonzero(on), 9 * _alike(5, 0.9))) for on in patterns]
    return [(0.6, 0, np.zeros((5, 5))), *parts]


# The correlation of the noise, and the prior.
DESIGNS: dict[str, tuple[float, Callable[[], list[Part]]]] = {
    "heavy-tails": (0.5, _heavy_tails),
    "patterns": (0.0, _patterns),
    "one-normal": (0.3, lambda: [(1, 0.5, _alike(3, 0.7))]),
    "independent": (0.0, _independent),
    "clusters": (0.0, lambda: [(1 / 3, mean, 0.04 * np.eye(2)) for mean in ([-2, 1], [1, 3], [2, -2])]),
    "some-outcomes": (0.3, _some_outcomes),
    "any-outcomes": (0.0, _any_outcomes),
}


def simulate(rng: np.random.Generator, n: int, correlation: float, parts: list[Part]) -> tuple[Floats, ...]:
    """The means, estimates, se and the true prior's estimates, each units × outcomes. The se span a factor of 2."""
    size, weights = len(parts[0][2]), np.array([weight for weight, _, _ in parts])
    counts = rng.multinomial(n, weights)
    draws = [rng.multivariate_normal(np.zeros(size) + m, u, k) for (_, m, u), k in zip(parts, counts, strict=True)]
    means, se = rng.permutation(np.vstack(draws)), 2 ** rng.uniform(-0.5, 0.5, (n, size))
    z = means + se * rng.multivariate_normal(np.zeros(size), _alike(size, correlation), n)
    logs, estimates = [], []
    for weight, mean, covariance in parts:
        total = covariance + se[:, :, None] * _alike(size, correlation) * se[:, None, :]
        score = np.linalg.solve(total, (z - mean)[:, :, None])[:, :, 0]
        logs.append(np.log(weight) - 0.5 * (np.linalg.slogdet(total)[1] + np.sum(score * (z - mean), axis=1)))
        estimates.append(mean + score @ covariance)
    return means, z, se, np.einsum("kn,knj->nj", softmax(logs, axis=0), estimates)


def several_outcomes(rng: np.random.Generator, n: int, design: str) -> Truth:
    correlation, parts = DESIGNS[design]
    means, z, se, best = simulate(rng, n, correlation, parts())
    noise = _alike(z.shape[1], correlation)
    return Truth(means.ravel(), se.ravel(), z=z.ravel(), oracle=best.ravel(), correlation=noise)


def together(z: Floats, se: Floats, correlation: Floats, seed: int) -> dict[str, Any]:
    """Its time includes the intervals, which mashr does not give."""
    size = len(correlation)
    fit = fit_joint(z.reshape(-1, size), se.reshape(-1, size), correlation=correlation, seed=seed)
    lower, upper = fit.interval()
    return {"mean": fit.mean.ravel(), "lfsr": fit.lfsr().ravel(), "lower": lower.ravel(), "upper": upper.ravel()}


def apart(z: Floats, se: Floats, correlation: Floats, seed: int) -> dict[str, Floats]:
    size = len(correlation)
    fits = [fit_smooth_dp(z[at::size], se[at::size], seed=seed) for at in range(size)]
    columns = np.stack([(fit.mean, fit.lfsr(), *fit.interval()) for fit in fits], axis=-1)
    return dict(zip(("mean", "lfsr", "lower", "upper"), columns.reshape(len(columns), -1), strict=True))


def signs_by_outcome(fit: Fit, sample: Sample, rate: float = 0.05) -> dict[str, float]:
    """As the metric `signs`, but each outcome's cells are selected among themselves."""
    assert sample.correlation is not None
    lfsr = fit.diagnostics["columns"]["lfsr"].reshape(-1, len(sample.correlation))
    chosen = np.apply_along_axis(svalues, 0, lfsr).ravel() <= rate
    wrong = np.sign(fit.mean[chosen]) != np.sign(sample.means[chosen])
    return {"discoveries": chosen.sum(), "false_signs": wrong.sum() / max(chosen.sum(), 1)}
