"""Plots of the units' own results."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from dpshrink.plots.panels import evenly, informative_range, padded, panel, value_name
from dpshrink.plots.style import BLUE, GREY, plain
from dpshrink.posterior.fit import Fit

_MOST_POINTS = 20_000
_FUNNEL_POINTS = 1500
_MOST_INTERVALS = 100
_LONGEST_NAME = 24


@panel
def shrinkage(fit: Fit, ax: Axes) -> None:
    """Raw against shrunken estimates, coloured by precision. Of many units, the extremes and a sample."""
    z, mean, precision = fit.data.z, fit.mean[fit.data.used], np.exp(fit.data.family.precision())
    shown = np.arange(z.size)
    if z.size > _MOST_POINTS:
        order = np.argsort(z)
        shown = np.unique(np.concatenate([order[:500], order[evenly(z.size, _MOST_POINTS)], order[-500:]]))
    size, many = float(np.clip(300 / np.sqrt(shown.size), 2, 16)), shown.size > 2000
    least, most = np.quantile(precision, [0.01, 0.99])
    if most > least * 1.001:
        name = fit.data.rows.precision_name
        colours = {"norm": LogNorm(least, most), "cmap": "viridis" if name == "se" else "viridis_r"}
        points = ax.scatter(z[shown], mean[shown], size, precision[shown], linewidths=0, rasterized=many, **colours)  # type: ignore[arg-type]
        ticks = np.geomspace(least, most, 4)
        bar = ax.figure.colorbar(points, ax=ax, label="standard error" if name == "se" else name)
        bar.set_ticks(list(ticks), labels=[f"{float(f'{tick:.2g}'):g}" for tick in ticks])
        bar.minorticks_off()
    else:
        ax.scatter(z[shown], mean[shown], size, BLUE, linewidths=0, rasterized=many)
    low, high = informative_range(fit)
    low, high = padded(min(low, z[mean.argmin()], mean.min()), max(high, z[mean.argmax()], mean.max()))
    ax.set(xlim=(low, high), ylim=padded(mean.min(), mean.max()) if np.ptp(mean) > 0.2 * (high - low) else (low, high))
    ax.plot([low, high], [low, high], color=GREY, linestyle=":", zorder=0)
    beyond = int(np.sum((z < low) | (z > high)))
    label = f"raw {value_name(fit)}" + (f" ({beyond:,} not shown)" if beyond else "")
    ax.set(xlabel=label, ylabel=f"shrunken {value_name(fit)}", title="Shrinkage")


@panel
def funnel(fit: Fit, ax: Axes) -> None:
    """Raw and shrunken estimates against precision. The shaded part is what a selection left out, or else p > 0.05."""
    family = fit.data.family
    shown = np.argsort(family.precision())[evenly(len(family), _FUNNEL_POINTS)]
    units, mean = family.take(shown), fit.mean[fit.data.used][shown]
    (z, se), precision, window = units.estimates(), np.exp(units.precision()), units.window()
    if window is None:
        edges, label = family.reference + 1.96 * np.outer([-1, 1], se), "p > 0.05"
    else:
        edges, label = np.array(window[:2]) / np.maximum(units.observations(np.ones(z.size)), 1e-300), "left out"
    limits = padded(min(informative_range(fit)[0], mean.min()), max(informative_range(fit)[1], mean.max()))
    if window is not None or not family.precision_is_given:
        ax.fill_betweenx(precision, *edges.clip(*limits), color="#E5E5E5", linewidth=0, label=label)
    ax.scatter(z, precision, 6, GREY, linewidths=0, label="raw")
    ax.scatter(mean, precision, 6, BLUE, linewidths=0, label="shrunken")
    ax.set(xlim=limits, yscale="log", xlabel=value_name(fit), ylabel=family.precision_name, title="Funnel")
    ticks = np.unique(np.geomspace(precision[0], precision[-1], 4))
    ax.set_yticks(ticks, [f"{float(f'{tick:.2g}'):g}" for tick in ticks])
    ax.minorticks_off()
    ax.yaxis.set_inverted(family.noise_power > 0)  # the most precise on top
    ax.legend(fontsize=6.5)


@panel
def intervals(fit: Fit, ax: Axes) -> None:
    """95% intervals in the order of the shrunken estimates, for up to 100 evenly spaced ranks."""
    units = _from_lowest(fit)
    places = evenly(units.size, _MOST_INTERVALS)
    shown = units[::-1][places]
    ax.vlines(places + 1, *fit.interval(units=shown), color=BLUE, alpha=0.45)
    ax.plot(places + 1, fit.mean[shown], ".", color=BLUE)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    some = f" ({places.size} of {units.size:,})" if places.size < units.size else ""
    ax.set(xlabel="rank", ylabel=f"shrunken {value_name(fit)}", title=f"95% intervals{some}")


@panel
def extremes(fit: Fit, ax: Axes, names: Sequence[object] | None = None, count: int = 8) -> None:
    """The `count` highest and lowest units by name, with 95% intervals. Names default to the pandas index."""
    units, index = _from_lowest(fit), fit.data.rows.index
    is_cut = units.size > 2 * count
    shown = np.append(units[:count], units[-count:]) if is_cut else units
    rows = np.arange(shown.size) + (np.arange(shown.size) >= count) * is_cut
    ax.hlines(rows, *fit.interval(units=shown), color=BLUE, alpha=0.6)
    ax.plot(fit.mean[shown], rows, "o", color=BLUE, markersize=3, label="shrunken")
    ax.set_xlim(ax.get_xlim())  # raw estimates may lie beyond
    ax.plot(fit.data.rows.estimates()[0][shown], rows, "x", color=GREY, markersize=3, label="raw")
    ax.axvline(fit.data.rows.reference, color=GREY, linestyle=":", zorder=0)
    names = index if names is None else getattr(names, "array", names)
    labels = [f"row {unit + 1}" if names is None else " ".join(str(names[unit]).split()) for unit in shown]
    labels = [label if len(label) <= _LONGEST_NAME else f"{label[: _LONGEST_NAME - 1]}…" for label in labels]
    ax.set_yticks(rows, map(plain, labels), fontsize=6.5)
    ax.legend(loc="lower right", fontsize=6.5, handletextpad=0.1)
    ax.set(xlabel=f"{value_name(fit)}, with 95% interval", title="Highest and lowest" if is_cut else "Every unit")


def _from_lowest(fit: Fit) -> np.ndarray:
    units = np.flatnonzero(fit.data.used)
    return units[np.argsort(fit.mean[units], kind="stable")]
