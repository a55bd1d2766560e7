"""What the plots of a fit share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import ScalarFormatter

from dpshrink.numerics.jit import Floats
from dpshrink.numerics.points import weighted_quantile
from dpshrink.plots.style import COLUMN, styled
from dpshrink.posterior.fit import Fit


def panel(draw: Callable[..., None]) -> Callable[..., Axes]:
    @wraps(draw, assigned=("__name__", "__doc__", "__module__"))
    def plot(fit: Fit, ax: Axes | None = None, **options: Any) -> Axes:
        if not fit.data.used.any():
            raise ValueError("this fit has no units to draw; plot the result of its `predict`")
        with styled():
            if ax is None:
                import matplotlib.pyplot as plt

                ax = plt.figure(figsize=(COLUMN, 2.6)).subplots()
            draw(fit, ax, **options)
            for axis in (ax.xaxis, ax.yaxis):
                if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
                    formatter.set_powerlimits((-2, 5))
                    axis.get_major_locator().set_params(nbins=5)  # type: ignore[call-arg]
        return ax

    return plot


def value_name(fit: Fit) -> str:
    return fit.data.rows.value_name


def evenly(size: int, most: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)


def central_range(values: Floats, weights: Floats | None = None, share: float = 0.05) -> tuple[float, float]:
    """The range of `values`, without outliers that would squeeze the rest into a line."""
    low, high = (
        weighted_quantile(values, np.ones(values.size) if weights is None else weights, level)
        for level in (share, 1 - share)
    )
    inside = values[(values >= low - (high - low)) & (values <= high + (high - low))] if high > low else values
    return float(inside.min()), float(inside.max())


def informative_range(fit: Fit) -> tuple[float, float]:
    """That of the raw estimates, in which the noisy ones count for little."""
    noise = np.exp(2 * fit.data.rows.noise_power * fit.data.family.precision())
    return central_range(fit.data.z, 1 / (noise + np.median(noise)))


def padded(low: float, high: float) -> tuple[float, float]:
    margin = 0.05 * (high - low) or 0.05 * abs(low) or 1.0
    return low - margin, high + margin
