"""How finely the data resolve G, and what that means for sds, intervals and signs. The means are left as they are.

n units cannot tell a point from a cluster narrower than about ρ = se · n^(-1/4). So no posterior component is reported
as narrower than ρ, one that lies within a few ρ of the null has no sign, and an atom near the null may hide some nulls.
The constants are tuned, on the studies `calibration` and `widths` with other seeds than they report.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from dpshrink.families.extent import Extent
from dpshrink.numerics.jit import Floats, helper
from dpshrink.numerics.vectormath import exp
from dpshrink.priors.mixture import Draws

_COARSEST = 0.32  # of an se; few units leave so much doubt about G that the draws themselves show it
_NULL_RESOLUTIONS = 2.0  # the margin around the null, in ρ
_NULL_BIAS = 0.2  # of an se; real nulls are often off by half of this, however many there are
_REFERENCE_ERRORS = 2.0  # the margin around a reference that was estimated, in its standard errors
_HIDDEN = 1.25  # times n^(-1/4): the share of an atom that may be nulls, unknown to the data
MOST_SIGNAL = 0.8  # the share of a prior that counts as not null, at most
_VAGUE = 3.0  # typical se; the margin grows no further with a unit's se


class Calibration(NamedTuple):
    """The least sd of a component, which depends on how readily an estimator takes a cluster for a point."""

    blur: float  # in units of ρ
    own_units: float = 0.0  # in units of the ρ of an atom's own units alone


SMOOTH_DP = Calibration(1.35)
PAPER_DP = Calibration(2.0)  # its prior favours one cluster
NPMLE = Calibration(1.0, 1.15)  # a bootstrap never moves an atom far from its own units
ONE_NORMAL = Calibration(1.0, 1.5)  # it has no draws at all


class Resolution(NamedTuple):
    typical_se: float
    units: float  # the number of informative ones
    calibration: Calibration | None  # None leaves the model's posterior as it is
    edges: tuple[float, ...] = (0.0,)  # where nulls are seen most, in se from the null; a selection hides the middle

    @classmethod
    def of(cls, extent: Extent, calibration: Calibration | None = None) -> Self:
        return cls(extent.typical_se, extent.units, calibration)

    @property
    def share(self) -> float:
        """ρ / se."""
        return float(min(self.units**-0.25, _COARSEST))

    @property
    def typical(self) -> float:
        """ρ for a typical unit."""
        return self.share * self.typical_se

    @property
    def blurs_alike(self) -> bool:
        """Whether every atom has the same `blur_by_atom`."""
        return self.calibration is None or self.calibration.own_units == 0

    def by_unit(self, se: Floats) -> Floats:
        """A precise unit has a finer ρ of its own, and a vague one borrows that of the others."""
        return self.share * np.sqrt(2) * se / np.hypot(1.0, se / self.typical_se)

    def margin(self, se: Floats, reference_error: float = 0.0) -> Floats:
        """A component nearer the null than this, in root mean square, has no sign."""
        if self.calibration is None:
            return np.zeros(se.size)
        bounded_se = se / np.hypot(1.0, se / (_VAGUE * self.typical_se))
        own = np.hypot(_NULL_RESOLUTIONS * self.share, _NULL_BIAS) * bounded_se
        return np.hypot(own, _REFERENCE_ERRORS * reference_error)

    def hidden_shares(self, offsets: Floats, scales: Floats, edge: float = 0.0) -> Floats:
        """The share of each atom that could be nulls, unknown to the data. `offsets` are from the null.

        An atom hides at most the share of nulls that would give its density of estimates at the `edge`. The data
        rule out all but about n^(-1/4) of that, and less of it the nearer the atom is to being null itself.
        """
        if self.calibration is None:
            return np.zeros(offsets.shape)
        distance, noise = offsets**2, self.typical_se**2
        exponent = edge**2 - (offsets - edge * self.typical_se) ** 2 / (noise + scales**2)
        most = np.sqrt(noise / (noise + scales**2)) * np.exp(0.5 * exponent)
        signal_share = 1 - noise / (noise + distance + scales**2)
        doubt = _HIDDEN * self.units**-0.25
        return most * doubt / np.hypot(doubt, signal_share)

    def is_null(self, offsets: Floats, scales: Floats) -> np.ndarray:
        """Whether each atom lies within a typical unit's margin."""
        return np.hypot(offsets, scales) < self.margin(np.array([self.typical_se]))

    def with_hidden_nulls(self, draws: Draws, null: float) -> Draws:
        """For signs: move the `hidden_shares` to the null. A draw that is mostly null already has little to hide."""
        if self.calibration is None:
            return draws
        offsets, firsts = draws.atoms - null, draws.starts[:-1]
        signal = np.add.reduceat(draws.weights * ~self.is_null(offsets, draws.scales), firsts).clip(0, MOST_SIGNAL)
        exposed = draws.weights * np.repeat(signal, draws.sizes)
        rest = replace(draws, weights=draws.weights - exposed * self.hidden_shares(offsets, draws.scales))
        # At the edge of a selection, the hidden nulls may outnumber the atom's own units.
        moved = exposed * np.mean([self.hidden_shares(offsets, draws.scales, edge) for edge in self.edges], axis=0)
        return rest.plus(np.array([null]), np.add.reduceat(moved, firsts)[:, None], np.zeros(1))

    def blur_by_atom(self, draws: Draws) -> Floats:
        """In units of ρ. An atom's own units are those that the draws put within half an se of it."""
        blur, own_units = self.calibration or (0.0, 0.0)
        if own_units == 0:
            return np.full(draws.atoms.size, blur)
        order = np.argsort(draws.atoms)
        atoms, below = draws.atoms[order], np.append(0, draws.weights[order].cumsum()) / len(draws)
        first, last = (atoms.searchsorted(draws.atoms + side * self.typical_se / 2) for side in (-1, 1))
        units = self.units * (below[last] - below[first]) + 1e-9
        return np.maximum(blur, own_units * units**-0.25 / self.share)


@helper
def least_sd(blur: float, resolution: float, se: float) -> float:
    """Of a component, on the link scale. A unit's own estimate resolves its value to one se, so that is the most."""
    width = blur * resolution
    return width if width < se else se


@helper
def chance_at_null(offset: float, variance: float, margin: float) -> float:
    """A component at a root mean square distance r from the null is at it with chance 2^−(r / margin)⁶."""
    remoteness = (offset * offset + variance) / (margin * margin + 1e-300)
    return exp(-np.log(2.0) * remoteness * remoteness * remoteness)
