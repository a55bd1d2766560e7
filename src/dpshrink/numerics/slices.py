"""Run a kernel over many units in short calls, so that Ctrl-C is heard and every core is used."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from dpshrink.numerics.jit import Floats, thread_count

_WORK_PER_CALL = 20_000_000


def in_slices(compute: Callable[[Floats, Floats], Floats], z: Floats, se: Floats, cost: int) -> Floats:
    """Return `compute(z, se)`, which has a column per unit and takes `cost` steps for each."""
    step = max(32, _WORK_PER_CALL // cost)
    if z.size <= step:
        return compute(z, se)
    result = np.empty((len(compute(z[:0], se[:0])), z.size))

    def fill(start: int) -> None:
        part = slice(start, start + step)
        result[:, part] = compute(z[part], se[part])

    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(fill, range(0, z.size, step)))
    return result
