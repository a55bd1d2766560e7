"""MCMC on G itself over compressed data, at a cost that does not grow with n."""

import numpy as np

from dpshrink.numerics.compress import Nodes
from dpshrink.numerics.jit import Floats, Ints, kernel
from dpshrink.numerics.moments import moments
from dpshrink.priors.base_measure import BaseMeasure
from dpshrink.priors.concentration import Alpha, Concentration, alpha_ceiling
from dpshrink.priors.mixture import Draws
from dpshrink.samplers.atom_moves import birth_or_death, split_or_merge, walk
from dpshrink.samplers.atom_newton import newton
from dpshrink.samplers.atom_state import SPARE, TALLY, Model, State, begin, fill_column, refresh
from dpshrink.samplers.convergence import WORK_PER_CALL, Batch

_MOST_CELLS = 30_000_000  # atoms × nodes that a chain may hold
_LANES = 16  # nodes are padded to a multiple of this, so that vector loops have no slow tail


class AtomTarget:
    """The posterior of G given `nodes`, with what all its chains share."""

    def __init__(self, nodes: Nodes, base: BaseMeasure, alpha: Alpha) -> None:
        self.nodes, self.base, self.n = nodes, base, round(nodes.weight.sum())
        # Atoms lighter than this would draw at most 0.5% of the units that start a cluster of their own.
        self.least_weight = 0.1 / alpha_ceiling(alpha, self.n)
        self.concentration = Concentration.of_atoms(alpha, self.n, self.least_weight)
        self._log_v = np.empty(0)
        padding = (0, -nodes.z.size % _LANES)
        z, se = np.pad(nodes.z, padding, "wrap"), np.pad(nodes.se, padding, "wrap")
        offset = 0.5 * ((z - z.clip(base.lower, base.upper)) / se) ** 2
        z, se, count, offset = _aligned(np.array([z, se, np.pad(nodes.weight, padding), offset]))
        self._model = Model(
            z, se, count, offset, self.n + 0.0, self.least_weight, self._log_v, base, *self._histogram()
        )

    def model(self, capacity: int, heat: float) -> Model:
        """The target for up to `capacity` atoms, with the likelihood raised to the power `heat`."""
        log_v = self._log_v
        while log_v.size < capacity:
            sizes = np.arange(log_v.size, log_v.size + 32)
            more = self.concentration.log_v(sizes) + sizes * np.log(self.base.location_peak())
            self._log_v = log_v = np.concatenate([log_v, more])
        model = self._model._replace(log_v=log_v)
        return model if heat == 1 else model._replace(units=heat * model.units, n=heat * model.n)

    def _histogram(self) -> tuple[Floats, Floats]:
        """Bins about one se wide around the nodes. Most of the mass is shared equally, and the rest follows H."""
        (z, se, _), base = self.nodes, self.base
        width = se.min() * 2 ** np.round(np.log2(se / se.min()))
        lattice = (np.round((z.clip(base.lower, base.upper) - z[0]) / width) + np.array([[-1], [0], [1]])) * width
        edges = np.unique(np.append((z[0] + lattice).clip(base.lower, base.upper), [base.lower, base.upper]))
        return edges, 0.2 * base.location_cdf(edges) + np.linspace(0, 0.8, edges.size)


class AtomChain:
    """One chain. It starts from `size` atoms at random nodes."""

    def __init__(self, target: AtomTarget, size: int, rng: np.random.Generator) -> None:
        self._target, self._rng, nodes = target, rng, target.nodes
        self._padded = target.model(0, 1.0)
        self._state = _empty_state(32, self._padded.z.size)
        self._state.tally["atoms"] = size
        self._state.weight[:size] = 1.0
        self._state.atom[:size] = rng.choice(nodes.z, size).clip(target.base.lower, target.base.upper)
        self._state.scale[:size] = target.base.most_scale if target.base.wide_share else 0.0
        self.importance = self._padded.units / self._padded.se**2
        self.first_batch = int(np.clip(2 ** np.floor(np.log2(32_768 / self._padded.z.size)), 32, 512))
        if target.n < 150:  # wide atoms mix fast here; with points α is barely known, and K wanders far and slowly
            self.first_batch = 256 if target.base.wide_share else 4096

    @property
    def is_full(self) -> bool:
        return self._state.tally["atoms"][0] + 2 * SPARE > _MOST_CELLS // self._state.density.size

    def warm_up(self, stop: list[bool]) -> float:
        """Let the data in by degrees. Faced with all of them at once, a chain freezes where it starts."""
        for heat in 0.5 ** np.arange(max(0, np.log2(self._target.n / 100)) // 1, 0, -1):
            self._advance(32, 1, heat, stop)
        self._advance(max(32, self.first_batch // 4), 1, 1.0, stop)
        return self._take_work()

    def run(self, sweeps: int, draws: int, stop: list[bool]) -> Batch:
        kept, nodes = self._advance(sweeps, draws, 1.0, stop), self._padded
        return Batch(kept, moments(kept, nodes.z, nodes.se), self._take_work() + kept.atoms.size * nodes.z.size)

    def _take_work(self) -> float:
        work, self._state.tally["work"] = self._state.tally["work"][0], 0.0
        return float(work)

    def _advance(self, sweeps: int, draws: int, heat: float, stop: list[bool]) -> Draws:
        kept, done = [], 0
        while done < sweeps:
            if stop:
                raise KeyboardInterrupt
            self._make_room()
            capacity = self._state.weight.size
            record, starts = np.empty((3, min(draws, 256) * capacity)), np.zeros(draws + 1, np.int64)
            model, growing = self._target.model(capacity, heat), not self.is_full
            done, count = _run(model, self._state, self._rng, done, sweeps, sweeps // draws, growing, record, starts)
            atoms, weights, scales = record[:, : starts[count]].copy()
            kept.append(Draws(atoms, weights, scales, starts[: count + 1]))
        return Draws.join(kept)

    def _make_room(self) -> None:
        old, size = self._state, self._state.tally["atoms"][0]
        if size + 2 * SPARE > old.weight.size and not self.is_full:
            self._state = new = _empty_state(
                min(2 * old.weight.size, _MOST_CELLS // old.density.size), old.density.size
            )
            new.tally[:] = old.tally
            new.weight[:size], new.atom[:size], new.scale[:size] = old.weight[:size], old.atom[:size], old.scale[:size]


def _aligned(values: Floats) -> Floats:
    """A copy that starts on a cache line, so that no vector load straddles two."""
    buffer = np.empty(values.size + 8)
    copy = buffer[-buffer.ctypes.data % 64 // 8 :][: values.size].reshape(values.shape)
    copy[...] = values
    return copy


def _empty_state(capacity: int, nodes: int) -> State:
    weight, trial, atom, scale, affinity = np.zeros((5, capacity))
    column, (density, trial_density) = _aligned(np.zeros((capacity, nodes))), _aligned(np.zeros((2, nodes)))
    dimension = 3 * SPARE + 3
    newton_scratch = _aligned(np.zeros((dimension, nodes))), np.zeros((dimension, dimension)), np.zeros((3, dimension))
    tally, block = np.zeros(1, TALLY), np.zeros((2, SPARE + 1), np.int64)
    return State(tally, weight, trial, atom, scale, affinity, column, density, trial_density, block, *newton_scratch)


@kernel
def _run(
    model: Model,
    state: State,
    rng: np.random.Generator,
    done: int,
    sweeps: int,
    thin: int,
    growing: bool,
    record: Floats,
    starts: Ints,
) -> tuple[int, int]:
    """Sweep until done, out of room or out of time. Return the sweeps done and the draws kept."""
    tally, capacity, kept = state.tally[0], state.weight.size, 0
    for k in range(tally.atoms):
        fill_column(model, state, k)
    refresh(model, state)
    deadline = tally.work + WORK_PER_CALL
    while done < sweeps and tally.work < deadline and starts[kept] + capacity <= record.shape[1]:
        newton(model, state, rng)
        for move in range(4):
            walk(model, state, rng)
            birth_or_death(model, state, rng)
            if move % 2:
                split_or_merge(model, state, rng)
        if done % 8 == 0:
            refresh(model, state)
        done += 1
        if done % thin == 0:
            total = begin(state)
            for k in range(tally.atoms):
                at = starts[kept] + k
                record[0, at], record[1, at], record[2, at] = state.atom[k], state.weight[k] / total, state.scale[k]
            starts[kept + 1] = starts[kept] + tally.atoms
            kept += 1
        if growing and tally.atoms + 2 * SPARE > capacity:
            break
    return done, kept
