"""Estimates whose standard errors were already moderated, as by limma: (z − μ) / se is t on df degrees of freedom.

That is an estimated se whose σ has a flat prior in log σ, so there is nothing to learn about the noise.
"""

from typing import Self

import numpy as np

from dpshrink.families.family import LearnPrior
from dpshrink.families.noise import MOST_PARTS, NoisePrior
from dpshrink.families.normal import Normal
from dpshrink.families.selection import Selection
from dpshrink.families.student import Student
from dpshrink.numerics.jit import Floats

_LOG_SIGMA = np.arange(-2.5, 8.0, 0.02)  # over the se; derived: holds and resolves log σ for df from 1 to 500
_LIGHT_TAILS, _FEW_PARTS = 40.0, 3  # derived: from this many df, so many parts match the t out to its 1e-4 tail


class Moderated(Student):
    name = "moderated"

    def prepared(self, used: np.ndarray, learn: LearnPrior, rng: np.random.Generator) -> Self:
        parts = _FEW_PARTS if self.df[used].min() >= _LIGHT_TAILS else MOST_PARTS
        # With a range of one point, every unit's rule is in units of its own se.
        return self.with_noise(NoisePrior(_LOG_SIGMA, np.zeros(_LOG_SIGMA.size), np.zeros(2), parts, 0.0, 1.0))

    def selected(self, selection: Selection | None, used: np.ndarray, strictly: bool = False) -> Self:
        return Normal.selected(self, selection, used, strictly)

    def special_units(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        missing, _, uninformative = super().special_units()
        return missing, Normal.special_units(self)[1] & ~missing, uninformative

    def stand_in(self) -> tuple[Floats, Floats]:
        return self.z, self.se / self.stretch

    def _positive_se(self) -> Floats:
        return self.se

    def _has_vague_units(self) -> bool:
        return False
