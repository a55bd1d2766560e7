"""The atom sampler's target and state, and the Metropolis-Hastings test that all its moves share.

The target is V(K) Π_k h(θ_k, τ_k) Π_m f_G(z_m)^W_m, over unordered atoms and in the coordinates (log w, θ, log τ).
Only the ratios of the weights matter, and each must exceed ε of their sum.

A move builds a *trial*: it sets the weights of some atoms, to 0 for those that it removes, and adds new atoms.
Light atoms matter little, and births and deaths renew them fast. So the other moves choose among the J *heavy* ones,
which exceed a share of the weight that each sweep draws afresh.

Arrays by node are in single precision. A trial is judged by its ratio to the current density, so no digits cancel.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np

from dpshrink.families.family import Units
from dpshrink.numerics.jit import Floats, Ints, Singles, helper
from dpshrink.numerics.single import LEAST_LIKELIHOOD, log_quotient, scaled_exp, single
from dpshrink.priors.base_measure import BaseMeasure, Heights, atom_density
from dpshrink.samplers.atoms.selection import Seen, log_correction

SPARE = 5  # slots, and so the most atoms that one move replaces
_CANCELLED = single(0.01)  # derived: a density that a subtraction cuts to this share keeps five digits
TALLY = np.dtype(
    [
        ("atoms", np.int64),
        ("slots", np.int64),  # the atoms and the trial's new ones
        ("changes", np.int64),  # the slots whose weight the trial has set
        ("heavy", np.int64),
        ("heavy_share", float),
        ("total", float),  # of the weights
        ("correction", float),  # for a selection, as is the next
        ("kept", float),
    ],
    align=True,
)


class Model(NamedTuple):
    z: Floats  # the nodes' normal stand-ins, which shape the proposals
    se: Floats
    multiplicity: Singles  # W: the units that each node stands for
    lift: Floats  # keeps the likelihood of a node outside the support from underflowing
    n: float  # ΣW
    least_weight: float  # ε
    log_range: float  # log(1/ε)
    log_v: Floats  # by K
    base: BaseMeasure
    heights: Heights
    edges: Floats  # births draw θ from a histogram that follows both H and the data
    edge_cdf: Floats
    cost: float  # the family's
    seen: Seen


class State(NamedTuple):
    tally: np.ndarray  # one TALLY
    weight: Floats
    trial: Floats
    atom: Floats
    scale: Floats
    prior: Floats  # each atom's h
    changed: Ints  # the slots that the tally counts as `changes`
    heavy: Ints
    affinity: Floats  # scratch space, for the choice of atoms
    column: Singles  # each atom's likelihood at each node
    passing: Floats  # each atom's chance of passing a selection, at each of its units
    density: Singles  # Σ weight × column / total
    trial_density: Singles
    terms: Singles  # scratch space, for the exponents and factors of a column
    block: Ints  # scratch space of the Newton move, as are the rest
    scores: Singles
    curvature: Floats
    vectors: Floats


@helper
def pick(rng: np.random.Generator, size: int) -> int:
    return int(rng.random() * size)


@helper
def log_uniform(rng: np.random.Generator, least: float, most: float) -> float:
    return least * exp(rng.random() * log(most / least))


@helper
def pick_heavy(state: State, rng: np.random.Generator) -> int:
    return int(state.heavy[pick(rng, state.tally[0].heavy)])


@helper
def is_heavy(state: State, weight: float) -> bool:
    return bool(weight > state.tally[0].heavy_share * state.tally[0].total)


@helper
def settle(state: State) -> None:
    """Bring the tally up to date with the weights."""
    tally, total, count = state.tally[0], 0.0, 0
    for k in range(tally.atoms):
        state.trial[k] = state.weight[k]
        total += state.weight[k]
    tally.total, tally.slots, tally.changes = total, tally.atoms, 0
    for k in range(tally.atoms):
        state.heavy[count] = k
        count += is_heavy(state, state.weight[k])
    tally.heavy = count


@helper
def begin(state: State) -> None:
    """Start a trial equal to the current state."""
    tally = state.tally[0]
    for j in range(tally.changes):
        state.trial[state.changed[j]] = state.weight[state.changed[j]]
    tally.slots, tally.changes = tally.atoms, 0


@helper
def set_weight(state: State, k: int, weight: float) -> None:
    """In the trial. A move may set each atom's only once."""
    state.trial[k] = weight
    state.changed[state.tally[0].changes] = k
    state.tally[0].changes += 1


@helper
def add_atom(state: State, weight: float, atom: float, scale: float) -> None:
    slot = state.tally[0].slots
    state.weight[slot], state.atom[slot], state.scale[slot] = 0.0, atom, scale
    set_weight(state, slot, weight)
    state.tally[0].slots += 1


@helper
def prior_change(model: Model, state: State) -> tuple[float, float]:
    """The trial's change in log prior, which is −∞ if it is impossible, and the sum of its weights."""
    tally = state.tally[0]
    size, total, ratio = tally.slots, 0.0, 1.0
    for j in range(tally.changes):
        k = state.changed[j]
        if k >= tally.atoms:
            state.prior[k] = atom_density(model.base, model.heights, state.atom[k], state.scale[k])
            ratio *= state.prior[k]
        elif state.trial[k] == 0.0:
            size -= 1
            ratio /= state.prior[k]
    for k in range(tally.slots):
        total += state.trial[k]
    heavier_than_least = 0
    for k in range(tally.slots):
        heavier_than_least += state.trial[k] > model.least_weight * total
    if not (0 < size == heavier_than_least and size + SPARE <= state.weight.size and ratio > 0.0):
        return -np.inf, total
    return log(ratio) + model.log_v[size] - model.log_v[tally.atoms], total


@helper
def likelihood_change(units: Units, model: Model, state: State, total: float) -> float:
    """Update the density by what the trial changes, and return the change in Σ W log f."""
    tally, density, out = state.tally[0], state.density, state.trial_density
    rescale = single(tally.total / total)
    for m in range(out.size):
        out[m] = rescale * density[m]
    for j in range(tally.changes):
        k = state.changed[j]
        if k >= tally.atoms:
            fill_column(units, model, state, k)
        change, column = single((state.trial[k] - state.weight[k]) / total), state.column[k]
        for m in range(out.size):
            out[m] += change * column[m]
    least, cancelled = _CANCELLED * rescale, False
    for m in range(out.size):
        cancelled |= out[m] <= least * density[m]
    if cancelled:
        _mix(state, state.trial, tally.slots, total, out)
    gain = single(0)
    for m in range(out.size):
        gain += model.multiplicity[m] * log_quotient(out[m], density[m])
    return gain


@helper
def accept(state: State, correction: float) -> None:
    """Make the trial the current state, moving the last atoms into the slots of removed ones."""
    tally = state.tally[0]
    size = tally.slots
    for k in range(tally.slots - 1, -1, -1):
        state.weight[k] = state.trial[k]
        if state.trial[k] == 0.0:
            size -= 1
            state.weight[k], state.prior[k] = state.weight[size], state.prior[size]
            state.atom[k], state.scale[k] = state.atom[size], state.scale[size]
            _copy(state.column[size], state.column[k])
            _copy(state.passing[size], state.passing[k])
    _copy(state.trial_density, state.density)
    tally.atoms, tally.correction = size, correction
    settle(state)


@helper
def load(units: Units, model: Model, state: State) -> None:
    """Work out what the state keeps of each atom."""
    for k in range(state.tally[0].atoms):
        state.prior[k] = atom_density(model.base, model.heights, state.atom[k], state.scale[k])
        fill_column(units, model, state, k)


@helper
def refresh(model: Model, state: State) -> None:
    """Normalise the weights and rebuild the density. Rounding errors would pile up, and the likelihood rewards them."""
    settle(state)
    tally = state.tally[0]
    for k in range(tally.atoms):
        state.weight[k] /= tally.total
    settle(state)
    _mix(state, state.weight, tally.atoms, 1.0, state.density)
    tally.correction = log_correction(model.seen, state.passing, state.weight, tally.atoms, 1.0, tally.kept)


@helper
def fill_column(units: Units, model: Model, state: State, slot: int) -> None:
    column, atom, scale = state.column[slot], state.atom[slot], state.scale[slot]
    for part in range(units.parts()):
        set_terms(units, model, state, part, slot)
        for m in range(column.size):
            column[m] = (column[m] if part else LEAST_LIKELIHOOD) + term(state, m)
    for m in range(model.seen.weight.size):
        state.passing[slot, m] = units.outside(column.size + m, atom, scale, model.seen.low[m], model.seen.high[m])


@helper
def set_terms(units: Units, model: Model, state: State, part: int, slot: int) -> None:
    """The family works in double precision, so it has a loop of its own. For points, its formula is simpler."""
    exponents, factors, atom, scale = state.terms[0], state.terms[1], state.atom[slot], state.scale[slot]
    if scale == 0.0:
        for m in range(exponents.size):
            exponent, factors[m] = units.likelihood(part, m, atom, 0.0)
            exponents[m] = model.lift[m] + exponent
    else:
        for m in range(exponents.size):
            exponent, factors[m] = units.likelihood(part, m, atom, scale)
            exponents[m] = model.lift[m] + exponent


@helper
def term(state: State, m: int) -> float:
    """The part of the likelihood that `set_terms` last described, at a node."""
    return state.terms[1, m] * scaled_exp(state.terms[0, m])


@helper
def _mix(state: State, weights: Floats, size: int, total: float, out: Singles) -> None:
    for m in range(out.size):
        out[m] = 0.0
    for k in range(size):
        weight, column = single(weights[k] / total), state.column[k]
        for m in range(out.size):
            out[m] += weight * column[m]


@helper
def _copy(source: np.ndarray, out: np.ndarray) -> None:
    for m in range(out.size):
        out[m] = source[m]
