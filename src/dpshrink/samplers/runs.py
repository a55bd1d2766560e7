"""Whole runs of the two samplers."""

from threading import Event
from typing import Any, NamedTuple

import numpy as np

from dpshrink.families.compress import Nodes
from dpshrink.numerics.checks import Support
from dpshrink.numerics.jit import Floats, Ints
from dpshrink.priors.base_measure import BaseMeasure
from dpshrink.priors.concentration import Alpha, Concentration, least_weight, partition_concentration
from dpshrink.priors.mixture import Draws
from dpshrink.samplers.atoms.chain import AtomChain, AtomTarget
from dpshrink.samplers.convergence import CHAINS, Batch, Effort, diagnose, pool_moments, run_until_converged
from dpshrink.samplers.gibbs import Clusters, GibbsChain

_GIBBS_BATCHES = 20


class Run(NamedTuple):
    draws: Draws | Clusters
    report: dict[str, Any]
    alpha: Floats  # in each draw
    concentration: Concentration
    counts: Ints  # of atoms or clusters, in each kept state
    mean: Floats | None = None  # of each unit, where the chain has it with less noise than its draws give
    sd: Floats | None = None


def run_atoms(nodes: Nodes, base: BaseMeasure, alpha: Alpha, effort: Effort, most_alpha: float = np.inf) -> Run:
    """Run the atom sampler. It raises `TooManyAtoms` if α turns out to be above `most_alpha`."""
    target = AtomTarget(nodes, base, alpha)
    chains = [AtomChain(target, 2**index, rng) for index, rng in enumerate(effort.rng.spawn(CHAINS))]
    most_atoms = most_alpha * -np.log(least_weight(alpha, target.n))
    batches, report = run_until_converged(chains, target.n, effort, most_atoms)
    report = _with_advice(report, "atoms", "max_work")
    if any(chain.is_full for chain in chains):
        report["converged"] = False
        report["warnings"].append("the data need more atoms than the sampler can hold; use fit_smooth_dp or fit_npmle")
    draws = Draws.join([batch.draws for batch in batches])
    return Run(draws, report, target.concentration.sample(draws.sizes, effort.rng), target.concentration, draws.sizes)


def run_gibbs(z: Floats, se: Floats, support: Support, alpha: Alpha, effort: Effort) -> Run:
    """Run several Gibbs chains until they converge."""
    chains = [GibbsChain(z, se, support, alpha, rng) for rng in effort.rng.spawn(CHAINS)]
    batches, report = run_until_converged(chains, z.size, effort)
    return _gibbs_run(batches, _with_advice(report, "gibbs", "max_work"), support, alpha, effort.rng)


def run_paper_gibbs(
    z: Floats, se: Floats, support: Support, alpha: Alpha, effort: Effort, burn_in: int, sweeps: int
) -> Run:
    """Run one Gibbs chain for a fixed number of sweeps, as the paper does."""
    chain, never = GibbsChain(z, se, support, alpha, effort.rng), Event()
    # Batches must be equally long, so the sweeps left over go to the burn-in.
    count = min(_GIBBS_BATCHES, sweeps)
    if discarded := burn_in + sweeps % count:
        chain.run(discarded, 1, never)
    batches = [chain.run(sweeps // count, min(sweeps // count, 100), never) for _ in range(count)]
    report = diagnose([batches], chain.importance, effort.tolerance) | {"sweeps": sweeps - sweeps % count}
    return _gibbs_run(batches, _with_advice(report, "gibbs", "sweeps"), support, alpha, effort.rng)


def _gibbs_run(
    batches: list[Batch], report: dict[str, Any], support: Support, alpha: Alpha, rng: np.random.Generator
) -> Run:
    mean, _, variance = pool_moments(batches)
    every = Draws.join([batch.draws for batch in batches])
    clusters = every.thinned(int(np.clip(100_000 / every.sizes.mean(), 200, 2000)))
    concentration = partition_concentration(alpha, mean.size)
    alphas = concentration.sample(clusters.sizes, rng)
    draws = Clusters(clusters, alphas, support, int(rng.integers(2**63)))
    return Run(draws, report, alphas, concentration, every.sizes, mean, np.sqrt(variance))


def _with_advice(report: dict[str, Any], sampler: str, option: str) -> dict[str, Any]:
    """Say which `option` to raise, if the chains fell short."""
    error, target = report["mc_error"], report["mc_error_target"]
    warning = f"the Monte Carlo error is {error:.3g}, above its target {target:.3g}; raise `{option}`"
    return report | {"sampler": sampler, "warnings": [] if report["converged"] else [warning]}
