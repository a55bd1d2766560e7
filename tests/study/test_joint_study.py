import numpy as np
import pytest
from scipy import stats

from dpshrink.study import joint
from dpshrink.study.replicate import Sample, as_fit
from dpshrink.study.running import rscript

MASHR = "scripts/peers/mashr.R"


def test_the_oracles_errors_are_uncorrelated_with_its_estimates():
    """That holds for the posterior mean, and fails if the data do not come from the stated model."""
    for design in joint.DESIGNS:
        truth = joint.several_outcomes(np.random.default_rng(0), 4000, design)
        products = (truth.oracle * (truth.means - truth.oracle)).reshape(4000, -1).sum(axis=1)
        assert abs(products.mean()) < 4 * stats.sem(products)


def test_signs_are_selected_within_each_outcome():
    means, lfsr = np.array([1.0, 0, -1, 0]), np.array([0, 0.1, 0.08, 0.9])
    fit = as_fit({"mean": np.ones(4), "lfsr": lfsr}, "some", means)
    sample = Sample(means, np.ones(4), means, None, correlation=np.eye(2))
    assert joint.signs_by_outcome(fit, sample) == {"discoveries": 2, "false_signs": 0.5}


def test_mashr_gets_each_units_cells_and_the_correlation():
    """It is then close to the oracle, which is far from each outcome apart."""
    if reason := rscript.missing(MASHR):
        pytest.skip(reason)
    truth = joint.several_outcomes(np.random.default_rng(0), 300, "heavy-tails")
    found = rscript.run_script(truth.z, {"se": truth.se, "correlation": truth.correlation}, 0, MASHR, {})["mean"]
    apart = joint.apart(truth.z, truth.se, truth.correlation, 0)["mean"]
    assert np.sum((found - truth.oracle) ** 2) < 0.25 * np.sum((apart - truth.oracle) ** 2)
