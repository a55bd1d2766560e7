"""The check of the config's plug-ins and files, before any job starts."""

from collections.abc import Iterable, Iterator

from dpshrink.study import locate, plugins
from dpshrink.study.planning.config import Cell, Config, ConfigError, Method, Plugin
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


def _why_absent(method: Method) -> str | None:
    if method.requires and (reason := plugins.load(method.requires)()):
        return str(reason)
    return rscript.missing(method.script) if method.script else None


def _problems(config: Config) -> Iterator[tuple[str, str | None]]:
    for name, method in config.methods.items():
        for point in _each_value(method.grid):
            if method.script:
                yield f"methods.{name}", _missing_file(method.files) or _script_problem(method.script, method, point)
            else:
                yield f"methods.{name}", _problem(method, 1, plugins.METHOD_EXTRAS, point)
        if method.requires:
            yield f"methods.{name}.requires", _problem(Plugin(call=method.requires), 0)
    for name, metric in config.metrics.items():
        yield f"metrics.{name}", _problem(metric, 2)
    for name, study in config.studies.items():
        for key, output in (study.figures | study.tables).items():
            yield f"studies.{name}.{key}", _problem(output, 1)
        for block in study.grid:
            for cell in _each_value(block.axes):
                yield f"studies.{name}.grid", _problem(config.scenario_of(study), 0, ["rng"], cell)


def _each_value(axes: dict[str, list]) -> list[Cell]:
    """A few points of a grid, in which every value appears."""
    first = {axis: values[0] for axis, values in axes.items()}
    return [first | {axis: value} for axis, values in axes.items() for value in values] or [first]


def _problem(plugin: Plugin, positional: int, supplied: Iterable[str] = (), point: Cell | None = None) -> str | None:
    options = plugin.options | (point or {})
    return _missing_file(plugin.files) or plugins.find_problem(plugin.call, positional, supplied, options)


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
        parameters = rscript.inspect(script).parameters
    except rscript.RError as error:
        return str(error)
    for option in method.options | point:
        if option in (*plugins.INPUTS, "seed"):
            return f"{option!r} is supplied by the study, and cannot be an option"
        if option not in parameters and "..." not in parameters:
            return f"{script} has no option {option!r}; it takes {', '.join(parameters)}"
    return None
