"""Replace many units by a few weighted nodes with the same sums of smooth functions."""

from typing import NamedTuple

import numpy as np

from dpshrink.families.family import Family
from dpshrink.families.selection import Cut, Window
from dpshrink.numerics.cells import Cells, group, unrepeated
from dpshrink.numerics.jit import Floats
from dpshrink.numerics.quadrature import cell_rules
from dpshrink.numerics.recombine import recombine

_GAUSS_NODES = 4
_CUT_CELL, _CUT_DEGREE = 0.3, 4  # the width of a cell in log precision, and the degree of its matched moments


class Fineness(NamedTuple):
    """The size of the cells, and the counts of units at which the degree of their matched moments rises by one."""

    width: float  # in se
    height: float  # in log se
    least_degree: int
    degree_steps: tuple[int, ...] = ()


# Point atoms give f_G features one se wide, wherever they lie. Where wide atoms are allowed, there are few of those.
FOR_POINTS = Fineness(1.0, 0.6, 2, (18, 60, 250, 1200, 6000))
FOR_WIDE_ATOMS = Fineness(2.0, 1.2, 3, (20, 50, 140, 450, 1800, 20_000))


class Nodes(NamedTuple):
    """Units that stand for the data. The weights are positive, and sum to the number of units."""

    family: Family
    weight: Floats
    low: Floats  # the least z of the units in each node's cell
    high: Floats
    cut: Cut | None = None  # if the units were selected


def compress(family: Family, fineness: Fineness = FOR_POINTS) -> Nodes:
    """Match the low moments of each cell. Sparse cells keep their units."""
    return _compress(family, fineness)._replace(cut=cut_of(family))


def cut_of(family: Family) -> Cut | None:
    """The chance of being seen is smooth in a unit's precision, so a few units stand for all."""
    if (window := family.window()) is None:
        return None
    inside = int(window.holds(family.observations()).sum())
    if inside and window.kept == 0:
        raise ValueError(f"the selection has kept=0, but {inside:,} rows did not pass it; give kept=None to learn it")
    precision, ones = family.precision(), np.ones(len(family))
    cells = group(precision, ones, _CUT_CELL, 1.0, family.kinds())
    at, weight = recombine(precision, ones, cells, np.full(cells.sizes.size, _CUT_DEGREE))
    kept = window.kept if inside else window.kept or 0.0
    return Cut(family.take(at), weight, Window(window.low[at], window.high[at], kept), inside)


def _compress(family: Family, fineness: Fineness) -> Nodes:
    z, se = family.stand_in()
    kinds = family.kinds()
    if kinds is None and z.size <= _GAUSS_NODES:
        return Nodes(family, np.ones(z.size), z, z)
    if fineness.width > FOR_POINTS.width and np.ptp(unrepeated(se)) == 0:
        fineness = FOR_POINTS  # equal se need few nodes anyway
    cells = group(z, se, fineness.width, fineness.height, kinds)
    on_a_line = (cells.box[2] == cells.box[3]) & (kinds is None)
    if on_a_line.all():
        return _on_lines(family, cells, on_a_line)
    degrees = fineness.least_degree + np.searchsorted(fineness.degree_steps, cells.sizes, "right")
    on_a_line &= cells.sizes > _GAUSS_NODES
    positions, weight = recombine(z, se, cells, np.where(on_a_line, 0, degrees))
    keep = ~on_a_line[cells.label[positions]]
    nodes = Nodes(family.take(positions[keep]), weight[keep], *cells.box[:2, cells.label[positions[keep]]])
    if not on_a_line.any():
        return nodes
    more = _on_lines(family, cells, on_a_line)
    weight, low, high = map(np.append, nodes[1:4], more[1:4])
    return Nodes(nodes.family.joined(more.family), weight, low, high)


def _on_lines(family: Family, cells: Cells, chosen: np.ndarray) -> Nodes:
    """Where a cell has one se, its Gauss rule needs the fewest nodes."""
    z, weight = cell_rules(family.stand_in()[0], cells, _GAUSS_NODES)
    keep = (weight > 1e-9) & chosen[:, None]
    low, high, se, _ = cells.box[:, np.nonzero(keep)[0]]
    return Nodes(family.at(z[keep], se.copy()), weight[keep], low, high)
