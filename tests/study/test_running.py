"""Workers, what jobs are thought to cost, and the lines that show progress."""

import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from dpshrink.study.planning.costs import Costs
from dpshrink.study.planning.pipeline import Pipeline
from dpshrink.study.running import pool
from dpshrink.study.running.jobs import run_job
from dpshrink.study.running.progress import Progress, Work
from dpshrink.study.storage import records

LEAKING = """
import os
hoard = []

def method(z):
    hoard.append(b"x" * 30_000_000)
    return z

def process(fit, sample):
    return {"pid": os.getpid(), "hoarded": len(hoard)}
"""


def one_task(folder, call, **more):
    study = {"scenario": "dpshrink.study.scenarios:sparse", "grid": {"n": 100, "nonzero": 1, "signal": 3}}
    study |= {"methods": ["m"], "replicates": 8, "metrics": list(more.get("metrics", []))}
    config = {"results": str(folder), "methods": {"m": {"call": call}}, "studies": {"toy": study}}
    pipeline = Pipeline(config | more, Path())
    return pipeline, pipeline.plan("toy").tasks[0]


def test_a_leaking_worker_is_replaced_within_a_job(tmp_path, monkeypatch):
    (tmp_path / "leaking.py").write_text(LEAKING)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(pool, "MAX_GROWTH", 100_000_000)
    _, task = one_task(tmp_path, "leaking:method", metrics={"process": {"call": "leaking:process"}})
    run_job(tmp_path, task, tmp_path / "0-7.jsonl", tmp_path / "log", sys.executable)
    values = [json.loads(line)["values"] for line in (tmp_path / "0-7.jsonl").read_text().splitlines()]
    assert max(value["hoarded"] for value in values) <= 6  # two calls to warm up, and four to pass the limit
    assert not psutil.pid_exists(int(values[0]["pid"]))


def test_a_retry_asks_for_the_time_that_its_first_attempt_measured(tmp_path):
    pipeline, task = one_task(tmp_path, "dpshrink.study.baselines:unshrunk")
    costs, job = Costs(pipeline), SimpleNamespace(study="toy", cell=task.cell, method="m", span="0-7")
    assert costs.minutes(job, 1) == 6
    folder = task.folder(tmp_path / "toy")
    folder.mkdir(parents=True)
    (folder / "0-7.journal").write_text(records.seal({"replicate": 0, "values": {"cpu_seconds": 1}, "seconds": 120}))
    assert costs.minutes(job, 2) == 2 * (5 + 5 * 8 * 2) + 1


def test_a_week_of_progress_is_few_lines_with_the_right_time_left():
    now = 0.0
    progress = Progress({job: Work("a" if job < 40_000 else "b", 1.0) for job in range(60_480)}, clock=lambda: now)
    lines = []
    for job in range(60_480):
        now += 10
        lines.append(progress.finish(job))
    lines = list(filter(None, lines))
    assert len(lines) < 120
    assert lines[0] == "[10 s] about 19.3 h left: a 1/40000, b 0/20480"  # at first, nearly the likely time
    spent, left = map(float, re.fullmatch(r"\[(\S+) h\] about (\S+) h left: b \d+/20480", lines[-2]).groups())
    assert spent + left == pytest.approx(168, abs=0.2)
    assert "[111.1 h] a is done" in lines
    assert lines[-1] == "[168.0 h] b is done"
