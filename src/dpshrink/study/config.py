"""The schema of the config, and its check before any job starts."""

import difflib
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, StringConstraints, ValidationError

from dpshrink.study import plugins

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][\w.+-]*$")]
Call = Annotated[str, StringConstraints(pattern=r"^[\w.]+:\w+$")]
Count = Annotated[int, Field(ge=1, le=10_000_000, strict=True)]
Value = bool | int | Annotated[float, Field(allow_inf_nan=False)] | Name
Cell = dict[str, Any]

_RESERVED_AXES = {"method", "replicate", "loss", "regret", "distance", "cpu_seconds", "rng"}
_RESERVED_STUDIES = {"all", "datasets", "simulate", "summarize", "cell", "replicate", "figure", "table", "shrink"}
_NUMERIC_KEYS = {"options", "grid", "replicates", "replicates_per_job"}
_PLAIN_WORDS = {"extra_forbidden": "unknown key", "missing": "this key is required"}


class ConfigError(ValueError):
    """The config cannot be run."""


def _listed(value: Any) -> list:
    return value if isinstance(value, list) else [value]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Plugin(_Strict):
    call: Call
    options: dict[str, JsonValue] = {}


class Method(Plugin):
    label: str | None = None
    requires: Call | None = None


class Output(Plugin):
    caption: str = ""


class Block(BaseModel):
    """A product of axes. It may have its own count of replicates and its own methods."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[list[Value], BeforeValidator(_listed), Field(min_length=1)]]
    replicates: Count | None = None
    methods: list[Name] | None = None

    @property
    def axes(self) -> dict[str, list]:
        return self.__pydantic_extra__

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def cells(self, axes: list[str]) -> Iterator[Cell]:
        """The cells, with `axes` in that order. 4.0 is read as 4, so that both give the same cell."""
        for values in itertools.product(*(self.axes[axis] for axis in axes)):
            whole = [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]
            yield dict(zip(axes, whole, strict=True))


class Study(_Strict):
    scenario: str
    grid: Annotated[list[Block], BeforeValidator(_listed), Field(min_length=1)]
    methods: Annotated[list[Name], Field(min_length=1)]
    replicates: Count
    replicates_per_job: Count | None = None
    metrics: list[Name] = []
    figures: dict[Name, Output] = {}
    tables: dict[Name, Output] = {}


class Dataset(_Strict):
    path: str
    estimate: str
    se: str | None = None
    by: str | None = None
    methods: list[Literal["smooth-dp", "dp", "npmle"]] = ["smooth-dp"]


class Config(_Strict):
    seed: Annotated[int, Field(ge=0)] = 0
    results: str = "results"
    paper_figures: str = "paper_figures"
    replicates: Count | None = None
    default_studies: list[Name] = []
    scenarios: dict[Name, Plugin] = {}
    methods: dict[Name, Method] = {}
    metrics: dict[Name, Plugin] = {}
    studies: dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z][\w-]*$")], Study] = {}
    datasets: dict[Name, Dataset] = {}

    def blocks_of(self, study: Study) -> list[tuple[Block, list[str], int]]:
        """Each block with the methods and the count of replicates that hold for it."""
        return [
            (block, block.methods or study.methods, self.replicates or block.replicates or study.replicates)
            for block in study.grid
        ]

    def scenario_of(self, study: Study) -> Plugin:
        return self.scenarios.get(study.scenario) or Plugin(call=study.scenario)


def _normalized(raw: dict[str, Any]) -> dict[str, Any]:
    """Drop the entries that are set to null, and read numbers that came as text: YAML's 1e-6, and all of --config's."""

    def convert(value: Any, numeric: bool) -> Any:
        if isinstance(value, dict):
            return {key: convert(item, numeric or key in _NUMERIC_KEYS) for key, item in value.items()}
        if isinstance(value, list):
            return [convert(item, numeric) for item in value]
        if numeric and isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?", value):
            return int(float(value)) if float(value).is_integer() else float(value)
        return value

    return {
        key: {name: entry for name, entry in part.items() if entry is not None} if isinstance(part, dict) else part
        for key, part in convert(raw, False).items()
    }


def parse_config(raw: dict[str, Any]) -> Config:
    """Check the keys, types and cross-references, without importing any plug-in."""
    try:
        config = Config.model_validate(_normalized(raw))
    except ValidationError as error:
        problems: dict[str, str] = {}
        for found in error.errors():
            # Errors within a union of types repeat; one for each place is enough.
            place = ".".join(
                str(part) for part in found["loc"] if part not in ("bool", "int", "float", "constrained-str")
            )
            problems[place] = _PLAIN_WORDS.get(found["type"]) or f"{found['msg']}, not {found['input']!r:.60}"
        raise ConfigError("\n".join(f"{place}: {problem}" for place, problem in problems.items())) from None
    _check_names("default_studies", config.default_studies, config.studies)
    outputs: list[str] = []
    for name, study in config.studies.items():
        place = f"studies.{name}"
        if name in _RESERVED_STUDIES:
            raise ConfigError(f"{place}: this name belongs to a rule; choose another")
        if ":" not in study.scenario:
            _check_names(f"{place}.scenario", [study.scenario], config.scenarios)
        _check_names(f"{place}.metrics", study.metrics, config.metrics)
        _check_names(f"{place}.methods", study.methods, config.methods)
        for block in study.grid:
            _check_names(f"{place}.grid.methods", block.methods or [], config.methods)
            if clash := _RESERVED_AXES & set(block.axes):
                raise ConfigError(f"{place}.grid: {clash.pop()!r} cannot name an axis")
            if set(block.axes) != set(study.grid[0].axes):
                raise ConfigError(f"{place}.grid: every block must have the axes {', '.join(study.grid[0].axes)}")
        outputs += [*study.figures, *study.tables]
    _check_names("figures and tables", outputs, outputs)
    return config


def check_plugins(config: Config) -> None:
    """Import every function that the config names, and check that it takes its options."""
    uses: list[tuple[str, Plugin, int, Iterable[str], Cell]] = []
    uses += [(f"methods.{name}", method, 1, plugins.METHOD_EXTRAS, {}) for name, method in config.methods.items()]
    uses += [
        (f"methods.{name}.requires", Plugin(call=m.requires), 0, (), {})
        for name, m in config.methods.items()
        if m.requires
    ]
    uses += [(f"metrics.{name}", metric, 2, (), {}) for name, metric in config.metrics.items()]
    for name, study in config.studies.items():
        uses += [(f"studies.{name}.{key}", output, 1, (), {}) for key, output in (study.figures | study.tables).items()]
        for block in study.grid:
            first = next(block.cells(list(block.axes)))
            varied = [first | {axis: value} for axis, values in block.axes.items() for value in values]
            uses += [
                (f"studies.{name}.grid", config.scenario_of(study), 0, ["rng"], cell) for cell in varied or [first]
            ]
    for place, plugin, positional, supplied, cell in uses:
        if problem := plugins.find_problem(plugin.call, positional, supplied, plugin.options | cell):
            raise ConfigError(f"{place}: {problem}")


def _check_names(place: str, names: list[str], known: Iterable[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise ConfigError(f"{place}: {name!r} appears twice")
        if name not in known:
            hint = "".join(f"; did you mean {close!r}?" for close in difflib.get_close_matches(name, list(known), 1))
            raise ConfigError(f"{place}: {name!r} is not defined{hint}")
