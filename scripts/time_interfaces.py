"""Time each feature through Python, the command and Snakemake: time_interfaces.py [FEATURE...].

It prints a Markdown table of CPU seconds on one thread. It is no rule, since it runs Snakemake itself. The data are
unlike those that anything was tuned on: 70% nulls, a t on 2.5 df for the rest, and lognormal se.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

os.environ |= {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # before the imports that read them

import numpy as np
import pandas as pd
from scipy.special import expit

from dpshrink import Binomial, Poisson, fit_dp, fit_joint, fit_npmle, fit_smooth_dp
from dpshrink.study.planning.dataset import Dataset

SIZES = (300, 100_000)
OUTCOMES, GROUP_SIZE = 4, 100
ESTIMATES = {"estimate": "z", "se": "se"}


class Feature(NamedTuple):
    options: dict[str, Any]  # of a dataset in the config
    in_python: Callable[[pd.DataFrame], Any]  # returns a fit, or a list of them
    method: str = "smooth-dp"


def with_ranks(rows: pd.DataFrame) -> Any:
    fit = fit_smooth_dp(rows.z, rows.se)
    fit.ranks()
    return fit


def jointly(rows: pd.DataFrame) -> Any:
    return fit_joint(*(rows[name].to_numpy().reshape(-1, OUTCOMES) for name in ("z", "se")), correlation=0)


FEATURES = {
    "known se": Feature(ESTIMATES, lambda rows: fit_smooth_dp(rows.z, rows.se)),
    "own df": Feature({"estimate": "z", "se": "s", "df": "df"}, lambda rows: fit_smooth_dp(rows.z, rows.s, df=rows.df)),
    "moderated t": Feature(
        {"estimate": "t", "se": "se", "df": 9, "moderated": True},
        lambda rows: fit_smooth_dp(rows.t, rows.se, df=9, moderated=True),
    ),
    "Poisson": Feature({"count": "events", "exposure": "n"}, lambda rows: fit_smooth_dp(Poisson(rows.events, rows.n))),
    "binomial": Feature({"count": "wins", "trials": "n"}, lambda rows: fit_smooth_dp(Binomial(rows.wins, rows.n))),
    "covariates": Feature(
        {"estimate": "moved", "se": "se", "covariate": ["x", "site"]},
        lambda rows: fit_smooth_dp(rows.moved, rows.se, covariates=rows[["x", "site"]]),
    ),
    "selected rows": Feature(
        {"estimate": "kept", "se": "kept_se"}, lambda rows: fit_smooth_dp(rows.kept, rows.kept_se)
    ),
    "ranks": Feature(ESTIMATES | {"rank": True}, with_ranks),
    f"groups of {GROUP_SIZE}": Feature(
        ESTIMATES | {"by": "group"}, lambda rows: [fit_smooth_dp(own.z, own.se) for _, own in rows.groupby("group")]
    ),
    f"{OUTCOMES} outcomes": Feature(ESTIMATES | {"unit": "unit", "outcome": "outcome", "correlation": 0}, jointly),
    "NPMLE": Feature(ESTIMATES, lambda rows: fit_npmle(rows.z, rows.se), "npmle"),
    "the paper's DP": Feature(ESTIMATES, lambda rows: fit_dp(rows.z, rows.se), "dp"),
}


def simulated(size: int) -> pd.DataFrame:
    rng, more, row = np.random.default_rng(size), 30 * size, np.arange(size)
    mu, se = 1.5 * rng.standard_t(2.5, more) * (rng.random(more) < 0.3), rng.lognormal(0, 0.7, more)
    z = rng.normal(mu, se)
    kept = np.flatnonzero(np.abs(z) > 1.96 * se)[:size]
    rows = pd.DataFrame({"z": z[:size], "se": se[:size], "kept": z[kept], "kept_se": se[kept]})
    mu, df, n = mu[:size], rng.integers(4, 40, size), np.ceil(rng.lognormal(4, 1.2, size)).astype(int)
    x, site, share = rng.normal(size=size), rng.integers(30, size=size), expit(mu / 4 - 2)
    return rows.assign(
        df=df,
        s=rows.se * np.sqrt(rng.chisquare(df) / df),
        t=mu + rows.se * rng.standard_t(9, size),
        n=n,
        events=rng.poisson(n * share),
        wins=rng.binomial(n, share),
        x=x,
        site=[f"site {code}" for code in site],
        moved=rows.z + np.sin(x) + rng.normal(0, 0.5, 30)[site],
        group=row // GROUP_SIZE,
        unit=row // OUTCOMES,
        outcome=row % OUTCOMES,
    )


def cpu_seconds(work: Callable[[], Any]) -> float:
    def so_far() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    start = so_far()
    work()
    return so_far() - start


def timed(feature: Feature, rows: pd.DataFrame, folder: Path) -> list[float]:
    """Every column in Python, after a call that compiles; the command, CSV to CSV; and the rule, which also plots."""

    def in_python(rows: pd.DataFrame) -> None:
        fits = feature.in_python(rows)
        for fit in fits if isinstance(fits, list) else [fits]:
            fit.to_frame()

    def run(*words: str) -> None:
        subprocess.run([sys.executable, "-m", *words], cwd=folder, check=True, stdout=subprocess.DEVNULL)

    dataset = Dataset.model_validate({"path": "rows.csv", "methods": [feature.method]} | feature.options)
    named = {word for value in feature.options.values() for word in np.ravel(value)}
    rows[[name for name in rows if name in named]].to_csv(folder / "rows.csv", index=False, float_format="%.8g")
    (folder / "timed.json").write_text(json.dumps({"datasets": {"timed": dataset.model_dump()}}))
    command = "dpshrink", "fit", "rows.csv", "-o", "shrunk.csv", "--method", feature.method, *dataset.fit_options()
    rule = (
        "snakemake",
        f"results/datasets/timed/{feature.method}.csv",
        "-Fq",
        "all",
        "-c1",
        "--configfile",
        "timed.json",
    )
    in_python(rows[:20_000])
    return [cpu_seconds(work) for work in (partial(in_python, rows), partial(run, *command), partial(run, *rule))]


def main(names: list[str]) -> None:
    tables = [simulated(size) for size in SIZES]
    headers = [f"{interface}, {size:,}" for size in SIZES for interface in ("Python", "command", "Snakemake")]
    print("| feature |", " | ".join(headers), "|\n| --- |" + " --: |" * len(headers))
    for name in names or FEATURES:
        seconds = []
        for rows in tables:
            with tempfile.TemporaryDirectory() as folder:
                subprocess.run([sys.executable, "-m", "dpshrink", "init", folder], check=True, capture_output=True)
                seconds += timed(FEATURES[name], rows, Path(folder))
        print(f"| {name} |", " | ".join(f"{value:.2f}" for value in seconds), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
