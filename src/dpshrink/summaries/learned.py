"""All that an estimator learned from its data, and all that new units need."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dpshrink.families.data import Form
from dpshrink.families.family import Family
from dpshrink.priors.mixture import Deferred, Draws
from dpshrink.summaries.calibration import Resolution
from dpshrink.summaries.components import condensed

if TYPE_CHECKING:
    from dpshrink.trend.model import Trend

_OUT_OF_REACH = 2.0  # a drop in log-likelihood: two se
_RUNG_RATIO, _RUNG_WIDTH = 2.0, 0.5  # derived: each rung's sd, as a share of its distance, lets it meet the next
_FIRST_RUNG = 0.1  # units' worth of weight; about what the Dirichlet process leaves for new atoms on each side


@dataclass(frozen=True)
class Learned:
    estimate: Draws | Deferred  # the draws of G that give the means
    resolution: Resolution | None = None
    doubt: Draws | Deferred | None = None  # those that give sds, intervals and signs, if they are others
    trend: "Trend | None" = None
    # A few draws that give the fitted units nearly the means that all do. New units have no use for them.
    few: Draws | None = field(default=None, kw_only=True, metadata={"saved": False})
    # Only where the rows that it was learned from are gone:
    form: Form | None = None
    bands: Draws | None = None  # a few draws of the distribution of their values

    @cached_property
    def for_means(self) -> Draws:
        return _resolved(self.estimate)

    @cached_property
    def for_uncertainty(self) -> Draws:
        return self.for_means if self.doubt is None else _resolved(self.doubt)

    @property
    def for_units(self) -> Draws:
        """Those that each unit's sd, signs and interval come from."""
        return self.few or self.for_uncertainty

    @property
    def for_bands(self) -> Draws:
        return self.bands or self.for_uncertainty

    def for_new_units(self, form: Form, bands: Draws) -> "Learned":
        """A new unit's prior is the average of the draws (Proposition 3.2)."""
        doubt = None if self.doubt is None else condensed(self.for_uncertainty, self.resolution)
        estimate = self.for_means if len(self.for_means) == 1 else condensed(self.for_means, self.resolution)
        return replace(self, estimate=estimate, doubt=doubt, few=None, form=form, bands=bands)

    def reaching(self, family: Family) -> "Learned":
        """For new units beyond the atoms: with a ladder of ever wider and lighter atoms that leads out to them.

        The fitted units say nothing of what lies out there, so such a unit keeps about its own estimate and se.
        """
        if self.form is None or self.resolution is None or not len(family):
            return self
        draws, (low, high) = self.for_means, family.reach(_OUT_OF_REACH)
        bulk = draws.atoms[draws.weights >= min(_FIRST_RUNG / self.resolution.units, draws.weights.max())]
        first, ladders = self.resolution.typical_se, []
        for edge, side, gap in ((bulk.min(), -1, bulk.min() - high.min()), (bulk.max(), 1, low.max() - bulk.max())):
            rungs = _RUNG_RATIO ** np.arange(np.log(max(gap / first, 1.0)) / np.log(_RUNG_RATIO) + (gap > 0))
            scales = np.minimum(_RUNG_WIDTH * _RUNG_RATIO * first * rungs, family.largest_scale)
            ladders.append(
                [edge + side * _RUNG_RATIO * first * rungs, _FIRST_RUNG / self.resolution.units / rungs**2, scales]
            )
        ladder = np.hstack(ladders)
        if not ladder.size:
            return self
        doubt = None if self.doubt is None else self.for_uncertainty.plus(*ladder)
        return replace(self, estimate=draws.plus(*ladder), doubt=doubt)


def _resolved(source: Draws | Deferred) -> Draws:
    return source if isinstance(source, Draws) else source.draws()
