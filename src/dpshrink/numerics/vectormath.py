"""exp, log and the normal distribution as polynomials. Unlike libm's, they vectorise."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from dpshrink.numerics.jit import Floats, from_bits, helper, horner, to_bits

ROOT_2PI = math.sqrt(2 * math.pi)
_LOG_2 = math.log(2)
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


def series_for(function: Callable[[Floats], Floats], degree: int, low: float, high: float) -> tuple[float, ...]:
    """The coefficients, highest first, of the polynomial that interpolates `function` at Chebyshev points."""
    return tuple(Chebyshev.interpolate(function, degree, [low, high]).convert(kind=Polynomial).coef[::-1].tolist())


def _flattened_tail(u: Floats) -> Floats:
    """Q(x) exp(x²/2) / t, a nearly flat function of t = 4 / (4 + x) = u + ½."""
    t = u + 0.5
    return np.array([0.5 * math.erfc(x / math.sqrt(2)) * math.exp(x * x / 2) for x in 4 / t - 4]) / t


# As 1 + x P(x), so that e^0 is exactly 1. The range is a little lopsided, to keep its points off 0.
_EXP_SERIES = (*series_for(lambda x: np.expm1(x) / x, 8, -_LOG_2 / 2, _LOG_2 / 2 + 0.01), 1.0)
_ATANH_SERIES = tuple(2 / k for k in range(17, 0, -2))
_TAIL_SERIES = series_for(_flattened_tail, 14, 4 / (4 + 37) - 0.5, 0.5)


@helper
def exp(x: float) -> float:
    """e^x to 1e-13, with x clamped to ±600 so that products stay clear of slow subnormal numbers."""
    x = x if x > -600.0 else -600.0
    x = x if x < 600.0 else 600.0
    power = np.floor(x / _LOG_2 + 0.5)
    return horner(_EXP_SERIES, x - power * _LOG_2) * from_bits((np.int32(power) + 1023) << 52)


@helper
def log(x: float) -> float:
    """The logarithm of a positive, normal x to 1e-14."""
    bits = to_bits(x)
    power = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = from_bits(bits - (power << 52))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return float(np.int32(power)) * _LOG_2 + ratio * horner(_ATANH_SERIES, ratio * ratio)


@helper
def normal_cdf(x: float) -> float:
    """Φ(x), to a relative error of 1e-9 in the lower tail as well."""
    t = 4.0 / (4.0 + abs(x))
    tail = t * horner(_TAIL_SERIES, t - 0.5) * exp(-0.5 * x * x)
    return tail if x < 0.0 else 1.0 - tail


@helper
def normal_density(x: float, sd: float) -> float:
    return exp(-0.5 * (x / sd) ** 2) / (sd * ROOT_2PI)
