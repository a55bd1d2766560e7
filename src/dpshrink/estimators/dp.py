"""The paper's estimator: the posterior mean under a Dirichlet-process prior on G."""

from functools import cache
from typing import Literal

from numpy.typing import ArrayLike

from dpshrink.families.data import check_count, check_data
from dpshrink.numerics.compress import compress
from dpshrink.posterior.fit import Fit
from dpshrink.priors.base_measure import BaseMeasure
from dpshrink.priors.concentration import PAPER_ALPHA, Alpha, GammaPrior, check_alpha
from dpshrink.samplers.runs import DEFAULT_MAX_WORK, Run, check_effort, run_atoms, run_gibbs, run_paper_gibbs

_FEW_UNITS = 150  # up to here, a sweep over the units costs less than one over the atoms
_LARGE_ALPHA = 12.0  # from here, single births mix more slowly than allocations do...
_UNITS_PER_NODE = 60  # ...unless the data compress this well
_ALPHA_RANGE = (1e-3, 1e3)


def fit_dp(
    z: ArrayLike,
    se: ArrayLike = 1.0,
    *,
    support: tuple[float, float] | None = None,
    alpha: GammaPrior | float | Literal["mle"] | dict[str, float] = PAPER_ALPHA,
    sampler: Literal["auto", "gibbs", "atoms"] = "auto",
    seed: int = 0,
    tolerance: float | None = None,
    max_work: float = DEFAULT_MAX_WORK,
    burn_in: int = 2000,
    sweeps: int = 10000,
) -> Fit:
    """Estimate μ from z_i ~ N(μ_i, se_i²), μ_i ~ G, G ~ DP(α, Uniform(support)).

    Parameters
    ----------
    z, se : (n,) estimates, and their standard errors or one for all.
    support : the range of the means. By default it follows the data.
    alpha : a prior on α, a fixed value, or "mle" for the value of highest marginal likelihood.
    sampler : "gibbs" is the paper's single chain of `burn_in` + `sweeps` sweeps. "atoms" costs the same at
        any n. "auto" chooses. Both of these run four chains until they reach `tolerance`.
    tolerance : the Monte Carlo error to reach, Σ (error_i / se_i)². By default 0.02, or 2% of the summed
        posterior variance of the Bayes rule if that is larger.
    max_work : the cap on work. One unit takes about a CPU second, and is counted, not timed.

    References
    ----------
    Ignatiadis and Kankanala (2026), Compound decisions and empirical Bayes via Bayesian nonparametrics.
    """
    data, effort = check_data(z, se), check_effort(tolerance, max_work, seed)
    bounds, n = data.support(support), data.z.size
    if sampler not in ("auto", "gibbs", "atoms"):
        raise ValueError(f"sampler must be 'auto', 'gibbs' or 'atoms', not {sampler!r}")
    check_count("burn_in", burn_in, 0)
    check_count("sweeps", sweeps, 2)
    nodes = cache(lambda: compress(data.z, data.se))

    def run(alpha: Alpha) -> Run:
        if sampler == "gibbs":
            return run_paper_gibbs(data, bounds, alpha, effort, burn_in, sweeps)
        result = None
        if sampler == "atoms" or n > _FEW_UNITS:
            may_switch = sampler == "auto" and n <= _UNITS_PER_NODE * nodes().z.size
            most_alpha = _LARGE_ALPHA if may_switch else float("inf")
            result = run_atoms("dp", data, nodes(), BaseMeasure(*bounds), alpha, effort, most_alpha)
        return result or run_gibbs(data, bounds, alpha, effort)

    if not (isinstance(alpha, str) and alpha == "mle"):
        return run(check_alpha(alpha)).fit
    # A broad prior finds the region of the maximum, and a narrow one around it finds the point.
    broad = run(GammaPrior(shape=0.5, scale=100))
    rough = broad.concentration.most_likely(broad.counts, *_ALPHA_RANGE)
    narrow = run(GammaPrior(shape=3, scale=rough / 3))
    window = max(rough / 5, _ALPHA_RANGE[0]), min(rough * 5, _ALPHA_RANGE[1])
    return run(narrow.concentration.most_likely(narrow.counts, *window)).fit
