"""Ways to answer for many units at less than the cost of visiting every atom for each."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from dpshrink.families.family import Family
from dpshrink.numerics.cells import Cells
from dpshrink.numerics.jit import Floats
from dpshrink.numerics.tabulate import Function, Tolerance, cells_for, tabulate
from dpshrink.priors.mixture import Draws
from dpshrink.summaries.calibration import Resolution
from dpshrink.summaries.components import for_crowds

Question = Callable[[Family, Draws, Floats | float], Floats]

# Units × atoms, with equal se and without. Below these, interpolation costs more than it saves. Tuned on `speed`.
_DIRECT_WORK, _DIRECT_UNEQUAL_WORK = 500_000, 3_000_000
_EXACT_WORK = 10_000_000  # where nothing can be interpolated, up to here every unit gets all the draws
_MANY = 5000  # units; with fewer, the draws differ too much to be averaged
_COARSE_UNITS = 3000.0  # every unit visits every component there, so they are only as fine as this many resolve
_CROWD = 20  # units of a cell; among this many, one unit's own pull on G is negligible


class Shortcuts:
    def __init__(self, family: Family, resolution: Resolution | None) -> None:
        self._family, self._resolution = family, resolution

    def each_unit(
        self, ask: Question, draws: Draws, tolerance: Tolerance, argument: Floats | float = 0.0, exact: bool = False
    ) -> Floats:
        """Return `ask(family, draws, argument)`, which has a column for each unit.

        Units in a crowd get the average of the draws, with like atoms merged, unless `exact` can be had cheaply.
        """
        family = self._family
        work = draws.atoms.size * len(family)
        if work <= _DIRECT_WORK or (work <= _DIRECT_UNEQUAL_WORK and np.ptp(self._stand_in[1]) > 0):
            return ask(family, draws, argument)
        if np.ptp(argument) > 0 or not self._is_planar:
            return self._by_average_prior(ask, draws, np.broadcast_to(argument, len(family)))

        def under(draws: Draws) -> Function:
            return lambda z, se: ask(family.at(z, se), draws, float(np.ravel(argument)[0]))

        average = draws if exact or len(family) < _MANY else for_crowds(draws, self._resolution)
        return tabulate(under(average), *self._stand_in, self._cells, tolerance, under(draws))

    def _by_average_prior(self, ask: Question, draws: Draws, arguments: Floats) -> Floats:
        """Without interpolation. Ties are answered once."""
        first, inverse = _distinct([arguments, *(getattr(self._family, name) for name in self._family.columns)])
        family, arguments = self._family.take(first), arguments[first]
        if draws.atoms.size * first.size <= _EXACT_WORK:
            return ask(family, draws, arguments)[:, inverse]
        alone = self._cells.sizes[self._cells.label[first]] < _CROWD
        coarser = self._resolution and self._resolution._replace(units=min(self._resolution.units, _COARSE_UNITS))
        result = ask(family, for_crowds(draws, coarser), arguments)
        result[:, alone] = ask(family.take(alone), draws, arguments[alone])
        return result[:, inverse]

    @cached_property
    def _is_planar(self) -> bool:
        return self._family.kinds() is None

    @cached_property
    def _stand_in(self) -> tuple[Floats, Floats]:
        return self._family.stand_in()

    @cached_property
    def _cells(self) -> Cells:
        return cells_for(*self._stand_in)


def _distinct(columns: list[Floats]) -> tuple[np.ndarray, np.ndarray]:
    """The position of one row of each distinct kind, and each row's kind."""
    size = columns[0].size
    sample = np.array([column[:: max(1, size // 2000)] for column in columns])
    if np.unique(sample, axis=1).shape == sample.shape:  # too few ties to pay for a sort
        return np.arange(size), np.arange(size)
    kind = np.zeros(size, np.int64)
    for column in columns:
        if column.min() < column.max():
            kind = np.unique(kind * size + np.unique(column, return_inverse=True)[1], return_inverse=True)[1]
    first = np.empty(kind.max() + 1, np.int64)
    first[kind] = np.arange(size)
    return first, kind
