"""For the studies of time: our whole answer, and each method's distance from the exact answer to its own problem."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.estimators.dp import fit_dp
from dpshrink.estimators.npmle import PAPER_GRID, fit_npmle
from dpshrink.estimators.smooth_dp import fit_smooth_dp
from dpshrink.families.data import Observations
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.fit import Fit
from dpshrink.study.replicate import Sample

_REFERENCE_ERROR = 1e-4


def whole_answer(z: Observations, se: ArrayLike = 1.0, df: Floats | None = None, seed: int = 0) -> dict[str, Floats]:
    """The smooth DP under defaults, with all that ashr computes, so that all of it is timed."""
    fit = fit_smooth_dp(z, se, df=df, seed=seed)
    return {"mean": fit.mean, "sd": fit.sd, "lfsr": fit.lfsr()}


def with_intervals(z: Observations, se: ArrayLike = 1.0, df: Floats | None = None, seed: int = 0) -> dict[str, Floats]:
    """Every column of a table."""
    return {"mean": fit_smooth_dp(z, se, df=df, seed=seed).columns()["post_mean"]}


def numerical_error(fit: Fit, sample: Sample, most_units: int = 1000) -> float | None:
    """Σ ((estimate − exact) / se)², where a far more precise run of our own estimator stands for the exact."""
    if sample.z.size > most_units:
        return None
    return float(
        np.sum(((fit.mean - _reference(fit.method, sample.z.tobytes(), sample.se.tobytes())) / sample.se) ** 2)
    )


@lru_cache(maxsize=256)
def _reference(method: str, z_bytes: bytes, se_bytes: bytes) -> Floats:
    z, se = np.frombuffer(z_bytes), np.frombuffer(se_bytes)
    if method in ("npmle", "mixsqp"):
        return fit_npmle(z, se, grid=PAPER_GRID, tolerance=1e-9).mean
    if method == "smooth-dp":
        return fit_smooth_dp(z, se, tolerance=_REFERENCE_ERROR, max_work=2).mean
    return fit_dp(z, se, support=(-10, 10), tolerance=_REFERENCE_ERROR, max_work=2).mean
