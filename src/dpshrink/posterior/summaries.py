"""What the learned prior implies for every row, at a cost that suits the number of rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from dpshrink.families.data import Data
from dpshrink.families.family import Family, Placed
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.conditional import condition
from dpshrink.posterior.learned import Learned
from dpshrink.posterior.shortcuts import Shortcuts
from dpshrink.posterior.trend_error import inflated_ends, inflated_tails, inflation
from dpshrink.priors.features import take
from dpshrink.priors.mixture import Draws
from dpshrink.priors.trend import PRECISION, Placement, Trend

_TAIL_ATOMS, _TAIL_DRAWS = 1200, 128  # tails and quantiles use about this many atoms, from no fewer draws
_TINY = 1e-250


def place(data: Data, family: Family, rows: np.ndarray, trend: Trend) -> tuple[Placed, Placement]:
    """Bring `family`, which holds these `rows` of the data, to the scale on which its units share G."""
    variables = {name: take(data.covariates[name], rows) for name in trend.names if name in data.covariates}
    placement = trend.place(variables | {PRECISION: family.precision()}, len(family))
    return family.placed(placement.location, placement.scale), placement


class Summaries:
    """Each summary has a column for every row: NaN where it is missing."""

    def __init__(self, data: Data, learned: Learned) -> None:
        self.data, self.learned = data, learned
        self._has_posterior = data.used | data.uninformative
        family = data.family
        if data.uninformative.any():
            draws = learned.for_means
            centre = draws.pooled().mean
            spread = np.ptp(draws.atoms) + draws.scales.max() + abs(centre) or 1.0
            family = data.rows.blanked(data.uninformative, centre, spread).take(self._has_posterior)
        self.placement, self._placed = None, Placed(family, 0.0, 1.0)
        if learned.trend is not None and len(family):
            self._placed, self.placement = place(data, family, self._has_posterior, learned.trend)
        self._shortcuts = Shortcuts(self._placed.family, learned.resolution)

    @cached_property
    def mean(self) -> Floats:
        moments = self._moments_with_doubt if self.learned.doubt is None else self._moments(self.learned.for_means)
        return self._each_row(self._restored(moments[:1]), lambda z: z)[0]

    @cached_property
    def sd(self) -> Floats:
        sd = self._moments_with_doubt[1:]
        if self.placement is not None:
            sd = sd * self._placed.factor * self._inflation
        return self._each_row(sd, lambda z: 0 * z)[0]

    @cached_property
    def signs(self) -> Floats:
        """The chances of lying below the reference, too near it to tell, and above it."""
        return self.tails(self.data.rows.reference, is_null=True)

    def tails(self, threshold: float, is_null: bool = False) -> Floats:
        """The chances of lying below, at and above `threshold`."""
        draws, resolution, trend = self._fewer, self.learned.resolution, self.learned.trend
        family, shift, factor = self._placed
        moves = (
            self.placement is not None
            and trend is not None
            and bool(trend.location.features or trend.pivot != family.null)
        )
        if is_null and resolution is not None and not moves:
            draws = resolution.with_hidden_nulls(draws, family.null)

        def depths(family: Family, draws: Draws, thresholds: Floats | float) -> Floats:
            """Nearly straight in z, so that interpolation keeps the digits of small tails.

            Alone, the middle chance would fall too steeply. It is padded by about the lesser of the others.
            """
            below, at, above = condition(family, draws, resolution, thresholds, is_null).tails
            return np.sqrt(1 - np.log(np.array([below, at + below * above, above]) + _TINY))

        depth = self._shortcuts.each_unit(depths, draws, lambda z, se: 5e-3, (threshold - shift) / factor)
        chances = np.exp(1 - depth**2)
        chances[1] -= chances[0] * chances[2] * (1 + 1e-9)
        chances[chances < 2 * _TINY] = 0.0
        chances /= chances.sum(axis=0)
        if moves:
            chances = inflated_tails(chances, self._inflation)
        return self._each_row(chances, lambda z: np.array([z < threshold, z == threshold, z > threshold]))

    def quantiles(self, levels: Sequence[float]) -> Floats:
        def compute(family: Family, draws: Draws, _: object) -> Floats:
            return condition(family, draws, self.learned.resolution, levels=levels).quantiles

        accuracy = 1e-6 if self.learned.resolution is None else 0.01
        ends = self._shortcuts.each_unit(compute, self._fewer, self._in_se(accuracy))
        return self._each_row(self._restored(self._with_trend_error(ends)), lambda z: z)

    def samples(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Joint draws: all the rows of one share a draw of G."""
        draws, family = self.learned.for_uncertainty, self._placed.family
        units = family.units()
        for index in rng.integers(len(draws), size=count):
            one, uniform = Draws.of(draws[index]), rng.random(len(family))
            picked = condition(family, one, self.learned.resolution, uniform=uniform, units=units).picked
            values = self._with_trend_error(draws.shape.draw(rng, *picked)[None])
            yield self._each_row(self._restored(values), lambda z: z)[0]

    @cached_property
    def _moments_with_doubt(self) -> Floats:
        return self._moments(self.learned.for_uncertainty)

    def _moments(self, draws: Draws) -> Floats:
        def compute(family: Family, draws: Draws, _: object) -> Floats:
            return condition(family, draws, self.learned.resolution).moments

        # Interpolation adds at most 0.01 to the summed squared error, and nothing visible to a single prior.
        accuracy = min(1e-3, 0.1 / np.sqrt(len(self.data) or 1)) if len(draws) > 1 else 1e-6
        return self._shortcuts.each_unit(compute, draws, self._in_se(accuracy), exact=True)

    @cached_property
    def _fewer(self) -> Draws:
        draws = self.learned.for_uncertainty
        return draws.thinned(max(_TAIL_DRAWS, draws.count_within(_TAIL_ATOMS)))

    @cached_property
    def _inflation(self) -> Floats:
        assert self.placement is not None and self.learned.trend is not None
        mean, sd = self._moments_with_doubt
        return inflation(self._placed.family, mean, sd, self.placement, self.learned.trend.pivot)

    def _with_trend_error(self, values: Floats) -> Floats:
        if self.placement is None:
            return values
        return inflated_ends(self._placed.family.shape, self._moments_with_doubt[0], values, self._inflation)

    def _restored(self, values: Floats) -> Floats:
        return values if self.placement is None else self._placed.shift + self._placed.factor * values

    def _in_se(self, accuracy: float) -> Callable[[Floats, Floats], Floats]:
        resolution, shape = self.learned.resolution, self._placed.family.shape
        limit = np.ptp(self.learned.for_means.atoms) + self.learned.for_means.scales.max()
        limit = limit if resolution is None else resolution.typical_se
        return lambda z, se: accuracy * np.minimum(se, limit) * shape.slope(shape.unlink(z))

    def _each_row(self, by_unit: Floats, of_exact: Callable[[Floats], Floats]) -> Floats:
        data = self.data
        if by_unit.shape[1] == len(data):
            return by_unit
        result = np.full((len(by_unit), len(data)), np.nan)
        result[:, self._has_posterior] = by_unit
        if data.exact.any():
            result[:, data.exact] = of_exact(data.rows.estimates()[0][data.exact])
        return result
