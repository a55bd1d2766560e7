"""Figures and tables of studies with too many cells to show each: the other axes are averaged over."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dpshrink.figures import comparisons
from dpshrink.figures.panels import axis_label, curve, finish, styles
from dpshrink.figures.tables import by_measure
from dpshrink.figures.text_table import TextTable
from dpshrink.plots.style import PAGE, plain
from dpshrink.study.summaries import Measures, Results


def pool(results: Results, by: list[str]) -> Results:
    """Average the cells that share the axes `by`. `loss_ratio` is added: a cell's loss over the oracle's."""
    results = results.along(*by)
    results.require(*by)
    cells = results.summary
    oracle = cells["loss"] - cells["regret"]
    cells = cells.assign(loss_ratio=cells["loss"] / oracle, loss_ratio_se=cells["regret_se"] / oracle)
    measures = [column for column in cells if f"{column}_se" in cells]
    errors = [f"{measure}_se" for measure in measures]
    keys = [cells[key] for key in (*by, "method")]
    variances = (cells[errors] ** 2).groupby(keys, sort=False)
    pooled = [cells[measures].groupby(keys, sort=False).mean(), (variances.mean().div(variances.size(), axis=0)) ** 0.5]
    summary = pd.concat(pooled, axis=1).reset_index()
    order = {axis: summary[axis].factorize()[0] for axis in by}
    return replace(results, summary=summary.loc[pd.DataFrame(order).sort_values(by, kind="stable").index], axes=by)


def table(results: Results, by: list[str], measures: Measures) -> TextTable:
    """A row for each value of the axes `by` and each method, and a column for each of `measures`."""
    return by_measure(pool(results, by), measures)


def dots(results: Results, by: list[str], measures: Measures, marks: dict[str, float] | None = None) -> Figure:
    """As `comparisons.dots`, with a row for each value of the axes `by`."""
    return comparisons.dots(pool(results, by), measures, marks=marks)


def panels(
    results: Results,
    x: str,
    columns: str,
    measures: Measures,
    log: list[str] | None = None,
    marks: dict[str, float] | None = None,
) -> Figure:
    """A row of panels for each of `measures` against `x`. Those in `log` get a log axis, and `marks` draws lines."""
    results = pool(results, [columns, x])
    titles, values, log = results.titles(measures), results.summary[columns].unique(), log or []
    figure = Figure(figsize=(PAGE, 0.6 + 1.6 * len(titles)))
    grid = figure.subplots(len(titles), len(values), squeeze=False, sharex=True, sharey="row")
    for row, (measure, title) in zip(grid, titles.items(), strict=True):
        row[0].set_ylabel(plain(title))
        for ax, value in zip(row, values, strict=True):
            for method, own in results.summary[results.summary[columns] == value].groupby("method", sort=False):
                if own[measure].notna().any():
                    curve(ax, own[x], own[measure], own[f"{measure}_se"], log=measure in log, **styles(results)[method])
            if measure in (marks or {}):
                ax.axhline((marks or {})[measure], color="black", linewidth=0.6)
            if results.summary[x].min() > 0:
                ax.set_xscale("log")
            else:
                least = results.summary[x][results.summary[x] > 0].min()
                ax.set_xscale("symlog", linthresh=least, linscale=0.4)
                ticks = [0, *10 ** np.arange(np.ceil(np.log10(least)), np.log10(results.summary[x].max()) + 0.01)]
                ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        if results.summary[measure].min() >= 0 > row[0].get_ylim()[0]:
            row[0].set_ylim(bottom=0)
    for ax, value in zip(grid[0], values, strict=True):
        ax.set_title(plain(results.cell([(columns, value)])).replace(", ", ",\n"))
    return finish(figure, axis_label(results, x))
