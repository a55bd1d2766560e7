"""The paper's sampler: Algorithm 2 of Neal (2000), with the update of α of Escobar and West (1995)."""

from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np

from dpshrink.numerics.checks import Support
from dpshrink.numerics.jit import Floats, Ints, helper, kernel
from dpshrink.numerics.truncated_normal import truncated_draw, truncated_moments
from dpshrink.numerics.vectormath import exp
from dpshrink.priors.concentration import Alpha, GammaPrior
from dpshrink.priors.mixture import Draws
from dpshrink.samplers.convergence import WORK_PER_CALL, Batch

_BLOCK = 128  # units whose likelihoods are tabulated at a time
_LEAST_ALPHA = 1e-200  # draws from the paper's prior underflow


class _Model(NamedTuple):
    z: Floats
    se: Floats
    precision: Floats
    nearest: Floats  # the point of the support nearest z; likelihoods are relative to it, moments about it
    alone: Floats  # rows: marginal likelihood, first and second moment of a unit in a cluster of its own
    lower: float
    upper: float
    shape: float  # 0 for a fixed α
    rate: float


class _State(NamedTuple):
    label: Ints
    size: Floats  # of each slot; an empty one is free
    atom: Floats
    slots: Ints  # one number: the slots in use
    alpha: Floats  # one number
    likelihood: Floats  # slots × block
    scratch: Floats


class GibbsChain:
    """One chain over the allocations of all units."""

    has_means, thinning = True, 1

    def __init__(self, z: Floats, se: Floats, support: Support, alpha: Alpha, rng: np.random.Generator) -> None:
        lower, upper = support
        z, se = z.copy(), se.copy()  # contiguous and writable, so that one compiled version serves
        nearest = z.clip(lower, upper)
        mass, mean, variance = truncated_moments(z, se, lower, upper)
        alone = np.array([mass / (upper - lower), mean - nearest, variance + (mean - nearest) ** 2])
        if isinstance(alpha, GammaPrior):
            shape, rate, start = float(alpha.shape), 1 / alpha.scale, 10 ** rng.uniform(-1, 2)
        else:
            shape, rate, start = 0.0, 0.0, alpha
        self._model = _Model(z, se, se**-2, nearest, alone, lower, upper, shape, rate)
        size, atom = np.zeros((2, z.size + 1))
        size[0], atom[0] = z.size, rng.choice(nearest)
        label, slots = np.zeros(z.size, np.int64), np.ones(1, np.int64)
        # Only the rows in use are ever touched, but the whole table must fit in the address space.
        table = np.empty((min(z.size + 1, 1 << 17), _BLOCK))
        self._state = _State(label, size, atom, slots, np.array([start]), table, np.empty((3, z.size + 1)))
        self._rng = rng
        self.importance = self._model.precision
        self.first_batch = int(np.clip(2 ** np.floor(np.log2(40_000 / z.size)), 32, 2048))

    def warm_up(self, stop: Event) -> float:
        return self.run(2 * self.first_batch, 1, stop).work

    def run(self, sweeps: int, draws: int, stop: Event) -> Batch:
        """The draws hold each cluster's atom, and its size for a weight."""
        model, state = self._model, self._state
        sums, kept, done, work = np.zeros((3, model.z.size)), [], 0, 0.0
        while done < sweeps:
            if stop.is_set():
                raise KeyboardInterrupt
            room = model.z.size + 32_768
            atoms, sizes, starts = np.empty(room), np.empty(room), np.zeros(draws + 1, np.int64)
            done, count, cost = _run(model, state, self._rng, done, sweeps, draws, sums, atoms, sizes, starts)
            used = starts[count]
            kept.append(Draws(atoms[:used].copy(), sizes[:used].copy(), np.zeros(used), starts[: count + 1]))
            work += cost
        sums /= sweeps
        sums[1:] = np.maximum(sums[1:] - sums[0] ** 2, 0.0)
        sums[0] += model.nearest
        return Batch(Draws.join(kept), sums, work)


@dataclass(frozen=True)
class Clusters:
    """What the Gibbs sampler keeps. The draws of G follow from it, when they are needed."""

    clusters: Draws
    alpha: Floats
    support: Support
    seed: int

    def draws(self) -> Draws:
        """Draw G given the clusters: Dirichlet weights on their atoms, and the rest by breaking sticks."""
        clusters, rng = self.clusters, np.random.default_rng(self.seed)
        n = clusters.weights[: clusters.starts[1]].sum()
        parts = []
        for begin, end, concentration in zip(clusters.starts, clusters.starts[1:], self.alpha, strict=False):
            rest = rng.gamma(concentration)
            # Each stick takes a share near 1/α. The last takes what is left: about a hundredth of a unit.
            count = min(int(1 + concentration * np.log1p(100 * rest)), int(1000 + 20 * n)) if rest > 1e-4 else 0
            shares = rng.beta(1, concentration, count)
            shares[-1:] = 1.0
            left = np.cumprod(np.concatenate([[rest], 1 - shares]))[:count]
            weights = np.concatenate([rng.gamma(clusters.weights[begin:end]), left * shares]).clip(1e-30)
            atoms = np.concatenate([clusters.atoms[begin:end], rng.uniform(*self.support, count)])
            parts.append(Draws(atoms, weights / weights.sum(), np.zeros(atoms.size), np.array([0, atoms.size])))
        return Draws.join(parts)


@kernel
def _run(
    model: _Model,
    state: _State,
    rng: np.random.Generator,
    done: int,
    sweeps: int,
    draws: int,
    sums: Floats,
    atoms: Floats,
    sizes: Floats,
    starts: Ints,
) -> tuple[int, int, float]:
    """Sweep until done, out of room or out of time. Return the sweeps done, the draws kept and the work."""
    n, kept, work = model.z.size, 0, 0.0
    while done < sweeps and work < WORK_PER_CALL and starts[kept] + n <= atoms.size:
        for begin in range(0, n, _BLOCK):
            _allocate(model, state, rng, begin, min(begin + _BLOCK, n), sums)
        clusters = _draw_atoms(model, state, rng)
        if model.shape > 0.0:
            state.alpha[0] = _draw_alpha(model, rng, state.alpha[0], clusters)
        work += n * (6.0 + 1.3 * clusters)
        done += 1
        if done * draws // sweeps > (done - 1) * draws // sweeps:
            for k in range(clusters):
                atoms[starts[kept] + k], sizes[starts[kept] + k] = state.atom[k], state.size[k]
            starts[kept + 1] = starts[kept] + clusters
            kept += 1
    return done, kept, work


@helper
def _tabulate(model: _Model, state: _State, slot: int, begin: int, end: int) -> None:
    z, precision, nearest = model.z[begin:end], model.precision[begin:end], model.nearest[begin:end]
    atom, row = state.atom[slot], state.likelihood[slot]
    for i in range(z.size):
        row[i] = exp(0.5 * precision[i] * (atom - nearest[i]) * (2.0 * z[i] - atom - nearest[i]))


@helper
def _allocate(model: _Model, state: _State, rng: np.random.Generator, begin: int, end: int, sums: Floats) -> None:
    """Unit i joins cluster k with odds n_k φ(z_i − θ_k), not counting itself, or a new one with odds α f_H(z_i).

    `sums` gains the moments of μ_i under these odds, which vary far less than the draw does.
    """
    size, atom, table, cumulative = state.size, state.atom, state.likelihood, state.scratch[0]
    slots, alpha = np.uint64(state.slots[0]), state.alpha[0]
    for k in range(slots):
        _tabulate(model, state, int(k), begin, end)
    for i in range(np.uint64(begin), np.uint64(end)):
        own, column, origin = np.uint64(state.label[i]), i - np.uint64(begin), model.nearest[i]
        total = first = second = 0.0
        for k in range(slots):
            odds = (size[k] - (1.0 if k == own else 0.0)) * table[k, column]
            total += odds
            cumulative[k] = total
            first += odds * (atom[k] - origin)
            second += odds * (atom[k] - origin) ** 2
        fresh = alpha * model.alone[0, i]
        share = 1.0 / (total + fresh)
        mean = (first + fresh * model.alone[1, i]) * share
        sums[0, i] += mean
        sums[1, i] += mean * mean
        sums[2, i] += (second + fresh * model.alone[2, i]) * share

        point, chosen = rng.random() * (total + fresh), np.uint64(0)
        for k in range(slots):
            chosen += np.uint64(cumulative[k] <= point)
        if chosen != own:
            size[own] -= 1.0
            if chosen == slots:
                chosen = np.uint64(_open_cluster(model, state, rng, int(i), begin, end))
                slots = np.uint64(state.slots[0])
            size[chosen] += 1.0
            state.label[i] = chosen


@helper
def _open_cluster(model: _Model, state: _State, rng: np.random.Generator, unit: int, begin: int, end: int) -> int:
    slot = 0
    while state.size[slot] > 0.0:
        slot += 1
    if slot == len(state.likelihood):
        raise MemoryError("the Gibbs sampler holds at most 131,072 clusters; use fit_smooth_dp for these data")
    state.slots[0] = max(state.slots[0], slot + 1)
    state.atom[slot] = truncated_draw(rng, model.z[unit], model.se[unit], model.lower, model.upper)
    _tabulate(model, state, slot, begin, end)
    return slot


@helper
def _draw_atoms(model: _Model, state: _State, rng: np.random.Generator) -> int:
    """Close the gaps between slots, and draw each atom from the truncated normal of its cluster's mean."""
    precision, pull, moved_to = state.scratch[0], state.scratch[1], state.scratch[2]
    clusters = 0
    for k in range(state.slots[0]):
        size, state.size[k] = state.size[k], 0.0
        moved_to[k], precision[k], pull[k] = clusters, 0.0, 0.0
        state.size[clusters] = size
        clusters += size > 0.0
    if clusters < state.slots[0]:
        for i in range(model.z.size):
            state.label[i] = moved_to[np.uint64(state.label[i])]
    state.slots[0] = clusters
    _total_by_cluster(model, state, clusters, precision, pull)
    for k in range(clusters):
        state.atom[k] = truncated_draw(rng, pull[k] / precision[k], precision[k] ** -0.5, model.lower, model.upper)
    return clusters


@helper
def _total_by_cluster(model: _Model, state: _State, clusters: int, precision: Floats, pull: Floats) -> None:
    if clusters > 8:
        for i in range(model.z.size):
            precision[np.uint64(state.label[i])] += model.precision[i]
            pull[np.uint64(state.label[i])] += model.precision[i] * model.z[i]
        return
    for k in range(clusters):  # with few clusters, a vectorised pass for each beats one that waits on memory
        total = weighted = 0.0
        for i in range(model.z.size):
            inside = model.precision[i] * (state.label[i] == k)
            total, weighted = total + inside, weighted + inside * model.z[i]
        precision[k], pull[k] = total, weighted


@helper
def _draw_alpha(model: _Model, rng: np.random.Generator, alpha: float, clusters: int) -> float:
    """Given η ~ Beta(α + 1, n), α is a mixture of two gammas of rate b − log η."""
    n = model.z.size
    rate = model.rate + np.log1p(rng.standard_gamma(float(n)) / rng.standard_gamma(alpha + 1.0))
    shape = model.shape + clusters - 1.0
    if rng.random() * (shape + n * rate) < shape:
        shape += 1.0
    return max(rng.standard_gamma(shape) / rate, _LEAST_ALPHA)
