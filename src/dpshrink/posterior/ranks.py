"""Ranks from joint draws of all the values. Rank 1 is the highest. Memory is linear in the number of units."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats

_VALUES = 20_000_000  # drawn in all, if that allows from the fewest to the most draws
_FEWEST_DRAWS, _MOST_DRAWS = 199, 3999
_LEAST_IN_A_TAIL = 5
MAX_LEVEL = 0.999


class Ranks(NamedTuple):
    rank: Floats  # in the order of the expected ranks
    lower: Floats
    upper: Floats


def draw_count(units: int, level: float = 0.95) -> int:
    return max(
        int(np.clip(_VALUES // max(units, 1), _FEWEST_DRAWS, _MOST_DRAWS)),
        round(2 * _LEAST_IN_A_TAIL / (1 - level)) - 1,
    )


def rank_intervals(draws: Iterator[Floats], count: int, level: float) -> Floats:
    """The rows of `Ranks`. A new draw falls beyond the kth of B draws with chance k / (B + 1)."""
    tail = int((count + 1) * (1 - level) / 2 + 1e-9)
    ranked, total = map(_ranked, draws), np.zeros(())
    extremes: list[np.ndarray] = []
    while batch := list(itertools.islice(ranked, 4 * tail)):
        total = total + np.sum(batch, axis=0)
        ordered = np.sort(np.array([*extremes, *batch]), axis=0)
        extremes = list(ordered) if len(ordered) <= 2 * tail else [*ordered[:tail].copy(), *ordered[-tail:].copy()]
    return np.array([_ranked(-total), extremes[tail - 1], extremes[-tail]], float)


def top_chances(draws: Iterator[Floats], count: int, k: int) -> Floats:
    """Values that tie at the cut share what is left of it."""
    total = np.zeros(())
    for values in draws:
        cut = np.partition(values, -k)[-k]
        above, tied = values > cut, values == cut
        total = total + above + tied * (k - above.sum()) / tied.sum()
    return total / count


def _ranked(values: Floats) -> np.ndarray:
    ranks = np.empty(values.size, np.int32)
    ranks[np.argsort(-values)] = np.arange(1, values.size + 1)
    return ranks
