"""The gamma function and the beta distribution, in forms that kernels can call and that cancel no digits."""

import numpy as np
from scipy.special import digamma, gammaln

from dpshrink.numerics.jit import Floats, helper
from dpshrink.numerics.vectormath import ROOT_2PI, exp, horner, log, normal_cdf, series_for

LEAST_SHAPE = 0.04  # the series below hold from here
_SADDLE_POINT_SHAPE = 8.0  # from here, the saddle-point formula is good to 3e-4


def _argument(t: Floats) -> Floats:
    """Both series are in t = 1 / (1 + 2√x)."""
    return ((1 / t - 1) / 2) ** 2


def _stirling_error(x: Floats) -> Floats:
    exact = gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(ROOT_2PI)
    return np.where(x < 30, exact, 1 / (12 * x) - 1 / (360 * x**3) + 1 / (1260 * x**5))


_LAST_T = 1 / (1 + 2 * np.sqrt(LEAST_SHAPE / 2))
_STIRLING_SERIES = series_for(lambda t: _stirling_error(_argument(t)) / t**2, 15, 0.0, _LAST_T)
_DIGAMMA_SERIES = series_for(lambda t: _argument(t) * (digamma(_argument(t)) - np.log(_argument(t))), 15, 0.0, _LAST_T)


@helper
def stirling_error(x: float) -> float:
    """δ(x), in log Γ(x) = (x − ½) log x − x + ½ log 2π + δ(x)."""
    t = 1.0 / (1.0 + 2.0 * np.sqrt(x))
    return t * t * horner(_STIRLING_SERIES, t)


@helper
def digamma_error(x: float) -> float:
    """ψ(x) − log x."""
    return horner(_DIGAMMA_SERIES, 1.0 / (1.0 + 2.0 * np.sqrt(x))) / x


@helper
def log_ratio(top: float, bottom: float, difference: float) -> float:
    """log(top / bottom), accurate for nearly equal numbers too, given their `difference`."""
    excess = difference / bottom
    return excess * (1.0 - excess * (0.5 - excess / 3.0)) if abs(excess) < 1e-4 else log(top / bottom)


@helper
def beta_distribution(mean: float, variance: float, x: float) -> tuple[float, float, float]:
    """The chances below and above x, and the density at x, of the beta distribution with these moments."""
    total = min(mean * (1.0 - mean) / variance - 1.0, 1e30)
    total = max(total, LEAST_SHAPE / min(mean, 1.0 - mean))
    a, b = total * mean, total * (1.0 - mean)
    deviance = np.inf
    if 0.0 < x < 1.0:
        deviance = max(-a * log_ratio(x, mean, x - mean) - b * log_ratio(1.0 - x, 1.0 - mean, mean - x), 0.0)
    if deviance > 500.0:
        return (0.0, 1.0, 0.0) if x < mean else (1.0, 0.0, 0.0)
    information = np.sqrt(a * (1.0 - mean))
    # x^a (1 − x)^b / B(a, b)
    front = information / ROOT_2PI * exp(stirling_error(total) - stirling_error(a) - stirling_error(b) - deviance)
    density = front / (x * (1.0 - x))
    if min(a, b) >= _SADDLE_POINT_SHAPE:  # Barndorff-Nielsen's r*
        root = np.sign(x - mean) * np.sqrt(2.0 * deviance)
        if abs(root) > 1e-3:
            root += log(total * (x - mean) / information / root) / root
        else:
            root += (1.0 - 2.0 * mean) / (3.0 * information)
        tail = normal_cdf(-abs(root))
        return (tail, 1.0 - tail, density) if root < 0.0 else (1.0 - tail, tail, density)
    if x < (a + 1.0) / (total + 2.0):
        tail = front * _continued_fraction(a, b, x) / a
        return tail, 1.0 - tail, density
    tail = front * _continued_fraction(b, a, 1.0 - x) / b
    return 1.0 - tail, tail, density


@helper
def gamma_distribution(mean: float, variance: float, x: float) -> tuple[float, float, float]:
    """As `beta_distribution`. A beta distribution with a tiny mean is a gamma distribution."""
    factor = 1e-6 / mean
    below, above, density = beta_distribution(1e-6, variance * factor * factor + 1e-300, x * factor)
    return below, above, density * factor


@helper
def _continued_fraction(a: float, b: float, x: float) -> float:
    """That of the incomplete beta function (Abramowitz and Stegun, 26.5.8), two terms at a time."""
    old_top = old_bottom = top = 1.0
    bottom = 1.0 - (a + b) * x / (a + 1.0)
    for m in range(1, 100):
        middle = a + 2.0 * m
        even = m * (b - m) * x / ((middle - 1.0) * middle)
        odd = -(a + m) * (a + b + m) * x / (middle * (middle + 1.0))
        old_top, old_bottom = top + even * old_top, bottom + even * old_bottom
        new_top, new_bottom = old_top + odd * top, old_bottom + odd * bottom
        settled = abs(new_top * bottom - top * new_bottom) < 1e-6 * abs(new_top * bottom)
        inverse = 1.0 / new_bottom
        old_top, old_bottom, top, bottom = old_top * inverse, old_bottom * inverse, new_top * inverse, 1.0
        if settled:
            break
    return top
