"""Tables of rows that someone kept: the likelihood, the sampler, the search and the results."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import assert_within_monte_carlo_error
from scipy import special, stats

from dpshrink import Binomial, Poisson, Selection, fit_dp, fit_npmle, fit_smooth_dp, load, plots
from dpshrink.cli import main
from dpshrink.families.compress import cut_of
from dpshrink.families.data import check_data
from dpshrink.families.moderated import Moderated
from dpshrink.families.normal import Normal
from dpshrink.families.selection import Cut
from dpshrink.priors.mixture import Draws, Mixture
from dpshrink.study.dependence import any_design
from dpshrink.study.real_scenarios import counts, with_nulls
from dpshrink.study.selected_rows import kept_rows, significant
from dpshrink.summaries.calibration import SMOOTH_DP, Resolution

SHARED = Path(__file__).parents[3] / "shared"
ESTIMATORS = [fit_smooth_dp, fit_dp, fit_npmle]
SE, SIZES, EVERY = np.array([0.5, 1.0, 2.0]), np.array([10, 40, 3000]), np.ones(3, bool)


def passing(family, atom, scale):
    return Cut(family, np.ones(3), family.window(), 0).passing(np.array([atom]), scale)[0]


def found(z, se=1.0, **options):
    data = check_data(z, se, **options)
    return data.rows.selected(None, data.used).selection


@pytest.mark.parametrize(("atom", "scale"), [(0.0, 0.0), (1.5, 0.0), (-1.0, 0.7)])
def test_the_chance_of_passing_is_the_integral(atom, scale):
    values = atom + scale * stats.norm.ppf((np.arange(20_000)[:, None] + 0.5) / 20_000)
    for sides, size in ((2, 0.0), (1, 0.0), (2, 1.5)):
        selection = Selection(0.05, 0, sides, size)
        for family, noise, error in (
            (Normal(5 * SE, SE), stats.norm, 1e-3),
            (Moderated(5 * SE, SE, 8).prepared(EVERY, None, None), stats.t(8), 0.01),
        ):
            bound = np.maximum(noise.isf(0.05 / sides) * SE, size)
            expected = noise.sf((bound - values) / SE) + (sides == 2) * noise.cdf((-bound - values) / SE)
            np.testing.assert_allclose(
                passing(family.selected(selection, EVERY), atom, scale), expected.mean(axis=0), rtol=error, atol=1e-5
            )


@pytest.mark.parametrize("least", [1, 10])
@pytest.mark.parametrize(("atom", "scale"), [(-3.0, 0.0), (-1.0, 0.4), (-5.0, 2.0)])
def test_the_chance_of_reaching_a_floor_is_the_tail_of_the_counts(atom, scale, least):
    mean, p = np.exp(atom) * SIZES, special.expit(atom)
    if scale == 0:
        tails = stats.poisson(mean), stats.binom(SIZES, p)
    else:
        shape = scale**-2
        tails = stats.nbinom(shape, shape / (shape + mean)), stats.betabinom(SIZES, shape / (1 - p), shape / p)
    for family, tail in zip((Poisson, Binomial), tails, strict=True):
        np.testing.assert_allclose(
            passing(family([10] * 3, SIZES, least=least), atom, scale), tail.sf(least - 1), rtol=1e-5, atol=1e-7
        )


def test_a_few_units_stand_for_all_in_the_chance_of_being_seen():
    truth = significant(np.random.default_rng(0), 5000, 0.001)
    family = Normal(truth.z, truth.se).selected(Selection(0.001), np.ones(5000, bool))
    cut = cut_of(family)
    assert cut.weight.size < 40
    exact = np.log(stats.norm.sf(stats.norm.isf(0.0005), [[2], [-2]] / truth.se).sum(axis=0)).sum()
    assert cut.weight @ np.log(cut.passing(np.array([2.0]))[0]) == pytest.approx(exact, abs=0.02)


def partitions(units):
    if not units:
        yield []
        return
    for rest in partitions(units[1:]):
        yield [[units[0]], *rest]
        for at in range(len(rest)):
            yield [*rest[:at], [units[0], *rest[at]], *rest[at + 1 :]]


@pytest.mark.filterwarnings("ignore::dpshrink.ConvergenceWarning")
@pytest.mark.parametrize(
    ("z", "kept"), [([2.0, 2.3, -2.6, 4.0], 0.0), ([0.3, 2.3, 2.0, 3.0], 0.2), ([0.3, 2.3, 2.0, 3.0], None)]
)
def test_the_sampler_matches_the_sum_over_partitions(z, kept):
    """1 / Pⁿ is ∫ tⁿ⁻¹ e^(−tP) dt, and tilting a gamma process by e^(−tP) leaves a sum over partitions."""
    theta, t = np.linspace(-4, 5, 451)[:-1] + 0.01, np.geomspace(1e-4, 1e6, 200)[:, None]
    likelihood = stats.norm.pdf(np.array(z)[:, None], theta)
    passes = stats.norm.sf(1.959964 - theta) + stats.norm.cdf(-1.959964 - theta)
    total, sums = 0.0, np.zeros(4)
    for share in [kept] if kept is not None else np.exp(-0.2 * (np.arange(60) + 0.5)):
        tilt = 1 + t * (share + (1 - share) * passes)
        front = t[:, 0] ** 4 * np.exp(-np.log(tilt).mean(axis=1)) * (share if z[0] < 1 else 1)
        for partition in partitions([0, 1, 2, 3]):
            terms = [special.gamma(len(own)) * likelihood[own].prod(axis=0) / tilt ** len(own) for own in partition]
            weight = front * np.prod([term.mean(axis=1) for term in terms], axis=0)
            total += weight.sum()
            for own, term in zip(partition, terms, strict=True):
                sums[own] += weight @ (term @ theta / term.sum(axis=1))
    options = {"support": (-4, 5), "alpha": 1.0, "selection": Selection(0.05, kept), "tolerance": 1e-9, "max_work": 0.1}
    assert_within_monte_carlo_error([fit_dp(z, seed=seed, **options).mean for seed in range(8)], sums / total, 0.003)


def test_the_npmle_is_optimal_for_the_likelihood_of_the_seen_rows():
    truth = significant(np.random.default_rng(0), 300, 0.05, kept=0.2)
    fit = fit_npmle(truth.z, truth.se, selection=Selection(0.05))
    prior, kept, se = fit.prior, fit.diagnostics["selection"]["kept"], truth.se[:, None]

    def log_likelihood(atoms, weights, kept):
        passes = (stats.norm.sf(1.959964 - atoms / se) + stats.norm.cdf(-1.959964 - atoms / se)) @ weights
        seen = np.where(np.abs(truth.z) > 1.959964 * truth.se, 1, kept) / (kept + (1 - kept) * passes)
        return np.log(seen * (stats.norm.pdf(truth.z[:, None], atoms, se) @ weights)).sum()

    best = log_likelihood(prior.atoms, prior.weights, kept)
    assert all(log_likelihood(prior.atoms, prior.weights, kept * change) < best for change in (0.98, 1.02))
    for atom in np.linspace(truth.z.min(), truth.z.max(), 60):
        assert log_likelihood(np.append(prior.atoms, atom), np.append(0.999 * prior.weights, 0.001), kept) < best + 1e-4


def test_at_the_edge_of_a_cut_an_atom_hides_more_nulls():
    resolution, draws = Resolution(1.0, 10_000.0, SMOOTH_DP, (-2.0, 2.0)), Draws.of(Mixture(1.0, scales=2.0))
    most = stats.norm.pdf([-2, 2], 1, 5**0.5).mean() / stats.norm.pdf(2)
    assert resolution.with_hidden_nulls(draws, 0.0).weights[1] == pytest.approx(
        0.8 * most * 0.125 / np.hypot(0.125, 5 / 6)
    )


@pytest.mark.parametrize(
    "design", ["p-0.5", "p-0.05", "p-5e-8", "one-sided", "tenth-kept", "no-zeros", "from-10", "binomial-from-10"]
)
def test_a_selection_is_found_and_corrected_for(design):
    truth = kept_rows(np.random.default_rng(0), 1500, design)
    fit = fit_smooth_dp(truth.z, truth.se)
    (lower, upper), chosen, reference = fit.interval(), fit.select(), fit.data.rows.reference
    assert "the fit corrects for that" in fit.diagnostics["warnings"][0]
    assert np.mean((lower <= truth.means) & (truth.means <= upper)) > 0.92
    wrong = np.sign(fit.mean - reference) != np.sign(truth.means - reference)
    assert wrong[chosen].mean() < 0.05 + 3 * np.sqrt(0.05 / chosen.sum())


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator_corrects_saves_and_plots(estimator, tmp_path):
    truth = significant(np.random.default_rng(0), 600, 0.05, kept=0.1)
    fit, naive = (estimator(truth.z, truth.se, selection=choice) for choice in (Selection(0.05), "off"))
    assert np.sum((fit.mean - truth.means) ** 2) < 0.7 * np.sum((naive.mean - truth.means) ** 2)
    assert fit.diagnostics["selection"]["kept"] == pytest.approx(0.1, abs=0.04)
    assert "selection" not in naive.diagnostics
    fit.save(tmp_path / "fit")
    again = load(tmp_path / "fit").predict(truth.z, truth.se)
    assert np.median(np.abs(again.mean - fit.mean)) < 0.02
    assert np.median(np.abs(again.lfsr() - fit.lfsr())) < 0.03
    assert "Funnel" in [ax.get_title(loc) for ax in plots.overview(fit).axes for loc in ("left", "center")]


def test_the_summary_doubts_what_it_cannot_see():
    """Rows at p < 5e-8 say nothing of the share of nulls, and those at p < 0.05 do."""
    shares = []
    for p in (0.05, 5e-8):
        truth = significant(np.random.default_rng(0), 1000, p)
        shares.append(fit_smooth_dp(truth.z, truth.se).prior_summary().loc["share near"])
    assert all(share["lower"] < 0.8 < share["upper"] for share in shares)
    assert shares[0]["upper"] - shares[0]["lower"] < 0.4 < 0.7 < shares[1]["upper"] - shares[1]["lower"]


def test_whole_tables_are_taken_as_whole():
    rng, tables = np.random.default_rng(0), []
    for n in [30, 100, 300, 1000] * 15:
        tables += [
            with_nulls(rng, n, shape, nulls, 4) for shape, nulls in (("spiky", 1), ("skew", 0.5), ("bimodal", 0))
        ]
        tables += [counts(rng, n, family, "conjugate", 30) for family in ("poisson", "binomial")]
        tables += [
            any_design(rng, n, design)
            for design in ("rates", "variances", "two-decimals", "linked-variants", "cohens-d")
        ]
    assert sum(found(table.z, table.se) is not None for table in tables) <= stats.binom.isf(1e-3, len(tables), 1 / 200)


def test_a_cut_on_size_is_found_beside_one_on_p():
    truth = significant(np.random.default_rng(0), 3000, 0.01, nulls=0.5)
    large = truth.z > 2.5
    selection = found(truth.z[large], truth.se[large])
    assert (selection["size"], selection["p"], selection["sides"]) == pytest.approx((2.5, 0.005, 1), rel=0.05)


HITS = significant(np.random.default_rng(0), 400, 0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_smooth_dp(HITS.z, HITS.se, covariates=HITS.se), "rows with p < 0.05 were kept.*covariates"),
        (lambda: fit_smooth_dp(HITS.z, HITS.se, df=200), "cannot be corrected for when the se are estimated"),
        (lambda: fit_smooth_dp([0.1, 3], selection=Selection(kept=0)), "1 rows did not pass"),
        (lambda: fit_smooth_dp(Poisson([1, 2]), selection=Selection()), "give counts their `least`"),
        (lambda: fit_npmle(HITS.z, HITS.se, solver="conic", selection=Selection()), "use solver='sqp'"),
        (lambda: fit_dp(HITS.z, HITS.se, sampler="gibbs", selection=Selection()), "whole tables"),
        (lambda: Poisson([3, 12], least=10), r"counts\[0\] is 3"),
        (lambda: Selection(p=2), "p of a selection"),
        (lambda: fit_smooth_dp([1, 2], selection=0.05), "selection must be"),
    ],
)
def test_what_cannot_be_corrected_for_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--estimate b --se s", "Only rows with p < 0.05 were kept"),
        ("--estimate b --se s --selection 0.1", "Only rows with p < 0.1 were kept"),
        ("--estimate b --se s --selection off --se-dependence off", "One prior serves"),
        ("--count k --least-count 3", "Rows with a count under 3 were left out"),
    ],
)
def test_the_command_says_what_it_corrects_for(options, words, tmp_path, capsys):
    table = pd.DataFrame({"b": HITS.z, "s": HITS.se, "k": 3 + np.arange(400) % 7})
    table.to_csv(tmp_path / "in.csv", index=False)
    assert main(["fit", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv"), *options.split()]) == 0
    summary = "".join(capsys.readouterr())
    assert words in summary
    assert ("corrects" in summary) == ("off" not in options)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the public tables")
def test_published_studies_are_shrunk_towards_their_replications():
    table = pd.read_csv(SHARED / "data/replication_projects.csv")
    fit = fit_smooth_dp(table["fiso"], table["se_fiso"])
    assert np.mean((table["fisr"] - fit.mean) ** 2 - table["se_fisr"] ** 2) <= 0.062


@pytest.mark.parametrize("n", [30, 300, 3000])
def test_a_cluster_tighter_than_its_se_is_no_selection(n):
    """Its edge is sharper than noise would leave it, as the se are too large. Correcting would move it all to 0."""
    rng = np.random.default_rng(n)
    for centre in (2.5, 4.4, -7):
        for offsets in (np.zeros(n), rng.uniform(-0.2, 0.2, n), rng.normal(0, 0.4, n)):
            assert Normal(centre + offsets).selected(None, np.ones(n, bool)).selection is None


def test_several_tight_clusters_are_no_selection():
    rng = np.random.default_rng(0)
    for n in (100, 500, 5000):
        for centres, se in (([0, 0, 0, 6, -6], 2), ([0, 9], 3)):
            assert found(rng.normal(rng.choice(centres, n)), se) is None


@pytest.mark.parametrize("seed", range(2))
def test_a_far_cut_on_one_side_leaves_the_rows_on_that_side(seed):
    truth = significant(np.random.default_rng(seed), 300, 2.5e-8, sides=1)
    fit = fit_smooth_dp(truth.z, truth.se, selection=Selection(2.5e-8, 0, 1))
    assert np.sum((fit.mean - truth.means) ** 2) < np.sum((truth.z - truth.means) ** 2)


def test_hits_that_were_all_turned_positive_are_found_whatever_their_se():
    rng = np.random.default_rng(0)
    se = 10 ** rng.random(8000)
    z = np.abs(rng.normal(rng.laplace(0, 1.5, 8000) * (rng.random(8000) < 0.2), se))
    assert found(z[z > 1.96 * se], se[z > 1.96 * se])["p"] == pytest.approx(0.025, rel=0.05)


@pytest.mark.parametrize("columns", ["--estimate b --se s", "--estimate b --se s --df 100 --moderated", "--count k"])
def test_small_groups_get_the_selection_of_their_table(columns, tmp_path, capsys):
    counts = np.random.default_rng(0).poisson(3, 2000)
    table = pd.DataFrame({"b": HITS.z, "s": HITS.se, "k": counts[counts >= 3][:400], "g": np.arange(400) // 40})
    table.to_csv(tmp_path / "in.csv", index=False)
    assert main(["fit", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv"), "--by", "g", *columns.split()]) == 0
    notes = [line.partition(": ")[2] for line in capsys.readouterr().out.splitlines() if "corrects" in line]
    assert len(notes) == 10
    assert len(set(notes)) == 1


@pytest.mark.filterwarnings("ignore::dpshrink.ConvergenceWarning")
def test_the_papers_own_algorithms_take_the_table_as_whole():
    z, se = HITS.z[:100], HITS.se[:100]
    assert "selection" in fit_npmle(z, se).diagnostics
    for fit in (fit_dp(z, se, sampler="gibbs", sweeps=50), fit_npmle(z, se, solver="conic", grid=30)):
        assert "selection" not in fit.diagnostics


def test_a_faint_step_is_corrected_for_but_stops_no_fit(tmp_path):
    tables = (significant(np.random.default_rng(seed), 100, 0.05, kept=0.1) for seed in range(100))
    whole = np.ones(100, bool)
    faint = next(t for t in tables if found(t.z, t.se) and not Normal(t.z, t.se).found_selection(whole, strictly=True))
    for options in ({"df": 400}, {"covariates": np.arange(100) / 7}):
        assert "selection" not in fit_smooth_dp(faint.z, faint.se, **options).diagnostics
    table = pd.DataFrame({"b": faint.z, "s": faint.se, "x": np.arange(100) / 7, "g": np.arange(100) % 10})
    table.to_csv(tmp_path / "in.csv", index=False)
    for options in ("--df 400", "--covariate x"):
        arguments = f"--estimate b --se s --by g {options}".split()
        assert main(["fit", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv"), *arguments]) == 0
