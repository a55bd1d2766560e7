"""The result of every estimator."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.data import STATUSES, Data, check_count, check_data
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.units import Posterior
from dpshrink.priors.mixture import Draws, Mixture

if TYPE_CHECKING:
    import pandas as pd

MAX_SAMPLED_VALUES = 1_000_000_000


class Fit:
    """Shrunken estimates, with the posterior behind them. All but `mean` and `sd` is computed when asked for.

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
        draws: Draws | Callable[[], Draws] | None = None,
        *,
        mean: Floats | None = None,
        sd: Floats | None = None,
        diagnostics: dict[str, Any] | None = None,
        alpha: Floats | None = None,
    ) -> None:
        """`mean` and `sd`, for the units that `data` uses, follow from `draws` unless they are given."""
        self.method, self.data, self.alpha, self._draws = method, data, alpha, draws
        self.diagnostics: dict[str, Any] = {"converged": True, "warnings": []} | (diagnostics or {})
        if draws is not None and (mean is None or not data.used.all()):
            self.mean, self._sd = self._posterior.moments()
        else:
            self.mean, self._sd = np.where(data.exact, data.all_z, np.nan), np.where(data.exact, 0.0, np.nan)
        if mean is not None:
            self.mean[data.used] = mean
            self._sd[data.used] = np.nan if sd is None else sd
        self._has_sd = draws is not None or sd is not None

    @property
    def has_prior(self) -> bool:
        """Whether the method has a prior, and so intervals, probabilities, samples and predictions."""
        return self._draws is not None

    @property
    def sd(self) -> Floats:
        """(n,) the posterior standard deviation of each unit's mean."""
        if not self._has_sd:
            raise AttributeError(f"{self.method} gives no standard deviations")
        return self._sd

    @property
    def prior(self) -> Mixture:
        """The fitted prior: for a Dirichlet process, the posterior mean of G."""
        return self._posterior.prior

    @property
    def prior_draws(self) -> Draws:
        """Posterior draws of G, each a `Mixture`. A plug-in method has only one."""
        return self._posterior.draws

    @property
    def status(self) -> np.ndarray:
        """(n,) how each unit was treated: ok, missing, exact (se 0) or prior_only (se inf)."""
        return np.array(STATUSES, dtype=object)[self.data.status_codes()]

    def interval(self, level: float = 0.95, *, units: ArrayLike | None = None) -> tuple[Floats, Floats]:
        """The lower and upper ends of each unit's equal-tailed credible interval, or of those at positions `units`."""
        _check_probability("level", level)
        posterior = self._posterior
        if units is not None:
            at = np.atleast_1d(units) if np.size(units) else np.empty(0, int)
            posterior = Posterior(Data(self.data.all_z[at], self.data.all_se[at]), posterior.draws)
        lower, upper = posterior.quantiles(np.array([1 - level, 1 + level]) / 2)
        return np.minimum(lower, upper), upper

    def prob_above(self, threshold: float = 0.0) -> Floats:
        """(n,) the posterior probability that each mean exceeds `threshold`."""
        if not np.isfinite(threshold):
            raise ValueError(f"threshold must be a finite number, not {threshold!r}")
        return self._posterior.tails(threshold)[2]

    def lfsr(self, margin: float = 0.0) -> Floats:
        """(n,) the local false sign rate, min(P(μ ≤ margin), P(μ ≥ −margin)).

        Means within ±`margin` count as having no sign.
        """
        if not 0 <= margin < np.inf:
            raise ValueError(f"margin must be a number ≥ 0, not {margin!r}")
        upper = self._posterior.tails(margin)
        lower = self._posterior.tails(-margin) if margin else upper
        return np.minimum(upper[0] + upper[1], lower[1] + lower[2]).clip(0, 1)

    def select(self, rate: float = 0.05, margin: float = 0.0) -> np.ndarray:
        """(n,) booleans: the most units whose average local false sign rate is at most `rate`. Ties stay together."""
        _check_probability("rate", rate)
        lfsr = self.lfsr(margin)
        values, counts = np.unique(lfsr[~np.isnan(lfsr)], return_counts=True)
        allowed = values[np.cumsum(values * counts) <= rate * np.cumsum(counts)]
        return lfsr <= allowed.max(initial=-1.0)

    def sample(self, size: int = 1000, *, seed: int = 0) -> Floats:
        """(size, n) joint posterior draws of all the means."""
        if check_count("size", size, 1) * self.mean.size > MAX_SAMPLED_VALUES:
            raise ValueError(f"size × n may be at most {MAX_SAMPLED_VALUES:,}; sample in parts, with different seeds")
        return self._posterior.sample(size, np.random.default_rng(check_count("seed", seed, 0)))

    def predict(self, z: ArrayLike, se: ArrayLike = 1.0) -> "Fit":
        """The posterior of new units, each as if it alone were added to the data (Proposition 3.2)."""
        data = check_data(z, se, for_fitting=False)
        return Fit(self.method, data, Draws.of(self.prior), diagnostics=self.diagnostics, alpha=self.alpha)

    def to_frame(self, level: float = 0.95) -> "pd.DataFrame":
        """A row for each unit, under the index that `z` came with."""
        import pandas as pd

        columns = {"estimate": self.data.all_z, "se": self.data.all_se, "post_mean": self.mean}
        if self._has_sd:
            columns["post_sd"] = self.sd
        if self.has_prior:
            columns["post_lower"], columns["post_upper"] = self.interval(level)
            columns["lfsr"] = self.lfsr()
        return pd.DataFrame(columns | {"status": self.status}, index=self.data.index)

    @cached_property
    def _posterior(self) -> Posterior:
        if self._draws is None:
            raise AttributeError(f"{self.method} has no prior, so it gives point estimates only")
        return Posterior(self.data, self._draws if isinstance(self._draws, Draws) else self._draws())

    def __repr__(self) -> str:
        facts = [f"{self.data.z.size:,} of {self.mean.size:,} units used"]
        if self.has_prior:
            facts.append(f"prior mean {self.prior.mean:.4g}, sd {self.prior.sd:.4g}")
        for key, label in (("mc_error", "Monte Carlo error"), ("kkt_gap", "KKT gap")):
            if key in self.diagnostics:
                verdict = "converged" if self.diagnostics["converged"] else "not converged"
                facts.append(f"{verdict}, {label} {self.diagnostics[key]:.2g}")
        return f"<Fit {self.method}: {'; '.join(facts + self.diagnostics['warnings'])}>"


def _check_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")
