"""Tables of only the rows that were significant."""

from collections.abc import Iterable
from statistics import NormalDist

import numpy as np

from dpshrink.families.data import Data
from dpshrink.numerics.jit import Floats
from dpshrink.tables.table import TableError

_LEAST_CUT = 1.6  # se


def refuse_selected(data: Data, groups: Iterable[np.ndarray | slice]) -> None:
    """In the whole table, or in one of its groups."""
    _refuse_selection(data.z, data.se)
    z, se = data.rows.estimates()
    for at in groups:
        if (used := data.used[at]).sum() >= 200:  # one of many smaller groups could look selected by chance
            _refuse_selection(z[at][used], se[at][used])


def _refuse_selection(z: Floats, se: Floats) -> None:
    """An se from its own estimate gives |z| / se a sharp edge too, at the least count."""
    sizes = np.abs(z / se)
    strays = int(np.sum(sizes <= _LEAST_CUT))  # such as a favourite gene, added by hand
    if z.size >= 40 and strays <= 0.02 * z.size and (cut := _sharp_cut(sizes, strays)) and not _are_counts(z, se):
        raise TableError(
            f"{'hardly any' if strays else 'no'} estimate is within {cut:.3g} se of 0, and many lie just beyond: the "
            "rows were selected by significance, so the prior cannot be learned from them. Give them all"
        )


def _are_counts(z: Floats, se: Floats) -> bool:
    """With the usual se of a rate, (z / se)² is its count; for a proportion or a percentage, that over 1 − z."""
    least = np.argsort(z / se)[: z.size // 4]  # rounding blurs the larger counts
    counts = (z / se)[least] ** 2 * (1 - np.outer([0, 1, 0.01], z[least]))
    return bool(z.min() > 0 and (np.mean(np.abs(counts - counts.round()) < 0.1, axis=1) > 0.8).any())


def _sharp_cut(sizes: Floats, strays: int) -> float | None:
    """Noise blurs the edge of any distribution by an se. A cut leaves it sharp, with a long tail on the other side."""
    n, k, quantile = sizes.size, max(10, sizes.size // 10), NormalDist().inv_cdf
    sizes, least_blur = np.sort(sizes)[strays:], quantile((strays + k) / n) - quantile((strays + 1) / n)
    edge, tail = sizes[k - 1] - sizes[0], sizes[-k // 2] - sizes[k - 1]
    return float(sizes[0]) if sizes[0] < 8 and 0 < edge < 0.3 * least_blur and tail > 4 * edge else None
