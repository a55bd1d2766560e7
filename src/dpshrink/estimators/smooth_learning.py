"""The smooth DP's prior on G, and its posterior for one family of units."""

import numpy as np

from dpshrink.estimators.outcome import Outcome, with_support
from dpshrink.families.compress import FOR_POINTS, FOR_WIDE_ATOMS, compress
from dpshrink.families.extent import Extent, measure
from dpshrink.families.family import Family
from dpshrink.numerics.checks import Support
from dpshrink.priors.base_measure import BaseMeasure
from dpshrink.priors.concentration import Alpha, GammaPrior
from dpshrink.priors.mixture import Mixture
from dpshrink.samplers.convergence import Effort
from dpshrink.samplers.runs import run_atoms
from dpshrink.summaries.calibration import SMOOTH_DP, Resolution
from dpshrink.summaries.learned import Learned

SMOOTH_ALPHA = GammaPrior(shape=3, scale=1 / 4)  # mean 3/4, and no mass to speak of near 0
POINT_SHARE = 1 / 3
_PINNED_POINTS, _PINNED_WIDE = 0.6, 0.3
_RARE = 0.05  # the most chance of a τ finer than the typical unit resolves, and of one wider than the bulk
_ROUGH_TOLERANCE, _ROUGH_WORK, _ROUGH_DRAWS = 1.0, 0.02, 100  # tuned on `estimated_se`


def learn_smooth(
    family: Family,
    effort: Effort,
    support: Support | None = None,
    alpha: Alpha = SMOOTH_ALPHA,
    point_share: float = POINT_SHARE,
) -> Outcome:
    nodes = compress(family, FOR_POINTS if point_share == 1 else FOR_WIDE_ATOMS)
    extent = measure(nodes)
    support = support or extent.support
    base = BaseMeasure(*support) if point_share == 1 else smooth_base(family, extent, support, point_share)
    run = run_atoms(nodes, base, alpha, effort)
    learned = Learned(run.draws, Resolution.of(extent, SMOOTH_DP), few=run.few)
    return Outcome(learned, with_support(run.report, nodes, support), run.alpha)


def rough_prior(family: Family, rng: np.random.Generator) -> tuple[Mixture, float]:
    """A quick fit, for a prior that is not itself the result, and the least width that the units resolve."""
    learned = learn_smooth(family, Effort(_ROUGH_TOLERANCE, _ROUGH_WORK, rng)).learned
    assert learned.resolution is not None
    return learned.for_means.thinned(_ROUGH_DRAWS).pooled(), learned.resolution.typical


def smooth_base(family: Family, extent: Extent, support: Support, point_share: float) -> BaseMeasure:
    """H in the data's own location and scale.

    θ is Cauchy around the bulk, so that a far outlier does not lower the prior chance of atoms in the bulk. For the
    same reason τ lies mostly between the typical unit's resolution and the bulk's width. Now and then it is as fine as
    the most precise unit resolves, or as wide as the support.
    """
    resolution = Resolution.of(extent)
    spread = 1.5 * max(extent.spread, extent.typical_se)
    spread *= 1 + 10 / extent.units  # a few units, if also used to centre H, would be counted twice
    widest = min(max((support[1] - support[0]) / 4, extent.typical_se), family.largest_scale)
    usual = min(resolution.typical, widest / 2), min(widest, 2 * spread)
    edges = np.log([min(resolution.share * extent.least_se, usual[0]), *usual, widest])
    chances = np.diff(edges) / (edges[2] - edges[1])
    chances[[0, 2]] = chances[[0, 2]].clip(0, _RARE)
    scales = tuple(edges.tolist()), tuple((chances / chances.sum()).tolist())
    base = BaseMeasure(*support, extent.centre, spread, 1.0 - point_share, *scales)
    # One value, however often it is repeated, says nothing of whether nulls are common.
    if not support[0] < family.null < support[1] or np.ptp(family.stand_in()[0]) == 0:
        return base
    return base._replace(null=family.null, pinned_points=_PINNED_POINTS, pinned_wide=_PINNED_WIDE)
