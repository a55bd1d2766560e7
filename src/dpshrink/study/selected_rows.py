"""Tables of the rows that someone kept. The oracle knows the prior of all the rows, seen or not."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from scipy import special, stats

from dpshrink.families.binomial import Binomial
from dpshrink.families.poisson import Poisson
from dpshrink.priors.mixture import Mixture
from dpshrink.priors.shapes import BETA, GAMMA
from dpshrink.study.replicate import Truth
from dpshrink.study.scenarios import draw, spread_se

_BATCH = 20_000  # rows that are drawn at a time
_LAPLACE_SD = 2.0
_SE_RATIO = 4.0
_PROPORTION = 0.02


def significant(
    rng: np.random.Generator, n: int, p: float, kept: float = 0, nulls: float = 0.8, sides: int = 2
) -> Truth:
    """Nulls and Laplace effects. The table has `n` rows: those under `p`, and a share `kept` of the others."""
    # A Laplace distribution is a normal whose variance is exponential.
    scales = _LAPLACE_SD * np.sqrt(stats.expon.ppf((np.arange(60) + 0.5) / 60))
    prior = Mixture(np.zeros(61), np.append(nulls, np.full(60, (1 - nulls) / 60)), np.append(0, scales))

    def batch() -> np.ndarray:
        means, se = draw(prior, rng, _BATCH), spread_se(rng, _BATCH, _SE_RATIO)
        z = rng.normal(means, se)
        passes = (np.abs(z) if sides == 2 else z) > stats.norm.isf(p / sides) * se
        return np.array([means, se, z])[:, passes | (rng.random(_BATCH) < kept)]

    means, se, z = _first(n, batch)
    return Truth(means, se, prior, z=z)


def above_floor(rng: np.random.Generator, n: int, family: Literal["poisson", "binomial"], least: int) -> Truth:
    """Most values equal the reference, and a tenth are about three times that. Counts under `least` are left out."""
    reference, shape = (1.0, GAMMA) if family == "poisson" else (_PROPORTION, BETA)
    null = float(np.log(reference) if family == "poisson" else special.logit(reference))
    prior = Mixture([null, null + np.log(3)], [0.9, 0.1], [0, 0.4], shape)

    def batch() -> np.ndarray:
        values, size = draw(prior, rng, _BATCH), 0.5 * max(least, 1) * spread_se(rng, _BATCH, 30) / reference
        size = size if family == "poisson" else np.ceil(size)
        counts = rng.poisson(values * size) if family == "poisson" else rng.binomial(size.astype(int), values)
        return np.array([values, size, counts])[:, counts >= least]

    values, size, counts = _first(n, batch)
    values[np.isclose(values, reference, rtol=1e-12)] = reference
    return Truth(
        values, prior=prior, z=(Poisson if family == "poisson" else Binomial)(counts, size, reference=reference)
    )


def kept_rows(rng: np.random.Generator, n: int, design: str) -> Truth:
    """The designs of the study `selection`, by name."""
    return _DESIGNS[design](rng, n)


_DESIGNS: dict[str, Callable[[np.random.Generator, int], Truth]] = {
    "p-0.5": partial(significant, p=0.5, nulls=0.9),
    "p-0.05": partial(significant, p=0.05),
    "p-5e-8": partial(significant, p=5e-8),
    "one-sided": partial(significant, p=0.025, sides=1),
    "tenth-kept": partial(significant, p=0.05, kept=0.1),
    "half-kept": partial(significant, p=0.05, kept=0.5),
    "whole": partial(significant, p=0.05, kept=1),
    "no-zeros": partial(above_floor, family="poisson", least=1),
    "from-10": partial(above_floor, family="poisson", least=10),
    "binomial-from-10": partial(above_floor, family="binomial", least=10),
}


def _first(n: int, batch: Callable[[], np.ndarray]) -> np.ndarray:
    batches = [batch()]
    while sum(rows.shape[1] for rows in batches) < n:
        batches.append(batch())
    return np.hstack(batches)[:, :n]
