"""Gauss rules: J weighted points that match the first 2J moments of a distribution on a line."""

import numpy as np

from dpshrink.numerics.cells import Cells, to_unit_interval
from dpshrink.numerics.jit import Floats, kernel


def gauss_rules(moments: Floats) -> tuple[Floats, Floats]:
    """The points and weights for each row of 2J `moments`, of a variable of about unit size.

    The Stieltjes recurrence gives the Jacobi matrix, whose eigenvalues are the points (Golub and Welsch, 1969).
    """
    rows, size = len(moments), moments.shape[1] // 2
    powers = np.add.outer(np.arange(size), np.arange(size))
    plain, times_x = (moments[:, powers + shift] / moments[:, :1, None] for shift in (0, 1))

    def square(gram: Floats, polynomials: Floats) -> Floats:
        return np.einsum("ri,rij,rj->r", polynomials, gram, polynomials)[:, None]

    jacobi = np.zeros((rows, size, size))
    current, previous = np.zeros((2, rows, size))  # the coefficients of orthonormal polynomials
    current[:, 0] = 1.0
    for k in range(size):
        centre = square(times_x, current)
        jacobi[:, k, k] = centre[:, 0]
        if k + 1 < size:
            following = np.roll(current, 1, axis=1) - centre * current - previous
            squared_norm = square(plain, following)
            is_noise = squared_norm < 1e-11 * (following**2).sum(axis=1, keepdims=True)  # no more distinct values
            norm = np.sqrt(np.where(is_noise, 0.0, squared_norm))
            jacobi[:, k + 1, k] = norm[:, 0]
            previous = norm * current
            current = following / np.where(norm > 0, norm, np.inf)
    points, vectors = np.linalg.eigh(jacobi)
    return points, vectors[:, 0, :] ** 2 * moments[:, :1]


def cell_rules(z: Floats, cells: Cells, size: int) -> tuple[Floats, Floats]:
    """The Gauss rule of the `z` in each cell."""
    low, high = cells.box[:2]
    centre, factor = to_unit_interval(low, high)
    moments = np.zeros((centre.size, 2 * size))
    _add_powers(np.ascontiguousarray(z), cells.label, centre, factor, moments)
    points, weights = gauss_rules(moments)
    return centre[:, None] + (high - low)[:, None] / 2 * points.clip(-1, 1), weights


@kernel
def _add_powers(z: Floats, label: np.ndarray, centre: Floats, factor: Floats, moments: Floats) -> None:
    for i in range(z.size):
        cell = np.uint64(label[i])
        x = (z[i] - centre[cell]) * factor[cell]
        power = 1.0
        for k in range(0, moments.shape[1], 2):
            moments[cell, k] += power
            moments[cell, k + 1] += power * x
            power *= x * x
