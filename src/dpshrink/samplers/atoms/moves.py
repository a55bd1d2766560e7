"""The moves that change, add or remove one atom.

Each builds a trial and returns log R, where R is the density of proposing the way back over that of the way there,
times the Jacobian. A trial is accepted with chance min(1, R × the ratio of the targets).
"""

from math import exp, log

import numpy as np

from dpshrink.numerics.jit import Floats, helper
from dpshrink.numerics.points import count_below
from dpshrink.numerics.vectormath import ROOT_2PI
from dpshrink.priors.base_measure import draw_scale, pin_chance, scale_density
from dpshrink.samplers.atoms.selection import log_correction
from dpshrink.samplers.atoms.state import Model, State, add_atom, log_uniform, pick, pick_heavy, set_weight

NO_MOVE = -np.inf
_HOPELESS = 3.5  # standard errors; tuned on `speed`
STRIDE = 2.5  # a walk's step, in posterior standard deviations


@helper
def log_normal_density(x: float, sd: float) -> float:
    return -0.5 * (x / sd) ** 2 - log(sd * ROOT_2PI)


@helper
def walk_weight(model: Model, state: State, rng: np.random.Generator) -> float:
    """log w takes a normal step whose sd s(w) suits the weight. R = φ(step; s(w′)) / φ(step; s(w))."""
    k = pick(rng, state.tally[0].atoms)
    others = state.tally[0].total - state.weight[k]
    forward = _weight_step(model, state.weight[k], others)
    step = forward * rng.standard_normal()
    set_weight(state, k, state.weight[k] * exp(step))
    backward = _weight_step(model, state.trial[k], others)
    return log_normal_density(step, backward) - log_normal_density(step, forward)


@helper
def _weight_step(model: Model, weight: float, others: float) -> float:
    return STRIDE / np.sqrt(0.5 + model.n * weight * others / (weight + others) ** 2)


@helper
def walk_location(model: Model, state: State, rng: np.random.Generator) -> float:
    """A free θ takes a symmetric step. R = 1."""
    k = pick_heavy(state, rng)
    if state.atom[k] == model.base.null:
        return NO_MOVE
    step = STRIDE * _location_error(model, state, rng, k) * rng.standard_normal()
    _replace(state, k, state.atom[k] + step, state.scale[k])
    return 0.0


@helper
def redraw_scale(model: Model, state: State, rng: np.random.Generator) -> float:
    """τ is drawn from H, so a point may become wide, or the reverse. R = h(τ) / h(τ′).

    A change so large that the data would refuse it is not tried, and nor is the way back.
    """
    k, scale = pick_heavy(state, rng), draw_scale(model.base, rng)
    before, noise = state.scale[k], model.se[pick(rng, model.se.size)] ** 2
    change = (scale**2 - before**2) / (scale**2 + before**2 + 2.0 * noise)
    if scale == before or abs(change) * units_in(model, state, k) > _HOPELESS * np.sqrt(model.n):
        return NO_MOVE
    _replace(state, k, state.atom[k], scale)
    return log(scale_density(model.base, model.heights, before) / scale_density(model.base, model.heights, scale))


@helper
def pin_or_free(model: Model, state: State, rng: np.random.Generator) -> float:
    """A free atom moves to the null, with R = φ(θ − null; s). A pinned one is freed to N(null, s²), with 1 / R."""
    k, null = pick_heavy(state, rng), model.base.null
    sd = STRIDE * _location_error(model, state, rng, k)
    if state.atom[k] != null:
        _replace(state, k, null, state.scale[k])
        return log_normal_density(state.atom[k] - null, sd)
    step = sd * rng.standard_normal()
    _replace(state, k, null + step, state.scale[k])
    return -log_normal_density(step, sd)


@helper
def walk_kept(model: Model, state: State, rng: np.random.Generator) -> None:
    """log kept takes a symmetric step, and is tested at once. No node's density changes."""
    tally, seen = state.tally[0], model.seen
    kept = tally.kept * exp(STRIDE * log_uniform(rng, 1.0, 4.0) / np.sqrt(seen.inside) * rng.standard_normal())
    if kept <= 1.0:
        change = log_correction(seen, state.passing, state.weight, tally.atoms, tally.total, kept)
        change -= log_correction(seen, state.passing, state.weight, tally.atoms, tally.total, tally.kept)
        if log(1.0 - rng.random()) < change:
            tally.kept = kept
            tally.correction += change


@helper
def birth(model: Model, state: State, rng: np.random.Generator) -> float:
    """A new atom takes a log-uniform share u of the weight. R = 1 / ((K + 1) q), with q from `_birth_density`."""
    tally, share = state.tally[0], exp(-model.log_range * rng.random())
    atom, scale = model.base.null, draw_scale(model.base, rng)
    if rng.random() >= pin_chance(model.base, scale):
        at = _bin_of(model.edge_cdf, rng.random())
        atom = model.edges[at] + rng.random() * (model.edges[at + 1] - model.edges[at])
    add_atom(state, tally.total * share / (1.0 - share), atom, scale)
    return -log((tally.atoms + 1) * _birth_density(model, share, atom, scale))


@helper
def death(model: Model, state: State, rng: np.random.Generator) -> float:
    """One of the K atoms is removed. R = K q, the inverse of its birth's."""
    tally = state.tally[0]
    k = pick(rng, tally.atoms)
    share = state.weight[k] / tally.total
    set_weight(state, k, 0.0)
    return log(tally.atoms * _birth_density(model, share, state.atom[k], state.scale[k]))


@helper
def _birth_density(model: Model, share: float, atom: float, scale: float) -> float:
    """q(log w, θ, log τ). Since d log u / d log w = 1 − u, the density of log w is (1 − u) / log(1/ε)."""
    location = pin_chance(model.base, scale)
    if atom != model.base.null:
        at = _bin_of(model.edges, atom)
        height = (model.edge_cdf[at + 1] - model.edge_cdf[at]) / (model.edges[at + 1] - model.edges[at])
        location = (1.0 - location) * height
    return (1.0 - share) / model.log_range * location * scale_density(model.base, model.heights, scale)


@helper
def _bin_of(edges: Floats, value: float) -> int:
    return min(max(count_below(edges, value), 1), edges.size - 1) - 1


@helper
def units_in(model: Model, state: State, k: int) -> float:
    return model.n * state.weight[k] / state.tally[0].total


@helper
def _location_error(model: Model, state: State, rng: np.random.Generator, k: int) -> float:
    """The standard error of θ, if the atom's units were all like one node, chosen at random."""
    se = model.se[pick(rng, model.se.size)]
    return np.sqrt((se * se + state.scale[k] ** 2) / units_in(model, state, k))


@helper
def _replace(state: State, k: int, atom: float, scale: float) -> None:
    set_weight(state, k, 0.0)
    add_atom(state, state.weight[k], atom, scale)
