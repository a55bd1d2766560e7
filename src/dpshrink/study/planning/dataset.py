"""The schema of one entry of the config's `datasets`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, model_validator

from dpshrink import METHODS


class Dataset(BaseModel):
    """A table to fit. Every key after `path` and `methods` is the option of `dpshrink fit` of the same name."""

    model_config = ConfigDict(extra="forbid")

    path: str
    methods: list[Literal[*METHODS]] = ["smooth-dp"]  # type: ignore[valid-type]
    estimate: str | None = None
    se: str | None = None
    variance: str | None = None
    statistic: str | None = None
    p_value: str | None = None
    ci: tuple[str, str] | None = None
    ci_level: float | None = None
    ratio: bool = False
    df: float | str | None = None
    count: str | None = None
    exposure: str | None = None
    trials: str | None = None
    reference: float | None = None
    covariate: str | list[str] | None = None
    by: str | list[str] | None = None
    se_dependence: Literal["auto", "off", False] = "auto"  # YAML reads a bare `off` as false
    rank: bool = False
    label: str | None = None

    @model_validator(mode="after")
    def _has_data(self) -> "Dataset":
        if (self.estimate is None) == (self.count is None):
            raise ValueError("give either `estimate` or `count`")
        self.se_dependence = self.se_dependence or "off"
        return self

    def fit_options(self) -> list[str]:
        """True is a flag, a list repeats its option, and a tuple follows it."""
        arguments = []
        for key, value in self.model_dump(exclude={"path", "methods"}, exclude_defaults=True).items():
            option = f"--{key.replace('_', '-')}"
            if value is True:
                arguments.append(option)
            elif isinstance(value, tuple):
                arguments += [option, *value]
            else:
                arguments += [f"{option}={item}" for item in (value if isinstance(value, list) else [value])]
        return arguments
