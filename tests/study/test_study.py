import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from reference import TABLE1
from scipy import stats

from dpshrink import Mixture, bayes_rule
from dpshrink.study.fingerprints import describe
from dpshrink.study.metrics import hellinger
from dpshrink.study.planning import recipes
from dpshrink.study.planning.checks import check_plugins
from dpshrink.study.planning.config import ConfigError, parse_config
from dpshrink.study.planning.dataset import Dataset
from dpshrink.study.planning.pipeline import Pipeline
from dpshrink.study.planning.plan import check_job_count, cover, make_plan
from dpshrink.study.replicate import Sample, run_replicate
from dpshrink.study.storage import records
from dpshrink.study.summaries import summarize

ROOT = Path(__file__).parents[2]
CONFIG = yaml.safe_load((ROOT / "config/config.yaml").read_text())
TABLE1_METHODS = set(CONFIG["studies"]["table1"]["methods"])


def changed(path, value):
    config = place = copy.deepcopy(CONFIG)
    *parents, last = path.split(".")
    for key in parents:
        place = place[key]
    place[last] = value
    return config


def plan_of(config, study="table1"):
    return make_plan(parse_config(config), study, "host")


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("replicate", 3, "replicate: unknown key"),
        ("studies.table1.replicates", 0, "studies.table1.replicates"),
        ("studies.table1.methods", ["npmlee"], "'npmlee' is not defined; did you mean 'npmle'"),
        ("studies.table1.grid.signl", [3], "unexpected keyword argument 'signl'"),
        ("studies.table1.grid.signal", ["../up"], "studies.table1.grid.0.signal"),
        ("studies.table1.grid.signal", [4, 4.0], "appears twice"),
        ("studies.coverage.grid.shape", ["smooth", "smoth"], "not 'smoth'"),
        ("methods.bnp.call", "dpshrink:fit_db", "fit_db"),
        ("methods.bnp.call", "nowhere:fit", "No module named 'nowhere'"),
        ("methods.bnp.options.sweps", 10, "unexpected keyword argument 'sweps'"),
        ("methods.bnp.options.sampler", "gibs", "not 'gibs'"),
        ("methods.bnp.options.seed", 1, "supplied by the study"),
        ("methods.bnp.files", ["nowhere.txt"], "methods.bnp: there is no file nowhere.txt"),
        ("metrics.coverage.files", ["nowhere.txt"], "metrics.coverage: there is no file"),
        ("methods.bnp.grid", {"sampler": ["gibbs", "atom"]}, "not 'atom'"),
        ("methods.bnp.grid", {"signal": [1]}, "'signal' is already a column of the study table1"),
        ("methods.bnp.grid", {"sweeps": [10, 10.0]}, "appears twice with bnp_sweeps10"),
        ("methods.bnp.script", "mine.R", "methods.bnp: give call or script, and not both"),
        ("methods.ashr.script", "nowhere.R", "there is no file nowhere.R"),
        ("studies.table1.failures", "skip", "'stop' or 'count'"),
        ("studies.table1.tables.table2.where", {"signl": 3}, "did you mean 'signal'"),
        ("replicates", 10**6, "replicates_per_job"),
    ],
)
def test_a_mistake_in_the_config_is_named(path, value, message):
    with pytest.raises(ConfigError, match=message):
        config = parse_config(changed(path, value))
        check_job_count(config, None)
        check_plugins(config)
        make_plan(config, "table1", "host")


def test_numbers_that_yaml_reads_as_text_are_numbers():
    config = changed("studies.table1.grid", yaml.safe_load("{n: [1e3], nonzero: ['5'], signal: [3]}"))
    config["methods"]["npmle"]["options"] = yaml.safe_load("{tolerance: 1e-7}")
    assert plan_of(config).task("n1000_nonzero5_signal3", "npmle").spec["method"]["options"] == {"tolerance": 1e-7}


def test_adding_a_cell_or_method_changes_no_other_task():
    before = {(task.cell, task.method): task for task in plan_of(CONFIG).tasks}
    config = changed("studies.table1.grid.signal", [2.5, 7.0, 5, 4, 3])
    config["studies"]["table1"]["grid"] = dict(reversed(config["studies"]["table1"]["grid"].items()))
    config["studies"]["table1"]["methods"].insert(0, "z")
    after = plan_of(config)
    assert all(after.task(*name).identity == task.identity for name, task in before.items())


@pytest.mark.parametrize(
    ("package", "reruns"), [("clarabel", {"npmle"}), ("platformdirs", set()), ("numba", TABLE1_METHODS)]
)
def test_a_new_version_reruns_the_methods_that_compute_with_it(monkeypatch, package, reruns):
    before, version = plan_of(CONFIG).tasks, describe._version
    monkeypatch.setattr(describe, "_version", lambda name: "99" if name == package else version(name))
    pairs = zip(before, plan_of(CONFIG).tasks, strict=True)
    assert {old.method for old, new in pairs if old.identity != new.identity} == reruns


@pytest.mark.parametrize("seed", range(20))
def test_jobs_cover_exactly_what_is_missing(seed):
    rng = np.random.default_rng(seed)
    finished = {range(start, start + rng.integers(1, 9)) for start in rng.integers(0, 60, 4)}
    size, have = int(rng.integers(1, 12)), {index for span in finished for index in span}
    new = [span for span in cover(range(50), finished, size) if span not in finished]
    assert [index for span in new for index in span] == sorted(set(range(50)) - have)
    assert max(map(len, new)) <= size


def test_a_record_of_format_1_opens(tmp_path):
    line = (
        '{"format": 1, "cell": "n10", "method": "z", "fingerprint": "0a1b2c3d4e5f", "replicate": 7, '
        '"values": {"loss": 9.5, "regret": 1.25}, "cpu": "x86_64 znver5", "packages": {"numpy": "2.4.6"}, '
        '"checksum": "1d220e1f896a"}\n'
    )
    (tmp_path / "7.jsonl").write_text(line)
    assert records.read_folder(tmp_path, {"method": "z"})[range(7, 8)][7]["values"] == {"loss": 9.5, "regret": 1.25}
    assert records.read_intact(tmp_path / "7.jsonl", {"method": "npmle"}) == {}


@pytest.mark.parametrize(
    ("plugin", "changes"),
    [
        ("scenarios.pair", "admissibility/plan.json"),
        ("metrics.hellinger", "contraction/plan.json"),
        ("studies.regret.figures.regret", "regret/recipes/regret.json"),
    ],
)
def test_every_kind_of_plugin_follows_its_files(tmp_path, plugin, changes):
    texts = []
    for content in ("1", "22"):
        (tmp_path / "in a folder.txt").write_text(content)
        texts.append(recipes.contents(Pipeline(changed(f"{plugin}.files", [str(tmp_path)]), ROOT)))
    assert [path for path, text in texts[0].items() if text != texts[1][path]] == [Path("results", changes)]


def test_the_peers_of_an_old_config_are_the_scripts():
    old = {"call": "dpshrink.study.benchmark:mixsqp", "requires": "dpshrink.study.benchmark:missing_peers"}
    config = parse_config(changed("methods.mixsqp", old))
    check_plugins(config)
    assert config.methods["mixsqp"].script == CONFIG["methods"]["mixsqp"]["script"]


def test_the_keys_of_a_dataset_become_options_of_the_fit():
    dataset = Dataset(
        path="p", estimate="-x", rank=True, df=2, covariate=["a", "b"], ci=("l", "h"), se_dependence=False
    )
    expected = "--ci l h --covariate=a --covariate=b --df=2 --estimate=-x --rank --se-dependence=off"
    assert dataset.fit_options() == expected.split()


def test_a_summary_has_standard_errors_and_hides_no_gap():
    rows = pd.DataFrame({"n": 1, "method": "m", "replicate": [0, 1, 2], "loss": [1, 2, 6], "odd": [1, np.nan, 2]})
    summary = summarize(rows, ["n", "method"]).iloc[0]
    assert (summary["replicates"], summary["loss"]) == (3, 3)
    assert summary["loss_se"] == pytest.approx(np.sqrt(7 / 3))
    assert np.isnan(summary["odd"])


def test_hellinger_has_the_closed_form_for_shifted_normals():
    z = np.linspace(-4, 4, 9)
    result = hellinger(bayes_rule(z, prior=Mixture(1.0)), Sample(z, np.ones(9), np.zeros(9), Mixture(0.0)))
    assert result == {"hellinger": pytest.approx(np.sqrt(1 - np.exp(-1 / 8)))}


@pytest.mark.parametrize("study", CONFIG["studies"])
def test_every_plan_is_plain_json(study):
    plan = plan_of(CONFIG, study)
    assert [task["spec"] for task in json.loads(plan.to_json())["tasks"]] == [task.spec for task in plan.tasks]


def assert_agrees_with_table1(row, method):
    loss, loss_sd, regret, regret_sd = TABLE1[method.removesuffix("_atoms")][row["nonzero"], row["signal"]]
    critical = stats.norm.isf(1e-3 / 200) * np.sqrt(1 / row["replicates"] + 1 / 1000)
    assert abs(row["loss"] - loss) <= critical * loss_sd
    assert abs(row["regret"] - regret) <= critical * regret_sd


@pytest.mark.parametrize("method", ["bnp_atoms", "npmle", "oracle"])
@pytest.mark.parametrize("cell", ["n1000_nonzero5_signal3", "n1000_nonzero500_signal4"])
def test_fresh_replicates_agree_with_independent_values(cell, method):
    spec = plan_of(CONFIG).task(cell, method).spec
    means = pd.DataFrame([run_replicate(spec, replicate) for replicate in range(40)]).mean()
    assert_agrees_with_table1(spec["cell"] | dict(means) | {"replicates": 40}, method)


def test_a_full_run_agrees_with_independent_values():
    path = ROOT / "paper_figures/data/table1/summary.csv"
    if not path.exists():
        pytest.skip("there is no committed run of table1")
    for row in pd.read_csv(path).to_dict("records"):
        assert_agrees_with_table1(row, row["method"])
        if row["method"] == "oracle":  # it reports nothing
            assert pd.isna(row["converged"])
        else:
            assert row["converged"] == 1 or row["method"] == "bnp"
