"""The nonparametric maximum likelihood estimate of G (Kiefer and Wolfowitz, 1956), and its plug-in rule."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.estimators.npmle_solvers import Domain, solve_conic, solve_sqp
from dpshrink.families.data import Data, check_count, check_data, check_positive, check_support, check_vector
from dpshrink.numerics.compress import compress
from dpshrink.numerics.jit import Floats
from dpshrink.numerics.vectormath import ROOT_2PI
from dpshrink.posterior.fit import Fit
from dpshrink.priors.mixture import Draws, Mixture

MAX_GRID = 100_000
PAPER_GRID = 300
# Cell widths and degrees of the compression. Each is tried if the last was too coarse for `tolerance`.
_REFINEMENTS = ((0.65, 8), (0.35, 8), (0.2, 8), (0.1, 8))
_CHECK_WORK = 10_000_000  # likelihoods on the full data, to check the gap at points other than the peaks


def fit_npmle(
    z: ArrayLike,
    se: ArrayLike = 1.0,
    *,
    support: tuple[float, float] | None = None,
    grid: int | ArrayLike | None = None,
    solver: Literal["sqp", "conic"] = "sqp",
    tolerance: float = 1e-6,
    max_rounds: int = 200,
) -> Fit:
    """Estimate each μ_i by its posterior mean under the G that makes the data most likely.

    Parameters
    ----------
    z, se : (n,) estimates, and their standard errors or one for all.
    support : the interval that G is confined to, if any.
    grid : G's possible atoms: their number, equally spaced over the data's range within `support`, or their
        positions. By default atoms may lie anywhere.
    solver : "sqp" works on compressed data. "conic" is the program of Koenker and Mizera (2014) on the raw
        data; it needs a grid, and takes 300 points if none is given.
    tolerance : the KKT gap to reach on the full data. n times the gap bounds the log-likelihood still to be had.
    max_rounds : the cap on the rounds of "sqp".
    """
    data = check_data(z, se)
    if solver not in ("sqp", "conic"):
        raise ValueError(f"solver must be 'sqp' or 'conic', not {solver!r}")
    tolerance, max_rounds = check_positive("tolerance", tolerance), check_count("max_rounds", max_rounds, 1)
    bounds = (-np.inf, np.inf) if support is None else check_support(support)
    domain = _domain(data, bounds, PAPER_GRID if grid is None and solver == "conic" else grid)
    full = domain.likelihood(data.z, data.se, np.ones(data.z.size))

    attempts = (
        [(solve_conic(full, domain), domain.grid)]
        if solver == "conic"
        else _ever_finer_solutions(data, domain, tolerance, max_rounds)
    )
    for prior, suspects in attempts:
        density = full.density(prior.atoms, prior.weights)
        gap = max(float(full.gradient(density, suspects).max()) - 1, 0.0)
        if gap <= tolerance:
            break

    diagnostics: dict[str, Any] = data.support_diagnostics(bounds) | {
        "converged": gap <= tolerance,
        "kkt_gap": gap,
        "log_likelihood": float(np.sum(np.log(density / (data.se * ROOT_2PI)) - full.floor)),
        "solver": solver,
        "collapsed": prior.atoms.size == 1,
    }
    if gap > tolerance:
        advice = "raise `max_rounds` or `tolerance`" if solver == "sqp" else "use solver='sqp'"
        diagnostics["warnings"].append(f"the KKT gap is {gap:.2g}, above its target {tolerance:.2g}; {advice}")
    if prior.atoms.size == 1:
        diagnostics["warnings"].append("the prior collapsed to one atom, so every unit gets the same mean, with sd 0")
    return Fit("npmle", data, Draws.of(prior), diagnostics=diagnostics)


def _ever_finer_solutions(
    data: Data, domain: Domain, tolerance: float, rounds_left: int
) -> Iterator[tuple[Mixture, Floats]]:
    """Solve on each compression in turn, from the last answer. Yield the prior, and the points to check its gap at."""
    prior = None
    for width, degree in _REFINEMENTS:
        nodes = domain.likelihood(*compress(data.z, data.se, width, degree))
        prior, suspects, rounds = solve_sqp(
            nodes, domain, prior, tolerance / 10, rounds_left, _CHECK_WORK // data.z.size
        )
        yield prior, suspects
        rounds_left -= rounds
        if not rounds_left:
            return


def _domain(data: Data, bounds: tuple[float, float], grid: int | ArrayLike | None) -> Domain:
    """The optimum has no mass beyond the data's range."""
    lower, upper = np.clip([data.z.min(), data.z.max()], *bounds)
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
