"""What the figures share: panels over a grid's axes, curves with Monte Carlo bands, and one legend."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from dpshrink.plots.style import COLUMN, GREY, PAGE, looks, plain
from dpshrink.study.summaries import Results

BAND = 2.0  # standard errors on each side
_ROOM_BELOW = 5  # a log axis makes room for a band down to this factor below its line
_LETTERS_AN_INCH = 20  # of a note


def styles(results: Results) -> dict[str, dict[str, Any]]:
    """The style of each method."""
    by_label = looks(results.labels.values())
    return {method: by_label[label] for method, label in results.labels.items()}


def axis_label(results: Results, name: str) -> str:
    word = results.word(name)
    return "$n$" if word == "n" else plain(word)


def facets(
    results: Results, table: pd.DataFrame, columns: str | None, rows: str | None, height: float = 2.2
) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    """A figure with a panel for each value of the axes `columns` and `rows`, and each one's part of `table`."""
    across, down = ([None] if axis is None else list(table[axis].unique()) for axis in (columns, rows))
    figure = Figure(figsize=(PAGE if len(across) > 1 else COLUMN, height * len(down) + 0.6))
    grid = figure.subplots(len(down), len(across), squeeze=False, sharex=True, sharey=True)

    def parts() -> Iterator[tuple[Axes, pd.DataFrame]]:
        for (i, j), ax in np.ndenumerate(grid):
            cell = [(axis, value) for axis, value in ((columns, across[j]), (rows, down[i])) if axis is not None]
            part = table
            for axis, value in cell:
                part = part[part[axis] == value]
            title = plain(results.cell(cell))
            ax.set_title(title.replace(", ", ",\n") if len(across) > 3 else title)
            yield ax, part

    return figure, parts()


def curve(ax: Axes, x: Any, y: Any, error: Any, log: bool = True, **style: Any) -> None:
    """A line in its band. A note tells of what a log axis cannot show."""
    x, y, error = np.array([x, y, error], dtype=float)[:, np.argsort(np.asarray(x))]
    lower, upper = y - BAND * error, y + BAND * error
    ax.plot(x, np.where(y > 0, y, np.nan) if log else y, **style)
    if not log:
        ax.fill_between(x, lower, upper, color=style["color"], alpha=0.14, linewidth=0)
        return
    note_log_axis(ax, y, lower)
    shown = (y > 0) & np.isfinite(error)
    x, room, lower, upper = x[shown], np.maximum(lower, y / _ROOM_BELOW)[shown], lower[shown], upper[shown]
    edge = [*zip(x, upper, strict=True), *zip(x[::-1], lower[::-1].clip(room.min(initial=1) * 1e-9), strict=True)]
    if edge:
        band = PolyCollection([edge], facecolor=style["color"], alpha=0.14, linewidth=0)
        ax.add_collection(band, autolim=False)  # so that a band that reaches 0 runs off the axis
        ax.update_datalim(np.column_stack([[*x, *x], [*room, *upper]]))
    if (y > 0).any():
        ax.set_yscale("log")


def note_log_axis(ax: Axes, values: Any, lower: Any) -> None:
    if np.any((values > 0) & (lower < values / _ROOM_BELOW)):
        note(ax.figure, "Error ranges that come near 0 run off the log axis.")
    if np.any(values <= 0):
        note(ax.figure, "Means of 0 or less are not shown on a log axis.")


def note(figure: Any, text: str) -> None:
    """Add a sentence to the foot of a figure, once."""
    before, text = " ".join(figure.get_supxlabel().split()), plain(text)
    if text not in before:
        lines = textwrap.wrap(
            f"{before} {text}".strip(), int(_LETTERS_AN_INCH * figure.get_figwidth()), break_on_hyphens=False
        )
        figure.supxlabel("\n".join(lines), fontsize=6, color=GREY)


def rate(ax: Axes, n: Any, power: float, through: float, label: str) -> None:
    """The shape of log^power(n) / √n, scaled to start at `through`."""
    grid = np.geomspace(max(min(n), 2), max(*n, 2), 50)
    shape = np.log(grid) ** power / np.sqrt(grid)
    ax.plot(grid, through * shape / shape[0], color="black", linewidth=0.6, label=label)


def finish(figure: Figure, xlabel: str, ylabel: str | None = None) -> Figure:
    """Label the outer axes, and put one legend on top."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
        spec = ax.get_subplotspec()
        if spec and spec.is_last_row() and xlabel:
            ax.set_xlabel(xlabel)
        if spec and spec.is_first_col() and ylabel:
            ax.set_ylabel(ylabel)
    most = 4 if figure.get_figwidth() > COLUMN else 2
    columns = math.ceil(len(entries) / math.ceil(len(entries) / most)) if entries else 1  # rows of even length
    figure.legend(
        entries.values(), entries, loc="outside upper center", ncols=columns, handlelength=3.0, columnspacing=1.0
    )
    return figure
