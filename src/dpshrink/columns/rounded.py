"""Numbers as a table printed them, each with the range that its rounding leaves open."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats

_LEAST_DISTINCT, _LEAST_DIGITS = 20, 3  # tuned: fewer values, all with fewer digits, may be round by chance: exact
_MOST_DIGITS = 12  # beyond these, a float's own error would pass for digits
_LOOKED_AT = 2000  # values, to learn a column's digits from
MOST_ROWS = 0.9  # tuned: two columns repeat each other if this share of the rows agree


class Rounded(NamedTuple):
    value: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, values: Floats) -> "Rounded":
        """A column is printed to some decimal places or to some significant digits. The coarser of the two holds."""
        shown = values[np.isfinite(values) & (values != 0)]
        shown = np.unique(np.abs(shown[:: max(1, shown.size // _LOOKED_AT)]))
        power = _power_of_ten(shown)
        scaled = np.outer(10 ** (np.log10(shown) - power), 10.0 ** np.arange(_MOST_DIGITS))
        is_whole = np.abs(scaled - scaled.round()) < 1e-13 * scaled
        digits = np.where(is_whole.any(axis=1), is_whole.argmax(axis=1), _MOST_DIGITS)  # after the first
        if shown.size < _LEAST_DISTINCT and (digits + 1 < _LEAST_DIGITS).all():
            return cls(values, values, values)
        last_place = np.maximum((power - digits).min(), _power_of_ten(values) - digits.max())
        half = np.where(np.isfinite(values), 10.0**last_place / 2, 0.0)
        return cls(values, values - half, values + half)

    def map(self, monotone: Callable[[Floats], Floats]) -> "Rounded":
        with np.errstate(all="ignore"):
            value, one, other = map(monotone, self)
        return Rounded(value, np.minimum(one, other), np.maximum(one, other))

    def take(self, rows: np.ndarray) -> "Rounded":
        return Rounded(self.value[rows], self.low[rows], self.high[rows])

    def clip(self, least: float, most: float = np.inf) -> "Rounded":
        return self.map(lambda values: values.clip(least, most))

    def __abs__(self) -> "Rounded":
        return Rounded(np.abs(self.value), np.maximum(self.low, -self.high).clip(0), np.maximum(-self.low, self.high))

    def __truediv__(self, other: "Rounded") -> "Rounded":
        """For values that are not negative."""
        with np.errstate(all="ignore"):
            return Rounded(self.value / other.value, self.low / other.high, self.high / other.low)

    def meets(self, other: "Rounded", slack: float) -> np.ndarray:
        """Whether each pair could be equal, give or take the relative `slack`. For values that are not negative."""
        return (self.low <= other.high * (1 + slack)) & (other.low <= self.high * (1 + slack))

    def agrees(self, other: "Rounded", slack: float) -> bool:
        """Whether most of the rows that both have meet."""
        known = ~(np.isnan(self.value) | np.isnan(other.value))
        return bool(np.sum(self.meets(other, slack)[known]) >= MOST_ROWS * known.sum())


def _power_of_ten(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.floor(np.log10(np.abs(values)))
