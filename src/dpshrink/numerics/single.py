"""Arithmetic in single precision, for loops whose speed matters more than their last nine digits."""

import math
from typing import Any

import numpy as np

from dpshrink.numerics.jit import helper, horner, single_from_bits, single_to_bits
from dpshrink.numerics.vectormath import series_for

single: Any = np.float32  # numba makes a double of a single that meets a plain number, so each constant is one
_whole: Any = np.int32

# Derived: likelihoods from e^−115 to 1, times weights from 1e-10, are normal singles once they are multiplied by 2^83.
_HEADROOM, _LEAST_EXPONENT, _MOST_EXPONENT = 83, single(-115), single(20)
LEAST_LIKELIHOOD = single(2.0**_HEADROOM * math.exp(_LEAST_EXPONENT))
_FRACTION_BITS, _BIAS = 23, 127
_LOG_2, _HALF, _ONE = single(math.log(2)), single(0.5), single(1)
_EXP_SERIES = tuple(map(single, series_for(np.exp, 5, -math.log(2) / 2, math.log(2) / 2)))
_ATANH_SERIES = tuple(single(2 / k) for k in (7, 5, 3, 1))
_LARGEST = 1e37


@helper
def scaled_exp(x: float) -> float:
    """e^x times a large constant, to about 2e-7."""
    x = x if x > _LEAST_EXPONENT else _LEAST_EXPONENT
    x = x if x < _MOST_EXPONENT else _MOST_EXPONENT
    power = np.floor(x / _LOG_2 + _HALF)
    scale = single_from_bits(_whole((_whole(power) + _BIAS + _HEADROOM) << _FRACTION_BITS))
    return horner(_EXP_SERIES, x - power * _LOG_2) * scale


@helper
def log_quotient(top: float, bottom: float) -> float:
    """log(top / bottom) of two positive singles. The quotient itself, which might overflow, is never formed."""
    bits = single_to_bits(top)
    power = _whole(bits - single_to_bits(bottom) + (1 << _FRACTION_BITS - 1)) >> _FRACTION_BITS
    near = single_from_bits(_whole(bits - (power << _FRACTION_BITS)))
    gap = (near - bottom) / (near + bottom)
    return single(_whole(power)) * _LOG_2 + gap * horner(_ATANH_SERIES, gap * gap)


@helper
def inverse_root(x: float) -> float:
    """1 / √x of a double from 1 to 1e37, to 1e-13. One Newton step from a single is twice as fast as dividing."""
    x = x if x < _LARGEST else _LARGEST
    rough = np.float64(_ONE / np.sqrt(single(x)))
    return rough * (1.5 - 0.5 * x * rough * rough)
