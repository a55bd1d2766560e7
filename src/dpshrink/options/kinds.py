"""The kinds of value that options take."""

import argparse
import codecs
import math
from collections.abc import Callable
from pathlib import Path


def _number(kind: type, allowed: Callable[[float], bool], description: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if allowed(value := kind(text)):
                return value  # type: ignore[no-any-return]
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {description}, not {text!r}")

    return parse


def encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


count = _number(int, lambda value: value >= 0, "a whole number ≥ 0")
positive = _number(float, lambda value: 0 < value < math.inf, "a positive number")
probability = _number(float, lambda value: 0 < value < 1, "between 0 and 1")
non_negative = _number(float, lambda value: 0 <= value < math.inf, "a number ≥ 0")
finite = _number(float, math.isfinite, "a number")


def selection(text: str) -> str | dict[str, float]:
    if text in ("auto", "off"):
        return text
    return {"p": _number(float, lambda value: 0 < value < 1, "auto, off or a p-value")(text)}


def correlation(text: str) -> float | str | Path:
    try:
        return float(text)
    except ValueError:
        return text if text == "estimate" else Path(text)
