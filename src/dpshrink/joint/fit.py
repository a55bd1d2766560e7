"""`fit_joint` and its result."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.estimators.smooth_dp import fit_smooth_dp
from dpshrink.families.data import STATUSES, Data, check_data
from dpshrink.families.selection import describe_selection
from dpshrink.joint.correlation import check_correlation, estimate_correlation
from dpshrink.joint.grid import Grid, check_grid
from dpshrink.joint.learning import learn, learn_power
from dpshrink.joint.posterior import Apart, Summary, Together, each_outcome, from_saved
from dpshrink.numerics.checks import check_choice, check_count, check_probability, check_vector
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.fit import COLUMNS, LEAST_SAVED_ROWS, MAX_SAMPLED_VALUES, svalues
from dpshrink.posterior.saving import SavedJoint, write_fits
from dpshrink.summaries.calibration import SMOOTH_DP, Resolution
from dpshrink.trend.search import find_trend

if TYPE_CHECKING:
    import pandas as pd


def fit_joint(
    z: ArrayLike, se: ArrayLike = 1.0, *, correlation: Any, selection: Literal["auto", "off"] = "auto", seed: int = 0
) -> "JointFit":
    """Estimate several outcomes of each unit, from z_i ~ N(μ_i, S_i R S_i) and a mixture of multivariate normals.

    Parameters
    ----------
    z : units × outcomes, as an array or a DataFrame, with 2 to 50 outcomes. NaN marks a missing cell.
    se : the standard errors S: one for each cell, one for each outcome, or one for all.
    correlation : R, that of a unit's noise and not of its effects: one number for every pair, a matrix, or
        "estimate", which is refused unless many units are null or very noisy. A wrong one gives false signs.
    selection : "auto" refuses estimates that were kept by their significance, and "off" takes the table as whole.
    seed : of the search for clusters.
    """
    grid, rng = check_grid(z, se), np.random.default_rng(check_count("seed", seed, 0))
    counts = grid.used.sum(axis=1)
    if not counts.all():
        raise ValueError(f"the outcome {grid.outcomes[counts.argmin()]!r} has no estimate with a positive, finite se")
    check_choice("selection", selection, ("auto", "off"))
    alone = [check_data(z[used], se[used]) for z, se, used in zip(grid.z, grid.se, grid.used, strict=True)]
    if selection == "auto":
        _refuse_selected(alone, grid.outcomes)
    if isinstance(correlation, str) and correlation == "estimate":
        correlation = estimate_correlation(grid.cells(np.eye(counts.size)), rng)
    cells = grid.cells(check_correlation(correlation, grid.outcomes))
    if not any(map(_moves_with_its_se, alone)):
        power = learn_power(cells, rng)
        prior, gain = learn(cells.divided(np.exp(power * cells.log_noise(cells.typical_se()))), rng)
        if gain > 0:
            resolutions = [Resolution(*own, SMOOTH_DP) for own in zip(cells.typical_se(), counts, strict=True)]
            posterior = Together(cells, prior, resolutions, power)
            return JointFit(grid, cells.correlation, posterior, {"apart": False, "warnings": []})
    fits = [fit_smooth_dp(*column, selection="off", seed=seed) for column in each_outcome(cells)]
    pairs = zip(grid.outcomes, fits, strict=True)
    notes = [f"for the outcome {name}, {note}" for name, fit in pairs for note in fit.diagnostics["warnings"]]
    return JointFit(grid, cells.correlation, Apart(fits), {"apart": True, "warnings": notes})


def _refuse_selected(alone: list[Data], outcomes: list[Any]) -> None:
    for data, name in zip(alone, outcomes, strict=True):
        if found := data.rows.selected(None, data.used, strictly=True).selection:
            raise ValueError(
                f"for the outcome {name!r} it seems that {describe_selection(found)}, which a joint fit cannot correct "
                "for. Fit the whole table, or each outcome apart. If this is the whole table, set selection to 'off'"
            )


def _moves_with_its_se(data: Data) -> bool:
    """A joint prior can only be stretched about 0, so any other trend needs the outcome's own fit."""
    working = find_trend(data, "auto").working
    return working is not None and working.trend is not None and working.trend.moves(0.0)


class JointFit:
    """Shrunken estimates of several outcomes. Members are as for `Fit`, but each result is units × outcomes.

    Attributes
    ----------
    mean, sd : of each cell's posterior. A missing cell has one too, unless its unit has no cell at all.
    outcomes : the names of the columns of z, or their positions.
    correlation : of the noise, as given or estimated.
    diagnostics : whether the outcomes were fitted `apart`, since together they promise no gain; and `warnings`.
    """

    def __init__(
        self, grid: Grid, correlation: Floats, posterior: Together | Apart, diagnostics: dict[str, Any]
    ) -> None:
        self.grid, self.outcomes, self.correlation = grid, grid.outcomes, correlation
        self._posterior, self.diagnostics = posterior, diagnostics
        self._summary = posterior.summary() if grid.z.size else Summary(*[grid.z] * len(Summary._fields))
        self.mean, self.sd = grid.completed(self._summary.mean, grid.z), grid.completed(self._summary.sd, 0.0)

    @property
    def status(self) -> np.ndarray:
        """Of each cell: ok, exact (se 0), prior_only (it has no estimate) or missing (nor has its unit)."""
        return np.array(STATUSES, dtype=object)[self.grid.status.T]

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The lower and upper ends of each cell's equal-tailed credible interval."""
        check_probability("level", level)
        lower, upper = (self.grid.completed(end, self.grid.z) for end in self._posterior.interval(level))
        return lower, upper

    def prob_above(self, threshold: float = 0.0) -> Floats:
        """The posterior probability that each effect exceeds `threshold`."""
        if not np.isfinite(threshold):
            raise ValueError(f"threshold must be a finite number, not {threshold!r}")
        return self.grid.completed(self._posterior.prob_above(threshold).clip(0, 1), self.grid.z > threshold)

    def lfdr(self) -> Floats:
        """The chance that an effect is 0, or too near it for these data to tell."""
        return self.grid.completed(self._summary.lfdr, self.grid.z == 0)

    def lfsr(self, margin: float | None = None) -> Floats:
        """The chance that the sign of `mean` is wrong, or that there is none; or as for `Fit`, with a `margin`."""
        if margin is None:
            return self.grid.completed(self._summary.lfsr, self.grid.z == 0)
        if not 0 <= margin < np.inf:
            raise ValueError(f"margin must be a number ≥ 0, not {margin!r}")
        chances = np.minimum(1 - self._posterior.prob_above(margin), self._posterior.prob_above(-margin))
        return self.grid.completed(chances.clip(0, 1), np.abs(self.grid.z) <= margin)

    def svalue(self, margin: float | None = None) -> Floats:
        """The expected share of false signs among the cells of the same outcome whose `lfsr` is no higher."""
        return np.apply_along_axis(svalues, 0, self.lfsr(margin))

    def select(self, rate: float = 0.05, margin: float | None = None) -> np.ndarray:
        """Booleans: for each outcome, the most units whose average local false sign rate is at most `rate`."""
        check_probability("rate", rate)
        return self.svalue(margin) <= rate

    def sample(self, size: int = 1000, *, seed: int = 0) -> Floats:
        """(size, units, outcomes) posterior draws. A unit's outcomes are drawn together."""
        if check_count("size", size, 1) * self.mean.size > MAX_SAMPLED_VALUES:
            raise ValueError(f"size × cells may be at most {MAX_SAMPLED_VALUES:,}; sample in parts, with other seeds")
        result = np.empty((size, *self.mean.shape))
        for draws, units, values in self._samples(size, seed):
            result[draws, units] = values
        return result

    def prob_within(self, lower: Any = None, upper: Any = None, *, size: int = 2000, seed: int = 0) -> Floats:
        """(units,) the chance that all of a unit's effects lie above `lower` and below `upper`, from `size` draws.

        Each bound is one number, one for each outcome, or a dict for some outcomes by name. An effect that is too
        near 0 to tell is neither above nor below it.
        """
        low, high = self._bound("lower", lower, -np.inf), self._bound("upper", upper, np.inf)
        if (low >= high).any():
            raise ValueError(f"lower must be below upper, but is not for {self.outcomes[(low >= high).argmax()]!r}")
        inside, margins = np.zeros(len(self.mean)), self.grid.completed(self._posterior.margins(), 0.0)
        lows = np.where(low >= 0, np.maximum(low, margins), low)
        highs = np.where(high <= 0, np.minimum(high, -margins), high)
        for _, units, values in self._samples(check_count("size", size, 1), seed):
            inside[units] += ((lows[units] < values) & (values < highs[units])).all(axis=2).sum(axis=0)
        return np.where(np.isnan(self.mean[:, 0]), np.nan, inside / size)

    def predict(self, z: ArrayLike, se: ArrayLike) -> "JointFit":
        """The posterior of new units under the fitted prior. A DataFrame's columns are matched by name."""
        grid = check_grid(z, se, self.outcomes)
        posterior = self._posterior.for_units(grid.cells(self.correlation))
        return JointFit(grid, self.correlation, posterior, self.diagnostics | {"predicted": True})

    def save(self, path: str | Path) -> None:
        """Write what was learned, without the rows, for `dpshrink.load(path).predict(...)` and `dpshrink apply`."""
        write_fits(path, [self.to_saved()], {})

    def to_saved(self) -> SavedJoint:
        counts = self.grid.used.sum(axis=1)
        if "predicted" not in self.diagnostics and counts.min() < LEAST_SAVED_ROWS:
            raise ValueError(
                f"the outcome {self.outcomes[counts.argmin()]!r} has fewer than {LEAST_SAVED_ROWS} rows, which the "
                "fit would give away, so it is not saved"
            )
        names = [name if isinstance(name, int | str) else str(name) for name in self.outcomes]
        return SavedJoint(names, self.correlation, self._posterior.to_saved(), self.diagnostics)

    @classmethod
    def from_saved(cls, saved: SavedJoint) -> "JointFit":
        """A fit without units."""
        none = np.empty((len(saved.outcomes), 0))
        grid = Grid(none, none, none.astype(np.int8), saved.outcomes, None)
        correlation = check_correlation(saved.correlation, saved.outcomes)
        posterior = from_saved(saved.posterior, grid.cells(correlation))
        return cls(grid, correlation, posterior, saved.diagnostics | {"predicted": True})

    def columns(
        self, level: float = 0.95, margin: float | None = None, threshold: float | None = None
    ) -> dict[str, Floats]:
        """The results that a table gets, by name. A `threshold` adds `prob_above`."""
        values = [self.mean, self.sd, *self.interval(level), self.lfsr(margin), self.lfdr(), self.svalue(margin)]
        above = {} if threshold is None else {"prob_above": self.prob_above(threshold)}
        return dict(zip(COLUMNS, values, strict=True)) | above

    def to_frame(self, level: float = 0.95) -> "pd.DataFrame":
        """A row for each cell, indexed by its unit and outcome."""
        import pandas as pd

        grid = self.grid
        units = pd.RangeIndex(len(self.mean)) if grid.index is None else grid.index.to_flat_index()
        index = pd.MultiIndex.from_product([units, self.outcomes], names=[units.name or "unit", "outcome"])
        columns = {"estimate": grid.z.T, "se": grid.se.T} | self.columns(level) | {"status": self.status}
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index=index)

    def _samples(self, size: int, seed: int) -> Iterator[tuple[slice, slice, Floats]]:
        is_fixed = self.grid.completed(np.zeros(self.grid.z.shape), 1.0) != 0  # exact, or without a posterior
        for draws, units, values in self._posterior.samples(size, np.random.default_rng(check_count("seed", seed, 0))):
            yield draws, units, np.where(is_fixed[units], self.mean[units], values)

    def _bound(self, argument: str, given: Any, default: float) -> Floats:
        if hasattr(given, "keys"):
            if unknown := [name for name in dict(given) if name not in self.outcomes]:
                raise ValueError(f"{argument} names {unknown[0]!r}, but the outcomes are {self.outcomes}")
            given = [given.get(name, default) for name in self.outcomes]
        values = check_vector(argument, default if given is None else given)
        if values.size not in (1, len(self.outcomes)) or np.isnan(values).any():
            raise ValueError(f"{argument} must be one number, or one for each of the {len(self.outcomes)} outcomes")
        return np.broadcast_to(values, len(self.outcomes))

    def __repr__(self) -> str:
        how = "apart" if self.diagnostics["apart"] else "together"
        return f"<JointFit: {len(self.mean):,} units; {len(self.outcomes)} outcomes, fitted {how}>"
