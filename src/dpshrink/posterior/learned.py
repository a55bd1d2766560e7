"""All that an estimator learned from its data, and all that new units need."""

from dataclasses import dataclass, replace
from functools import cached_property

from dpshrink.families.data import Form
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.components import condensed
from dpshrink.posterior.resolution import Resolution
from dpshrink.priors.mixture import Deferred, Draws
from dpshrink.priors.trend import Trend


@dataclass(frozen=True)
class Learned:
    estimate: Draws | Deferred  # the draws of G that give the means
    resolution: Resolution | None = None
    doubt: Draws | Deferred | None = None  # those that give sds, intervals and signs, if they are others
    trend: Trend | None = None
    # Only where the rows that it was learned from are gone:
    form: Form | None = None
    bands: Draws | None = None  # a few draws of G, since the others have been averaged
    strata: Floats | None = None  # how the trend placed those rows

    @cached_property
    def for_means(self) -> Draws:
        return _resolved(self.estimate)

    @cached_property
    def for_uncertainty(self) -> Draws:
        return self.for_means if self.doubt is None else _resolved(self.doubt)

    @property
    def for_bands(self) -> Draws:
        return self.bands or self.for_uncertainty

    def for_new_units(self, form: Form, strata: Floats, band_atoms: int) -> "Learned":
        """A new unit's prior is the average of the draws (Proposition 3.2)."""
        draws = self.for_uncertainty
        bands = draws.thinned(max(draws.count_within(band_atoms), 1))
        doubt = None if self.doubt is None else condensed(draws, self.resolution)
        estimate = self.for_means if len(self.for_means) == 1 else condensed(self.for_means, self.resolution)
        return replace(
            self, estimate=estimate, doubt=doubt, form=form, strata=strata, bands=bands if len(bands) > 1 else None
        )


def _resolved(source: Draws | Deferred) -> Draws:
    return source if isinstance(source, Draws) else source.draws()
