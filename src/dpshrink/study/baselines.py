"""The estimators that users would otherwise choose."""

import numpy as np

from dpshrink.estimators.oracles import bayes_rule
from dpshrink.estimators.smooth_dp import fit_smooth_dp
from dpshrink.families.evaluate import evaluate
from dpshrink.families.family import Family
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.fit import Fit
from dpshrink.priors.mixture import Mixture


def unshrunk(z: Floats) -> Floats:
    return z


def ignoring_df(z: Floats, se: Floats, seed: int) -> Fit:
    """The smooth DP with estimated standard errors taken as known."""
    return fit_smooth_dp(z, se, seed=seed)


def moderated_t(z: Floats, se: Floats, df: Floats, rate: float = 0.05) -> dict[str, Floats]:
    """Smyth's (2004) moderated t, with Benjamini and Hochberg's selection as an lfsr of 0 or 1. Nothing is shrunk."""
    from scipy import stats

    p = 2 * stats.t.sf(*moderated_statistic(np.abs(z), se, df))
    return {"mean": z, "lfsr": 1.0 * (stats.false_discovery_control(p) > rate)}


def moderated_ranking(z: Floats, se: Floats, df: Floats) -> Floats:
    """The moderated t itself, for a study that only ranks the units."""
    return moderated_statistic(z, se, df)[0]


def moderated_statistic(z: Floats, se: Floats, df: Floats) -> tuple[Floats, Floats]:
    """The statistic and its df. The variances' inverse-gamma prior matches the moments of their logs."""
    from scipy.optimize import brentq
    from scipy.special import digamma, polygamma

    log_variance = np.log(se**2) - digamma(df / 2) + np.log(df / 2)
    excess = max(log_variance.var(ddof=1) - polygamma(1, df / 2).mean(), 2 / df.sum())
    half = brentq(lambda x: polygamma(1, x) - excess, 1e-3, df.sum())
    prior_variance = np.exp(log_variance.mean() + digamma(half) - np.log(half))
    return z / np.sqrt((2 * half * prior_variance + df * se**2) / (2 * half + df)), 2 * half + df


def conjugate(z: Family) -> Fit:
    """Conjugate empirical Bayes: the one gamma or beta prior of highest marginal likelihood."""
    from scipy.optimize import minimize

    units = z.units()

    def loss(point: Floats) -> tuple[float, Floats]:
        totals = -evaluate(units, np.full(len(z), point[0]), np.exp(point[1])).mean(axis=1)
        return totals[0], totals[1:]

    best = minimize(loss, [z.null, -0.7], jac=True, bounds=[(None, None), (-8, 1.5)], tol=1e-12).x
    return bayes_rule(z, prior=Mixture(best[0], scales=np.exp(best[1]), shape=z.shape))
