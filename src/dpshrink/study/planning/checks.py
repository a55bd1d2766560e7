"""The check of the config's plug-ins and files, before any job starts."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any, Literal, get_args, get_origin

from dpshrink.study import locate
from dpshrink.study.planning.config import Cell, Config, ConfigError, Method, Plugin, Scenario
from dpshrink.study.plugins import INPUTS, METHOD_EXTRAS, load, offered
from dpshrink.study.running import rscript


def check_plugins(config: Config) -> None:
    """Import every function that the config names, and check that it takes its options and has its files."""
    for place, problem in _problems(config):
        if problem:
            raise ConfigError(f"{place}: {problem}")


def absent_methods(config: Config) -> dict[str, str]:
    """The methods that cannot run here, each with the reason."""
    reasons = {name: _why_absent(method) for name, method in config.methods.items()}
    return {name: reason for name, reason in reasons.items() if reason}


def unmet(plugin: Method | Scenario) -> str | None:
    """The reason that a plug-in's `requires` gives to leave it out, if any."""
    reason = load(plugin.requires)() if plugin.requires else None
    return str(reason) if reason else None


def _why_absent(method: Method) -> str | None:
    return unmet(method) or (rscript.missing(method.script) if method.script else None)


def _problems(config: Config) -> Iterator[tuple[str, str | None]]:
    for name, method in config.methods.items():
        for point in _each_value(method.grid):
            if method.script:
                yield f"methods.{name}", _missing_file(method.files) or _script_problem(method.script, method, point)
            else:
                yield f"methods.{name}", _problem(method, 1, METHOD_EXTRAS, point)
        if method.requires:
            yield f"methods.{name}.requires", _problem(Plugin(call=method.requires), 0)
    for name, scenario in config.scenarios.items():
        if scenario.requires:
            yield f"scenarios.{name}.requires", _problem(Plugin(call=scenario.requires), 0)
    for name, metric in config.metrics.items():
        yield f"metrics.{name}", _problem(metric, 2)
    for name, study in config.studies.items():
        for key, output in (study.figures | study.tables).items():
            yield f"studies.{name}.{key}", _problem(output, 1)
        for block in [] if unmet(config.scenario_of(study)) else study.grid:
            for cell in _each_value(block.axes):
                yield f"studies.{name}.grid", _problem(config.scenario_of(study), 0, ["rng"], cell)


def _each_value(axes: dict[str, list]) -> list[Cell]:
    """A few points of a grid, in which every value appears."""
    first = {axis: values[0] for axis, values in axes.items()}
    return [first | {axis: value} for axis, values in axes.items() for value in values] or [first]


def _problem(plugin: Plugin, positional: int, supplied: Iterable[str] = (), point: Cell | None = None) -> str | None:
    options = plugin.options | (point or {})
    return _missing_file(plugin.files) or _call_problem(plugin.call, positional, supplied, options)


def _missing_file(paths: list[str]) -> str | None:
    for path in paths:
        if not locate(path).exists():
            return f"there is no file {path}"
    return None


def _script_problem(script: str, method: Method, point: Cell) -> str | None:
    if problem := _missing_file([script]):
        return problem
    if rscript.missing_r():  # the method is then left out, which is no error
        return None
    try:
        found = rscript.inspect(script)
    except rscript.RError as error:
        return str(error)
    if found.untraced and not method.files:
        return f"{script} sources {found.untraced[0]}, which is known only as it runs; list that file under `files`"
    parameters = found.parameters
    for option in method.options | point:
        if option in (*INPUTS, "seed"):
            return f"{option!r} is supplied by the study, and cannot be an option"
        if option not in parameters and "..." not in parameters:
            return f"{script} has no option {option!r}; it takes {', '.join(parameters)}"
    return None


def _call_problem(call: str, positional: int, extras: Iterable[str], options: dict[str, Any]) -> str | None:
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
