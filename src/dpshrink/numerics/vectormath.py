"""exp, log and the normal tail as polynomials. Unlike libm's, they vectorise."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from dpshrink.numerics.jit import helper

ROOT_2PI = math.sqrt(2 * math.pi)
_LOG_2 = math.log(2)
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(11, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(17, 0, -2))


def _mills_series(degree: int = 14, reach: float = 37.0) -> tuple[float, ...]:
    """Interpolate Q(x) exp(x²/2) / t, a nearly flat function of t = 4 / (4 + x)."""
    least = 4 / (4 + reach)
    t = least + (1 - least) * (1 + np.cos(np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1))) / 2
    scaled_tail = [0.5 * math.erfc(x / math.sqrt(2)) * math.exp(x * x / 2) for x in 4 / t - 4]
    return tuple(np.linalg.solve(np.vander(t - 0.5), scaled_tail / t).tolist())


_MILLS_SERIES = _mills_series()


def _bit_cast(source: types.Type, target: types.Type) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda typing_context, value: (target(source), generate))


_to_bits = _bit_cast(types.float64, types.int64)
_from_bits = _bit_cast(types.int64, types.float64)


@helper
def _horner(series: tuple[float, ...], x: float) -> float:
    total = 0.0
    for coefficient in series:
        total = total * x + coefficient
    return total


@helper
def exp(x: float) -> float:
    """e^x to 1e-13, with x clamped to ±600 so that products stay clear of slow subnormal numbers."""
    x = x if x > -600.0 else -600.0
    x = x if x < 600.0 else 600.0
    power = np.floor(x / _LOG_2 + 0.5)
    return _horner(_EXP_SERIES, x - power * _LOG_2) * _from_bits((np.int32(power) + 1023) << 52)


@helper
def log(x: float) -> float:
    """The logarithm of a positive, normal x to 1e-14."""
    bits = _to_bits(x)
    power = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = _from_bits(bits - (power << 52))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return float(np.int32(power)) * _LOG_2 + ratio * _horner(_ATANH_SERIES, ratio * ratio)


@helper
def normal_cdf(x: float) -> float:
    """Φ(x), to a relative error of 1e-9 in the lower tail as well."""
    t = 4.0 / (4.0 + abs(x))
    tail = t * _horner(_MILLS_SERIES, t - 0.5) * exp(-0.5 * x * x)
    return tail if x < 0.0 else 1.0 - tail
