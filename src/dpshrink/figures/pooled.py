"""Figures and tables of studies with too many cells to show each: the other axes are averaged over."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dpshrink.figures import comparisons
from dpshrink.figures.panels import axis_label, curve, finish, styles
from dpshrink.figures.tables import by_measure
from dpshrink.figures.text_table import TextTable, with_error
from dpshrink.plots.style import PAGE, plain
from dpshrink.study.summaries import Measures, Results

_HUGE_RATIO = 100  # such a ratio divides by next to nothing, so its digits mean nothing


def pool(results: Results, by: list[str]) -> Results:
    """Average the cells that share the axes `by`: for each measure, those in which every method that has it has it.

    `loss_ratio` is added, a cell's loss over the oracle's; and `<measure>_cells`, the number of cells averaged.
    """
    results = results.along(*by)
    results.require(*by)
    cells = results.summary
    oracle = cells["loss"] - cells["regret"]
    cells = cells.assign(loss_ratio=cells["loss"] / oracle, loss_ratio_se=cells["regret_se"] / oracle)
    group, cell = [cells[axis] for axis in by], [cells[axis] for axis in results.axes]
    keys, columns = [*group, cells["method"]], {}
    for measure in [column for column in cells if f"{column}_se" in cells]:
        methods = cells["method"].where(cells[measure].notna())
        is_shared = methods.groupby(cell).transform("nunique") == methods.groupby(group).transform("nunique")
        counted = is_shared & methods.notna()
        count = counted.groupby(keys, sort=False).sum()
        variance = (cells[f"{measure}_se"] ** 2).where(counted, 0).groupby(keys, sort=False).sum(skipna=False)
        columns[measure] = cells[measure].where(counted).groupby(keys, sort=False).mean()
        columns |= {f"{measure}_se": variance**0.5 / count, f"{measure}_cells": count}
    summary = pd.DataFrame(columns).reset_index()
    order = {axis: summary[axis].factorize()[0] for axis in by}
    return replace(results, summary=summary.loc[pd.DataFrame(order).sort_values(by, kind="stable").index], axes=by)


def table(results: Results, by: list[str], measures: Measures) -> TextTable:
    """A row for each value of the axes `by` and each method, and a column for each of `measures`."""
    pooled = pool(results, by)
    found = by_measure(pooled, measures)
    counts = [_cells_averaged(row, measures) for _, row in pooled.summary.iterrows()]
    rows = [[*row, count] for row, count in zip(found.rows, counts, strict=True)]
    return TextTable([[*found.header[0], "cells"]], rows, found.stubs)


def against_best(
    results: Results, by: list[str], ours: str, measures: Measures, more_is_better: list[str] | None = None
) -> TextTable:
    """The method `ours` beside the best of the others, which is chosen anew for each row and measure."""
    pooled = pool(results, by)
    titles, rows = pooled.titles(measures), []
    for values, part in pooled.summary.groupby(by, sort=False):
        for measure, title in titles.items():
            known = part.dropna(subset=measure).sort_values(measure, ascending=measure not in (more_is_better or []))
            own, others = known[known["method"] == ours], known[known["method"] != ours]
            if len(own) and len(others):
                pair = own.iloc[0], others.iloc[0]
                means = [with_error(row[measure], row[f"{measure}_se"]) for row in pair]
                ratio = _short(pair[0][measure] / pair[1][measure]) if pair[1][measure] > 0 else ""
                names = [*map(pooled.value, by, values), title, pooled.labels[pair[1]["method"]]]
                rows.append([*names, *means, ratio, _cells_averaged(pair[0], [measure])])
    header = [*map(pooled.word, by), "measure", "best other", pooled.labels[ours], "the other", "ratio", "cells"]
    return TextTable([header], rows, len(by) + 2)


def _cells_averaged(row: pd.Series, measures: Measures) -> str:
    counts = sorted({int(row[f"{measure}_cells"]) for measure in measures} - {0}) or [0]
    return str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"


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
    for ax, value in zip(grid[0], values, strict=True):
        ax.set_title(plain(results.cell([(columns, value)])).replace(", ", ",\n"))
    return finish(figure, axis_label(results, x))


def _short(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio < _HUGE_RATIO else f"over {_HUGE_RATIO}"
