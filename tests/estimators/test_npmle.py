import numpy as np
import pytest
from reference import noisy, spiked
from scipy import special, stats

from dpshrink import ConvergenceWarning, fit_npmle


def gap_on_raw_data(fit, z, se, points):
    se = np.broadcast_to(se, z.shape)[:, None]
    log_density = special.logsumexp(stats.norm.logpdf(z[:, None], fit.prior.atoms, se), b=fit.prior.weights, axis=1)
    return np.exp(stats.norm.logpdf(z[:, None], points, se) - log_density[:, None]).mean(axis=0).max() - 1


@pytest.mark.parametrize(("grid", "optimum"), [(300, -1580.2177), (None, -1580.2145)])
def test_known_optimum(grid, optimum):
    fit = fit_npmle(spiked(1000, 50, 4, seed=1), grid=grid)
    assert fit.diagnostics["log_likelihood"] == pytest.approx(optimum, abs=1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_the_optimality_certificate_holds_on_the_raw_data(seed):
    rng = np.random.default_rng(seed)
    n = int(np.exp(rng.uniform(0, 8.5)))
    se = rng.choice([1, 1, 10]) ** rng.uniform(-0.5, 0.5, n)
    z = noisy([rng.normal(0, 2, n), 7.0 * (rng.random(n) < 0.1), rng.standard_t(2, n)][seed % 3], se, seed)
    support, grid = (None, (-1.0, 2.5))[seed % 4 == 0], (None, 300)[seed % 5 < 2]
    fit = fit_npmle(z, se, support=support, grid=grid)
    lower, upper = np.clip([z.min(), z.max()], *(support or (-np.inf, np.inf)))
    gap = gap_on_raw_data(fit, z, se, np.linspace(lower, upper, grid or 2000))
    assert fit.diagnostics["converged"]
    assert gap <= min(1e-6, fit.diagnostics["kkt_gap"] + 1e-7)
    assert lower - 1e-12 <= fit.prior.atoms.min() <= fit.prior.atoms.max() <= upper + 1e-12


@pytest.mark.filterwarnings("ignore::dpshrink.ConvergenceWarning")
def test_the_conic_form_agrees():
    z = spiked(150, 15, 4)
    ours, conic = (fit_npmle(z, grid=60, solver=solver) for solver in ("sqp", "conic"))
    reported = conic.diagnostics
    assert reported["kkt_gap"] == pytest.approx(
        gap_on_raw_data(conic, z, 1.0, np.linspace(z.min(), z.max(), 60)), abs=1e-9
    )
    assert abs(ours.diagnostics["log_likelihood"] - reported["log_likelihood"]) <= z.size * max(
        reported["kkt_gap"], 1e-6
    )
    np.testing.assert_allclose(ours.mean, conic.mean, atol=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_it_collapses_to_the_mean_on_the_set_11(seed):
    """Propositions 3.5 and 4.4: when every z is within 1 of the mean."""
    rng = np.random.default_rng(seed)
    offsets = rng.uniform(-1, 1, rng.integers(2, 40))
    offsets -= offsets.mean()
    z = rng.normal(0, 5) + offsets * rng.uniform(0, 0.98) / np.abs(offsets).max()
    fit = fit_npmle(z, calibrate=False)
    np.testing.assert_allclose(fit.mean, z.mean(), atol=1e-6)
    assert (fit.sd == 0).all()
    assert fit.diagnostics["collapsed"]


def test_two_units_beyond_the_set_11_follow_the_closed_form():
    mean = fit_npmle([-1.5, 1.5], tolerance=1e-9).mean[1]
    atom = 1.5
    for _ in range(200):
        atom = 1.5 * np.tanh(1.5 * atom)
    assert mean == pytest.approx(atom * np.tanh(1.5 * atom), abs=1e-4)


def test_a_missed_tolerance_is_reported():
    with pytest.warns(ConvergenceWarning, match="max_rounds"):
        report = fit_npmle(spiked(1000, 50, 4), max_rounds=2).diagnostics
    assert not report["converged"]
    assert f"{report['kkt_gap']:.2g}" in report["warnings"][0]
    assert "max_rounds" in report["warnings"][0]
