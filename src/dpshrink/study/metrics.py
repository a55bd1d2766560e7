"""The built-in metrics. Each takes a `Fit` and a `Sample`, and returns a number, named numbers or None."""

import numpy as np

from dpshrink.posterior.fit import Fit
from dpshrink.priors.mixture import Mixture
from dpshrink.study.replicate import Sample


def coverage(fit: Fit, sample: Sample, level: float = 0.95, top: float = 0.05) -> dict[str, float] | None:
    """The share of intervals that hold their mean, and their width: over all units, and the `top` share by z."""
    if not fit.has_prior:
        return None
    lower, upper = fit.interval(level)
    covered, width = (lower <= sample.means) & (sample.means <= upper), upper - lower
    highest = np.argsort(sample.z)[-max(1, round(top * sample.z.size)) :]
    return {
        "coverage": covered.mean(),
        "width": width.mean(),
        "top_coverage": covered[highest].mean(),
        "top_width": width[highest].mean(),
    }


def hellinger(fit: Fit, sample: Sample, draws: int = 100) -> dict[str, float] | None:
    """The distance (equation 7) from the true marginal density to the fitted one, and on average to its draws."""
    if not fit.has_prior:
        return None
    if np.ptp(sample.se) > 0:
        raise ValueError("the Hellinger distance needs one standard error for all units")
    se = float(sample.se[0])
    grid = np.arange(sample.z.min() - 10 * se, sample.z.max() + 10 * se, 0.1 * se)
    true_root = np.sqrt(sample.oracle.prior.marginal_density(grid, se))

    def distance(prior: Mixture) -> float:
        return float(np.sqrt(0.5 * np.trapezoid((np.sqrt(prior.marginal_density(grid, se)) - true_root) ** 2, grid)))

    result = {"hellinger": distance(fit.prior)}
    if len(fit.prior_draws) > 1:
        result["hellinger_draws"] = float(np.mean([distance(prior) for prior in fit.prior_draws.thinned(draws)]))
    return result


def converged(fit: Fit, sample: Sample) -> dict[str, float]:
    """Whether the fit met its own tolerance, with the KKT gap or Monte Carlo error that it reports."""
    return {key: float(fit.diagnostics[key]) for key in ("converged", "kkt_gap", "mc_error") if key in fit.diagnostics}
