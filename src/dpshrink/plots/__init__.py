"""Plots of a `Fit`. Each but `overview` draws on the axes given, or on new ones, and returns them."""

from dpshrink.plots.overview import overview
from dpshrink.plots.population import marginal, prior, trend
from dpshrink.plots.units import extremes, funnel, intervals, shrinkage

__all__ = ["extremes", "funnel", "intervals", "marginal", "overview", "prior", "shrinkage", "trend"]
