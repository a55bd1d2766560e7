"""Two ways to maximise Σ_m share_m log f_m − Σ_k w_k over w ≥ 0. At the optimum the weights sum to 1."""

import warnings
from typing import NamedTuple

import clarabel
import numpy as np
from scipy.sparse import csc_matrix

from dpshrink.estimators.npmle_likelihood import Frame, Likelihood
from dpshrink.families.evaluate import evaluate
from dpshrink.families.family import NEGLIGIBLE, Family
from dpshrink.families.selection import Cut
from dpshrink.numerics.jit import Floats
from dpshrink.numerics.points import lattice
from dpshrink.priors.mixture import Mixture

MAX_ATOMS = 10_000
MAX_CONIC_ENTRIES = 30_000_000
_UNSEEN_POINTS = 200  # of a scan, spread evenly, since a selection may leave no rows near an atom
_SCAN_STEP = 0.125  # in standard errors


class Domain(NamedTuple):
    """Where atoms may lie: on `grid`, or anywhere from `lower` to `upper` if it is empty."""

    lower: float
    upper: float
    grid: Floats
    cut: Cut | None = None

    def nearest(self, z: Floats) -> Floats:
        if not self.grid.size:
            return z.clip(self.lower, self.upper)
        return self.grid[np.searchsorted((self.grid[1:] + self.grid[:-1]) / 2, z)]

    def likelihood(self, family: Family, weight: Floats) -> Likelihood:
        units, (z, se) = family.units(), family.stand_in()
        nearest = self.nearest(z)
        lift = np.zeros(z.size) if np.array_equal(nearest, z) else -evaluate(units, nearest)[0]
        return Likelihood(units, Frame(weight / weight.sum(), lift, *family.reach(NEGLIGIBLE + lift)), z, se, self.cut)

    def lattice(self, nodes: Likelihood, step: float, each_side: int) -> tuple[Floats, Floats]:
        """Allowed points about `step` se apart around every node, and the nodes' share near each."""
        points = lattice(self.nearest(nodes.z), step * nodes.se, each_side, float(np.clip(0.0, self.lower, self.upper)))
        unique, inverse = np.unique(self.nearest(points.ravel()), return_inverse=True)
        return unique, np.bincount(inverse, np.tile(nodes.frame.share, len(points))).astype(float)

    def scan(self, nodes: Likelihood) -> Floats:
        """Points so close that no peak of D hides between them. A count of 0 has its own at the domain's end."""
        if self.grid.size:
            return self.grid
        near = self.lattice(nodes, _SCAN_STEP, 9)[0]
        beyond = np.linspace(self.lower, near[0], 16), np.linspace(near[-1], self.upper, 16)
        unseen = np.linspace(self.lower, self.upper, 0 if self.cut is None else _UNSEEN_POINTS)
        return np.unique(np.concatenate([near, *beyond, unseen]))


def solve_sqp(
    nodes: Likelihood, domain: Domain, start: Mixture | None, tolerance: float, max_rounds: int, checks: int
) -> tuple[Mixture, Floats, int]:
    """Each round adds the peaks of D above 1 to the atoms, and takes a Newton step in the weights.

    Return the prior, the points where D is highest (its peaks and up to `checks` more) and the rounds taken.
    """
    scan = domain.scan(nodes)
    if (
        not domain.grid.size and domain.cut is None
    ):  # one atom can only be optimal at the weighted mean, which is then found exactly
        pooled = Mixture(
            np.clip(np.average(nodes.z, weights=nodes.frame.share / nodes.se**2), domain.lower, domain.upper)
        )
        density = nodes.density(pooled.atoms, pooled.weights)
        peaks, tops = _peaks(nodes, density, scan, nodes.gradient(density, scan), refine=True)
        if tops.max() <= 1 + tolerance:
            return pooled, peaks, 1
    atoms, weights = (start.atoms, start.weights) if start else domain.lattice(nodes, 1.5, 0)
    for rounds in range(1, max_rounds + 1):
        nodes = nodes.tangent_at(Mixture(atoms, weights))
        weights = weights * nodes.costs(atoms)  # now those of the seen units
        density = nodes.density(atoms, weights)
        heights = nodes.gradient(density, scan)
        peaks, tops = _peaks(nodes, density, scan, heights, refine=not domain.grid.size)
        if tops.max() <= 1 + tolerance and rounds > 1:
            weights = weights / nodes.costs(atoms)
            break
        atoms, at = np.unique(np.concatenate([atoms, peaks[tops > 1]]), return_inverse=True)
        if atoms.size > MAX_ATOMS:
            raise ValueError(f"these data span so many standard errors that the NPMLE needs over {MAX_ATOMS:,} atoms")
        weights = _newton_step(
            nodes, atoms, np.bincount(at[: weights.size], weights, atoms.size).astype(float), density
        )
        weights = weights / nodes.costs(atoms)
        atoms, weights = atoms[weights > 0], weights[weights > 0] / weights.sum()
    if not domain.grid.size:
        atoms, weights = _fuse(nodes, atoms, weights, np.concatenate([scan, peaks]), tolerance)
    highest = scan[np.argsort(-heights)[:checks]]
    return Mixture(atoms, weights), np.union1d(peaks, highest), rounds


def _peaks(nodes: Likelihood, density: Floats, scan: Floats, heights: Floats, refine: bool) -> tuple[Floats, Floats]:
    """The local maxima of D on `scan`; if `refine`, then moved uphill by parabolas through ever closer points."""
    padded = np.concatenate([[-1.0], heights, [-1.0]])
    index = np.flatnonzero((heights >= padded[:-2]) & (heights > padded[2:]))
    peaks, tops = scan[index], heights[index]
    if not refine or scan.size == 1:
        return peaks, tops
    left, right = scan[np.maximum(index - 1, 0)], scan[np.minimum(index + 1, scan.size - 1)]
    centre, radius = (left + right) / 2, (right - left) / 2
    for shrink in (1.0, 0.1):
        probes = centre[:, None] + shrink * radius[:, None] * np.array([-1.0, 0.0, 1.0])
        low, middle, high = np.log(_gradient_at(nodes, density, probes.ravel()) + 1e-300).reshape(-1, 3).T
        bend = np.maximum(2 * middle - low - high, 1e-300)
        centre = (centre + shrink * radius * ((high - low).clip(-20 * bend, 20 * bend) / (2 * bend))).clip(left, right)
    refined = _gradient_at(nodes, density, centre)
    return np.where(refined > tops, centre, peaks), np.maximum(refined, tops)


def _gradient_at(nodes: Likelihood, density: Floats, points: Floats) -> Floats:
    order = np.argsort(points)
    result = np.empty(points.size)
    result[order] = nodes.gradient(density, points[order])
    return result


def _newton_step(nodes: Likelihood, atoms: Floats, weights: Floats, density: Floats) -> Floats:
    """Minimise the quadratic model over w ≥ 0 with Clarabel, and backtrack until the objective rises."""
    slope, curvature = nodes.gradient(density, atoms) - 1, nodes.curvature(density, atoms)
    unit = curvature.diagonal() ** -0.5
    # The variable is the step, scaled to shrink with the slope, so that late steps keep their digits.
    size = max(np.abs(np.where((weights > 0) | (slope > 0), slope * unit, 0.0)).max(), 1e-12) ** 0.5
    curvature *= unit
    curvature *= unit[:, None]
    columns, rows = np.nonzero(curvature > 1e-14)
    count = atoms.size
    upper = csc_matrix((curvature[columns, rows], rows, np.searchsorted(columns, np.arange(count + 1))), (count, count))
    bounds = csc_matrix((np.full(count, -1.0), np.arange(count), np.arange(count + 1)), (count, count))
    cones = [clarabel.NonnegativeConeT(count)]
    solution = clarabel.DefaultSolver(
        upper, -slope * unit / size, bounds, weights / (unit * size), cones, _SETTINGS
    ).solve()
    target = weights + np.array(solution.x) * unit * size
    target[np.array(solution.s) < np.array(solution.z)] = 0.0  # the bound is active
    target = target.clip(0.0)

    change = nodes.density(atoms, target) / density - 1
    step = min(1.0, 0.9 / max(-change.min(), 0.5))  # no node's density may collapse
    for _ in range(30):
        if np.sum(nodes.frame.share * np.log1p(step * change)) >= step * (target - weights).sum() - 1e-13:
            return weights + step * (target - weights) if step < 1 else target
        step /= 2
    return weights


def _fuse(nodes: Likelihood, atoms: Floats, weights: Floats, scan: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """Without a grid, an atom is found as a close pair. Join such pairs unless that opens the gap."""
    starts = np.flatnonzero(np.diff(atoms, prepend=-np.inf) > 0.02 * nodes.se.min())
    fused_weights = np.add.reduceat(weights, starts)
    fused = np.add.reduceat(weights * atoms, starts) / fused_weights
    if _gradient_at(nodes, nodes.density(fused, fused_weights * nodes.costs(fused)), scan).max() <= 1 + 3 * tolerance:
        return fused, fused_weights
    return atoms, weights


def _settings() -> clarabel.DefaultSettings:
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.direct_solve_method = False, 1, "faer"
    settings.equilibrate_enable = settings.presolve_enable = settings.iterative_refinement_enable = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    settings.max_step_fraction = 0.9  # at the default, the iterates now and then cycle
    return settings


_SETTINGS = _settings()


def solve_conic(data: Likelihood, domain: Domain) -> Mixture:
    """The textbook program: one exponential cone for each unit, through cvxpy."""
    import cvxpy as cp

    if data.z.size * domain.grid.size > MAX_CONIC_ENTRIES:
        raise ValueError(f"solver='conic' takes at most {MAX_CONIC_ENTRIES:,} units × grid points; use solver='sqp'")
    table = np.column_stack([data.density(np.array([atom]), np.ones(1)) for atom in domain.grid])
    weights = cp.Variable(domain.grid.size, nonneg=True)
    problem = cp.Problem(cp.Maximize(cp.sum(cp.log(table @ weights)) / data.z.size), [cp.sum(weights) == 1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the KKT gap judges the result, not the solver's status
        for step_fraction in (0.99, 0.9, 0.7):  # shorter steps get past the stalls that this form is prone to
            try:
                problem.solve(cp.CLARABEL, max_threads=1, max_step_fraction=step_fraction)
            except cp.SolverError:
                continue
            if weights.value is not None:
                return Mixture(domain.grid, np.clip(weights.value, 0.0, None))
    raise RuntimeError("Clarabel could not solve the conic program for these data; use solver='sqp'")
