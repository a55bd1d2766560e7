"""Read a table as the arguments of an estimator."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import dpshrink
from dpshrink.columns import content, misuse, recognise
from dpshrink.columns.covariates import Key, read_covariate, split
from dpshrink.columns.source import Source
from dpshrink.columns.standard_errors import estimates_and_errors
from dpshrink.families.data import Data, check_data, refuse_wald_zeros
from dpshrink.numerics.checks import InputError
from dpshrink.numerics.jit import Floats
from dpshrink.options.declared import Columns, Reading
from dpshrink.options.layouts import LAYOUTS, TERM_COLUMN
from dpshrink.tables.numbers import Numbers
from dpshrink.tables.read import read_table
from dpshrink.tables.table import Table, TableError, listing


@dataclass(frozen=True)
class Rows:
    """The arguments of an estimator, for some rows of a table."""

    vectors: dict[str, Floats]  # z and perhaps se and df; or counts and perhaps exposure; or successes and trials
    covariates: dict[str, Any]
    reference: float | None

    def __len__(self) -> int:
        return len(next(iter(self.vectors.values())))

    def take(self, rows: np.ndarray | slice) -> "Rows":
        vectors, covariates = (
            {name: own[rows] for name, own in part.items()} for part in (self.vectors, self.covariates)
        )
        return replace(self, vectors=vectors, covariates=covariates)

    def arguments(self, least: int = 0) -> dict[str, Any]:
        if "z" in self.vectors:
            return self.vectors | {"covariates": self.covariates}
        family = dpshrink.Poisson if "counts" in self.vectors else dpshrink.Binomial
        return {"z": family(**self.vectors, reference=self.reference, least=least), "covariates": self.covariates}


class Observed(NamedTuple):
    """A table, and what was made of it."""

    table: Table
    columns: Columns  # the options that were given, with those that were chosen
    rows: Rows
    data: Data  # the rows, checked
    groups: dict[Key, np.ndarray | slice]
    parsed: dict[int, Floats]  # the columns that were read as numbers, by position
    choices: list[str]  # lines for the summary, as are the remarks
    remarks: list[str]


def observe(path: Path, given: Columns, reading: Reading, fitted: Mapping[str, bool] | None = None) -> Observed:
    """For a saved fit, `fitted` says of each covariate that it follows whether that is a category."""
    given.check()
    table = read_table(path, recognise.header_of(given, reading.layout), reading.encoding, reading.sheet)
    numbers = Numbers(table, reading.decimal, given.missing)
    is_settled = fitted is not None and (given.estimate is not None or given.count is not None)
    columns, choices, remarks = _choose(numbers, given, reading.layout, is_settled)

    source, (groups, group) = Source(numbers), split(table, columns.by)
    if columns.by != given.by:  # the layout has added its column of terms
        if others := sorted({key[-1] for key in groups if not recognise.is_variant_term(key[-1])}):
            choices.append(f"The terms {listing(others)} are not the variants' own effects, so they are not fitted.")
        groups = {key: at for key, at in groups.items() if key[-1] not in others}
    kinds = dict.fromkeys(columns.category if fitted is None else columns.covariates, True) | dict(fitted or {})
    with _naming_cells(table, columns):
        vectors, on_errors = (
            (_counts(source, columns), []) if columns.count else estimates_and_errors(source, columns, group)
        )
        covariates = {name: read_covariate(numbers, name, kinds.get(name)) for name in columns.covariates}
        rows = Rows(vectors, covariates, columns.reference)
        data = check_data(**rows.arguments(), for_fitting=False)
    refuse_wald_zeros(data, "--count and --trials or --exposure")
    misuse.refuse_totals(table, data.used, [table.find(name) for name in columns.measured + columns.by + columns.trust])
    parsed = {at: values for at, values in source.parsed.items() if at not in source.too_small}
    return Observed(table, columns, rows, data, groups, parsed, choices, remarks + on_errors)


def _choose(
    numbers: Numbers, given: Columns, named: str | None, is_settled: bool
) -> tuple[Columns, list[str], list[str]]:
    """Complete the options by the table's layout and content. Return them, what was chosen, and remarks.

    Options that a saved fit has settled are only checked.
    """
    table = numbers.table
    remarks: list[str] = []
    layout, its_reading = recognise.find_layout(numbers, given, named) or (None, Columns())
    columns = given if is_settled else given.over(its_reading)
    if columns.estimate is None and columns.count is None:
        tools = ", ".join(dict.fromkeys(own.tool for own in LAYOUTS.values()))
        raise TableError(
            f"give either --estimate or --count, since this is not a table of {tools}. "
            f"Its columns are {listing(table.names)}"
        )
    if is_settled and columns.df_from is not None and not table.has(columns.df_from):
        raise TableError(
            f"the degrees of freedom are to come from the p-values in {columns.df_from!r}, which this table lacks. "
            "Name another column with --df-from, or give --df"
        )
    misuse.check_roles(table, given)
    numbers.find_decimal_mark([table.find(name) for name in columns.measured + columns.covariate])
    if columns.estimate is not None:
        numbers.check_same_units(
            [table.find(name) for name in (columns.estimate, columns.se, *(columns.ci or ())) if name]
        )
        sample = Source(numbers, sample=True)
        if layout is not None:
            content.check_layout(sample, replace(its_reading, trust=given.trust), layout)
            columns = given if is_settled else recognise.merge(given, its_reading, sample, layout.tool)
        columns = content.judge(sample, columns)
        if not is_settled:
            columns, remarks = content.with_noise(sample, columns)
        if columns.error is None:
            remarks.append("There is no column of errors, so every se is taken to be 1.")
    if terms := recognise.mixed_terms(table, columns):
        if layout is None or is_settled:
            raise TableError(
                f"the column {TERM_COLUMN!r} mixes the terms {listing(terms)}: keep one, or give --by {TERM_COLUMN}"
            )
        columns = replace(columns, by=[*columns.by, TERM_COLUMN])
    columns.check()
    misuse.check_roles(table, columns)
    choices = [f"Read the sheet {table.sheet!r}."] if table.sheet else []
    return columns, choices + recognise.describe_choice(layout and layout.tool, given, columns), remarks


def _counts(source: Source, columns: Columns) -> dict[str, Floats]:
    return {argument: source[name] for argument, name in _count_columns(columns).items() if name is not None}


def _count_columns(columns: Columns) -> dict[str, str | None]:
    """The column behind each argument of the family."""
    if columns.trials is not None:
        return {"successes": columns.count, "trials": columns.trials}
    return {"counts": columns.count, "exposure": columns.exposure}


@contextmanager
def _naming_cells(table: Table, columns: Columns) -> Iterator[None]:
    """Turn an error about an argument's position into one about a cell."""
    try:
        yield
    except InputError as error:
        names = {"z": columns.estimate, "se": next(iter(columns.error_columns), None), "df": columns.df}
        column = table.find((names | _count_columns(columns)).get(error.argument) or error.argument)
        raise TableError(f"{table.place(error.position, column)} {error.problem}") from None
