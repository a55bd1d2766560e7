"""Evaluate a costly function of (z, se) at many units, by adaptive Chebyshev interpolation."""

from collections.abc import Callable

import numpy as np

from dpshrink.numerics.cells import group
from dpshrink.numerics.jit import Floats, Ints, kernel

_WIDTHS = 2.0 ** np.arange(1, -9, -1)


def tabulate(
    function: Callable[[Floats, Floats], Floats], z: Floats, se: Floats, tolerance: Callable[[Floats], Floats | float]
) -> Floats:
    """Approximate `function(z, se)`, which has one row per output, to within `tolerance(se)`.

    A cell whose series has not died out is halved. Units left in sparse cells are evaluated directly.
    """
    in_z, in_se = 8, 1 if se.min() == se.max() else 5
    (z_points, z_transform), (se_points, se_transform) = _chebyshev(in_z), _chebyshev(in_se)
    result = np.empty((len(function(z[:0], se[:0])), z.size))
    pending, direct = np.arange(z.size), []
    for width in _WIDTHS:
        cells = group(z[pending], se[pending], width)
        pending = pending[cells.order]
        x, z_centre, z_radius = cells.standardize(z[pending])
        y, se_centre, se_radius = cells.standardize(np.log(se[pending]))
        crowded = cells.sizes > 2 * in_z * in_se
        busy = np.flatnonzero(crowded)
        at_z, at_se = np.broadcast_arrays(
            (z_centre[busy, None] + z_radius[busy, None] * z_points)[:, :, None],
            np.exp(se_centre[busy, None] + se_radius[busy, None] * se_points)[:, None, :],
        )
        values = function(at_z.flatten(), at_se.flatten()).reshape(len(result), *at_z.shape)
        series = z_transform @ values @ se_transform.T
        last = np.abs(series[:, :, -2:]).max(axis=(0, 2, 3), initial=0.0)
        if in_se > 1:
            last = np.maximum(last, np.abs(series[..., -1]).max(axis=(0, 2), initial=0.0))
        smooth = last <= tolerance(np.exp(se_centre[busy]))
        done = busy[smooth]
        _sum_series(series[:, smooth].copy(), cells.starts[done], cells.sizes[done], x, y, pending, result)
        direct.append(pending[cells.spread(~crowded)])
        crowded[done] = False
        pending = pending[cells.spread(crowded)]
        if not pending.size:
            break
    rest = np.concatenate([*direct, pending])
    result[:, rest] = function(z[rest], se[rest])
    return result


def _chebyshev(count: int) -> tuple[Floats, Floats]:
    """Return Chebyshev points, and the matrix that turns values there into coefficients."""
    angles = np.pi * (np.arange(count) + 0.5) / count
    transform = 2 / count * np.cos(np.outer(np.arange(count), angles))
    transform[0] /= 2
    return np.cos(angles), transform


@kernel
def _sum_series(series: Floats, starts: Ints, sizes: Ints, x: Floats, y: Floats, units: Ints, result: Floats) -> None:
    outputs, cells, in_z, in_se = series.shape
    for output in range(outputs):
        for cell in range(cells):
            for at in range(starts[cell], starts[cell] + sizes[cell]):
                total, y_before, y_term = 0.0, y[at], 1.0
                for j in range(in_se):
                    x_before, x_term = x[at], 1.0
                    for i in range(in_z):
                        total += series[output, cell, i, j] * x_term * y_term
                        x_before, x_term = x_term, 2 * x[at] * x_term - x_before
                    y_before, y_term = y_term, 2 * y[at] * y_term - y_before
                result[output, units[at]] = total
