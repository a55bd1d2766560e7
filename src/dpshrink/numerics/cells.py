"""Group points into small cells of the (z, log se) plane, over which every quantity of a model is smooth."""

from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats, Ints, helper, kernel
from dpshrink.numerics.vectormath import exp, log

_FIRST_CAPACITY = 1 << 12
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)  # odd, with bits that look random


class Cells(NamedTuple):
    """Each point's cell, and each cell's number of points and bounding box."""

    label: np.ndarray
    sizes: Ints
    box: Floats  # rows: the least and greatest z, and the least and greatest se


def group(z: Floats, se: Floats, width: float, height: float, kind: Ints | None = None) -> Cells:
    """Cut log se into bands `height` high, and each band into cells `width` se wide. Kinds never share a cell."""
    label = np.empty(z.size, np.int32)
    kinds = np.zeros(1, np.int64) if kind is None else kind
    z, se = np.ascontiguousarray(z), unrepeated(se)
    capacity = min(_FIRST_CAPACITY, 1 << int(z.size).bit_length())
    while True:
        slots, keys = np.full(4 * capacity, -1, np.int32), np.empty((capacity, 3), np.int64)
        sizes, box = np.zeros(capacity, np.int64), np.empty((capacity, 4))
        count = _assign(z, se, kinds, se.min(), width, height, slots, keys, label, sizes, box)
        if count >= 0:
            return Cells(label, sizes[:count], box[:count].T)
        capacity *= 8


def unrepeated(values: Floats) -> Floats:
    """A contiguous array for a kernel: a single number if `values` only broadcasts one."""
    return values[:1].copy() if values.strides == (0,) else np.ascontiguousarray(values)


@helper
def entry(values: np.ndarray, at: int) -> float:
    """Read an array that may be `unrepeated`."""
    return values[at if values.size > 1 else 0]


def to_unit_interval(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The centre and factor that map each [low, high] onto [−1, 1]."""
    return (low + high) / 2, 2 / np.where(high > low, high - low, np.inf)


@kernel
def _assign(
    z: Floats,
    se: Floats,
    kinds: Ints,
    least: float,
    width: float,
    height: float,
    slots: np.ndarray,
    keys: Ints,
    label: np.ndarray,
    sizes: Ints,
    box: Floats,
) -> int:
    """Find each point's cell in the hash table `slots`. Return the number of cells, or −1 if there are too many."""
    count, band, inverse_width, last_se = 0, 0, 0.0, -1.0
    for i in range(z.size):
        own_se, kind = entry(se, i), entry(kinds, i)
        if own_se != last_se:
            last_se = own_se
            band = int(log(own_se / least) / height)
            inverse_width = exp(-height * (band + 0.5)) / (width * least)
        column = np.int64(np.floor(z[i] * inverse_width))
        mixed = np.uint64(column) * _MIXERS[0] + np.uint64(band + 4099 * kind) * _MIXERS[1]
        slot = np.int64(mixed >> np.uint64(32)) & (slots.size - 1)
        cell = slots[slot]
        while cell >= 0 and (keys[cell, 0] != column or keys[cell, 1] != band or keys[cell, 2] != kind):
            slot = (slot + 1) & (slots.size - 1)
            cell = slots[slot]
        if cell < 0:
            if count == sizes.size:
                return -1
            cell = slots[slot] = count
            count += 1
            keys[cell, 0], keys[cell, 1], keys[cell, 2] = column, band, kind
            box[cell, 0] = box[cell, 1] = z[i]
            box[cell, 2] = box[cell, 3] = own_se
        label[i] = cell
        sizes[cell] += 1
        box[cell, 0], box[cell, 1] = min(box[cell, 0], z[i]), max(box[cell, 1], z[i])
        box[cell, 2], box[cell, 3] = min(box[cell, 2], own_se), max(box[cell, 3], own_se)
    return count
