"""Selected rows. With P the chance that a unit passes the cut, the target gains kept^inside / Π (P + kept (1 − P)).

The product is over the units of a `Cut`, which follow the nodes in `units`. A `kept` that is learned has a prior that
is flat in its logarithm.
"""

from typing import NamedTuple

import numpy as np

from dpshrink.numerics.jit import Floats, helper
from dpshrink.numerics.vectormath import log

# Derived: far above the least likelihood that the sampler holds. Otherwise an atom so remote that both are at their
# floors would seem to explain every row.
_LEAST_SEEN = 1e-30


class Seen(NamedTuple):
    """A `Cut` as kernels read it. Without a selection, the arrays are empty."""

    weight: Floats = np.empty(0)
    low: Floats = np.empty(0)
    high: Floats = np.empty(0)
    inside: float = 0.0
    learns_kept: bool = False


@helper
def log_correction(seen: Seen, passing: Floats, weights: Floats, size: int, total: float, kept: float) -> float:
    """For the first `size` atoms, whose `weights` sum to `total`. `passing` has a row for each atom."""
    result = seen.inside * log(kept) if seen.inside > 0.0 else 0.0
    for m in range(seen.weight.size):
        chance = 0.0
        for k in range(size):
            chance += weights[k] * passing[k, m]
        result -= seen.weight[m] * log(kept + (1.0 - kept) * chance / total + _LEAST_SEEN)
    return result
