"""The nonparametric maximum likelihood estimate of G (Kiefer and Wolfowitz, 1956), and its plug-in rule."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.estimators.assemble import Choice, assemble
from dpshrink.estimators.npmle_solvers import Domain, solve_conic, solve_sqp
from dpshrink.estimators.outcome import Outcome, with_support
from dpshrink.families.compress import FOR_WIDE_ATOMS, Fineness, Nodes, compress
from dpshrink.families.data import Observations, check_data
from dpshrink.families.extent import Extent, measure
from dpshrink.families.family import Family
from dpshrink.numerics.checks import Support, check_choice, check_count, check_positive, check_support, check_vector
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.fit import Fit
from dpshrink.priors.mixture import Draws, Mixture
from dpshrink.summaries.calibration import NPMLE, Resolution
from dpshrink.summaries.learned import Learned

MAX_GRID = 100_000
PAPER_GRID = 300
# Each compression is tried if the last was too coarse for `tolerance`.
_REFINEMENTS = [Fineness(width, 0.6 * width, 8) for width in (0.65, 0.35, 0.2, 0.1)]
_MANY_NODES = 2000  # from here, a rough solution on a coarse compression saves time
_CHECK_WORK = 10_000_000  # likelihoods on the full data, to check the gap at points other than the peaks
_VAGUE_MARGIN = 2.0  # times the width of the informative estimates
_UNSEEN_DROP = 2.0  # in log-likelihood: two se
_REFITS, _REFIT_ROUNDS = 40, 8
_MANY_UNITS, _FEW_REFITS = 200_000, 8  # so many units leave little doubt about G, and make each refit dear


def fit_npmle(
    z: Observations,
    se: ArrayLike = 1.0,
    *,
    df: ArrayLike | None = None,
    moderated: bool = False,
    covariates: Any = None,
    se_dependence: Literal["auto", "on", "off"] = "auto",
    selection: Choice = "auto",
    support: tuple[float, float] | None = None,
    grid: int | ArrayLike | None = None,
    solver: Literal["sqp", "conic"] = "sqp",
    calibrate: bool = True,
    seed: int = 0,
    tolerance: float = 1e-6,
    max_rounds: int = 200,
) -> Fit:
    """Estimate each μ_i by its posterior mean under the G that makes the data most likely.

    Parameters
    ----------
    z, se, df, moderated, covariates, se_dependence, selection : the data, as for `fit_smooth_dp`.
    support : the interval that G is confined to, if any.
    grid : G's possible atoms: their number, equally spaced over the data's range within `support`, or their
        positions. By default atoms may lie anywhere.
    solver : "sqp" works on compressed data. "conic" is the program of Koenker and Mizera (2014) on the raw
        data; it needs a grid, and takes 300 points if none is given.
    calibrate : whether sds, intervals and signs allow for the error in G, by a bootstrap with this `seed`. False gives
        the plug-in ones, which are far too narrow. The means are the same either way.
    tolerance : the KKT gap to reach on the full data. n times the gap bounds the log-likelihood still to be had.
    max_rounds : the cap on the rounds of "sqp".
    """
    check_choice("solver", solver, ("sqp", "conic"))
    tolerance, max_rounds = check_positive("tolerance", tolerance), check_count("max_rounds", max_rounds, 1)
    seed, bounds = check_count("seed", seed, 0), (-np.inf, np.inf) if support is None else check_support(support)
    if solver == "conic":  # the textbook program, which takes the table as whole
        grid, selection = PAPER_GRID if grid is None else grid, "off" if selection == "auto" else selection

    def learn(family: Family) -> Outcome:
        nodes = compress(family, _REFINEMENTS[0])
        extent = measure(nodes)
        domain = _domain(family, extent, bounds, grid)._replace(cut=nodes.cut)
        prior, report = _solve(family, nodes, domain, solver, tolerance, max_rounds)
        draws = replace(Draws.of(prior), shape=family.shape)
        learned = Learned(draws, Resolution.of(extent))
        if calibrate:
            learned = Learned(draws, Resolution.of(extent, NPMLE), Bootstrap(family, domain, prior, seed))
        return Outcome(learned, with_support(report, nodes, bounds))

    is_free = support is None and np.ndim(grid) == 0  # type: ignore[arg-type]
    data = check_data(z, se, df, covariates, moderated=moderated)
    return assemble("npmle", learn, data, se_dependence, selection, is_free, seed)


@dataclass(frozen=True)
class Bootstrap:
    """Refits with random weights on the units (Rubin, 1981) stand for draws of G."""

    family: Family
    domain: Domain
    start: Mixture
    seed: int

    def draws(self) -> Draws:
        nodes, rng = compress(self.family, FOR_WIDE_ATOMS), np.random.default_rng(self.seed)
        likelihood = self.domain.likelihood(nodes.family, nodes.weight)
        tolerance = 0.1 / np.sqrt(len(self.family))  # a tenth of what the random weights do to D
        refits = []
        for _ in range(_REFITS if len(self.family) < _MANY_UNITS else _FEW_REFITS):
            reweighted = likelihood.reweighted(rng.gamma(nodes.weight) + 0.01 * nodes.weight)
            prior = solve_sqp(reweighted, self.domain, self.start, tolerance, _REFIT_ROUNDS, 0)[0]
            refits.append(Draws.of(self.family.off_the_limits(prior)))
        return replace(Draws.join(refits), shape=self.family.shape)


def _solve(
    family: Family, nodes: Nodes, domain: Domain, solver: str, tolerance: float, max_rounds: int
) -> tuple[Mixture, dict[str, Any]]:
    """Return the prior, and a report that is certified on the full data."""
    full = domain.likelihood(family, np.ones(len(family)))
    attempts = _ever_finer_solutions(family, nodes, domain, tolerance, max_rounds)
    if solver == "conic":
        if domain.cut is not None:
            raise ValueError("solver='conic' cannot correct for a selection; use solver='sqp'")
        attempts = iter([(solve_conic(full, domain), domain.grid)])
    for prior, suspects in attempts:
        full = full.tangent_at(prior)
        density = full.density(prior.atoms, prior.weights * full.costs(prior.atoms))
        gap = max(float(full.gradient(density, suspects).max()) - 1, 0.0)
        if gap <= tolerance:
            break

    notes = []
    if gap > tolerance:
        advice = "raise `max_rounds` or `tolerance`" if solver == "sqp" else "use solver='sqp'"
        notes.append(f"the KKT gap is {gap:.2g}, above its target {tolerance:.2g}; {advice}")
    if prior.atoms.size == 1:
        notes.append("the prior collapsed to one atom, so every unit gets the same mean")
    kept = (
        {}
        if domain.cut is None
        else {"kept": domain.cut.likeliest_kept(prior.weights @ domain.cut.passing(prior.atoms))}
    )
    return prior, kept | {
        "converged": gap <= tolerance,
        "warnings": notes,
        "kkt_gap": gap,
        "log_likelihood": float(np.sum(np.log(density) + family.log_peaks() - full.frame.lift)),
        "solver": solver,
        "collapsed": prior.atoms.size == 1,
    }


def _ever_finer_solutions(
    family: Family, nodes: Nodes, domain: Domain, tolerance: float, rounds_left: int
) -> Iterator[tuple[Mixture, Floats]]:
    """Solve on each compression in turn, from the last answer. Yield the prior, and the points to check its gap at."""
    prior, checks = None, _CHECK_WORK // len(family)
    if nodes.weight.size > _MANY_NODES:
        coarse = compress(family)
        prior = solve_sqp(domain.likelihood(coarse.family, coarse.weight), domain, None, 1e-4, 20, 0)[0]
    for refinement in _REFINEMENTS:
        if refinement != _REFINEMENTS[0]:
            nodes = compress(family, refinement)
        likelihood = domain.likelihood(nodes.family, nodes.weight)
        prior, suspects, rounds = solve_sqp(likelihood, domain, prior, tolerance / 10, rounds_left, checks)
        yield prior, suspects
        rounds_left -= rounds
        if not rounds_left:
            return


def _domain(family: Family, extent: Extent, bounds: Support, grid: int | ArrayLike | None) -> Domain:
    """The optimum has no mass beyond the data's range, and very vague estimates do not extend that."""
    margin = _VAGUE_MARGIN * (extent.support[1] - extent.support[0])
    ends = family.mode_range()
    if family.selection is not None:  # unseen units may lie anywhere that the seen ones could have come from
        reach = family.reach(_UNSEEN_DROP)
        ends = max(min(reach[0].min(), extent.centre), extent.support[0]), max(ends[1], extent.centre)
    lower, upper = np.clip(ends, extent.support[0] - margin, extent.support[1] + margin).clip(*bounds)
    points: Floats = np.empty(0)
    if np.ndim(grid) > 0:  # type: ignore[arg-type]
        points = np.unique(check_vector("grid", grid))
        if not (
            0 < points.size <= MAX_GRID
            and np.isfinite(points).all()
            and bounds[0] <= points[0] <= points[-1] <= bounds[1]
        ):
            raise ValueError(f"grid must hold 1 to {MAX_GRID:,} finite points, all within the support")
    elif grid is not None:
        if (size := check_count("grid", grid, 2)) > MAX_GRID:
            raise ValueError(f"grid may have at most {MAX_GRID:,} points; grid=None needs none")
        points = np.unique(np.linspace(lower, upper, size))
    return Domain(float(lower), float(upper), points)
