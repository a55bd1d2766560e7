"""The columns that are added to a table."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from dpshrink.columns.observations import Observed
from dpshrink.families.data import STATUSES
from dpshrink.files import check_writable
from dpshrink.numerics.jit import Floats
from dpshrink.options.declared import Added
from dpshrink.posterior.fit import COLUMNS, Fit
from dpshrink.tables.table import TableError, matching
from dpshrink.tables.write import adapt, check_output, write_table

_log = logging.getLogger(__name__)

ALL_STATUSES = (*STATUSES, "no_prior")
RANKS = ("rank", "rank_lower", "rank_upper")
_LARGEST_LOG = 700.0  # whose exp a float holds


def results_of(fit: Fit, added: Added, seed: int = 0) -> dict[str, Floats]:
    results = fit.columns(added.level, added.margin, added.threshold)
    return results | dict(zip(RANKS, fit.ranks(added.level, seed=seed), strict=True)) if added.rank else results


def as_ratio(logs: Floats) -> Floats:
    return np.exp(np.minimum(logs, _LARGEST_LOG))


class Results:
    """They start as those of rows without a prior: empty, but for the exact rows."""

    def __init__(self, observed: Observed, added: Added, path: Path) -> None:
        self._table, self._ratio, self._path, data = observed.table, observed.columns.ratio, path, observed.data
        if self._ratio and added.threshold is not None:
            if added.threshold <= 0:
                raise ValueError("with --ratio, the --threshold is a ratio, and must be above 0")
            added = replace(added, threshold=np.log(added.threshold))
        self.added = added  # on the scale of the fit
        self.status = np.where(data.used | data.uninformative, len(STATUSES), data.status_codes()).astype(np.int8)
        names = (*COLUMNS, *(() if added.threshold is None else ("prob_above",)), *(RANKS if added.rank else ()))
        self.columns = {name: np.full(len(data), np.nan) for name in names}
        for name, values in _of_exact(data.rows.estimates()[0][data.exact], added).items():
            self.columns[name][data.exact] = values
        adapt(self._table, path, observed.parsed, added=len(names) + 1)

    def fill(self, rows: np.ndarray | slice, results: dict[str, Floats], status: np.ndarray) -> None:
        self.status[rows] = status
        for name, values in results.items():
            self.columns[name][rows] = values

    def counts(self) -> dict[str, int]:
        return dict(zip(ALL_STATUSES, np.bincount(self.status, minlength=len(ALL_STATUSES)).tolist(), strict=True))

    def write(self) -> list[str]:
        """Write the table with the results. A name that it has already gets a number, and a line in the summary."""
        if self._ratio:
            for name in ("post_mean", "post_lower", "post_upper"):
                self.columns[name] = as_ratio(self.columns[name])
            self.columns["post_sd"] *= self.columns["post_mean"]
        arrays = {name: pa.array(values, mask=np.isnan(values)) for name, values in self.columns.items()}
        arrays |= {name: values.cast(pa.int64()) for name, values in arrays.items() if name in RANKS}
        table, lines = self._table, []
        for name, column in (arrays | {"status": pa.array(ALL_STATUSES).take(self.status)}).items():
            free, number = name, 1
            while matching(table.names, free):
                number += 1
                free = f"{name}_{number}"
            if free != name:
                lines.append(f"The table has a column {name} already, so the new one is {free}.")
            table.names.append(free)
            table.columns.append(pa.chunked_array([column]))
        _log.info("writing %s", self._path)
        write_table(table, self._path)
        return [*lines, f"Wrote {self._path}."]


def _of_exact(values: Floats, added: Added) -> dict[str, np.ndarray]:
    """The results of rows whose true value is known."""
    results: dict[str, np.ndarray] = dict.fromkeys(("post_mean", "post_lower", "post_upper"), values)
    results |= {"post_sd": np.zeros(values.size), "lfsr": np.abs(values) <= (added.margin or 0), "lfdr": values == 0}
    return results if added.threshold is None else results | {"prob_above": values > added.threshold}


def check_paths(inputs: list[Path], tables: list[Path | None], others: list[Path | None]) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    outputs = [path for path in (*tables, *others) if path is not None]
    for path in outputs:
        if path in tables:
            check_output(path)
        if any(path.exists() and source.exists() and path.samefile(source) for source in inputs):
            raise TableError(f"{path} is the input table or the saved fit; choose another name for the output")
        check_writable(path)
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise TableError("two outputs have the same name")
