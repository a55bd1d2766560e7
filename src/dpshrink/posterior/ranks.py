"""Ranks from joint draws of all the values, which come in batches of rows. Rank 1 is the highest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats

_VALUES = 20_000_000  # drawn in all, if that allows from the fewest to the most draws
_FEWEST_DRAWS, _MOST_DRAWS = 199, 3999
_LEAST_IN_A_TAIL = 5
_HELD_TAILS = 6  # times the draws in one tail, before those between the tails are dropped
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
    total, extremes = np.zeros(()), []
    for ranks in map(_ranked, draws):
        total = total + ranks.sum(axis=0)
        extremes.append(ranks)
        if sum(map(len, extremes)) > _HELD_TAILS * tail:  # so that memory is linear in the number of units
            extremes = [_tails(extremes, tail)]
    return np.array([_ranked(-total), *_tails(extremes, tail)[[tail - 1, tail]]], float)


def top_chances(draws: Iterator[Floats], count: int, k: int) -> Floats:
    """Values that tie at the cut share what is left of it."""
    total = np.zeros(())
    for values in draws:
        cut = np.partition(values, -k)[:, [-k]]
        above, tied = values > cut, values == cut
        share = (k - above.sum(axis=1)) / tied.sum(axis=1)
        total = total + above.sum(axis=0) + share @ tied
    return total / count


def _tails(batches: list[np.ndarray], size: int) -> np.ndarray:
    """The lowest and the highest of each column, in order."""
    ordered = np.sort(np.concatenate(batches), axis=0)
    return np.concatenate([ordered[:size], ordered[-size:]])


def _ranked(values: Floats) -> np.ndarray:
    ranks = np.empty(values.shape, np.int32)
    np.put_along_axis(ranks, np.argsort(-values), np.arange(1, values.shape[-1] + 1), axis=-1)
    return ranks
