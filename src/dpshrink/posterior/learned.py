"""All that an estimator learned from its data, and all that new units need."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from dpshrink.families.data import Form
from dpshrink.posterior.resolution import Resolution
from dpshrink.priors.mixture import Draws
from dpshrink.priors.trend import Trend


class Deferred(Protocol):
    """Plain data from which draws of G follow. They cost time, and many callers want only the means."""

    def draws(self) -> Draws: ...


@dataclass(frozen=True)
class Learned:
    estimate: Draws | Deferred  # the draws of G that give the means
    resolution: Resolution | None = None
    doubt: Draws | Deferred | None = None  # those that give sds, intervals and signs, if they are others
    trend: Trend | None = None
    form: Form | None = None  # where the fit no longer has the rows that it was learned from

    @cached_property
    def for_means(self) -> Draws:
        return _resolved(self.estimate)

    @cached_property
    def for_uncertainty(self) -> Draws:
        return self.for_means if self.doubt is None else _resolved(self.doubt)


def _resolved(source: Draws | Deferred) -> Draws:
    return source if isinstance(source, Draws) else source.draws()
