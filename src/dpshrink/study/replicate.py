"""One replicate of one method: make the data, time the estimator, and score it."""

import hashlib
import json
import math
import random
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba.core import event
from numpy.typing import ArrayLike

from dpshrink.estimators.oracles import bayes_rule, separable_oracle
from dpshrink.families.data import check_data
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.fit import Fit
from dpshrink.priors.mixture import Mixture
from dpshrink.study.plugins import COLUMNS, INPUTS, KEY_COLUMNS, load, offered

_warm: set[str] = set()  # the methods that this process has called


class Truth(NamedTuple):
    """What a scenario returns. With a `prior`, the means were drawn from it, and the oracle is its Bayes rule."""

    means: ArrayLike
    se: ArrayLike = 1.0
    prior: Mixture | None = None


@dataclass(frozen=True)
class Sample:
    """What a metric gets: the data of a replicate, and the truth behind them."""

    z: Floats
    se: Floats
    means: Floats
    prior: Mixture | None

    @cached_property
    def oracle(self) -> Fit:
        if self.prior is None:
            return separable_oracle(self.z, self.se, means=self.means)
        return bayes_rule(self.z, self.se, prior=self.prior)


def derive_seed(*parts: Any) -> int:
    """A seed from names and values, so that no other part of the config can change it."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()[:16])


def make_sample(task: dict[str, Any], replicate: int) -> Sample:
    scenario, seed = task["scenario"], derive_seed(task["seed"], task["scenario"]["name"], task["cell"], replicate)
    for_truth, for_noise = np.random.default_rng(seed).spawn(2)
    _seed_globals(seed)
    truth = load(scenario["call"])(
        **offered(scenario["call"], {"rng": for_truth}), **scenario["options"] | task["cell"]
    )
    truth = truth if isinstance(truth, Truth) else Truth(truth)
    data = check_data(truth.means, truth.se)
    if not data.used.all():
        raise ValueError(f"{scenario['call']} must give finite means and positive, finite standard errors")
    return Sample(data.z + data.se * for_noise.standard_normal(data.z.size), data.se, data.z, truth.prior)


def run_replicate(task: dict[str, Any], replicate: int) -> dict[str, float]:
    """Return the loss, the regret, the squared distance to the oracle, the CPU seconds and each metric."""
    sample, method = make_sample(task, replicate), task["method"]
    seed = derive_seed(task["seed"], task["scenario"]["name"], task["cell"], replicate, method["name"]) % 2**31
    fit, seconds = _timed_fit(method, sample, seed)
    loss = float(np.sum((fit.mean - sample.means) ** 2))
    values = {
        "loss": loss,
        "regret": loss - float(np.sum((sample.oracle.mean - sample.means) ** 2)),
        "cpu_seconds": seconds,
        "distance": float(np.sum((fit.mean - sample.oracle.mean) ** 2)),
    }
    taken = {*KEY_COLUMNS, *task["cell"], *method.get("point", ())}
    for name, metric in task["metrics"].items():
        result = load(metric["call"])(fit, sample, **metric["options"])
        for key, value in (result if isinstance(result, dict) else {} if result is None else {name: result}).items():
            if key in values or key in taken or key.endswith("_se"):
                raise ValueError(f"the metric {name} returned {key!r}, which the tidy tables use themselves")
            values[key] = float(value)
    for key, value in values.items():
        if not math.isfinite(value):
            raise ValueError(f"{key} came out as {value}")
    return values


def _timed_fit(method: dict[str, Any], sample: Sample, seed: int) -> tuple[Fit, float]:
    """A call is repeated if it was the method's first, or had to import or compile anything."""
    for _ in range(2):
        inputs = {name: getattr(sample, name).copy() for name in INPUTS}
        z = inputs.pop("z")
        extras = inputs | {"inputs": inputs, "seed": seed, "means": sample.means.copy(), "prior": sample.prior}
        function, options = load(method["call"]), offered(method["call"], extras) | method["options"]
        modules = len(sys.modules)
        _seed_globals(seed)
        with event.install_recorder("numba:compiler_lock") as compiled:
            start = time.process_time()
            result = function(z, **options)
            seconds = time.process_time() - start
        fit = as_fit(result, method["name"], sample.z, sample.se)
        if "cpu_seconds" in fit.diagnostics:  # it ran in another program, and timed itself
            return fit, float(fit.diagnostics["cpu_seconds"])
        if method["name"] in _warm and not compiled.buffer and len(sys.modules) == modules:
            break
        _warm.add(method["name"])
    return fit, seconds


def as_fit(result: Any, name: str, z: Floats, se: Floats) -> Fit:
    """Check what a method returned: a `Fit`, a vector of estimates, or a dict with `mean` and other columns."""
    parts = result if isinstance(result, dict) else {"mean": result.mean if isinstance(result, Fit) else result}
    if "mean" not in parts:
        raise ValueError("the method returned no `mean`")
    columns = {column: np.asarray(parts[column], dtype=float) for column in ("mean", *COLUMNS) if column in parts}
    for column, values in columns.items():
        if values.shape != z.shape:
            raise ValueError(f"the method returned shape {values.shape} as {column}, not {z.shape}")
    mean = columns.pop("mean")
    if not np.isfinite(mean).all():
        raise ValueError(f"the method returned NaN or infinity for {np.sum(~np.isfinite(mean))} of {mean.size} units")
    if isinstance(result, Fit):
        return result
    diagnostics: dict[str, Any] = {"columns": columns}
    if "cpu_seconds" in parts:
        diagnostics["cpu_seconds"] = parts["cpu_seconds"]
    return Fit(name, check_data(z, se), mean=mean, diagnostics=diagnostics)


def _seed_globals(seed: int) -> None:
    """Plug-ins that use the global generators repeat too."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
