"""Counts of successes: y ~ Binomial(trials, p).

An atom is a beta distribution of mean p = 1 / (1 + e^−θ) = 1 − q, with the shapes a = 1 / (τ² q) and b = 1 / (τ² p).
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from dpshrink.families.counts import (
    LEAST_SEEN,
    LIMIT_EVENTS,
    NEARLY_ZERO,
    Counts,
    check_counts,
    concentration,
    log_shortfall,
    own_or,
    unless_all,
)
from dpshrink.families.family import Placed
from dpshrink.numerics.checks import check_columns, refuse
from dpshrink.numerics.jit import Floats, Ints, compiled_methods, helper
from dpshrink.numerics.special import beta_distribution, digamma_error, log_ratio, stirling_error
from dpshrink.numerics.vectormath import exp, log
from dpshrink.priors.shapes import BETA, LARGEST_LOGIT


class Binomial(Counts):
    """`successes` in `trials`. The results are proportions.

    Signs compare each proportion with `reference`, which is by default the pooled proportion. Rows with fewer
    successes than `least` were left out of the table.
    """

    name = "binomial"
    value_name = "proportion"
    needs = "a count and trials above 0"
    columns = ("successes", "trials", "offset", "stretch")
    shape = BETA
    cost = 13.0
    precision_name = "trials"

    def __init__(
        self, successes: ArrayLike, trials: ArrayLike, *, reference: float | None = None, least: int = 0
    ) -> None:
        columns, self.index = check_columns(successes=successes, trials=trials, offset=0, stretch=1)
        self.successes, self.trials, self.offset, self.stretch = columns
        check_counts("successes", self.successes)
        check_counts("trials", self.trials)
        refuse("successes", self.successes, self.successes > self.trials, "there are more successes than trials")
        self._set_reference(reference)
        self._set_least("successes", least)

    @property
    def size(self) -> Floats:
        return self.trials

    def _margins(self) -> tuple[Floats, Floats]:
        return self.successes, self.trials - self.successes

    def _shapes(self, counts: Floats) -> Floats:
        """The fewest trials give the narrowest shapes, and those may put a floor under the successes by themselves."""
        from scipy.stats import binom

        trials = np.append(np.unique(self.trials)[:8], self.trials.max())[:, None]
        means = np.arange(0.05, np.sqrt(counts.max()) + 2, 0.15) ** 2
        pairs = np.unique(np.array(np.broadcast_arrays(trials, np.minimum(means / trials, 1))).reshape(2, -1), axis=1)
        return binom.pmf(counts, *pairs)

    def estimates(self) -> tuple[Floats, Floats]:
        trials = np.where(self.trials > 0, self.trials, np.nan)
        share = self.successes / trials
        return share, np.sqrt(share * (1 - share) / trials)

    def stand_in(self) -> tuple[Floats, Floats]:
        successes, failures = (margin + 0.5 for margin in self._margins())
        return self._unplaced(np.log(successes / failures)), np.sqrt(1 / successes + 1 / failures) / self.stretch

    def at(self, z: Floats, se: Floats) -> Self:
        successes, failures = (((1 + np.exp(logit)) / se**2 - 0.5).clip(NEARLY_ZERO) for logit in (z, -z))
        offset, stretch = np.zeros(z.size), np.ones(z.size)
        return self._with(successes=successes, trials=successes + failures, offset=offset, stretch=stretch)

    def kinds(self) -> Ints | None:
        if (self.stretch == 1).all() and not self.offset.any():
            return None
        return self._kinds_by_trend() + 4096 * np.round(2 * self.offset).astype(int)

    def placed(self, location: Floats, scale: Floats) -> Placed:
        return Placed(self._with(offset=location, stretch=scale), 0.0, 1.0)

    def simulate(self, values: Floats, rng: np.random.Generator) -> Floats:
        return rng.binomial(self.trials.astype(int), values) / self.trials

    def units(self) -> "BinomialUnits":
        successes, failures = self._margins()
        placement = unless_all(self.offset, 0.0), unless_all(self.stretch, 1.0)
        return BinomialUnits(successes.copy(), failures, *placement, self._near_peaks())

    def log_peaks(self) -> Floats:
        successes, failures = self._margins()
        return self._near_peaks() + gammaln(self.trials + 1) - gammaln(successes + 1) - gammaln(failures + 1)

    def blanked(self, blank: np.ndarray, centre: float, spread: float) -> Self:
        return self._with(trials=np.where(blank, 1e-12, self.trials))

    def reach(self, drop: Floats | float) -> tuple[Floats, Floats]:
        def least_logit(counts: Floats) -> Floats:
            log_share = np.log(counts.clip(1e-300) / self.trials) - log_shortfall(counts, drop)
            return log_share - np.log(-np.expm1(log_share))

        successes, failures = self._margins()
        return self._unplaced(least_logit(successes)), self._unplaced(-least_logit(failures))

    def mode_range(self) -> tuple[float, float]:
        """No successes, or no failures, peak at a limit."""
        successes, failures = (
            np.maximum(margin / self.trials, LIMIT_EVENTS / self.trials.sum()) for margin in self._margins()
        )
        modes = self._unplaced(np.log(successes / failures))
        return float(modes.min()), float(modes.max())

    def _near_peaks(self) -> Floats:
        return sum(margin * np.log((margin + 0.5) / (self.trials + 1)) for margin in self._margins())  # type: ignore[return-value]

    def _unplaced(self, logits: Floats) -> Floats:
        return (logits - self.offset) / self.stretch


@compiled_methods
class BinomialUnits(NamedTuple):
    successes: Floats
    failures: Floats
    offset: Floats | None
    stretch: Floats | None
    peak: Floats

    def parts(self) -> int:
        return 1

    def likelihood(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        """B(a + y, b + f) / B(a, b), for y successes and f failures, with its gamma functions in Stirling's form."""
        y, f = self.successes[unit], self.failures[unit]
        logit, p, q, a, b = _terms(self, unit, atom, scale)
        common = y * logit + (y + f) * log(q) - self.peak[unit]
        if scale == 0.0:
            return common, 1.0
        rise, fall = _log_changes(y, f, p, q, a, b)
        before = stirling_error(a) + stirling_error(b) - stirling_error(a + b)
        after = stirling_error(a + y) + stirling_error(b + f) - stirling_error(a + b + y + f)
        factor = np.sqrt(a * b * (a + b + y + f) / ((a + y) * (b + f) * (a + b)))
        return common + (a + y) * rise + (b + f) * fall + after - before, factor

    def scores(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        y, f = self.successes[unit], self.failures[unit]
        _, p, q, a, b = _terms(self, unit, atom, scale)
        rise, fall = _log_changes(y, f, p, q, a, b)
        by_total = digamma_error(a + b + y + f) - digamma_error(a + b)
        by_log_a = a * (rise + digamma_error(a + y) - digamma_error(a) - by_total)
        by_log_b = b * (fall + digamma_error(b + f) - digamma_error(b) - by_total)
        return own_or(self.stretch, unit, 1.0) * (p * by_log_a - q * by_log_b), -2.0 * (by_log_a + by_log_b)

    def posterior(self, part: int, unit: int, atom: float, scale: float) -> tuple[float, float]:
        """A beta distribution with the shapes a + y and b + f."""
        _, p, _, a, b = _terms(self, unit, atom, scale)
        if scale == 0.0:
            return p, 0.0
        a += self.successes[unit]
        b += self.failures[unit]
        return a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1.0))

    def distribution(self, mean: float, variance: float, x: float) -> tuple[float, float, float]:
        return beta_distribution(mean, variance, x)

    def outside(self, unit: int, atom: float, scale: float, low: float, high: float) -> float:
        """One less the chances of the counts under `high`, each from the last. The first is B(a, b + n) / B(a, b)."""
        n = self.successes[unit] + self.failures[unit]
        _, p, q, a, b = _terms(self, unit, atom, scale)
        rise, fall = _log_changes(0.0, n, p, q, a, b)
        errors = stirling_error(b + n) - stirling_error(a + b + n) - stirling_error(b) + stirling_error(a + b)
        factor = b * (a + b + n) / ((b + n) * (a + b))
        log_chance, below = n * log(q) + a * rise + (b + n) * fall + errors + 0.5 * log(factor), 0.0
        for y in range(int(high)):
            below += exp(log_chance)
            log_chance += log((n - y) * (a + y) / ((y + 1) * (b + max(n - y - 1, 0.0))))
        return max(1.0 - below, 0.0) + LEAST_SEEN

    def slope(self, unit: int, value: float) -> float:
        return own_or(self.stretch, unit, 1.0) * value * (1.0 - value)


@helper
def _terms(units: BinomialUnits, unit: int, atom: float, scale: float) -> tuple[float, float, float, float, float]:
    """The atom's logit, p, q, a and b."""
    stretch = own_or(units.stretch, unit, 1.0)
    logit = own_or(units.offset, unit, 0.0) + stretch * atom
    logit = logit if logit < LARGEST_LOGIT else LARGEST_LOGIT
    odds, shape = exp(logit), concentration(stretch * scale)
    q = 1.0 / (1.0 + odds)
    return logit, odds * q, q, shape * (1.0 + odds), shape * (1.0 + 1.0 / odds)


@helper
def _log_changes(y: float, f: float, p: float, q: float, a: float, b: float) -> tuple[float, float]:
    """The logs of the posterior means of p and of q, over their prior means."""
    total, surprise = a + b + y + f, y * q - f * p
    return log_ratio(a + y, total * p, surprise), log_ratio(b + f, total * q, -surprise)
