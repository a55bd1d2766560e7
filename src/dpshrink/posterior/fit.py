"""The result of every estimator."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.data import STATUSES, Data, Form, Observations
from dpshrink.numerics.checks import check_count, check_probability
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.population import Population, few_draws, summary_table, with_doubt_of_reference
from dpshrink.posterior.ranks import MAX_LEVEL, Ranks, draw_count, rank_intervals, top_chances
from dpshrink.posterior.rows import RowSummaries
from dpshrink.posterior.saving import Saved, write_fits
from dpshrink.priors.mixture import Draws, Mixture
from dpshrink.summaries.learned import Learned
from dpshrink.trend.describe import effects_table

if TYPE_CHECKING:
    import pandas as pd

MAX_SAMPLED_VALUES = 1_000_000_000
SAVED_ATOMS = 4000  # in the draws of G that a saved fit keeps
LEAST_SAVED_ROWS = 5  # the prior of fewer rows is little but those rows, so it would give them away
COLUMNS = ("post_mean", "post_sd", "post_lower", "post_upper", "lfsr", "lfdr", "svalue")


class Fit:
    """Shrunken estimates, with the posterior behind them. All but `mean` is computed when asked for.

    Attributes
    ----------
    method : the estimator's name.
    mean : (n,) the estimate of each unit's mean; NaN where the input was missing.
    diagnostics : how well the fit converged, with any `warnings` in plain words.
    alpha : draws of the Dirichlet process's concentration, or None for other methods.
    """

    def __init__(
        self,
        method: str,
        data: Data,
        learned: Learned | None = None,
        *,
        mean: Floats | None = None,
        sd: Floats | None = None,
        diagnostics: dict[str, Any] | None = None,
        alpha: Floats | None = None,
    ) -> None:
        """`mean` and `sd`, for the units that `data` uses, follow from what was `learned` unless they are given."""
        self.method, self.data, self.learned, self.alpha = method, data, learned, alpha
        self.diagnostics: dict[str, Any] = {"converged": True, "warnings": []} | (diagnostics or {})
        self.mean = self._summaries.mean if mean is None else self._for_every_row("mean", mean)
        self._sd = None if sd is None else self._for_every_row("sd", sd)

    @property
    def has_prior(self) -> bool:
        """Whether the method has a prior, and so intervals, probabilities, samples and predictions."""
        return self.learned is not None

    @property
    def sd(self) -> Floats:
        """(n,) the posterior standard deviation of each unit's mean."""
        return self._summaries.sd if self._sd is None else self._sd

    @property
    def prior(self) -> Mixture:
        """The fitted prior: for a Dirichlet process, the posterior mean of G."""
        return self.prior_draws.pooled()

    @property
    def prior_draws(self) -> Draws:
        """Posterior draws of G, each a `Mixture`. A plug-in method has only one."""
        return self._summaries.learned.for_means

    @property
    def resolution(self) -> float:
        """The size below which these data cannot tell effects apart; 0 for a known prior."""
        resolution, rows = self._summaries.learned.resolution, self.data.rows
        return 0.0 if resolution is None else float(resolution.typical * rows.shape.slope(np.asarray(rows.reference)))

    @property
    def status(self) -> np.ndarray:
        """(n,) how each unit was treated: ok, missing, exact (se 0) or prior_only (se inf)."""
        return np.array(STATUSES, dtype=object)[self.data.status_codes()]

    def interval(self, level: float = 0.95, *, units: ArrayLike | None = None) -> tuple[Floats, Floats]:
        """The lower and upper ends of each unit's equal-tailed credible interval, or of those at positions `units`."""
        check_probability("level", level)
        summaries = self._summaries
        if units is not None:
            at = np.atleast_1d(units) if np.size(units) else np.empty(0, int)
            summaries = RowSummaries(self.data.take(at), summaries.learned)
        lower, upper = summaries.quantiles([(1 - level) / 2, (1 + level) / 2])
        return summaries.data.rows.closed(np.minimum(lower, upper), upper)

    def prob_above(self, threshold: float = 0.0) -> Floats:
        """(n,) the posterior probability that each mean exceeds `threshold`."""
        if not np.isfinite(threshold):
            raise ValueError(f"threshold must be a finite number, not {threshold!r}")
        return self._summaries.tails(threshold)[2]

    def lfdr(self) -> Floats:
        """(n,) the local false discovery rate: the chance that a mean is 0, or too near it for these data to tell."""
        return self._summaries.signs[1].copy()

    def lfsr(self, margin: float | None = None) -> Floats:
        """(n,) the local false sign rate: the chance that the likelier sign is wrong, or that there is none.

        By default, what `lfdr` counts has no sign. With a `margin`, it is min(P(μ ≤ margin), P(μ ≥ −margin)).
        """
        if margin is None:
            upper = lower = self._summaries.signs
        elif 0 <= margin < np.inf:
            upper = self._summaries.tails(self.data.rows.reference + margin)
            lower = self._summaries.tails(self.data.rows.reference - margin) if margin else upper
        else:
            raise ValueError(f"margin must be a number ≥ 0, not {margin!r}")
        return np.minimum(upper[0] + upper[1], lower[1] + lower[2]).clip(0, 1)

    def svalue(self, margin: float | None = None) -> Floats:
        """(n,) the expected share of false signs among the units whose `lfsr` is no higher than this one's.

        Where the `lfsr` is above ½, it is the `lfsr` itself, so that sure units cannot carry such a one.
        """
        return svalues(self.lfsr(margin))

    def select(self, rate: float = 0.05, margin: float | None = None) -> np.ndarray:
        """(n,) booleans: the most units whose average local false sign rate is at most `rate`. Ties stay together.

        A unit whose sign is more likely wrong than right is never among them.
        """
        check_probability("rate", rate)
        return self.svalue(margin) <= rate

    def sample(self, size: int = 1000, *, seed: int = 0) -> Floats:
        """(size, n) joint posterior draws of all the means."""
        if check_count("size", size, 1) * self.mean.size > MAX_SAMPLED_VALUES:
            raise ValueError(f"size × n may be at most {MAX_SAMPLED_VALUES:,}; sample in parts, with different seeds")
        result, done = np.empty((size, self.mean.size)), 0
        for batch in self._summaries.samples(size, np.random.default_rng(check_count("seed", seed, 0))):
            result[done : done + len(batch)] = batch
            done += len(batch)
        return result

    def predict(
        self, z: Observations, se: ArrayLike | None = None, *, df: ArrayLike | None = None, covariates: Any = None
    ) -> "Fit":
        """The posterior of new units, each as if it alone were added to the data (Proposition 3.2).

        `se` and `df` may be left out if the fitted units all had the same.
        """
        learned = self._for_new_units(SAVED_ATOMS)
        assert learned.form is not None
        data = learned.form.check_new(z, se, df, covariates)
        return Fit(self.method, data, learned, diagnostics=self.diagnostics, alpha=self.alpha)

    def save(self, path: str | Path) -> None:
        """Write what was learned, without the rows, for `dpshrink.load(path).predict(...)` and `dpshrink apply`."""
        write_fits(path, [self.to_saved()], {})

    def to_saved(self, group: tuple[str, ...] = (), band_atoms: int = SAVED_ATOMS) -> Saved:
        """Without what would give a row away: the ends of the support, and the effect of a level with one row."""
        learned = self._for_new_units(band_atoms)
        if self._summaries.learned.form is None:  # it was fitted to these rows
            if self.data.used.sum() < LEAST_SAVED_ROWS:
                raise ValueError(
                    f"a fit to fewer than {LEAST_SAVED_ROWS} rows would give them away, so it is not saved"
                )
            if learned.trend is not None:
                learned = replace(
                    learned, trend=learned.trend.without_lone_levels(self.data.covariates_of(self.data.used))
                )
        diagnostics = {name: value for name, value in self.diagnostics.items() if name != "support"}
        return Saved(group, self.method, learned, diagnostics)

    @classmethod
    def from_saved(cls, saved: Saved) -> "Fit":
        """A fit without units."""
        assert saved.learned.form is not None
        return cls(
            saved.method, saved.learned.form.no_rows(), saved.learned, mean=np.empty(0), diagnostics=saved.diagnostics
        )

    def ranks(self, level: float = 0.95, *, seed: int = 0) -> Ranks:
        """Each unit's `rank`, from 1 for the highest, and the `lower` and `upper` ends of an interval for it."""
        if not 0 < level <= MAX_LEVEL:
            raise ValueError(f"level must lie above 0 and at most at {MAX_LEVEL}, not {level!r}")
        count = draw_count(self.mean.size, level)
        return Ranks(*self._among_known(lambda draws: rank_intervals(draws, count, level), count, seed))

    def prob_top(self, k: int, *, seed: int = 0) -> Floats:
        """(n,) the posterior probability that each mean is among the `k` highest."""
        k, count = min(check_count("k", k, 1), int(np.sum(~np.isnan(self.mean)))), draw_count(self.mean.size)
        return self._among_known(lambda draws: top_chances(draws, count, k)[None], count, seed)[0]

    def prior_summary(self, level: float = 0.95) -> "pd.DataFrame":
        """The mean, sd and quantiles of the true values, and the shares below, near and above 0, with intervals.

        Near is within twice the `resolution`.
        """
        check_probability("level", level)
        return summary_table(self.population(), self.data.rows.reference, 2 * self.resolution, level)

    def effects(self, name: str, level: float = 0.95) -> "pd.DataFrame":
        """Each level of a covariate, or quantile of a number: its `rows`, and its `effect` from `lower` to `upper`.

        The effect is the expected true value of an otherwise typical unit, less that of the average level. If the
        prior does not follow the covariate, it is 0 and has no interval.
        """
        check_probability("level", level)
        return effects_table(self._summaries.learned, self.data, name, level)

    def population(self) -> Population:
        return Population(self._population)

    def simulate(self, units: np.ndarray, size: int, rng: np.random.Generator) -> Floats:
        """(size, len(units)) raw estimates of new units like those at these positions, from the fitted prior."""
        data = self.data.take(units)
        return data.rows.simulate(RowSummaries(data, self._summaries.learned).units.prior_samples(size, rng), rng)

    def columns(
        self, level: float = 0.95, margin: float | None = None, threshold: float | None = None
    ) -> dict[str, Floats]:
        """The results that a table gets, by name. A `threshold` adds `prob_above`."""
        values = [self.mean.copy()]
        if self.has_prior or self._sd is not None:
            values.append(self.sd.copy())
        if self.has_prior:
            lfsr = self.lfsr(margin)
            values += [*self.interval(level), lfsr, self.lfdr(), svalues(lfsr)]
        above = {} if threshold is None else {"prob_above": self.prob_above(threshold)}
        return dict(zip(COLUMNS, values, strict=False)) | above

    def to_frame(self, level: float = 0.95) -> "pd.DataFrame":
        """A row for each unit, under the index that `z` came with."""
        import pandas as pd

        estimate, se = self.data.rows.estimates()
        status = pd.array(STATUSES, dtype=str).take(self.data.status_codes())
        columns = {"estimate": estimate.copy(), "se": se.copy()} | self.columns(level) | {"status": status}
        return pd.DataFrame(columns, index=self.data.rows.index, copy=False)

    @cached_property
    def _summaries(self) -> RowSummaries:
        if self.learned is None:
            raise AttributeError(f"{self.method} has no prior, so it gives point estimates only")
        return RowSummaries(self.data, self.learned)

    @cached_property
    def _population(self) -> Draws:
        return self._summaries.learned.bands or with_doubt_of_reference(
            self._summaries.units.population(), self.data.family
        )

    def _for_new_units(self, band_atoms: int) -> Learned:
        learned = self._summaries.learned
        if learned.form is not None:
            return learned
        form = Form(type(self.data.rows), self.data.family.settings())
        return learned.for_new_units(form, few_draws(self._population, band_atoms))

    def _among_known(self, summarize: Callable[[Iterator[Floats]], Floats], count: int, seed: int) -> Floats:
        """Summarise joint draws of the units that have a posterior. The others get NaN."""
        known, rng = ~np.isnan(self.mean), np.random.default_rng(check_count("seed", seed, 0))
        if not known.any():
            return np.full((len(Ranks._fields), known.size), np.nan)
        rows = summarize(batch[:, known] for batch in self._summaries.samples(count, rng))
        result = np.full((len(rows), known.size), np.nan)
        result[:, known] = rows
        return result

    def _for_every_row(self, name: str, of_used: Floats) -> Floats:
        data = self.data
        if self.has_prior and data.uninformative.any():
            values = getattr(self._summaries, name).copy()
        else:
            values = np.where(data.exact, data.rows.estimates()[0] if name == "mean" else 0.0, np.nan)
        values[data.used] = of_used
        return values

    def __repr__(self) -> str:
        facts = [f"{self.data.used.sum():,} of {self.mean.size:,} units used"]
        if self.has_prior:
            facts.append(f"prior mean {self.prior.mean:.4g}, sd {self.prior.sd:.4g}")
        for key, label in (("mc_error", "Monte Carlo error"), ("kkt_gap", "KKT gap")):
            if key in self.diagnostics:
                verdict = "converged" if self.diagnostics["converged"] else "not converged"
                facts.append(f"{verdict}, {label} {self.diagnostics[key]:.2g}")
        return f"<Fit {self.method}: {'; '.join(facts + self.diagnostics['warnings'])}>"


def svalues(lfsr: Floats) -> Floats:
    """The mean of all the values that are no higher than each, or above ½ the value itself. NaN stays NaN."""
    distinct, inverse, counts = np.unique(lfsr, return_inverse=True, return_counts=True)
    means = np.maximum.accumulate(np.cumsum(distinct * counts) / np.cumsum(counts))
    return np.where(distinct > 0.5, distinct, means)[inverse]
