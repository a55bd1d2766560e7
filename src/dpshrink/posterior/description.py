"""A fitted trend in plain words."""

from dpshrink.posterior.fit import Fit
from dpshrink.trend.describe import sentences


def describe_trend(fit: Fit) -> list[str]:
    """A sentence for each variable that the prior follows, which compares its low and high values."""
    return [] if fit.learned is None else sentences(fit.learned, fit.data.rows)
