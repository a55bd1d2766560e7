"""The schema of the config."""

import difflib
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
    model_validator,
)

from dpshrink.study.planning.dataset import Dataset
from dpshrink.study.plugins import KEY_COLUMNS

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][\w.+-]*$")]
Call = Annotated[str, StringConstraints(pattern=r"^[\w.]+:\w+$")]
Count = Annotated[int, Field(ge=1, le=10_000_000, strict=True)]
Value = bool | int | Annotated[float, Field(allow_inf_nan=False)] | Name
Cell = dict[str, Any]

_RESERVED_AXES = KEY_COLUMNS | {"loss", "regret", "distance", "cpu_seconds", "rng"}
_RESERVED_STUDIES = {"all", "datasets", "simulate", "summarize", "cell", "replicate", "figure", "table", "shrink"}
_RESERVED_STUDIES |= {"every_study", "peers", "evidence", "draft_figure", "draft_table", "drafts"}
_NUMERIC_KEYS = {"options", "grid", "replicates", "replicates_per_job", "units", "where"}
_PLAIN_WORDS = {"extra_forbidden": "unknown key", "missing": "this key is required"}
_RUN_SCRIPT = "dpshrink.study.running.rscript:run_script"
# Stored configs name these peers as functions.
_PEERS = {f"dpshrink.study.benchmark:{name}": f"scripts/peers/{name}.R" for name in ("mixsqp", "nimble")}
_R_IS_THERE = "dpshrink.study.benchmark:missing_peers"


class ConfigError(ValueError):
    """The config cannot be run."""


def _listed(value: Any) -> list:
    return value if isinstance(value, list) else [value]


Values = Annotated[list[Value], BeforeValidator(_listed), Field(min_length=1)]


def product(axes: dict[str, list]) -> Iterator[Cell]:
    """Every combination of values. 4.0 is read as 4, so that both give the same."""
    for values in itertools.product(*axes.values()):
        whole = [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]
        yield dict(zip(axes, whole, strict=True))


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Plugin(_Strict):
    call: Call
    options: dict[str, JsonValue] = {}
    files: Annotated[list[str], BeforeValidator(_listed)] = []


class Scenario(Plugin):
    units: Count | None = None
    requires: Call | None = None


class Method(Plugin):
    script: str | None = None
    grid: dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z][\w.]*$")], Values] = {}
    label: str | None = None
    requires: Call | None = None

    @model_validator(mode="before")
    @classmethod
    def _call_or_script(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        if raw.get("script") and raw.get("call"):
            raise ValueError("give call or script, and not both")
        if raw.get("requires") == _R_IS_THERE:  # which is checked for every script
            raw = raw | {"requires": None}
        script = raw.get("script") or _PEERS.get(str(raw.get("call")))
        return raw | {"call": _RUN_SCRIPT, "script": script} if script else raw

    def variants(self) -> Iterator[tuple[Cell, "Method"]]:
        """Each point of the grid, and the method with those options. Without a grid there is one."""
        for point in product(dict(sorted(self.grid.items()))):
            yield point, self.model_copy(update={"options": self.options | point})


class Output(Plugin):
    caption: str = ""
    methods: list[Name] = []  # if given, the only ones shown
    where: dict[str, Values] = {}  # and the only values of these axes


class Block(BaseModel):
    """A product of axes. It may have its own count of replicates and its own methods."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Values]
    replicates: Count | None = None
    methods: list[Name] | None = None

    @property
    def axes(self) -> dict[str, list]:
        return self.__pydantic_extra__

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def cells(self, axes: list[str]) -> Iterator[Cell]:
        """The cells, with `axes` in that order."""
        return product({axis: self.axes[axis] for axis in axes})


class Study(_Strict):
    scenario: str
    grid: Annotated[list[Block], BeforeValidator(_listed), Field(min_length=1)]
    methods: Annotated[list[Name], Field(min_length=1)]
    replicates: Count
    replicates_per_job: Count | None = None
    failures: Literal["stop", "count"] = "stop"
    metrics: list[Name] = []
    figures: dict[Name, Output] = {}
    tables: dict[Name, Output] = {}
    words: dict[str, str] = {}


class Config(_Strict):
    seed: Annotated[int, Field(ge=0)] = 0
    results: str = "results"
    paper_figures: str = "paper_figures"
    publish: bool = False
    replicates: Count | None = None
    default_studies: list[Name] = []
    scenarios: dict[Name, Scenario] = {}
    methods: dict[Name, Method] = {}
    metrics: dict[Name, Plugin] = {}
    studies: dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z][\w-]*$")], Study] = {}
    datasets: dict[Name, Dataset] = {}
    words: dict[str, str] = {}

    def blocks_of(self, study: Study) -> list[tuple[Block, list[str], int]]:
        """Each block with the methods and the count of replicates that hold for it."""
        return [
            (block, block.methods or study.methods, self.replicates or block.replicates or study.replicates)
            for block in study.grid
        ]

    def methods_of(self, study: Study) -> dict[str, Method]:
        return {name: self.methods[name] for _, names, _ in self.blocks_of(study) for name in names}

    def scenario_of(self, study: Study) -> Scenario:
        return self.scenarios.get(study.scenario) or Scenario(call=study.scenario)


def read_configs(paths: Iterable[Path]) -> dict[str, Any]:
    """Merge files as Snakemake's --configfile does, for the commands that run without it."""
    import yaml

    merged: dict[str, Any] = {}
    for path in paths:
        try:
            found = yaml.safe_load(path.read_text(encoding="utf-8")) or {}
        except yaml.YAMLError as error:
            raise ConfigError(f"{path}: {error}") from None
        if not isinstance(found, dict):
            raise ConfigError(f"{path} must hold keys with values")
        merged = _merged(merged, found)
    return merged


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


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
            if found["type"] == "value_error":
                problems[place] = str(found["ctx"]["error"])
            else:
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
        for method, details in config.methods_of(study).items():
            if clash := set(details.grid) & (_RESERVED_AXES | set(study.grid[0].axes)):
                raise ConfigError(f"methods.{method}.grid: {clash.pop()!r} is already a column of the study {name}")
        for key, output in (study.figures | study.tables).items():
            _check_names(f"{place}.{key}.methods", output.methods, config.methods)
            _check_names(f"{place}.{key}.where", list(output.where), study.grid[0].axes)
        outputs += [*study.figures, *study.tables]
    _check_names("figures and tables", outputs, outputs)
    return config


def _check_names(place: str, names: list[str], known: Iterable[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise ConfigError(f"{place}: {name!r} appears twice")
        if name not in known:
            hint = "".join(f"; did you mean {close!r}?" for close in difflib.get_close_matches(name, list(known), 1))
            raise ConfigError(f"{place}: {name!r} is not defined{hint}")
