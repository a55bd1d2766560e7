"""What the figures share: panels over a grid's axes, curves with Monte Carlo bands, and one legend."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpshrink.plots.style import COLUMN, PAGE, looks, plain
from dpshrink.study.summaries import Results

BAND = 2.0  # standard errors on each side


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
            ax.set_title(plain(results.cell(cell)))
            yield ax, part

    return figure, parts()


def curve(ax: Axes, x: Any, y: Any, error: Any, log: bool = True, **style: Any) -> None:
    """A line in its band. On a log axis, values that are not positive are left out."""
    x, y, error = np.array([x, y, error], dtype=float)[:, np.argsort(np.asarray(x))]
    y = np.where(y > 0, y, np.nan) if log else y
    lower = np.maximum(y - BAND * error, y / 5) if log else y - BAND * error
    ax.plot(x, y, **style)
    ax.fill_between(x, lower, y + BAND * error, color=style["color"], alpha=0.14, linewidth=0)
    if log and np.isfinite(y).any():
        ax.set_yscale("log")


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
