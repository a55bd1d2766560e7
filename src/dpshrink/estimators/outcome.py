"""What an estimator learns from units that share one prior."""

from typing import Any, NamedTuple

from dpshrink.families.compress import Nodes
from dpshrink.families.extent import count_outside
from dpshrink.numerics.checks import Support
from dpshrink.numerics.jit import Floats
from dpshrink.summaries.learned import Learned


class Outcome(NamedTuple):
    """Of learning one prior for all the units of a family."""

    learned: Learned
    diagnostics: dict[str, Any]
    alpha: Floats | None = None
    mean: Floats | None = None  # of each unit, where the estimator has it at hand
    sd: Floats | None = None


def with_support(report: dict[str, Any], nodes: Nodes, support: Support) -> dict[str, Any]:
    """Add the support to a report, and a warning if estimates lie too far outside it to be noise."""
    count, notes = count_outside(nodes, support), list(report["warnings"])
    if count:
        notes.append(f"{count} estimates lie far outside the support [{support[0]:g}, {support[1]:g}]; widen `support`")
    return report | {"support": support, "outside_support": count, "warnings": notes}
