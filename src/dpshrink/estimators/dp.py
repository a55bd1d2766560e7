"""The paper's estimator: the posterior mean under a Dirichlet-process prior on G."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.estimators.assemble import Choice, assemble
from dpshrink.estimators.outcome import Outcome, with_support
from dpshrink.families.compress import Nodes, compress
from dpshrink.families.data import Observations, check_data
from dpshrink.families.extent import Extent, measure
from dpshrink.families.family import Family
from dpshrink.numerics.checks import Support, check_choice, check_count, check_support
from dpshrink.posterior.fit import Fit
from dpshrink.priors.base_measure import BaseMeasure
from dpshrink.priors.concentration import PAPER_ALPHA, Alpha, GammaPrior, check_alpha
from dpshrink.samplers.convergence import DEFAULT_MAX_WORK, Effort, TooManyAtoms, check_effort
from dpshrink.samplers.gibbs_runs import run_gibbs, run_paper_gibbs
from dpshrink.samplers.runs import Run, run_atoms
from dpshrink.summaries.calibration import PAPER_DP, Resolution
from dpshrink.summaries.learned import Learned

_FEW_UNITS = 150  # up to here, a sweep over the units costs less than one over the atoms
_LARGE_ALPHA = 12.0  # from here, single births mix more slowly than allocations do...
_UNITS_PER_NODE = 60  # ...unless the data compress this well
_ALPHA_RANGE = (1e-3, 1e3)
_REMOTE, _MOST_REMOTE = 100.0, 100  # units this many spreads from the centre, if they are few, are set apart


def fit_dp(
    z: Observations,
    se: ArrayLike = 1.0,
    *,
    df: ArrayLike | None = None,
    moderated: bool = False,
    covariates: Any = None,
    se_dependence: Literal["auto", "on", "off"] = "auto",
    selection: Choice = "auto",
    support: tuple[float, float] | None = None,
    alpha: GammaPrior | float | Literal["mle"] | dict[str, float] = PAPER_ALPHA,
    sampler: Literal["auto", "gibbs", "atoms"] = "auto",
    calibrate: bool = True,
    seed: int = 0,
    tolerance: float | None = None,
    max_work: float = DEFAULT_MAX_WORK,
    burn_in: int = 2000,
    sweeps: int = 10000,
) -> Fit:
    """Estimate μ from z_i ~ N(μ_i, se_i²), μ_i ~ G, G ~ DP(α, Uniform(support)).

    Parameters
    ----------
    z, se, df, moderated, covariates, se_dependence, selection : the data, as for `fit_smooth_dp`.
    support : the range of the means. By default it follows the data.
    alpha : a prior on α, a fixed value, or "mle" for the value of highest marginal likelihood.
    sampler : "gibbs" is the paper's single chain of `burn_in` + `sweeps` sweeps. "atoms" costs the same at
        any n. "auto" chooses. Both of these run four chains until they reach `tolerance`.
    calibrate : whether sds, intervals and signs allow for the resolution of the data. False gives the paper's own.
        The means are the same either way.
    tolerance : the Monte Carlo error to reach, Σ (error_i / se_i)². By default 0.02, or 2% of the summed
        posterior variance of the Bayes rule if that is larger.
    max_work : the cap on work. One unit takes about a CPU second, and is counted, not timed.

    References
    ----------
    Ignatiadis and Kankanala (2026), Compound decisions and empirical Bayes via Bayesian nonparametrics.
    """
    check_choice("sampler", sampler, ("auto", "gibbs", "atoms"))
    settings = _Settings(
        None if support is None else check_support(support),
        None if isinstance(alpha, str) and alpha == "mle" else check_alpha(alpha),
        sampler,
        calibrate,
        check_effort(tolerance, max_work, seed),
        check_count("burn_in", burn_in, 0),
        check_count("sweeps", sweeps, 2),
    )
    data = check_data(z, se, df, covariates, moderated=moderated)
    if sampler == "gibbs" and selection == "auto":  # the paper's own sampler takes the table as whole
        selection = "off"
    return assemble("dp", settings.learn, data, se_dependence, selection, support is None, seed)


@dataclass(frozen=True)
class _Settings:
    support: Support | None
    alpha: Alpha | None  # None for the most likely
    sampler: str
    calibrate: bool
    effort: Effort
    burn_in: int
    sweeps: int

    def learn(self, family: Family) -> Outcome:
        nodes = compress(family)
        extent = measure(nodes)
        if self.support is None and (remote := _remote_units(family, extent)) is not None:
            return _with_own_atoms(self.learn(family.take(~remote)), family, remote)
        support = self.support or extent.support

        def run(alpha: Alpha) -> Run:
            return self._run(family, nodes, support, alpha)

        result = run(self.alpha or _most_likely_alpha(run))
        learned = Learned(result.draws, Resolution.of(extent, PAPER_DP if self.calibrate else None), few=result.few)
        sd = None if self.calibrate else result.sd
        return Outcome(learned, with_support(result.report, nodes, support), result.alpha, result.mean, sd)

    def _run(self, family: Family, nodes: Nodes, support: Support, alpha: Alpha) -> Run:
        is_normal, n = family.is_normal and nodes.cut is None, len(family)
        if self.sampler == "gibbs":
            if not is_normal:
                raise ValueError("sampler='gibbs' is for whole tables of estimates with known se; leave `sampler` out")
            return run_paper_gibbs(*family.stand_in(), support, alpha, self.effort, self.burn_in, self.sweeps)
        compresses_well = n > max(_FEW_UNITS, _UNITS_PER_NODE * nodes.weight.size)
        if self.sampler == "atoms" or compresses_well or not is_normal:
            return run_atoms(nodes, BaseMeasure(*support), alpha, self.effort)
        if n > _FEW_UNITS:
            with suppress(TooManyAtoms):
                return run_atoms(nodes, BaseMeasure(*support), alpha, self.effort, _LARGE_ALPHA)
        return run_gibbs(*family.stand_in(), support, alpha, self.effort)


def _most_likely_alpha(run: Callable[[Alpha], Run]) -> float:
    """A broad prior finds the region of the maximum, and a narrow one around it finds the point."""
    broad = run(GammaPrior(shape=0.5, scale=100))
    rough = broad.concentration.most_likely(broad.counts, *_ALPHA_RANGE)
    narrow = run(GammaPrior(shape=3, scale=rough / 3))
    window = max(rough / 5, _ALPHA_RANGE[0]), min(rough * 5, _ALPHA_RANGE[1])
    return narrow.concentration.most_likely(narrow.counts, *window)


def _remote_units(family: Family, extent: Extent) -> np.ndarray | None:
    """A uniform H that reached these few units would make every new cluster among the others most unlikely."""
    limit = _REMOTE * max(extent.spread, extent.typical_se)
    if max(extent.support[1] - extent.centre, extent.centre - extent.support[0]) <= limit:
        return None
    low, high = family.reach(18.0)
    remote = (low > extent.centre + limit) | (high < extent.centre - limit)
    return remote if 0 < remote.sum() <= _MOST_REMOTE else None


def _with_own_atoms(outcome: Outcome, family: Family, remote: np.ndarray) -> Outcome:
    """Give each remote unit an atom so wide that it keeps its estimate and its se."""
    z, se = family.take(remote).stand_in()
    learned, own = outcome.learned, (z, 1 / len(family), np.minimum(10 * se, family.largest_scale))
    learned = replace(learned, estimate=learned.for_means.plus(*own), few=learned.few and learned.few.plus(*own))
    return Outcome(learned, outcome.diagnostics, outcome.alpha)
