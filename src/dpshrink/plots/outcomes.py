"""How the outcomes of a joint fit vary together."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpshrink.numerics.jit import Floats
from dpshrink.plots.panels import central_range, evenly, padded
from dpshrink.plots.style import BLUE, GREY, PAGE, plain, styled

if TYPE_CHECKING:
    from dpshrink.joint.fit import JointFit

_DRAWN_UNITS = 20_000  # derived: a correlation from this many draws is good to about 0.01
_MOST_POINTS, _MOST_NUMBERED, _MOST_LETTERS = 3000, 8, 24  # what stays legible


def together(fit: "JointFit") -> Figure:
    """The correlations of the true effects, beside the estimates of the two outcomes that are most correlated."""
    known = np.flatnonzero(~np.isnan(fit.mean[:, 0]))
    if not known.size:
        raise ValueError("this fit has no units to draw; plot the result of its `predict`")
    draws = fit.sample(_DRAWN_UNITS // known.size + 1)[:, known]
    correlations = np.atleast_2d(np.corrcoef(draws.reshape(-1, len(fit.outcomes)).T))
    names = [plain(str(name)[:_MOST_LETTERS]) for name in fit.outcomes]
    pair = np.unravel_index(np.triu(np.abs(correlations), 1).argmax(), correlations.shape)
    with styled():
        figure = Figure(figsize=np.array([PAGE, 3.2]) * max(1, len(names) / 22))
        left, right = figure.subplots(1, 2)
        _matrix(left, correlations, names)
        _pair(right, fit, list(pair), names)
    return figure


def _matrix(ax: Axes, correlations: Floats, names: list[str]) -> None:
    ax.figure.colorbar(ax.imshow(correlations, cmap="RdBu", vmin=-1, vmax=1), ax=ax, shrink=0.7)
    ax.set_xticks(range(len(names)), names, rotation=90)
    ax.set_yticks(range(len(names)), names)
    ax.set_title("Correlation of the true effects")
    for (row, column), value in np.ndenumerate(correlations) if len(names) <= _MOST_NUMBERED else ():
        ax.text(column, row, f"{value:.2f}", ha="center", va="center", color="white" if abs(value) > 0.6 else "black")


def _pair(ax: Axes, fit: "JointFit", pair: list[np.intp], names: list[str]) -> None:
    shown = evenly(len(fit.mean), _MOST_POINTS)
    raw, shrunken = fit.grid.z[pair][:, shown], fit.mean.T[pair][:, shown]
    ax.scatter(raw[0], raw[1], s=5, color=GREY, alpha=0.4, linewidths=0, label="raw")
    ax.scatter(shrunken[0], shrunken[1], s=5, color=BLUE, alpha=0.7, linewidths=0, label="shrunken")
    x_limits, y_limits = (padded(*central_range(values[np.isfinite(values)])) for values in np.hstack([raw, shrunken]))
    ax.set(xlabel=names[pair[0]], ylabel=names[pair[1]], xlim=x_limits, ylim=y_limits, title="The closest pair")
    ax.legend(markerscale=2)
