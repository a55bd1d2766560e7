"""The gamma function and the beta distribution, in forms that kernels can call and that cancel no digits."""

import numpy as np
from scipy.special import digamma, gammaln

from dpshrink.numerics.jit import Floats, helper, horner
from dpshrink.numerics.vectormath import ROOT_2PI, exp, log, normal_cdf, series_for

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
    """The chances below and above x, and the density at x, of the beta distribution with these moments.

    Two formulas are worked out and one is chosen, since a loop without branches vectorises.
    """
    total = _within(mean * (1.0 - mean) / variance - 1.0, LEAST_SHAPE / _within(mean, 0.0, 1.0 - mean), 1e30)
    a, b, inside = total * mean, total * (1.0 - mean), _within(x, 1e-100, 1.0 - 1e-16)
    gap, information = inside - mean, np.sqrt(a * (1.0 - mean))
    deviance = abs(a * log_ratio(inside, mean, gap) + b * log_ratio(1.0 - inside, 1.0 - mean, -gap))
    # x^a (1 − x)^b / B(a, b)
    front = information / ROOT_2PI * exp(stirling_error(total) - stirling_error(a) - stirling_error(b) - deviance)

    root = np.sqrt(2.0 * deviance) * (1.0 if gap > 0.0 else -1.0)  # then corrected, to Barndorff-Nielsen's r*
    skew = (1.0 - 2.0 * mean) / (3.0 * information)
    root += log(abs(total * gap / information / root)) / root if abs(root) > 1e-3 else skew

    use_root = a >= _SADDLE_POINT_SHAPE and b >= _SADDLE_POINT_SHAPE
    is_lower = root < 0.0 if use_root else inside < (a + 1.0) / (total + 2.0)
    near, far, at = (a, b, inside) if is_lower else (b, a, 1.0 - inside)
    by_fraction, by_root = front * _continued_fraction(near, far, at) / near, normal_cdf(-abs(root))
    tail = by_root if use_root else by_fraction
    if not (0.0 < x < 1.0 and deviance < 500.0):
        tail, front, is_lower = 0.0, 0.0, x < mean
    density = front / (inside * (1.0 - inside))
    return (tail, 1.0 - tail, density) if is_lower else (1.0 - tail, tail, density)


@helper
def _within(x: float, low: float, high: float) -> float:
    x = x if x > low else low
    return x if x < high else high


@helper
def gamma_distribution(mean: float, variance: float, x: float) -> tuple[float, float, float]:
    """As `beta_distribution`. A beta distribution with a tiny mean is a gamma distribution."""
    factor = 1e-6 / mean
    below, above, density = beta_distribution(1e-6, variance * factor * factor + 1e-300, x * factor)
    return below, above, density * factor


@helper
def _continued_fraction(a: float, b: float, x: float) -> float:
    """That of the incomplete beta function (Abramowitz and Stegun, 26.5.8), from its last terms to its first."""
    top, bottom = _three_steps(a, b, x, 9.0, 1.0, 1.0)
    top, bottom = _three_steps(a, b, x, 6.0, top, bottom)
    top, bottom = _three_steps(a, b, x, 3.0, top, bottom)
    return top / (top - (a + b) * x / (a + 1.0) * bottom)


@helper
def _three_steps(a: float, b: float, x: float, m: float, top: float, bottom: float) -> tuple[float, float]:
    top, bottom = _step(a, b, x, m, top, bottom)
    top, bottom = _step(a, b, x, m - 1.0, top, bottom)
    return _step(a, b, x, m - 2.0, top, bottom)


@helper
def _step(a: float, b: float, x: float, m: float, top: float, bottom: float) -> tuple[float, float]:
    """1 + d_2m / (1 + d_2m+1 / r), for r = top / bottom."""
    middle = a + 2.0 * m
    factor = x / ((middle - 1.0) * middle * (middle + 1.0))
    inner = top - (a + m) * (a + b + m) * (middle - 1.0) * factor * bottom
    return inner + m * (b - m) * (middle + 1.0) * factor * top, inner
