"""Methods side by side: in the cells of a grid, and in time."""

from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from dpshrink.figures.panels import BAND, axis_label, curve, facets, finish, note_log_axis, styles
from dpshrink.plots.style import PAGE, looks, plain
from dpshrink.study.summaries import Measures, Results

_WIDE_RANGE = 50  # values that span a larger factor get a log axis


def lines(
    results: Results,
    x: str,
    measure: str,
    title: str | None = None,
    columns: str | None = None,
    rows: str | None = None,
    log: bool = False,
) -> Figure:
    """`measure` against `x`, a line for each method. `x`, `columns` and `rows` are axes, or options with a grid.

    Each value of any other axis gets a line of its own.
    """
    results.require(x, measure, columns, rows)
    results = _split_by_other_axes(results.along(x, columns, rows), [x, columns, rows])
    values = results.summary[x].unique()
    is_number = pd.api.types.is_any_real_numeric_dtype(values)
    places = {value: value if is_number else index for index, value in enumerate(values)}
    figure, panels = facets(results, results.summary, columns, rows)
    for ax, part in panels:
        for method, own in part.groupby("method", sort=False):
            if own[measure].any():  # the oracle has no regret to show
                curve(ax, own[x].map(places), own[measure], own[f"{measure}_se"], log=log, **styles(results)[method])
        if is_number and (x == "n" or 0 < _WIDE_RANGE * values.min() < values.max()):
            ax.set_xscale("log")
        elif len(values) <= 10 or not is_number:
            ax.set_xticks(list(places.values()), [plain(results.value(x, value)) for value in values])
    return finish(figure, axis_label(results, x), plain(title or results.word(measure)))


def _split_by_other_axes(results: Results, shown: list[str | None]) -> Results:
    """Treat the axes that vary within a line as options of its method."""
    kept = [axis for axis in results.axes if axis in shown]
    counts = results.summary.groupby([*kept, "method"])[[axis for axis in results.axes if axis not in shown]].nunique()
    return replace(results, axes=kept, options=[axis for axis in counts if counts[axis].max() > 1]).along()


def dots(results: Results, measures: Measures, log: bool = False, marks: dict[str, float] | None = None) -> Figure:
    """A row of dots for each cell, in a panel for each of `measures`. `marks` draws reference lines."""
    results = results.along()
    measures = results.titles(measures)
    summary, shown = results.summary, results.varying_axes
    names = summary[shown].astype(object).apply(lambda cell: results.cell(cell.items()), axis=1)
    position, cells = names.factorize()
    figure = Figure(figsize=(PAGE, 1.0 + 0.24 * len(cells)))
    for ax, (measure, title) in zip(
        figure.subplots(1, len(measures), sharey=True, squeeze=False)[0], measures.items(), strict=True
    ):
        for index, (method, style) in enumerate(styles(results).items()):
            own = summary["method"] == method
            y = position[own] + 0.6 * ((index + 0.5) / len(results.labels) - 0.5)
            error = BAND * summary[f"{measure}_se"][own].fillna(0)
            ax.errorbar(summary[measure][own], y, xerr=error, elinewidth=0.7, **style | {"linestyle": ""})
            if log:
                note_log_axis(ax, summary[measure][own], summary[measure][own] - error)
        for row in range(0, len(cells), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#F1F1F1", zorder=0, linewidth=0)
        if measure in (marks or {}):
            ax.axvline((marks or {})[measure], color="black", linestyle="--", linewidth=0.8)
        ax.set(xlabel=plain(title), xscale="log" if log else "linear", ylim=(len(cells) - 0.5, -0.5))
        ax.set_yticks(range(len(cells)), map(plain, cells))
    return finish(figure, "")


def speed(results: Results, at_n: int = 1000) -> Figure:
    """Left: time against n, for the methods run at several n. Right: time against numerical error, at one n."""
    results = results.along()
    style = looks(results.labels.values())
    summary = results.summary.assign(label=results.summary["method"].map(results.labels))
    figure = Figure(figsize=(PAGE, 3.0))
    by_n, by_error = figure.subplots(1, 2, sharey=True)
    for label, own in summary.groupby("label", sort=False):
        usual = own[own["method"] == own["method"].iloc[0]]  # a label's first method has the default settings
        curve(by_n, usual["n"], usual["cpu_seconds"], usual["cpu_seconds_se"], **style[label])
        own = own[own["n"] == at_n]
        curve(by_error, own["error"], own["cpu_seconds"], own["cpu_seconds_se"], **style[label])
    note_log_axis(by_error, summary["error"], summary["error"])
    by_n.set(xscale="log", xlabel="$n$")
    by_error.set(xscale="log", xlabel=f"summed squared numerical error, at $n$ = {at_n:,}")
    return finish(figure, "", "CPU seconds")
