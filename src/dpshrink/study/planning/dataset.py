"""The schema of one entry of the config's `datasets`."""

import argparse
from pathlib import Path
from typing import Any, Literal, NoReturn, Self

from pydantic import BaseModel, ConfigDict, model_validator

from dpshrink import METHODS
from dpshrink.options.declared import DECLARED, FIT_OPTIONS, as_arguments, check_together, is_switch

# The workflow names a dataset's files, so these keys are true or false. Each file's name is its method's, then this.
SIDE_FILES = {"save": ".fit", "groups": "_groups.csv", "effects": "_effects.csv"}
_KEYS = [name for name in DECLARED if name not in ("method", "plot")]  # the workflow gives those two


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


class Dataset(BaseModel):
    """A table to fit. Every key but `path` and `methods` is the option of `dpshrink fit` of the same name."""

    model_config = ConfigDict(extra="allow")

    path: str
    methods: list[Literal[*METHODS]] = ["smooth-dp"]  # type: ignore[valid-type]

    @model_validator(mode="after")
    def _suits_the_command(self) -> Self:
        for key, value in self._options.items():
            if key not in _KEYS:
                raise ValueError(f"there is no key `{key}`; the keys are path, methods, {', '.join(_KEYS)}")
            if key in SIDE_FILES and not isinstance(value, bool):
                raise ValueError(f"`{key}` must be true or false, since the workflow names the file")
            is_single = "nargs" not in DECLARED[key] and DECLARED[key].get("action") != "append"
            if isinstance(value, dict) or (is_single and isinstance(value, list)):
                raise ValueError(f"`{key}` takes one value")
        parser = _Parser()
        for options in FIT_OPTIONS:
            options.add_to(parser)
        for method in self.methods:
            arguments = [*self.fit_options(), *self.side_files(method), "--method", method, "--plot", "plot"]
            check_together(parsed := vars(parser.parse_args(arguments)))
            if isinstance(parsed["correlation"], Path):
                raise ValueError("`correlation` must be a number or estimate, since the workflow tracks no second file")
        return self

    def fit_options(self) -> list[str]:
        values = {key: value for key, value in self._options.items() if key not in SIDE_FILES}
        # YAML reads a bare `on` or `off` as true or false.
        words = {
            key: "on" if own else "off" for key, own in values.items() if isinstance(own, bool) and not is_switch(key)
        }
        return as_arguments(values | words)

    def side_files(self, stem: str) -> list[str]:
        """The options for the further files that were asked for."""
        return as_arguments({key: stem + ending for key, ending in SIDE_FILES.items() if self._options.get(key)})

    @property
    def _options(self) -> dict[str, Any]:
        return {key: value for key, value in sorted((self.model_extra or {}).items()) if value is not None}
