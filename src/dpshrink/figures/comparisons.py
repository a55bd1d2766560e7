"""Methods side by side: in the cells of a grid, and in time."""

from matplotlib.figure import Figure

from dpshrink.figures.panels import BAND, cell_label, curve, facets, finish
from dpshrink.plots.style import PAGE, look, plain
from dpshrink.study.summaries import Results


def lines(
    results: Results,
    x: str,
    measure: str,
    title: str,
    columns: str | None = None,
    rows: str | None = None,
    log: bool = False,
) -> Figure:
    """`measure` against the axis `x`, a line for each method."""
    results.require(x, measure, columns, rows)
    figure, panels = facets(results.summary, columns, rows)
    for ax, part in panels:
        for method, own in part.groupby("method", sort=False):
            if own[measure].any():  # the oracle has no regret to show
                curve(ax, own[x], own[measure], own[f"{measure}_se"], log=log, **look(results.labels[method]))
        if x == "n":
            ax.set_xscale("log")
        elif part[x].nunique() <= 10:
            ax.set_xticks(part[x].unique())
    return finish(figure, plain(x), plain(title))


def dots(
    results: Results, measures: dict[str, str], log: bool = False, marks: dict[str, float] | None = None
) -> Figure:
    """A row of dots for each cell, in a panel for each of `measures` (column: title). `marks` draws reference lines."""
    results.require(*measures)
    summary, shown = results.summary, results.varying_axes
    names = summary[shown].astype(object).apply(lambda cell: cell_label(cell.items()), axis=1)
    position, cells = names.factorize()
    figure = Figure(figsize=(PAGE, 1.0 + 0.24 * len(cells)))
    for ax, (measure, title) in zip(
        figure.subplots(1, len(measures), sharey=True, squeeze=False)[0], measures.items(), strict=True
    ):
        for index, (method, label) in enumerate(results.labels.items()):
            own = summary["method"] == method
            y = position[own] + 0.6 * ((index + 0.5) / len(results.labels) - 0.5)
            error = BAND * summary[f"{measure}_se"][own].fillna(0)
            ax.errorbar(summary[measure][own], y, xerr=error, linestyle="", elinewidth=0.7, **look(label))
        for row in range(0, len(cells), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#F1F1F1", zorder=0, linewidth=0)
        if measure in (marks or {}):
            ax.axvline((marks or {})[measure], color="black", linestyle="--", linewidth=0.8)
        ax.set(xlabel=plain(title), xscale="log" if log else "linear", ylim=(len(cells) - 0.5, -0.5))
        ax.set_yticks(range(len(cells)), map(plain, cells))
    return finish(figure, "")


def speed(results: Results, at_n: int = 1000) -> Figure:
    """Left: time against n, for the methods run at several n. Right: time against numerical error, at one n."""
    summary = results.summary.assign(label=results.summary["method"].map(results.labels))
    figure = Figure(figsize=(PAGE, 3.0))
    by_n, by_error = figure.subplots(1, 2, sharey=True)
    for label, own in summary.groupby("label", sort=False):
        usual = own[own["method"] == own["method"].iloc[0]]  # a label's first method has the default settings
        curve(by_n, usual["n"], usual["cpu_seconds"], usual["cpu_seconds_se"], **look(label))
        own = own[own["n"] == at_n]
        curve(by_error, own["error"].clip(lower=1e-10), own["cpu_seconds"], own["cpu_seconds_se"], **look(label))
    by_n.set(xscale="log", xlabel="$n$")
    by_error.set(xscale="log", xlabel=f"summed squared numerical error, at $n$ = {at_n:,}")
    return finish(figure, "", "CPU seconds")
