"""Evaluate a costly function of (z, se) at many points, by adaptive Chebyshev interpolation."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from dpshrink.numerics.cells import Cells, entry, group, to_unit_interval, unrepeated
from dpshrink.numerics.jit import Floats, Ints, kernel
from dpshrink.numerics.vectormath import log

Function = Callable[[Floats, Floats], Floats]
Tolerance = Callable[[Floats, Floats], Floats | float]

_IN_Z, _IN_SE = 8, 5  # points of a patch along each axis
_PATCHES = ((8.0, 1.2), (4.0, 1.2), (2.0, 0.6), (1.0, 0.6))  # widths and heights to try, as in `group`
_CELL = (0.5, 0.3)
_ZOOM, _MOST_ZOOMS = 8, 2  # where even a cell is too coarse, everything is tried again this much finer


def cells_for(z: Floats, se: Floats, zooms: int = 0) -> Cells:
    """The cells that patches are made of. One set serves every function of the same points."""
    return group(z, se, _CELL[0] / _ZOOM**zooms, _CELL[1] / _ZOOM**zooms)


def tabulate(
    function: Function,
    z: Floats,
    se: Floats,
    cells: Cells,
    tolerance: Tolerance,
    for_sparse: Function | None = None,
    zooms: int = 0,
) -> Floats:
    """Approximate `function(z, se)`, which has one row for each output, to within `tolerance(z, se)`.

    Neighbouring cells form a patch with one series. If that has not died out, they form smaller patches. Points in
    patches too sparse to pay for a series are evaluated directly, by `for_sparse` if that is given.
    """
    in_se = 1 if cells.box[2].min() == cells.box[3].max() else _IN_SE
    patch_of = np.full(cells.sizes.size, -1)
    pending = np.arange(cells.sizes.size)
    boxes, series, patches = [], [], 0
    for size in (*_PATCHES[2 if in_se == 1 else 0 :], None):  # on a line, points cost less than a failed try
        box = cells.box[:, pending]
        if size is None:
            label = np.arange(pending.size)
        elif pending.size:
            label = group((box[0] + box[1]) / 2, box[2], size[0] / _ZOOM**zooms, size[1] / _ZOOM**zooms).label
            box = _enclose(box, label)
        else:
            break
        crowded = np.bincount(label, cells.sizes[pending]) > 2 * _IN_Z * in_se
        coefficients, error = _interpolate(function, box[:, crowded], in_se)
        smooth = error <= tolerance((box[0] + box[1])[crowded] / 2, box[2, crowded])
        done = crowded.copy()
        done[crowded] = smooth
        patch_of[pending] = np.where(done, patches + done.cumsum() - 1, -1)[label]
        patches += done.sum()
        boxes.append(box[:, done])
        series.append(coefficients[smooth])
        pending = pending[(crowded & ~done)[label]]

    box, coefficients = np.concatenate(boxes, axis=1), np.concatenate(series)
    frames = np.column_stack([*to_unit_interval(*box[:2]), *to_unit_interval(*np.log(box[2:]))])
    result, left = np.empty((coefficients.shape[1], z.size)), np.empty(cells.sizes[patch_of < 0].sum(), np.int64)
    _sum_series(coefficients, frames, patch_of, cells.label, np.ascontiguousarray(z), unrepeated(se), result, left)
    if pending.size and zooms < _MOST_ZOOMS:
        rough = np.isin(cells.label[left], pending)
        again, left = left[rough], left[~rough]
        finer = cells_for(z[again], se[again], zooms + 1)
        result[:, again] = tabulate(function, z[again], se[again], finer, tolerance, None, zooms + 1)
    distinct, inverse = np.unique(z[left] + 1j * se[left], return_inverse=True)
    result[:, left] = (for_sparse or function)(distinct.real.copy(), distinct.imag.copy())[:, inverse]
    return result


def _enclose(box: Floats, label: np.ndarray) -> Floats:
    """The box around the boxes of each label."""
    order = np.argsort(label)
    starts = np.flatnonzero(np.diff(label[order], prepend=-1))
    return np.array(
        [extreme.reduceat(row[order], starts) for extreme, row in zip([np.minimum, np.maximum] * 2, box, strict=True)]
    )


def _interpolate(function: Function, box: Floats, in_se: int) -> tuple[Floats, Floats]:
    """Each box's coefficients of y^j x^i, for each output, and the size of its last Chebyshev terms."""
    (x, x_transform, x_powers), (y, y_transform, y_powers) = _chebyshev(_IN_Z), _chebyshev(in_se)
    z_low, z_high, se_low, se_high = box[:, :, None, None]
    z, se = np.broadcast_arrays(
        z_low + (z_high - z_low) * (x + 1) / 2, se_low * (se_high / se_low) ** ((y[:, None] + 1) / 2)
    )
    values = function(z.flatten(), se.flatten())
    terms = y_transform @ values.reshape(len(values), *z.shape).swapaxes(0, 1) @ x_transform.T
    error = np.abs(terms[..., -2:]).max(axis=(1, 2, 3), initial=0.0)
    if in_se > 1:
        error = np.maximum(error, np.abs(terms[:, :, -1]).max(axis=(1, 2), initial=0.0))
    return y_powers @ terms @ x_powers.T, error


@cache
def _chebyshev(count: int) -> tuple[np.ndarray, ...]:
    """Chebyshev points, the matrix from values there to Chebyshev terms, and the one from those to powers."""
    points = chebyshev.chebpts1(count)
    basis = chebyshev.chebvander(points, count - 1)
    return points, np.linalg.inv(basis), np.linalg.solve(np.vander(points, increasing=True), basis)


@kernel
def _sum_series(
    coefficients: Floats,
    frames: Floats,
    patch_of: Ints,
    label: np.ndarray,
    z: Floats,
    se: Floats,
    result: Floats,
    left: Ints,
) -> None:
    """Fill in the results of the points in a patch, and list the others in `left`."""
    _, outputs, in_se, _ = coefficients.shape
    count = 0
    for i in range(z.size):
        patch = patch_of[np.uint64(label[i])]
        if patch < 0:
            left[count] = i
            count += 1
            continue
        x = (z[i] - frames[patch, 0]) * frames[patch, 1]
        y = (log(entry(se, i)) - frames[patch, 2]) * frames[patch, 3] if in_se > 1 else 0.0
        for output in range(outputs):
            total, y_power = 0.0, 1.0
            for j in range(in_se):
                row = 0.0
                for k in range(_IN_Z - 1, -1, -1):
                    row = row * x + coefficients[patch, output, j, k]
                total += row * y_power
                y_power *= y
            result[output, i] = total
