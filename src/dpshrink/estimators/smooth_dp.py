"""A Dirichlet-process mixture whose atoms have any width, and may be centred on 0. This extends the paper's model."""

from functools import partial
from typing import Any, Literal

from numpy.typing import ArrayLike

from dpshrink.estimators.assemble import Choice, assemble
from dpshrink.estimators.smooth_learning import POINT_SHARE, SMOOTH_ALPHA, learn_smooth
from dpshrink.families.data import Observations, check_data
from dpshrink.numerics.checks import check_support
from dpshrink.posterior.fit import Fit
from dpshrink.priors.concentration import GammaPrior, check_alpha
from dpshrink.samplers.convergence import DEFAULT_MAX_WORK, check_effort


def fit_smooth_dp(
    z: Observations,
    se: ArrayLike = 1.0,
    *,
    df: ArrayLike | None = None,
    moderated: bool = False,
    covariates: Any = None,
    se_dependence: Literal["auto", "on", "off"] = "auto",
    selection: Choice = "auto",
    support: tuple[float, float] | None = None,
    alpha: GammaPrior | float | dict[str, float] = SMOOTH_ALPHA,
    point_share: float = POINT_SHARE,
    seed: int = 0,
    tolerance: float | None = None,
    max_work: float = DEFAULT_MAX_WORK,
) -> Fit:
    """Estimate μ from z_i ~ N(μ_i, se_i²), μ_i ~ Σ_k w_k N(θ_k, τ_k²), with Dirichlet-process weights.

    Parameters
    ----------
    z, se : (n,) estimates, and their standard errors or one for all. Or `z` is `Poisson` or `Binomial` counts.
    df : the degrees of freedom of standard errors that were estimated: one number, or one for each.
    moderated : whether those se were already moderated, as by limma or edgeR. The noise is then a t on `df`.
    covariates : a DataFrame or an array with a row for each unit. The prior's location, scale and share of nulls
        follow those that the data support. Text is taken as categories, and a value may be missing.
    se_dependence : "auto" lets the prior follow the se, exposure or trials too, where the data show that it does
        and an se's own noise cannot explain that. With "on" you vouch that the se holds none of its estimate's noise.
    selection : "auto" looks for a cut or a step in significance, or a floor on counts, and corrects for it. A
        `Selection` states one, and "off" takes the table to be whole.
    support : the range of the centres θ. By default it follows the data.
    alpha : a prior on the concentration, or a fixed value.
    point_share : the prior chance that an atom has τ = 0. At 1, the model is that of `fit_dp`: θ is then uniform.
    seed, tolerance, max_work : as for `fit_dp`.
    """
    effort, concentration = check_effort(tolerance, max_work, seed), check_alpha(alpha)
    bounds = None if support is None else check_support(support)
    if not 0 <= point_share <= 1:
        raise ValueError(f"point_share must lie between 0 and 1, not {point_share!r}")
    learn = partial(learn_smooth, effort=effort, support=bounds, alpha=concentration, point_share=point_share)
    data = check_data(z, se, df, covariates, moderated=moderated)
    return assemble("smooth-dp", learn, data, se_dependence, selection, support is None, seed)
