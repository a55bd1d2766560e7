"""All the plots of a fit on one page."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from matplotlib.figure import Figure

from dpshrink.plots.population import marginal, prior, trend
from dpshrink.plots.style import PAGE, plain, styled
from dpshrink.plots.units import extremes, funnel, shrinkage
from dpshrink.posterior.fit import Fit

_MOST_TRENDS = 4
Names = Sequence[object] | None


def overview(fits: Fit | Mapping[str, Fit], names: Names | Mapping[str, Names] = None) -> Figure:
    """The plots of one fit, or a row of the main four for each of several. `names` is as for `extremes`."""
    with styled():
        if isinstance(fits, Fit):
            followed = [] if fits.learned is None or fits.learned.trend is None else fits.learned.trend.names
            panels = _main_panels(names) + [partial(trend, name=name) for name in followed[:_MOST_TRENDS]]
            panels += [funnel] * ("selection" in fits.diagnostics)
            rows = (len(panels) + 1) // 2
            figure = Figure(figsize=(PAGE, 2.6 * rows))
            for draw, part in zip(panels, figure.subfigures(rows, 2, squeeze=False).flat, strict=False):
                draw(fits, part.subplots())
            return figure
        figure = Figure(figsize=(1.7 * PAGE, 2.6 * len(fits)))
        for row, (title, fit) in zip(figure.subfigures(len(fits), squeeze=False).flat, fits.items(), strict=True):
            row.suptitle(plain(title), fontweight="bold")
            panels = _main_panels(names.get(title) if isinstance(names, Mapping) else None)
            for draw, ax in zip(panels, row.subplots(1, 4), strict=True):
                draw(fit, ax)
    return figure


def _main_panels(names: object) -> list[Callable[..., object]]:
    return [shrinkage, prior, partial(extremes, names=names), marginal]
