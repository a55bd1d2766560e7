"""The likelihood of weighted nodes under point masses: its values, gradient and curvature.

Atoms are sorted, so each node visits only those within reach, and widely spread data stay cheap.
"""

from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats, helper, kernel
from dpshrink.numerics.vectormath import exp

_REACH = 80.0  # in se²: farther atoms have less than e^-40 of the best allowed atom's likelihood
_FEW = 64  # up to this many atoms, a pass over all nodes for each is faster than searching


class Likelihood(NamedTuple):
    """Node m has likelihood L_m(θ) = exp(floor_m − (z_m − θ)² / 2se_m²), which is 1 at the best allowed θ."""

    z: Floats
    se: Floats
    share: Floats  # of all units
    floor: Floats

    def density(self, atoms: Floats, weights: Floats) -> Floats:
        """f_m = Σ_k w_k L_m(θ_k)."""
        result = np.full(self.z.size, 1e-100)  # so that dividing by it is safe
        _density(self, atoms, weights, result)
        return result

    def gradient(self, density: Floats, at: Floats) -> Floats:
        """D(θ) = Σ_m share_m L_m(θ) / f_m. A prior is optimal exactly when D ≤ 1 everywhere."""
        result = np.zeros(at.size)
        _gradient(self, density, at, result)
        return result

    def curvature(self, density: Floats, atoms: Floats) -> Floats:
        """The lower triangle of Σ_m share_m L_m(θ_j) L_m(θ_k) / f_m²."""
        result = np.zeros((atoms.size, atoms.size))
        _curvature(self, density, atoms, np.empty(atoms.size), result)
        return result


@helper
def _window(nodes: Likelihood, m: int, atoms: Floats) -> tuple[int, int]:
    reach = nodes.se[m] * np.sqrt(_REACH + 2.0 * nodes.floor[m])
    return _count_below(atoms, nodes.z[m] - reach), _count_below(atoms, nodes.z[m] + reach)


@helper
def _count_below(atoms: Floats, value: float) -> int:
    first, size = 0, atoms.size
    while size > 1:
        first += (size // 2) * (atoms[first + size // 2] < value)
        size -= size // 2
    return first + (atoms[first] < value)


@helper
def _value(nodes: Likelihood, m: int, atom: float) -> float:
    return exp(nodes.floor[m] - 0.5 * ((nodes.z[m] - atom) / nodes.se[m]) ** 2)


@kernel
def _density(nodes: Likelihood, atoms: Floats, weights: Floats, out: Floats) -> None:
    if atoms.size <= _FEW:
        for k in range(atoms.size):
            for m in range(out.size):
                out[m] += weights[k] * _value(nodes, m, atoms[k])
        return
    for m in range(out.size):
        begin, end = _window(nodes, m, atoms)
        near, near_weights, total = atoms[begin:end], weights[begin:end], out[m]
        for k in range(near.size):
            total += near_weights[k] * _value(nodes, m, near[k])
        out[m] = total


@kernel
def _gradient(nodes: Likelihood, density: Floats, at: Floats, out: Floats) -> None:
    if at.size <= _FEW:
        for k in range(at.size):
            total = 0.0
            for m in range(density.size):
                total += nodes.share[m] / density[m] * _value(nodes, m, at[k])
            out[k] = total
        return
    for m in range(density.size):
        begin, end = _window(nodes, m, at)
        near, near_out, factor = at[begin:end], out[begin:end], nodes.share[m] / density[m]
        for k in range(near.size):
            near_out[k] += factor * _value(nodes, m, near[k])


@kernel
def _curvature(nodes: Likelihood, density: Floats, atoms: Floats, scratch: Floats, out: Floats) -> None:
    for m in range(density.size):
        begin, end = _window(nodes, m, atoms)
        near, factor = atoms[begin:end], np.sqrt(nodes.share[m]) / density[m]
        for k in range(near.size):
            value = factor * _value(nodes, m, near[k])
            scratch[k] = value if value > 1e-30 else 0.0
        for j in range(near.size):
            row, value = out[begin + j, begin:], scratch[j]
            for k in range(j + 1):
                row[k] += value * scratch[k]
