"""What the samplers, the NPMLE and the per-unit summaries may ask of the data.

A kind of observation is two classes in one file. Its `Family` holds the checked columns and does what Python does.
Its `Units` are the same data as kernels read them, with the formulas for one unit and one atom.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from dpshrink.families.selection import Selection, Window
from dpshrink.numerics.checks import Support
from dpshrink.numerics.jit import Floats, Ints
from dpshrink.priors.mixture import Mixture
from dpshrink.priors.shapes import NORMAL, Shape

NEGLIGIBLE = 40.0  # a likelihood this far below its peak, in logs, is taken to be 0


class Units(Protocol):
    """A NamedTuple of arrays with `compiled_methods`. A unit's likelihood is a sum of one or more *parts*.

    `atom` and `scale` are on the link scale; means and variances are of the value itself.
    """

    def parts(self) -> int: ...

    def likelihood(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        """The marginal likelihood, over that of the best point, as (exponent, factor): factor × e^exponent."""

    def scores(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        """The derivatives of its logarithm by θ and by log τ."""

    def posterior(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        """The mean and variance of the unit's value, if it came from this atom."""

    def distribution(self, mean: float, variance: float, x: float) -> tuple[float, float, float]:
        """The chances below and above x, and the density at x, of a posterior with these moments."""

    def outside(self, unit: int, atom: float, scale: float, low: float, high: float) -> float:
        """The chance that the unit's observation is at most `low` or at least `high`, if it came from this atom."""

    def slope(self, unit: int, value: float) -> float:
        """The change in the unit's value for a unit change in θ."""


class Placed(NamedTuple):
    """Units that share the prior G, where the original ones had it moved: their value is shift + factor × these's."""

    family: "Family"
    shift: Floats | float
    factor: Floats | float


FAMILIES: dict[str, type["Family"]] = {}  # by name; defining a family adds it
# Fits the smooth DP to units. It returns their prior, and the least width that they resolve.
LearnPrior = Callable[["Family"], tuple[Mixture, float]]


class Family(ABC):
    """Observations of one kind. Each attribute named in `columns` has an entry for each unit."""

    name: ClassVar[str]  # in saved fits; a built-in family's file has this name too
    value_name: ClassVar[str] = "estimate"
    needs: ClassVar[str] = "an estimate and a positive, finite standard error"  # for a row to be of use
    is_normal: ClassVar[bool] = False  # whether the units are exactly their `stand_in`
    columns: ClassVar[tuple[str, ...]]
    shape: ClassVar[Shape] = NORMAL
    largest_scale: ClassVar[float] = np.inf  # of an atom
    cost: ClassVar[float] = 1.0  # of one part of a likelihood, beside the normal's
    reference = 0.0  # the value that signs compare with
    reference_error = 0.0  # its standard error on the link scale, if it was estimated
    precision_name: ClassVar[str] = "se"
    noise_power: ClassVar[float] = 1.0  # the noise goes as this power of what `precision_name` names
    precision_is_given: ClassVar[bool] = False  # whether it is known apart from the observation, free of its noise
    selection: dict[str, Any] | None = None  # that kept these rows, as `diagnostics` gives it
    index: Any = None  # that the columns came with, from pandas

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """What new rows take over from these. It holds none of their values."""

    @classmethod
    @abstractmethod
    def new_rows(cls, settings: dict[str, Any], z: Any, se: Any, df: Any) -> "Family":
        """Check the arguments of `Fit.predict`, for a fit with these `settings`."""

    @classmethod
    @abstractmethod
    def no_rows(cls, settings: dict[str, Any]) -> "Family": ...

    @abstractmethod
    def estimates(self) -> tuple[Floats, Floats]:
        """Each unit's raw estimate and standard error, as users know them."""

    @abstractmethod
    def special_units(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Masks of the units that are missing, known exactly, and without information."""

    @abstractmethod
    def stand_in(self) -> tuple[Floats, Floats]:
        """The z and se of normal observations on the link scale that are roughly like these.

        They shape cells, lattices and proposals, and never enter a likelihood.
        """

    @abstractmethod
    def at(self, z: Floats, se: Floats) -> Self:
        """The units with this `stand_in`. Only for a family without `kinds`."""

    @abstractmethod
    def units(self) -> Units: ...

    @abstractmethod
    def log_peaks(self) -> Floats:
        """The log-likelihood that `Units.likelihood` is relative to."""

    @abstractmethod
    def blanked(self, blank: np.ndarray, centre: float, spread: float) -> Self:
        """With the `blank` units replaced by ones too vague to move a prior of this centre and spread."""

    @abstractmethod
    def precision(self) -> Floats:
        """The log of what `precision_name` names, which the prior may follow."""

    @abstractmethod
    def placed(self, location: Floats, scale: Floats) -> Placed:
        """For a prior under which each unit's value, on the link scale, is location + scale × ν with ν ~ G."""

    @abstractmethod
    def simulate(self, values: Floats, rng: np.random.Generator) -> Floats:
        """The raw estimates that these units might give, if each row of `values` held their true ones."""

    def prepared(self, used: np.ndarray, learn: LearnPrior, rng: np.random.Generator) -> Self:
        """With whatever the likelihood itself must first learn from the `used` units."""
        return self

    @abstractmethod
    def observations(self, estimates: Floats | None = None) -> Floats:
        """What a selection looks at: the estimates, or the counts. By default, behind the units' own `estimates`."""

    @abstractmethod
    def found_selection(self, used: np.ndarray, strictly: bool = False) -> dict[str, Any] | None:
        """What the `used` rows show: the fields of a `Selection`, or the `least` of counts.

        Look `strictly` where a finding stops the fit, since a false alarm then costs far more than a correction would.
        """

    @abstractmethod
    def selected(self, selection: Selection | None, used: np.ndarray, strictly: bool = False) -> Self:
        """As rows that this `selection` kept. For None, it is looked for among the `used` rows, and may be absent."""

    @abstractmethod
    def window(self) -> Window | None:
        """Of the selection, if there was one."""

    @abstractmethod
    def with_unseen(self, support: Support) -> Support:
        """Widen a support to where the values of unseen units may lie."""

    def edges(self) -> tuple[float, ...]:
        """Where a selection lets most nulls through, in se from the null."""
        return (0.0,)

    def worth(self, weight: Floats) -> float:
        """How many of their stand-ins these weighted units are worth each, for telling the spread of the values."""
        return 1.0

    def cover(self, support: Support) -> Support:
        """Widen a support that came from the stand-ins, where those misplace a likelihood."""
        return support

    def off_the_limits(self, prior: Mixture) -> Mixture:
        """Widen any point at a limit of the values, such as a rate of 0, since no data can show it to be exact."""
        return prior

    def closed(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The ends of intervals, within the limits of the values."""
        return lower, upper

    def kinds(self) -> Ints | None:
        """None if a unit follows from its `stand_in`. Else labels, such that this nearly holds within each."""
        return None

    def reach(self, drop: Floats | float) -> tuple[Floats, Floats]:
        """The points beyond which each unit's log-likelihood is more than `drop` below its peak."""
        z, se = self.stand_in()
        distance = se * np.sqrt(2 * drop)
        return z - distance, z + distance

    def mode_range(self) -> tuple[float, float]:
        """The least and greatest point at which a unit's likelihood peaks."""
        z, _ = self.stand_in()
        return float(z.min()), float(z.max())

    @property
    def null(self) -> float:
        """The `reference` on the link scale."""
        return float(self.shape.link(np.asarray(self.reference)))

    def take(self, positions: np.ndarray | slice) -> Self:
        return self._with(**{name: getattr(self, name)[positions] for name in self.columns})

    def joined(self, other: Self) -> Self:
        return self._with(**{name: np.append(getattr(self, name), getattr(other, name)) for name in self.columns})

    def _same_rows_with(self, **attributes: Any) -> Self:
        changed = self._with(**attributes)
        changed.index = self.index
        return changed

    def _with(self, **attributes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(attributes, index=None)
        return changed

    def __len__(self) -> int:
        return len(getattr(self, self.columns[0]))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self):,} units)"
