"""From a table's columns to observations."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

import dpshrink
from dpshrink.cli import misuse
from dpshrink.cli.standard_errors import standard_errors
from dpshrink.cli.table_arguments import Columns
from dpshrink.families.data import Data, check_data
from dpshrink.numerics.checks import InputError, refuse
from dpshrink.numerics.jit import Floats
from dpshrink.priors.features import Categories, Variable, take
from dpshrink.tables.numbers import read_numbers, try_numbers
from dpshrink.tables.table import Table, TableError, as_text


@dataclass(frozen=True)
class Rows:
    """The arguments of an estimator, for some rows of a table."""

    vectors: dict[str, Floats]  # z and perhaps se and df; or counts and perhaps exposure; or successes and trials
    covariates: dict[str, Variable]
    reference: float | None

    def take(self, rows: np.ndarray | slice) -> "Rows":
        vectors, covariates = (
            {name: take(values, rows) for name, values in part.items()} for part in (self.vectors, self.covariates)
        )
        return Rows(vectors, covariates, self.reference)  # type: ignore[arg-type]

    def arguments(self) -> dict[str, Any]:
        if "z" in self.vectors:
            return self.vectors | {"covariates": self.covariates}
        family = dpshrink.Poisson if "counts" in self.vectors else dpshrink.Binomial
        return {"z": family(**self.vectors, reference=self.reference), "covariates": self.covariates}

    def checked(self) -> Data:
        return check_data(**self.arguments(), for_fitting=False)


def read_rows(
    table: Table, columns: Columns, decimal: str | None, text: set[str] | None = None
) -> tuple[Rows, Data, dict[int, Floats], list[str]]:
    """Return the rows, their check, the parsed columns by position, and remarks for the summary.

    Covariates are categories if they are named in `text`, or without that, if they do not hold numbers.
    """
    positions = [table.find(name) for name in columns.measured]
    if len(set(positions)) < len(positions):
        raise TableError("two options name the same column")
    misuse.check_names(table, columns)
    # Counts are whole, so it may be only a covariate that shows the decimal mark.
    others = [table.find(name) for name in columns.covariate if columns.count and name not in (text or ())]
    others = [at for at in others if try_numbers(table, at, strict=False) is not None]
    values, table.decimal = read_numbers(
        table, positions + others, decimal, alike=1 + len(columns.error[1]) * (columns.error[0] in ("se", "ci"))
    )
    values = values[: len(positions)]
    numbers = dict(zip(columns.measured, values, strict=True))
    with _naming_cells(table, columns):
        vectors, remarks = _vectors(columns, numbers)
        covariates = {name: _covariate(table, name, text) for name in columns.covariate}
        rows = Rows(vectors, covariates, columns.reference)
        data = rows.checked()
    misuse.refuse_totals(table, data.used, positions + [table.find(name) for name in columns.by])
    return rows, data, dict(zip(positions, values, strict=True)), remarks


def _vectors(columns: Columns, numbers: dict[str, Floats]) -> tuple[dict[str, Floats], list[str]]:
    if columns.count is not None:
        if columns.trials is not None:
            return {"successes": numbers[columns.count], "trials": numbers[columns.trials]}, []
        exposure = {} if columns.exposure is None else {"exposure": numbers[columns.exposure]}
        return {"counts": numbers[columns.count]} | exposure, []
    z = numbers[columns.estimate or ""]
    if columns.ratio:
        refuse("z", z, z <= 0, "a ratio must be above 0; if these are its logs, leave out --ratio")
        z = np.log(z)
    vectors = {"z": z}
    remarks: list[str] = []
    if columns.df is not None:
        if columns.constant_df is not None and not columns.constant_df > 0:
            raise ValueError(f"--df must be a column or a number above 0, not {columns.df}")
        vectors["df"] = numbers[columns.df] if columns.constant_df is None else np.full(z.size, columns.constant_df)
    if names := columns.error[1]:
        vectors["se"], remarks = standard_errors(columns, z, [numbers[name] for name in names], vectors.get("df"))
    return vectors, remarks


def _covariate(table: Table, name: str, text: set[str] | None) -> Variable:
    at = table.find(name)
    if text is not None and name not in text:
        return read_numbers(table, [at], table.decimal)[0][0]
    if text is None and (numbers := try_numbers(table, at)) is not None:
        return numbers
    return categories(table, at)


def categories(table: Table, at: int) -> Categories:
    labels = pc.utf8_trim_whitespace(as_text(table.columns[at]))
    levels = labels.unique()
    return Categories(pc.index_in(labels, levels).to_numpy().astype(np.int64), tuple(levels.to_pylist()))


@contextmanager
def _naming_cells(table: Table, columns: Columns) -> Iterator[None]:
    """Turn an error about an argument's position into one about a cell."""
    try:
        yield
    except InputError as error:
        counts = {
            "counts": columns.count,
            "successes": columns.count,
            "exposure": columns.exposure,
            "trials": columns.trials,
        }
        names = counts | {"z": columns.estimate, "se": next(iter(columns.error[1]), None), "df": columns.df}
        column = table.find(names.get(error.argument) or error.argument)
        raise TableError(f"{table.place(error.position, column)} {error.problem}") from None
