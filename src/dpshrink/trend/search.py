"""Find the trend that the data show, if they show one.

1. The covariates come first.
2. The location and the share of nulls may follow the precision, unless an se's own noise could explain that.
3. The scale follows the noise by a power, unless there is no other trend and no evidence for this one.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dpshrink.families.compress import Nodes
from dpshrink.families.data import Data
from dpshrink.families.extent import Extent, measure
from dpshrink.families.family import Family
from dpshrink.numerics.jit import Floats
from dpshrink.priors.mixture import Draws, Mixture
from dpshrink.priors.variables import PRECISION, Categories, Variable, as_categories
from dpshrink.summaries.learned import Learned
from dpshrink.trend.fitting import Candidates, could_be_codes
from dpshrink.trend.model import Trend
from dpshrink.trend.own_noise import Dependence, Residuals, dependence, repetition, takes_up_noise
from dpshrink.trend.summaries import TrendSummaries
from dpshrink.trend.working import FEWEST, WorkingModel

_FEW_ROWS = 3000  # a trend that is too weak for these to show holds under 1% of the variance of the estimates
_ROWS = 20_000  # that a trend is fitted to, at most
_ROWS_PER_LEVEL = 200  # besides; the error of a level's effect is then 0.5% of the variance of an estimate
_VAGUE = 30.0  # spreads; a row with a larger se says nothing
_MANY_ZEROS = 0.05  # of the rows; as many as an interval may miss
_EQUAL = 1e-6  # in log precision; less is rounding


@dataclass(frozen=True)
class Finding:
    working: Learned | None = None  # the trend, with the working prior for G
    units: float = 0.0  # the informative ones among all the rows
    diagnostics: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def units_that_share_g(self, data: Data, rng: np.random.Generator) -> Family:
        """The units that are not null, placed by the trend. Both are drawn from the working posterior.

        The fitted trend would take up some of the noise, and leave G too narrow. A drawn one gives that noise back.
        """
        assert self.working is not None and self.working.trend is not None
        family, covariates = data.family, data.covariates_of(data.used)
        placement = next(self.working.trend.draws(covariates | {PRECISION: family.precision()}, len(family), rng))
        placed = family.placed(placement.location, placement.scale).family
        if placement.log_odds is None:
            return placed
        chances = 1 - TrendSummaries(family, covariates, self.working).null_chance
        # A systematic sample, in the order of the estimates, adds little noise of its own.
        order = np.argsort(placed.stand_in()[0])
        totals = np.append(0, chances[order].cumsum()) / min(chances.sum(), 1.0) + rng.random()
        return placed.take(np.sort(order[np.diff(np.floor(totals)) > 0]))

    def completed(self, learned: Learned) -> Learned:
        """With the trend. The nulls, which G was learned without, resolve the prior as much as other units do."""
        assert self.working is not None and self.working.trend is not None and learned.resolution is not None
        if self.working.trend.log_odds is not None:
            learned = replace(learned, resolution=learned.resolution._replace(units=self.units))
        return replace(learned, trend=self.working.trend)


def find_trend(data: Data, se_dependence: str) -> Finding:
    if se_dependence != "off" and np.ptp(data.family.precision()) <= _EQUAL:
        se_dependence = "off"
    if len(data.family) < FEWEST or (se_dependence == "off" and not data.covariates):
        return Finding()
    # Most tables have no trend, and a few rows show that sooner.
    if len(data.family) > _FEW_ROWS and not data.covariates and _search(data, se_dependence, _FEW_ROWS) == Finding():
        return Finding()
    levels = [as_categories(own).levels for own in data.covariates.values() if _has_levels(own)]
    return _search(data, se_dependence, _ROWS + _ROWS_PER_LEVEL * sum(map(len, levels)))


def _search(data: Data, se_dependence: str, most_rows: int) -> Finding:
    family, extent, covariates, share = _sample(data, most_rows)
    may_follow, is_vouched = se_dependence != "off", se_dependence == "on" or family.precision_is_given
    candidates = Candidates(family, covariates | ({PRECISION: family.precision()} if may_follow else {}))
    model = candidates.start(extent)
    model.climb()
    if may_follow and not family.precision_is_given:
        model.weight = 1 / repetition(family.precision(), _residuals(family, model))
    model = candidates.best(model, with_precision=False)

    finding, seen = Finding(), Dependence(0.0, 0.0, 0.0)
    if may_follow and not is_vouched:
        seen = dependence(family.stand_in()[0], family.precision(), _residuals(family, model), model.weight)
    wider, is_doubted = model, seen.may_be_noise
    if may_follow and (is_vouched or seen.is_real):
        wider = candidates.best(candidates.with_power(model), with_precision=True)
        is_doubted = not is_vouched and takes_up_noise(np.log(family.stand_in()[1]), _residuals(family, wider))
    if is_doubted:
        _refuse_small_counts(family.stand_in()[0], seen)
        finding = Finding(diagnostics={"own_se": seen._asdict()}, warnings=[_OWN_NOISE])
    elif may_follow and (candidates.follows(wider) or candidates.needs_power(model)):
        model = wider if wider.power else candidates.with_power(model)
    if not candidates.follows(model) and model.power == 0:
        return finding
    trend = candidates.trend(model)
    atoms, scales, weights = model.prior()
    working = Learned(Draws.of(Mixture(atoms, weights, scales, family.shape)), trend=trend)
    warnings = finding.warnings + _about_codes(trend, covariates)
    return replace(finding, working=working, units=extent.units / share, warnings=warnings)


def _refuse_small_counts(z: Floats, seen: Dependence) -> None:
    """The se of a zero count is far too small, so one common prior would be wrong too."""
    if seen.is_formula and z.min() == 0 and np.mean(z == 0) > _MANY_ZEROS:
        raise ValueError(
            f"these look like small counts: {np.sum(z == 0):,} estimates are 0, none is negative, and the se grows "
            "with the estimate. Such se are wrong near 0, so fit the counts themselves, as `Poisson` or `Binomial` "
            "(in the command, --count)"
        )


def _has_levels(values: Variable) -> bool:
    return isinstance(values, Categories) or could_be_codes(values)


_OWN_NOISE = (
    "the estimates vary with their standard errors, as they would if each se were computed from its own estimate, so "
    "the prior does not follow the se. Such noise is often skewed, which makes signs too bold. If counts lie behind "
    "them, fit those. If the se hold none of the estimates' noise, set se_dependence to 'on'"
)


def _residuals(family: Family, model: WorkingModel) -> Residuals:
    mean, variance = model.prior_moments()
    return Residuals(family.stand_in()[0] - mean, variance)


def _about_codes(trend: Trend, covariates: dict[str, Variable]) -> list[str]:
    """Whole numbers were tried both as a quantity and as categories. Say which reading the prior follows."""
    notes = []
    for name in trend.names:
        if name != PRECISION and could_be_codes(covariates[name]):
            has_levels = any(term.levels for term in trend.only(name).terms)
            reading = "as codes, with an effect for each" if has_levels else "as a quantity"
            notes.append(
                f"{name!r} holds whole numbers, which fit best {reading}; to be sure of codes, make it a category"
            )
    return notes


def _sample(data: Data, most: int) -> tuple[Family, Extent, dict[str, Variable], float]:
    """At `most` so many rows, without those too vague to say anything, and the share that was drawn."""
    positions = np.flatnonzero(data.used)
    share = min(most / positions.size, 1.0)
    if share < 1:
        positions = positions[np.sort(np.random.default_rng(0).choice(positions.size, most, replace=False))]
    family = data.rows.take(positions)
    z, se = family.stand_in()
    extent = measure(Nodes(family, np.ones(z.size), z, z))
    informative = (se < _VAGUE * max(extent.spread, extent.typical_se)) | (np.abs(z - extent.centre) > 5 * se)
    return family.take(informative), extent, data.covariates_of(positions[informative]), share
