"""The atom sampler keeps its nodes in single precision. That must not change what it samples."""

from threading import Event

import numba
import numpy as np
import pytest
from reference import assert_within_monte_carlo_error
from scipy import special, stats

from dpshrink import exact_dp, fit_dp, fit_smooth_dp
from dpshrink.estimators.smooth_learning import POINT_SHARE, SMOOTH_ALPHA, smooth_base
from dpshrink.families.compress import FOR_WIDE_ATOMS, compress
from dpshrink.families.extent import measure
from dpshrink.families.normal import Normal
from dpshrink.numerics import single
from dpshrink.samplers.atoms import moves, state
from dpshrink.samplers.atoms.chain import AtomChain, AtomTarget


def test_the_functions_match_numpy():
    @numba.njit
    def apply(exponents, tops, bottoms, squares):
        return [
            (float(single.scaled_exp(x)), float(single.log_quotient(a, b)), single.inverse_root(c))
            for x, a, b, c in zip(exponents, tops, bottoms, squares)  # noqa: B905 - numba has no `strict`
        ]

    rng = np.random.default_rng(0)
    exponents, squares = np.linspace(-114, 19, 4000, dtype=np.float32), np.geomspace(1, 1e36, 4000)
    tops = np.float32(10 ** rng.uniform(-30, 30, 4000))
    bottoms = np.where(np.arange(4000) % 2, tops[::-1], tops * np.float32(rng.normal(1, 1e-4, 4000)))
    exps, logs, roots = np.transpose(apply(exponents, tops, bottoms, squares))
    np.testing.assert_allclose(exps, 2.0**83 * np.exp(exponents.astype(float)), rtol=1e-6)
    np.testing.assert_allclose(logs, np.log(tops.astype(float) / bottoms), rtol=1e-6)
    np.testing.assert_allclose(roots, squares**-0.5, rtol=1e-13)


@numba.njit
def walk(units, model, chain, rng):
    state.refresh(model, chain)
    if rng.random() < 0.5:
        moves.walk_weight(model, chain, rng)
    elif moves.walk_location(model, chain, rng) == moves.NO_MOVE:
        return np.nan
    log_prior, total = state.prior_change(model, chain)
    return state.likelihood_change(units, model, chain, total) if log_prior > -np.inf else np.nan


@pytest.mark.parametrize("se_ratio", [1, 30])
def test_a_million_rows_with_far_outliers_get_the_ratios_of_double_precision(se_ratio):
    rng, n = np.random.default_rng(0), 1_000_000
    se = se_ratio ** rng.uniform(-0.5, 0.5, n)
    z = np.append(rng.normal(rng.laplace(0, 2, n) * (rng.random(n) < 0.4), se)[3:], [80, -3000, 1e8])
    nodes = compress(Normal(z, se), FOR_WIDE_ATOMS)
    extent = measure(nodes)
    target = AtomTarget(nodes, smooth_base(nodes.family, extent, extent.support, POINT_SHARE), SMOOTH_ALPHA)
    chain = AtomChain(target, 4, rng)
    chain.warm_up(Event())
    now, errors = chain._state, []

    def log_likelihood(weights):
        at, (z, se) = np.flatnonzero(weights), nodes.family.stand_in()
        logs = stats.norm.logpdf(z[:, None], now.atom[at], np.hypot(se[:, None], now.scale[at]))
        return nodes.weight @ special.logsumexp(logs, axis=1, b=weights[at] / weights.sum())

    while len(errors) < 200:
        change = walk(target.units, target.model(now.weight.size), now, rng)
        if change > -10:  # the rest are rejected anyway
            before, after = now.weight[: now.tally["atoms"][0]], now.trial[: now.tally["slots"][0]]
            errors.append(change - log_likelihood(after) + log_likelihood(before))
    # An error of sd s in a log ratio changes the chance of accepting by about s².
    assert np.std(errors) < 0.1
    assert abs(np.mean(errors)) < 0.05


@pytest.mark.filterwarnings("ignore::dpshrink.ConvergenceWarning")
@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_far_outliers_match_the_exact_sum_at_any_scale(unit):
    z, model = unit * np.array([-1, 0.5, 1, 17, 20, 1e9]), {"support": (-10 * unit, 2e9 * unit), "alpha": 1.0}
    effort = {"sampler": "atoms", "calibrate": False, "tolerance": 1e-9, "max_work": 0.03}
    runs = [(fit_dp(z, unit, **model, **effort, seed=seed).mean - z) / unit for seed in range(12)]
    assert_within_monte_carlo_error(runs, (exact_dp(z, unit, **model).mean - z) / unit, 0.002)


def test_no_draw_is_kept_before_a_far_outlier_has_an_atom():
    """Beyond 15 se the likelihood is flat, so nothing pulls an atom there. With this seed, a birth comes late."""
    z = np.append(1e5, np.random.default_rng(3).normal(0, 1.5, 300)[1:])
    assert fit_smooth_dp(z, seed=3).mean[0] == pytest.approx(1e5, abs=1)
