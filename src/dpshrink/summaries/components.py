"""Gather the thousands of atoms in all the draws of G into a few components of like atoms."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from dpshrink.numerics.jit import Floats, Ints
from dpshrink.priors.mixture import Draws
from dpshrink.summaries.calibration import Resolution

_RATIO = 1.5  # of the widths of neighbouring components
_SPACING = 0.8  # of their locations, in widths
_FEW_ATOMS = 64
_COARSER = 3.0  # times the usual size of a component; tuned on `speed`, as is the next
_FAINT = 0.05  # units; for crowds, a component with fewer is coarse
# They are asked for by every slice of units.
_labels: WeakKeyDictionary[Draws, dict[tuple[Resolution, bool], Ints]] = WeakKeyDictionary()


def component_labels(draws: Draws, resolution: Resolution | None, coarse: bool = False) -> Ints:
    """Each atom's component, numbered from 0. Without a resolution, each atom is its own."""
    if resolution is None or draws.atoms.size <= _FEW_ATOMS:
        return np.arange(draws.atoms.size)
    known = _labels.setdefault(draws, {})
    if (resolution, coarse) not in known:
        known[resolution, coarse] = _label(draws, resolution, _COARSER if coarse else 1.0)
    return known[resolution, coarse]


def _label(draws: Draws, resolution: Resolution, coarseness: Floats | float) -> Ints:
    # The draws of a light atom wander, so it would be wasted effort to tell them apart finely.
    wandering = resolution.typical_se * np.minimum(0.5, (1 + resolution.units * draws.weights) ** -0.5)
    width = np.maximum(np.hypot(draws.scales, 0.5 * resolution.typical), wandering)
    level = np.round(np.log(width / resolution.typical) / (coarseness * np.log(_RATIO))) * coarseness
    place = np.round(draws.atoms / (coarseness * _SPACING * resolution.typical * _RATIO**level))
    return np.unique(place * 2048 + 4 * level + 2 * (coarseness > 1) + (draws.scales == 0), return_inverse=True)[1]


def condensed(draws: Draws, resolution: Resolution | None) -> Draws:
    """The average of the draws, with each component as one atom of the same weight, mean and variance."""
    return draws if resolution is None and len(draws) == 1 else _merged(draws, component_labels(draws, resolution))


def for_crowds(draws: Draws, resolution: Resolution | None) -> Draws:
    """As `condensed`, for units that have many like them. The faint components say little about those."""
    if resolution is None or len(draws) == 1:
        return condensed(draws, resolution)
    label = component_labels(draws, resolution)
    units = np.bincount(label, draws.weights)[label] * resolution.units / len(draws)
    return _merged(draws, _label(draws, resolution, np.where(units < _FAINT, _COARSER, 1.0)))


def _merged(draws: Draws, label: Ints) -> Draws:
    means, variances = draws.shape.moments(draws.atoms, draws.scales)
    weights = draws.weights + 1e-200
    weight = np.bincount(label, weights)
    mean = np.bincount(label, weights * means) / weight
    variance = np.bincount(label, weights * (variances + (means - mean[label]) ** 2)) / weight
    atoms, scales = draws.shape.atoms_with(mean, variance)
    return replace(draws, atoms=atoms, weights=weight / len(draws), scales=scales, starts=np.array([0, weight.size]))
