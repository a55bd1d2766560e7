"""Each move of the atom sampler by itself: it keeps the prior, and its ratio is the one that calculus gives."""

from threading import Event

import numba
import numpy as np
import pytest
from reference import assert_within_monte_carlo_error, base_on_a_grid
from scipy import stats

from dpshrink.families.compress import Nodes
from dpshrink.families.normal import Normal
from dpshrink.priors.base_measure import BaseMeasure
from dpshrink.samplers.atoms import moves, newton, splits, state
from dpshrink.samplers.atoms.chain import AtomChain, AtomTarget, empty_state
from dpshrink.samplers.atoms.sweep import Move, propose

BASE = BaseMeasure(-4.0, 5.0, 0.5, 2.0, 0.6, (-2.5, -1.5, 0.5, 1.0), (0.1, 0.8, 0.1), 0.0, 0.5, 0.3)
Z, UNITS = np.linspace(-2, 3, 16), 32
NODES = Nodes(Normal(Z), np.full(Z.size, UNITS / Z.size), Z, Z)
# Rows of w, θ and τ: every kind of atom, and two of each that can merge.
HEAVY = np.array(
    [[0.2, 0, 0], [0.15, 0, 0.8], [0.1, 0, 0.5], [0.15, 0.7, 0], [0.1, 1.2, 0], [0.2, 1.5, 0.9], [0.09, -0.6, 0.6]]
)
START, HEAVY_SHARE = np.vstack([HEAVY, [[0.004, 1.0, 0], [0.006, 0, 0.7]]]), 0.02


def features(theta, tau):
    pinned, wide = theta == 0, tau > 0
    return np.array([pinned & wide, pinned & ~wide, wide, theta, theta**2, np.log(np.where(wide, tau, 1)), tau**2])


@pytest.mark.parametrize("move", Move, ids=lambda move: move.name)
def test_without_a_likelihood_a_move_recovers_the_prior(move):
    """Births and deaths make the chain irreducible. For DP(1, H): E G = H, E Σ w² = ½, and E K = log(1/ε)."""
    target = AtomTarget(NODES, BASE, 1.0)
    target.units = Normal(Z, 1e50).units()
    target.order = np.array([move] * 6 + [Move.BIRTH_OR_DEATH] * 2)
    runs = []
    for seed in range(12):
        chain = AtomChain(target, 4, np.random.default_rng(seed))
        chain.run(1000, 1, Event())
        draws = chain.run(40_000, 2000, Event()).draws
        means = features(draws.atoms, draws.scales) @ draws.weights / len(draws)
        runs.append([*means, np.sum(draws.weights**2) / len(draws), draws.sizes.mean()])
    theta, tau, chance = base_on_a_grid(BASE)
    truth = [*features(theta, tau) @ chance, 0.5, -np.log(target.model().least_weight)]
    assert_within_monte_carlo_error(runs, truth, slack=1e-3)  # the atoms lighter than ε are left out


@numba.njit
def try_move(units, model, chain, rng, move, choice):
    state.load(units, model, chain)
    state.refresh(model, chain)
    log_ratio = propose(units, model, chain, rng, move, choice)
    if move == Move.NEWTON and log_ratio > -np.inf:
        total = state.prior_change(model, chain)[1]
        state.likelihood_change(units, model, chain, total)
        log_ratio += newton.log_way_back(units, model, chain, choice, total)
    return log_ratio


TARGET = AtomTarget(NODES, BASE, 1.0)
MODEL, CHOICE = TARGET.model(32), newton.Choice(8, 5, 0.01, 1.5)
LOG_RANGE = -np.log(MODEL.least_weight)


def trials(move, start, count, seed=0):
    """Yield log R, and the rows of the atoms that were removed, added and kept."""
    rng, chain, size = np.random.default_rng(seed), empty_state(32, Z.size), len(start)
    for _ in range(count):
        chain.tally["atoms"], chain.tally["heavy_share"] = size, HEAVY_SHARE
        chain.weight[:size], chain.atom[:size], chain.scale[:size] = start.T
        log_ratio = try_move(TARGET.units, MODEL, chain, rng, int(move), CHOICE)
        if log_ratio > -np.inf:
            rows = np.column_stack([chain.trial, chain.atom, chain.scale])[: chain.tally["slots"][0]]
            stays = rows[:size, 0] > 0
            yield log_ratio, start[~stays], rows[size:], rows[:size][stays]


def log_jacobian(function, point):
    steps = 1e-6 * np.eye(len(point))
    return np.linalg.slogdet([(function(point + step) - function(point - step)) / 2e-6 for step in steps])[1]


def coordinates(rows):
    """log w, then a free θ, then the log of a positive τ, for each atom."""
    return np.concatenate([[np.log(w), *[theta] * bool(theta), *np.log([tau] * bool(tau))] for w, theta, tau in rows])


def log_scale_prior(tau):
    if tau == 0:
        return np.log(1 - BASE.wide_share)
    at = np.searchsorted(BASE.log_scale_edges, np.log(tau)) - 1
    return np.log(BASE.wide_share * BASE.segment_chances[at] / np.diff(BASE.log_scale_edges)[at])


def log_child_density(parent, child):
    if child == 0:
        return np.log(splits.POINT_CHILD)
    return np.log(1 - splits.POINT_CHILD) + stats.norm.logpdf(np.log(child / parent), 0, splits.LOG_SCALE_STEP)


def gap_sd(weight, u, variance):
    return np.sqrt(1 / (0.15 + 0.5 * u * (1 - u) * np.sqrt(UNITS * weight)) + variance)


def expected_weight_walk(removed, added, kept):
    (before,), (after,) = (rows[~np.isclose(START[:, 0], kept[:, 0], 1e-12), 0] for rows in (START, kept))
    sds = [moves.STRIDE / np.sqrt(0.5 + UNITS * w * (1 - before) / (w + 1 - before) ** 2) for w in (before, after)]
    return np.diff(stats.norm.logpdf(np.log(after / before), 0, sds))[0]


def expected_pin(removed, added, kept):
    (w, before, tau), after = removed[0], added[0, 1]
    sd = moves.STRIDE * np.sqrt((1 + tau**2) / (UNITS * w))
    return stats.norm.logpdf(before, 0, sd) if after == 0 else -stats.norm.logpdf(after, 0, sd)


def expected_birth(removed, added, kept):
    w, theta, tau = added[0]
    pinned = BASE.pinned_wide if tau else BASE.pinned_points
    histogram = stats.rv_histogram((np.diff(MODEL.edge_cdf), MODEL.edges), density=False)
    location = np.log(1 - pinned) + histogram.logpdf(theta) if theta else np.log(pinned)
    jacobian = log_jacobian(lambda log_u: log_u - np.log1p(-np.exp(log_u)), np.log([w / (1 + w)]))
    return jacobian - np.log(len(START) + 1) - location - log_scale_prior(tau) + np.log(LOG_RANGE)


def expected_split(removed, added, kept):
    (w, _, tau), (first, second) = removed[0], added
    u, gap = first[0] / w, first[1] - second[1]
    into_points = tau > 0 and second[2] == 0
    draws = [u, *[gap] * (not into_points), *np.log([first[2]] * bool(first[2]))]

    def children(x):
        (w, theta), rest = (np.exp(x[0]), x[1]), list(x[2:])
        sd, u = np.exp(rest.pop(0)) if tau else 0.0, rest.pop(0)
        d = np.sign(gap) * sd / np.sqrt(u * (1 - u)) if into_points else rest.pop(0)
        sd_1 = np.exp(rest.pop()) if rest else 0.0
        sd_2 = np.sqrt((sd**2 - u * sd_1**2 - u * (1 - u) * d**2) / (1 - u)) if second[2] else 0.0
        return coordinates([[w * u, theta + (1 - u) * d, sd_1], [w * (1 - u), theta - u * d, sd_2]])

    point = np.append(coordinates(removed), draws)
    np.testing.assert_allclose(children(point), coordinates(added))
    forward = -np.log(len(HEAVY))
    if into_points:
        forward += np.log(splits.INTO_POINTS / 2)
    else:
        forward += stats.norm.logpdf(gap, 0, gap_sd(w, u, tau**2))
        forward += np.log(1 - splits.INTO_POINTS) + log_child_density(tau, first[2]) if tau else 0.0

    others = np.vstack([second, kept[(kept[:, 1] != 0) & (kept[:, 0] > HEAVY_SHARE)]])
    pair = first[0] + others[:, 0]
    sds = gap_sd(pair, first[0] / pair, (first[2] ** 2 + others[:, 2] ** 2) / 2)
    odds = (1 + ((others[:, 1] - first[1]) / sds) ** 2 / 4) ** -3 / sds
    kind = 1.0 if second[2] else BASE.wide_share if tau else 1 - BASE.wide_share
    return np.log(kind * odds[0] / odds.sum() / (len(HEAVY) + 1)) - forward + log_jacobian(children, point)


def expected_peel(removed, added, kept):
    (w, theta, tau), first, size = removed[0], added[0], len(HEAVY)

    def children(x):
        rest = list(x)
        w, mean = np.exp(rest.pop(0)), rest.pop(0) if theta else 0.0
        sd, u = np.exp(rest.pop(0)) if tau else 0.0, rest.pop(0)
        sd_1, mean_2 = np.exp(rest.pop()) if rest else 0.0, mean / (1 - u)
        sd_2 = np.sqrt((mean**2 + sd**2 - u * sd_1**2) / (1 - u) - mean_2**2) if tau else 0.0
        return coordinates([[w * u, 0.0, sd_1], [w * (1 - u), mean_2, sd_2]])

    point = np.append(coordinates(removed), [first[0] / w, *np.log([first[2]] * bool(first[2]))])
    np.testing.assert_allclose(children(point), coordinates(added))
    forward = -np.log(size) + (log_child_density(tau, first[2]) if tau else 0.0)
    return -np.log((size + 1) * size) - forward + log_jacobian(children, point)


def expected_newton(removed, added, kept):
    before = removed[
        np.argsort(-removed[:, 0] * stats.norm.pdf(Z[CHOICE.node], removed[:, 1], np.hypot(1, removed[:, 2])))
    ]

    def log_proposal(start, end):
        """The density of `end`, in the coordinates of the target, with every derivative taken numerically."""
        moving = np.column_stack([start[:, 0] > 0, start[:, 1] != 0, start[:, 2] > 0])

        def moved(step):
            change = np.zeros(start.shape)
            change[moving] = step
            w, theta, tau = start.T
            return np.column_stack([w * (1 + change[:, 0]), theta + change[:, 1], tau * np.exp(change[:, 2])])

        def log_f(step):
            w, theta, tau = np.vstack([moved(step), kept]).T
            return np.log(stats.norm.pdf(Z[:, None], theta, np.hypot(1, tau)) @ w / w.sum())

        scores = np.array([(log_f(h) - log_f(-h)) / 2e-6 for h in 1e-6 * np.eye(moving.sum())])
        stiffness = np.sqrt(1 + UNITS * start[:, 0] / (start[:, 0].sum() + kept[:, 0].sum())) / CHOICE.stride**2
        ridge = np.column_stack([0.5 + 0.2 * stiffness, stiffness / (1 + start[:, 2] ** 2), stiffness])[moving]
        covariance = np.linalg.inv(scores * NODES.weight @ scores.T + np.diag(ridge))
        ratio = np.divide(end, start, out=np.ones(start.shape), where=start != 0)
        step = np.column_stack([ratio[:, 0] - 1, end[:, 1] - start[:, 1], np.log(ratio[:, 2])])[moving]
        density = stats.multivariate_normal.logpdf(step, covariance @ scores @ NODES.weight, covariance)
        return density - log_jacobian(lambda step: coordinates(moved(step)), step)

    return log_proposal(added, before) - log_proposal(before, added)


EXPECTED = {
    Move.NEWTON: expected_newton,
    Move.WALK_WEIGHT: expected_weight_walk,
    Move.WALK_LOCATION: lambda *rows: 0.0,
    Move.REDRAW_SCALE: lambda removed, added, kept: log_scale_prior(removed[0, 2]) - log_scale_prior(added[0, 2]),
    Move.PIN_OR_FREE: expected_pin,
    Move.BIRTH_OR_DEATH: expected_birth,
    Move.SPLIT_OR_MERGE: expected_split,
    Move.PEEL_OR_ABSORB: expected_peel,
}


@pytest.mark.parametrize("move", Move, ids=lambda move: move.name)
def test_the_ratio_matches_a_numerical_jacobian(move):
    growing = [trial for trial in trials(move, START, 800) if len(trial[2]) >= len(trial[1])]
    assert len(growing) >= 10
    for log_ratio, *rows in growing:
        assert log_ratio == pytest.approx(EXPECTED[move](*rows), abs=1e-3)


@pytest.mark.parametrize("move", [Move.BIRTH_OR_DEATH, Move.SPLIT_OR_MERGE, Move.PEEL_OR_ABSORB], ids=str)
def test_the_way_back_has_the_inverse_ratio(move):
    growing = [trial for trial in trials(move, START, 120) if len(trial[2]) > len(trial[1])]
    assert len(growing) >= 10
    for log_ratio, removed, added, kept in growing:
        # Two points can be the children of a split in either order, with different ratios.
        back = (
            ratio
            for ratio, gone, new, _ in trials(move, np.vstack([kept, added]), 5000, seed=1)
            if np.array_equal(gone, added) and new.shape == removed.shape and np.allclose(new, removed)
        )
        assert any(ratio == pytest.approx(-log_ratio, abs=1e-6) for ratio in back)
