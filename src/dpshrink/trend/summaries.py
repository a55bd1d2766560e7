"""The posteriors of units under a trend.

Placed by the trend, the units that are not null share G, and the plain summaries apply. These are moved back, widened
by the trend's error, and mixed with the null.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from dpshrink.families.evaluate import evaluate
from dpshrink.families.family import Family
from dpshrink.numerics.jit import Floats
from dpshrink.priors.mixture import Draws
from dpshrink.priors.variables import PRECISION
from dpshrink.summaries.calibration import MOST_SIGNAL
from dpshrink.summaries.components import condensed
from dpshrink.summaries.learned import Learned
from dpshrink.summaries.units import UnitSummaries, draw_values
from dpshrink.trend.error import inflated_tails, inflated_values, inflation
from dpshrink.trend.model import Variables, logistic
from dpshrink.trend.population import population_draws

_NULL_PLACES = 200  # hidden nulls are worked out for this many places of the null under G, and interpolated
_LEAST_LEVEL = 1e-6  # of a quantile that is asked of the plain summaries


class TrendSummaries:
    """It offers what `UnitSummaries` does. The *slab* is a unit's posterior given that it is not null."""

    def __init__(self, family: Family, covariates: Variables, learned: Learned) -> None:
        assert learned.trend is not None
        self.family, self.learned, self._trend = family, learned, learned.trend
        self._variables = {**covariates, PRECISION: family.precision()}
        self._placement, self._variances = self._trend.place(self._variables, len(family))
        placed, self._shift, self._factor = family.placed(self._placement.location, self._placement.scale)
        self._slab = UnitSummaries(placed, learned)
        # The value of a null: the reference that the trend was fitted with.
        self._null = learned.form.settings.get("reference", 0.0) if learned.form else family.reference

    @cached_property
    def mean(self) -> Floats:
        slab = self._shift + self._factor * self._slab.mean
        return slab + self.null_chance * (self._null - slab)

    @cached_property
    def moments(self) -> Floats:
        mean, sd, chance = self._slab_mean, self._slab_sd * self._inflation, self.null_chance
        variance = (1 - chance) * (sd**2 + chance * (mean - self._null) ** 2) + chance * self._null_sd**2
        return np.array([mean + chance * (self._null - mean), np.sqrt(variance)])

    def signs(self, null: float) -> Floats:
        has_own_nulls = self._placement.log_odds is None and not self._trend.moves(self.family.null)
        chances = self._with_error(self._slab.signs(self._unplaced(null), hidden=has_own_nulls))
        if self._placement.log_odds is None:
            return chances
        share = self._placement.null_share
        hidden = self._hidden_share()
        # Hidden nulls add to the odds of the nulls, and leave the slab.
        more = np.log1p(hidden * (1 - share) / (share + 1e-300)) - np.log1p(-hidden)
        return self._with_null(chances, null, logistic(self._null_log_odds + more))

    def tails(self, threshold: float) -> Floats:
        chances = self._with_error(self._slab.tails(self._unplaced(threshold)))
        return self._with_null(chances, threshold, self.null_chance)

    def quantiles(self, levels: Sequence[float]) -> Floats:
        if self._placement.log_odds is None:
            return self._slab_values(self._slab.quantiles(levels))
        return np.array([self._quantile_with_null(level) for level in levels])

    def samples(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Joint draws, in batches of one row. All its units share a draw of G, and one of the trend."""
        shape, size = self.family.shape, len(self.family)
        for placement in islice(self._trend.draws(self._variables, size, rng), count):
            placed, shift, factor = self.family.placed(placement.location, placement.scale)
            (values,), log_evidence = draw_values(placed, self._slab.learned, 1, rng)
            values = shift + factor * values
            if placement.log_odds is not None:
                is_null = rng.random(size) < logistic(placement.log_odds + self._null_log_likelihood - log_evidence)
                values[is_null] = shape.draw(rng, np.full(is_null.sum(), self._null), self._null_sd[is_null] ** 2)
            yield values[None]

    def prior_samples(self, count: int, rng: np.random.Generator) -> Floats:
        prior, placement = self.learned.for_means.pooled(), self._placement
        atoms, scales = prior.pick((count, len(self.family)), rng)
        moments = prior.shape.moments(placement.location + placement.scale * atoms, placement.scale * scales)
        return np.where(rng.random(atoms.shape) < placement.null_share, self._null, prior.shape.draw(rng, *moments))

    def population(self) -> Draws:
        return population_draws(self.learned, self._variables, len(self.family), self.family.null)

    @cached_property
    def _null_log_likelihood(self) -> Floats:
        null = self.family.shape.link(np.full(len(self.family), self._null))
        return evaluate(self.family.units(), null)[0]

    @cached_property
    def _null_log_odds(self) -> Floats:
        assert self._placement.log_odds is not None
        return self._placement.log_odds + self._null_log_likelihood - self._slab.log_evidence

    @cached_property
    def null_chance(self) -> Floats:
        """Given the unit's own observation."""
        return np.zeros(len(self.family)) if self._placement.log_odds is None else logistic(self._null_log_odds)

    @cached_property
    def _null_sd(self) -> Floats:
        """The null is blurred like any other point."""
        resolution, se = self.learned.resolution, self.family.stand_in()[1]
        if resolution is None or resolution.calibration is None:
            return np.zeros(se.size)
        width = resolution.calibration.blur * resolution.by_unit(se / self._placement.scale) * self._placement.scale
        return np.minimum(width, se) * self.family.shape.slope(np.asarray(self._null))

    def _hidden_share(self) -> Floats:
        """Of each unit's slab, as for one common prior: the more of it is signal, the more it may hide."""
        resolution, placement = self.learned.resolution, self._placement
        assert resolution is not None
        prior = condensed(self.learned.for_means, resolution)
        nulls = (self.family.null - placement.location) / placement.scale
        places = np.unique(np.sort(nulls)[np.linspace(0, nulls.size - 1, _NULL_PLACES).astype(int)])
        offsets = prior.atoms - places[:, None]
        hidden = np.interp(nulls, places, resolution.hidden_shares(offsets, prior.scales) @ prior.weights)
        signal = np.interp(nulls, places, ~resolution.is_null(offsets, prior.scales) @ prior.weights)
        return hidden * np.minimum(signal * (1 - placement.null_share), MOST_SIGNAL)

    def _quantile_with_null(self, level: float) -> Floats:
        """With the null as a point, the level falls in the slab on one side of it, or in its jump."""
        from scipy.special import ndtri

        chance, below = self.null_chance, self._below_null
        in_slab = (level < below) | (level > below + chance)
        slab_level = (level - chance * (level > below)) / np.maximum(1 - chance, _LEAST_LEVEL)
        slab = self._slab_values(self._slab.own_quantiles(slab_level.clip(_LEAST_LEVEL, 1 - _LEAST_LEVEL)))
        ends = np.where(in_slab, slab, self._null)
        # Where the blurred null alone puts the wanted tail further out, the end moves there.
        side, tail = (-1, level) if level < 0.5 else (1, 1 - level)
        reach = -self._null_sd * ndtri((tail / np.maximum(chance, tail)).clip(_LEAST_LEVEL, 1 - _LEAST_LEVEL))
        return np.where((chance > 2 * tail) & (side * (ends - self._null) < reach), self._null + side * reach, ends)

    @cached_property
    def _below_null(self) -> Floats:
        return self.tails(self._null)[0]

    def _with_null(self, chances: Floats, threshold: float, null_chance: Floats) -> Floats:
        side = np.array([self._null < threshold, self._null == threshold, self._null > threshold])
        return (1 - null_chance) * chances + null_chance * side[:, None]

    def _with_error(self, chances: Floats) -> Floats:
        return inflated_tails(chances, self._inflation) if self._trend.moves(self.family.null) else chances

    def _unplaced(self, value: float) -> Floats | float:
        return (value - self._shift) / self._factor

    def _slab_values(self, placed: Floats) -> Floats:
        return inflated_values(self.family.shape, self._slab_mean, self._shift + self._factor * placed, self._inflation)

    @cached_property
    def _slab_mean(self) -> Floats:
        return self._shift + self._factor * self._slab.moments[0]

    @cached_property
    def _slab_sd(self) -> Floats:
        return self._factor * self._slab.moments[1]

    @cached_property
    def _inflation(self) -> Floats:
        shape, mean = self.family.shape, self._slab_mean
        offset = shape.link(mean) - self._trend.pivot - self._placement.shift
        return inflation(offset, self._slab_sd / shape.slope(mean), self.family.stand_in()[1], self._variances)
