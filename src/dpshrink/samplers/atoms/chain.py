"""Chains of the atom sampler, as Python runs them."""

from threading import Event

import numpy as np

from dpshrink.families.compress import Nodes
from dpshrink.families.evaluate import evaluate
from dpshrink.numerics.jit import Floats
from dpshrink.numerics.points import lattice
from dpshrink.numerics.single import LEAST_LIKELIHOOD
from dpshrink.priors.base_measure import BaseMeasure
from dpshrink.priors.concentration import Alpha, atom_concentration, least_weight
from dpshrink.priors.mixture import Draws
from dpshrink.samplers.atoms.newton import MOST_COORDINATES, SCORE_ROWS
from dpshrink.samplers.atoms.selection import Seen
from dpshrink.samplers.atoms.state import SPARE, TALLY, Model, State
from dpshrink.samplers.atoms.sweep import Record, run_sweeps, schedule
from dpshrink.samplers.convergence import Batch

SMALL_TABLE = 150  # units; tuned on `speed`
_MOST_LIKELIHOODS = 30_000_000  # atoms × nodes that a chain may hold
_FIRST_CAPACITY = 32  # atoms
_MORE_STARTS = 8  # tuned on `speed` and on separate clusters
_FIRST_KEPT = 0.3  # where a share that is learned starts
_FEW_NODES = 48
# In a first batch, with wide atoms and without, and halved as the nodes double from here. Tuned on `speed`.
_FIRST_SWEEPS, _FIRST_POINT_SWEEPS, _NODES_PER_HALVING = 80, 160, 65
_MOST_RULES = 2048  # nodes at which each draw's rule is kept; so many stand for any number
_LANES = 16  # nodes are padded to a multiple of this, so that vector loops have no slow tail
_CACHE_LINE = 64  # bytes
_CLEAR_CLUMP = 10.0  # a log likelihood ratio
_MOST_LAST_STAGES = 64  # a bound, for priors that would rather leave a row unexplained
_STAGE_SWEEPS, _STAGE_RATIO = 32, 3.0  # at each power of the likelihood, and between powers; tuned on `speed`


class AtomTarget:
    """The posterior of G given `nodes`, with what all its chains share."""

    def __init__(self, nodes: Nodes, base: BaseMeasure, alpha: Alpha) -> None:
        self.base, self.n, self.order = base, round(nodes.weight.sum()), schedule(base)
        self.shape = nodes.family.shape
        self.concentration = atom_concentration(alpha, self.n)
        count = nodes.weight.size
        padded = nodes.family.take(np.arange(count + -count % _LANES) % count)
        self.units, self.kept, seen = padded.units(), 1.0, Seen()
        (z, se, lift), (multiplicity,) = _aligned_zeros(3, len(padded), float), _aligned_zeros(1, len(padded))
        z[:], se[:] = padded.stand_in()
        multiplicity[:count] = nodes.weight
        nearest = z.clip(base.lower, base.upper)
        if (nearest != z).any():
            widest = np.exp(base.log_scale_edges[-1]) if base.wide_share > 0 else 0.0
            best = np.maximum(*(evaluate(self.units, nearest, scale)[0] for scale in (0.0, widest)))
            lift[:] = np.where(nearest == z, 0.0, -best)
        if (cut := nodes.cut) is not None:
            self.units, self.kept = (
                padded.joined(cut.family).units(),
                _FIRST_KEPT if cut.window.kept is None else cut.window.kept,
            )
            seen = Seen(cut.weight, cut.window.low, cut.window.high, float(cut.inside), cut.window.kept is None)
        edges, edge_cdf = _birth_histogram(nearest, se, multiplicity.astype(float), base)
        least = least_weight(alpha, self.n)
        prior = least, float(-np.log(least)), np.empty(0), base, base.heights()
        self._models: dict[tuple[int, float], Model] = {}
        self.origin = self.shape.unlink(z)
        self.unit = np.sqrt(multiplicity) / (se * self.shape.slope(self.origin))
        self._model = Model(z, se, multiplicity, lift, float(self.n), *prior, edges, edge_cdf, padded.cost, seen)

    def model(self, capacity: int = 0, power: float = 1.0) -> Model:
        """The target for up to `capacity` atoms, with the likelihood raised to a `power`."""
        if (capacity, power) not in self._models:
            model, seen = self._model, self._model.seen
            self._models[capacity, power] = model._replace(
                log_v=self.concentration.log_v_below(capacity),
                multiplicity=power * model.multiplicity,
                n=power * model.n,
                seen=seen._replace(weight=power * seen.weight, inside=power * seen.inside),
            )
        return self._models[capacity, power]


class AtomChain:
    """One chain. It starts from `size` points near random nodes, and with wide atoms from one of those and more points.

    Points merge sooner than a wide atom splits.
    """

    has_means = False

    def __init__(self, target: AtomTarget, size: int, rng: np.random.Generator) -> None:
        model, base = target.model(_FIRST_CAPACITY), target.base
        self._target, self._rng = target, rng
        size += _MORE_STARTS * (base.wide_share > 0)
        self._state = state = empty_state(_FIRST_CAPACITY, model.z.size, model.seen.weight.size)
        state.tally["atoms"], state.tally["kept"] = size, target.kept
        self.kept_draws: list[float] = []  # one for each batch
        state.weight[:size] = 1.0
        nodes = rng.integers(model.z.size, size=size)
        # With noise, since a start may last into a saved fit, where it would give a row away.
        state.atom[:size] = rng.normal(model.z[nodes], model.se[nodes]).clip(base.lower, base.upper)
        if base.wide_share > 0:
            state.scale[0] = 0.99 * np.exp(base.log_scale_edges[-1])
        self.importance = np.ones(model.z.size)  # the target's `unit` holds it
        # Where a few points suit the data, their draws are nearly independent, and cheap to keep.
        self.thinning = 1 if base.wide_share == 0 and model.z.size <= _FEW_NODES else 4
        most = _FIRST_SWEEPS if base.wide_share > 0 else _FIRST_POINT_SWEEPS
        self.first_batch = max(most >> (model.z.size // _NODES_PER_HALVING).bit_length(), 32) // 8 * 8
        # In a small table wide atoms mix fast. With points α is barely known, and K wanders far and slowly.
        if target.n < SMALL_TABLE:
            self.first_batch, self.thinning = (48, 2) if base.wide_share else (8192, 4)

    @property
    def is_full(self) -> bool:
        return self._state.tally["atoms"][0] + 2 * SPARE > _MOST_LIKELIHOODS // self._state.density.size

    def warm_up(self, stop: Event) -> float:
        """Let the data in by degrees. Faced with all of them at once, a chain freezes where it starts."""
        stages = int(max(0, np.log(self._target.n / 100) / np.log(_STAGE_RATIO)))
        work = sum(self.run(_STAGE_SWEEPS, 1, stop, _STAGE_RATIO**-stage).work for stage in range(stages, 0, -1))
        for _ in range(_MOST_LAST_STAGES):  # a far outlier counted for little so far, and may have no atom yet
            work += self.run(max(_STAGE_SWEEPS, self.first_batch // 4), 1, stop).work
            if self._state.density.min() > 2 * LEAST_LIKELIHOOD:
                break
        return work

    def run(self, sweeps: int, draws: int, stop: Event, power: float = 1.0) -> Batch:
        target, nodes = self._target, self._state.density.size
        kept, done, work, sums = [], 0, 0.0, np.zeros((2, nodes))
        rules = np.empty((draws, min(nodes, _MOST_RULES)), np.float32)
        while done < sweeps:
            if stop.is_set():
                raise KeyboardInterrupt
            self._make_room()
            capacity = self._state.weight.size
            room = np.empty((3, min(draws, 256) * capacity)), np.zeros(draws + 1, int)
            free = rules[done // (sweeps // draws) :]
            record = Record(*room, sums, free, target.origin, target.unit, np.empty(nodes))
            chain = target.units, target.model(capacity, power), self._state, self._rng, target.order
            done, count, cost = run_sweeps(*chain, done, sweeps, sweeps // draws, not self.is_full, record)
            atoms, weights, scales = record.atoms[:, : record.starts[count]].copy()
            kept.append(Draws(atoms, weights, scales, record.starts[: count + 1], target.shape))
            work += cost
        self.kept_draws.append(float(self._state.tally["kept"][0]))
        sums /= draws
        sums[1] -= sums[0] ** 2
        return Batch(kept[0] if len(kept) == 1 else Draws.join(kept), sums, work, rules=rules)

    def _make_room(self) -> None:
        old, size = self._state, self._state.tally["atoms"][0]
        if size + 2 * SPARE > old.weight.size and not self.is_full:
            nodes = old.density.size
            self._state = new = empty_state(
                min(2 * old.weight.size, _MOST_LIKELIHOODS // nodes), nodes, old.passing.shape[1]
            )
            new.tally[:] = old.tally
            for name in ("weight", "atom", "scale"):
                getattr(new, name)[:size] = getattr(old, name)[:size]


def _birth_histogram(z: Floats, se: Floats, multiplicity: Floats, base: BaseMeasure) -> tuple[Floats, Floats]:
    """Bins about one se wide around the nodes, and their cumulative chances.

    Part of the chance follows H, and part is shared equally. The rest goes to clumps of units, by their Poisson
    likelihood ratio against their surroundings: among thousands of bins, births would hardly ever find them.
    """
    points = lattice(z, np.sqrt(2) * se, 1, z[0]).clip(base.lower, base.upper)
    edges = np.unique(np.append(points, [base.lower, base.upper]))
    totals, bins = np.append(0, np.histogram(z, edges, weights=multiplicity)[0].cumsum()), np.arange(edges.size - 1)

    def around(reach: int) -> tuple[Floats, Floats]:
        first, last = (bins - reach).clip(0), (bins + reach + 1).clip(0, bins.size)
        return totals[last] - totals[first], edges[last] - edges[first]

    (count, width), (wider_count, wider_width) = around(2), around(50)
    expected = wider_count * width / wider_width + 1e-9
    count = np.maximum(count, expected)
    clumps = np.exp(np.minimum(count * np.log(count / expected) - count + expected, _CLEAR_CLUMP))
    chances = 0.2 * np.diff(base.location_cdf(edges)) + 0.4 / bins.size + 0.4 * clumps / clumps.sum()
    return edges, np.append(0, chances.cumsum())


def empty_state(capacity: int, nodes: int, cut_units: int = 0) -> State:
    weight, trial, atom, scale, prior, affinity = np.zeros((6, capacity))
    changed, heavy = np.zeros((2, capacity), int)
    density, trial_density = _aligned_zeros(2, nodes)
    terms, scores, column = (_aligned_zeros(rows, nodes) for rows in (2, SCORE_ROWS, capacity))
    newton = np.zeros(SPARE + 1, int), scores, np.zeros((MOST_COORDINATES,) * 2), np.zeros((3, MOST_COORDINATES))
    by_atom = weight, trial, atom, scale, prior, changed, heavy, affinity, column, np.zeros((capacity, cut_units))
    return State(np.zeros(1, TALLY), *by_atom, density, trial_density, terms, *newton)


def _aligned_zeros(rows: int, columns: int, dtype: type = np.float32) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    buffer: np.ndarray = np.zeros(rows * columns + _LANES, dtype)
    start = -buffer.ctypes.data % _CACHE_LINE // buffer.itemsize
    return buffer[start : start + rows * columns].reshape(rows, columns)
