import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from reference import assert_within_monte_carlo_error, noisy
from scipy import stats

from dpshrink import Binomial, Mixture, Poisson, bayes_rule, fit_smooth_dp, load

SAVED = Path(__file__).parent / "format_1"


def test_the_chance_of_being_on_top_has_a_closed_form():
    fit = bayes_rule([1.0, 0.0, np.nan], prior=Mixture(0, scales=1))
    chance = stats.norm.cdf(0.5)  # the difference is N(½, 1)
    np.testing.assert_allclose(fit.prob_top(1), [chance, 1 - chance, np.nan], atol=4 * np.sqrt(0.25 / 3999))
    np.testing.assert_array_equal(fit.prob_top(5), [1, 1, np.nan])
    np.testing.assert_array_equal(fit.ranks(), [[1, 2, np.nan], [1, 1, np.nan], [2, 2, np.nan]])


def test_rank_intervals_cover():
    coverages = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        means, se = rng.standard_t(4, 300), 10 ** rng.uniform(-1, 0.3, 300)
        rank, lower, upper = fit_smooth_dp(rng.normal(means, se), se).ranks()
        assert sorted(rank) == list(range(1, 301))
        coverages.append([np.mean((lower <= stats.rankdata(-means)) & (stats.rankdata(-means) <= upper))])
    assert_within_monte_carlo_error(coverages, 0.95, slack=0.01)


def test_ranks_hold_few_draws_at_a_time():
    fit = bayes_rule(noisy(np.zeros(101_000)), prior=Mixture(0, scales=1))
    tracemalloc.start()
    fit.ranks()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 700 * 101_000  # all 199 draws would take 1,600 bytes a unit


def test_the_summary_of_a_known_prior():
    table = bayes_rule([0.0], prior=Mixture([0, 2], [0.4, 0.6], [0, 1])).prior_summary()["estimate"]
    expected = {"mean": 1.2, "sd": np.sqrt(0.6 * 5 - 1.44), "25%": 0, "75%": 2 + stats.norm.ppf(0.35 / 0.6)}
    expected |= {"share below": 0.6 * stats.norm.cdf(-2), "share near": 0.4, "share above": 0.6 * stats.norm.cdf(2)}
    assert table[list(expected)].to_dict() == pytest.approx(expected, abs=1e-9)


def test_the_summarys_intervals_cover_under_a_trend():
    hits = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal(1000)
        means = 1 + x + rng.standard_normal(1000)
        table = fit_smooth_dp(rng.normal(means), covariates=x).prior_summary().loc[["mean", "sd", "25%", "95%"]]
        truth = [means.mean(), means.std(), *np.quantile(means, [0.25, 0.95])]
        hits.append((table["lower"] <= truth) & (truth <= table["upper"]))
    assert np.mean(hits) >= 0.85


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("location", ([1.0, -2.0], [0.8, 1.1])),
        ("scale", ([1.0, -3.0], [0.8, 1.1])),
        ("student", ([1.0, -2.0], [0.8, 1.1])),
        ("poisson", (Poisson([3, 0], [2, 4]),)),
        ("binomial", (Binomial([3, 9], [10, 12]),)),
    ],
)
def test_fits_of_format_1_predict_as_they_did(name, arguments):
    """The files and the expected figures were written by version 0.2.0."""
    expected, fit = json.loads((SAVED / "predictions.json").read_text())[name], load(SAVED / f"{name}.fit")
    np.testing.assert_allclose(fit.prior_summary()["estimate"][:2], expected.pop("prior"), rtol=1e-6)
    columns = fit.predict(*arguments, covariates={"x": [0.5, -1.0], "team": ["b", "a"]}).columns()
    np.testing.assert_allclose(columns["post_mean"], expected["post_mean"], rtol=1e-6)
    expected["svalue"] = np.where(np.greater(expected["lfsr"], 0.5), expected["lfsr"], expected["svalue"])
    for column, values in expected.items():
        np.testing.assert_allclose(columns[column], values, rtol=1e-4, err_msg=column)


def test_groups_of_format_1_open():
    assert set(load(SAVED / "groups.fit")) == {"checkout", "search"}


def test_a_damaged_or_newer_file_is_refused(tmp_path):
    path, whole = tmp_path / "fit", (SAVED / "poisson.fit").read_bytes()
    flipped = whole[:2000] + bytes([whole[2000] ^ 1]) + whole[2001:]
    for content in (b"", b"est,se\n", whole[:-100], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged, or is not a saved fit"):
            load(path)
    with path.open("wb") as file:
        np.savez(file, contents=np.frombuffer(b'{"format": 99}', np.uint8))
    with pytest.raises(ValueError, match="format 99, which is newer"):
        load(path)


def test_a_saved_fit_holds_no_rows(tmp_path):
    z = noisy(np.linspace(-3, 3, 50))
    fit_smooth_dp(z).save(tmp_path / "fit")
    with np.load(tmp_path / "fit", allow_pickle=False) as archive:
        assert not np.isin(z, archive["numbers"]).any()


def test_the_mean_of_rates_is_as_uncertain_as_the_pooled_rate():
    successes = np.random.default_rng(0).binomial(9, np.random.default_rng(1).beta(6.5, 3.5, 300))
    means = fit_smooth_dp(Binomial(successes, 9)).population().moments()[0]
    assert means.std() == pytest.approx(np.std(successes / 9) / np.sqrt(300), rel=0.25)
