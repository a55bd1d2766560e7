import numpy as np
import pytest

from dpshrink import fit_npmle
from dpshrink.study.baselines import moderated_statistic
from dpshrink.study.planning.checks import check_plugins
from dpshrink.study.planning.config import ConfigError, parse_config
from dpshrink.study.replicate import as_fit
from dpshrink.study.running import rscript
from dpshrink.study.storage.answers import run_or_recall

pytestmark = pytest.mark.skipif(bool(rscript.missing_r()), reason="R is not installed")
Z, SE = np.array([1.5, -2.0]), np.array([1.0, 3.0])


@pytest.fixture
def run(tmp_path):
    def run(code, seed=0, **options):
        path = tmp_path / f"a script {abs(hash(code))}.R"
        path.write_text(code)
        return rscript.run_script(Z, {"se": SE}, seed, str(path), options)

    return run


def test_inputs_and_options_arrive_as_data(run):
    code = r"""f <- function(se, z, text, flag, range, nested, nothing) {
      stopifnot(identical(text, "\"); quit() # \u03b1"), isTRUE(flag), identical(range, c(-1, 2.5)), is.null(nothing))
      list(mean = z * nested$factor, sd = se, ignored = "x")
    }"""
    result = run(code, text='"); quit() # α', flag=True, range=[-1, 2.5], nested={"factor": 2}, nothing=None)
    fit = as_fit(result, "f", Z)
    assert list(fit.mean) == [3, -4]
    assert list(fit.diagnostics["columns"]["sd"]) == [1, 3]


def test_one_r_serves_every_call_and_only_a_warm_call_is_timed(run):
    code = """calls <- 0
    f <- function(z) {
      calls <<- calls + 1
      start <- proc.time()[1]
      while (calls == 1 && proc.time()[1] < start + 0.3) NULL
      c(calls, runif(1))
    }"""
    results = [run(code, seed) for seed in (1, 1, 2)]
    assert [result["mean"][0] for result in results] == [2, 3, 4]
    assert results[0]["mean"][1] == results[1]["mean"][1] != results[2]["mean"][1]
    assert results[0]["cpu_seconds"] < 0.2
    assert run("f <- function(z) list(mean = z, cpu_seconds = 42)")["cpu_seconds"] == 42


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('stop("no luck")', "no luck"),
        ("quit(status = 3)", "R exited with code 3"),
        ('"text"', "must return numbers"),
        ("list(estimate = z)", "no `mean`"),
        ("list(mean = z, sd = 1)", r"shape \(1,\) as sd"),
        ("c(1, NA)", "NaN or infinity for 1 of 2"),
    ],
)
def test_a_fault_is_named_and_the_next_call_works(run, capsys, body, message):
    with pytest.raises((rscript.RError, ValueError), match=message):
        as_fit(run(f'f <- function(z) {{ cat("printed"); {body} }}'), "f", Z)
    assert "printed" in capsys.readouterr().err
    assert list(run("function(z) -z")["mean"]) == [-1.5, 2]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("f <- function(z, level) z", "no option 'levl'"),
        ("f <- function(", "unexpected end"),
        ("x <- 1", "no function"),
    ],
)
def test_a_mistake_is_found_before_any_job(tmp_path, code, message):
    (tmp_path / "f.R").write_text(code)
    with pytest.raises(ConfigError, match=message):
        check_plugins(parse_config({"methods": {"f": {"script": str(tmp_path / "f.R"), "grid": {"levl": [1]}}}}))


def test_a_comment_is_not_code_but_a_last_digit_is(tmp_path):
    codes = [
        "f <- function(z) z[, 1] * 0.1",
        "# why\nf <- function(z)\n z[,1]*0.1",
        "f <- function(z) z[, 1] * 0.10000000000000002",
    ]
    for index, code in enumerate(codes):
        (tmp_path / f"{index}.R").write_text(code)
    first, second, third = (rscript.inspect(str(tmp_path / f"{index}.R")).code for index in range(3))
    assert first == second != third


@pytest.fixture
def sample():
    means = 4.0 * (np.arange(300) < 30)
    return means, means + np.random.default_rng(0).normal(size=300), np.ones(300)


def test_mixsqp_finds_our_npmle(sample):
    if reason := rscript.missing("scripts/peers/mixsqp.R"):
        pytest.skip(reason)
    _, z, se = sample
    result = rscript.run_script(z, {"se": se}, 0, "scripts/peers/mixsqp.R", {})
    assert result["mean"] == pytest.approx(fit_npmle(z, se, grid=300).mean, abs=0.01)


def test_ashr_shrinks_and_finds_signs(sample, tmp_path):
    if reason := rscript.missing("scripts/peers/ashr.R"):
        pytest.skip(reason)
    means, z, se = sample
    result = rscript.run_script(z, {"se": se}, 0, "scripts/peers/ashr.R", {})
    assert np.sum((result["mean"] - means) ** 2) < 0.5 * np.sum((z - means) ** 2)
    assert result["lfsr"][z.argmax()] < 0.001 < 0.5 < result["lfsr"][np.abs(z).argmin()]
    assert "lfsr" not in rscript.run_script(z, {"se": se}, 0, "scripts/peers/ashr.R", {"mode": "estimate"})
    (tmp_path / "sd.R").write_text("function(z) ashr::ash(z, 1)$result$PosteriorSD")
    assert result["sd"] == pytest.approx(rscript.run_script(z, {}, 0, str(tmp_path / "sd.R"), {})["mean"])


def test_ashr_is_given_the_moderated_se_and_df(sample, tmp_path):
    if reason := rscript.missing("scripts/peers/ashr.R"):
        pytest.skip(reason)
    rng, z, df = np.random.default_rng(1), sample[1], np.full(300, 4.0)
    se = np.sqrt(rng.f(4, 6, 300))
    statistic, total = moderated_statistic(z, se, df)
    given = [({"se": se, "df": df}, {"moderate": True}), ({"se": z / statistic, "df": total}, {})]
    theirs, ours = (rscript.run_script(z, inputs, 0, "scripts/peers/ashr.R", more)["mean"] for inputs, more in given)
    assert theirs == pytest.approx(ours, abs=1e-3)


def test_sourced_files_are_part_of_a_script(tmp_path):
    (tmp_path / "inner.R").write_text("level <- 1; library(noSuchPackage)")
    (tmp_path / "outer.R").write_text('source("inner.R")')
    (tmp_path / "f.R").write_text(f'base::source(file.path("{tmp_path}", "outer.R"), chdir = TRUE)\nf <- function(z) z')
    before = rscript.inspect.__wrapped__(str(tmp_path / "f.R"))
    assert before.sourced == [str(tmp_path / "outer.R"), str(tmp_path / "inner.R")]
    assert before.missing == ["noSuchPackage"]
    (tmp_path / "inner.R").write_text("level <- 2; library(noSuchPackage)")
    assert rscript.inspect.__wrapped__(str(tmp_path / "f.R")).code != before.code


@pytest.mark.parametrize("line", ["source(Sys.getenv('HELPERS'))", "lapply(list.files('R'), source)"])
def test_a_computed_source_must_be_listed(tmp_path, line):
    (tmp_path / "f.R").write_text(f"{line}\nf <- function(z) z")
    method = {"script": str(tmp_path / "f.R")}
    with pytest.raises(ConfigError, match="list that file under `files`"):
        check_plugins(parse_config({"methods": {"f": method}}))
    check_plugins(parse_config({"methods": {"f": method | {"files": [str(tmp_path)]}}}))


def test_an_answer_is_recalled_only_for_the_same_data_under_new_code(tmp_path):
    script, path = tmp_path / "f.R", tmp_path / "0.npz"
    script.write_text("calls <- 0\nf <- function(z) list(mean = calls <<- calls + 1, cpu_seconds = 1)")

    def calls(fingerprint, z=Z):
        return run_or_recall(path, fingerprint, z, {"z": z}, 0, str(script), {})["mean"][0]

    assert [calls("old"), calls("new"), calls("new"), calls("newer", -Z)] == [1, 1, 2, 3]
    path.write_bytes(path.read_bytes()[:100])
    assert calls("newest", -Z) == 4
