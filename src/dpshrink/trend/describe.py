"""A fitted trend for its reader: as curves, as a table of effects and in words."""

from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dpshrink.families.data import Data
from dpshrink.families.family import Family
from dpshrink.numerics.jit import Floats
from dpshrink.priors.variables import PRECISION, Categories, Variable, as_categories, positions_in, take
from dpshrink.summaries.learned import Learned
from dpshrink.trend.features import Feature
from dpshrink.trend.model import Placement, Trend

if TYPE_CHECKING:
    import pandas as pd

_DRAWS = 1000  # of the coefficients, for the interval of an effect


class Profile(NamedTuple):
    """The trend along one variable, at each of its levels or points, when all others are typical."""

    values: Variable
    trend: Trend
    placement: Placement

    @classmethod
    def of(cls, trend: Trend, name: str) -> "Profile":
        if name not in trend.names:
            raise ValueError(f"the prior does not follow {name!r}")
        trend = trend.only(name)
        levels = max((term.levels for term in trend.terms), key=len)
        points = [term.points for term in trend.terms if isinstance(term, Feature)]
        values: Variable = Categories(np.arange(len(levels)), levels) if levels else max(points, key=len)
        return cls(values, trend, trend.place({name: values}, len(levels or values))[0])


def effects_table(learned: Learned, data: Data, name: str, level: float) -> "pd.DataFrame":
    import pandas as pd

    is_followed = learned.trend is not None and name in learned.trend.names
    if name not in data.covariates and not is_followed:
        raise ValueError(
            f"this fit has no covariate {name!r}; it has {', '.join(map(repr, data.covariates)) or 'none'}"
        )
    own = take(data.covariates[name], data.used) if name in data.covariates else np.empty(0)
    if learned.trend is not None and is_followed:
        values, trend, fitted = Profile.of(learned.trend, name)
        rows = _count_rows(values, own)
        draws = islice(trend.draws({name: values}, rows.size, np.random.default_rng(0)), _DRAWS)
        means = np.array([_expected_value(learned, placement, data.rows) for placement in (fitted, *draws)])
        means -= np.average(means, axis=1, weights=rows if rows.any() else None)[:, None]
        effect, (lower, upper) = means[0], np.quantile(means[1:], [(1 - level) / 2, (1 + level) / 2], axis=0)
    else:
        if isinstance(own, Categories):
            seen = np.unique(own.codes)
            values = Categories(np.arange(seen.size), tuple(own.levels[at] for at in seen))
        else:
            values = Feature.of(name, own).points
        rows, effect, lower, upper = _count_rows(values, own), 0.0, np.nan, np.nan
    index = pd.Index(values.levels if isinstance(values, Categories) else values, name=name)
    return pd.DataFrame({"rows": rows, "effect": effect, "lower": lower, "upper": upper}, index=index)


def sentences(learned: Learned, family: Family) -> list[str]:
    """One for each variable that the prior follows, which compares its low and high values."""
    if learned.trend is None:
        return []
    prior, result = learned.for_means.pooled(), []
    median = prior.link_quantile(0.5)
    for name in learned.trend.names:
        values, trend, placement = Profile.of(learned.trend, name)
        kinds = {kind for term in trend.terms if isinstance(term, Feature) for kind in term.blocks}
        changes = {}
        if trend.location.terms:
            changes["the typical true value goes {}"] = prior.shape.unlink(
                placement.location + placement.scale * median
            )
        if trend.log_odds is not None and trend.log_odds.terms:
            changes["the share of nulls goes {}"] = placement.null_share
        if trend.log_scale.terms:
            changes["the spread of true values goes {} times the usual"] = placement.scale
        if isinstance(values, Categories):
            places = np.argsort(next(iter(changes.values())))[[0, -1]]
            where = f"from {name} = {values.levels[places[0]]!r} to {values.levels[places[1]]!r}"
        else:
            last = values.size - 1
            places = np.array([last // 10, *([last // 2] if "curve" in kinds else []), last - last // 10])
            points = np.exp(values[places]) if name == PRECISION else values[places]
            where = f"as {name or family.precision_name} goes {_path(points)}"
        parts = [text.format(_path(curve[places])) for text, curve in changes.items()]
        result.append(f"{where}, {', and '.join(parts + ['rows that lack it differ'] * ('missing' in kinds))}")
    return result


def _expected_value(learned: Learned, placement: Placement, family: Family) -> Floats:
    """G's mean is placed as a point would be. That is exact for estimates, and near for counts."""
    draws = learned.for_means
    mean = draws.shape.link(np.asarray(learned.for_means.pooled().mean))
    slab = draws.shape.unlink(placement.location + placement.scale * mean)
    return slab + placement.null_share * (family.reference - slab)


def _count_rows(values: Variable, own: Variable) -> np.ndarray:
    """The rows at each level, or nearest each point."""
    if isinstance(values, Categories):
        return np.bincount(positions_in(values.levels, as_categories(own)) + 1, minlength=len(values.levels) + 1)[1:]
    numbers = np.empty(0) if isinstance(own, Categories) else own[~np.isnan(own)]
    return np.bincount(((values[1:] + values[:-1]) / 2).searchsorted(numbers), minlength=values.size)


def _path(values: np.ndarray) -> str:
    first, *middle, last = (f"{float(f'{value:.3g}'):g}" for value in values)
    return f"from {first} through {middle[0]} to {last}" if middle else f"from {first} to {last}"
