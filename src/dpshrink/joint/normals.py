"""One multivariate normal as a prior. If μ ~ N(m, U), then z ~ N(m, C), where C = U + S R S."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from dpshrink.numerics.jit import Floats, Ints, kernel

MOST_LOG = 200.0  # of a ratio of densities; derived: products of two neither overflow nor underflow
TINY = 1e-250  # added to a divisor that may be 0
_BATCH_VALUES, _LEAST_BATCH = (
    60_000,
    32,
)  # tuned: a batch of matrices stays in cache, and loops over its units vectorise
_JITTER = 1e-12  # of a prior variance, added to the noise; derived: well above rounding, so no pivot falls to 0


class Normal(NamedTuple):
    mean: Floats
    covariance: Floats

    @property
    def second_moment(self) -> Floats:
        return self.covariance + np.outer(self.mean, self.mean)


class Cells(NamedTuple):
    """Outcomes × units. A cell that says nothing has z = 0 and 1 / se = 0."""

    z: Floats
    inverse_se: Floats
    correlation: Floats

    def take(self, units: np.ndarray | slice) -> Self:
        z, inverse_se = (np.ascontiguousarray(values[:, units]) for values in (self.z, self.inverse_se))
        return self._replace(z=z, inverse_se=inverse_se)

    def log_noise(self, typical_se: Floats) -> Floats:
        """Of each unit: the mean log of its cells' se over their outcomes' typical ones."""
        seen = self.inverse_se > 0
        return -np.log(np.where(seen, self.inverse_se * typical_se[:, None], 1)).sum(axis=0) / seen.sum(axis=0).clip(1)

    def divided(self, stretch: Floats) -> Self:
        return self._replace(z=self.z / stretch, inverse_se=self.inverse_se * stretch)

    def typical_se(self) -> Floats:
        return np.array([1 / np.median(row[row > 0]) for row in self.inverse_se])

    @property
    def units(self) -> int:
        return self.z.shape[1]


def log_density(cells: Cells, atom: Normal) -> Floats:
    """Of each unit's estimates, less the terms that are the same under every prior."""
    batches = _swept(cells, atom, invert=False)
    return np.concatenate([0.5 * (work[-1, -1] - np.log(pivots).sum(axis=0)) for _, work, pivots in batches])


def solved(cells: Cells, atom: Normal) -> Iterator[tuple[slice, Floats, Floats]]:
    """Batches of units, with C⁻¹(z − m) and C⁻¹ for each. Both are 0 at missing cells."""
    for at, work, _ in _swept(cells, atom, invert=True):
        yield at, work[-1, :-1], work[:-1, :-1]


def conditional(cells: Cells, atom: Normal) -> Floats:
    """Three arrays: each cell's posterior mean m + U C⁻¹(z − m), its variance from U − U C⁻¹ U, and its null ratio.

    That is the density of the unit's estimates if this one effect is set to 0, over their density under the atom.
    The other estimates have the same density in both, so it is a ratio of two normal densities given them.
    """
    result, prior = np.empty((3, *cells.z.shape)), atom.covariance
    for at, score, precision in solved(cells, atom):
        gain, own = prior @ precision, precision.diagonal().T
        mean = atom.mean[:, None] + prior @ score
        variance = (prior.diagonal()[:, None] - np.einsum("aj,ajn->jn", prior, gain)).clip(0)
        residual, shrinkage = score / np.sqrt(own + TINY), 1 - gain.diagonal().T
        null_residual = mean * np.sqrt(own) + shrinkage * residual
        null_variance = variance * own + shrinkage**2 + _JITTER**2
        log_ratio = 0.5 * (residual**2 - null_residual**2 / null_variance - np.log(null_variance))
        result[:, :, at] = mean, variance, np.exp(log_ratio.clip(-MOST_LOG, MOST_LOG))
    return result


def draw(cells: Cells, atom: Normal, variances: Floats, units: Ints, rng: np.random.Generator) -> Floats:
    """Draws × outcomes: one from the posterior of each of these `units`. Own noise raises it to these `variances`."""
    _, scores, precisions = zip(*solved(cells, atom), strict=True)
    prior, diagonal = atom.covariance, np.arange(atom.mean.size)
    means = atom.mean + np.hstack(scores).T @ prior
    covariances = prior - prior @ np.dstack(precisions).T @ prior
    covariances[:, diagonal, diagonal] = variances.T
    # The root is taken of the correlations, which may be singular, since outcomes may differ much in size.
    sd = np.sqrt(variances.T + TINY)
    values, vectors = np.linalg.eigh(covariances / sd[:, :, None] / sd[:, None, :])
    roots = sd[:, :, None] * vectors * np.sqrt(values.clip(0))[:, None, :]
    return means[units] + np.einsum("nab,nb->na", roots[units], rng.standard_normal((units.size, diagonal.size)))


def _swept(cells: Cells, atom: Normal, invert: bool) -> Iterator[tuple[slice, Floats, Floats]]:
    (outcomes, units), (mean, covariance) = cells.z.shape, map(np.ascontiguousarray, atom)
    batch = max(_BATCH_VALUES // (outcomes + 1) ** 2, _LEAST_BATCH)
    for start in range(0, units, batch):
        size = min(batch, units - start)
        work, pivots = np.empty((outcomes + 1, outcomes + 1, size)), np.empty((outcomes, size))
        part = cells.take(at := slice(start, start + size))
        _sweep(*part, mean, covariance, invert, work, pivots, np.empty((outcomes + 1, size)))
        yield at, work, pivots


@kernel
def _sweep(
    z: Floats,
    inverse_se: Floats,
    correlation: Floats,
    mean: Floats,
    covariance: Floats,
    invert: bool,
    work: Floats,
    pivots: Floats,
    column: Floats,
) -> None:
    """Gaussian elimination of [[C, r], [r', 0]], where r = z − m, in units of the se and for all units at once.

    The corner becomes −r'C⁻¹r, and the pivots multiply to det C. With `invert`, the rest becomes C⁻¹ and C⁻¹r.
    """
    last, units = z.shape
    work[last, last] = 0.0
    for a in range(last):
        for i in range(units):
            work[last, a, i] = (z[a, i] - mean[a]) * inverse_se[a, i]
        for b in range(a + 1):
            noise, if_missing = correlation[a, b], 1.0 * (a == b)
            signal = covariance[a, b] * (1 + _JITTER * if_missing)
            for i in range(units):
                both = inverse_se[a, i] * inverse_se[b, i]
                work[a, b, i] = noise + signal * both if both > 0 else if_missing
    for k in range(last):
        first = 0 if invert else k + 1
        for i in range(units):
            pivots[k, i] = work[k, k, i]
            work[k, k, i] = -1 / pivots[k, i]
        for a in range(first, last + 1):
            if a != k:
                row, across = max(a, k), min(a, k)
                for i in range(units):
                    column[a, i] = work[row, across, i]
                for i in range(units):
                    work[row, across, i] = column[a, i] / pivots[k, i]
                for b in range(first, a + 1):
                    if b != k:
                        for i in range(units):
                            work[a, b, i] -= work[row, across, i] * column[b, i]
    for a in range(last if invert else 0):
        for i in range(units):
            work[last, a, i] *= inverse_se[a, i]
        for b in range(a + 1):
            for i in range(units):
                work[a, b, i] *= -inverse_se[a, i] * inverse_se[b, i]
            for i in range(units if b < a else 0):
                work[b, a, i] = work[a, b, i]
