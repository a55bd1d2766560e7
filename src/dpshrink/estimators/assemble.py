"""What the three main estimators share: from the data and a way to learn G, to a `Fit`."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from dpshrink.estimators.outcome import Outcome
from dpshrink.estimators.smooth_learning import rough_prior
from dpshrink.families.data import Data, refuse_wald_zeros
from dpshrink.families.family import Family
from dpshrink.numerics.checks import check_choice
from dpshrink.posterior.fit import Fit
from dpshrink.trend.search import find_trend


class ConvergenceWarning(UserWarning):
    """A fit stopped short of its tolerance."""


def assemble(
    method: str, learn: Callable[[Family], Outcome], data: Data, se_dependence: str, may_move: bool, seed: int
) -> Fit:
    """`may_move` is false if the caller said where the values lie, which a prior that moves could not honour."""
    check_choice("se_dependence", se_dependence, ("auto", "on", "off"))
    if data.covariates and not may_move:
        raise ValueError("with covariates the prior moves from unit to unit, so leave out `support` and `grid`")
    refuse_wald_zeros(data, "`Binomial` or `Poisson`")
    rng = np.random.default_rng([seed, 1])
    if (rows := data.rows.prepared(data.used, partial(rough_prior, rng=rng), rng)) is not data.rows:
        data = Data(rows, data.covariates)

    finding = find_trend(data, se_dependence if may_move else "off")
    if finding.working is None:
        learned, diagnostics, alpha, mean, sd = learn(data.family)
    else:
        learned, diagnostics, alpha, _, _ = learn(finding.units_that_share_g(data, rng))
        learned, mean, sd = finding.completed(learned), None, None

    if not diagnostics["converged"]:
        warnings.warn(f"{method} did not converge: {diagnostics['warnings'][0]}", ConvergenceWarning, stacklevel=3)
    diagnostics |= finding.diagnostics | {"warnings": diagnostics["warnings"] + finding.warnings}
    return Fit(method, data, learned, mean=mean, sd=sd, diagnostics=diagnostics, alpha=alpha)
