"""A covariate: a column of numbers or of categories."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats, Ints

PRECISION = ""  # the name, among the variables, of the log of the se, exposure or trials


class Categories(NamedTuple):
    """A column of text: each row's position in `levels`."""

    codes: Ints
    levels: tuple[str, ...]


Variable = Floats | Categories


def level_name(value: object) -> str:
    """The same for 2 and 2.0, since one missing value turns a column of whole numbers into floats."""
    if isinstance(value, float):
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    return str(value).strip()


def take(values: Variable, positions: np.ndarray | slice) -> Variable:
    return Categories(values.codes[positions], values.levels) if isinstance(values, Categories) else values[positions]


def as_categories(values: Variable) -> Categories:
    if isinstance(values, Categories):
        return values
    distinct, codes = np.unique(values, return_inverse=True)
    return Categories(codes, tuple(map(level_name, distinct.tolist())))


def as_number(level: str) -> float | None:
    """What a level would be in a column of numbers, True and False, or dates. None if it is only text."""
    with suppress(ValueError):
        return float({"true": "1", "false": "0", "": "nan"}.get(level.lower(), level))
    with suppress(ValueError):
        return float(np.datetime64(level, "us").astype(np.int64)) if level[0].isdigit() else None
    return None


def positions_in(levels: tuple[str, ...], values: Variable) -> Ints:
    """Each row's position in `levels`, or −1. A value is matched by its name, or else by what it means."""
    codes, own = as_categories(values)
    by_name = {level: at for at, level in enumerate(levels)}
    if any(level not in by_name for level in own):
        by_number = {as_number(level): at for at, level in enumerate(levels)} | {None: -1}
        by_name = {level: by_number.get(as_number(level), -1) for level in own} | by_name
    return np.array([by_name[level] for level in own], int)[codes]
