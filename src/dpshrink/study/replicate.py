"""One replicate of one method: make the data, time the estimator, and score it."""

import copy
import hashlib
import json
import math
import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.estimators.oracles import bayes_rule, separable_oracle
from dpshrink.families.data import Data, Observations, check_data
from dpshrink.families.family import Family
from dpshrink.families.normal import Normal
from dpshrink.numerics.checks import check_vector
from dpshrink.numerics.jit import Floats, on_compiling
from dpshrink.posterior.fit import Fit
from dpshrink.priors.mixture import Mixture
from dpshrink.priors.shapes import NORMAL
from dpshrink.study.plugins import COLUMNS, FAMILY_INPUTS, KEY_COLUMNS, load, offered

_warm: set[str] = set()  # the methods that this process has called


class MethodError(RuntimeError):
    """The method raised an exception, or returned what cannot be scored."""


class Truth(NamedTuple):
    """What a scenario returns. With a `prior`, the means were drawn from it, and the oracle is its Bayes rule.

    The study adds N(0, se²) noise, unless the scenario gives `z` itself: estimates, or Poisson or Binomial counts.
    Where the best rule is not that of one prior, the scenario may give its estimates as `oracle`.
    """

    means: ArrayLike
    se: ArrayLike = 1.0
    prior: Mixture | None = None
    z: Observations | None = None
    df: ArrayLike | None = None
    covariates: Any = None
    oracle: ArrayLike | None = None
    extras: Any = None  # for the metrics alone
    correlation: Floats | None = None  # of the noise, if the vectors list several outcomes for each unit in turn


@dataclass(frozen=True)
class Sample:
    """What a metric gets: the data of a replicate, and the truth behind them. For counts, `z` is the raw rate."""

    z: Floats
    se: Floats
    means: Floats
    prior: Mixture | None
    family: Family | None = None  # unless the data are normal with known se
    covariates: Any = None
    best: Floats | None = None
    extras: Any = None
    correlation: Floats | None = None

    @property
    def counts(self) -> Family | None:
        return self.family if self.family is not None and self.family.shape != NORMAL else None

    @property
    def reference(self) -> float:
        """The value that signs compare with."""
        return 0.0 if self.family is None else self.family.reference

    @cached_property
    def oracle(self) -> Fit:
        if self.best is not None:
            return Fit("oracle", _every_row(self.z), mean=self.best)
        data = (self.z, self.se) if self.counts is None else (self.counts,)
        if self.prior is None:
            return separable_oracle(*data, means=self.means)
        return bayes_rule(*data, prior=self.prior)

    def inputs(self) -> dict[str, Floats]:
        """Copies of the vectors that a method may name."""
        own = {name: getattr(self.family, name) for name in FAMILY_INPUTS if hasattr(self.family, name)}
        if self.correlation is not None:
            own["correlation"] = self.correlation
        return {name: values.copy() for name, values in ({"z": self.z, "se": self.se} | own).items()}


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
    means, z = check_vector("means", truth.means), truth.z
    if z is None:
        z = means + check_data(means, truth.se).rows.estimates()[1] * for_noise.standard_normal(means.size)
    data = check_data(z, truth.se, truth.df)
    if not (data.used.all() and np.isfinite(means).all() and len(data) == means.size):
        raise ValueError(f"{scenario['call']} must give finite means, each with a positive, finite standard error")
    family = None if type(data.rows) is Normal else data.rows
    best = None if truth.oracle is None else check_vector("oracle", truth.oracle)
    se = data.se.copy()
    return Sample(data.z, se, means, truth.prior, family, truth.covariates, best, truth.extras, truth.correlation)


def run_replicate(task: dict[str, Any], replicate: int, function: Callable[..., Any] | None = None) -> dict[str, float]:
    """Return the loss, the regret, the squared distance to the oracle, the CPU seconds and each metric.

    `function`, if given, is called in place of the method's own.
    """
    sample, method = make_sample(task, replicate), task["method"]
    seed = derive_seed(task["seed"], task["scenario"]["name"], task["cell"], replicate, method["name"]) % 2**31
    try:
        fit, seconds = _timed_fit(method, function or load(method["call"]), sample, seed)
    except (MemoryError, OSError):  # the machine's fault, which is no result
        raise
    except Exception as error:
        raise MethodError(f"{type(error).__name__}: {error}") from error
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


def _timed_fit(method: dict[str, Any], function: Callable[..., Any], sample: Sample, seed: int) -> tuple[Fit, float]:
    """A call is repeated if it was the method's first, or had to import or compile anything."""
    for _ in range(2):
        inputs = sample.inputs()
        extras = inputs | {"inputs": inputs, "seed": seed, "means": sample.means.copy(), "prior": sample.prior}
        z: Any = extras.pop("z")
        if sample.counts is not None:  # counts come in place of both z and se
            z = copy.deepcopy(sample.counts)
            del extras["se"]
        if sample.covariates is not None:
            extras["covariates"] = copy.deepcopy(sample.covariates)
        options = offered(method["call"], extras) | method["options"]
        modules = len(sys.modules)
        _seed_globals(seed)
        compiled: list[bool] = []
        with on_compiling(partial(compiled.append, True), loading_too=True):
            start = time.process_time()
            result = function(z, **options)
            seconds = time.process_time() - start
        fit = as_fit(result, method["name"], sample.z)
        if "cpu_seconds" in fit.diagnostics:  # it ran in another program, and timed itself
            return fit, float(fit.diagnostics["cpu_seconds"])
        if method["name"] in _warm and not compiled and len(sys.modules) == modules:
            break
        _warm.add(method["name"])
    return fit, seconds


def as_fit(result: Any, name: str, z: Floats) -> Fit:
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
    return Fit(name, _every_row(z), mean=mean, diagnostics=diagnostics)


def _every_row(z: Floats) -> Data:
    """For estimates that come whole from elsewhere."""
    return check_data(np.zeros(z.size))


def _seed_globals(seed: int) -> None:
    """Plug-ins that use the global generators repeat too."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
