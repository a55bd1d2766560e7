import numba
import numpy as np
import pytest
from scipy import special, stats

from dpshrink.numerics import vectormath
from dpshrink.numerics.truncated_normal import truncated_draw, truncated_moments

INTERVALS = [(0.3, 1.0, -10, 10), (9.4, 1.0, -10, 10), (14.0, 1.0, -10, 10), (-60.0, 1.0, -1, 2), (5.0, 40.0, -1, 2)]


@pytest.mark.parametrize(
    ("ours", "truth", "points", "tolerance"),
    [
        (vectormath.exp, np.exp, np.linspace(-599, 599, 20001), 1e-12),
        (vectormath.log, np.log, np.geomspace(1e-300, 1e300, 20000), 1e-13),
        (vectormath.normal_cdf, special.ndtr, np.linspace(-34, 9, 20001), 1e-9),
    ],
)
def test_polynomials_match_libm(ours, truth, points, tolerance):
    @numba.njit
    def apply(values):
        return np.array([ours(value) for value in values])

    np.testing.assert_allclose(apply(points), truth(points), rtol=tolerance)


def moments_of(z, se, lower, upper):
    return truncated_moments(np.array([z]), np.array([se]), float(lower), float(upper))[:, 0]


@pytest.mark.parametrize(("z", "se", "lower", "upper"), INTERVALS)
def test_truncated_moments_match_scipy(z, se, lower, upper):
    mass, mean, variance = moments_of(z, se, lower, upper)
    truth = stats.truncnorm((lower - z) / se, (upper - z) / se, z, se)
    assert mass == pytest.approx(1 / truth.pdf(np.clip(z, lower, upper)), rel=1e-9)
    assert mean == pytest.approx(truth.mean(), abs=1e-9)
    assert variance == pytest.approx(truth.var(), rel=1e-5)


def test_a_far_tail_is_exponential():
    distance = 1e6
    assert moments_of(distance, 1.0, -10, 0) == pytest.approx([1 / distance, -1 / distance, distance**-2], rel=1e-9)


@numba.njit
def draw_many(rng, z, se, lower, upper):
    return np.array([truncated_draw(rng, z, se, lower, upper) for _ in range(20000)])


@pytest.mark.parametrize(("z", "se", "lower", "upper"), [*INTERVALS, (3.0, 1.0, 0, 0.2), (1e4, 1.0, -10, 10)])
def test_truncated_draws_follow_their_distribution(z, se, lower, upper):
    draws = draw_many(np.random.default_rng(0), z, se, float(lower), float(upper))
    assert stats.kstest(draws, stats.truncnorm((lower - z) / se, (upper - z) / se, z, se).cdf).pvalue > 1e-4
