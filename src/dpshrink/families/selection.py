"""Tables that hold only the rows that someone kept.

A row is seen for sure if its observation lies outside an interval, and otherwise with chance `kept`. A unit's posterior
given G is the same as ever. Only the learning of G changes: the log-likelihood gains −Σ_i log P_G(seen | unit i).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats, kernel

if TYPE_CHECKING:
    from dpshrink.families.family import Family, Units

LEAST_P = 1e-15  # a likelihood counts down to e^−40 of its peak, which reaches the null from a cut this far out


@dataclass(frozen=True)
class Selection:
    """Rows whose p-value is under `p` were all kept, and a share `kept` of the others. None has that share learned.

    With `sides=1` the p-value is one-sided, towards the side that most estimates lie on. Estimates that are smaller
    than `size` count among the others too.
    """

    p: float = 0.05
    kept: float | None = None
    sides: int = 2
    size: float = 0.0

    def __post_init__(self) -> None:
        if not LEAST_P <= self.p < 1:
            raise ValueError(f"the p of a selection must lie from {LEAST_P:g} up to 1, not {self.p!r}")
        if self.kept is not None and not 0 <= self.kept <= 1:
            raise ValueError(f"kept must be a share from 0 to 1, or None to learn it, not {self.kept!r}")
        if self.sides not in (1, 2):
            raise ValueError(f"sides must be 1 or 2, not {self.sides!r}")
        if not 0 <= self.size < np.inf:
            raise ValueError(f"the size of a selection must be a number ≥ 0, not {self.size!r}")


def describe_selection(found: dict[str, Any]) -> str:
    """In words, from `diagnostics["selection"]`."""
    if "least" in found:
        return f"rows with a count under {found['least']} were left out"
    sign = "" if found["sides"] == 2 else "positive " if found["side"] > 0 else "negative "
    cut = f"{'one-sided ' * bool(sign)}p < {found['p']:.2g}" + f" and a size of {found['size']:.3g} or more" * bool(
        found["size"]
    )
    if found["kept"] is None:
        return f"{sign}rows with {cut} were kept more readily than the others"
    if found["kept"] == 0:
        return f"only {sign}rows with {cut} were kept"
    return f"{sign}rows with {cut} were kept, and about {100 * found['kept']:.2g}% of the others"


class Window(NamedTuple):
    """For each unit: the observations, strictly between `low` and `high`, that are not sure to be seen."""

    low: Floats
    high: Floats
    kept: float | None

    def holds(self, observations: Floats) -> np.ndarray:
        return (self.low < observations) & (observations < self.high)


class Cut(NamedTuple):
    """Weighted units that stand for all in Σ_i log P_G(seen | unit i). Only their precision and window matter."""

    family: "Family"
    weight: Floats
    window: Window
    inside: int  # the rows that were seen inside their window

    def passing(self, atoms: Floats, scales: Floats | float = 0.0) -> Floats:
        """For each atom and unit, the chance of an observation outside the window."""
        result, all_scales = np.empty((atoms.size, self.weight.size)), np.zeros(atoms.size) + scales
        _passing(self.family.units(), self.window.low, self.window.high, atoms.copy(), all_scales, result)
        return result

    def likeliest_kept(self, passing: Floats) -> float:
        """Given each unit's chance of `passing`: the share under which the rows inside are as many as expected."""
        if self.window.kept is not None:
            return self.window.kept
        low, high = -60.0, 0.0  # its logarithm
        for _ in range(45):
            middle = (low + high) / 2
            inside = np.exp(middle) * (1 - passing)
            low, high = (middle, high) if self.weight @ (inside / (inside + passing)) < self.inside else (low, middle)
        return float(np.exp(high))


@kernel
def _passing(units: "Units", low: Floats, high: Floats, atoms: Floats, scales: Floats, out: Floats) -> None:
    for k in range(atoms.size):
        for m in range(low.size):
            out[k, m] = units.outside(m, atoms[k], scales[k], low[m], high[m])
