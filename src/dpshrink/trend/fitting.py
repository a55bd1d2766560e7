"""Choose what a trend follows, by turns of fitting the working model and weighing the evidence for each block."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dpshrink.families.extent import Extent
from dpshrink.families.family import Family
from dpshrink.numerics.jit import Floats
from dpshrink.priors.variables import PRECISION, Categories, Variable, as_categories
from dpshrink.trend.blocks import Block, choose_variances, given
from dpshrink.trend.features import Feature
from dpshrink.trend.levels import LevelFit
from dpshrink.trend.model import Regression, Trend, Variables
from dpshrink.trend.scores import LOCATION, ODDS, SCALE, SIDES, Scores
from dpshrink.trend.working import ATOMS, NULL_ODDS, OWN, POWER, POWER_PRECISION, WorkingModel, with_prior

# The constants are tuned, on the study `dependence`.
_FEW_LEVELS = 20  # up to here, a category's effects are fitted jointly with all else; that costs their cube
_ROUNDS = 8  # of choosing blocks; three or four are usual
_SETTLED = 0.5  # in log-likelihood
# Of an effect on each side. A share near 0 or 1 would otherwise run off to odds that no data support.
_MOST_VARIANCE = (np.inf, np.inf, 4.0)
_FEW_NULLS = -3.0  # log odds
_PRICE = 1.0  # of a block, in log evidence, beside the log of their number
_POWER_SCORE, _POWER_PRICE = 1.5, 4.0  # of the power alone, in standard errors and in log-likelihood


def could_be_codes(values: Variable) -> bool:
    """Whether these are whole numbers that repeat, as the codes of regions or of teams do."""
    if isinstance(values, Categories):
        return False
    known = values[~np.isnan(values)]
    return bool((known == known.round()).all() and 2 < np.unique(known).size <= known.size / 2)


class Candidates:
    """All that a trend could follow: columns, which form blocks, and categories with many levels."""

    def __init__(self, family: Family, variables: Variables) -> None:
        self._family = family
        readings = list(variables.items())
        readings += [(name, as_categories(own)) for name, own in readings if name != PRECISION and could_be_codes(own)]
        self.features: list[Feature] = []
        self.categories: dict[str, Categories] = {}
        for name, values in readings:
            if isinstance(values, Categories) and np.unique(values.codes).size > _FEW_LEVELS:
                self.categories[name] = values
            else:
                self.features.append(Feature.of(name, values))
        columns = [feature.columns(variables[feature.name]).T for feature in self.features]
        self.design = np.vstack([np.empty((0, len(family))), *columns])
        self._labels = [(feature.name, kind) for feature in self.features for kind in feature.blocks]
        self._price = _PRICE + np.log(len(SIDES) * max(len(set(self._labels)) + len(self.categories), 1))

    def start(self, extent: Extent) -> WorkingModel:
        return WorkingModel(self._family, extent, self.design)

    def best(self, model: WorkingModel, with_precision: bool) -> WorkingModel:
        """The `model`, which has been climbed, or one with other blocks if that has more merit."""
        blocks = self._blocks(model, with_precision)
        if not blocks and not self.categories:
            return model
        models = [model, self._settled(model.copy(), blocks)]
        # Groups that differ much can take an atom each, or the nulls, and then no score shows it. So start again from
        # one wide normal, which cannot hide them.
        plain = model.copy()
        plain.values[:NULL_ODDS], plain.values[NULL_ODDS], plain.values[OWN:] = 0.0, _FEW_NULLS, 0.0
        plain.set_levels({})
        self._choose(plain, plain.scores(), blocks, [side for side in model.sides if side != ODDS])
        if self.follows(plain):
            plain.values[: 2 * ATOMS] = 0.1 * plain.prior_mean[: 2 * ATOMS]  # equal atoms would never part
            models.append(self._settled(plain, blocks))
        return max(models, key=self.merit)

    def with_power(self, model: WorkingModel) -> WorkingModel:
        """With a scale that follows the noise by a power from 0 to 2. It is averaged over, not chosen."""
        if SCALE in model.sides:
            model = model.copy()
            model.precision[POWER] = POWER_PRECISION
            model.climb()
        return model

    def needs_power(self, model: WorkingModel) -> bool:
        """Whether the data call for it. Its score, which is quick, usually shows that they do not."""
        score = model.scores().by_side[SCALE]
        score = score * (model.log_noise - np.average(model.log_noise, weights=score**2 + 1e-300))
        if np.sqrt(model.weight) * score.sum() <= _POWER_SCORE * np.linalg.norm(score):
            return False
        powered = self.with_power(model)
        return powered.height(powered.scores()) - model.height(model.scores()) > _POWER_PRICE

    def follows(self, model: WorkingModel) -> bool:
        return bool(model.levels) or model.free.max() >= OWN

    def merit(self, model: WorkingModel) -> float:
        """The log evidence by Laplace's method, less the prices. Levels are judged by how well they predict."""
        found, free = model.scores(), model.free
        is_own, precision = free < OWN, model.precision[free]
        information = given(
            model.information(found, free), np.zeros(free.size), np.flatnonzero(is_own), precision[is_own]
        )[0]
        relative = (information / np.sqrt(np.outer(precision, precision)))[np.ix_(~is_own, ~is_own)]
        # A variable pays once on each side. Lines that entered as one block share a precision, and pay once too.
        paying = {(at // len(self.design), self._labels[at % len(self.design)][0]) for at in free[~is_own] - OWN}
        price = self._price * (min(len(paying), np.unique(precision[~is_own]).size) + len(model.levels))
        volume = np.linalg.slogdet(np.eye(len(relative)) + relative)[1] / 2
        return model.height(found) - float(volume) - price

    def trend(self, model: WorkingModel) -> Trend:
        found, free = model.climb(), model.free
        covariance = np.zeros((model.values.size,) * 2)
        covariance[np.ix_(free, free)] = np.linalg.inv(
            with_prior(model.information(found, free), model.precision[free])
        )
        weights = model.expected_squares(found) + 1e-300
        location, log_scale, log_odds = (self._regression(model, side, covariance, weights[side]) for side in SIDES)
        if model.power > 0:
            log_scale = self._plus_power(log_scale, model, covariance[POWER, POWER], weights[SCALE])
        trend = Trend(model.pivot, location, log_scale)
        # Where the nulls would stay put and keep their share, G can hold them itself.
        if model.has_nulls and (log_odds.terms or trend.moves(self._family.null)):
            return replace(trend, log_odds=replace(log_odds, intercept=float(model.values[NULL_ODDS])))
        return trend

    def _blocks(self, model: WorkingModel, with_precision: bool) -> list[Block]:
        """The power takes the place of the precision's line in the scale. All the lines of m are a block too."""
        blocks, size = [], len(self.design)
        for name, kind in dict.fromkeys(self._labels):
            columns = np.flatnonzero([label == (name, kind) for label in self._labels])
            for side in model.sides:
                if name != PRECISION or (with_precision and (side, kind) != (SCALE, "line")):
                    blocks.append(Block(columns + side * size, f"{side} {name} {kind == 'levels'}", self._price))
        lines = np.flatnonzero([kind == "line" and name != PRECISION for name, kind in self._labels])
        return [*blocks, Block(lines, "all lines", self._price)] if lines.size > 2 else blocks

    def _settled(self, model: WorkingModel, blocks: list[Block]) -> WorkingModel:
        found, height = model.climb(), -np.inf
        for _ in range(_ROUNDS):
            self._choose(model, found, blocks, model.sides)
            found, before = model.climb(), height
            height = model.height(found)
            if not self.follows(model) or abs(height - before) < _SETTLED:
                break
        return model

    def _choose(self, model: WorkingModel, found: Scores, blocks: list[Block], sides: Sequence[int]) -> None:
        """Refit the levels, and set each coefficient's prior from a quadratic about the current values."""
        if self.categories:
            self._choose_levels(model, found, sides)
            found = model.scores()
        own = model.free[model.free < OWN]
        every = np.append(own, np.arange(OWN, model.values.size))
        information = model.information(found, every)
        pull = model.weight * model.rows(found.by_atoms, found.by_side, every).sum(axis=1)
        pull += information @ model.values[every]
        pull[: own.size] += model.precision[own] * model.prior_mean[own]
        information, pull = given(information, pull, np.arange(own.size), model.precision[own])
        blocks = [block for block in blocks if block.columns[0] // len(self.design) in sides]
        variances = choose_variances(information[own.size :, own.size :], pull[own.size :], blocks)
        with np.errstate(divide="ignore"):
            model.precision[OWN:] = 1 / np.minimum(variances, np.repeat(_MOST_VARIANCE, len(self.design)))
        model.values[OWN:][variances == 0] = 0.0

    def _choose_levels(self, model: WorkingModel, found: Scores, sides: Sequence[int]) -> None:
        """Each category in turn, on what the others leave. Of those that are not yet in, only the best may enter."""
        for key in list(model.levels):
            fit, evidence = self._refit(model, found, *key)
            others = {other: own for other, own in model.levels.items() if other != key}
            model.set_levels(others | {key: fit} if evidence > self._price else others)
            found = model.scores()
        waiting = [(side, name) for side in sides for name in self.categories if (side, name) not in model.levels]
        fits = {key: self._refit(model, found, *key) for key in waiting}
        if fits and fits[best := max(fits, key=lambda key: fits[key][1])][1] > self._price:
            model.set_levels({**model.levels, best: fits[best][0]})

    def _refit(self, model: WorkingModel, found: Scores, side: int, name: str) -> tuple[LevelFit, float]:
        """The new fit, and its evidence."""
        score, information = found.by_side[side], model.expected_squares(found)[side]
        effect, variance = model.levels[side, name].from_others() if (side, name) in model.levels else (0.0, 0.0)
        # The doubt about a location is in each unit's likelihood, and makes its score smaller by this factor.
        kept = np.maximum(1 - (side == LOCATION) * variance * information, 0.05)
        pull = (information * effect + score) / kept
        fit = LevelFit.of(self.categories[name], model.weight * information / kept, model.weight * pull)
        fit = fit._replace(variance=min(fit.variance, _MOST_VARIANCE[side]))
        return fit, fit.evidence(np.sqrt(model.weight) * score)

    def _regression(self, model: WorkingModel, side: int, covariance: Floats, weights: Floats) -> Regression:
        unit, first = model.spread if side == LOCATION else 1.0, OWN + side * len(self.design)
        used = np.isfinite(model.precision[first : first + len(self.design)])
        parts = np.split(used, np.cumsum([len(feature.blocks) for feature in self.features]))
        features = tuple(feature.only(keep) for feature, keep in zip(self.features, parts, strict=False) if keep.any())
        levels = tuple(fit.posterior(name, unit) for (own, name), fit in model.levels.items() if own == side)
        at, centre = first + np.flatnonzero(used), self.design[used] @ weights / weights.sum()
        return Regression(features, unit * model.values[at], unit**2 * covariance[np.ix_(at, at)], centre, levels)

    def _plus_power(self, log_scale: Regression, model: WorkingModel, variance: float, weights: Floats) -> Regression:
        """As one more column. `variance` is that of its logit."""
        precision, power = self._family.precision(), model.power
        at = np.argsort(precision)[np.linspace(0, precision.size - 1, 11).round().astype(int)]
        points, first = np.unique(precision[at], return_index=True)
        feature = Feature(PRECISION, points, (), np.append(model.log_noise[at[first]], 0.0)[:, None], ("power",))
        covariance = np.pad(log_scale.covariance, (0, 1))
        covariance[-1, -1] = variance * model.power_slope**2
        return replace(
            log_scale,
            features=(*log_scale.features, feature),
            coefficients=np.append(log_scale.coefficients, power),
            covariance=covariance,
            centre=np.append(log_scale.centre, np.average(model.log_noise, weights=weights)),
        )
