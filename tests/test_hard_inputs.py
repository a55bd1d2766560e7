"""Inputs of the kinds that break shrinkage tools, for every method, from Python and from the command line."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from reference import noisy

from dpshrink import fit_dp, fit_npmle, fit_smooth_dp
from dpshrink.cli import main

ESTIMATORS = {"smooth-dp": fit_smooth_dp, "dp": fit_dp, "npmle": fit_npmle}
MEANS, ONES = np.random.default_rng(7).standard_normal(200), np.ones(200)
BASE = noisy(MEANS)


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return ESTIMATORS[request.param]


@pytest.fixture(params=[f"{method} {way}" for method in ESTIMATORS for way in ("python", "command")])
def shrink(request, tmp_path):
    """A function from z and se to the table of results, with the error that the fit reports."""
    method, way = request.param.split()

    def run(z, se):
        fit = ESTIMATORS[method](z, se)
        table = fit.to_frame()
        if way == "command":
            source, target = str(tmp_path / "in.csv"), str(tmp_path / "out.csv")
            table[["estimate", "se"]].to_csv(source)
            assert main(["fit", source, "--estimate", "estimate", "--se", "se", "--method", method, "-o", target]) == 0
            table = pd.read_csv(target)
        assert fit.diagnostics["converged"]
        # The NPMLE's gap of 1e-6 leaves a summed squared error of the order of n × gap.
        error = fit.diagnostics.get("mc_error", 2e-4)
        return SimpleNamespace(**{name: table[name].to_numpy() for name in table}, error=error, prior=fit.prior)

    return run


def assert_same_within_error(first, second, error):
    """The error is a sum of few squares, and is estimated: ten times it is rarely reached."""
    assert np.sum((first - second) ** 2) <= 10 * error + 1e-12


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_units_do_not_matter(shrink, scale):
    base, moved = shrink(BASE, ONES), shrink(scale * BASE, scale * ONES)
    assert_same_within_error(moved.post_mean / scale, base.post_mean, base.error + moved.error)


def test_far_shifts_agree_and_lose_no_accuracy(shrink):
    """The smooth DP favours 0, so its result near 0 is not just the shifted one."""
    base, up, down = (shrink(BASE + shift, ONES) for shift in (0, 5e4, -700))
    assert_same_within_error(up.post_mean - 5e4, down.post_mean + 700, up.error + down.error)
    assert np.sum((up.post_mean - 5e4 - MEANS) ** 2) < 1.02 * np.sum((base.post_mean - MEANS) ** 2)


def test_an_outlier_keeps_its_estimate(shrink):
    result = shrink(np.append(BASE, -35), np.append(ONES, 0.5))
    assert abs(result.post_mean[-1] + 35) < 0.1
    assert result.post_sd[-1] <= 0.6
    assert np.isfinite([result.post_mean, result.post_sd, result.post_lower, result.post_upper, result.lfsr]).all()


def test_exact_uninformative_and_missing_rows(shrink):
    base = shrink(BASE, ONES)
    result = shrink(np.append(BASE, [2.5, 0.0, 9.0, np.nan, 1.0]), np.append(ONES, [0, 0, np.inf, 1, np.nan]))
    np.testing.assert_allclose(result.post_mean[:200], base.post_mean, atol=2e-3)
    assert list(result.status[199:]) == ["ok", "exact", "exact", "prior_only", "missing", "missing"]
    np.testing.assert_allclose(result.post_mean[200:], [2.5, 0, result.prior.mean, np.nan, np.nan], atol=0.02)
    np.testing.assert_allclose(result.post_sd[200:], [0, 0, result.prior.sd, np.nan, np.nan], atol=0.05)
    np.testing.assert_array_equal(result.post_lower[200:202], [2.5, 0])
    np.testing.assert_array_equal(result.lfsr[[200, 201, 203]], [0, 1, np.nan])


def test_a_row_without_information_changes_nothing(shrink):
    base, result = shrink(BASE, ONES), shrink(np.append(BASE, 3e5), np.append(ONES, 1e6))
    assert_same_within_error(result.post_mean[:200], base.post_mean, base.error + result.error)


def test_rows_on_two_scales_are_each_resolved(shrink):
    se = np.repeat([1e-9, 1.0], 300)
    means = se * np.random.default_rng(0).choice([-3, 3], 600)
    result = shrink(noisy(means, se, 1), se)
    assert np.isfinite([result.post_mean, result.post_sd]).all()
    assert np.mean(((result.post_mean - means) / se)[:300] ** 2) < 0.5


@pytest.mark.parametrize("z", [[3.7], [-1, 4], [0.3, -2, 1, 8, 0], [2.5] * 50])
def test_few_or_identical_rows(shrink, z):
    result = shrink(z, np.ones(len(z)))
    assert (result.post_sd >= 0).all()
    assert (result.post_lower <= result.post_upper).all()
    assert (min(z) - 1 < result.post_mean).all()
    assert (result.post_mean < max(z) + 1).all()
    if len(set(z)) == 1:
        assert_same_within_error(result.post_mean, z, result.error)


@pytest.mark.parametrize("estimator", [fit_dp, fit_smooth_dp])
def test_one_row_borrows_no_precision_from_itself(estimator):
    fit = estimator([3.7], 2.0)
    assert fit.sd == pytest.approx(2.0, rel=0.1)
    assert_same_within_error(fit.mean / 2, 3.7 / 2, fit.diagnostics["mc_error"])


def test_extreme_tails_are_probabilities(shrink):
    result = shrink(np.append(BASE, [40, -40]), np.append(ONES, [1, 1]))
    assert ((result.lfsr >= 0) & (result.lfsr <= 1)).all()
    assert (result.lfsr[-2:] < 1e-20).all()


def test_the_same_call_gives_the_same_numbers(shrink):
    first, second = shrink(BASE, ONES), shrink(BASE, ONES)
    np.testing.assert_array_equal([first.post_mean, first.post_upper], [second.post_mean, second.post_upper])


@pytest.mark.parametrize(
    ("z", "se", "message"),
    [
        ([1, 2, 3], [1, -1, 1], r"se\[1\] is -1"),
        ([1, 2, np.inf], 1, r"z\[2\] is inf"),
        ([1, "high", 3], 1, r"z\[1\] is 'high'"),
        ([np.nan, 1], [1, np.inf], "no usable row"),
        ([], 1, "no usable row"),
        ([1, 2, 3], [1, 1], "z has 3 values but se has 2"),
        ([[1, 2], [3, 4]], 1, r"shape \(2, 2\)"),
        (np.broadcast_to(0.0, 10**9), 1, "the limit is 30,000,000"),
    ],
)
def test_bad_input_is_named(estimator, z, se, message):
    with pytest.raises(ValueError, match=message):
        estimator(z, se)


def test_a_support_that_misses_the_data_is_reported(estimator):
    fit = estimator(np.append(BASE, BASE[:40] + 80), support=(-5, 5))
    assert fit.diagnostics["outside_support"] == 40
    assert "outside the support" in repr(fit)
    assert np.isfinite(fit.mean).all()


def test_memory_is_linear_in_the_table(estimator):
    import tracemalloc

    peaks = []
    for n in (200_000, 1_300_000):
        z = noisy(4.0 * (np.arange(n) % 20 == 0))
        tracemalloc.start()
        estimator(z).interval()
        peaks.append(tracemalloc.get_traced_memory()[1] / n)
        tracemalloc.stop()
    assert peaks[1] <= min(1.2 * peaks[0], 160)  # bytes a row, so 13 million rows fit in about 2 GB
