"""Whole runs of the Gibbs sampler."""

from threading import Event
from typing import Any

import numpy as np

from dpshrink.numerics.checks import Support
from dpshrink.numerics.jit import Floats
from dpshrink.priors.concentration import Alpha, partition_concentration
from dpshrink.priors.mixture import Draws
from dpshrink.samplers.convergence import CHAINS, Batch, Effort, diagnose, pool_moments, run_until_converged
from dpshrink.samplers.gibbs import Clusters, GibbsChain
from dpshrink.samplers.runs import Run, with_advice

_BATCHES = 20


def run_gibbs(z: Floats, se: Floats, support: Support, alpha: Alpha, effort: Effort) -> Run:
    """Run several Gibbs chains until they converge."""
    chains = [GibbsChain(z, se, support, alpha, rng) for rng in effort.rng.spawn(CHAINS)]
    batches, report = run_until_converged(chains, z.size, effort)
    return _gibbs_run(batches, with_advice(report, "gibbs", "max_work"), support, alpha, effort.rng)


def run_paper_gibbs(
    z: Floats, se: Floats, support: Support, alpha: Alpha, effort: Effort, burn_in: int, sweeps: int
) -> Run:
    """Run one Gibbs chain for a fixed number of sweeps, as the paper does."""
    chain, never = GibbsChain(z, se, support, alpha, effort.rng), Event()
    # Batches must be equally long, so the sweeps left over go to the burn-in.
    count = min(_BATCHES, sweeps)
    if discarded := burn_in + sweeps % count:
        chain.run(discarded, 1, never)
    batches = [chain.run(sweeps // count, min(sweeps // count, 100), never) for _ in range(count)]
    report = diagnose([batches], chain.importance, effort.tolerance) | {"sweeps": sweeps - sweeps % count}
    return _gibbs_run(batches, with_advice(report, "gibbs", "sweeps"), support, alpha, effort.rng)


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
