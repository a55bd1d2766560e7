"""A fitted trend in plain words."""

import numpy as np

from dpshrink.posterior.fit import Fit
from dpshrink.priors.trend import PRECISION


def describe_trend(fit: Fit) -> list[str]:
    """A sentence for each variable that the prior follows, which compares its low and high values."""
    if fit.learned is None or fit.learned.trend is None:
        return []
    trend, prior, sentences = fit.learned.trend, fit.prior, []
    offset = prior.link_quantile(0.5) - trend.pivot
    for name in trend.names:
        feature, shift, scale = trend.effects(name)
        typical = prior.shape.unlink(trend.pivot + shift + scale * offset)
        if feature.levels:
            order = np.argsort(shift if shift.any() else scale)
            places = [order[0], order[-1]]
            where = f"from {name} = {feature.levels[places[0]]!r} to {feature.levels[places[1]]!r}"
        else:
            last = feature.points.size - 1
            places = (
                [last // 10, last // 2, last - last // 10]
                if "curve" in feature.blocks
                else [last // 10, last - last // 10]
            )
            points = np.exp(feature.points[places]) if name == PRECISION else feature.points[places]
            where = f"as {name or fit.data.rows.precision_name} goes {_path(points)}"
        changes = [f"the typical true value goes {_path(typical[places])}"] if shift.any() else []
        if (scale != 1).any():
            changes.append(f"the spread of true values goes {_path(scale[places])} times the usual")
        if "missing" in feature.blocks:
            changes.append("rows that lack it differ")
        sentences.append(f"{where}, {', and '.join(changes)}")
    return sentences


def _path(values: np.ndarray) -> str:
    first, *middle, last = (f"{float(f'{value:.3g}'):g}" for value in values)
    return f"from {first} through {middle[0]} to {last}" if middle else f"from {first} to {last}"
