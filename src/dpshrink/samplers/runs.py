"""Whole runs of the two samplers, each ending in a `Fit`."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dpshrink.families.data import Data, Support, check_count, check_positive
from dpshrink.numerics.compress import Nodes
from dpshrink.numerics.jit import Ints
from dpshrink.posterior.fit import Fit
from dpshrink.priors.base_measure import BaseMeasure
from dpshrink.priors.concentration import Alpha, Concentration
from dpshrink.priors.mixture import Draws
from dpshrink.samplers.atoms import AtomChain, AtomTarget
from dpshrink.samplers.convergence import CHAINS, Batch, diagnose, pool_moments, run_until_converged, with_advice
from dpshrink.samplers.gibbs import GibbsChain, complete_priors

DEFAULT_MAX_WORK = 60.0
_GIBBS_BATCHES = 20


class Effort(NamedTuple):
    """When the chains stop, and where their randomness comes from."""

    tolerance: float | None
    max_work: float
    rng: np.random.Generator


class Run(NamedTuple):
    fit: Fit
    concentration: Concentration
    counts: Ints  # K in each draw


def check_effort(tolerance: float | None, max_work: float, seed: int) -> Effort:
    tolerance = None if tolerance is None else check_positive("tolerance", tolerance)
    return Effort(tolerance, check_positive("max_work", max_work), np.random.default_rng(check_count("seed", seed, 0)))


def run_atoms(
    method: str, data: Data, nodes: Nodes, base: BaseMeasure, alpha: Alpha, effort: Effort, most_alpha: float = np.inf
) -> Run | None:
    """Run the atom sampler. Give up, and return None, if α turns out to be above `most_alpha`."""
    target = AtomTarget(nodes, base, alpha)
    chains = [AtomChain(target, 2**index, rng) for index, rng in enumerate(effort.rng.spawn(CHAINS))]
    most_atoms = most_alpha * -np.log(target.least_weight)
    result = run_until_converged(
        chains, target.n, effort.tolerance, effort.max_work, lambda kept: kept.sizes.mean() > most_atoms
    )
    if result is None:
        return None
    batches, report = result
    report = with_advice(report | {"sampler": "atoms"}, data.support_diagnostics((base.lower, base.upper)), "max_work")
    if any(chain.is_full for chain in chains):
        report["converged"] = False
        report["warnings"].append("the data need more atoms than the sampler can hold; use fit_smooth_dp or fit_npmle")
    draws = Draws.join([batch.draws for batch in batches])
    fit = Fit(method, data, draws, diagnostics=report, alpha=target.concentration.sample(draws.sizes, effort.rng))
    return Run(fit, target.concentration, draws.sizes)


def run_gibbs(data: Data, support: Support, alpha: Alpha, effort: Effort) -> Run:
    """Run several Gibbs chains until they converge."""
    chains = [GibbsChain(data.z, data.se, support, alpha, rng) for rng in effort.rng.spawn(CHAINS)]
    result = run_until_converged(chains, data.z.size, effort.tolerance, effort.max_work)
    assert result is not None
    batches, report = result
    report = with_advice(report, data.support_diagnostics(support), "max_work")
    return _gibbs_result(data, support, alpha, effort.rng, batches, report)


def run_paper_gibbs(data: Data, support: Support, alpha: Alpha, effort: Effort, burn_in: int, sweeps: int) -> Run:
    """Run one Gibbs chain for a fixed number of sweeps, as the paper does."""
    chain = GibbsChain(data.z, data.se, support, alpha, effort.rng)
    # Batches must be equally long, so the sweeps left over go to the burn-in.
    count = min(_GIBBS_BATCHES, sweeps)
    if discarded := burn_in + sweeps % count:
        chain.run(discarded, 1, [])
    batches = [chain.run(sweeps // count, min(sweeps // count, 100), []) for _ in range(count)]
    report = diagnose([batches], chain.importance, effort.tolerance) | {"sweeps": sweeps - sweeps % count}
    report = with_advice(report, data.support_diagnostics(support), "sweeps")
    return _gibbs_result(data, support, alpha, effort.rng, batches, report)


def _gibbs_result(
    data: Data,
    support: Support,
    alpha: Alpha,
    rng: np.random.Generator,
    batches: list[Batch],
    report: dict,
) -> Run:
    moments = pool_moments(batches)
    every = Draws.join([batch.draws for batch in batches])
    clusters = every.thinned(int(np.clip(100_000 / every.sizes.mean(), 200, 2000)))
    concentration = Concentration.of_partitions(alpha, data.z.size)
    alphas = concentration.sample(clusters.sizes, rng)
    draws = partial(complete_priors, clusters, alphas, support, rng)
    diagnostics = report | {"sampler": "gibbs"}
    fit = Fit("dp", data, draws, mean=moments[0], sd=np.sqrt(moments[1]), diagnostics=diagnostics, alpha=alphas)
    return Run(fit, concentration, every.sizes)
