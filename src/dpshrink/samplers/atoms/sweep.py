"""A sweep: the moves in a fixed order, each followed by its Metropolis-Hastings test."""

from enum import IntEnum
from math import log
from typing import NamedTuple

import numpy as np

from dpshrink.families.family import Units
from dpshrink.numerics.jit import Floats, Ints, Singles, helper, kernel, large_helper, varying
from dpshrink.priors.base_measure import BaseMeasure
from dpshrink.samplers.atoms import moves, splits
from dpshrink.samplers.atoms.newton import Choice, draw_choice, log_way_back, newton
from dpshrink.samplers.atoms.selection import log_correction
from dpshrink.samplers.atoms.state import (
    SPARE,
    Model,
    State,
    accept,
    begin,
    likelihood_change,
    load,
    log_uniform,
    prior_change,
    refresh,
    settle,
)
from dpshrink.samplers.convergence import WORK_PER_CALL

_REFRESH_EVERY = 8  # sweeps
_LEAST_HEAVY, _MOST_HEAVY = 0.2, 30.0  # units; the range of the bound above which an atom is heavy. Tuned on `speed`


class Move(IntEnum):
    NEWTON = 0
    WALK_WEIGHT = 1
    WALK_LOCATION = 2
    REDRAW_SCALE = 3
    PIN_OR_FREE = 4
    BIRTH_OR_DEATH = 5
    SPLIT_OR_MERGE = 6
    PEEL_OR_ABSORB = 7


class Record(NamedTuple):
    """Where a run puts the draws that it keeps."""

    atoms: Floats  # rows: θ, w and τ
    starts: Ints
    sums: Floats  # rows: the sum over those draws of the Bayes rule at each node, and of its square
    rules: Singles  # a row for each draw, at every so many nodes
    origin: Floats  # the rule is (δ_G − origin) × unit, so that it cancels no digits and its errors add up as squares
    unit: Floats
    rule: Floats  # scratch space


def schedule(base: BaseMeasure) -> Ints:
    """The moves of one sweep, without those that H has no use for. Tuned on `speed` and `solvers`."""
    wide, pinned = base.wide_share > 0, not np.isnan(base.null)
    scale, pin, peel = [Move.REDRAW_SCALE] * wide, [Move.PIN_OR_FREE] * pinned, [Move.PEEL_OR_ABSORB] * pinned
    half = [Move.BIRTH_OR_DEATH, *scale, *peel, Move.WALK_LOCATION, Move.BIRTH_OR_DEATH, Move.SPLIT_OR_MERGE]
    return np.array([Move.NEWTON, Move.WALK_WEIGHT, *half, *scale, *pin, *half * wide])


@large_helper
def propose(units: Units, model: Model, state: State, rng: np.random.Generator, move: int, choice: Choice) -> float:
    """Build a trial, and return its log R. A move that has an opposite goes either way with even chances."""
    begin(state)
    if move == Move.NEWTON:
        return newton(units, model, state, rng, choice)
    if move == Move.WALK_WEIGHT:
        return moves.walk_weight(model, state, rng)
    if move == Move.BIRTH_OR_DEATH:
        return moves.birth(model, state, rng) if rng.random() < 0.5 else moves.death(model, state, rng)
    if state.tally[0].heavy == 0:
        return moves.NO_MOVE
    if move == Move.WALK_LOCATION:
        return moves.walk_location(model, state, rng)
    if move == Move.REDRAW_SCALE:
        return moves.redraw_scale(model, state, rng)
    if move == Move.PIN_OR_FREE:
        return moves.pin_or_free(model, state, rng)
    grow = rng.random() < 0.5
    if move == Move.SPLIT_OR_MERGE:
        return splits.split(model, state, rng) if grow else splits.merge(model, state, rng)
    return splits.peel(model, state, rng) if grow else splits.absorb(model, state, rng)


@large_helper
def _sweep(units: Units, model: Model, state: State, rng: np.random.Generator, order: Ints) -> None:
    tally, choice = state.tally[0], draw_choice(model, rng)
    tally.heavy_share = log_uniform(rng, _LEAST_HEAVY, _MOST_HEAVY) / model.n
    settle(state)
    for move in order:
        log_ratio = propose(units, model, state, rng, move, choice)
        if log_ratio == moves.NO_MOVE:
            continue
        log_prior, total = prior_change(model, state)
        if log_prior == -np.inf:
            continue
        log_ratio += log_prior + likelihood_change(units, model, state, total)
        if move == Move.NEWTON:
            log_ratio += log_way_back(units, model, state, choice, total)
        correction = log_correction(model.seen, state.passing, state.trial, tally.slots, total, tally.kept)
        if log(1.0 - rng.random()) < log_ratio + correction - tally.correction:
            accept(state, correction)
    if model.seen.learns_kept:
        moves.walk_kept(model, state, rng)


@helper
def _keep(units: Units, model: Model, state: State, record: Record, draw: int) -> None:
    """Record G, and its Bayes rule at the nodes, by which convergence is judged. One part stands for all."""
    tally, rule, first = state.tally[0], record.rule, record.starts[draw]
    record.starts[draw + 1] = first + tally.atoms
    for m in range(rule.size):
        rule[m] = 0.0
    for k in range(tally.atoms):
        atom, weight, scale, column = state.atom[k], state.weight[k] / tally.total, state.scale[k], state.column[k]
        record.atoms[0, first + k] = atom
        record.atoms[1, first + k] = weight
        record.atoms[2, first + k] = scale
        for m in range(rule.size):
            rule[m] += weight * column[m] * (units.posterior(units.parts() // 2, m, atom, scale)[0] - record.origin[m])
    for m in range(rule.size):
        rule[m] *= record.unit[m] / state.density[m]
        record.sums[0, m] += rule[m]
        record.sums[1, m] += rule[m] ** 2
    row = record.rules[draw]
    step = rule.size / row.size
    for m in range(row.size):
        row[m] = rule[int(m * step)] * np.sqrt(step)


@kernel
def run_sweeps(
    units: Units,
    model: Model,
    state: State,
    rng: np.random.Generator,
    order: Ints,
    done: int,
    sweeps: int,
    thin: int,
    may_grow: bool,
    record: Record,
) -> tuple[int, int, float]:
    """Sweep until done, out of room or out of time. Return the sweeps done, the draws kept and the work."""
    tally, capacity = state.tally[0], state.weight.size
    load(units, model, state)
    first, kept, work = done, varying(0), 0.0
    while done < sweeps and work < WORK_PER_CALL and record.starts[kept] + capacity <= record.atoms.shape[1]:
        if (done - first) % _REFRESH_EVERY == 0:
            refresh(model, state)
        _sweep(units, model, state, rng, order)
        by_node = 1.2 + 0.8 * model.cost * units.parts() + 0.01 * tally.atoms
        work += order.size * (60.0 + 3.0 * tally.atoms + model.z.size * by_node + 20.0 * model.seen.weight.size)
        done += 1
        if done % thin == 0:
            _keep(units, model, state, record, kept)
            kept += 1
        if may_grow and tally.atoms + 2 * SPARE > capacity:
            break
    return done, kept, work
