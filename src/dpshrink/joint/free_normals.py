"""Normals whose mean and covariance are fitted, each to its own share of the units.

The constants are tuned on the study `joint`, with other seeds than it reports.
"""

from typing import NamedTuple

import numpy as np

from dpshrink.joint.atoms import is_strong
from dpshrink.joint.normals import TINY, Cells, Normal, solved
from dpshrink.numerics.jit import Floats

LEAST_MEMBERS = 8  # of a fitted normal, in each outcome
_NEGLIGIBLE_SHARE = 1e-3
_RIDGE = 1e-3  # of a unit; it holds an outcome still that none of a normal's units has
_REACHED = 3.0  # standard errors, by which an outcome's mean square must exceed that of its noise
_CLUSTERS_BY_PLACE, _CLUSTERS_BY_DIRECTION = (1, 3, 8), (2, 6)
_CLUSTERING_ROUNDS, _CANDIDATE_STEPS = 8, 2


class Fitted(NamedTuple):
    atom: Normal
    parameters: float


def candidates(cells: Cells, rng: np.random.Generator) -> list[Fitted]:
    """A normal for each of some clusters of the units: by place, and by direction."""
    seen = cells.inverse_se > 0
    medians = np.nanmedian(np.where(seen, cells.z, np.nan), axis=1, keepdims=True)
    points = (np.where(seen, cells.z, medians) / cells.typical_se()[:, None]).T
    groups = [members for count in _CLUSTERS_BY_PLACE for members in _clusters(points, count, rng, lines=False)]
    if (strong := np.flatnonzero(is_strong(cells).any(axis=0))).size:
        for count in _CLUSTERS_BY_DIRECTION:
            groups += [strong[members] for members in _clusters(points[strong], count, rng, lines=True)]
    parts = [cells.take(members) for members in groups]
    return [fitted_to(part, _CANDIDATE_STEPS) for part in parts if has_members(part, np.ones(part.units))]


def has_members(cells: Cells, shares: Floats) -> bool:
    """With fewer in any outcome, a normal would be little but their estimates, and a saved one would give them away."""
    return bool((shares @ np.sign(cells.inverse_se).T).min() >= LEAST_MEMBERS)


def improved(cells: Cells, atom: Normal, shares: Floats) -> Normal:
    """One step of Fisher scoring for the units with these `shares`. If all have the same se, it is exact."""
    score, scatter, precision, unevenness = _averages(cells, atom, shares)
    slope = scatter - np.outer(score, score) - precision
    root = np.linalg.cholesky(precision * np.outer(unevenness, unevenness))
    back = np.linalg.inv(root).T
    values, vectors = np.linalg.eigh(root.T @ atom.covariance @ root + back.T @ slope @ back)
    factor = back @ vectors * np.sqrt(values.clip(0))
    return Normal(atom.mean + np.linalg.solve(precision, score), factor @ factor.T)


def simplified(cells: Cells, atom: Normal, shares: Floats) -> Fitted:
    """Drop the outcomes, the mean and the directions that noise could explain. Widen the rest by the fit's error."""
    units, precision = max(shares.sum(), 1.0), _averages(cells, atom, shares)[2]
    signal = (atom.covariance.diagonal() + atom.mean**2) * (cells.inverse_se**2 @ shares) / units
    reached = signal > _REACHED * np.sqrt(2 / units)
    outcomes, block = int(reached.sum()), np.ix_(reached, reached)
    mean = atom.mean * reached
    has_mean = units * mean @ precision @ mean > 2 * outcomes + np.log(units)
    root = np.linalg.cholesky(precision[block])
    signal_shares, vectors = np.linalg.eigh(root.T @ atom.covariance[block] @ root)
    edge = 2 * np.sqrt(outcomes / units)  # about the largest excess variance of pure noise (Marchenko and Pastur)
    real = signal_shares > edge / (1 + edge)
    rank, factor = int(real.sum()), np.zeros((mean.size, outcomes))
    factor[reached] = np.linalg.solve(root.T, vectors) * np.sqrt(real * signal_shares + (outcomes + 1) / units)
    parameters = 1 + has_mean * outcomes + rank * outcomes - rank * (rank - 1) / 2
    return Fitted(Normal(mean * has_mean, factor @ factor.T), parameters)


def fitted_to(cells: Cells, steps: int) -> Fitted:
    """One normal for all these units, starting from each outcome's own moments."""
    weights, shares = cells.inverse_se**2, np.ones(cells.units)
    weights /= weights.sum(axis=1, keepdims=True) + TINY
    mean = (weights * cells.z).sum(axis=1)
    atom = Normal(mean, np.diag((weights * (cells.z - mean[:, None]) ** 2).sum(axis=1)))
    for _ in range(steps):
        atom = improved(cells, atom, shares)
    return simplified(cells, atom, shares)


def _clusters(points: Floats, count: int, rng: np.random.Generator, lines: bool) -> list[np.ndarray]:
    """Lloyd's k-means from spread-out seeds, around points or around `lines` through 0. `points` are in rows."""
    lengths = (points**2).sum(axis=1)

    def distances(centres: Floats) -> Floats:
        products, norms = centres @ points.T, (centres**2).sum(axis=1, keepdims=True).clip(TINY)
        return (lengths - products**2 / norms if lines else lengths - 2 * products + norms).clip(np.finfo(float).eps)

    centres = points[[rng.integers(len(points))]]
    while len(centres) < count:
        far = distances(centres).min(axis=0)
        centres = np.vstack([centres, points[rng.choice(len(points), p=far / far.sum())]])
    for _ in range(_CLUSTERING_ROUNDS):
        members = distances(centres).argmin(axis=0) == np.arange(count)[:, None]
        signed = members * np.sign(centres @ points.T) if lines else members
        centres = signed @ points / members.sum(axis=1, keepdims=True).clip(1)
    return [np.flatnonzero(row) for row in members]


def _averages(cells: Cells, atom: Normal, shares: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Over the units: g = C⁻¹(z − m), g g' and C⁻¹; and by how much uneven C⁻¹ would make a step overshoot."""
    own = shares > _NEGLIGIBLE_SHARE
    weights, outcomes = shares[own] / max(shares.sum(), 1.0), atom.mean.size
    ridge = _RIDGE / max(shares.sum(), 1.0) / (atom.covariance.diagonal() + cells.inverse_se.max(axis=1) ** -2.0)
    score, scatter, precision, squares = np.zeros(outcomes), np.diag(ridge), np.diag(ridge), ridge**2
    for at, scores, precisions in solved(cells.take(own), atom):
        score += scores @ weights[at]
        scatter += (scores * weights[at]) @ scores.T
        precision += precisions @ weights[at]
        squares += weights[at] @ precisions.diagonal() ** 2
    return score, scatter, precision, (squares / precision.diagonal() ** 2) ** 0.25
