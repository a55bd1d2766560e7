"""The atom sampler's joint move: redraw a block of neighbouring atoms from a local normal approximation.

With much data, overlapping atoms can only move together, along a narrow ridge. For coordinates u with
gradient g and Gauss-Newton curvature A, the proposal is N(u + A⁻¹g, A⁻¹). A ridge in A bounds the step
where the data say little. The coordinates are the relative change in w, in which f is linear, θ and log τ.
"""

import numpy as np

from dpshrink.numerics.jit import Floats, helper
from dpshrink.priors.base_measure import log_uniform
from dpshrink.samplers.atom_moves import pick
from dpshrink.samplers.atom_state import SPARE, Model, State, accept, add_atom, begin, evaluate

_GRADIENT, _STEP, _RIDGE = range(3)  # rows of state.vectors


@helper
def newton(model: Model, state: State, rng: np.random.Generator) -> None:
    total, tally = begin(state), state.tally[0]
    # These choices do not depend on the state, so the reverse move can make the same ones.
    node, most = pick(rng, model.z.size), SPARE - pick(rng, SPARE - 2)
    least = log_uniform(rng, 1.5, 2.0 + 0.2 * np.sqrt(model.n)) / model.n
    stride = log_uniform(rng, 0.7, 3.0)
    chosen, again = state.block[0], state.block[1]
    size = _choose(state, model.z[node], least * total, most, chosen)
    if size == 0:
        return
    dimension = _approximate(model, state, chosen, size, state.density, total, model.se[node], stride)
    log_forward = _draw_step(state, rng, dimension)
    if not np.isfinite(log_forward):
        return

    step, at = state.vectors[_STEP], 0
    for k in chosen[:size]:
        weight, scale = state.weight[k] * (1.0 + step[at]), state.scale[k]
        if weight <= 0.0:
            return
        log_forward += 2.0 * np.log1p(step[at])  # the Jacobians from w to log w, there and back
        step[at] /= 1.0 + step[at]  # the way back is relative to the new weight
        add_atom(state, weight, state.atom[k] + step[at + 1], scale * np.exp(step[at + 2]) if scale > 0.0 else 0.0)
        state.trial[k], total, at = 0.0, total + weight - state.weight[k], at + 2 + (scale > 0.0)
    if _choose(state, model.z[node], least * total, most, again) != size:
        return
    for j in range(size):
        if again[j] < tally.atoms:
            return
        again[j] = tally.atoms + j
    log_prior, log_likelihood = evaluate(model, state)
    slack = log_prior + log_likelihood - tally.log_likelihood - log_forward - np.log(rng.random())
    if log_prior > -np.inf:
        _approximate(model, state, again, size, state.trial_density, total, model.se[node], stride)
        if slack + _log_step_back(state, dimension) > 0.0:
            accept(state, log_likelihood)


@helper
def _choose(state: State, centre: float, least: float, most: int, chosen: np.ndarray) -> int:
    """Find the `most` atoms nearest `centre` among those heavier than `least`, by insertion."""
    size = 0
    for k in range(state.tally[0].slots):
        if state.trial[k] > least:
            at, distance = size, abs(state.atom[k] - centre)
            while at > 0 and abs(state.atom[chosen[at - 1]] - centre) > distance:
                chosen[at] = chosen[at - 1]
                at -= 1
            chosen[at] = k
            size = min(size + 1, most)
    return size


@helper
def _approximate(
    model: Model, state: State, block: np.ndarray, size: int, density: Floats, total: float, se: float, stride: float
) -> int:
    """Set the Cholesky factor L of A, and L⁻¹g, for the trial atoms in `block`. Return the dimension."""
    scores, ridge, root, lift = state.scores, state.vectors[_RIDGE], state.scores[-1], state.scores[-2]
    for m in range(root.size):
        root[m] = np.sqrt(model.units[m])
        lift[m] = root[m] / density[m]
    at: int = 0
    for k in block[:size]:
        weight, atom, variance, column = state.trial[k], state.atom[k], float(state.scale[k]) ** 2, state.column[k]
        by_weight, by_atom, by_scale = scores[at], scores[at + 1], scores[at + 2]
        for m in range(root.size):
            precision, share = 1.0 / (model.se[m] * model.se[m] + variance), weight * column[m] * lift[m]
            share = share if share > 1e-30 else 0.0
            by_weight[m] = share - root[m] * weight / total
            by_atom[m] = share * precision * (model.z[m] - atom)
            by_scale[m] = share * precision * variance * (precision * (model.z[m] - atom) ** 2 - 1.0)
        # A step s bends f by about w s², which n w units notice once s > (n w)^(-1/4).
        stiffness = np.sqrt(1.0 + model.n * weight / total) / (stride * stride)
        ridge[at], ridge[at + 1], ridge[at + 2] = 0.5 + 0.4 * stiffness, stiffness / (se * se + variance), stiffness
        at += 2 + (variance > 0.0)

    factor, gradient = state.curvature, state.vectors[_GRADIENT]
    state.tally[0].work += root.size * at * (0.5 + 0.04 * at) + 0.1 * at**3 + 100.0
    for i in range(at):
        for j in range(i + 1):
            rest = _dot(scores[i], scores[j]) - _dot(factor[i, :j], factor[j, :j])
            factor[i, j] = rest / factor[j, j] if j < i else np.sqrt(rest + ridge[i])
        gradient[i] = (_dot(scores[i], root) - _dot(factor[i, :i], gradient[:i])) / factor[i, i]
    return at


@helper
def _draw_step(state: State, rng: np.random.Generator, dimension: int) -> float:
    """Solve Lᵀ step = L⁻¹g + noise. Return the step's log density, up to a constant."""
    factor, step, log_density = state.curvature, state.vectors[_STEP], 0.0
    for i in range(dimension - 1, -1, -1):
        noise = rng.standard_normal()
        rest = state.vectors[_GRADIENT, i] + noise
        for j in range(i + 1, dimension):
            rest -= factor[j, i] * step[j]
        step[i] = rest / factor[i, i]
        log_density += np.log(factor[i, i]) - 0.5 * noise * noise
    return log_density


@helper
def _log_step_back(state: State, dimension: int) -> float:
    factor, step, log_density = state.curvature, state.vectors[_STEP], 0.0
    for i in range(dimension):
        miss = state.vectors[_GRADIENT, i]
        for j in range(i, dimension):
            miss += factor[j, i] * step[j]
        log_density += np.log(factor[i, i]) - 0.5 * miss * miss
    return log_density


@helper
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for m in range(first.size):
        total += first[m] * second[m]
    return total
