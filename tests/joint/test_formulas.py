"""Each formula against brute-force integration in two dimensions, or a closed form."""

import numpy as np
import pytest
from scipy import stats

from dpshrink.joint import atoms, free_normals, learning
from dpshrink.joint.correlation import central_covariance
from dpshrink.joint.fit import JointFit
from dpshrink.joint.grid import check_grid
from dpshrink.joint.normals import Cells, Normal, conditional, log_density
from dpshrink.joint.posterior import Together
from dpshrink.summaries.calibration import SMOOTH_DP, Resolution

R = np.array([[1, -0.4], [-0.4, 1]])
Z = np.array([[1.0, 2.0], [-2.0, 0.3], [0.5, np.nan], [0.1, -0.2]])
SE = np.array([[1.0, 0.7], [0.5, 2.0], [0.8, 1.0], [1.2, 0.9]])
ATOMS = [
    Normal(np.array([1.0, 1.5]), np.array([[1.0, 0.6], [0.6, 0.8]])),
    Normal(np.array([-1.0, 0.0]), np.array([[0.5, -0.2], [-0.2, 1.5]])),
]
WEIGHTS, STEP = np.array([0.3, 0.7]), 0.02
AXIS = np.arange(-8, 8, STEP) + STEP / 2
POINTS = np.stack(np.meshgrid(AXIS, AXIS, indexing="ij"), axis=-1)
DENSITIES = [weight * stats.multivariate_normal(*atom).pdf(POINTS) for weight, atom in zip(WEIGHTS, ATOMS, strict=True)]
GRID_ERROR = 2e-4  # of the midpoint rule, about STEP² / 2
KNOWN = Resolution(1.0, 1e30, None)


def under(atoms, weights, z=Z, se=SE, correlation=R, hidden=0.0, resolution=KNOWN):
    grid, size = check_grid(z, se), len(correlation)
    prior = learning.Prior(atoms, np.asarray(weights), np.full((size, len(atoms)), hidden))
    return JointFit(grid, correlation, Together(grid.cells(correlation), prior, [resolution] * size), {})


def likelihood(unit, points=POINTS):
    seen = np.isfinite(Z[unit])
    noise = (R * np.outer(SE[unit], SE[unit]))[np.ix_(seen, seen)]
    return stats.multivariate_normal(Z[unit, seen], noise).pdf(points[..., seen])


@pytest.mark.parametrize("unit", range(len(Z)))
def test_the_posterior_is_that_of_brute_force_integration(unit):
    fit, mass = under(ATOMS, WEIGHTS), sum(DENSITIES) * likelihood(unit)
    mass /= mass.sum()
    for outcome in range(2):
        margin, cell = mass.sum(axis=1 - outcome), (unit, outcome)
        mean = margin @ AXIS
        ends = np.interp([0.05, 0.95], margin.cumsum(), AXIS + STEP / 2)
        found = [fit.mean, fit.sd, fit.prob_above(0.5), fit.lfsr(), fit.lfsr(0.2), *fit.interval(0.9)]
        beyond = min(margin[AXIS < 0.2].sum(), margin[AXIS > -0.2].sum())
        truth = [mean, np.sqrt(margin @ (AXIS - mean) ** 2), margin[AXIS > 0.5].sum(), margin[AXIS * mean < 0].sum()]
        assert [own[cell] for own in found] == pytest.approx([*truth, beyond, *ends], abs=2 * GRID_ERROR)
    size, inside = 40_000, mass[np.ix_(AXIS > 0, (AXIS > -0.5) & (AXIS < 2))].sum()
    found = fit.prob_within([0, -0.5], {1: 2}, size=size)[unit]
    assert found == pytest.approx(inside, abs=4 * np.sqrt(inside * (1 - inside) / size))
    products = fit.sample(size)[:, unit].prod(axis=1)
    assert products.mean() == pytest.approx(AXIS @ mass @ AXIS, abs=4 * stats.sem(products))


@pytest.mark.parametrize("unit", range(len(Z)))
def test_hidden_nulls_are_a_prior_in_which_one_effect_may_be_0(unit):
    fit = under(ATOMS, WEIGHTS, hidden=0.3)
    real, null = 0.7 * sum(DENSITIES) * likelihood(unit), 0.3 * sum(DENSITIES) * likelihood(unit, POINTS * [0, 1])
    whole = real.sum() + null.sum()
    assert fit.lfdr()[unit, 0] == pytest.approx(null.sum() / whole, abs=GRID_ERROR)
    assert fit.lfsr()[unit, 0] == pytest.approx(1 - real[AXIS * fit.mean[unit, 0] > 0].sum() / whole, abs=GRID_ERROR)


def test_a_point_is_widened_and_has_no_sign_within_the_margin():
    z, se, resolution = np.zeros((2, 2)), np.array([[1.0, 1.0], [1e-3, 1.0]]), Resolution(1.0, 10_000, SMOOTH_DP)
    margin = resolution.margin(np.ones(1))[0]
    fit = under([Normal(np.array([margin, 0]), np.zeros((2, 2)))], [1.0], z, se, resolution=resolution)
    assert fit.sd[:, 0] == pytest.approx([0.135, 0.135 * np.sqrt(2) * 1e-3])
    assert fit.lfdr()[0] == pytest.approx([0.5, 1])
    assert fit.sample(10_000)[:, 0, 0].std() == pytest.approx(0.135, rel=4 / np.sqrt(2 * 10_000))


@pytest.mark.parametrize(("variance", "expected"), [(1.0, 0.5 + 3 / 30), (99.0, 1.0)])
def test_the_priors_own_error_adds_to_the_variance_up_to_the_se(variance, expected):
    atom, resolution = Normal(np.zeros(2), variance * np.eye(2)), Resolution(1.0, 30, SMOOTH_DP)
    assert under([atom], [1.0], np.ones((1, 2)), 1.0, np.eye(2), 0, resolution).sd ** 2 == pytest.approx(expected)


def test_elimination_matches_dense_algebra_with_a_singular_prior_and_missing_cells():
    rng = np.random.default_rng(0)
    factor, correlation = rng.normal(size=(7, 2)), np.corrcoef(rng.normal(size=(7, 20)))
    atom, z, se = Normal(rng.normal(size=7), factor @ factor.T), rng.normal(size=(7, 5)), rng.uniform(0.3, 3, (7, 5))
    seen = rng.random(z.shape) < 0.7
    cells = Cells(z * seen, seen / se, correlation)
    for unit, own in enumerate(seen.T):
        total = (atom.covariance + correlation * np.outer(se[:, unit], se[:, unit]))[np.ix_(own, own)]
        gain = atom.covariance[:, own] @ np.linalg.inv(total)
        truth = stats.multivariate_normal(atom.mean[own], total).logpdf(z[own, unit])
        assert log_density(cells, atom)[unit] == pytest.approx(truth + np.log(se[own, unit] * np.sqrt(2 * np.pi)).sum())
        mean, variance, _ = conditional(cells, atom)[:, :, unit]
        assert mean == pytest.approx(atom.mean + gain @ (z[own, unit] - atom.mean[own]))
        assert variance == pytest.approx(np.diag(atom.covariance - gain @ atom.covariance[own]))


def test_one_step_of_scoring_gives_the_moments_where_the_se_are_equal():
    z = np.random.default_rng(0).multivariate_normal([1, -2], [[5, 2], [2, 4]], 500).T
    cells = Cells(z.copy(), np.full(z.shape, 2.0), R)
    mean, covariance = free_normals.improved(cells, Normal(np.zeros(2), np.eye(2)), np.ones(500))
    assert mean == pytest.approx(z.mean(axis=1), rel=1e-4)
    assert covariance == pytest.approx(np.cov(z, bias=True) - R / 4, rel=1e-4)


def test_the_weights_of_separate_atoms_are_their_counts_with_the_pseudo_units():
    counts = np.array([3, 7]) + learning._PSEUDO_UNITS / 2
    assert learning.weigh(np.eye(2).repeat([3, 7], axis=1)) == pytest.approx(counts / counts.sum())


def test_hidden_nulls_are_counted_where_the_data_leave_no_doubt():
    ratios, units = np.repeat([1e30, 1e-30], [3, 6]), np.arange(9)
    assert learning._hidden_nulls(ratios, np.ones(9), units, 0 * units, 2) == pytest.approx([3.5 / 10, 0.5])


def test_the_risk_apart_under_one_normal_is_that_of_linear_shrinkage():
    z, se = np.array([1.0, -3.0]), np.array([0.5, 2.0])
    kept = 4 / (4 + se**2)
    truth = ((1 - kept) * (z - 1) / se) ** 2 + 2 * kept
    assert learning._risk_apart(z, 1 / se, np.array([[1.0, 4.0]])) == pytest.approx(truth.sum())


def test_thinning_keeps_the_total_of_slight_shares():
    shares = np.tile([[0.999], [0.001]], 30_000)
    _, chosen, kept = learning._thinned(shares, np.random.default_rng(0))
    assert kept[chosen == 1].sum() == pytest.approx(30, rel=4 / np.sqrt(10_000))


def test_a_fitted_normal_loses_what_noise_explains_and_gains_its_own_error():
    cells, shares = Cells(np.zeros((3, 100)), np.ones((3, 100)), np.eye(3)), np.ones(100)
    atom, parameters = free_normals.simplified(cells, Normal(np.array([0.1, 0, 0]), np.diag([4, 0.1, 0])), shares)
    assert not atom.mean.any() and parameters == 2
    assert atom.covariance == pytest.approx(np.diag([4 + 5 * 2 / 100, 0, 0]), rel=1e-4)


def test_steins_risk_is_the_residual_plus_twice_the_covariance_with_the_noise():
    """That covariance is Σ_k Cov(z_j, z_k) ∂μ̂_j / ∂z_k, which is taken numerically."""
    z, se, step = Z[:1], SE[:1], 1e-5
    fit = under(ATOMS, WEIGHTS, z, se)
    slopes = np.vstack([under(ATOMS, WEIGHTS, z + move, se).mean - fit.mean for move in step * np.eye(2)]) / step
    truth = ((fit.mean - z) ** 2 + 2 * np.diag((R * se * se.T) @ slopes)) / se**2
    errors = learning._errors(z[0], fit.mean[0], fit.sd[0] ** 2)
    assert learning.stein_risk(errors, 1 / se[0]) == pytest.approx(truth.sum(), rel=1e-4)


def test_the_central_covariance_is_exact_for_a_normal_and_ignores_far_units():
    t = np.linalg.cholesky(R) @ stats.qmc.MultivariateNormalQMC(np.zeros(2), rng=0).random(4096).T
    t, seen = np.hstack([t, np.full((2, 500), 30.0)]), np.ones((2, 4596))
    seen[1, 2048:4096] = 0
    assert central_covariance(Cells(t * seen, seen, np.eye(2))) == pytest.approx(R, abs=0.01)


def test_vague_estimates_add_no_wide_atoms():
    z, se = np.tile([3.0, 0, 0, 0, 3000], (2, 1)), np.tile([1.0, 1, 1, 1, 1000], (2, 1))
    assert list(atoms.sizes(Cells(z, 1 / se, R))) == [0.5, 1, 2, 4, 8, 16]
