import _thread
import threading

import numba
import numpy as np
import pytest
from reference import noisy, spiked

from dpshrink import ConvergenceWarning, fit_dp, fit_smooth_dp
from dpshrink.samplers.convergence import Batch, diagnose

SMOOTH = noisy(np.random.default_rng(1).normal(0, 2, 3000))


@pytest.mark.parametrize("estimator", [fit_dp, fit_smooth_dp])
@pytest.mark.parametrize("z", [spiked(1000, 50, 4), SMOOTH, SMOOTH[:40]], ids=["sparse", "smooth", "small"])
def test_the_reported_error_is_the_spread_between_seeds(estimator, z):
    fits = [estimator(z, seed=seed) for seed in range(20)]
    spread = np.var([fit.mean for fit in fits], axis=0, ddof=1).sum()
    assert 1 / 3 < np.mean([fit.diagnostics["mc_error"] for fit in fits]) / spread < 3
    for report in (fit.diagnostics for fit in fits):
        assert report["converged"]
        assert report["mc_error"] <= max(0.02, 0.02 * report["rule_variance"])
        assert report["r_hat"] < 1.2
        assert report["ess"] > 10


@pytest.mark.parametrize(("offset", "r_hat"), [(0.0, 1.0), (3.0, np.sqrt(1 + 9 * 2 / 7))])
def test_r_hat_sees_chains_that_disagree(offset, r_hat):
    """Half the chains are `offset` within-chain sds from the rest, so the 8 half chains have variance offset² 2/7."""
    batches = [[Batch(None, np.array([[offset * (chain % 2)], [1.0]]), 0.0)] * 4 for chain in range(4)]
    report = diagnose(batches, np.ones(1), None)
    assert report["r_hat"] == pytest.approx(r_hat)
    assert report["converged"] == (offset == 0)


def test_results_do_not_depend_on_the_thread_count(monkeypatch):
    results = []
    for threads in (1, 4):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        results.append(fit_dp(SMOOTH).to_frame())
    assert results[0].equals(results[1])


def test_a_missed_tolerance_is_reported_with_the_option_to_raise():
    with pytest.warns(ConvergenceWarning, match="max_work"):
        report = fit_dp(SMOOTH, tolerance=1e-6, max_work=0.05).diagnostics
    assert not report["converged"]
    assert f"{report['mc_error']:.3g}" in report["warnings"][0]
    assert "max_work" in report["warnings"][0]


@pytest.mark.parametrize("options", [{"tolerance": 1e-12, "max_work": 1e6}, {"sampler": "gibbs", "sweeps": 10**10}])
def test_ctrl_c_stops_an_endless_fit(options):
    fit_dp(SMOOTH[:300], sampler=options.get("sampler", "auto"))
    threads, timer = threading.active_count(), threading.Timer(0.5, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        fit_dp(SMOOTH, **options)
    timer.join()
    assert threading.active_count() == threads
