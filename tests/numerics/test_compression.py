import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from dpshrink.families.compress import compress
from dpshrink.families.normal import Normal
from dpshrink.numerics.tabulate import cells_for, tabulate


def log_marginal(z, se, shift):
    return np.log(0.7 * stats.norm.pdf(z, shift, se) + (0.3 + shift) * stats.norm.pdf(z, 1.5, np.hypot(se, 1 + shift)))


@pytest.mark.parametrize("ratio", [1, 30])
@pytest.mark.parametrize("n", [1, 7, 300, 100_000])
def test_nodes_keep_likelihood_ratios_between_plausible_priors(n, ratio):
    rng = np.random.default_rng(n)
    se = ratio ** rng.uniform(-0.5, 0.5, n)
    z = rng.normal(1.5, 1, n) * (rng.random(n) < 0.3) + se * rng.standard_normal(n)
    nodes = compress(Normal(z, se))

    def log_ratio(z, se):
        return log_marginal(z, se, 0.5 / np.sqrt(n)) - log_marginal(z, se, 0.0)

    assert (nodes.weight > 0).all()
    assert nodes.weight.sum() == pytest.approx(n)
    assert nodes.weight @ log_ratio(nodes.family.z, nodes.family.se) == pytest.approx(log_ratio(z, se).sum(), abs=0.05)
    assert nodes.family.z.size <= (60 if ratio == 1 else 2000)


@given(st.data(), st.integers(1, 400), st.booleans())
def test_nodes_keep_the_low_moments_of_any_data(data, n, equal_se):
    z = data.draw(arrays(float, n, elements=st.floats(-3, 3)))
    se = np.ones(n) if equal_se else data.draw(arrays(float, n, elements=st.floats(0.5, 2)))
    nodes = compress(Normal(z, se))

    def powers(z, se):
        return np.array([z**i * np.log(se) ** j for i in range(3) for j in range(3 - i)])

    assert (nodes.weight > 0).all()
    sums = powers(*nodes.family.stand_in()) @ nodes.weight
    np.testing.assert_allclose(sums, powers(z, se).sum(axis=1), atol=1e-7 * n)


def test_ties_and_outliers_stay_exact():
    z = np.array([0.25] * 1000 + [0.5] * 10 + [-1e7])
    nodes = compress(Normal(z))
    order = np.argsort(nodes.family.z)
    np.testing.assert_allclose(nodes.family.z[order], [-1e7, 0.25, 0.5], rtol=1e-12)
    np.testing.assert_allclose(nodes.weight[order], [1, 1000, 10])


@pytest.mark.parametrize("ratio", [1, 30])
def test_tabulation_meets_its_tolerance_across_a_jump(ratio):
    rng = np.random.default_rng(1)
    z, se, evaluated = rng.normal(0, 2, 200_000), ratio ** rng.uniform(-0.5, 0.5, 200_000), []

    def function(z, se):
        evaluated.append(z.size)
        return np.array([np.tanh(z / se), 1.0 * (z > 0.3 * se)])

    result = tabulate(function, z, se, cells_for(z, se), lambda z, se: 1e-4)
    assert sum(evaluated) < z.size / 3
    errors = np.abs(result - function(z, se))
    assert errors[0].max() < 1e-4
    assert np.mean(errors[1] > 1e-4) < 1e-3  # a jump can clip a cell's corner, outside all its points
