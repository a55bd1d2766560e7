"""Every draw of G costs time for every unit. So choose a few whose average Bayes rule is that of them all.

The draws are cut into stretches, and each stretch gives the one that best makes up for the errors of the others.
"""

import numpy as np

from dpshrink.numerics.jit import Floats, Ints, Singles, kernel

_PASSES = 3  # over the stretches; more gain little
_GROWTH = 1.25  # of the number of draws, where the last number was too few


def balanced(rules: Singles, fewest: int, allowed: float) -> tuple[Ints, float]:
    """The positions of at least `fewest` rows, and the squared distance of their mean from that of all the `rules`.

    There are as many as it takes to keep that within what is `allowed`.
    """
    count, centred = fewest, rules - rules.mean(axis=0)
    while count < len(rules):
        starts = np.arange(count + 1) * len(rules) // count
        chosen, excess = starts[:-1].copy(), centred[starts[:-1]].sum(axis=0, dtype=float)
        _exchange(centred, starts, chosen, excess)
        if (error := float(excess @ excess) / count**2) <= allowed:
            return chosen, error
        count = int(_GROWTH * count)
    return np.arange(len(rules)), 0.0


@kernel
def _exchange(rows: Singles, starts: Ints, chosen: Ints, excess: Floats) -> None:
    """`excess` is the sum of the chosen rows. Choose again in each stretch in turn, to bring it nearest to 0."""
    for _ in range(_PASSES):
        for stretch in range(chosen.size):
            old, least = rows[chosen[stretch]], np.inf
            for m in range(excess.size):
                excess[m] -= old[m]
            for candidate in range(starts[stretch], starts[stretch + 1]):
                row, distance = rows[candidate], 0.0
                for m in range(excess.size):
                    distance += (excess[m] + row[m]) ** 2
                if distance < least:
                    chosen[stretch], least = candidate, distance
            new = rows[chosen[stretch]]
            for m in range(excess.size):
                excess[m] += new[m]
