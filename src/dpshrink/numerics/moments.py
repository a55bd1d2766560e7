"""Posterior moments of each unit's mean, averaged over draws of the prior."""

import numpy as np

from dpshrink.numerics.jit import Floats, Ints, helper, kernel
from dpshrink.numerics.slices import in_slices
from dpshrink.numerics.vectormath import exp
from dpshrink.priors.mixture import Draws

_BLOCK = 256  # units at a time, so that the running sums stay in the first-level cache


def moments(draws: Draws, z: Floats, se: Floats) -> Floats:
    """Return three rows: the posterior mean, the posterior variance, and the variance of δ_G(z) between draws."""

    def compute(draws: Draws, z: Floats, se: Floats) -> Floats:
        result = np.zeros((3, z.size))
        _moments(draws.atoms, draws.weights, draws.scales, draws.starts, z, se, np.empty((5, _BLOCK)), result)
        return result

    return in_slices(compute, draws, z, se)


@helper
def conjugate(atom: float, scale: float, z: float, se: float) -> tuple[float, float, float, float]:
    """Under μ ~ N(atom, scale²): the exponent and precision of z's density, and the mean and variance of μ given z."""
    precision = 1.0 / (se * se + scale * scale)
    pull = scale * scale * precision
    return -0.5 * (z - atom) * (z - atom) * precision, precision, atom + pull * (z - atom), pull * se * se


@kernel
def _moments(
    atoms: Floats, weights: Floats, scales: Floats, starts: Ints, z: Floats, se: Floats, scratch: Floats, out: Floats
) -> None:
    peak, origin, mass, first, second = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    share = 1.0 / (starts.size - 1)
    for begin in range(0, z.size, _BLOCK):
        end = begin + _BLOCK
        x, s, mean, square, rule = z[begin:end], se[begin:end], out[0, begin:end], out[1, begin:end], out[2, begin:end]
        for draw in range(starts.size - 1):
            for i in range(x.size):
                peak[i], mass[i], first[i], second[i] = -np.inf, 0.0, 0.0, 0.0
            for k in range(starts[draw], starts[draw + 1]):
                atom, scale = atoms[k], scales[k]
                for i in range(x.size):
                    exponent, _, centre, _ = conjugate(atom, scale, x[i], s[i])
                    if draw == 0 and exponent > peak[i]:
                        origin[i] = centre  # moments about a likely value do not cancel
                    peak[i] = exponent if exponent > peak[i] else peak[i]
            for k in range(starts[draw], starts[draw + 1]):
                atom, scale, weight = atoms[k], scales[k], weights[k]
                for i in range(x.size):
                    exponent, precision, centre, variance = conjugate(atom, scale, x[i], s[i])
                    odds = weight * np.sqrt(precision) * s[i] * exp(exponent - peak[i])
                    offset = centre - origin[i]
                    mass[i] += odds
                    first[i] += odds * offset
                    second[i] += odds * (offset * offset + variance)
            for i in range(x.size):
                offset = first[i] / mass[i]
                mean[i] += share * offset
                square[i] += share * second[i] / mass[i]
                rule[i] += share * offset * offset
        for i in range(x.size):
            square[i] = max(square[i] - mean[i] * mean[i], 0.0)
            rule[i] = max(rule[i] - mean[i] * mean[i], 0.0)
            mean[i] += origin[i]
