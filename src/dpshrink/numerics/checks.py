"""Checks of arguments, with errors that name the cause."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.numerics.jit import Floats

MAX_UNITS = 30_000_000
Support = tuple[float, float]


class InputError(ValueError):
    """A value that cannot be used: the `problem`, in which `argument`, at which `position`."""

    def __init__(self, argument: str, position: int, problem: str) -> None:
        super().__init__(argument, position, problem)
        self.argument, self.position, self.problem = argument, position, problem

    def __str__(self) -> str:
        return f"{self.argument}[{self.position}] {self.problem}"


def refuse(argument: str, values: Floats, bad: np.ndarray, problem: str) -> None:
    """Raise an error that names the first of the `bad` values, if there is one."""
    if bad.any():
        raise InputError(argument, int(bad.argmax()), f"is {values[bad.argmax()]:g}: {problem}")


def check_columns(**columns: Any) -> tuple[list[Floats], Any]:
    """Copy the arguments into vectors as long as the first, and return them with their pandas index, if any."""
    first = next(iter(columns))
    vectors = {name: check_vector(name, values) for name, values in columns.items()}
    size = vectors[first].size
    for name, vector in vectors.items():
        if np.ndim(columns[name]) == 0:
            vectors[name] = np.broadcast_to(vector, size)
        elif vector.size != size:
            raise ValueError(
                f"{first} has {size} values but {name} has {vector.size}; give one {name}, or one for each"
            )
    indexes = {name: index for name, values in columns.items() if (index := index_of(values)) is not None}
    for name, index in indexes.items():
        if not index.equals(next(iter(indexes.values()))):
            raise ValueError(f"{next(iter(indexes))} and {name} are Series with different indexes; align them first")
    return list(vectors.values()), indexes.get(first)


def index_of(values: Any) -> Any:
    """The index of a pandas Series or DataFrame, and else None."""
    return values.index if hasattr(values, "iloc") else None


def check_vector(argument: str, values: Any) -> Floats:
    """Copy a number, list, array or Series into a float vector."""
    if hasattr(values, "__len__") and getattr(values, "ndim", 1) != 0 and len(values) > MAX_UNITS:
        raise ValueError(f"{argument} has {len(values):,} values; the limit is {MAX_UNITS:,}")
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    raw = np.atleast_1d(values)
    if raw.ndim != 1 or raw.dtype.kind in "cmM":
        raise ValueError(f"{argument} must be a vector of real numbers, not {raw.dtype} of shape {raw.shape}")
    if raw.dtype.kind in "biuf":
        return raw.astype(float)
    result = np.empty(raw.size)
    for position, value in enumerate(raw.tolist()):
        try:
            result[position] = np.nan if str(value) in ("None", "<NA>") else float(value)
        except (TypeError, ValueError):
            raise InputError(argument, position, f"is {value!r}, not a number") from None
    return result


def check_support(support: ArrayLike) -> Support:
    ends = check_vector("support", support)
    if ends.size != 2 or not np.isfinite(ends).all() or ends[0] >= ends[1]:
        raise ValueError(f"support must be two finite numbers, the lower first, not {support!r}")
    return float(ends[0]), float(ends[1])


def check_count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not 0 < value < np.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def check_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")


def check_choice(name: str, value: Any, choices: Iterable[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
