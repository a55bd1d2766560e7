"""The atom sampler's target and state, and the Metropolis-Hastings step that all its moves share.

The target is V(K) Π_k h(θ_k, τ_k) Π_m f_G(z_m)^W_m, over unordered atoms and in the coordinates
(log w, θ, log τ). Only the ratios of the weights matter, and each must exceed ε of their sum.

A move sets the `trial` weight of each atom that it removes to 0, and puts new atoms in the spare slots.
"""

from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats, Ints, helper
from dpshrink.numerics.vectormath import exp, log
from dpshrink.priors.base_measure import BaseMeasure, location_shape, scale_density

SPARE = 7  # slots, and so the most atoms that one move replaces
TALLY = np.dtype([("atoms", np.int64), ("slots", np.int64), ("log_likelihood", float), ("work", float)], align=True)


class Model(NamedTuple):
    z: Floats  # of the nodes
    se: Floats
    units: Floats  # that each node stands for
    offset: Floats  # keeps the likelihood of a node outside the support from underflowing
    n: float
    least_weight: float  # ε
    log_v: Floats  # by K; includes the normalising constant of h
    base: BaseMeasure
    edges: Floats  # births draw θ from a histogram that follows both H and the data
    edge_cdf: Floats


class State(NamedTuple):
    tally: np.ndarray  # one TALLY; `slots` counts the atoms and the trial's new ones
    weight: Floats
    trial: Floats
    atom: Floats
    scale: Floats
    affinity: Floats  # scratch space of merges
    column: Floats  # each atom's likelihood at each node
    density: Floats  # Σ weight × column
    trial_density: Floats
    block: Ints  # scratch space of the Newton move, as are the rest
    scores: Floats
    curvature: Floats
    vectors: Floats


@helper
def begin(state: State) -> float:
    """Start a trial equal to the current state. Return the sum of the weights."""
    tally, total = state.tally[0], 0.0
    tally.slots = tally.atoms
    for k in range(tally.atoms):
        state.trial[k] = state.weight[k]
        total += state.weight[k]
    return total


@helper
def add_atom(state: State, weight: float, atom: float, scale: float) -> None:
    slot = state.tally[0].slots
    state.weight[slot], state.trial[slot], state.atom[slot], state.scale[slot] = 0.0, weight, atom, scale
    state.tally[0].slots += 1


@helper
def decide(model: Model, state: State, rng: np.random.Generator, log_proposal_ratio: float) -> None:
    log_prior, log_likelihood = evaluate(model, state)
    if log(1.0 - rng.random()) < log_prior + log_likelihood - state.tally[0].log_likelihood + log_proposal_ratio:
        accept(state, log_likelihood)


@helper
def evaluate(model: Model, state: State) -> tuple[float, float]:
    """Return the trial's change in log prior (−∞ if it is impossible) and its log-likelihood."""
    tally = state.tally[0]
    tally.work += 60.0 + 2.0 * tally.atoms
    size, total, lightest, ratio = 0, 0.0, np.inf, 1.0
    for k in range(tally.slots):
        if state.trial[k] > 0.0:
            size, total, lightest = size + 1, total + state.trial[k], min(lightest, state.trial[k])
        if k >= tally.atoms or state.trial[k] == 0.0:
            prior = location_shape(model.base, state.atom[k]) * scale_density(model.base, state.scale[k])
            ratio = ratio * prior if k >= tally.atoms else ratio / prior
    if not (size > 0 and size + SPARE <= state.weight.size and ratio > 0.0 and lightest > model.least_weight * total):
        return -np.inf, 0.0

    source = state.density
    for k in range(tally.slots):
        if k >= tally.atoms:
            fill_column(model, state, k)
        if state.trial[k] != state.weight[k]:
            _add_multiple(source, state.trial[k] - state.weight[k], state.column[k], state.trial_density)
            tally.work += 0.15 * source.size
            source = state.trial_density
    lost = 0
    for m in range(source.size):
        lost += source[m] < 1e-6 * state.density[m]
    if lost:  # the subtraction cancelled too many digits
        _mix(state, state.trial, tally.slots, state.trial_density)
    log_prior = log(ratio) + model.log_v[size] - model.log_v[tally.atoms]
    return log_prior, _log_likelihood(model, state, state.trial_density) - model.n * log(total)


@helper
def accept(state: State, log_likelihood: float) -> None:
    """Make the trial the current state, moving the last atoms into the slots of removed ones."""
    tally = state.tally[0]
    size = tally.slots
    for k in range(tally.slots - 1, -1, -1):
        state.weight[k] = state.trial[k]
        if state.trial[k] == 0.0:
            size -= 1
            state.weight[k], state.atom[k], state.scale[k] = state.weight[size], state.atom[size], state.scale[size]
            _copy(state.column[size], state.column[k])
    _copy(state.trial_density, state.density)
    tally.atoms, tally.log_likelihood = size, log_likelihood


@helper
def refresh(model: Model, state: State) -> None:
    """Normalise the weights and rebuild the density. Rounding errors would pile up, and the likelihood rewards them."""
    total, tally = begin(state), state.tally[0]
    for k in range(tally.atoms):
        state.weight[k] /= total
    _mix(state, state.weight, tally.atoms, state.density)
    tally.log_likelihood = _log_likelihood(model, state, state.density)


@helper
def fill_column(model: Model, state: State, slot: int) -> None:
    """The density of N(θ, τ² + se²) at each node, times a constant of the node."""
    column, atom, variance = state.column[slot], state.atom[slot], state.scale[slot] ** 2
    state.tally[0].work += 0.8 * column.size
    if variance == 0.0:
        for m in range(column.size):
            column[m] = exp(model.offset[m] - 0.5 * ((model.z[m] - atom) / model.se[m]) ** 2)
    else:
        for m in range(column.size):
            root = 1.0 / np.sqrt(model.se[m] * model.se[m] + variance)
            column[m] = model.se[m] * root * exp(model.offset[m] - 0.5 * ((model.z[m] - atom) * root) ** 2)


@helper
def _log_likelihood(model: Model, state: State, density: Floats) -> float:
    state.tally[0].work += 0.8 * density.size
    total = 0.0
    for m in range(density.size):
        total += model.units[m] * log(density[m])
    return total


@helper
def _mix(state: State, weights: Floats, size: int, out: Floats) -> None:
    state.tally[0].work += 0.15 * size * out.size
    for m in range(out.size):
        out[m] = 0.0
    for k in range(size):
        weight, column = weights[k], state.column[k]
        for m in range(out.size):
            out[m] += weight * column[m]


@helper
def _add_multiple(source: Floats, factor: float, column: Floats, out: Floats) -> None:
    for m in range(out.size):
        out[m] = source[m] + factor * column[m]


@helper
def _copy(source: Floats, out: Floats) -> None:
    for m in range(out.size):
        out[m] = source[m]
