"""What a whole run of a sampler returns, and that of the atom sampler."""

from typing import Any, NamedTuple

import numpy as np

from dpshrink.families.compress import Nodes
from dpshrink.numerics.jit import Floats, Ints
from dpshrink.priors.base_measure import BaseMeasure
from dpshrink.priors.concentration import Alpha, Concentration, least_weight
from dpshrink.priors.mixture import Deferred, Draws
from dpshrink.samplers.atoms.chain import SMALL_TABLE, AtomChain, AtomTarget
from dpshrink.samplers.convergence import CHAINS, Effort, run_until_converged
from dpshrink.samplers.thinning import balanced

_THINNING_ERROR = 0.1  # the most that thinning adds, as a share of the error; tuned on `speed`
# Tuned on `speed`: with fewer, signs and intervals would vary more between seeds. Few units leave more doubt about G.
_FEWEST_DRAWS, _FEWEST_FOR_SMALL_TABLE = 64, 128


class Run(NamedTuple):
    draws: Draws | Deferred
    report: dict[str, Any]
    alpha: Floats  # in each draw
    concentration: Concentration
    counts: Ints  # of atoms or clusters, in each kept state
    mean: Floats | None = None  # of each unit, where the chain has it with less noise than its draws give
    sd: Floats | None = None
    few: Draws | None = None  # of the draws, which give nearly the same means


def run_atoms(nodes: Nodes, base: BaseMeasure, alpha: Alpha, effort: Effort, most_alpha: float = np.inf) -> Run:
    """Run the atom sampler. It raises `TooManyAtoms` if α turns out to be above `most_alpha`."""
    target = AtomTarget(nodes, base, alpha)
    chains = [AtomChain(target, 2**index, rng) for index, rng in enumerate(effort.rng.spawn(CHAINS))]
    most_atoms = most_alpha * -np.log(least_weight(alpha, target.n))
    batches, report = run_until_converged(chains, target.n, effort, most_atoms)
    report = with_advice(report, "atoms", "max_work")
    if any(chain.is_full for chain in chains):
        report["converged"] = False
        report["warnings"].append("the data need more atoms than the sampler can hold; use fit_smooth_dp or fit_npmle")
    if nodes.cut is not None:
        report["kept"] = float(np.mean([chain.kept_draws[-len(batches) // CHAINS :] for chain in chains]))
    draws = Draws.join([batch.draws for batch in batches])
    spare = min(report["mc_error_target"] - report["mc_error"], _THINNING_ERROR * report["mc_error"])
    fewest = _FEWEST_FOR_SMALL_TABLE if target.n < SMALL_TABLE else _FEWEST_DRAWS
    chosen, added = balanced(np.concatenate([batch.rules for batch in batches]), fewest, spare)
    report["mc_error"] += added
    alphas = target.concentration.sample(draws.sizes, effort.rng)
    return Run(draws, report, alphas, target.concentration, draws.sizes, few=draws.take(chosen).gathered(base.null))


def with_advice(report: dict[str, Any], sampler: str, option: str) -> dict[str, Any]:
    """Say which `option` to raise, if the chains fell short."""
    error, target = report["mc_error"], report["mc_error_target"]
    warning = f"the Monte Carlo error is {error:.3g}, above its target {target:.3g}; raise `{option}`"
    return report | {"sampler": sampler, "warnings": [] if report["converged"] else [warning]}
