"""The posteriors of units that share one prior, at a cost that suits their number."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from dpshrink.families.family import Family
from dpshrink.numerics.jit import Floats
from dpshrink.priors.mixture import Draws
from dpshrink.summaries.components import condensed
from dpshrink.summaries.conditional import condition
from dpshrink.summaries.learned import Learned
from dpshrink.summaries.shortcuts import Shortcuts

_TAIL_ATOMS, _TAIL_DRAWS = 1200, 128  # tails and quantiles use about this many atoms, from no fewer draws
_SAMPLED_AT_ONCE, _LEAST_SAMPLE_COST = 500_000, 100  # in values, to bound the memory; a draw of G takes some too
_TINY = 1e-250  # the least chance that is told from 0
# What interpolation may add: to a mean and to an interval's end, in se; to the root of a log chance; to a log evidence.
_MOMENT_ERROR, _END_ERROR, _DEPTH_ERROR, _EVIDENCE_ERROR = 3e-3, 0.01, 5e-3, 2e-3
_EXACT = 1e-6  # the same, where the prior is known and nothing else is in error
_FEW_DRAWS, _ROUGH_END_ERROR = 10, 0.03  # measured: from 8 draws, an end varies by 0.07 se between seeds anyway


class UnitSummaries:
    """Each summary has a column for each unit."""

    def __init__(self, family: Family, learned: Learned) -> None:
        self.family, self.learned = family, learned.reaching(family)
        self._shortcuts = Shortcuts(family, learned.resolution)

    @cached_property
    def mean(self) -> Floats:
        return (self.moments if self.learned.doubt is None else self._moments(self.learned.for_means))[0]

    @cached_property
    def moments(self) -> Floats:
        """The mean and the sd, under the draws that stand for the doubt about G."""
        return self._moments(self.learned.for_units)

    @cached_property
    def log_evidence(self) -> Floats:
        """The log of the marginal likelihood, below the unit's peak."""

        def compute(family: Family, draws: Draws, _: object) -> Floats:
            return condition(family, draws, None).log_evidence

        average = condensed(self.learned.for_means, self.learned.resolution)
        return self._shortcuts.each_unit(compute, average, lambda z, se: _EVIDENCE_ERROR)[0]

    def signs(self, null: Floats | float, hidden: bool = True) -> Floats:
        """The chances of lying below the null, too near it to tell, and above it. Atoms may hold `hidden` nulls."""
        draws, resolution = self._fewer, self.learned.resolution
        if hidden and resolution is not None:
            draws = resolution.with_hidden_nulls(draws, self.family.null)
        return self._chances(draws, null, is_null=True)

    def tails(self, threshold: Floats | float) -> Floats:
        """The chances of lying below, at and above `threshold`."""
        return self._chances(self._fewer, threshold, is_null=False)

    def quantiles(self, levels: Sequence[float]) -> Floats:
        def compute(family: Family, draws: Draws, _: object) -> Floats:
            return condition(family, draws, self.learned.resolution, levels=levels).quantiles

        return self._shortcuts.each_unit(compute, self._fewer, self._end_tolerance)

    def own_quantiles(self, levels: Floats) -> Floats:
        """Of each unit, at a level of its own."""

        def compute(family: Family, draws: Draws, levels: Floats | float) -> Floats:
            return condition(family, draws, self.learned.resolution, levels=[levels]).quantiles

        return self._shortcuts.each_unit(compute, self._fewer, self._end_tolerance, levels)[0]

    def samples(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Batches of joint draws, in rows. All the units of a row share a draw of G."""
        step = max(_SAMPLED_AT_ONCE // max(len(self.family), _LEAST_SAMPLE_COST), 1)
        for start in range(0, count, step):
            yield draw_values(self.family, self.learned, min(step, count - start), rng)[0]

    def prior_samples(self, count: int, rng: np.random.Generator) -> Floats:
        """(count, units) values of new units like these."""
        prior = self.learned.for_means.pooled()
        return prior.shape.draw(rng, *prior.shape.moments(*prior.pick((count, len(self.family)), rng)))

    def population(self) -> Draws:
        """Draws of the distribution of the values of all the fitted units."""
        return self.learned.for_bands

    def _chances(self, draws: Draws, threshold: Floats | float, is_null: bool) -> Floats:
        def depths(family: Family, draws: Draws, thresholds: Floats | float) -> Floats:
            """Nearly straight in z, so that interpolation keeps the digits of small tails.

            Alone, the middle chance would fall too steeply. It is padded by about the lesser of the others.
            """
            below, at, above = condition(family, draws, self.learned.resolution, thresholds, is_null).tails
            return np.sqrt(1 - np.log(np.array([below, at + below * above, above]) + _TINY))

        chances = np.exp(1 - self._shortcuts.each_unit(depths, draws, lambda z, se: _DEPTH_ERROR, threshold) ** 2)
        chances[1] -= chances[0] * chances[2] * (1 + 1e-9)
        chances[chances < 2 * _TINY] = 0.0
        return chances / chances.sum(axis=0)

    def _moments(self, draws: Draws) -> Floats:
        def compute(family: Family, draws: Draws, _: object) -> Floats:
            return condition(family, draws, self.learned.resolution).moments

        accuracy = _MOMENT_ERROR if len(draws) > 1 else _EXACT
        return self._shortcuts.each_unit(compute, draws, self._in_se(accuracy), exact=True)

    @cached_property
    def _fewer(self) -> Draws:
        draws = self.learned.for_units
        return draws.thinned(max(_TAIL_DRAWS, draws.count_within(_TAIL_ATOMS)))

    @property
    def _end_tolerance(self) -> Callable[[Floats, Floats], Floats]:
        if self.learned.resolution is None:
            return self._in_se(_EXACT)
        return self._in_se(_ROUGH_END_ERROR if 1 < len(self.learned.for_units) < _FEW_DRAWS else _END_ERROR)

    def _in_se(self, accuracy: float) -> Callable[[Floats, Floats], Floats]:
        resolution, shape = self.learned.resolution, self.family.shape
        limit = np.ptp(self.learned.for_means.atoms) + self.learned.for_means.scales.max()
        limit = limit if resolution is None else resolution.typical_se
        return lambda z, se: accuracy * np.minimum(se, limit) * shape.slope(shape.unlink(z))


def draw_values(family: Family, learned: Learned, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Joint draws of the units' values, in rows, and their log evidence under those draws of G."""
    draws = learned.for_uncertainty.take(rng.integers(len(learned.for_uncertainty), size=count))
    answers = condition(family, draws, learned.resolution, uniform=rng.random((count, len(family))))
    return draws.shape.draw(rng, *np.split(answers.picked, 2)), answers.log_evidence[0]
