"""A category with many levels. Each has an effect from N(0, v), and is fitted apart from the others.

A unit's score g and information h at the effect e make it an observation e + g / h of its level's effect, with
precision h. While the rest of the model is fitted, each unit gets the effect that the *other* units of its level give.
Otherwise small levels would fit their own noise, and G would come out too narrow.
"""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from dpshrink.numerics.jit import Floats
from dpshrink.priors.variables import Categories, Variable, positions_in
from dpshrink.trend.blocks import diagonal_evidence


@dataclass(frozen=True)
class Levels:
    """The posterior of each level's effect, and last that of a new level."""

    name: str
    levels: tuple[str, ...]
    effects: Floats
    variances: Floats

    def positions(self, values: Variable) -> np.ndarray:
        return positions_in(self.levels, values)

    def only(self, keep: np.ndarray) -> "Levels":
        return Levels(self.name, tuple(compress(self.levels, keep)), self.effects[keep], self.variances[keep])


class LevelFit(NamedTuple):
    category: Categories
    information: Floats  # h, by unit
    pull: Floats  # h × the observation, by unit
    variance: float  # v

    @classmethod
    def of(cls, category: Categories, information: Floats, pull: Floats) -> Self:
        """With the v of highest evidence."""
        fit = cls(category, information, pull, 0.0)
        return fit._replace(variance=diagonal_evidence(fit._summed(information), fit._summed(pull))[1])

    def evidence(self, scores: Floats) -> float:
        """The log Bayes factor against no effects. A wild score would pass for one, so its square counts too."""
        return diagonal_evidence(self._summed(self.information + scores**2) / 2, self._summed(self.pull))[0]

    def from_others(self) -> tuple[Floats, Floats]:
        """The mean and variance of each unit's effect, given only the other units."""
        codes = self.category.codes
        variance = 1 / (1 / self.variance + (self._summed(self.information)[codes] - self.information).clip(0))
        return variance * (self._summed(self.pull)[codes] - self.pull), variance

    def posterior(self, name: str, unit: float) -> Levels:
        """With effects in multiples of `unit`."""
        seen = np.flatnonzero(np.bincount(self.category.codes))
        variances = 1 / (1 / self.variance + np.append(self._summed(self.information)[seen], 0))
        effects = variances * np.append(self._summed(self.pull)[seen], 0)
        return Levels(name, tuple(self.category.levels[at] for at in seen), unit * effects, unit**2 * variances)

    def _summed(self, by_unit: Floats) -> Floats:
        return np.bincount(self.category.codes, by_unit)  # type: ignore[return-value]
