"""Replace many units by a few weighted nodes with the same sums of smooth functions."""

from bisect import bisect
from typing import NamedTuple

import numpy as np

from dpshrink.numerics.cells import Cells, group
from dpshrink.numerics.jit import Floats

_GAUSS_NODES = 4
_DEGREE_STEPS = (18, 60, 250, 1200, 6000)  # the more units a rule stands for, the more its error matters


class Nodes(NamedTuple):
    """Points that stand for the data. The weights are positive and sum to the number of units."""

    z: Floats
    se: Floats
    weight: Floats


def compress(z: Floats, se: Floats, width: float = 1.0, least_degree: int = 2) -> Nodes:
    """Match the low moments of each cell, `width` standard errors wide. Sparse cells keep their units."""
    cells = group(z, se, width)
    z, se = z[cells.order], se[cells.order]
    x, centre, radius = cells.standardize(z)
    mixed = np.minimum.reduceat(se, cells.starts) < np.maximum.reduceat(se, cells.starts)
    parts = []
    if not mixed.all():
        position, weight = _gauss_rules(x, cells)
        keep = (weight > 1e-9) & ~mixed[:, None]
        cell = np.nonzero(keep)[0]
        parts.append((centre[cell] + radius[cell] * position[keep], se[cells.starts[cell]], weight[keep]))
    if mixed.any():
        weight = _subset_rules(x, cells.standardize(np.log(se))[0], cells, mixed, least_degree)
        keep = weight > 0
        parts.append((z[keep], se[keep], weight[keep]))
    return Nodes(*map(np.concatenate, zip(*parts, strict=True)))


def _gauss_rules(x: Floats, cells: Cells) -> tuple[Floats, Floats]:
    """Each cell's Gauss rule, from the Stieltjes recurrence and its Jacobi matrix (Golub and Welsch, 1969)."""
    jacobi = np.zeros((cells.sizes.size, _GAUSS_NODES, _GAUSS_NODES))
    current, previous = cells.spread(cells.sizes**-0.5), np.zeros_like(x)
    for k in range(_GAUSS_NODES):
        following = x * current
        jacobi[:, k, k] = cells.total(following * current)
        if k + 1 < _GAUSS_NODES:
            following -= cells.spread(jacobi[:, k, k]) * current
            following -= previous
            norm = np.sqrt(cells.total(following * following))
            norm[norm < 1e-7] = 0.0  # the cell has no more distinct values
            jacobi[:, k + 1, k] = norm
            following /= cells.spread(np.where(norm > 0, norm, np.inf))
            current *= cells.spread(norm)
            current, previous = following, current
    position, vectors = np.linalg.eigh(jacobi)
    return position, vectors[:, 0, :] ** 2 * cells.sizes[:, None]


def _subset_rules(x: Floats, y: Floats, cells: Cells, chosen: np.ndarray, least_degree: int) -> Floats:
    """Weights on a few units of each chosen cell that match its moments in (x, y), by non-negative least squares."""
    weight = cells.spread(chosen.astype(float))
    crowded = chosen & (cells.sizes > 2 + (least_degree + 1) * (least_degree + 2) // 2)
    for start, size in zip(cells.starts[crowded], cells.sizes[crowded], strict=True):
        from scipy.optimize import nnls

        inside = slice(start, start + size)
        degree = max(least_degree, 2 + bisect(_DEGREE_STEPS, size))
        in_x, in_y = (np.polynomial.chebyshev.chebvander(v[inside], degree).T for v in (x, y))
        i, j = np.nonzero(np.add.outer(np.arange(degree + 1), np.arange(degree + 1)) <= degree)
        moments = (in_x @ in_y.T)[i, j] / size
        for stride in dict.fromkeys(max(1, size // (tries * i.size)) for tries in (12, 100, size)):
            share, residual = nnls(in_x[i, ::stride] * in_y[j, ::stride], moments, maxiter=100 * i.size)
            if residual < 1e-9:
                weight[inside] = 0.0
                weight[inside][::stride] = share * size
                break
    return weight
