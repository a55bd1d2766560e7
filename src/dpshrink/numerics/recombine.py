"""Put weights on a few points of a cell in the plane, such that they match all its low moments.

By Carathéodory's theorem, d points suffice for d moments. The points are dealt into 2d piles, linear algebra moves all
the weight onto d of the piles, and so on with the half that is left.
"""

import numpy as np

from dpshrink.numerics.cells import Cells, to_unit_interval
from dpshrink.numerics.jit import Floats, Ints, helper, kernel, varying


def moment_count(degree: Ints) -> Ints:
    return (degree + 1) * (degree + 2) // 2


def recombine(z: Floats, se: Floats, cells: Cells, degrees: Ints) -> tuple[Ints, Floats]:
    """The positions and weights of points that match each cell's moments in (z, log se), up to its total degree."""
    starts = np.concatenate([[0], cells.sizes.cumsum()])
    frames = np.array([*to_unit_interval(*cells.box[:2]), *to_unit_interval(*np.log(cells.box[2:]))])
    points = np.empty((z.size, 4))
    _sort_by_cell(np.ascontiguousarray(z), np.log(se), cells.label, frames, starts[:-1].copy(), points)
    most = int(moment_count(degrees.max()))
    table, scratch, basis = np.empty((most, 2 * most)), np.empty((4, 2 * most)), np.empty(most, np.int64)
    kept = points[: _recombine(points, starts, degrees, table, scratch, basis)]
    return kept[:, _POSITION].astype(np.int64), kept[:, _WEIGHT].copy()


_X, _Y, _WEIGHT, _POSITION = range(4)  # the columns of `points`


@kernel
def _sort_by_cell(z: Floats, log_se: Floats, label: np.ndarray, frames: Floats, free: Ints, points: Floats) -> None:
    for i in range(z.size):
        cell = label[i]
        row = free[cell]
        free[cell] += 1
        points[row, _X] = (z[i] - frames[0, cell]) * frames[1, cell]
        points[row, _Y] = (log_se[i] - frames[2, cell]) * frames[3, cell]
        points[row, _WEIGHT] = 1.0
        points[row, _POSITION] = i


@kernel
def _recombine(points: Floats, starts: Ints, degrees: Ints, table: Floats, scratch: Floats, basis: Ints) -> int:
    """Move the points that are kept to the top of `points`, and return their number."""
    kept, factors = 0, scratch[0]
    for cell in range(degrees.size):
        moments = (degrees[cell] + 1) * (degrees[cell] + 2) // 2
        begin, size = starts[cell], starts[cell + 1] - starts[cell]
        while True:
            piles = min(2 * moments, size)
            for pile in range(piles):
                factors[pile] = 1.0
            if size > moments:
                for pile in range(piles):
                    members = points[begin + pile * size // piles : begin + (pile + 1) * size // piles]
                    _sum_moments(members, degrees[cell], table, pile, scratch)
                _drop_piles(table, moments, piles, factors, basis)
            end = kept
            for pile in range(piles):
                if factors[pile] > 0.0:
                    for row in range(begin + pile * size // piles, begin + (pile + 1) * size // piles):
                        for column in range(4):
                            points[end, column] = points[row, column]
                        points[end, _WEIGHT] *= factors[pile]
                        end += 1
            begin, size = kept, end - kept
            if size <= moments:
                break
        kept += size
    return kept


@helper
def _sum_moments(members: Floats, degree: int, table: Floats, pile: int, scratch: Floats) -> None:
    """Set a column of `table` to the sums of weight × x^i y^j, for i + j ≤ degree."""
    sums, moments = scratch[1], (degree + 1) * (degree + 2) // 2
    for row in range(moments):
        sums[row] = 0.0
    for member in range(len(members)):
        x, y, outer = members[member, _X], members[member, _Y], members[member, _WEIGHT]
        row = 0
        for i in range(degree + 1):
            term = outer
            for _ in range(degree + 1 - i):
                sums[np.uint64(row)] += term
                term *= y
                row += 1
            outer *= x
    for row in range(moments):
        table[row, pile] = sums[row]


@helper
def _drop_piles(table: Floats, moments: int, piles: int, factors: Floats, basis: Ints) -> None:
    """Change `factors` ≥ 0, keeping table × factors, until at most `moments` are positive: the simplex method."""
    noise = 0.0
    for pile in range(piles):
        noise += 1e-12 * table[0, pile]
    for row in range(moments):
        largest = varying(0)
        for pile in range(piles):
            if abs(table[row, pile]) > abs(table[row, largest]):
                largest = pile
        basis[row] = -1  # unless a pivot is found, this moment follows from the others
        if abs(table[row, largest]) > noise:
            _pivot(table, moments, piles, basis, row, largest)
    for pile in range(piles):
        # Taking t from this pile is made up by giving t × table[row, pile] to the pile of each row.
        taken, limiting = factors[pile], varying(-1)
        for row in range(moments):
            if basis[row] == pile:
                taken = 0.0
            elif basis[row] >= 0 and factors[basis[row]] + taken * table[row, pile] < 0.0:
                taken, limiting = -factors[basis[row]] / table[row, pile], row
        for row in range(moments):
            if basis[row] >= 0:
                factors[basis[row]] = max(factors[basis[row]] + taken * table[row, pile], 0.0)
        factors[pile] -= taken
        if limiting >= 0:
            factors[basis[limiting]] = 0.0
            _pivot(table, moments, piles, basis, limiting, pile)


@helper
def _pivot(table: Floats, moments: int, piles: int, basis: Ints, row: int, column: int) -> None:
    """One step of Gauss-Jordan elimination. It leaves the pivot's column exactly a unit vector."""
    basis[row] = column
    own, inverse = table[row], 1.0 / table[row, column]
    for pile in range(piles):
        own[pile] *= inverse
    own[column] = 1.0
    for other in range(moments):
        if other != row:
            target, multiple = table[other], table[other, column]
            for pile in range(piles):
                target[pile] -= multiple * own[pile]
