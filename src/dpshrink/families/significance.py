"""Selection on the significance or the size of estimates: its window, and how it is found."""

from collections.abc import Callable

import numpy as np

from dpshrink.families.selection import LEAST_P, Selection, Window
from dpshrink.families.steps import ENOUGH, FEWEST_ROWS, step_in_estimates
from dpshrink.numerics.jit import Floats

Critical = Callable[[float], Floats | float]  # from a one-sided p to the z / se that each row needs for it
# Tuned on `selection`:
# Two-sided levels, each with a head start in evidence. A step at 0.05 is far commoner than one elsewhere.
_USUAL_LEVELS = {0.1: 0.0, 0.05: 7.0, 0.01: 0.0, 0.001: 0.0, 5e-8: 0.0}
_ONE_SIDED = 3.0  # what such a step must make up in evidence, where some rows pass on the other side
# Whole tables have edges of their own at these z / se. Rounding leaves a hole around 0, and a table of rates ends
# at a count of 1, 2 or 3.
_ROUNDING_HOLES, _SMALL_COUNTS = (0.0, 0.4), (0.4, 1.9)
_STRAY_GAP = 0.4  # in se
_RISES = 0.15  # the least correlation of log |z| with log |z| / se, if the se is no multiple of z
_MOST_ROWS = 20_000  # that a step is looked for in
_MOST_STRAYS = 0.01  # of the rows
_SIZE_BINDS = 0.1  # of the rows
_AT_A_LEVEL = 0.95  # a table whose greatest p is this near to a usual level was cut there
_ROUNDING = 1e-9  # a row this near its cut, in se, is on it


def direction(z: Floats) -> int:
    return 1 if np.sum(z > 0) >= np.sum(z < 0) else -1


def window_of(selection: Selection, side: int, se: Floats, critical: Critical) -> Window:
    bound = (critical(selection.p / selection.sides) - _ROUNDING) * se
    if selection.size:
        bound = np.maximum(bound, selection.size - _ROUNDING * se)
    endless = np.full(se.size, np.inf)
    low, high = (-bound, bound) if selection.sides == 2 else (-endless, bound) if side > 0 else (-bound, endless)
    return Window(low, high, selection.kept)


def find_selection(
    z: Floats, se: Floats, critical: Critical, p_values: Callable[[np.ndarray], Floats], strictly: bool
) -> Selection | None:
    """A sharp cut where the rows end, or else the likeliest step at a usual level, if the evidence is enough.

    `p_values` gives the two-sided ones of the rows at some positions. Looking `strictly` gives no level a head start.
    """
    side, some = direction(z), slice(None, None, 1 + z.size // _MOST_ROWS)
    ratio, sides = side * z[some] / se[some], 2 if (side * z).min() < 0 else 1
    if z.size < FEWEST_ROWS:
        return None
    strays = _strays(np.abs(z / se))
    size = float(np.abs(np.delete(z, strays[:-1])).min())
    p = float(np.clip(p_values(strays[-1:])[0] * sides / 2, LEAST_P, 1 - _ROUNDING))
    is_usual = any(_AT_A_LEVEL * level < p * 2 / sides <= level for level in _USUAL_LEVELS)
    if sides == 1 and not is_usual and _is_positive_by_nature(np.abs(z[some]), ratio):
        return None
    bound = window_of(Selection(p, None, sides, size), 1, se, critical).high[some] / se[some]
    room, (least, most) = (bound, _ROUNDING_HOLES) if sides == 2 else (None, _SMALL_COUNTS)
    if not least <= np.quantile(bound, 0.25) <= most and step_in_estimates(np.abs(ratio) - bound, room) > ENOUGH:
        # The least estimate is a cut of its own only if it is beyond what many rows need for their p.
        binds = np.mean(size > (critical(p / sides) + _ROUNDING) * se) > _SIZE_BINDS
        return Selection(p, None, sides, size if binds else 0.0)

    evidence = {}
    for p, head_start in _USUAL_LEVELS.items():
        start, bound = 0.0 if strictly else head_start, np.broadcast_to(critical(p / 2), z.size)[some]
        if has_both := (ratio < -bound).any():
            evidence[Selection(p, None, 2)] = start + step_in_estimates(np.abs(ratio) - bound, bound)
        evidence[Selection(p / 2, None, 1)] = start + step_in_estimates(ratio - bound) - _ONE_SIDED * has_both
    best = max(evidence, key=evidence.__getitem__)
    return best if evidence[best] > ENOUGH else None


def _strays(ratios: Floats) -> np.ndarray:
    """The positions of a few rows that lie well short of the rest, as a favourite gene does, and then of the next."""
    count = min(int(_MOST_STRAYS * ratios.size) + 1, ratios.size - 1)
    least = np.argpartition(ratios, count)[: count + 1]
    least = least[np.argsort(ratios[least])]
    gaps = np.flatnonzero(np.diff(ratios[least]) > _STRAY_GAP)
    return least[: gaps[-1] + 2 if gaps.size else 1]


def _is_positive_by_nature(size: Floats, ratio: Floats) -> bool:
    """Counts pile up at 0, and a variance has an se that is a multiple of it. Their z / se may have any steps."""
    logs = np.log(np.array([size, ratio]) + 1e-300)
    first, second = logs - logs.mean(axis=1, keepdims=True)
    rises = first @ second >= _RISES * np.linalg.norm(first) * np.linalg.norm(second)
    return bool(np.mean(size == 0) > _MOST_STRAYS or not rises)
