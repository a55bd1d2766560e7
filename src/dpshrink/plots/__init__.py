"""Plots of a `Fit`. `overview` and `together` make a figure; the others draw on axes, given or new, and return them."""

from dpshrink.plots.outcomes import together
from dpshrink.plots.overview import overview
from dpshrink.plots.population import marginal, prior, trend
from dpshrink.plots.units import extremes, funnel, intervals, shrinkage

__all__ = ["extremes", "funnel", "intervals", "marginal", "overview", "prior", "shrinkage", "together", "trend"]
