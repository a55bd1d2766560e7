"""The likelihood of each unit under atoms of its own, for Python."""

import numpy as np
from numpy.typing import ArrayLike

from dpshrink.families.family import Units
from dpshrink.numerics.jit import Floats, helper, kernel
from dpshrink.numerics.vectormath import exp, log


def evaluate(units: Units, atoms: Floats, scales: ArrayLike = 0.0) -> Floats:
    """For `atoms` with a column for each unit: the log-likelihood below its peak, and its two scores."""
    result = np.empty((3, *atoms.shape))
    rows = (-1, atoms.shape[-1])
    all_scales = np.broadcast_to(scales, atoms.shape).astype(float, order="C")
    _evaluate(units, np.ascontiguousarray(atoms).reshape(rows), all_scales.reshape(rows), *result.reshape(3, *rows))
    return result


@kernel
def _evaluate(units: Units, atoms: Floats, scales: Floats, logs: Floats, by_atom: Floats, by_scale: Floats) -> None:
    for row in range(len(atoms)):
        for unit in range(atoms.shape[1]):
            peak, total, first, second = over_parts(units, unit, atoms[row, unit], scales[row, unit])
            logs[row, unit], by_atom[row, unit], by_scale[row, unit] = peak + log(total), first, second


@helper
def over_parts(units: Units, unit: int, atom: float, scale: float) -> tuple[float, float, float, float]:
    """The whole likelihood, as an exponent and a factor, and its two scores."""
    if units.parts() == 1:
        exponent, factor = units.likelihood(0, unit, atom, scale)
        by_atom, by_scale = units.scores(0, unit, atom, scale)
        return exponent, factor, by_atom, by_scale
    peak = -np.inf
    for part in range(units.parts()):
        peak = max(peak, units.likelihood(part, unit, atom, scale)[0])
    total = first = second = 0.0
    for part in range(units.parts()):
        exponent, factor = units.likelihood(part, unit, atom, scale)
        share = factor * exp(exponent - peak)
        by_atom, by_scale = units.scores(part, unit, atom, scale)
        total += share
        first += share * by_atom
        second += share * by_scale
    return peak, total, first / total, second / total
