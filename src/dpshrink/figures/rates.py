"""How regret and the other distances fall with n."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpshrink.figures.panels import curve, facets, finish, rate, styles
from dpshrink.figures.tables import by_method
from dpshrink.figures.text_table import TextTable, with_error
from dpshrink.plots.style import COLUMN, looks
from dpshrink.study.summaries import ERRORS, Results

_SLOPE_FROM = 1000  # smaller n is left out of a slope, if two larger remain
_FALLING = -0.25  # a flatter slope is not written in the figure
_LOSS, _REGRET, _DISTANCE = np.eye(len(ERRORS))
_ORACLE_LOSS = _LOSS - _REGRET


def regrets(results: Results) -> pd.DataFrame:
    """For each cell and method: the paper's `root` regret and the `summed` regret, with standard errors.

    Where the means are drawn from G, the excess risk is the mean squared distance to the Bayes rule, which
    is far less noisy than a difference of losses.
    """
    cells = results.summary
    is_drawn = cells["setting"] == "drawn" if "setting" in cells else False
    by_distance, by_regret = (_excess_risk(cells, _ORACLE_LOSS, excess) for excess in (_DISTANCE, _REGRET))
    return cells[[*results.axes, "method"]].join(by_distance.where(pd.Series(is_drawn, cells.index), by_regret, axis=0))


def _excess_risk(cells: pd.DataFrame, base: np.ndarray, excess: np.ndarray) -> pd.DataFrame:
    """The root is taken after averaging, with the delta method's error. `base` and `excess` weight the `ERRORS`."""
    means, n = cells[list(ERRORS)].to_numpy(), cells["n"].to_numpy()
    covariance = np.array([[_covariance(cells, a, b) for a in ERRORS] for b in ERRORS])

    def error(weights: np.ndarray) -> np.ndarray:
        weights = np.broadcast_to(weights, means.shape)
        return np.sqrt(np.einsum("ca,abc,cb->c", weights, covariance, weights).clip(0))

    upper, lower = np.sqrt(means @ (base + excess) / n), np.sqrt((means @ base).clip(1e-100) / n)
    gradient = (np.outer(1 / upper, base + excess) - np.outer(1 / lower, base)) / (2 * n[:, None])
    found = {"root": upper - lower, "root_se": error(gradient), "summed": means @ excess, "summed_se": error(excess)}
    return pd.DataFrame(found, cells.index)


def _covariance(cells: pd.DataFrame, a: str, b: str) -> pd.Series:
    return cells[f"{a}_se"] ** 2 if a == b else cells["{}_{}_cov".format(*sorted((a, b), key=ERRORS.index))]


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


def regret_table(results: Results) -> TextTable:
    """The summed regret, with a column for each method."""
    results = results.along()
    return by_method(replace(results, summary=regrets(results)), "summed")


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
    groups = results.summary.groupby(others, sort=False)
    parts = {results.cell(zip(others, values, strict=True)): part for values, part in groups}
    for label, style in looks(parts).items():
        n, gaps = parts[label]["n"], _excess_risk(parts[label], _LOSS, _DISTANCE)
        curve(summed, n, gaps["summed"], gaps["summed_se"], log=False, **style)
        curve(root, n, gaps["root"], gaps["root_se"], **style)
    rate(root, results.summary["n"], 0.0, 0.3, r"$\propto 1/\sqrt{n}$")
    summed.set(ylabel="gap in summed\nsquared error")
    root.set(xscale="log", ylabel="gap in root mean\nsquared error")
    return finish(figure, "$n$")
