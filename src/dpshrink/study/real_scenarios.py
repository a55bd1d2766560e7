"""Scenarios like the data that people have: exact nulls, estimated se, counts, and values that follow their se."""

from typing import Any, Literal

import numpy as np
from scipy import special, stats

from dpshrink.estimators.oracles import bayes_rule
from dpshrink.families.binomial import Binomial
from dpshrink.families.poisson import Poisson
from dpshrink.numerics.jit import Floats
from dpshrink.priors.mixture import Mixture
from dpshrink.priors.shapes import BETA, GAMMA
from dpshrink.study.replicate import Truth
from dpshrink.study.scenarios import draw, spread_se

_LEVELS = (np.arange(400) + 0.5) / 400
# The first six are those of Stephens (2017).
_EFFECTS = {
    "spiky": Mixture([0] * 4, [0.4, 0.2, 0.2, 0.2], [0.25, 0.5, 1, 2]),
    "near-normal": Mixture([0, 0], [2, 1], [1, 2]),
    "flat-top": Mixture(np.linspace(-1.5, 1.5, 7), scales=0.5),
    "skew": Mixture([-2, -1, 0, 1], [1 / 4, 1 / 4, 1 / 3, 1 / 6], [2, 1.5, 1, 1]),
    "big-normal": Mixture(0, scales=4),
    "bimodal": Mixture([-2, 2], scales=1),
    "exponential": Mixture(stats.expon.ppf(_LEVELS[2::5])),
    "positive-normal": Mixture(1, scales=1),
}
_SLAB = 3.0
_PROPORTION = 0.05


def _with_nulls(effects: Mixture, nulls: float) -> Mixture:
    weights = np.append(nulls, (1 - nulls) * effects.weights)
    return Mixture(np.append(0, effects.atoms), weights, np.append(0, effects.scales))


def with_nulls(
    rng: np.random.Generator, n: int, shape: str, nulls: float, se_ratio: float = 1, bias: float = 0
) -> Truth:
    """A share `nulls` of the means are 0, and the rest have a named shape. Every estimate is off by `bias` se."""
    if shape not in _EFFECTS:
        raise ValueError(f"shape must be one of {', '.join(_EFFECTS)}, not {shape!r}")
    prior = _with_nulls(_EFFECTS[shape], nulls)
    means, se = draw(prior, rng, n), spread_se(rng, n, se_ratio)
    return Truth(means, se, prior, z=rng.normal(means + bias * se, se))


def narrow(rng: np.random.Generator, n: int, sd: float) -> Truth:
    """Normal means, which may vary far less than their se of 1."""
    return Truth(rng.normal(0, sd, n), prior=Mixture(0, scales=sd))


def estimated_se(
    rng: np.random.Generator,
    n: int,
    df: float,
    variances: Literal["equal", "inverse-gamma", "lognormal", "two-groups"],
    nulls: float,
) -> Truth:
    """Spike-and-slab means, whose se are estimated on `df` degrees of freedom. The oracle knows both priors."""
    sigmas = {
        "equal": np.ones(1),
        "inverse-gamma": np.sqrt(4 / stats.chi2.ppf(_LEVELS, 4)),
        "lognormal": np.exp(0.6 * special.ndtri(_LEVELS)),
        "two-groups": np.repeat([0.6, 2.5], [7, 3]),
    }[variances]
    means, sigma = rng.normal(0, _SLAB, n) * (rng.random(n) >= nulls), rng.choice(sigmas, n)
    z, se = rng.normal(means, sigma), sigma * np.sqrt(rng.chisquare(df, n) / df)
    total, shrunk = np.zeros((2, n))
    for value in sigmas:
        chance, slab_sd = value**-df * np.exp(-df * (se / value) ** 2 / 2), np.hypot(value, _SLAB)
        slab = chance * (1 - nulls) * np.exp(-((z / slab_sd) ** 2) / 2) / slab_sd
        total += slab + chance * nulls * np.exp(-((z / value) ** 2) / 2) / value
        shrunk += slab * z * (_SLAB / slab_sd) ** 2
    return Truth(means, se, z=z, df=df, oracle=shrunk / total)


def counts(
    rng: np.random.Generator,
    n: int,
    family: Literal["poisson", "binomial"],
    shape: Literal["conjugate", "two-point", "zero-inflated", "heavy-tailed"],
    events: float,
    size_ratio: float = 3,
) -> Truth:
    """Rates near 1, or proportions near 5%, with about `events` events a row."""
    priors: dict[str, Any] = {
        "conjugate": ([0.0], 1, 0.58),
        "two-point": (np.log([0.6, 2.6]), [0.8, 0.2], 0),
        "zero-inflated": ([-700, 0.47], [0.4, 0.6], [0, 0.5]),
        "heavy-tailed": (0.3 * stats.t.ppf(_LEVELS, 4), 1, 0.05),
    }
    atoms, weights, scales = priors[shape]
    size = events * spread_se(rng, n, size_ratio)
    if family == "poisson":
        prior = Mixture(atoms, weights, scales, GAMMA)
        rates = draw(prior, rng, n).round(30)
        return Truth(rates, prior=prior, z=Poisson(rng.poisson(rates * size), size))
    prior = Mixture(np.add(atoms, special.logit(_PROPORTION)), weights, scales, BETA)
    shares, trials = draw(prior, rng, n).round(30), np.ceil(size / _PROPORTION).astype(int)
    return Truth(shares, prior=prior, z=Binomial(rng.binomial(trials, shares), trials))


def following_se(
    rng: np.random.Generator,
    n: int,
    design: Literal[
        "none",
        "useless",
        "location",
        "scale",
        "both",
        "curved",
        "curved-growing",
        "covariates",
        "proportions",
        "rates",
        "log-rates",
        "correlations",
        "odds-ratios",
    ],
    se_ratio: float = 10,
) -> Truth:
    """Means m + s ν whose location and scale follow the se or covariates, or else a trap: an se from its estimate."""
    if design in ("proportions", "rates", "log-rates", "correlations", "odds-ratios"):
        return _own_se(rng, np.round(250 * spread_se(rng, n, se_ratio)).astype(int), design)
    se, x = spread_se(rng, n, se_ratio), rng.standard_normal((n, 20))
    normal, sparse = Mixture(0, scales=1), _with_nulls(Mixture(0, scales=_SLAB), 0.8)
    location, scale, prior = {
        "none": (0.0, 1.0, sparse),
        "useless": (0.0, 1.0, sparse),
        "location": (-1.5 * np.log(se), 0.5, normal),
        "scale": (0.0, se, sparse),
        "both": (np.tanh(2 * np.log(se)), 0.7 * np.sqrt(se), _EFFECTS["exponential"]),
        "curved": (2 * np.log(se) ** 2, np.exp(-(np.log(se) ** 2)), normal),
        "curved-growing": (2 * np.log(se) ** 2, 0.7 * np.sqrt(se), normal),
        "covariates": (x[:, 0] + np.cos(2 * x[:, 1]), 0.7 * np.exp(0.4 * x[:, 2]), normal),
    }[design]
    means = location + scale * draw(prior, rng, n)
    z, covariates = rng.normal(means, se), {"useless": x, "covariates": x[:, :5]}.get(design)
    best = location + scale * bayes_rule((z - location) / scale, se / scale, prior=prior).mean
    return Truth(means, se, z=z, covariates=covariates, oracle=best)


def _own_se(rng: np.random.Generator, size: np.ndarray, design: str) -> Truth:
    """The usual estimate and se from samples of this `size`. Estimates without an se are left out."""
    n = size.size
    z: Floats
    if design == "proportions":
        means = rng.beta(2, 18, n)
        z = rng.binomial(size, means) / size
        se = np.sqrt(z * (1 - z) / size)
    elif design == "rates":
        means = rng.gamma(8, 0.1 / 8, n)
        z = rng.poisson(means * size) / size
        se = np.sqrt(z / size)
    elif design == "log-rates":
        means = rng.normal(-2.3, 0.35, n)
        events = rng.poisson(np.exp(means) * size) + 0.5
        z, se = np.log(events / size), events**-0.5
    elif design == "correlations":
        means = np.tanh(rng.normal(0.5, 0.15, n))
        z = np.tanh(rng.normal(np.arctanh(means), (size // 4 - 3) ** -0.5))
        se = (1 - z**2) / np.sqrt(size // 4 - 1)
    else:
        means = rng.normal(0.5, 0.4, n)
        events = rng.binomial(size, special.expit([means - 2.2, np.full(n, -2.2)])) + 0.5
        z = np.log(events[0] / (size + 1 - events[0])) - np.log(events[1] / (size + 1 - events[1]))
        se = np.sqrt(np.sum(1 / events + 1 / (size + 1 - events), axis=0))
    return Truth(means[se > 0], se[se > 0], z=z[se > 0])


def for_timing(
    rng: np.random.Generator,
    n: int,
    family: Literal["normal", "student", "poisson", "binomial"],
    shape: Literal["sparse", "smooth", "heavy-tailed", "nulls-and-slab"],
    se_ratio: float,
) -> Truth:
    """Data of any family. Only time is of interest, so the truth stands in for the oracle."""
    draws = {"sparse": rng.normal(0, _SLAB, n) * (rng.random(n) < 0.1), "smooth": rng.normal(0, 2, n)}
    means, se = draws.get(shape, rng.standard_t(4, n)), spread_se(rng, n, se_ratio)
    if shape == "nulls-and-slab":  # the commonest real case, and the slowest
        means = rng.laplace(0, 2, n) * (rng.random(n) < 0.4)
    if family == "normal":
        return Truth(means, se, oracle=means)
    if family == "student":
        return Truth(means, se * np.sqrt(rng.chisquare(4, n) / 4), z=rng.normal(means, se), df=4, oracle=means)
    shares, trials = special.expit(means / 3 - 2.3), np.ceil(100 / se).astype(int)
    observed = (
        Poisson(rng.poisson(shares * trials), trials)
        if family == "poisson"
        else Binomial(rng.binomial(trials, shares), trials)
    )
    return Truth(shares, z=observed, oracle=shares)
