"""What the three main estimators share: from the data and a way to learn G, to a `Fit`."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from dpshrink.estimators.outcome import Outcome
from dpshrink.estimators.smooth_learning import rough_prior
from dpshrink.families.data import Data, refuse_wald_zeros
from dpshrink.families.family import Family
from dpshrink.families.selection import Selection, describe_selection
from dpshrink.numerics.checks import check_choice
from dpshrink.posterior.fit import Fit
from dpshrink.trend.search import find_trend

Choice = Literal["auto", "off"] | Selection | dict[str, float]  # a config file gives a Selection as a mapping


class ConvergenceWarning(UserWarning):
    """A fit stopped short of its tolerance."""


def assemble(
    method: str,
    learn: Callable[[Family], Outcome],
    data: Data,
    se_dependence: str,
    selection: Choice,
    may_move: bool,
    seed: int,
) -> Fit:
    """`may_move` is false if the caller said where the values lie, which a prior that moves could not honour."""
    check_choice("se_dependence", se_dependence, ("auto", "on", "off"))
    if data.covariates and not may_move:
        raise ValueError("with covariates the prior moves from unit to unit, so leave out `support` and `grid`")
    refuse_wald_zeros(data, "`Binomial` or `Poisson`")
    rng = np.random.default_rng([seed, 1])
    if (rows := data.rows.prepared(data.used, partial(rough_prior, rng=rng), rng)) is not data.rows:
        data = Data(rows, data.covariates)

    data = _as_selected(data, selection)
    # A selection makes estimates grow with their se, which would pass for a trend.
    finding = find_trend(data, se_dependence if may_move and data.rows.selection is None else "off")
    if finding.working is None:
        learned, diagnostics, alpha, mean, sd = learn(data.family)
    else:
        learned, diagnostics, alpha, _, _ = learn(finding.units_that_share_g(data, rng))
        learned, mean, sd = finding.completed(learned), None, None

    if not diagnostics["converged"]:
        warnings.warn(f"{method} did not converge: {diagnostics['warnings'][0]}", ConvergenceWarning, stacklevel=3)
    if data.rows.selection is not None:
        diagnostics["selection"] = data.rows.selection | {"kept": (kept := diagnostics.pop("kept"))}
        diagnostics["warnings"].append(f"{describe_selection(diagnostics['selection'])}; the fit corrects for that")
        assert learned.resolution is not None
        edges = tuple((1 - kept) * edge for edge in data.family.edges())
        learned = replace(learned, resolution=learned.resolution._replace(edges=edges))
    diagnostics |= finding.diagnostics | {"warnings": diagnostics["warnings"] + finding.warnings}
    return Fit(method, data, learned, mean=mean, sd=sd, diagnostics=diagnostics, alpha=alpha)


def _as_selected(data: Data, choice: Choice) -> Data:
    if isinstance(choice, dict):
        choice = Selection(**choice)  # type: ignore[arg-type]
    if not isinstance(choice, Selection):
        check_choice("selection", choice, ("auto", "off"))
    rows = data.rows
    if choice != "off":
        rows = rows.selected(choice if isinstance(choice, Selection) else None, data.used, bool(data.covariates))
    if rows.selection is not None and data.covariates:
        raise ValueError(
            f"it seems that {describe_selection(rows.selection)}, which cannot be corrected for with covariates. Leave "
            "them out, or fit the whole table. If this is the whole table, set selection to 'off'"
        )
    return data if rows is data.rows else Data(rows, data.covariates)
