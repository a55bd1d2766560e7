"""Functions that the config names as `module:function`."""

import inspect
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from typing import Any, Literal, get_args, get_origin

INPUTS = ("z", "se")  # the vectors that every scenario gives a method, in Python or in R
FAMILY_INPUTS = ("df", "counts", "exposure", "successes", "trials")  # and those that some give
METHOD_EXTRAS = (*INPUTS[1:], *FAMILY_INPUTS, "covariates", "inputs", "seed", "means", "prior")  # if it names them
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


def find_problem(call: str, positional: int, extras: Iterable[str], options: dict[str, Any]) -> str | None:
    """Say why the function cannot be called with `positional` arguments, the `extras` it names, and `options`."""
    try:
        signature = inspect.signature(load(call))
    except Exception as error:  # the user's module may raise anything as it loads
        return f"cannot load {call}: {type(error).__name__}: {error}"
    by_position = list(signature.parameters)[:positional]
    supplied = offered(call, dict.fromkeys(set(extras) - set(by_position)))
    if clash := {*INPUTS, "seed", "rng"} & set(supplied) & set(options):
        return f"{clash.pop()!r} is supplied by the study, and cannot be an option"
    try:
        signature.bind_partial(*[None] * positional, **supplied | options)
        signature.bind(*[None] * positional, **supplied | options)
    except TypeError as error:
        names = [name for name in list(signature.parameters)[positional:] if name not in supplied]
        return f"{call}: {error}; it takes {', '.join(names) or 'no options'}"
    for name, value in options.items():
        annotation = getattr(signature.parameters.get(name), "annotation", None)
        if get_origin(annotation) is Literal and value not in get_args(annotation):
            return f"{call}: {name} must be one of {', '.join(map(str, get_args(annotation)))}, not {value!r}"
    return None
