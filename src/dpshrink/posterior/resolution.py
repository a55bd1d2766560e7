"""How finely the data resolve G, and what that means for intervals and signs.

n units cannot tell a point from a cluster narrower than about ρ = se · n^(-1/4). So no posterior component is reported
as narrower than ρ, and one that lies within a few ρ of the null has no sign.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from dpshrink.families.extent import Extent
from dpshrink.numerics.jit import Floats
from dpshrink.priors.mixture import Draws

_COARSEST = 0.32  # of an se; few units leave so much doubt about G that the draws themselves show it
_NULL_RESOLUTIONS = 2.0
_NULL_BIAS = 0.2  # of an se; real nulls are often off by half of this, however many there are
_HIDDEN = 1.25  # times n^(-1/4): the share of an atom that may be nulls, unknown to the data
_MOST_SIGNAL = 0.8  # the share of a draw that counts as not null, at most
_VAGUE = 3.0  # typical se; the margin grows no further with a unit's se


class Resolution(NamedTuple):
    typical_se: float
    units: float  # the number of informative ones
    blur: float = 1.0  # the least sd of a component, in units of ρ; 0 leaves the model's posterior as it is
    own_units: float = 0.0  # an atom is also blurred by this many times the ρ of its own units alone

    @classmethod
    def of(cls, extent: Extent, blur: float = 1.0, own_units: float = 0.0) -> Self:
        return cls(extent.typical_se, extent.units, blur, own_units)

    @property
    def share(self) -> float:
        """ρ / se."""
        return float(min(self.units**-0.25, _COARSEST))

    @property
    def typical(self) -> float:
        """ρ for a typical unit."""
        return self.share * self.typical_se

    def by_unit(self, se: Floats) -> Floats:
        """A precise unit has a finer ρ of its own, and a vague one borrows that of the others."""
        return self.share * np.sqrt(2) * se / np.hypot(1.0, se / self.typical_se)

    def margin(self, se: Floats) -> Floats:
        """A component nearer the null than this, in root mean square, has no sign."""
        if self.blur == 0:
            return np.zeros(se.size)
        return (
            np.hypot(_NULL_RESOLUTIONS * self.share, _NULL_BIAS) * se / np.hypot(1.0, se / (_VAGUE * self.typical_se))
        )

    def with_hidden_nulls(self, draws: Draws, null: float) -> Draws:
        """For signs: move to the null some of the weight of the atoms that could be hiding nulls.

        An atom hides at most the share of nulls that would give its density of estimates at the null. The data rule
        out all but about n^(-1/4) of that, and less of it the nearer the atom is to being null itself. A draw that
        is mostly null already has little to hide.
        """
        if self.blur == 0:
            return draws
        distance, noise = (draws.atoms - null) ** 2, self.typical_se**2
        most = np.sqrt(noise / (noise + draws.scales**2)) * np.exp(-0.5 * distance / (noise + draws.scales**2))
        signal_share = 1 - noise / (noise + distance + draws.scales**2)
        doubt = _HIDDEN * self.units**-0.25
        moved = draws.weights * most * doubt / np.hypot(doubt, signal_share)
        is_null = np.sqrt(distance + draws.scales**2) < self.margin(np.array([self.typical_se]))
        moved *= np.repeat(np.add.reduceat(draws.weights * ~is_null, draws.starts[:-1]), draws.sizes).clip(
            0, _MOST_SIGNAL
        )
        rest = replace(draws, weights=draws.weights - moved)
        return rest.plus(np.array([null]), np.add.reduceat(moved, draws.starts[:-1]), np.zeros(1))

    def blur_by_atom(self, draws: Draws) -> Floats:
        """In units of ρ. An atom's own units are those that the draws put within half an se of it."""
        if self.own_units == 0:
            return np.full(draws.atoms.size, self.blur)
        order = np.argsort(draws.atoms)
        atoms, below = draws.atoms[order], np.append(0, draws.weights[order].cumsum()) / len(draws)
        first, last = (atoms.searchsorted(draws.atoms + side * self.typical_se / 2) for side in (-1, 1))
        units = self.units * (below[last] - below[first]) + 1e-9
        return np.maximum(self.blur, self.own_units * units**-0.25 / self.share)
