"""What the three main estimators share: from the data and a way to learn G, to a `Fit`."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from dpshrink.estimators.dependence import Survey
from dpshrink.estimators.outcome import Outcome
from dpshrink.estimators.smooth_learning import rough_prior
from dpshrink.families.data import Data, refuse_wald_zeros
from dpshrink.families.family import Family
from dpshrink.numerics.checks import check_choice
from dpshrink.posterior.fit import Fit
from dpshrink.posterior.summaries import place


class ConvergenceWarning(UserWarning):
    """A fit stopped short of its tolerance."""


def assemble(
    method: str, learn: Callable[[Family], Outcome], data: Data, se_dependence: str, may_move: bool, seed: int
) -> Fit:
    """`may_move` is false if the caller said where the values lie, which a prior that moves could not honour."""
    check_choice("se_dependence", se_dependence, ("auto", "off"))
    if data.covariates and not may_move:
        raise ValueError("with covariates the prior moves from unit to unit, so leave out `support` and `grid`")
    refuse_wald_zeros(data, "`Binomial` or `Poisson`")
    rng = np.random.default_rng([seed, 1])
    if (rows := data.rows.prepared(data.used, partial(rough_prior, rng=rng), rng)) is not data.rows:
        data = Data(rows, data.covariates)

    survey = Survey(data, follow_precision=may_move and se_dependence == "auto")
    # Without covariates, the common prior is usually the answer, and the cheapest way to tell.
    common = None if data.covariates else learn(data.family)
    trend = survey.find_trend(common and common.learned)
    if trend is None:
        learned, diagnostics, alpha, mean, sd = common or learn(data.family)
    else:
        learned, diagnostics, alpha, _, _ = learn(place(data, data.family, data.used, trend)[0].family)
        learned, mean, sd = replace(learned, trend=trend), None, None

    if not diagnostics["converged"]:
        warnings.warn(f"{method} did not converge: {diagnostics['warnings'][0]}", ConvergenceWarning, stacklevel=3)
    if survey.own_formula:
        diagnostics["own_se"] = survey.own_formula
        diagnostics["warnings"].append(
            f"the standard errors seem to be computed from the estimates themselves, as for {survey.own_formula}, so "
            "the prior does not follow them; if there are counts behind them, fit those with `Poisson` or `Binomial`"
        )
    return Fit(method, data, learned, mean=mean, sd=sd, diagnostics=diagnostics, alpha=alpha)
