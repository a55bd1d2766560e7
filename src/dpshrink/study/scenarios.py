"""The built-in scenarios. Each returns the true means, or a `Truth`."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from dpshrink.numerics.jit import Floats
from dpshrink.priors.mixture import Mixture
from dpshrink.priors.shapes import NORMAL
from dpshrink.study.replicate import Truth

_PRIORS = {
    "sparse": Mixture([0, 4], [0.95, 0.05]),
    "two-point": Mixture([-1.5, 1.5]),
    "smooth": Mixture(0, scales=2),
    "spike-slab": Mixture([0, 0], [0.9, 0.1], [0, 3]),
    "bimodal": Mixture([-2.5, 2.5], scales=0.7),
}


def sparse(n: int, nonzero: int, signal: float) -> Floats:
    """The paper's design: `nonzero` means at `signal`, and the rest at 0."""
    if not 0 <= nonzero <= n:
        raise ValueError(f"nonzero must lie between 0 and n = {n}, not {nonzero}")
    return np.where(np.arange(n) < nonzero, float(signal), 0.0)


def two_valued(n: int, share: float, signal: float) -> Floats:
    """A `share` of the means, and at least one, at `signal`; the rest at 0."""
    return sparse(n, max(1, round(share * n)), signal)


def pair(gap: float) -> Floats:
    """Two means, `gap` apart."""
    return np.array([-gap / 2, gap / 2])


def from_prior(
    rng: np.random.Generator,
    n: int,
    shape: Literal["sparse", "two-point", "smooth", "spike-slab", "bimodal"],
    setting: Literal["fixed", "drawn"],
) -> Truth:
    """The paper's two settings: means fixed at the quantiles of a prior, or drawn from it."""
    prior = _PRIORS[shape]
    if setting == "drawn":
        return Truth(draw(prior, rng, n), prior=prior)
    from scipy.special import ndtri

    counts = np.diff(np.round(n * prior.weights.cumsum()), prepend=0).astype(int)
    parts = zip(prior.atoms, prior.scales, counts, strict=True)
    return Truth(np.concatenate([atom + scale * ndtri((np.arange(k) + 0.5) / max(k, 1)) for atom, scale, k in parts]))


def draw(prior: Mixture, rng: np.random.Generator, n: int) -> Floats:
    component = rng.choice(prior.atoms.size, n, p=prior.weights)
    if prior.shape == NORMAL:
        return rng.normal(prior.atoms[component], prior.scales[component])
    return prior.shape.draw(rng, *prior.shape.moments(prior.atoms[component], prior.scales[component]))


def spread_se(rng: np.random.Generator, n: int, ratio: float) -> Floats:
    """Log-uniform around 1, over a factor of `ratio`."""
    return ratio ** rng.uniform(-0.5, 0.5, n)


_SHAPES: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "0.5pc-at-3": lambda rng, n: two_valued(n, 0.005, 3),
    "0.5pc-at-7": lambda rng, n: two_valued(n, 0.005, 7),
    "5pc-at-4": lambda rng, n: two_valued(n, 0.05, 4),
    "50pc-at-5": lambda rng, n: two_valued(n, 0.5, 5),
    "narrow-normal": lambda rng, n: rng.normal(0, 0.5, n),
    "normal": lambda rng, n: rng.normal(0, 2, n),
    "spike-slab": lambda rng, n: draw(_PRIORS["spike-slab"], rng, n),
    "clipped-t3": lambda rng, n: rng.standard_t(3, n).clip(-10, 10),
    "uniform": lambda rng, n: rng.uniform(-4, 4, n),
    "exponential": lambda rng, n: rng.exponential(1.5, n).clip(0, 10),
    "bimodal": lambda rng, n: draw(_PRIORS["bimodal"], rng, n),
    "t2": lambda rng, n: rng.standard_t(2, n),
    "lognormal": lambda rng, n: rng.lognormal(0, 1, n),
    "far-normal": lambda rng, n: rng.normal(500, 10, n),
    "far-groups": lambda rng, n: rng.choice([-60.0, 25.0, 28.0], n),
}


def assorted(rng: np.random.Generator, n: int, shape: str, se_ratio: float = 1) -> Truth:
    """Means of a named shape, with standard errors log-uniform around 1 over a factor of `se_ratio`."""
    if shape not in _SHAPES:
        raise ValueError(f"shape must be one of {', '.join(_SHAPES)}, not {shape!r}")
    return Truth(_SHAPES[shape](rng, n), spread_se(rng, n, se_ratio))
