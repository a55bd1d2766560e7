"""The input check that every estimator shares, and the range in which the means are sought."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.numerics.jit import Floats

STATUSES = ("ok", "missing", "exact", "prior_only")
MAX_UNITS = 30_000_000
_LARGEST = 1e60  # beyond this, and below its inverse, squares of ratios leave the range of a float
_RESOLUTION = 1e-12  # a standard error below this share of its estimate is rounding noise

Support = tuple[float, float]


class InputError(ValueError):
    """A value that cannot be used: the `problem`, in which `argument`, at which `position`."""

    def __init__(self, argument: str, position: int, problem: str) -> None:
        super().__init__(argument, position, problem)
        self.argument, self.position, self.problem = argument, position, problem

    def __str__(self) -> str:
        return f"{self.argument}[{self.position}] {self.problem}"


@dataclass(frozen=True)
class Data:
    """Checked estimates and standard errors, with the pandas index that they came with."""

    all_z: Floats
    all_se: Floats
    index: Any = None

    @cached_property
    def missing(self) -> np.ndarray:
        return np.isnan(self.all_z) | np.isnan(self.all_se)

    @cached_property
    def exact(self) -> np.ndarray:
        """Units known without error. They keep their estimate."""
        return self.all_se <= _RESOLUTION * np.abs(self.all_z)

    @cached_property
    def uninformative(self) -> np.ndarray:
        """Units with an infinite standard error. They get the fitted prior."""
        return np.isinf(self.all_se) & ~self.missing

    @cached_property
    def used(self) -> np.ndarray:
        return ~(self.missing | self.exact | self.uninformative)

    @cached_property
    def z(self) -> Floats:
        """The estimates that inform the fit."""
        return self.all_z if self.used.all() else self.all_z[self.used]

    @cached_property
    def se(self) -> Floats:
        return self.all_se if self.used.all() else self.all_se[self.used]

    def status_codes(self) -> np.ndarray:
        """Each unit's position in `STATUSES`."""
        return (self.missing + 2 * self.exact + 3 * self.uninformative).astype(np.int8)

    def support(self, given: ArrayLike | None) -> Support:
        """Check a `given` support, or else follow the data: every estimate ± 3 se.

        A unit far less precise than most counts only if it lies clearly outside the range of the others.
        """
        if given is not None:
            return check_support(given)
        low, high = self.z - 3 * self.se, self.z + 3 * self.se
        counts = self.se <= 3 * np.quantile(self.se, 0.9, method="lower")
        counts |= (high < low[counts].min()) | (low > high[counts].max())
        return float(low[counts].min()), float(high[counts].max())

    def support_diagnostics(self, support: Support) -> dict[str, Any]:
        """Count the estimates that lie too far outside `support` to be noise."""
        reach = (1 + np.sqrt(2 * np.log(self.z.size + 100))) * self.se
        count = int(np.sum((self.z < support[0] - reach) | (self.z > support[1] + reach)))
        warning = f"{count} estimates lie far outside the support [{support[0]:g}, {support[1]:g}]; widen `support`"
        return {"support": support, "outside_support": count, "warnings": [warning] if count else []}


def check_data(z: ArrayLike, se: ArrayLike, *, for_fitting: bool = True) -> Data:
    """Copy `z` and `se` into float vectors of one length, or raise an error that names the first bad value."""
    index, se_index = (getattr(values, "index", None) if hasattr(values, "to_numpy") else None for values in (z, se))
    if index is not None and se_index is not None and not index.equals(se_index):
        raise ValueError("z and se are Series with different indexes; align them first")
    estimates = check_vector("z", z)
    errors = check_vector("se", se)
    if np.ndim(se) == 0:
        errors = np.full(estimates.size, errors[0])
    if errors.size != estimates.size:
        raise ValueError(f"z has {estimates.size} values but se has {errors.size}; give one se, or one for each")
    for argument, values, bad, problem in (
        ("z", estimates, np.isinf(estimates), "an estimate must be finite"),
        ("z", estimates, np.abs(estimates) > _LARGEST, "too large; rescale the data"),
        ("se", errors, errors < 0, "a standard error cannot be negative"),
        ("se", errors, (errors > _LARGEST) & (errors < np.inf), "too large; rescale the data, or use inf"),
        ("se", errors, (errors > 0) & (errors < 1 / _LARGEST), "too small; rescale the data, or use 0"),
    ):
        if bad.any():
            raise InputError(argument, int(bad.argmax()), f"is {values[bad.argmax()]:g}: {problem}")
    data = Data(estimates, errors, index)
    if for_fitting and not data.used.any():
        raise ValueError("no usable row: none has both an estimate and a positive, finite standard error")
    return data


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
