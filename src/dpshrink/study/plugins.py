"""Functions that the config names as `module:function`."""

import inspect
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

INPUTS = ("z", "se")  # the vectors that every scenario gives a method, in Python or in R
FAMILY_INPUTS = ("df", "counts", "exposure", "successes", "trials")  # and those that some give
# What a method gets if it names it.
METHOD_EXTRAS = (*INPUTS[1:], *FAMILY_INPUTS, "covariates", "correlation", "inputs", "seed", "means", "prior")
COLUMNS = ("sd", "lower", "upper", "lfsr")  # the vectors that a method may return beside `mean`
KEY_COLUMNS = {"method", "versus", "replicate", "replicates"}  # no axis or metric may take these names


@cache
def load(call: str) -> Callable[..., Any]:
    module, name = call.split(":")
    return getattr(import_module(module), name)  # type: ignore[no-any-return]


def offered(call: str, extras: dict[str, Any]) -> dict[str, Any]:
    """Those of `extras` that the function has a parameter for."""
    parameters = inspect.signature(load(call)).parameters
    return {name: value for name, value in extras.items() if name in parameters}
