"""The joint move: redraw a block of neighbouring atoms from a local normal approximation.

With much data, overlapping atoms can only move together, along a narrow ridge. The coordinates are the relative change
in w, in which f is linear, and the changes in a free θ and a wide atom's log τ. θ is in se of one node, so that single
precision holds its scores. With gradient g and Gauss-Newton curvature A, the step is drawn from q = N(A⁻¹g, A⁻¹).
A ridge in A bounds the step where the data say little.

R = q′(step back) / q(step) × Π (w / w′)², where q′ is built at the trial. The product turns both densities from
relative changes into changes of log w.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np

from dpshrink.families.family import Units
from dpshrink.families.normal import normal_likelihood
from dpshrink.numerics.jit import Ints, Singles, helper
from dpshrink.numerics.single import single
from dpshrink.samplers.atoms.moves import NO_MOVE
from dpshrink.samplers.atoms.state import SPARE, Model, State, add_atom, log_uniform, pick, set_terms, set_weight, term

MOST_COORDINATES = 3 * SPARE
SCORE_ROWS = MOST_COORDINATES + 4  # of state.scores
_UNUSED, _ROOT, _LEVERAGE, _SHARE = range(MOST_COORDINATES, SCORE_ROWS)
_GRADIENT, _STEP, _RIDGE = range(3)  # rows of state.vectors
_NEGLIGIBLE = single(1e-15)  # derived: products of smaller scores would be subnormal singles, which are slow


class Choice(NamedTuple):
    """Which atoms move, and how boldly. It does not depend on the state, so the way back can make it too."""

    node: int
    most: int
    least_share: float
    stride: float


@helper
def draw_choice(model: Model, rng: np.random.Generator) -> Choice:
    """The ranges are tuned, on `speed` and `solvers`."""
    node, most = pick(rng, model.z.size), SPARE - pick(rng, SPARE - 1)
    least_units = log_uniform(rng, 3.0, 6.0 + 0.6 * np.sqrt(model.n))
    return Choice(node, most, least_units / model.n, log_uniform(rng, 0.8, 3.6))


@helper
def newton(units: Units, model: Model, state: State, rng: np.random.Generator, choice: Choice) -> float:
    """Build the trial, and return log R without q′, which needs the trial's density."""
    tally, block = state.tally[0], state.block
    size = _choose(model, state, choice, tally.total, block)
    if size == 0:
        return NO_MOVE
    dimension = _approximate(units, model, state, choice, block[:size], state.density, tally.total)
    log_ratio = -_draw_step(state, rng, dimension)
    if not np.isfinite(log_ratio):
        return NO_MOVE

    step, at, total = state.vectors[_STEP], 0, tally.total
    for k in block[:size]:
        growth, atom, scale = 1.0 + step[at], state.atom[k], state.scale[k]
        if growth <= 0.0:
            return NO_MOVE
        log_ratio -= 2.0 * log(growth)
        step[at] /= growth  # the way back is relative to the new weight
        at += 1
        if atom != model.base.null:
            atom += step[at] * model.se[choice.node]
            at += 1
        if scale > 0.0:
            scale *= exp(step[at])
            at += 1
        total += (growth - 1.0) * state.weight[k]
        set_weight(state, k, 0.0)
        add_atom(state, growth * state.weight[k], atom, scale)

    if _choose(model, state, choice, total, block) != size:  # the way back must choose just the new atoms
        return NO_MOVE
    for j in range(size):
        if block[j] < tally.atoms:
            return NO_MOVE
        block[j] = tally.atoms + j
    return log_ratio


@helper
def log_way_back(units: Units, model: Model, state: State, choice: Choice, total: float) -> float:
    """log q′(step back), up to the constant that `_draw_step` leaves out too."""
    block = state.block[: state.tally[0].slots - state.tally[0].atoms]
    dimension = _approximate(units, model, state, choice, block, state.trial_density, total)
    factor, step, height, distance = state.curvature, state.vectors[_STEP], 1.0, 0.0
    for i in range(dimension):
        miss = state.vectors[_GRADIENT, i]
        for j in range(i, dimension):
            miss += factor[j, i] * step[j]
        height *= factor[i, i]
        distance += miss * miss
    return log(height) - 0.5 * distance


@helper
def _choose(model: Model, state: State, choice: Choice, total: float, chosen: Ints) -> int:
    """Find the heavy enough atoms that account for most of the chosen node, by insertion. Return their number.

    Among points alone, these are the nearest. Pinned atoms share their θ, so with wide atoms the weight counts too.
    """
    size, z, se, claim = 0, model.z[choice.node], model.se[choice.node], state.affinity
    for k in range(state.tally[0].slots):
        if state.trial[k] > choice.least_share * total:
            exponent, factor = normal_likelihood(z, 1.0 / se, state.atom[k], state.scale[k])
            claim[k] = exponent + log(factor * state.trial[k]) if model.base.wide_share else exponent
            at = size
            while at > 0 and claim[chosen[at - 1]] < claim[k]:
                chosen[at] = chosen[at - 1]
                at -= 1
            chosen[at] = k
            size = min(size + 1, choice.most)
    return size


@helper
def _approximate(
    units: Units, model: Model, state: State, choice: Choice, block: Ints, density: Singles, total: float
) -> int:
    """Set the Cholesky factor L of A, and L⁻¹g, for the trial atoms in `block`. Return the dimension."""
    scores, ridge, se = state.scores, state.vectors[_RIDGE], model.se[choice.node]
    root, leverage = scores[_ROOT], scores[_LEVERAGE]
    for m in range(root.size):
        root[m] = np.sqrt(model.multiplicity[m])
        leverage[m] = root[m] / density[m]
    at = 0
    for k in block:
        # A step s bends f by about w s², which n w units notice once s > (n w)^(-1/4).
        stiffness = np.sqrt(1.0 + model.n * state.trial[k] / total) / choice.stride**2
        weight_row, atom_row, scale_row = at, _UNUSED, _UNUSED
        ridge[at] = 0.5 + 0.2 * stiffness
        at += 1
        if state.atom[k] != model.base.null:
            atom_row = at
            ridge[at] = stiffness / (1.0 + (state.scale[k] / se) ** 2)
            at += 1
        if state.scale[k] > 0.0:
            scale_row = at
            ridge[at] = stiffness
            at += 1
        weight, column, by_weight = single(state.trial[k] / total), state.column[k], scores[weight_row]
        for m in range(root.size):
            by_weight[m] = weight * (column[m] * leverage[m] - root[m])
        if at > weight_row + 1:
            _set_scores(units, model, state, k, weight, se, scores[atom_row], scores[scale_row])

    factor, gradient = state.curvature, state.vectors[_GRADIENT]
    drift = 0.0 if model.seen.weight.size else 1.0  # under a selection, the nodes' gradient is not the target's
    for i in range(at):
        for j in range(i + 1):
            rest = _dot(scores[i], scores[j], root.size) - _dot(factor[i], factor[j], j)
            factor[i, j] = rest / factor[j, j] if j < i else np.sqrt(rest + ridge[i])
        gradient[i] = (drift * _dot(scores[i], root, root.size) - _dot(factor[i], gradient, i)) / factor[i, i]
    return at


@helper
def _set_scores(
    units: Units, model: Model, state: State, k: int, weight: float, se: float, by_atom: Singles, by_scale: Singles
) -> None:
    """√W times the derivatives of each node's log f by the θ and the log τ of atom k."""
    atom, scale, column = state.atom[k], state.scale[k], state.column[k]
    share, leverage = state.scores[_SHARE], state.scores[_LEVERAGE]
    for part in range(units.parts()):
        if units.parts() > 1:
            set_terms(units, model, state, part, k)
        for m in range(share.size):
            own = weight * (term(state, m) if units.parts() > 1 else column[m]) * leverage[m]
            share[m] = own if own > _NEGLIGIBLE else single(0)
        for m in range(share.size):
            first, second = units.scores(part, m, atom, scale)
            by_atom[m] = (by_atom[m] if part else single(0)) + share[m] * single(first * se)
            by_scale[m] = (by_scale[m] if part else single(0)) + share[m] * single(second)


@helper
def _draw_step(state: State, rng: np.random.Generator, dimension: int) -> float:
    """Solve Lᵀ step = L⁻¹g + noise. Return log q(step), up to a constant."""
    factor, step, height, distance = state.curvature, state.vectors[_STEP], 1.0, 0.0
    for i in range(dimension - 1, -1, -1):
        noise = rng.standard_normal()
        rest = state.vectors[_GRADIENT, i] + noise
        for j in range(i + 1, dimension):
            rest -= factor[j, i] * step[j]
        step[i] = rest / factor[i, i]
        height *= factor[i, i]
        distance += noise * noise
    return log(height) - 0.5 * distance


@helper
def _dot(first: np.ndarray, second: np.ndarray, size: int) -> float:
    """In the precision of the arrays."""
    total = first.dtype.type(0)
    for m in range(size):
        total += first[m] * second[m]
    return total
