"""What the three main estimators share: from a way to learn G, to a `Fit`."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from dpshrink.families.compress import Nodes
from dpshrink.families.data import check_data
from dpshrink.families.extent import count_outside
from dpshrink.families.family import Family
from dpshrink.numerics.checks import Support
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.fit import Fit
from dpshrink.posterior.learned import Learned


class ConvergenceWarning(UserWarning):
    """A fit stopped short of its tolerance."""


class Outcome(NamedTuple):
    """Of learning one prior for all the units of a family."""

    learned: Learned
    diagnostics: dict[str, Any]
    alpha: Floats | None = None
    mean: Floats | None = None  # of each unit, where the estimator has it at hand
    sd: Floats | None = None


def assemble(method: str, learn: Callable[[Family], Outcome], z: ArrayLike, se: ArrayLike) -> Fit:
    data = check_data(z, se)
    learned, diagnostics, alpha, mean, sd = learn(data.family)
    if not diagnostics["converged"]:
        warnings.warn(f"{method} did not converge: {diagnostics['warnings'][0]}", ConvergenceWarning, stacklevel=3)
    return Fit(method, data, learned, mean=mean, sd=sd, diagnostics=diagnostics, alpha=alpha)


def with_support(report: dict[str, Any], nodes: Nodes, support: Support) -> dict[str, Any]:
    """Add the support to a report, and a warning if estimates lie too far outside it to be noise."""
    count, notes = count_outside(nodes, support), list(report["warnings"])
    if count:
        notes.append(f"{count} estimates lie far outside the support [{support[0]:g}, {support[1]:g}]; widen `support`")
    return report | {"support": support, "outside_support": count, "warnings": notes}
