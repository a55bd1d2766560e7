"""Run a kernel over many units in short calls, so that Ctrl-C is heard and every core is used."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from dpshrink.numerics.jit import Floats, thread_count
from dpshrink.priors.mixture import Draws

_WORK_PER_CALL = 10_000_000  # units × atoms
_MANY_ATOMS = 200  # in a draw; from here it pays to give neighbouring units only the atoms near them


def in_slices(compute: Callable[[Draws, Floats, Floats], Floats], draws: Draws, z: Floats, se: Floats) -> Floats:
    """Return `compute(draws, z, se)`, which has a column for each unit."""
    step = max(64, _WORK_PER_CALL // draws.atoms.size)
    if z.size <= step:
        return compute(draws, z, se)
    result = np.empty((len(compute(draws, z[:0], se[:0])), z.size))
    order = np.argsort(z) if draws.atoms.size > _MANY_ATOMS * len(draws) else None

    def fill(start: int) -> None:
        part = slice(start, start + step) if order is None else order[start : start + step]
        result[:, part] = compute(draws if order is None else draws.near(z[part], se[part]), z[part], se[part])

    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(fill, range(0, z.size, step)))
    return result
