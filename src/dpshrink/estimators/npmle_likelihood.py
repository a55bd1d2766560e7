"""The likelihood of weighted units under point masses: its values, gradient and curvature.

Atoms are sorted, so each unit visits only those within reach, and widely spread data stay cheap.

Under a selection, −Σ log P_G(seen) is replaced by its tangent at the current G, which lies below it. So each atom has
a *cost* c(θ), in proportion to its chance of being seen. In the weights w c(θ) of the seen units, the problem is the
usual one with the likelihoods L / c.
"""

from typing import NamedTuple

import numpy as np

from dpshrink.families.family import Units
from dpshrink.families.selection import Cut
from dpshrink.numerics.jit import Floats, helper, kernel
from dpshrink.numerics.points import count_below
from dpshrink.numerics.vectormath import exp
from dpshrink.priors.mixture import Mixture

_FEW = 64  # up to this many atoms, a pass over all units for each is faster than searching


class Frame(NamedTuple):
    """What the kernels need of each unit, beside its likelihood."""

    share: Floats  # of the whole weight
    lift: Floats  # added to the log-likelihood, so that it is about 0 at the best allowed θ
    low: Floats  # the likelihood is negligible outside [low, high]
    high: Floats


class Likelihood(NamedTuple):
    """L_m(θ) for each unit m, with the units' normal stand-ins."""

    units: Units
    frame: Frame
    z: Floats
    se: Floats
    cut: Cut | None = None
    prices: Floats = np.empty(0)  # of passing the cut at each of its units, and last of not passing it

    def costs(self, atoms: Floats) -> Floats:
        if self.cut is None:
            return np.ones(atoms.size)
        return self.cut.passing(atoms) @ self.prices[:-1] + self.prices[-1]

    def tangent_at(self, prior: Mixture) -> "Likelihood":
        if self.cut is None:
            return self
        passing = prior.weights @ self.cut.passing(prior.atoms)
        kept = self.cut.likeliest_kept(passing)
        prices = self.cut.weight / self.cut.weight.sum() / (kept + (1 - kept) * passing)
        return self._replace(prices=np.append((1 - kept) * prices, kept * prices.sum()))

    def reweighted(self, weight: Floats) -> "Likelihood":
        return self._replace(frame=self.frame._replace(share=weight / weight.sum()))

    def density(self, atoms: Floats, weights: Floats) -> Floats:
        """f_m = Σ_k w_k L_m(θ_k)."""
        result = np.full(self.z.size, 1e-100)  # so that dividing by it is safe
        _density(self.units, self.frame, atoms, weights / self.costs(atoms), result)
        return result

    def gradient(self, density: Floats, at: Floats) -> Floats:
        """D(θ) = Σ_m share_m L_m(θ) / f_m. A prior is optimal exactly when D ≤ 1 everywhere."""
        result = np.zeros(at.size)
        _gradient(self.units, self.frame, self.frame.share / density, at, result)
        return result / self.costs(at)

    def curvature(self, density: Floats, atoms: Floats) -> Floats:
        """The lower triangle of Σ_m share_m L_m(θ_j) L_m(θ_k) / f_m²."""
        result = np.zeros((atoms.size, atoms.size))
        _curvature(self.units, self.frame, density, atoms, np.empty(atoms.size), result)
        if self.cut is not None:
            result /= np.outer(costs := self.costs(atoms), costs)
        return result


@helper
def _window(frame: Frame, m: int, atoms: Floats) -> tuple[int, int]:
    return count_below(atoms, frame.low[m]), count_below(atoms, frame.high[m])


@helper
def _value(units: Units, frame: Frame, part: int, m: int, atom: float) -> float:
    exponent, factor = units.likelihood(part, m, atom, 0.0)
    return factor * exp(frame.lift[m] + exponent)


@kernel
def _density(units: Units, frame: Frame, atoms: Floats, weights: Floats, out: Floats) -> None:
    for part in range(units.parts()):
        if atoms.size <= _FEW:
            for k in range(atoms.size):
                weight, atom = weights[k], atoms[k]
                for m in range(out.size):
                    out[m] += weight * _value(units, frame, part, m, atom)
            continue
        for m in range(out.size):
            begin, end = _window(frame, m, atoms)
            near, near_weights, total = atoms[begin:end], weights[begin:end], out[m]
            for k in range(near.size):
                total += near_weights[k] * _value(units, frame, part, m, near[k])
            out[m] = total


@kernel
def _gradient(units: Units, frame: Frame, factors: Floats, at: Floats, out: Floats) -> None:
    for part in range(units.parts()):
        if at.size <= _FEW:
            for k in range(at.size):
                total = out[k]
                for m in range(factors.size):
                    total += factors[m] * _value(units, frame, part, m, at[k])
                out[k] = total
            continue
        for m in range(factors.size):
            begin, end = _window(frame, m, at)
            near, near_out, factor = at[begin:end], out[begin:end], factors[m]
            for k in range(near.size):
                near_out[k] += factor * _value(units, frame, part, m, near[k])


@kernel
def _curvature(units: Units, frame: Frame, density: Floats, atoms: Floats, scratch: Floats, out: Floats) -> None:
    for m in range(density.size):
        begin, end = _window(frame, m, atoms)
        near, factor = atoms[begin:end], np.sqrt(frame.share[m]) / density[m]
        for part in range(units.parts()):
            for k in range(near.size):
                value = (scratch[k] if part else 0.0) + factor * _value(units, frame, part, m, near[k])
                scratch[k] = value if value > 1e-30 else 0.0
        for j in range(near.size):
            row, value = out[begin + j, begin:], scratch[j]
            for k in range(j + 1):
                row[k] += value * scratch[k]
