"""Priors on the true values: one finite mixture, or a sequence of posterior draws of one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.numerics.jit import Floats, Ints
from dpshrink.numerics.vectormath import ROOT_2PI
from dpshrink.priors.shapes import NORMAL, Shape

_TERMS_AT_ONCE = 200_000


class Mixture:
    """The distribution Σ weights[k] N(atoms[k], scales[k]²). An atom of scale 0 is a point mass.

    For rates and proportions, atoms and scales are on the log or logit scale, and the `shape` is gamma or beta.
    `mean`, `sd` and `cdf` are always of the values themselves.
    """

    def __init__(
        self, atoms: ArrayLike, weights: ArrayLike = 1.0, scales: ArrayLike = 0.0, shape: Shape = NORMAL
    ) -> None:
        columns = np.array(np.broadcast_arrays(np.atleast_1d(atoms), weights, scales), dtype=float)
        if columns.ndim != 2 or not np.isfinite(columns).all() or (columns[1:] < 0).any() or not columns[1].any():
            raise ValueError("a Mixture needs finite atoms, scales ≥ 0, and weights ≥ 0 that are not all 0")
        self.atoms, weights, self.scales = columns[:, columns[1] > 0].copy()
        self.weights, self.shape = weights / weights.sum(), shape

    @property
    def mean(self) -> float:
        return float(np.sum(self.weights * self.shape.unlink(self.atoms)))

    @property
    def sd(self) -> float:
        means, variances = self.shape.moments(self.atoms, self.scales)
        return float(np.sqrt(np.sum(self.weights * ((means - self.mean) ** 2 + variances))))

    def marginal_density(self, z: ArrayLike, se: ArrayLike = 1.0) -> Floats:
        """The density at `z` of a mean from this prior plus N(0, se²) noise."""
        if self.shape != NORMAL:
            raise ValueError("marginal_density is for normal observations, not counts")
        return self._average(lambda x, m, v: np.exp(-0.5 * (x - m) ** 2 / v) / (ROOT_2PI * np.sqrt(v)), z, se)

    def cdf(self, x: ArrayLike, se: ArrayLike = 0.0) -> Floats:
        """P(μ ≤ x), or with `se` the same for μ plus N(0, se²) noise."""
        return self._average(self.shape.cdf, x, se).clip(0, 1)

    def pick(self, size: tuple[int, ...], rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The locations and scales of atoms that are drawn by their weights."""
        chosen = rng.choice(self.atoms.size, size, p=self.weights)
        return self.atoms[chosen], self.scales[chosen]

    def link_quantile(self, level: float) -> float:
        """The quantile at this `level`, on the link scale."""
        low, high = np.min(self.atoms - 6 * self.scales), np.max(self.atoms + 6 * self.scales)
        for _ in range(40):
            middle = (low + high) / 2
            low, high = (low, middle) if self.cdf(self.shape.unlink(middle)) >= level else (middle, high)
        return float(high)

    def _average(self, term: Callable[[Floats, Floats, Floats], Floats], at: ArrayLike, se: ArrayLike) -> Floats:
        """Average `term(at, mean, variance + se²)` over the atoms."""
        points, errors = np.array(np.broadcast_arrays(at, se), dtype=float)[..., None]
        means, variances = self.shape.moments(self.atoms, self.scales)
        total, step = np.zeros(points.shape[:-1]), max(1, _TERMS_AT_ONCE // max(points.size, 1))
        for start in range(0, means.size, step):
            part = slice(start, start + step)
            total += term(points, means[part], variances[part] + errors**2) @ self.weights[part]
        return total

    def __repr__(self) -> str:
        return f"Mixture({self.atoms.size} atoms, mean {self.mean:.4g}, sd {self.sd:.4g})"


@dataclass(frozen=True, repr=False, eq=False)
class Draws:
    """Mixtures stored end to end: draw s has the atoms from starts[s] up to starts[s + 1]."""

    atoms: Floats
    weights: Floats
    scales: Floats
    starts: Ints
    shape: Shape = NORMAL

    @classmethod
    def of(cls, prior: Mixture) -> Self:
        return cls(prior.atoms, prior.weights, prior.scales, np.array([0, prior.atoms.size]), prior.shape)

    @classmethod
    def join(cls, parts: Sequence["Draws"]) -> Self:
        return cls(
            np.concatenate([part.atoms for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.scales for part in parts]),
            np.concatenate([[0], *(part.sizes for part in parts)]).cumsum(),
            parts[0].shape,
        )

    @property
    def sizes(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def count_within(self, atoms: int) -> int:
        """How many draws of the average size have no more than this many atoms in all."""
        return len(self) * atoms // self.atoms.size

    def thinned(self, count: int) -> "Draws":
        """At most `count` evenly spaced draws."""
        return self if count >= len(self) else self.take(self.evenly(count))

    def evenly(self, count: int) -> Ints:
        """The positions of those."""
        count = min(count, len(self))
        return np.arange(count) * len(self) // count

    def take(self, positions: Ints) -> "Draws":
        sizes = self.sizes[positions]
        starts = np.append(0, sizes.cumsum())
        return self._with_atoms(np.arange(starts[-1]) + np.repeat(self.starts[positions] - starts[:-1], sizes), starts)

    def near(self, low: float, high: float, reach: float) -> "Draws":
        """Without the points over `reach` further from all of [low, high] than another. Weights keep their scale."""
        below, above = low - self.atoms, self.atoms - high
        is_point = self.scales == 0
        nearest = np.minimum.reduceat(np.where(is_point, -np.minimum(below, above), np.inf), self.starts[:-1])
        keep = ~is_point | (np.maximum(below, above) <= np.repeat(nearest, self.sizes) + reach)
        return self._with_atoms(keep, np.append(0, keep.cumsum())[self.starts])

    def plus(self, atoms: Floats, weights: Floats | float, scales: Floats) -> "Draws":
        """With these atoms in every draw. Their `weights` broadcast to draws × atoms, and the others' stay."""
        starts = self.starts + atoms.size * np.arange(len(self) + 1)
        added, is_old = starts[1:, None] + np.arange(-atoms.size, 0), np.ones(starts[-1], bool)
        is_old[added] = False
        columns = np.empty((3, starts[-1]))
        for column, old, new in zip(
            columns, (self.atoms, self.weights, self.scales), (atoms, weights, scales), strict=True
        ):
            column[is_old], column[added] = old, new
        return Draws(columns[0], columns[1], columns[2], starts, self.shape)

    def gathered(self, place: float) -> "Draws":
        """With all the points of a draw that lie at this place as one."""
        there = (self.atoms == place) & (self.scales == 0)
        if not there.any():
            return self
        others = self._with_atoms(~there, np.append(0, np.cumsum(~there))[self.starts])
        weights = np.add.reduceat(self.weights * there, self.starts[:-1])
        return others.plus(np.array([place]), weights[:, None], np.zeros(1))

    def check(self) -> None:
        """For draws that come from a file."""
        sizes = {self.atoms.shape, self.weights.shape, self.scales.shape, (self.starts[-1],)}
        if len(sizes) > 1 or self.starts[0] != 0 or self.starts.dtype.kind != "i" or self.sizes.min() < 1:
            raise ValueError("the arrays of these draws do not fit together")

    def pooled(self) -> Mixture:
        """The average of the draws."""
        return Mixture(self.atoms, self.weights, self.scales, self.shape)

    def _with_atoms(self, keep: np.ndarray, starts: Ints) -> "Draws":
        return replace(
            self, atoms=self.atoms[keep], weights=self.weights[keep], scales=self.scales[keep], starts=starts
        )

    def __len__(self) -> int:
        return self.starts.size - 1

    def __getitem__(self, index: int) -> Mixture:
        index = range(len(self))[index]
        part = slice(self.starts[index], self.starts[index + 1])
        return Mixture(self.atoms[part], self.weights[part], self.scales[part], self.shape)

    def __iter__(self) -> Iterator[Mixture]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"Draws({len(self)} mixtures)"


class Deferred(Protocol):
    """Plain data from which draws of G follow. They cost time, and many callers want only the means."""

    def draws(self) -> Draws: ...
