"""What the learned prior implies for every row, at a cost that suits the number of rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from dpshrink.families.data import Data
from dpshrink.families.family import Family
from dpshrink.numerics.cells import Cells
from dpshrink.numerics.jit import Floats
from dpshrink.numerics.tabulate import cells_for, tabulate
from dpshrink.posterior.conditional import condition
from dpshrink.posterior.learned import Learned
from dpshrink.priors.mixture import Draws

_DIRECT_WORK = 500_000  # units × atoms; below this, interpolation costs more than it saves
_TAIL_ATOMS, _TAIL_DRAWS = 2500, 200  # tails and quantiles use about this many atoms, from no fewer draws
_TINY = 1e-250


class Summaries:
    """Each summary has a column for every row: NaN where it is missing."""

    def __init__(self, data: Data, learned: Learned) -> None:
        self.data, self.learned = data, learned

    @cached_property
    def mean(self) -> Floats:
        if self.learned.doubt is None:
            return self._moments_with_doubt[0]
        return self._moments(self.learned.for_means)[0]

    @property
    def sd(self) -> Floats:
        return self._moments_with_doubt[1]

    @cached_property
    def signs(self) -> Floats:
        """The chances of lying below the reference, too near it to tell, and above it."""
        return self.tails(self.data.rows.reference, is_null=True)

    def tails(self, threshold: float, is_null: bool = False) -> Floats:
        """The chances of lying below, at and above `threshold`."""
        draws, resolution = self._fewer, self.learned.resolution
        if is_null and resolution is not None:
            draws = resolution.with_hidden_nulls(draws, self._family.null)

        def depths(family: Family) -> Floats:  # nearly straight in z, so that small tails keep their digits
            chances = condition(family, draws, resolution, threshold, is_null).tails
            return np.sqrt(1 - np.log(chances + _TINY))

        chances = np.exp(1 - self._each_unit(depths, draws, lambda se: np.full(se.size, 3e-3)) ** 2)
        chances[chances < 2 * _TINY] = 0.0
        chances /= chances.sum(axis=0)
        return self._each_row(chances, lambda z: np.array([z < threshold, z == threshold, z > threshold]))

    def quantiles(self, levels: Sequence[float]) -> Floats:
        def compute(family: Family) -> Floats:
            return condition(family, self._fewer, self.learned.resolution, levels=levels).quantiles

        accuracy = 1e-6 if self.learned.resolution is None else 0.01
        return self._each_row(self._each_unit(compute, self._fewer, self._in_se(accuracy)), lambda z: z)

    def samples(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Joint draws: all the rows of one share a draw of G."""
        draws, family = self.learned.for_uncertainty, self._family
        for index in rng.integers(len(draws), size=count):
            one = Draws.of(draws[index])
            picked = condition(family, one, self.learned.resolution, uniform=rng.random(len(family))).picked
            yield self._each_row(draws.shape.draw(rng, *picked)[None], lambda z: z)[0]

    @cached_property
    def _moments_with_doubt(self) -> Floats:
        return self._moments(self.learned.for_uncertainty)

    def _moments(self, draws: Draws) -> Floats:
        def compute(family: Family) -> Floats:
            return condition(family, draws, self.learned.resolution).moments

        # Interpolation adds at most 0.01 to the summed squared error, and nothing visible to a single prior.
        accuracy = min(1e-3, 0.1 / np.sqrt(len(self.data))) if len(draws) > 1 else 1e-6
        return self._each_row(self._each_unit(compute, draws, self._in_se(accuracy)), lambda z: np.array([z, 0 * z]))

    @cached_property
    def _fewer(self) -> Draws:
        draws = self.learned.for_uncertainty
        return draws.thinned(max(_TAIL_DRAWS, len(draws) * _TAIL_ATOMS // draws.atoms.size))

    @cached_property
    def _family(self) -> Family:
        """The rows that have a posterior to work out."""
        data = self.data
        if not data.uninformative.any():
            return data.family
        draws = self.learned.for_means
        centre = draws.pooled().mean
        spread = np.ptp(draws.atoms) + draws.scales.max() + abs(centre) or 1.0
        return data.rows.blanked(data.uninformative, centre, spread).take(data.used | data.uninformative)

    @cached_property
    def _cells(self) -> Cells:
        return cells_for(*self._family.stand_in())

    def _in_se(self, accuracy: float) -> Callable[[Floats], Floats]:
        resolution = self.learned.resolution
        limit = self.learned.for_means.pooled().sd if resolution is None else resolution.typical_se
        return lambda se: accuracy * np.minimum(se, limit)

    def _each_unit(
        self, compute: Callable[[Family], Floats], draws: Draws, tolerance: Callable[[Floats], Floats]
    ) -> Floats:
        family = self._family
        if draws.atoms.size * len(family) <= _DIRECT_WORK:
            return compute(family)
        return tabulate(lambda z, se: compute(family.at(z, se)), *family.stand_in(), self._cells, tolerance)

    def _each_row(self, by_unit: Floats, of_exact: Callable[[Floats], Floats]) -> Floats:
        data = self.data
        if by_unit.shape[1] == len(data):
            return by_unit
        result = np.full((len(by_unit), len(data)), np.nan)
        result[:, data.used | data.uninformative] = by_unit
        result[:, data.exact] = of_exact(data.rows.estimates()[0][data.exact])
        return result
