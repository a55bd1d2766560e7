"""The built-in metrics. Each takes a `Fit` and a `Sample`, and returns a number, named numbers or None."""

import numpy as np

from dpshrink.numerics.jit import Floats
from dpshrink.posterior.fit import Fit, svalues
from dpshrink.priors.mixture import Mixture
from dpshrink.study.replicate import Sample


def coverage(fit: Fit, sample: Sample, level: float = 0.95, top: float = 0.05) -> dict[str, float] | None:
    """The share of intervals that hold their mean, and their width: over all units, and the `top` share by z."""
    if (ends := _interval(fit, level)) is None:
        return None
    lower, upper = ends
    covered, width = (lower <= sample.means) & (sample.means <= upper), upper - lower
    highest = np.argsort(sample.z)[-max(1, round(top * sample.z.size)) :]
    return {
        "coverage": covered.mean(),
        "width": width.mean(),
        "top_coverage": covered[highest].mean(),
        "top_width": width[highest].mean(),
    }


def coverage_by_se(fit: Fit, sample: Sample) -> dict[str, float] | None:
    """The coverage of 95% intervals over all units, and in each fifth of them from the least se to the greatest."""
    if (ends := _interval(fit, 0.95)) is None:
        return None
    covered = ((ends[0] <= sample.means) & (sample.means <= ends[1]))[np.argsort(sample.se)]
    fifths = {f"coverage_{number}": part.mean() for number, part in enumerate(np.array_split(covered, 5), 1)}
    return {"coverage": covered.mean()} | fifths


def signs(fit: Fit, sample: Sample, rate: float = 0.05) -> dict[str, float] | None:
    """The units selected at this false sign rate, and the share of them whose sign is wrong. A true 0 is wrong."""
    lfsr = fit.lfsr() if fit.has_prior else fit.diagnostics.get("columns", {}).get("lfsr")
    if lfsr is None:
        return None
    chosen = svalues(lfsr) <= rate
    wrong = np.sign(fit.mean - sample.reference)[chosen] != np.sign(sample.means - sample.reference)[chosen]
    return {"discoveries": chosen.sum(), "false_signs": wrong.sum() / max(chosen.sum(), 1)}


def dependence(fit: Fit, sample: Sample) -> dict[str, float]:
    """Whether the prior follows a trend, and whether the se were taken to come from their own estimates."""
    return {"trend": fit.learned is not None and fit.learned.trend is not None, "trap": "own_se" in fit.diagnostics}


def selection(fit: Fit, sample: Sample) -> dict[str, float]:
    """The squared error over that of the raw estimates, and whether the fit corrected for a selection."""
    ratio = np.sum((fit.mean - sample.means) ** 2) / np.sum((sample.z - sample.means) ** 2)
    return {"over_raw": ratio, "corrected": "selection" in fit.diagnostics}


def _interval(fit: Fit, level: float) -> tuple[Floats, Floats] | None:
    """A method that returns its own `lower` and `upper` is taken to have the level that the metric has."""
    if fit.has_prior:
        return fit.interval(level)
    columns = fit.diagnostics.get("columns", {})
    return (columns["lower"], columns["upper"]) if {"lower", "upper"} <= set(columns) else None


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
    """Whether the fit met its own tolerance, with its KKT gap or Monte Carlo error. Nothing, if it reports none."""
    errors = {key: float(fit.diagnostics[key]) for key in ("kkt_gap", "mc_error") if key in fit.diagnostics}
    has_converged = fit.diagnostics.get("converged", True)  # which is all that a `Fit` says unless it is told
    return {"converged": float(has_converged)} | errors if errors or not has_converged else {}
