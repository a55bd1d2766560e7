"""Priors on the means: one finite mixture of normals, or a sequence of posterior draws of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.numerics.jit import Floats, Ints, kernel
from dpshrink.numerics.vectormath import ROOT_2PI, exp, normal_cdf


class Mixture:
    """The distribution Σ weights[k] N(atoms[k], scales[k]²). An atom of scale 0 is a point mass."""

    def __init__(self, atoms: ArrayLike, weights: ArrayLike = 1.0, scales: ArrayLike = 0.0) -> None:
        columns = np.array(np.broadcast_arrays(np.atleast_1d(atoms), weights, scales), dtype=float)
        if columns.ndim != 2 or not np.isfinite(columns).all() or (columns[1:] < 0).any() or not columns[1].any():
            raise ValueError("a Mixture needs finite atoms, scales ≥ 0, and weights ≥ 0 that are not all 0")
        self.atoms, weights, self.scales = columns[:, columns[1] > 0].copy()
        self.weights = weights / weights.sum()

    @property
    def mean(self) -> float:
        return float(np.sum(self.weights * self.atoms))

    @property
    def sd(self) -> float:
        return float(np.sqrt(np.sum(self.weights * ((self.atoms - self.mean) ** 2 + self.scales**2))))

    def marginal_density(self, z: ArrayLike, se: ArrayLike = 1.0) -> Floats:
        """The density at `z` of a mean from this prior plus N(0, se²) noise."""
        return self._evaluate(z, se, cumulative=False)

    def cdf(self, x: ArrayLike, se: ArrayLike = 0.0) -> Floats:
        """P(μ ≤ x), or with `se` the same for μ plus N(0, se²) noise."""
        return self._evaluate(x, se, cumulative=True).clip(0, 1)

    def _evaluate(self, at: ArrayLike, se: ArrayLike, cumulative: bool) -> Floats:
        points, errors = np.array(np.broadcast_arrays(at, se), dtype=float, order="C")
        total = np.zeros(points.size)
        _add_components(self.weights, self.atoms, self.scales, cumulative, points.ravel(), errors.ravel(), total)
        return total.reshape(points.shape)

    def __repr__(self) -> str:
        return f"Mixture({self.atoms.size} atoms, mean {self.mean:.4g}, sd {self.sd:.4g})"


@dataclass(frozen=True, repr=False)
class Draws:
    """Mixtures stored end to end: draw s has the atoms from starts[s] up to starts[s + 1]."""

    atoms: Floats
    weights: Floats
    scales: Floats
    starts: Ints

    @classmethod
    def of(cls, prior: Mixture) -> Self:
        return cls(prior.atoms, prior.weights, prior.scales, np.array([0, prior.atoms.size]))

    @classmethod
    def join(cls, parts: Sequence["Draws"]) -> Self:
        return cls(
            np.concatenate([part.atoms for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.scales for part in parts]),
            np.concatenate([[0], *(part.sizes for part in parts)]).cumsum(),
        )

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    def thinned(self, count: int) -> "Draws":
        """At most `count` evenly spaced draws."""
        if count >= len(self):
            return self
        chosen = np.zeros(len(self), dtype=bool)
        chosen[np.arange(count) * len(self) // count] = True
        keep = np.repeat(chosen, self.sizes)
        starts = np.concatenate([[0], self.sizes[chosen].cumsum()])
        return Draws(self.atoms[keep], self.weights[keep], self.scales[keep], starts)

    def near(self, z: Floats, se: Floats) -> "Draws":
        """Without the point masses that none of these units could have come from. Weights keep their scale."""
        below, above = z.min() - self.atoms, self.atoms - z.max()
        is_point = self.scales == 0
        # Every unit is within this distance of one of the draw's points, and 12 se further means e^-72 less likely.
        nearest = np.minimum.reduceat(np.where(is_point, -np.minimum(below, above), np.inf), self.starts[:-1])
        keep = ~is_point | (np.maximum(below, above) <= np.repeat(nearest, self.sizes) + 12 * se.max())
        return Draws(self.atoms[keep], self.weights[keep], self.scales[keep], np.append(0, keep.cumsum())[self.starts])

    def pooled(self) -> Mixture:
        """The average of the draws."""
        return Mixture(self.atoms, self.weights, self.scales)

    def __len__(self) -> int:
        return self.starts.size - 1

    def __getitem__(self, index: int) -> Mixture:
        index = range(len(self))[index]
        part = slice(self.starts[index], self.starts[index + 1])
        return Mixture(self.atoms[part], self.weights[part], self.scales[part])

    def __iter__(self) -> Iterator[Mixture]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"Draws({len(self)} mixtures)"


@kernel
def _add_components(
    weights: Floats, atoms: Floats, scales: Floats, cumulative: bool, at: Floats, se: Floats, out: Floats
) -> None:
    for k in range(atoms.size):
        weight, atom, variance = weights[k], atoms[k], scales[k] ** 2
        for i in range(at.size):
            sd = np.sqrt(variance + se[i] * se[i])
            if cumulative:
                out[i] += weight * (normal_cdf((at[i] - atom) / sd) if sd > 0 else 1.0 * (at[i] >= atom))
            else:
                out[i] += weight / (sd * ROOT_2PI) * exp(-0.5 * ((at[i] - atom) / sd) ** 2)
