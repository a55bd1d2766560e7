"""The classical linear shrinkers."""

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.compress import compress
from dpshrink.families.data import check_normal_data
from dpshrink.families.extent import measure
from dpshrink.posterior.fit import Fit
from dpshrink.priors.mixture import Draws, Mixture
from dpshrink.summaries.calibration import ONE_NORMAL, Resolution
from dpshrink.summaries.learned import Learned


def james_stein(z: ArrayLike, se: ArrayLike = 1.0, *, positive_part: bool = False) -> Fit:
    """Shrink towards 0 by the factor 1 − (n − 2) / Σ (z_i / se_i)² (Remark 4.6). Below n = 3 it returns z."""
    data = check_normal_data(z, se)
    total = np.sum((data.z / data.se) ** 2)
    factor = 1 - max(data.z.size - 2, 0) / total if total > 0 else 0.0
    return Fit("james-stein", data, mean=data.z * (max(factor, 0.0) if positive_part else factor))


def fit_normal(z: ArrayLike, se: ArrayLike = 1.0) -> Fit:
    """The posterior under the normal prior N(m, τ²) of highest marginal likelihood."""
    data = check_normal_data(z, se)
    nodes = compress(data.family)
    (x, s), count = nodes.family.stand_in(), nodes.weight
    scales = np.append(0.0, np.geomspace(s.min() / 100, max(np.ptp(x), s.min()), 60))
    for _ in range(8):  # the profile likelihood may have several peaks, so search a grid and zoom in
        precision = 1 / (s**2 + scales[:, None] ** 2)
        centres = (count * precision * x).sum(axis=1) / (count * precision).sum(axis=1)
        best = int(np.argmax((count * (np.log(precision) - precision * (x - centres[:, None]) ** 2)).sum(axis=1)))
        prior = Mixture(centres[best], 1.0, scales[best])
        scales = np.linspace(scales[max(best - 1, 0)], scales[min(best + 1, scales.size - 1)], 13)
    return Fit("normal", data, Learned(Draws.of(prior), Resolution.of(measure(nodes), ONE_NORMAL)))
