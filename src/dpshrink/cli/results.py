"""The columns that are added to a table."""

import logging
import os
from pathlib import Path

import numpy as np
import pyarrow as pa

from dpshrink.cli.table_arguments import Files
from dpshrink.families.data import STATUSES, Data
from dpshrink.numerics.jit import Floats
from dpshrink.posterior.fit import COLUMNS
from dpshrink.tables.table import Table, TableError, matching
from dpshrink.tables.write import check_output, write_table

_log = logging.getLogger(__name__)

ALL_STATUSES = (*STATUSES, "no_prior")


class Results:
    """They start as those of rows without a prior: empty, but for the exact rows."""

    def __init__(self, data: Data, files: Files) -> None:
        self._files, self._size = files, len(data)
        self.status = np.where(data.used | data.uninformative, len(STATUSES), data.status_codes()).astype(np.int8)
        names = (*COLUMNS, *(("rank", "rank_lower", "rank_upper") if files.rank else ()))
        self.columns = {name: np.full(len(data), np.nan) for name in names}
        exact = data.rows.estimates()[0][data.exact]
        for name, values in zip(
            COLUMNS, (exact, 0.0, exact, exact, np.abs(exact) <= (files.margin or 0), exact == 0), strict=False
        ):
            self.columns[name][data.exact] = values

    def fill(self, rows: np.ndarray | slice, results: dict[str, Floats], status: np.ndarray) -> None:
        self.status[rows] = status
        for name, values in results.items():
            self.columns[name][rows] = values

    def counts(self) -> dict[str, int]:
        return dict(zip(ALL_STATUSES, np.bincount(self.status, minlength=len(ALL_STATUSES)).tolist(), strict=True))

    def write(self, table: Table, ratio: bool) -> list[str]:
        """Write the table with the results. A name that it has already gets a number, and a line in the summary."""
        if ratio:
            for name in ("post_mean", "post_lower", "post_upper"):
                self.columns[name] = np.exp(self.columns[name].clip(None, 700))
            self.columns["post_sd"] *= self.columns["post_mean"]
        arrays = {name: pa.array(values, mask=np.isnan(values)) for name, values in self.columns.items()}
        arrays |= {name: values.cast(pa.int64()) for name, values in arrays.items() if name.startswith("rank")}
        lines = []
        for name, column in (arrays | {"status": pa.array(ALL_STATUSES).take(self.status)}).items():
            free, number = name, 1
            while matching(table.names, free):
                number += 1
                free = f"{name}_{number}"
            if free != name:
                lines.append(f"The table has a column {name} already, so the new one is {free}.")
            table.names.append(free)
            table.columns.append(pa.chunked_array([column]))
        _log.info("writing %s", self._files.output)
        write_table(table, self._files.output)
        return [*lines, f"Wrote {self._files.output}."]


def check_paths(inputs: list[Path], tables: list[Path | None], others: list[Path | None]) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    outputs = [path for path in (*tables, *others) if path is not None]
    for path in outputs:
        if path in tables:
            check_output(path)
        if any(path.exists() and source.exists() and path.samefile(source) for source in inputs):
            raise TableError(f"{path} is the input table or the saved fit; choose another name for the output")
        if path.is_dir():
            raise TableError(f"{path} is a folder; name a file")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise TableError(f"{path} cannot be written: {folder} is not a folder that you may write in")
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise TableError("two outputs have the same name")
