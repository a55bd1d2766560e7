"""The correlation R of the noise: check one that is given, or estimate it from the units that look null.

The constants are tuned on the designs of the study `joint`, with other seeds than it reports.
"""

from typing import Any

import numpy as np

from dpshrink.joint.normals import MOST_LOG, Cells, Normal, solved
from dpshrink.numerics.jit import Floats

_ROUNDING = 1e-6  # by which a given matrix may miss symmetry or a unit diagonal, and its least eigenvalue
_MOST_UNITS, _STEPS = 20_000, 40
_LEAST_UNITS, _UNITS_PER_OUTCOME = 100, 20  # with both outcomes of each pair; the second adds to the first
_LEAST_EIGENVALUE = 0.01
_MOST_EXCESS = 0.3  # variance in the units that look null, over that of noise


def check_correlation(given: Any, outcomes: list[Any]) -> Floats:
    """From one number for every pair, or a matrix. A DataFrame is matched to the outcomes by name."""
    size = len(outcomes)
    if hasattr(given, "columns"):
        if absent := [name for name in outcomes if name not in given.columns or name not in given.index]:
            raise ValueError(f"the correlation matrix needs a row and a column for the outcome {absent[0]!r}")
        given = given.loc[outcomes, outcomes]
    try:
        matrix = np.array(given, dtype=float)
    except (TypeError, ValueError):
        matrix = np.array(np.nan)
    if not np.isfinite(matrix).all():
        raise ValueError("the correlation must be a finite number, a matrix of them, or 'estimate'")
    if matrix.ndim == 0:
        matrix = np.where(np.eye(size), 1.0, matrix)
    if matrix.shape != (size, size):
        raise ValueError(f"the correlation matrix has shape {matrix.shape}, but there are {size} outcomes")
    for is_bad, problem in (
        (np.abs(matrix.diagonal() - 1).max() > _ROUNDING, "its diagonal is not all 1"),
        (np.abs(matrix - matrix.T).max() > _ROUNDING, "it is not symmetric"),
        (np.abs(matrix).max() > 1 + _ROUNDING, "it has an entry beyond ±1"),
        (
            np.linalg.eigvalsh(matrix)[0] < _ROUNDING,
            "it is not positive definite, so some mix of outcomes has no noise",
        ),
    ):
        if is_bad:
            raise ValueError(f"this is no correlation matrix of {size} outcomes: {problem}")
    return (matrix + matrix.T) / 2


def estimate_correlation(cells: Cells, rng: np.random.Generator) -> Floats:
    """From all the units, or else from the vaguest half, quarter and so on, whose effects are lost in their noise.

    Among units that look null, z / se has covariance R + U. No entry of U exceeds √(U_jj U_kk), and those two show
    as variance above 1. So R is known where they are small.
    """
    cells = cells.take(rng.permutation(np.flatnonzero(cells.inverse_se.any(axis=0)))[:_MOST_UNITS])
    seen, needed = cells.inverse_se > 0, _LEAST_UNITS + _UNITS_PER_OUTCOME * len(cells.z)
    units = np.argsort(-cells.log_noise(cells.typical_se()), kind="stable")
    problem = f"that takes {needed} units with both outcomes of each pair"
    while (1.0 * seen[:, units] @ seen[:, units].T).min() >= needed:
        covariance = central_covariance(cells.take(units))
        if covariance.diagonal().max() - 1 <= _MOST_EXCESS + np.sqrt(2 / units.size):  # beyond its standard error
            sd = np.sqrt(covariance.diagonal())
            return covariance / np.outer(sd, sd)
        problem = "too few units are null, so it cannot be told from the correlation of the effects"
        units = units[: units.size // 2]
    raise ValueError(
        f"the correlation of the noise cannot be estimated: {problem}. Give it instead: it is 0 for outcomes from "
        "separate samples, and else about the correlation of the outcomes between individuals"
    )


def central_covariance(cells: Cells) -> Floats:
    """The covariance C of the bulk of t = z / se, by Windham's (1995) weights, exp(−γ t'C⁻¹t / 2).

    Under those, N(0, C) has covariance C / (1 + γ), whichever cells are missing.
    """
    t, seen, size = cells.z * cells.inverse_se, np.sign(cells.inverse_se), len(cells.z)
    power, null, covariance = np.sqrt(2 / size), Normal(np.zeros(size), np.zeros((size, size))), np.eye(size)
    for _ in range(_STEPS):
        scores = np.hstack([score for _, score, _ in solved(Cells(t, seen, covariance), null)])
        distances = (t * scores).sum(axis=0)
        weights = np.exp(-power / 2 * (distances - distances.min()).clip(0, MOST_LOG))
        covariance = (1 + power) * (t * weights) @ t.T / ((seen * weights) @ seen.T)
        values, vectors = np.linalg.eigh(covariance)  # pairs of different units may not fit together
        covariance = vectors * values.clip(_LEAST_EIGENVALUE) @ vectors.T
    return covariance
