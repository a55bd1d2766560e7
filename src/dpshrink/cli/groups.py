"""Split a table's rows into groups, and work out each group's results, on all cores if there are many."""

import logging
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np

import dpshrink
from dpshrink.cli.observations import Rows, categories
from dpshrink.cli.summary import Findings, examine
from dpshrink.cli.table_arguments import Files
from dpshrink.numerics.jit import Floats, set_thread_count, thread_count
from dpshrink.posterior.fit import Fit
from dpshrink.posterior.saving import Saved
from dpshrink.tables.table import Table, TableError

_log = logging.getLogger(__name__)

MAX_GROUPS = 200_000
_GROUPS_FOR_PROCESSES = 300  # fewer do not pay for starting them
Key = tuple[str, ...]


def split(table: Table, by: list[str]) -> dict[Key, np.ndarray | slice]:
    """The rows of each group, in the order of first appearance."""
    if not by:
        return {(): slice(None)}
    columns, codes = [categories(table, table.find(name)) for name in by], np.zeros(len(table), np.int64)
    for column in columns:
        _, first, codes = np.unique(codes * len(column.levels) + column.codes, return_index=True, return_inverse=True)
    if first.size > MAX_GROUPS:
        raise TableError(f"--by makes {first.size:,} groups; the limit is {MAX_GROUPS:,}")
    parts = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return {tuple(column.levels[column.codes[first[at]]] for column in columns): parts[at] for at in np.argsort(first)}


def results_of(fit: Fit, files: Files, seed: int = 0) -> dict[str, Floats]:
    results = fit.columns(files.level, files.margin)
    if files.rank:
        results |= dict(zip(("rank", "rank_lower", "rank_upper"), fit.ranks(files.level, seed=seed), strict=True))
    return results


class Fitted(NamedTuple):
    results: dict[str, Floats]
    status: np.ndarray
    findings: Findings
    saved: Saved | None
    fit: Fit | None


@dataclass(frozen=True)
class Fitter:
    """Fits one group. It is plain data, so that another process can be given it."""

    method: str
    options: dict[str, Any]
    files: Files
    saved_atoms: int  # of the draws to save; 0 saves nothing

    def __call__(self, key: Key, rows: Rows, keep_fit: bool = False) -> Fitted:
        estimator: Callable[..., Fit] = getattr(dpshrink, dpshrink.METHODS[self.method])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", dpshrink.ConvergenceWarning)  # the summary says so
            fit = estimator(**rows.arguments(), **self.options)
        results = results_of(fit, self.files, self.options["seed"])
        saved = fit.to_saved(key, self.saved_atoms) if self.saved_atoms else None
        return Fitted(results, fit.data.status_codes(), examine(fit, results), saved, fit if keep_fit else None)

    def each(self, groups: dict[Key, Rows], fits_to_keep: int) -> Iterator[Fitted]:
        """The first groups are fitted here, which also compiles what the others need."""
        keys = list(groups)
        here = len(keys) if len(keys) < _GROUPS_FOR_PROCESSES or thread_count() == 1 else max(fits_to_keep, 2)
        for count, key in enumerate(keys[:here]):
            _log.info("fitting %s", f"group {count + 1:,} of {len(keys):,}" if key else "the prior")
            yield self(key, groups[key], count < fits_to_keep)
        if here < len(keys):
            with ProcessPoolExecutor(thread_count(), get_context("spawn"), set_thread_count, (1,)) as pool:
                for count, fitted in enumerate(
                    pool.map(self, keys[here:], map(groups.get, keys[here:]), chunksize=16), here
                ):
                    _log.info("fitting group %s of %s", f"{count + 1:,}", f"{len(keys):,}")
                    yield fitted
