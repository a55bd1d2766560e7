"""The scenario of the study `dependence`, which gathers three kinds of design."""

from typing import Any

import numpy as np

from dpshrink.study.computed_se import DESIGNS, computed_se
from dpshrink.study.moving_nulls import moving_nulls
from dpshrink.study.real_scenarios import following_se
from dpshrink.study.replicate import Truth


def any_design(rng: np.random.Generator, n: int, design: Any, se_ratio: float = 10) -> Truth:
    """A design of `computed_se`, of `following_se`, or after "nulls-by-" of `moving_nulls`."""
    if design in DESIGNS:
        return computed_se(rng, n, design)
    if design.startswith("nulls-by-"):
        return moving_nulls(rng, n, design.removeprefix("nulls-by-"))
    return following_se(rng, n, design, se_ratio)
