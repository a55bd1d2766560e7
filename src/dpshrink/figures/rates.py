"""How regret and the other distances fall with n."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpshrink.figures.panels import curve, facets, finish, rate, styles
from dpshrink.figures.text_table import TextTable, with_error
from dpshrink.plots.style import COLUMN, looks
from dpshrink.study.summaries import Results

_SLOPE_FROM = 1000  # smaller n is left out of a slope, if two larger remain
_FALLING = -0.25  # a flatter slope is not written in the figure


def regrets(results: Results) -> pd.DataFrame:
    """For each cell and method: the paper's `root` regret and the `summed` regret, with standard errors.

    Where the means are drawn from G, the excess risk is the mean squared distance to the Bayes rule, which
    is far less noisy than a difference of losses.
    """
    keys, found = [*results.axes, "method"], []
    for values, rows in results.replicates.groupby(keys, sort=False):
        cell = dict(zip(keys, values, strict=True))
        excess = rows["distance" if cell.get("setting") == "drawn" else "regret"]
        found.append(cell | _excess_risk(rows["loss"] - rows["regret"], excess, cell["n"]))
    return pd.DataFrame(found)


def _excess_risk(base: pd.Series, excess: pd.Series, n: int) -> dict[str, float]:
    """The root is taken after averaging, and its error comes from the delta method on the paired replicates."""
    upper, lower = np.sqrt((base + excess).mean() / n), np.sqrt(base.mean() / n)
    influence = ((base + excess) / upper - base / max(lower, 1e-300)) / (2 * n)
    return {"root": upper - lower, "root_se": influence.sem(), "summed": excess.mean(), "summed_se": excess.sem()}


def slope(rows: pd.DataFrame, measure: str) -> tuple[float, float]:
    """The least-squares slope of log `measure` on log n, and its standard error."""
    rows = rows[rows[measure] > 0]
    if (rows["n"] >= _SLOPE_FROM).sum() >= 2:
        rows = rows[rows["n"] >= _SLOPE_FROM]
    if len(rows) < 2:
        return np.nan, np.nan
    x = np.log(rows["n"]) - np.log(rows["n"]).mean()
    weights = x / (x**2).sum()
    return weights @ np.log(rows[measure]), np.sqrt(weights**2 @ (rows[f"{measure}_se"] / rows[measure]) ** 2)


def regret(results: Results, summed: bool = False, columns: str = "shape", rows: str = "setting") -> Figure:
    """Regret against n: the paper's, in root mean squared error, or else in summed squared error."""
    measure = "summed" if summed else "root"
    results = results.along(columns, rows)
    figure, panels = facets(results, regrets(results), columns, rows, height=2.5)
    for ax, part in panels:
        slopes = []
        for method, own in part.groupby("method", sort=False):
            style = styles(results)[method]
            curve(ax, own["n"], own[measure], own[f"{measure}_se"], **style)
            slopes.append((style, slope(own, measure)[0]))
        if not summed:
            _list_slopes(ax, [(style, fitted) for style, fitted in slopes if fitted < _FALLING])
            rate(ax, part["n"], 2.5, 0.15, r"$\propto \log^{5/2}\!n\,/\sqrt{n}$")
        ax.set_xscale("log")
    return finish(figure, "$n$", "regret in summed squared error" if summed else "regret in root mean squared error")


def _list_slopes(ax: Axes, slopes: list[tuple[dict[str, Any], float]]) -> None:
    if not slopes:
        return
    lines = [("log-log slope", "black")]
    lines += [(f"{fitted:.2f}".replace("-", "−") + f"  {style['label']}", style["color"]) for style, fitted in slopes]
    for height, (text, colour) in enumerate(reversed(lines)):
        ax.text(0.03, 0.02 + 0.055 * height, text, color=colour, fontsize=6, transform=ax.transAxes)


def regret_slopes(results: Results) -> TextTable:
    results = results.along()
    axes = [axis for axis in results.axes if axis != "n"]
    rows = []
    for values, part in regrets(results).groupby(axes, sort=False):
        slopes = [with_error(*slope(part[part["method"] == method], "root")) for method in results.labels]
        rows.append([*map(results.value, axes, values), *slopes])
    return TextTable([[*map(results.word, axes), *results.labels.values()]], rows, stubs=len(axes))


def contraction(results: Results, columns: str = "shape", rows: str = "setting") -> Figure:
    """The Hellinger distance from the true marginal density against n."""
    results = results.along(columns, rows)
    figure, panels = facets(results, results.summary, columns, rows)
    for ax, part in panels:
        for method, own in part.groupby("method", sort=False):
            style = styles(results)[method]
            if own.get("hellinger_draws", pd.Series()).notna().any():
                draws: dict[str, Any] = style | {"label": f"{style['label']}, draws", "linewidth": 0.6, "marker": ""}
                curve(ax, own["n"], own["hellinger_draws"], own["hellinger_draws_se"], **draws)
                style["label"] += ", posterior mean"
            curve(ax, own["n"], own["hellinger"], own["hellinger_se"], **style)
        rate(ax, part["n"], 1.0, 0.15, r"$\propto \log n\,/\sqrt{n}$")
        ax.set_xscale("log")
    return finish(figure, "$n$", "Hellinger distance")


def oracle_gap(results: Results) -> Figure:
    """How far the separable oracle's risk lies above the equivariant oracle's.

    The gap in summed squared error equals the mean squared distance between the two rules.
    """
    figure = Figure(figsize=(COLUMN, 4.0))
    summed, root = figure.subplots(2, sharex=True)
    others = [axis for axis in results.axes if axis != "n"]
    groups = results.replicates.groupby(others, sort=False)
    parts = {results.cell(zip(others, values, strict=True)): part for values, part in groups}
    for label, style in looks(parts).items():
        by_n = parts[label].groupby("n")
        gaps = pd.DataFrame({n: _excess_risk(rows["loss"], rows["distance"], n) for n, rows in by_n}).T
        curve(summed, gaps.index, gaps["summed"], gaps["summed_se"], log=False, **style)
        curve(root, gaps.index, gaps["root"], gaps["root_se"], **style)
    rate(root, results.summary["n"], 0.0, 0.3, r"$\propto 1/\sqrt{n}$")
    summed.set(ylabel="gap in summed\nsquared error", ylim=(0, None))
    root.set(xscale="log", ylabel="gap in root mean\nsquared error")
    return finish(figure, "$n$")
