"""Work out each group's results, on all cores if there are many."""

import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context, parent_process
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import dpshrink
from dpshrink.cli.results import results_of
from dpshrink.cli.summary import Findings, examine, naming_group
from dpshrink.columns.covariates import Key
from dpshrink.columns.observations import Observed, Rows
from dpshrink.numerics.jit import Floats, set_thread_count, thread_count
from dpshrink.options.declared import Added, Columns, Estimator
from dpshrink.posterior.fit import LEAST_SAVED_ROWS, Fit
from dpshrink.posterior.saving import Saved

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger(__name__)

_ROWS_TO_SHOW_A_CUT = 100  # tuned on `selection`; a larger group is searched by itself
_GROUPS_FOR_PROCESSES = 300  # fewer do not pay for starting them


class Fitted(NamedTuple):
    results: dict[str, Floats]
    status: np.ndarray
    findings: Findings
    saved: Saved | None
    effects: "dict[str, pd.DataFrame]"
    fit: Fit | None


@dataclass(frozen=True)
class Fitter:
    """Fits one group. It is plain data, so that another process can be given it."""

    estimator: Estimator
    columns: Columns
    added: Added
    saved_atoms: int  # of the draws to save; 0 saves nothing
    with_effects: bool
    of_table: dict[str, Any] | None = None  # the selection that all the groups together show

    def __call__(self, key: Key, rows: Rows, keep_fit: bool = False) -> Fitted:
        options: dict[str, Any] = self.estimator.given() | {"moderated": bool(self.columns.moderated)}
        if self.of_table and len(rows) < _ROWS_TO_SHOW_A_CUT:
            options |= self.of_table
        estimator: Callable[..., Fit] = getattr(dpshrink, dpshrink.METHODS[options.pop("method")])
        with warnings.catch_warnings(), naming_group(self.columns.by, key):
            warnings.simplefilter("ignore", dpshrink.ConvergenceWarning)  # the summary says so
            fit = estimator(**rows.arguments(options.pop("least_count", 0)), **options)
        results = results_of(fit, self.added, self.estimator.seed)
        findings = examine(fit, results, self.added.level, with_new_unit=not key)
        saved = fit.to_saved(key, self.saved_atoms) if self.saved_atoms and findings.rows >= LEAST_SAVED_ROWS else None
        effects = {name: fit.effects(name, self.added.level) for name in rows.covariates if self.with_effects}
        return Fitted(results, fit.data.status_codes(), findings, saved, effects, fit if keep_fit else None)

    def each(self, groups: dict[Key, Rows], fits_to_keep: int) -> Iterator[Fitted]:
        """The first groups are fitted here, which also compiles what the others need."""
        keys = list(groups)
        here = len(keys) if len(keys) < _GROUPS_FOR_PROCESSES or thread_count() == 1 else max(fits_to_keep, 2)
        for count, key in enumerate(keys[:here]):
            _log.info("fitting %s", f"group {count + 1:,} of {len(keys):,}" if key else "the prior")
            yield self(key, groups[key], count < fits_to_keep)
        if here < len(keys):
            with ProcessPoolExecutor(thread_count(), get_context("spawn"), _start_worker) as pool:
                for count, fitted in enumerate(
                    pool.map(self, keys[here:], map(groups.get, keys[here:]), chunksize=16), here
                ):
                    _log.info("fitting group %s of %s", f"{count + 1:,}", f"{len(keys):,}")
                    yield fitted


def selection_of_table(observed: Observed, estimator: Estimator) -> dict[str, Any] | None:
    """As options for the groups, which may be too small to show it."""
    if len(observed.groups) == 1 or estimator.selection != "auto" or estimator.least_count:
        return None
    data, has_estimated_se = observed.data, "df" in observed.rows.vectors and not observed.columns.moderated
    if not (found := data.rows.found_selection(data.used, strictly=has_estimated_se or bool(data.covariates))):
        return None
    return {"least_count": found["least"]} if "least" in found else {"selection": found}


def _start_worker() -> None:
    set_thread_count(1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A parent that is killed cannot tell its workers to stop."""
    if parent := parent_process():
        parent.join()
        os._exit(1)
