"""Whether the prior follows the covariates and the units' precision.

It only seems to follow the se where each se is computed from its own estimate, and that is looked for too.
"""

from collections.abc import Iterator

import numpy as np

from dpshrink.estimators.selection import evidence
from dpshrink.estimators.trend_fitting import WorkingModel, blocks_of, pivot_of, scores
from dpshrink.families.compress import Nodes
from dpshrink.families.data import Data
from dpshrink.families.extent import Extent, measure
from dpshrink.families.family import Family
from dpshrink.families.normal import Normal
from dpshrink.numerics.cells import unrepeated
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.components import condensed
from dpshrink.posterior.learned import Learned
from dpshrink.priors.features import Feature, Variable
from dpshrink.priors.shapes import NORMAL
from dpshrink.priors.trend import PRECISION, Trend

_FEWEST = 10  # rows
_TESTED, _FITTED = 3000, 20_000  # rows at most
_VAST = 50.0
_VAGUE = 30.0  # spreads
_LESS_NOISE, _ALIKE = 0.8, 3.0
_MOST_ATOMS = 150
_EXPLAINED = 0.25  # the share of the evidence that may be left, when an se's own formula explains a dependence


class Survey:
    """A search for a trend, on a sample of the rows that is large enough to fit one."""

    def __init__(self, data: Data, follow_precision: bool) -> None:
        self._data, self._follow_precision = data, follow_precision
        self.own_formula: str | None = None

    def find_trend(self, common: Learned | None) -> Trend | None:
        """`common` is the prior that was fitted to all the rows alike, if one was."""
        family = self._data.family
        if family.shape == NORMAL and np.ptp(unrepeated(family.estimates()[1])) == 0:
            self._follow_precision = False
        if len(family) < _FEWEST or not (self._follow_precision or self._data.covariates):
            return None
        if self._follow_precision:
            family, extent, _ = self._sample(_TESTED)
            # Over a vast range of se, a common prior can fit so badly that its scores say nothing.
            is_local = np.ptp(np.quantile(family.precision(), [0.1, 0.9])) < np.log(_VAST)
            test = ScoreTest(family, extent, common) if common is not None and is_local else None
            if test is not None and test.strength(family.precision()) < 1:
                return None
            if type(family) is Normal and len(family) >= 2 * _FEWEST:
                self.own_formula = own_formula(*family.estimates(), test)
        family, extent, covariates = self._sample(_FITTED)
        if self._follow_precision and not self.own_formula:
            model = WorkingModel(family, extent, covariates | {PRECISION: family.precision()})
            trend = model.fit()
            if trend is None or not _explains_the_noise(trend, model, family):
                return trend
            self.own_formula = "proportions and rates"
        return WorkingModel(family, extent, covariates).fit() if covariates else None

    def _sample(self, most: int) -> tuple[Family, Extent, dict[str, Variable]]:
        """Without the rows that are too vague to say anything."""
        positions = np.flatnonzero(self._data.used)
        if positions.size > most:
            positions = positions[np.sort(np.random.default_rng(0).choice(positions.size, most, replace=False))]
        family = self._data.rows.take(positions)
        z, se = family.stand_in()
        extent = measure(Nodes(family, np.ones(z.size), z, z))
        informative = (se < _VAGUE * max(extent.spread, extent.typical_se)) | (np.abs(z - extent.centre) > 5 * se)
        rows = self._data.take(positions[informative])
        return rows.rows, extent, rows.covariates


def _explains_the_noise(trend: Trend, model: WorkingModel, family: Family) -> bool:
    """A true trend leaves all the noise in the estimates. One that fits them better with less has fitted noise."""
    if type(family) is not Normal:
        return False
    z, se = family.estimates()
    if np.quantile(se, 0.9) > _ALIKE * np.quantile(se, 0.1):  # sizes, not noise, then make most of the differences
        return False
    room = (1 - _LESS_NOISE) * np.median(se) ** 2
    if np.var(trend.location.effect(PRECISION)) < room:  # too small to hold that much noise
        return False
    height, model.units = model.climb(), family.at(z, _LESS_NOISE * se).units()
    return model.climb() - z.size * np.log(_LESS_NOISE) - height > max(8.0, 0.005 * z.size)


class ScoreTest:
    """Under one prior for all, no unit would rather have it moved or stretched, whatever its precision."""

    def __init__(self, family: Family, extent: Extent, learned: Learned) -> None:
        prior = condensed(learned.for_means.thinned(64), learned.resolution)
        heaviest = np.argsort(-prior.weights)[:_MOST_ATOMS]
        heaviest = heaviest[: prior.weights[heaviest].cumsum().searchsorted(0.98) + 1]
        atoms = np.array([prior.atoms, prior.scales, prior.weights])[:, heaviest]
        # A light atom as wide as the data stands for those left out.
        wide = [[extent.centre], [min((extent.support[1] - extent.support[0]) / 4, family.largest_scale)], [0.01]]
        found = scores(
            family.units(),
            np.hstack([atoms, wide]),
            pivot_of(family, extent),
            np.zeros(len(family)),
            np.ones(len(family)),
        )
        self._scores = found.by_location, found.by_log_scale

    def strength(self, values: Floats) -> float:
        """The evidence that the prior follows `values`, in units of the least that counts."""
        feature = Feature.of(PRECISION, values)
        if not feature.blocks:
            return 0.0
        design, strongest = feature.columns(values).T, 0.0
        for score in self._scores:
            squares = score**2
            rows = (design - (design @ squares / (squares.sum() or 1.0))[:, None]) * score  # G itself can move too
            information, pull = rows @ rows.T, rows.sum(axis=1)
            for columns, _, price in blocks_of([feature]):
                if columns[0] < len(design):
                    strongest = max(
                        strongest, evidence(information[columns[:, None], columns], pull[columns])[0] / price
                    )
        return strongest


def own_formula(z: Floats, se: Floats, test: ScoreTest | None = None) -> str | None:
    """The kind of estimate whose usual formula gave these se, if there is one.

    Such an se is h(z) / √size. Its estimate's noise is in it, so a regression on it would fit that noise. The formula
    gives itself away by sizes that are whole numbers, or, given a `test`, by sizes that the prior does not follow.
    """
    strength = None if test is None else test.strength(np.log(se))
    for kind, variance, is_telling in _formulas(z):
        size = variance / se**2
        is_whole = _is_whole(size * z if kind == "rates" else size)
        if is_whole and is_telling:
            return kind
        if test is not None and strength is not None and (is_whole or kind != "log rates"):
            log_size = np.log(size)
            is_constant = log_size.std() < 0.05 * np.log(se).std()
            if is_constant or test.strength(log_size) < _EXPLAINED * (strength if is_whole else min(strength, 4.0)):
                return kind
    return None


def _formulas(z: Floats) -> Iterator[tuple[str, Floats, bool]]:
    """Each kind of estimate that `z` could be, its h(z)², and whether whole sizes alone would prove it."""
    for top in (1, 100):
        if z.min() > 0 and z.max() < top:
            yield "proportions", z * (top - z), True
    if z.min() > 0:
        yield "rates", z, True
    if np.abs(z).max() < 1:
        yield "correlations", (1 - z**2) ** 2, True
        yield "correlations", 1 - z**2, True
    if np.abs(z).max() < 30:
        yield "log rates", np.exp(-z), False
        yield "log odds", np.cosh(z / 2) ** 2, False


def _is_whole(sizes: Floats) -> bool:
    """Rounding blurs large numbers, so the smallest decide. Halves count, since ½ is often added to a count."""
    doubled = 2 * np.unique(sizes.round(2))[:30]
    miss, rounding = np.abs(doubled - doubled.round()), 0.05 + 0.005 * doubled  # as in a table of three digits
    telling = rounding < 0.25
    if doubled[0] < 0.8:
        return False
    return bool(np.mean(miss < 0.05) > 0.9 or (telling.sum() >= 8 and (miss < rounding)[telling].all()))
