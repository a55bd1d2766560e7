"""Plots of a `Fit`. Each draws on the axes given, or on new ones, and returns them."""

from collections.abc import Callable, Mapping
from functools import wraps

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from dpshrink.numerics.jit import Floats
from dpshrink.plots.style import BLUE, COLUMN, GREY, PAGE, plain, styled
from dpshrink.posterior.fit import Fit

_MOST_POINTS = 20_000
_MOST_INTERVALS = 100


def _panel(draw: Callable[[Fit, Axes], None]) -> Callable[..., Axes]:
    @wraps(draw, assigned=("__name__", "__doc__", "__module__"))
    def plot(fit: Fit, ax: Axes | None = None) -> Axes:
        with styled():
            if ax is None:
                import matplotlib.pyplot as plt

                ax = plt.figure(figsize=(COLUMN, 2.6)).subplots()
            draw(fit, ax)
            ax.ticklabel_format(scilimits=(-2, 5))
            ax.locator_params(nbins=5)
        return ax

    return plot


@_panel
def shrinkage(fit: Fit, ax: Axes) -> None:
    """Raw against shrunken estimates, coloured by standard error. Of many units, the extremes and a sample."""
    z, se, mean = fit.data.z, fit.data.se, fit.mean[fit.data.used]
    shown = np.arange(z.size)
    if z.size > _MOST_POINTS:
        order = np.argsort(z)
        shown = np.unique(np.concatenate([order[:500], order[_evenly(z.size, _MOST_POINTS)], order[-500:]]))
    size, many = float(np.clip(300 / np.sqrt(shown.size), 2, 16)), shown.size > 2000
    if np.ptp(se) > 0:
        points = ax.scatter(z[shown], mean[shown], size, se[shown], norm=LogNorm(), linewidths=0, rasterized=many)
        ticks = np.geomspace(se.min(), se.max(), 4)
        ax.figure.colorbar(points, ax=ax, label="standard error", ticks=ticks, format="%.2g").minorticks_off()
    else:
        ax.scatter(z[shown], mean[shown], size, BLUE, linewidths=0, rasterized=many)
    ax.plot([z.min(), z.max()], [z.min(), z.max()], color=GREY, linestyle=":", zorder=0)
    ax.set(xlabel="raw estimate", ylabel="shrunken estimate", title="Shrinkage")


@_panel
def prior(fit: Fit, ax: Axes) -> None:
    """The fitted prior's distribution function, with a pointwise 95% band if the method has one."""
    low, high = _central_range(fit.mean[fit.data.used])
    margin = max(0.15 * (high - low), float(np.quantile(fit.data.se, 0.25)))
    grid = np.linspace(low - margin, high + margin, 600)
    curves = np.array([draw.cdf(grid) for draw in fit.prior_draws.thinned(400)])
    if len(curves) > 1:
        band = np.quantile(curves, [0.025, 0.975], axis=0)
        ax.fill_between(grid, band[0], band[1], color=BLUE, alpha=0.25, linewidth=0)
    ax.plot(grid, curves.mean(axis=0), color=BLUE)
    title = "Fitted prior, with 95% band" if len(curves) > 1 else "Fitted prior"
    ax.set(xlabel="true value", ylabel="share of units below", title=title)


@_panel
def intervals(fit: Fit, ax: Axes) -> None:
    """95% intervals in the order of the shrunken estimates, for up to 100 evenly spaced ranks."""
    units = np.flatnonzero(fit.data.used)
    ranks = _evenly(units.size, _MOST_INTERVALS)
    shown = units[np.argsort(fit.mean[units], kind="stable")[ranks]]
    lower, upper = fit.interval(units=shown)
    ax.vlines(ranks + 1, lower, upper, color=BLUE, alpha=0.45)
    ax.plot(ranks + 1, fit.mean[shown], ".", color=BLUE)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    some = f" ({ranks.size} of {units.size:,})" if ranks.size < units.size else ""
    ax.set(xlabel="rank", ylabel="shrunken estimate", title=f"95% intervals{some}")


@_panel
def marginal(fit: Fit, ax: Axes) -> None:
    """The density of the estimates that the fit implies, over their histogram."""
    z, se = fit.data.z, fit.data.se
    low, high = _central_range(z)
    margin = float(np.median(se)) * (2 if z.size < 100 else 0.5)
    edges = np.linspace(low - margin, high + margin, int(np.clip(2 * np.sqrt(z.size), 10, 80)) + 1)
    ax.stairs(np.histogram(z, edges)[0] / (z.size * np.diff(edges)), edges, fill=True, color="#CCCCCC")
    # Averaged over a bin's width, as the histogram is: precise units can make a spike narrower than that.
    grid, width = np.linspace(edges[0], edges[-1], 240), edges[1] - edges[0]
    errors, fitted = np.quantile(se, (np.arange(40) + 0.5) / 40)[:, None], fit.prior_draws.thinned(200).pooled()
    mass = fitted.cdf(grid + width / 2, errors) - fitted.cdf(grid - width / 2, errors)
    ax.plot(grid, mass.mean(axis=0) / width, color=BLUE)
    ax.set(xlabel="raw estimate", ylabel="density", title="Data and fitted marginal")


def overview(fits: Fit | Mapping[str, Fit]) -> Figure:
    """All four plots of one fit, or a row of them for each of several named fits."""
    panels = (shrinkage, prior, intervals, marginal)
    with styled():
        if isinstance(fits, Fit):
            figure = Figure(figsize=(PAGE, 5.2))
            for panel, ax in zip(panels, figure.subplots(2, 2).flat, strict=True):
                panel(fits, ax)
            return figure
        figure = Figure(figsize=(1.6 * PAGE, 2.5 * len(fits)))
        for row, (name, fit) in zip(figure.subfigures(len(fits), squeeze=False).flat, fits.items(), strict=True):
            row.suptitle(plain(name), fontweight="bold")
            for panel, ax in zip(panels, row.subplots(1, 4), strict=True):
                panel(fit, ax)
    return figure


def _evenly(size: int, most: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)


def _central_range(values: Floats) -> tuple[float, float]:
    """The range of `values`, without outliers that would squeeze the rest into a line."""
    low, high = np.quantile(values, [0.05, 0.95])
    inside = values[(values >= low - 2 * (high - low)) & (values <= high + 2 * (high - low))]
    return float(inside.min()), float(inside.max())
