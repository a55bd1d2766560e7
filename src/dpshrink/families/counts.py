"""What counts of events and of successes share."""

import copy
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from dpshrink.families.family import Family
from dpshrink.families.selection import Selection, Window
from dpshrink.families.steps import ENOUGH, step_evidence
from dpshrink.numerics.checks import Support, check_count, refuse
from dpshrink.numerics.jit import Floats, Ints, helper
from dpshrink.numerics.special import LEAST_SHAPE
from dpshrink.priors.mixture import Mixture

_LARGEST_COUNT = 1e12
_NEAR_LIMIT = 0.25  # an interval's end this near a limit, beside the other end or the reference, cannot be told from it
MOST_LEAST = 200  # of a floor on counts; its chance is summed over the counts below it
LEAST_SEEN = 1e-10  # that sum is good to about 1e-13, so a chance of being seen is taken to be at least this
_UNSEEN_EVENTS = 0.05  # a unit that expects so few is as good as never seen, even above a floor of 1
LIMIT_EVENTS = 1e-3  # in the whole table: a rate that gives this many stands for 0
NEARLY_ZERO = -LEAST_SHAPE / 2  # interpolation may ask for a count this far below 0


class Counts(Family):
    """A count for each unit, and a `size`: its exposure or its trials. Under a trend, the prior is `stretch`ed."""

    noise_power = -0.5
    precision_is_given = True
    largest_scale = 4.0
    stretch: Floats
    has_own_reference = False

    @property
    @abstractmethod
    def size(self) -> Floats: ...

    @abstractmethod
    def _margins(self) -> tuple[Floats, Floats]:
        """How many events each unit is from the lower limit, and from the upper."""

    def settings(self) -> dict[str, Any]:
        return {"reference": self.reference, "reference_error": self.reference_error}

    @classmethod
    def new_rows(cls, settings: dict[str, Any], z: Any, se: Any, df: Any) -> Family:
        if not isinstance(z, cls):
            raise ValueError(f"this fit is of {cls.__name__} counts, so new units must be {cls.__name__} counts too")
        if se is not None or df is not None:
            raise ValueError(f"{cls.__name__} counts take neither se nor df")
        rows = copy.copy(z)
        if not rows.has_own_reference:
            rows.reference, rows.reference_error = settings["reference"], settings["reference_error"]
        return rows

    @classmethod
    def no_rows(cls, settings: dict[str, Any]) -> Family:
        return cls([], [], reference=settings["reference"])  # type: ignore[call-arg]

    def special_units(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        missing = np.isnan(self._margins()[0] + self.size)
        return missing, np.zeros(missing.size, bool), (self.size == 0) & ~missing

    def observations(self, estimates: Floats | None = None) -> Floats:
        return self._margins()[0] if estimates is None else estimates * self.size * (1 + 1e-12)

    def found_selection(self, used: np.ndarray, strictly: bool = False) -> dict[str, Any] | None:
        counts = self.observations()[used]
        least = int(counts.min())
        # A floor shows only if the counts go on from it.
        if not 0 < least <= MOST_LEAST or np.unique(counts[counts < 2 * least + 9]).size < 3:
            return None
        values = np.arange(least + 5 * np.sqrt(least) + 5)
        histogram = np.bincount(counts[counts <= values[-1]].astype(int), minlength=values.size).astype(float)
        evidence = step_evidence(histogram, self.take(used)._shapes(values[:, None]), values < least)
        return {"least": least} if evidence >= ENOUGH else None

    def selected(self, selection: Selection | None, used: np.ndarray, strictly: bool = False) -> Self:
        if selection is not None:
            raise ValueError("a Selection is for estimates; give counts their `least` instead")
        found = None if self.selection else self.found_selection(used)
        return self if found is None else self._same_rows_with(selection=found)

    def window(self) -> Window | None:
        if self.selection is None:
            return None
        return Window(np.full(len(self), -np.inf), np.full(len(self), float(self.selection["least"])), 0.0)

    def with_unseen(self, support: Support) -> Support:
        return min(support[0], float(np.log(_UNSEEN_EVENTS / np.median(self.size)))), support[1]

    def precision(self) -> Floats:
        return np.log(self.size + 1e-300)

    def worth(self, weight: Floats) -> float:
        """The stand-in's variance is at most 2, where that of a count with mean m is 1/m. Rare events say less."""
        rarest = min(np.average(margin, weights=weight) for margin in self._margins())
        return float(np.clip(2 * rarest, 0.0, 1.0) ** 2)

    def cover(self, support: Support) -> Support:
        low, high = self.mode_range()
        return min(support[0], low), max(support[1], high)

    def off_the_limits(self, prior: Mixture) -> Mixture:
        """Units without an event leave their common rate as uncertain as half an event would (Jeffreys' prior)."""
        atoms, scales = prior.atoms.copy(), prior.scales.copy()
        for margin, end, inwards in zip(self._margins(), self.mode_range(), (1, -1), strict=True):
            at_end = (np.abs(prior.atoms - end) < 1) & (margin == 0).any()
            share = max(prior.weights[at_end].sum(), 1 / len(self))
            atoms[at_end], scales[at_end] = end + inwards * np.log(0.5 / (LIMIT_EVENTS * share)), np.sqrt(2)
        return Mixture(atoms, prior.weights, scales, self.shape)

    def closed(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """No atom lies at a limit itself, but a unit without events may."""
        (least, most), (events, failures) = self.shape.limits, self._margins()
        at_least = (events == 0) & (lower < _NEAR_LIMIT * np.maximum(upper, self.reference))
        at_most = (failures == 0) & (1 - upper < _NEAR_LIMIT * (1 - np.minimum(lower, self.reference)))
        return np.where(at_least, least, lower.clip(least, most)), np.where(at_most, most, upper.clip(least, most))

    @abstractmethod
    def _shapes(self, counts: Floats) -> Floats:
        """The chances of a column of `counts`, with a column for each kind of unit that these might be."""

    def _set_least(self, argument: str, least: int) -> None:
        if check_count("least", least, 0) > MOST_LEAST:
            raise ValueError(f"least may be at most {MOST_LEAST}, not {least}")
        counts = self.observations()
        refuse(argument, counts, (counts < least) & (self.size > 0), f"`least` says that none under {least} was kept")
        self.selection = {"least": least} if least else None

    def _set_reference(self, given: float | None) -> None:
        """By default the pooled rate, kept half an event inside its range."""
        least, most = self.shape.limits
        if given is not None:
            if not least < given < most:
                raise ValueError(f"reference must lie strictly between {least:g} and {most:g}, not {given!r}")
            self.reference, self.has_own_reference = float(given), True
            return
        known = ~self.special_units()[0]
        events, failures = (max(margin[known].sum(), 0.5) for margin in self._margins())
        self.reference = float(
            events / (self.size[known].sum() or 1.0) if np.isinf(most) else events / (events + failures)
        )
        self.reference_error = float(np.sqrt(1 / events + 1 / failures))

    def _kinds_by_trend(self) -> Ints:
        """The stand-in loses sight of small counts once a trend has moved it."""
        events, failures = (np.minimum(margin, 3).astype(int) for margin in self._margins())
        return 16 * np.round(10 * np.log(self.stretch)).astype(int) + 4 * events + failures


def check_counts(argument: str, counts: Floats) -> None:
    refuse(argument, counts, counts < 0, "a count cannot be negative")
    refuse(argument, counts, counts > _LARGEST_COUNT, f"the limit is {_LARGEST_COUNT:g}")
    refuse(argument, counts, np.floor(counts) < counts, "a count must be a whole number")


def log_shortfall(counts: Floats, drop: Floats | float) -> Floats:
    """How far the log of an expected count can fall below that of a count, before its log-likelihood drops so much."""
    ratio = drop / np.maximum(counts, 1e-300)
    return np.sqrt(2 * ratio) + ratio


def unless_all(values: Floats, usual: float) -> Floats | None:
    """None if all are `usual`. Kernels are compiled apart for that case, and do an atom's own arithmetic only once."""
    return None if (values == usual).all() else values.copy()


@helper
def own_or(values: Floats | None, unit: int, usual: float) -> float:
    if values is None:
        return usual
    return values[unit]


@helper
def concentration(scale: float) -> float:
    """1 / τ², within the range of the special functions."""
    variance = scale * scale + 1e-12
    return 1.0 / variance if variance < 1.0 / LEAST_SHAPE else LEAST_SHAPE
