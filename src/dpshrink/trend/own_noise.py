"""Tell a prior that follows the se from an se that follows its own estimate.

An se that is computed from its estimate z has log se = a + k x(z), nearly, where x rises with z and only a is free of
the noise. The estimates then seem to follow the se, but they do not follow a. So look for the k that leaves the least
dependence. If little is left, the data cannot tell the two apart. Formulas that bend, or that take a covariate too,
show in another way: a trend that follows them leaves less noise than the se promise.

The constants are tuned on `dependence`.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from dpshrink.numerics.jit import Floats
from dpshrink.trend.features import CURVE_DEGREE

_SEEN = 15.0  # a χ² on CURVE_DEGREE df; chance gives this once in a hundred
_LEFT_BY_CHANCE = 20.0  # a χ² on one df less; chance gives this once in two thousand
_LEFT_BY_BENDS = 0.04  # of the whole χ², since real formulas are not quite straight
_MOSTLY = 0.7  # of the variance of log se; an se that follows its estimate so closely has little else to say
_OUTLIER = 4.0  # standard deviations; a residual counts for no more
_VAGUE_SHARE, _TOO_LITTLE = 0.2, 2.5  # of the rows; and the standard errors by which their noise may fall short
# The k to try first, as multiples of the slope of log se on x. A formula gives about 1, and a true trend wants more.
_SLOPES = np.linspace(0, 1, 6)
_STRETCHES, _LEAST_STRETCH = 40, 4  # of rows in the order of their se, by which repeats are measured


class Dependence(NamedTuple):
    whole: float  # the χ² for a location that follows log se
    left: float  # the least χ² for one that follows a
    explained: float  # the share of the variance of log se that x, or else z², explains

    @property
    def is_formula(self) -> bool:
        return self.explained >= _MOSTLY

    @property
    def is_real(self) -> bool:
        return not self.is_formula and self.left > _LEFT_BY_CHANCE + _LEFT_BY_BENDS * self.whole

    @property
    def may_be_noise(self) -> bool:
        return self.is_formula or (self.whole > _SEEN and not self.is_real)


class Residuals(NamedTuple):
    """Of each estimate from the mean of its prior, with the variance of that prior."""

    values: Floats
    prior_variance: Floats

    def scores(self, log_se: Floats) -> tuple[Floats, Floats]:
        """Each row's pull on the location of its prior, and the variance of that.

        It is linear in the estimate, so skewed noise does not bias it. The variance is half the row's own square.
        """
        precision = 1 / (self.prior_variance + np.exp(2 * log_se))
        centred = self.values - np.average(self.values, weights=precision)
        standard = (centred * np.sqrt(precision)).clip(-_OUTLIER, _OUTLIER)
        return standard * np.sqrt(precision), (standard**2 + np.mean(standard**2)) / 2 * precision + 1e-300

    def chi_square(self, log_se: Floats) -> float:
        """The score statistic for a location that is a curve in the rank of the se."""
        (score, variance), curves = self.scores(log_se), legvander(_ranks(log_se), CURVE_DEGREE)
        pull, information = score @ curves, curves.T * variance @ curves
        return float(pull @ np.linalg.lstsq(information, pull, rcond=1e-10)[0] - pull[0] ** 2 / information[0, 0])


def dependence(z: Floats, log_se: Floats, residuals: Residuals, weight: float) -> Dependence:
    """`weight` is that of each row. Copies of a row count once."""
    once = np.unique(z + 1j * log_se, return_index=True)[1]
    z, log_se, residuals = z[once], log_se[once], Residuals(*(column[once] for column in residuals))
    # x is z itself or, for skewed estimates, the logit of their rank: whichever the se follows more closely.
    shapes = [_standard(x) for x in (z, np.arctanh(_ranks(z)), z**2)]
    shares = [float(np.mean(x * _standard(log_se))) ** 2 for x in shapes]
    x, whole = shapes[np.argmax(shares[:2])], weight * residuals.chi_square(log_se)
    if whole <= _SEEN:
        return Dependence(whole, whole, max(shares))

    def left(multiple: float) -> float:
        return weight * residuals.chi_square(log_se - multiple * np.mean(x * log_se) * x)

    finer = min(_SLOPES, key=left) + _SLOPES[1] * np.linspace(-0.8, 0.8, 9)
    return Dependence(whole, min(map(left, finer)), max(shares))


def takes_up_noise(log_se: Floats, residuals: Residuals) -> bool:
    """Whether the vaguest rows, which are mostly noise, lie nearer to their priors' means than their se allow."""
    vaguest = np.argsort(-log_se)[: int(_VAGUE_SHARE * log_se.size)]
    squares = (residuals.values[vaguest] / np.exp(log_se[vaguest])) ** 2
    return bool(squares.sum() < squares.size - _TOO_LITTLE * np.sqrt(2 * squares.size))


def repetition(log_se: Floats, residuals: Residuals) -> float:
    """How many times over the rows count the same noise, as variants in linkage do: 1 if they are independent.

    Such rows share their se too. So the scores are summed over short stretches of se, and what a smooth curve leaves of
    those sums is compared with what independent rows would leave.
    """
    size, count = log_se.size, min(_STRETCHES, log_se.size // _LEAST_STRETCH)
    if count <= 2 * CURVE_DEGREE:
        return 1.0
    order, starts = np.lexsort([np.random.default_rng(0).random(size), log_se]), np.arange(count) * size // count
    sums, variances, ranks = np.add.reduceat(np.array([*residuals.scores(log_se), _ranks(log_se)])[:, order], starts, 1)
    curves = legvander(ranks / np.diff(starts, append=size), CURVE_DEGREE) * np.sqrt(variances)[:, None]
    standard, df = sums / np.sqrt(variances), count - CURVE_DEGREE - 1
    left = standard - curves @ np.linalg.lstsq(curves, standard)[0]
    return float(max(1.0, left @ left / df / (1 + 2 * np.sqrt(2 / df))))  # less two of its standard errors


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() + 1e-300)


def _ranks(values: Floats) -> Floats:
    """From −1 to 1. Ties share theirs."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((2 * counts.cumsum() - counts) / values.size - 1)[inverse]
