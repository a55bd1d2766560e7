"""A long table, with a row for each unit and outcome; and a file with the correlation of their noise."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dpshrink.columns.covariates import labels_of
from dpshrink.columns.observations import Observed, observe
from dpshrink.columns.spelling import Spelling
from dpshrink.families.normal import KNOWN_DF
from dpshrink.joint.grid import check_outcomes
from dpshrink.numerics.jit import Ints
from dpshrink.options.declared import Columns, Reading
from dpshrink.tables.numbers import Numbers
from dpshrink.tables.read import read_table
from dpshrink.tables.table import Header, Table, TableError, listing


class LongTable(NamedTuple):
    observed: Observed
    z: pd.DataFrame  # units × outcomes, as is the se
    se: pd.DataFrame
    cells: tuple[Ints, Ints]  # the unit and the outcome of each row


def observe_long(path: Path, given: Columns, reading: Reading, fitted: list[Any] | None = None) -> LongTable:
    """For a saved fit, `fitted` lists its outcomes."""
    if given.unit is None or given.outcome is None:
        raise TableError("this fit has several outcomes, so give --unit and --outcome")
    if given.by:
        raise TableError("--by does not go with --outcome; fit each group's table on its own")
    observed = observe(path, replace(given, by=[given.outcome]), reading, None if fitted is None else {})
    table, vectors = observed.table, observed.rows.vectors
    if (np.asarray(vectors.get("df", np.inf)) < KNOWN_DF).any():
        raise TableError(
            "these se have few degrees of freedom, but --outcome takes them as known; --df inf allows that"
        )
    (units, unit_names), (outcomes, names) = _labels(table, given.unit), _labels(table, given.outcome)
    if fitted is not None:
        known = list(map(str, fitted))
        names = list(map(Spelling(known), names))
        if new := [name for name in names if name not in known]:
            raise TableError(f"the saved fit has no outcome {new[0]!r}; its own are {listing(known)}")
        outcomes, names = np.array([known.index(name) for name in names], int)[outcomes], fitted
    check_outcomes(len(names))
    if alike := [name for name in map(str, names) if [str(own).casefold() for own in names].count(name.casefold()) > 1]:
        raise TableError(f"the outcomes {listing(alike)} differ only in letter case; spell each in one way")
    if (repeated := pd.Index(units * len(names) + outcomes).duplicated()).any():
        row = int(repeated.argmax())
        raise TableError(
            f"{table.place(row, table.find(given.unit))} repeats the unit {unit_names[units[row]]!r} with the outcome "
            f"{names[outcomes[row]]!r}; each pair may have one row"
        )
    z, se = np.full((2, len(unit_names), len(names)), np.nan)
    z[units, outcomes], se[units, outcomes] = observed.data.rows.estimates()
    return LongTable(observed, pd.DataFrame(z, columns=names), pd.DataFrame(se, columns=names), (units, outcomes))


def read_correlation(path: Path, outcomes: list[str]) -> pd.DataFrame:
    """The columns are named as the outcomes. The rows are named by one more column, the first, or are in that order."""
    table = read_table(path, Header(outcomes))
    has_names = len(table.names) == len(table) + 1
    if not has_names and len(table.names) != len(table):
        raise TableError(f"{path} is no square matrix: it has {len(table)} rows under {listing(table.names)}")
    numbers, positions, spell = Numbers(table, None), list(range(has_names, len(table.names))), Spelling(outcomes)
    numbers.find_decimal_mark(positions)
    columns = [spell(table.names[at].strip()) for at in positions]
    codes, labels = labels_of(table, 0)
    rows = [spell(labels[code]) for code in codes] if has_names else columns
    return pd.DataFrame(np.transpose([numbers.read(at) for at in positions]), rows, columns)


def _labels(table: Table, column: str) -> tuple[Ints, list[str]]:
    codes, labels = labels_of(table, at := table.find(column))
    if "" in labels:
        row = int((codes == labels.index("")).argmax())
        raise TableError(f"{table.place(row, at)} is empty, but each row needs a unit and an outcome")
    return codes, labels
