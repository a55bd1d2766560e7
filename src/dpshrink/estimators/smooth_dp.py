"""A Dirichlet-process mixture whose atoms are normals of any variance. This extends the paper's model."""

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.data import Data, Support, check_data
from dpshrink.numerics.compress import compress
from dpshrink.posterior.fit import Fit
from dpshrink.priors.base_measure import BaseMeasure
from dpshrink.priors.concentration import GammaPrior, check_alpha
from dpshrink.samplers.runs import DEFAULT_MAX_WORK, check_effort, run_atoms

SMOOTH_ALPHA = GammaPrior(shape=3, scale=1 / 6)  # mean 1/2, and no mass to speak of near 0


def fit_smooth_dp(
    z: ArrayLike,
    se: ArrayLike = 1.0,
    *,
    support: tuple[float, float] | None = None,
    alpha: GammaPrior | float | dict[str, float] = SMOOTH_ALPHA,
    point_share: float = 1 / 3,
    seed: int = 0,
    tolerance: float | None = None,
    max_work: float = DEFAULT_MAX_WORK,
) -> Fit:
    """Estimate μ from z_i ~ N(μ_i, se_i²), μ_i ~ Σ_k w_k N(θ_k, τ_k²), with Dirichlet-process weights.

    Parameters
    ----------
    z, se : (n,) estimates, and their standard errors or one for all.
    support : the range of the centres θ. By default it follows the data.
    alpha : a prior on the concentration, or a fixed value.
    point_share : the prior chance that an atom has τ = 0. At 1, the model is that of `fit_dp`: θ is then uniform.
    seed, tolerance, max_work : as for `fit_dp`.
    """
    data, effort = check_data(z, se), check_effort(tolerance, max_work, seed)
    if not 0 <= point_share <= 1:
        raise ValueError(f"point_share must lie between 0 and 1, not {point_share!r}")
    base = smooth_base(data, data.support(support), point_share)
    run = run_atoms("smooth-dp", data, compress(data.z, data.se), base, check_alpha(alpha), effort)
    assert run is not None
    return run.fit


def smooth_base(data: Data, support: Support, point_share: float) -> BaseMeasure:
    """H in the data's own location and scale.

    θ is Cauchy around the bulk, so that a far outlier does not make atoms in the bulk dear. τ runs from what
    even the precise units can hardly tell from 0, to a normal that spans the support.
    """
    if point_share == 1:
        return BaseMeasure(*support)
    least = 0.4 * float(np.quantile(data.se, 0.1, method="lower"))
    most = max((support[1] - support[0]) / 4, 2 * least)
    centre = float(np.median(data.z))
    spread = 1.5 * max(float(np.quantile(np.abs(data.z - centre), 0.95, method="lower")), 2.5 * least)
    spread *= 1 + 10 / data.z.size  # a few units, if also used to centre H, would be counted twice
    return BaseMeasure(*support, centre, spread, 1.0 - point_share, least, most)
