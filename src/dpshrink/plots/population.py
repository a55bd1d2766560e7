"""Plots of what was learned about all the units."""

import numpy as np
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter1d

from dpshrink.numerics.jit import Floats
from dpshrink.plots.panels import evenly, informative_range, padded, panel, value_name
from dpshrink.plots.style import BLUE, GREY, ORANGE, plain
from dpshrink.posterior.fit import Fit
from dpshrink.priors.variables import PRECISION, Categories
from dpshrink.trend.describe import Profile

_SIMULATED = 400_000
_TALLEST = 3.0  # times the histogram; a taller spike of the prior runs off the top
_MOST_LEVELS = 12
_VISIBLE_SHARE = 0.1  # of nulls; less is left out of the plot


@panel
def prior(fit: Fit, ax: Axes) -> None:
    """The density of the true values, with a pointwise 95% band, over the histogram of the raw estimates."""
    edges = _edges(fit)
    peak = _histogram(fit, ax, edges)
    population, (least, most) = fit.population(), fit.data.rows.shape.limits
    grid = np.linspace(max(edges[0], least), min(edges[-1], most), 121)
    below = np.array([population.cdf(-np.inf if point == least else point) for point in grid])
    # A point has no density, and nothing finer than the resolution is known anyway, so the curves are smoothed.
    centres, step = (grid[1:] + grid[:-1]) / 2, grid[1] - grid[0]
    density = gaussian_filter1d(np.diff(below, axis=0) / step, np.clip(fit.resolution / step, 1.5, 6), axis=0)
    if density.shape[1] > 1:
        ax.fill_between(centres, *np.quantile(density, [0.025, 0.975], axis=1), color=BLUE, alpha=0.25, linewidth=0)
    ax.plot(centres, density.mean(axis=1), color=BLUE, label="true values")
    highest = density.mean(axis=1).max()
    ax.set_ylim(0, max(1.1 * peak, min(1.5 * highest, _TALLEST * peak)))
    if highest > _TALLEST * peak:
        ax.plot([], [], " ", label=f"(peak at {highest:.2g})")
    ax.legend(fontsize=6.5)
    ax.set(xlabel=value_name(fit), title="Fitted prior, with 95% band" if density.shape[1] > 1 else "Fitted prior")


@panel
def marginal(fit: Fit, ax: Axes) -> None:
    """The histogram of raw estimates that the fit implies, over the real one."""
    edges, rng, family = _edges(fit), np.random.default_rng(0), fit.data.family
    _histogram(fit, ax, edges)
    some = np.flatnonzero(fit.data.used)[evenly(len(family), 5000)]
    simulated = fit.simulate(some, _SIMULATED // some.size, rng)
    weights, units = np.ones(simulated.shape), fit.data.rows.take(some)
    if (window := units.window()) is not None:  # each unit's estimates, given that it was seen
        weights[window.holds(units.observations(simulated))] = fit.diagnostics.get("selection", {}).get("kept", 0.0)
        weights /= weights.mean(axis=0) + 1e-300
    heights = np.histogram(simulated, edges, weights=weights)[0] / (weights.sum() * np.diff(edges))
    ax.plot(
        (edges[1:] + edges[:-1]) / 2, heights, ".-" if edges.size < 25 else "-", color=BLUE, label="as the fit implies"
    )
    ax.legend(fontsize=6.5)
    ax.set(xlabel=f"raw {value_name(fit)}", title="Check of the fit")


@panel
def trend(fit: Fit, ax: Axes, name: str | None = None) -> None:
    """How the prior follows one covariate, or else the precision, when all others are typical."""
    learned, family = fit.learned, fit.data.family
    if learned is None or learned.trend is None:
        raise ValueError("this fit has one prior for all its units, so there is no trend to draw")
    if name is None:
        name = learned.trend.names[0]
    elif name == family.precision_name and name not in learned.trend.names:
        name = PRECISION
    places, _, placement = Profile.of(learned.trend, name)
    prior = fit.prior
    levels = np.array([prior.link_quantile(level) for level in (0.1, 0.5, 0.9)])[:, None]
    low, middle, high = prior.shape.unlink(placement.location + placement.scale * levels)
    share, title = placement.null_share, "Median and middle 80% of true values"
    if isinstance(places, Categories):
        shown = np.lexsort([-share, middle.round(12)])[evenly(middle.size, _MOST_LEVELS)]
        points, share = np.arange(shown.size), share[shown]
        ax.vlines(np.arange(shown.size), low[shown], high[shown], color=BLUE, alpha=0.4, linewidth=4)
        ax.plot(middle[shown], "o", color=BLUE)
        labels = [plain(places.levels[at][:14] or "(missing)") for at in shown]
        ax.set_xticks(np.arange(shown.size), labels, rotation=45, ha="right", fontsize=6.5)
        ax.set_xlim(-0.5, shown.size - 0.5)
    else:
        values = family.precision() if name == PRECISION else np.asarray(fit.data.covariates[name])[fit.data.used]
        shown = evenly(values.size, 3000)
        x, points = (np.exp(v) if name == PRECISION else v for v in (values[shown], places))
        ax.scatter(x, fit.data.z[shown], 3, GREY, alpha=0.4, linewidths=0, rasterized=True)
        ax.fill_between(points, low, high, color=BLUE, alpha=0.25, linewidth=0)
        ax.plot(points, middle, color=BLUE)
        ax.set(xscale="log" if name == PRECISION else "linear", ylim=padded(*informative_range(fit)))
        if name == PRECISION:
            ticks = np.geomspace(points[0], points[-1], 4)
            ax.set_xticks(ticks, [f"{float(f'{tick:.2g}'):g}" for tick in ticks])
            ax.minorticks_off()
    if share.max() > _VISIBLE_SHARE:
        title = "Median and middle 80% of the non-null"
        beside = ax.twinx()
        beside.plot(points, share, "x" if isinstance(places, Categories) else "--", color=ORANGE)
        beside.set_ylim(0, 1.05)
        beside.set_ylabel("share of nulls", color=ORANGE)
    ax.set(xlabel=plain(name or family.precision_name), ylabel=value_name(fit), title=title)


def _edges(fit: Fit) -> Floats:
    """Bins over the informative estimates. Those of a few distinct values, as small counts have, get a bin each."""
    z, (low, high), limits = fit.data.z, informative_range(fit), fit.data.rows.shape.limits
    distinct = np.unique(z[(z >= low) & (z <= high)])
    if 1 < distinct.size <= 25 < z.size and (step := np.diff(distinct).min()) >= (high - low) / 40:
        return np.arange(low - step / 2, high + step, step)
    margin = (
        float(np.median(fit.data.se)) * (1 if z.size < 100 else 0.3) or 0.05 * (high - low) or fit.data.rows.reference
    )
    bins = int(np.clip(2 * np.sqrt(z.size), 10, 60))
    return np.linspace(max(low - margin, limits[0]), min(high + margin, limits[1]), bins + 1)


def _histogram(fit: Fit, ax: Axes, edges: Floats) -> float:
    heights = np.histogram(fit.data.z, edges)[0] / (fit.data.z.size * np.diff(edges))
    ax.stairs(heights, edges, fill=True, color="#CCCCCC", label=f"raw {value_name(fit)}s")
    ax.set_ylabel("density")
    return float(heights.max())
