"""The concentration α. Given the number of atoms K it is independent of all else, with likelihood α^K c(α)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dpshrink.numerics.checks import check_positive
from dpshrink.numerics.jit import Floats, Ints

_NEGLIGIBLE = 20.0  # in log mass; derived: a point of the grid this far below the peak is drawn once in 1e9


@dataclass(frozen=True)
class GammaPrior:
    """α ~ Gamma(shape, scale), with mean shape × scale."""

    shape: float
    scale: float

    def __post_init__(self) -> None:
        for name in ("shape", "scale"):
            if not 1e-6 <= check_positive(name, getattr(self, name)) <= 1e6:
                raise ValueError(f"{name} must lie between 1e-6 and 1e6, not {getattr(self, name)!r}")


Alpha = GammaPrior | float
PAPER_ALPHA = GammaPrior(shape=0.01, scale=100)


def check_alpha(alpha: object) -> Alpha:
    """Accept a prior, a number, or the mapping {shape, scale} that a config file gives."""
    if isinstance(alpha, dict) and set(alpha) == {"shape", "scale"}:
        return GammaPrior(**alpha)
    return alpha if isinstance(alpha, GammaPrior) else check_positive("alpha", alpha)


def alpha_ceiling(alpha: Alpha, n: int) -> float:
    """A value that α does not reach, whatever n units say."""
    if not isinstance(alpha, GammaPrior):
        return max(20.0 * n, 1000.0, 20 * alpha)
    # Each cluster adds at most `scale` to the posterior mean of α.
    return max(min(max(8 * alpha.scale, 2.0), 20.0) * n, 1000.0, 20 * alpha.scale * (alpha.shape + 1))


def least_weight(alpha: Alpha, n: int) -> float:
    """ε. Lighter atoms would draw a share nε, at most 5%, of the units that start a cluster of their own."""
    return 0.1 / alpha_ceiling(alpha, n)


class Concentration:
    """The prior of α times c(α), on a fine grid in log α."""

    def __init__(self, alpha: Alpha, n: int, log_factor: Callable[[Floats], Floats]) -> None:
        if isinstance(alpha, GammaPrior):
            step = min(0.025, 0.5 / math.sqrt(alpha.shape))
            least = 1e-8 * min(1.0, alpha.scale)
            self.log_alpha = np.arange(math.log(least), math.log(alpha_ceiling(alpha, n)), step)
            log_prior = alpha.shape * self.log_alpha - np.exp(self.log_alpha) / alpha.scale + math.log(step)
            # The first point stands for all of (0, least), which holds most of the paper's prior.
            log_prior[0] += math.log(0.5 + 1 / (alpha.shape * step))
            log_prior -= math.lgamma(alpha.shape) + alpha.shape * math.log(alpha.scale)
        else:
            self.log_alpha, log_prior = np.log([alpha]), np.zeros(1)
        self._log_factor, self._log_v = log_factor, np.empty(0)
        self._log_mass = log_prior + log_factor(np.exp(self.log_alpha))

    def log_v(self, counts: Ints) -> Floats:
        """log V(K) = log ∫ p(α) α^K c(α) dα, for each K in `counts`."""
        return _log_sums(self._log_mass, self.log_alpha, counts.astype(float))

    def log_v_below(self, size: int) -> Floats:
        """log V(K) for every K from 0 up to at least `size`."""
        log_v = self._log_v
        while log_v.size < size:
            self._log_v = log_v = np.append(log_v, self.log_v(np.arange(log_v.size, log_v.size + 32)))
        return log_v

    def sample(self, counts: Ints, rng: np.random.Generator) -> Floats:
        """Draw α given each K in `counts`."""
        values, at = np.unique(counts, return_inverse=True)
        # α grows with K, so the least and the greatest count show which part of the grid matters.
        ends = self._log_mass + values[[0, -1], None] * self.log_alpha
        likely = np.flatnonzero((ends > ends.max(axis=1, keepdims=True) - _NEGLIGIBLE).any(axis=0))
        part = slice(likely[0], likely[-1] + 1)
        log_mass = self._log_mass[part] + values[:, None] * self.log_alpha[part]
        cdfs = np.exp((log_mass - log_mass.max(axis=1, keepdims=True)).clip(-100)).cumsum(axis=1)
        # Laid end to end, the distribution functions of all the counts take one search.
        stacked = cdfs / cdfs[:, -1:] + np.arange(values.size)[:, None]
        return np.exp(self.log_alpha[part][stacked.ravel().searchsorted(at + rng.random(at.size)) % cdfs.shape[1]])

    def most_likely(self, counts: Ints, least: float, most: float) -> float:
        """Maximise the marginal likelihood, L(α) ∝ E[α^K c(α) / V(K) | data], from posterior draws of K."""
        values, repeats = np.unique(counts, return_counts=True)
        log_alpha = np.arange(math.log(least), math.log(most), 0.005)
        log_sums = _log_sums(np.log(repeats) - self.log_v(values), values.astype(float), log_alpha)
        return math.exp(log_alpha[np.argmax(log_sums + self._log_factor(np.exp(log_alpha)))])


@lru_cache(maxsize=256)
def partition_concentration(alpha: Alpha, n: int) -> Concentration:
    """For the clusters of n units: c(α) = Γ(α) / Γ(α + n)."""
    return Concentration(alpha, n, lambda a: _log_gamma(a) - _log_gamma(a + n))


@lru_cache(maxsize=256)
def atom_concentration(alpha: Alpha, n: int) -> Concentration:
    """For the atoms heavier than ε: c(α) = Γ(α) e^(γα) (ε / (1 + αε))^α (1 + αε)."""
    least = least_weight(alpha, n)
    slope = np.euler_gamma + math.log(least)
    return Concentration(alpha, n, lambda a: _log_gamma(a) + a * slope + (1 - a) * np.log1p(a * least))


def _log_gamma(values: Floats) -> Floats:
    """Importing scipy.special for this would take longer than a fit."""
    return np.fromiter(map(math.lgamma, values.tolist()), float)


def _log_sums(intercepts: Floats, slopes: Floats, at: Floats) -> Floats:
    """log Σ_j exp(intercepts[j] + slopes[j] x), for each x in `at`."""
    terms = intercepts + np.outer(at, slopes)
    peaks = terms.max(axis=1)
    return peaks + np.log(np.exp((terms - peaks[:, None]).clip(-100)).sum(axis=1))
