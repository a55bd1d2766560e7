"""Run chains in batches until the Monte Carlo error of the posterior means is small."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numpy as np

from dpshrink.numerics.jit import Floats, thread_count
from dpshrink.priors.mixture import Draws

_log = logging.getLogger(__name__)

CHAINS = 4
WORK_UNIT = 1e9  # chains count arithmetic steps; this many take about a second on one current core
WORK_PER_CALL = 0.05 * WORK_UNIT
_FIRST_CHECK = 4  # batches per chain
_MOST_BATCHES = 9
# On large data, chains that have converged go on towards this error for about as long as reading the data takes.
_SMALL_ERROR, _SPARE_WORK_PER_UNIT = 0.2, 2000.0
_MOST_ATOMS = 2_000_000  # kept in all draws together


class Batch(NamedTuple):
    """A stretch of one chain: some of its draws, and the rows of `moments` over all of them."""

    draws: Draws
    moments: Floats
    work: float


class Chain(Protocol):
    importance: Floats  # the weight of each column of a batch's moments: units over se²
    first_batch: int  # sweeps

    def warm_up(self, stop: list[bool]) -> float:
        """Leave the starting point behind, and return the work that it took."""

    def run(self, sweeps: int, draws: int, stop: list[bool]) -> Batch:
        """Make `sweeps` more sweeps and keep `draws` of them. Give up once `stop` has an item."""


def pool_moments(batches: Sequence[Batch]) -> Floats:
    """Combine the moments of equally long batches, by the law of total variance."""
    stacked = np.array([batch.moments for batch in batches])
    pooled = stacked.mean(axis=0)
    pooled[1:] += stacked[:, 0].var(axis=0)
    return pooled


def diagnose(batches: list[list[Batch]], importance: Floats, tolerance: float | None) -> dict[str, Any]:
    """Summarise equally long batches, a list for each chain."""
    means = np.array([[batch.moments[0] for batch in chain] for chain in batches])
    chains, count, _ = means.shape

    def spread(pieces: int) -> float:
        """The summed variance between means of stretches, when each chain is cut into `pieces`."""
        stretches = means[:, count % pieces :].reshape(chains * pieces, count // pieces, -1).mean(axis=1)
        return float(np.sum(importance * stretches.var(axis=0, ddof=1))) if len(stretches) > 1 else 0.0

    variance = float(np.sum(importance * pool_moments([batch for chain in batches for batch in chain])[2]))
    # Batches are precise but blind to slow drift; whole chains are the reverse.
    error = max(spread(count) / (chains * count), spread(1) / chains)
    target = max(0.02, 0.02 * variance) if tolerance is None else tolerance
    halves = spread(2) if count > 1 else 0.0
    within = variance - halves * (1 - 1 / (2 * chains))
    return {
        "converged": error <= target,
        "mc_error": error,
        "mc_error_target": target,
        "rule_variance": variance,
        "ess": variance / error if error > 0 else np.inf,
        "r_hat": float(np.sqrt(1 + halves / within)) if within > 0 else 1.0,
        "chains": chains,
    }


def run_until_converged(
    chains: Sequence[Chain],
    n: int,
    tolerance: float | None,
    max_work: float,
    give_up: Callable[[Draws], bool] | None = None,
) -> tuple[list[Batch], dict[str, Any]] | None:
    """Return the kept batches and their diagnostics, or None if `give_up` objects to a batch's draws.

    When there are many batches, neighbours merge, and the first is dropped as burn-in.
    """
    stop: list[bool] = []
    with ThreadPoolExecutor(min(thread_count(), len(chains))) as pool:
        try:
            work = sum(pool.map(lambda chain: chain.warm_up(stop), chains))
            # Short first batches would only save time on a loose `tolerance`.
            sweeps = chains[0].first_batch if tolerance is None else max(32, chains[0].first_batch // 4)
            draws = min(sweeps, 256)
            spare_work = 0.0 if tolerance else min(_SPARE_WORK_PER_UNIT * n, 2 * WORK_UNIT)
            rounds: list[list[Batch]] = []
            while True:
                rounds.append(list(pool.map(lambda chain, s=sweeps, d=draws: chain.run(s, d, stop), chains)))  # type: ignore[misc]
                work += sum(batch.work for batch in rounds[-1])
                if give_up and any(give_up(batch.draws) for batch in rounds[-1]):
                    return None
                spent = work > max_work * WORK_UNIT
                if len(rounds) < _FIRST_CHECK and not spent:
                    continue
                by_chain = [list(batches) for batches in zip(*rounds, strict=True)]
                report = diagnose(by_chain, chains[0].importance, tolerance)
                _log.info("Monte Carlo error %.3g, aiming at %.3g", report["mc_error"], report["mc_error_target"])
                if spent or (report["converged"] and (report["mc_error"] <= _SMALL_ERROR or work > spare_work)):
                    break
                if len(rounds) > _MOST_BATCHES:
                    atoms = sum(batch.draws.atoms.size for batches in rounds for batch in batches)
                    # Draws that are nearly independent are worth keeping; others only cost time later.
                    if report["ess"] > len(rounds) * len(chains) * draws / 8 and atoms < _MOST_ATOMS / 2:
                        draws *= 2
                    sweeps *= 2
                    rounds = [
                        [_merge(pair, draws) for pair in zip(rounds[at], rounds[at + 1], strict=True)]
                        for at in range(2, len(rounds), 2)
                    ]
        finally:
            stop.append(True)
    report["sweeps"], report["work"] = sweeps * len(rounds), work / WORK_UNIT
    return [batch for batches in by_chain for batch in batches], report


def _merge(pair: Sequence[Batch], draws: int) -> Batch:
    return Batch(Draws.join([batch.draws for batch in pair]).thinned(draws), pool_moments(pair), 0.0)


def with_advice(report: dict[str, Any], support_report: dict[str, Any], option: str) -> dict[str, Any]:
    """Join the reports, and say which `option` to raise if the chains fell short."""
    merged = report | support_report
    if not report["converged"]:
        error, target = report["mc_error"], report["mc_error_target"]
        merged["warnings"].append(
            f"the Monte Carlo error is {error:.3g}, above its target {target:.3g}; raise `{option}`"
        )
    return merged
