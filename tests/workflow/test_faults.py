"""Each fault is followed by a run that must end with the numbers of an undisturbed one."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from collections import Counter

import pandas as pd
import psutil
import pytest
from waiting import wait_for


@pytest.fixture
def toy(project):
    return project.configure(["halve", "npmle"], replicates_per_job=4)


def assert_recovers(toy, undisturbed):
    (toy.folder / "fault").unlink(missing_ok=True)
    toy.run("toy")
    pd.testing.assert_frame_equal(toy.numbers(), undisturbed, check_exact=True)


def is_gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("victim", ["job", "snakemake", "ctrl-c"])
def test_a_stuck_job_and_its_child_end_with_the_run(toy, undisturbed, victim):
    (toy.folder / "fault").write_text("hang")
    snakemake = toy.start("toy", cores=1)
    wait_for((toy.folder / "hanging").exists)
    workers = psutil.Process(snakemake.pid).children(recursive=True)
    target = int((toy.folder / "hanging").read_text()) if victim == "job" else snakemake.pid
    os.kill(target, signal.SIGINT if victim == "ctrl-c" else signal.SIGKILL)
    output = toy.finish(snakemake, succeeds=False)
    wait_for(lambda: all(map(is_gone, workers)))
    if victim == "job":
        assert "replicate 2: its process was killed" in output
    elif victim == "snakemake":
        toy.run("--unlock")
    calls = (toy.folder / "calls").read_text().splitlines()
    assert_recovers(toy, undisturbed)
    finished = list(Counter(line.split()[0] for line in calls))[:2]
    assert not any(
        line.split()[0] in finished for line in (toy.folder / "calls").read_text().splitlines()[len(calls) :]
    )


def test_a_failing_method_is_named_and_never_averaged_away(toy, undisturbed):
    faults = {"raise": "ArithmeticError: no luck", "crash": "Segmentation fault", "nan": "NaN", "shape": "shape (39,)"}
    for fault, words in faults.items():
        (toy.folder / "fault").write_text(fault)
        output = toy.run("toy", "--keep-going", cores=1, succeeds=False)
        assert re.search(rf"halve failed in cell n40_nonzero4_signal\d, replicate 2: .*{re.escape(words)}", output)
        assert len(list(toy.folder.glob("results/toy/records/**/*.jsonl"))) == 3
        assert not (toy.folder / "results/toy/summary.csv").exists()
    command = shlex.split(re.search(r"Replay it with: (.*)", output)[1])
    replay = subprocess.run(command, cwd=toy.folder, env=toy.environment, capture_output=True, text=True)
    assert "shape (39,)" in replay.stderr
    assert_recovers(toy, undisturbed)


def test_damaged_records_are_computed_again(toy, undisturbed):
    toy.run("toy")
    first, second, third, fourth = sorted(toy.folder.glob("results/toy/records/**/*.jsonl"))
    first.write_bytes(first.read_bytes()[:-40])
    second.write_text(second.read_text().replace('"loss": ', '"loss": 1', 1))
    shutil.copy(fourth, third)
    shutil.rmtree(toy.folder / ".snakemake")
    assert len(toy.simulated("toy")) == 3
    pd.testing.assert_frame_equal(toy.numbers(), undisturbed, check_exact=True)


def test_a_code_change_is_noticed_without_snakemakes_notes(toy, undisturbed):
    toy.run("toy")
    for old, new, same in (("z / 2", "z / 3.0", False), ("z / 3.0", "z / 2", True)):
        shutil.rmtree(toy.folder / ".snakemake")
        toy.edit("mine.py", old, new)
        toy.run("results/toy/summary.csv")
        assert toy.numbers().equals(undisturbed) == same


def test_a_full_disk(toy, undisturbed):
    if os.geteuid() != 0 or subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("mounting a small disk needs root")
    (toy.folder / "results").mkdir()
    # The disk lives in a private mount namespace, so its contents are copied out before it goes.
    script = 'mount -t tmpfs -o size=20k tmpfs results; "$@"; code=$?; cp -a results salvaged; exit $code'
    toy.prefix = ["unshare", "-m", "sh", "-c", script, "sh"]
    assert "No space left on device" in toy.run("toy", succeeds=False)
    toy.prefix = []
    (toy.folder / "salvaged").replace(toy.folder / "results")
    assert list(toy.folder.glob("results/toy/records/**/*.jsonl"))
    assert not (toy.folder / "results/toy/summary.csv").exists()
    assert_recovers(toy, undisturbed)


@pytest.mark.skipif(not shutil.which("taskset"), reason="needs taskset")
def test_forty_cores_start_no_more_workers_than_the_machine_has(project, undisturbed):
    project.prefix = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]  # a machine of one core
    project.configure(["halve", "npmle"]).run("toy", cores=40)
    workers = {line.split()[1] for line in (project.folder / "calls").read_text().splitlines()}
    assert len(workers) == 1
    pd.testing.assert_frame_equal(project.numbers(), undisturbed, check_exact=True)
