"""The posterior of each cell: under one prior for all the outcomes, or under one for each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from dpshrink.joint.learning import Prior, conditionals, log_densities, scaled, shares_of
from dpshrink.joint.normals import TINY, Cells, Normal, conditional, draw
from dpshrink.numerics.jit import Floats, Ints, helper, kernel
from dpshrink.numerics.vectormath import normal_cdf, normal_density
from dpshrink.posterior.fit import Fit
from dpshrink.summaries.calibration import Resolution, chance_at_null

_BATCH_CELLS, _BATCH_DRAWS = 40_000, 500_000  # tuned: of cells, and of values drawn; they bound the memory
_NEGLIGIBLE = 1e-4  # an atom's share of a unit's posterior; tuned: it moves no summary visibly
_QUANTILE_ERROR, _QUANTILE_STEPS = 1e-4, 100  # relative to the tail; derived: halving alone would reach it
_REACH = 8.0  # sd; derived: a normal has under 1e-15 beyond
_MISSING_SE = 1e6  # typical se; derived: far past where the resolution and the margin stop growing


class Summary(NamedTuple):
    """Each is outcomes × units."""

    mean: Floats
    sd: Floats
    lfsr: Floats
    lfdr: Floats


class _Limits(NamedTuple):
    """What a finite number of units means for a cell. All but the margin around 0 are variances."""

    least: Floats  # from the resolution
    doubt: Floats  # from the error of the prior's means and covariances
    noise: Floats
    margin: Floats

    def widened(self, variances: Floats) -> Floats:
        """A cell's own estimate resolves it to one se, so nothing is widened past that."""
        return np.maximum(variances, np.clip(variances + self.doubt, self.least, self.noise))


class _Components(NamedTuple):
    """The normals that make up the posteriors of a batch of units. The last axis lists them, unit after unit."""

    starts: Ints
    shares: Floats
    if_real: Floats  # the shares for signs, before they are scaled to sum to 1
    if_hidden_null: Floats
    means: Floats
    variances: Floats
    reported_variances: Floats  # widened
    margins: Floats

    def total(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts[:-1], axis=-1)


@dataclass(frozen=True)
class Together:
    cells: Cells
    prior: Prior
    resolutions: list[Resolution]  # of each outcome
    power: float = 0.0  # a unit's effects are those of the prior, stretched by this power of its relative se

    def summary(self) -> Summary:
        parts = []
        for batch in self._batches():
            mean = batch.total(batch.shares * batch.means)
            offsets = batch.means - mean.repeat(np.diff(batch.starts), axis=1)
            variance = batch.total(batch.shares * (batch.reported_variances + offsets**2))
            null = np.empty_like(batch.means)
            _chances_at_null(batch.means, batch.variances, batch.margins, null)
            signed = batch.if_real * (1 - null)
            whole = batch.total(batch.if_real + batch.if_hidden_null)
            above = batch.total(signed * ndtr(batch.means / _sd(batch.variances))) / whole
            below = batch.total(signed) / whole - above
            parts.append([mean, np.sqrt(variance), 1 - np.where(mean > 0, above, below), 1 - above - below])
        mean, sd, lfsr, lfdr = np.concatenate(parts, axis=-1)
        return Summary(mean, sd, lfsr.clip(0, 1), lfdr.clip(0, 1))

    def interval(self, level: float) -> Floats:
        parts = []
        for batch in self._batches():
            parts.append(ends := np.empty((2, len(batch.means), batch.starts.size - 1)))
            for end, chance in zip(ends, ((1 - level) / 2, (1 + level) / 2), strict=True):
                _quantiles(batch.starts, batch.shares, batch.means, _sd(batch.reported_variances), chance, end)
        return np.concatenate(parts, axis=-1)

    def prob_above(self, threshold: float) -> Floats:
        parts = [b.total(b.shares * ndtr((b.means - threshold) / _sd(b.reported_variances))) for b in self._batches()]
        return np.concatenate(parts, axis=-1)

    def samples(self, size: int, rng: np.random.Generator) -> Iterator[tuple[slice, slice, Floats]]:
        """Blocks of draws × units × outcomes, each after the draws and the units that it is of."""
        for at in _slices(self.cells.units, min(_BATCH_DRAWS // size, _BATCH_CELLS) // len(self.cells.z)):
            cells, stretch = self._sharing_the_prior(at)
            counts, limits = rng.multinomial(size, self._shares(cells).T), self._limits(cells)
            chosen = rng.permuted([np.arange(row.size).repeat(row) for row in counts], axis=1)
            values = np.empty((*chosen.shape, len(cells.z)))
            for index in np.flatnonzero(counts.any(axis=0)):
                own = np.flatnonzero(counts[:, index])
                part, atom = cells.take(own), self.prior.atoms[index]
                variances = _Limits(*limits[:, :, own]).widened(conditional(part, atom)[1])
                values[chosen == index] = draw(
                    part, atom, variances, np.arange(own.size).repeat(counts[own, index]), rng
                )
            yield slice(None), at, values.swapaxes(0, 1) * stretch[:, None]

    def margins(self) -> Floats:
        """Within which each cell's effect is too near 0 to tell."""
        cells, stretch = self._sharing_the_prior(slice(None))
        return _Limits(*self._limits(cells)).margin * stretch

    def for_units(self, cells: Cells) -> "Together":
        return replace(self, cells=cells)

    def to_saved(self) -> dict[str, Any]:
        means, covariances = map(np.array, zip(*self.prior.atoms, strict=True))
        weights = {"weights": self.prior.weights, "hidden_nulls": self.prior.hidden_nulls}
        return {
            "means": means,
            "covariances": covariances,
            "resolutions": self.resolutions,
            "power": self.power,
        } | weights

    def _sharing_the_prior(self, at: slice) -> tuple[Cells, Floats]:
        """These units with their stretch taken out, and that stretch."""
        cells, typical = self.cells.take(at), np.array([resolution.typical_se for resolution in self.resolutions])
        stretch = np.exp(self.power * cells.log_noise(typical))
        return cells.divided(stretch), stretch

    def _shares(self, cells: Cells) -> Floats:
        return shares_of(scaled(log_densities(cells, self.prior.atoms))[0], self.prior.weights)

    def _batches(self) -> Iterator[_Components]:
        for at in _slices(self.cells.units, _BATCH_CELLS // len(self.cells.z)):
            cells, stretch = self._sharing_the_prior(at)
            shares = self._shares(cells)
            units, atoms = np.nonzero(shares.T > _NEGLIGIBLE)
            means, variances, null_ratios = conditionals(cells, self.prior.atoms, units, atoms)
            starts, shares = np.searchsorted(units, np.arange(shares.shape[1] + 1)), shares[atoms, units]
            shares /= np.bincount(units, shares)[units]
            hidden = self.prior.hidden_nulls.take(atoms, axis=1)
            for_signs = shares * (1 - hidden), shares * hidden * null_ratios
            limits = _Limits(*self._limits(cells).take(units, axis=2))
            own = stretch[units]
            moments = own * means, own**2 * variances, own**2 * limits.widened(variances), own * limits.margin
            yield _Components(starts, shares, *for_signs, *moments)

    def _limits(self, cells: Cells) -> Floats:
        """The fields of `_Limits`, for each cell. A missing one counts as very vague."""
        limits = []
        for resolution, inverse_se in zip(self.resolutions, cells.inverse_se, strict=True):
            se = 1 / inverse_se.clip(1 / (_MISSING_SE * resolution.typical_se))
            blur, own = resolution.calibration.blur if resolution.calibration else 0.0, resolution.by_unit(se)
            # As in a regression on the other outcomes, each coefficient adds 1 / units of the noise's variance.
            doubt = (len(cells.z) + 1) / resolution.units * (own / resolution.share) ** 2
            limits.append([(blur * own) ** 2, doubt, se**2, resolution.margin(se)])
        return np.swapaxes(limits, 0, 1)


@dataclass(frozen=True)
class Apart:
    """Each outcome has a fit of its own, in which a missing cell gets the prior."""

    fits: list[Fit]

    def summary(self) -> Summary:
        return Summary(*np.swapaxes([(fit.mean, fit.sd, fit.lfsr(), fit.lfdr()) for fit in self.fits], 0, 1))

    def interval(self, level: float) -> Floats:
        return np.swapaxes([fit.interval(level) for fit in self.fits], 0, 1)

    def prob_above(self, threshold: float) -> Floats:
        return np.array([fit.prob_above(threshold) for fit in self.fits])

    def samples(self, size: int, rng: np.random.Generator) -> Iterator[tuple[slice, slice, Floats]]:
        for at in _slices(size, _BATCH_DRAWS // self.fits[0].mean.size):
            draws = [fit.sample(len(range(size)[at]), seed=int(rng.integers(2**62))) for fit in self.fits]
            yield at, slice(None), np.dstack(draws)

    def margins(self) -> Floats:
        margins = []
        for fit in self.fits:
            resolution = None if fit.learned is None else fit.learned.resolution
            assert resolution is not None
            margins.append(resolution.margin(fit.data.rows.estimates()[1].clip(0, _MISSING_SE * resolution.typical_se)))
        return np.array(margins)

    def for_units(self, cells: Cells) -> "Apart":
        return Apart([fit.predict(*column) for fit, column in zip(self.fits, each_outcome(cells), strict=True)])

    def to_saved(self) -> dict[str, Any]:
        return {"fits": [fit.to_saved() for fit in self.fits]}


def from_saved(saved: dict[str, Any], no_cells: Cells) -> Together | Apart:
    if "fits" in saved:
        return Apart([Fit.from_saved(one) for one in saved["fits"]])
    size = len(no_cells.z)  # the kernels trust the shapes
    atoms = list(map(Normal, saved["means"].reshape(-1, size), saved["covariances"].reshape(-1, size, size)))
    return Together(
        no_cells, Prior(atoms, saved["weights"], saved["hidden_nulls"]), saved["resolutions"], saved["power"]
    )


def each_outcome(cells: Cells) -> Iterator[tuple[Floats, Floats]]:
    """Its z and se, which is infinite at missing cells."""
    with np.errstate(divide="ignore"):
        return zip(cells.z, 1 / cells.inverse_se, strict=True)


def _slices(count: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def _sd(variances: Floats) -> Floats:
    return np.sqrt(variances + TINY)


@kernel
def _chances_at_null(means: Floats, variances: Floats, margins: Floats, result: Floats) -> None:
    for outcome in range(len(means)):
        for k in range(means.shape[1]):
            result[outcome, k] = chance_at_null(means[outcome, k], variances[outcome, k], margins[outcome, k])


@kernel
def _quantiles(starts: Ints, shares: Floats, means: Floats, sds: Floats, chance: float, result: Floats) -> None:
    for outcome in range(len(means)):
        for unit in range(starts.size - 1):
            own = slice(starts[unit], starts[unit + 1])
            result[outcome, unit] = _quantile(shares[own], means[outcome][own], sds[outcome][own], chance)


@helper
def _quantile(shares: Floats, means: Floats, sds: Floats, chance: float) -> float:
    """Of a mixture of normals, by Newton's method, which halves its bracket when a step would leave it."""
    low, high, x = np.inf, -np.inf, 0.0
    for k in range(shares.size):
        low, high = min(low, means[k] - _REACH * sds[k]), max(high, means[k] + _REACH * sds[k])
        x += shares[k] * (means[k] + 4 * (chance - 0.5) * sds[k])  # roughly the mean of their quantiles
    for _ in range(_QUANTILE_STEPS):
        excess, density = -chance, 0.0
        for k in range(shares.size):
            excess += shares[k] * normal_cdf((x - means[k]) / sds[k])
            density += shares[k] * normal_density(x - means[k], sds[k])
        if abs(excess) < _QUANTILE_ERROR * min(chance, 1 - chance):
            break
        low, high = (low, x) if excess > 0 else (x, high)
        x -= excess / density
        if not low < x < high:
            x = (low + high) / 2
    return x
