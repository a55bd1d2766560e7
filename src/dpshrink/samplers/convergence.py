"""Run chains in batches until the Monte Carlo error of the posterior means is small."""

import logging
from collections.abc import Sequence
from operator import methodcaller
from threading import Event
from typing import Any, NamedTuple, Protocol

import numpy as np

from dpshrink.numerics.checks import check_count, check_positive
from dpshrink.numerics.jit import Floats, Singles
from dpshrink.numerics.threads import thread_map
from dpshrink.priors.mixture import Draws

_log = logging.getLogger(__name__)

CHAINS = 4
DEFAULT_MAX_WORK = 60.0
WORK_UNIT = 1e9  # chains count arithmetic steps; this many take about a second on one current core
WORK_PER_CALL = 0.05 * WORK_UNIT
_TOLERANCE = 0.02  # by default: this much error, or this share of the rule's variance if that is more
_FIRST_CHECK = 4  # batches per chain
_MOST_BATCHES = 9
_MOST_FIRST_DRAWS = 256  # kept of a batch
# On large data, chains that have converged go on towards this error for about as long as reading the data takes.
_SMALL_ERROR, _SPARE_WORK_PER_UNIT = 0.2, 2000.0
_LARGE, _ERROR_PER_UNIT = 10_000, 1e-5  # beyond so many units, this error in each (0.003 se) is of no use to remove
_MOST_ATOMS = 2_000_000  # kept in all draws together


class Effort(NamedTuple):
    """When the chains stop, and where their randomness comes from."""

    tolerance: float | None
    max_work: float
    rng: np.random.Generator


def check_effort(tolerance: float | None, max_work: float, seed: int) -> Effort:
    tolerance = None if tolerance is None else check_positive("tolerance", tolerance)
    return Effort(tolerance, check_positive("max_work", max_work), np.random.default_rng(check_count("seed", seed, 0)))


class Batch(NamedTuple):
    """A stretch of one chain."""

    draws: Draws
    moments: Floats  # rows: the mean and variance of the Bayes rule δ_G, and any further variances
    work: float
    dropped: float = 0.0  # if the final means come from `draws`: the share of the draws in `moments` that it has lost
    rules: Singles | None = None  # in that case, the Bayes rule of each of the `draws`, in rows


class Chain(Protocol):
    importance: Floats  # what turns the square of each column of a batch's moments into an error, in units / se²
    first_batch: int  # sweeps
    has_means: bool  # whether its moments are the final ones of every unit
    thinning: int  # sweeps for each draw that is kept at first

    def warm_up(self, stop: Event) -> float:
        """Leave the starting point behind, and return the work that it took."""

    def run(self, sweeps: int, draws: int, stop: Event) -> Batch:
        """Make `sweeps` more sweeps and keep `draws` of them. Give up once `stop` is set."""


class TooManyAtoms(Exception):
    """The draws hold more atoms than the caller wanted to allow."""


def pool_moments(batches: Sequence[Batch]) -> Floats:
    """Combine the moments of equally long batches, by the law of total variance."""
    stacked = np.array([batch.moments for batch in batches])
    pooled = stacked.mean(axis=0)
    pooled[1:] += stacked[:, 0].var(axis=0)
    return pooled


def diagnose(
    batches: list[list[Batch]], importance: Floats, tolerance: float | None, unnoticed: float = 0.0
) -> dict[str, Any]:
    """Summarise equally long batches, a list for each chain. By default, an `unnoticed` error is allowed."""
    moments = np.array([[batch.moments[:2] for batch in chain] for chain in batches])
    chains, count, _, _ = moments.shape
    means = (moments[:, :, 0] - moments[0, 0, 0]) * np.sqrt(importance)

    def spread(pieces: int) -> float:
        """The summed variance between means of stretches, when each chain is cut into `pieces`."""
        size, stretches = count // pieces, chains * pieces
        sums = means[:, count % pieces :].reshape(stretches, size, -1).sum(axis=1)
        sums -= sums.sum(axis=0) / stretches
        return float(np.vdot(sums, sums)) / (size**2 * max(stretches - 1, 1))

    between = spread(count)
    variance = float(np.sum(moments[:, :, 1] @ importance) + between * (chains * count - 1)) / (chains * count)
    # Batches are precise but blind to slow drift; whole chains are the reverse.
    error = max(between / (chains * count), spread(1) / chains)
    if batches[0][0].dropped:
        error += variance * batches[0][0].dropped / (chains * count * len(batches[0][0].draws))
    target = max(_TOLERANCE * max(1.0, variance), unnoticed) if tolerance is None else tolerance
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
    chains: Sequence[Chain], n: int, effort: Effort, most_atoms: float = np.inf
) -> tuple[list[Batch], dict[str, Any]]:
    """Return the kept batches and their diagnostics.

    When there are many batches, neighbours merge, and the first is dropped as burn-in.
    """
    sweeps, spare_work = chains[0].first_batch, min(_SPARE_WORK_PER_UNIT * n, 2 * WORK_UNIT)
    if effort.tolerance is not None:  # short first batches would only save time on a loose tolerance
        sweeps, spare_work = max(32, sweeps // 4), 0.0
    draws, stop = min(sweeps // chains[0].thinning, _MOST_FIRST_DRAWS), Event()
    rounds: list[list[Batch]] = []
    unnoticed = _ERROR_PER_UNIT * n * (n > _LARGE)
    enough = max(_SMALL_ERROR, unnoticed)
    with thread_map(len(chains)) as each:
        try:
            work = sum(each(methodcaller("warm_up", stop), chains))
            while True:
                rounds.append(list(each(methodcaller("run", sweeps, draws, stop), chains)))
                work += sum(batch.work for batch in rounds[-1])
                if any(batch.draws.atoms.size > most_atoms * len(batch.draws) for batch in rounds[-1]):
                    raise TooManyAtoms
                spent = work > effort.max_work * WORK_UNIT
                if len(rounds) < _FIRST_CHECK and not spent:
                    continue
                by_chain = [list(batches) for batches in zip(*rounds, strict=True)]
                report = diagnose(by_chain, chains[0].importance, effort.tolerance, unnoticed)
                _log.info("Monte Carlo error %.3g, aiming at %.3g", report["mc_error"], report["mc_error_target"])
                if spent or (report["converged"] and (report["mc_error"] <= enough or work > spare_work)):
                    break
                if len(rounds) > _MOST_BATCHES:
                    sweeps *= 2
                    rounds, draws = _merge_neighbours(rounds, draws, report["ess"], chains[0].has_means)
        finally:
            stop.set()
    report |= {"sweeps": sweeps * len(rounds), "work": work / WORK_UNIT}
    return [batch for batches in by_chain for batch in batches], report


def _merge_neighbours(
    rounds: list[list[Batch]], draws: int, ess: float, has_means: bool
) -> tuple[list[list[Batch]], int]:
    """Return rounds of batches twice as long, without the first, and the number of draws in each batch."""
    every = [batch for batches in rounds for batch in batches]
    # Draws that are nearly independent are worth keeping; others only cost time later.
    if ess > len(every) * draws / 8 and sum(batch.draws.atoms.size for batch in every) < _MOST_ATOMS / 2:
        draws *= 2

    def merge(*pair: Batch) -> Batch:
        joined = Draws.join([batch.draws for batch in pair])
        dropped = 0.0 if has_means else 1 - (1 - pair[0].dropped) * min(draws / len(joined), 1)
        kept = joined.evenly(draws)
        rules = None if has_means else np.concatenate([batch.rules for batch in pair])[kept]
        return Batch(joined.take(kept), pool_moments(pair), 0.0, dropped, rules)

    return [list(map(merge, rounds[at], rounds[at + 1])) for at in range(2, len(rounds), 2)], draws
