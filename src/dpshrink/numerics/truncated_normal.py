"""N(z, se²) restricted to an interval, accurate however far outside z lies."""

import numpy as np

from dpshrink.numerics.jit import Floats, helper, kernel
from dpshrink.numerics.vectormath import exp

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(48)


def truncated_moments(z: Floats, se: Floats, lower: float, upper: float) -> Floats:
    """Return three rows: mass, mean and variance.

    The mass is ∫ k(θ) / max k dθ over the interval, for k(θ) = exp(−(z − θ)² / 2se²), so it never underflows.
    """
    result = np.empty((3, z.size))
    _integrate(z, se, lower, upper, result)
    return result


@kernel
def _integrate(z: Floats, se: Floats, lower: float, upper: float, out: Floats) -> None:
    """Gauss-Legendre quadrature where k is above e^-36 of its maximum. Closed forms cancel in the tails."""
    for i in range(z.size):
        mode = min(max(z[i], lower), upper)
        outside = (mode - z[i]) / se[i]
        reach = 72.0 / (np.sqrt(outside * outside + 72.0) + abs(outside))
        left, right = max((lower - mode) / se[i], -reach), min((upper - mode) / se[i], reach)
        mass = first = second = 0.0
        for j in range(_POINTS.size):
            t = 0.5 * (left + right + (right - left) * _POINTS[j])
            height = _WEIGHTS[j] * exp(-t * (0.5 * t + outside))
            mass, first, second = mass + height, first + height * t, second + height * t * t
        out[0, i] = 0.5 * (right - left) * se[i] * mass
        out[1, i] = mode + se[i] * first / mass
        out[2, i] = se[i] * se[i] * (second / mass - (first / mass) ** 2)


@helper
def truncated_draw(rng: np.random.Generator, z: float, se: float, lower: float, upper: float) -> float:
    """One draw, by rejection from a uniform, a normal or an exponential (Robert, 1995)."""
    mode = min(max(z, lower), upper)
    outside, width = abs(mode - z) / se, (upper - lower) / se
    rate = 0.5 * (outside + np.sqrt(outside * outside + 4.0))
    while True:
        if width * rate < 2.0:
            draw = lower + (upper - lower) * rng.random()
            t = abs(draw - mode) / se
            log_accept = -t * (0.5 * t + outside)
        elif outside == 0.0:
            draw, log_accept = z + se * rng.standard_normal(), 0.0
        else:
            t = -np.log(1.0 - rng.random()) / rate
            draw = mode + se * (t if z < lower else -t)
            log_accept = -0.5 * (t - 1.0 / rate) ** 2
        if lower <= draw <= upper and (log_accept == 0.0 or np.log(rng.random()) < log_accept):
            return draw
