"""Group units into small cells of the (z, log se) plane, over which every quantity of the model is smooth."""

from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats, Ints

_LOG_BAND = 0.6  # log se spans this much in a cell one se wide
_BANDS = 1 << 14


class Cells(NamedTuple):
    """Units sorted by cell. Cell c holds the positions starts[c] to starts[c] + sizes[c]."""

    order: Ints
    starts: Ints
    sizes: Ints

    def spread(self, per_cell: np.ndarray) -> np.ndarray:
        """Give each unit its cell's value."""
        return np.repeat(per_cell, self.sizes)

    def total(self, per_unit: Floats) -> Floats:
        return np.add.reduceat(per_unit, self.starts)

    def standardize(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Map each cell's sorted-order `values` onto [-1, 1]. Return them, and each cell's centre and radius."""
        low, high = np.minimum.reduceat(values, self.starts), np.maximum.reduceat(values, self.starts)
        centre, radius = (low + high) / 2, (high - low) / 2
        scaled = values - self.spread(centre)
        scaled /= self.spread(np.where(radius > 0, radius, 1.0))
        return scaled, centre, radius


def group(z: Floats, se: Floats, width: float) -> Cells:
    """Cut log se into bands, and each band into panels `width` standard errors wide."""
    least, most = se.min(), se.max()
    if least == most:
        key = np.floor(z / (width * least)).astype(np.int64)
    else:
        step = max(_LOG_BAND * min(width, 1.0), np.log(most / least) / (_BANDS - 1))
        band = (np.log(se / least) / step).astype(np.int16)
        panel = width * least * np.exp(step * (np.arange(band.max() + 1) + 0.5))
        key = np.floor(z / panel[band]).astype(np.int64)
        key *= band.max() + 1
        key += band
    order = np.argsort(key)
    key = key[order]
    starts = np.flatnonzero(np.concatenate([[True], key[1:] != key[:-1]]))
    return Cells(order, starts, np.diff(starts, append=z.size))
