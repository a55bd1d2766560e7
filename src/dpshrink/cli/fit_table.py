"""`dpshrink fit`: read a table, fit each group, and write it back with the results."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpshrink.cli.summary import Findings, describe, examine
from dpshrink.estimators.oracles import bayes_rule
from dpshrink.families.data import STATUSES, Data, check_data
from dpshrink.numerics.checks import InputError
from dpshrink.posterior.fit import COLUMNS, Fit
from dpshrink.priors.mixture import Mixture
from dpshrink.tables.numbers import read_numbers
from dpshrink.tables.read import read_table
from dpshrink.tables.table import Table, TableError, as_text, file_format, matching
from dpshrink.tables.write import adapt, write_table

_log = logging.getLogger(__name__)

MAX_GROUPS = 200_000
_PLOTTED_GROUPS = 8


@dataclass(frozen=True)
class Request:
    """The command's arguments."""

    table: Path
    output: Path
    estimate: str
    se: str | None
    by: str | None
    method: str
    seed: int
    level: float
    margin: float | None
    tolerance: float | None
    max_work: float | None
    plot: Path | None
    decimal: str | None
    encoding: str
    sheet: str | None


def fit_table(request: Request) -> list[str]:
    """Do the whole command, and return the lines of its summary."""
    _check_paths(request)
    estimator = _estimator(request)
    wanted = [name for name in (request.estimate, request.se, request.by) if name is not None]
    table = read_table(request.table, wanted, request.encoding, request.sheet)
    columns = [table.find(name) for name in (request.estimate, request.se) if name is not None]
    data = _read_data(table, columns, request.decimal)
    groups = _split(table, request.by)
    adapt(table, request.output, dict(zip(columns, data.rows.estimates(), strict=False)))

    results = np.full((len(COLUMNS), len(table)), np.nan)
    status = data.status_codes()
    findings: list[Findings] = []
    plotted: dict[str, Fit] = {}
    for count, (name, rows) in enumerate(groups.items(), 1):
        _log.info("fitting %s", f"group {count:,} of {len(groups):,}" if request.by else f"{len(table):,} rows")
        z, se = data.rows.take(rows).estimates()
        if data.used[rows].any():
            fit = estimator(z, se)
            findings.append(examine(name, fit))
            if request.plot and len(plotted) < _PLOTTED_GROUPS:
                plotted[name] = fit
        else:  # exact rows still get their results, which no prior changes
            status[rows] = np.where(data.uninformative[rows], len(STATUSES), status[rows])
            fit = bayes_rule(z, np.where(np.isinf(se), np.nan, se), prior=Mixture(0.0))
        if not request.by:
            _log.info("computing intervals")
        for row, values in enumerate(fit.columns(request.level, request.margin).values()):
            results[row, rows] = values

    statuses = [*STATUSES, "no_prior"]
    lines = [f"Read the sheet {table.sheet!r}."] * bool(table.sheet)
    lines += describe(
        request.method,
        dict(zip(statuses, np.bincount(status).tolist(), strict=False)),
        findings,
        bool(request.by),
        int(np.sum(results[-1] <= 0.05)),
    )
    lines += ["No --se was given, so every se is taken to be 1."] * (request.se is None)
    lines += _append(table, [*(pa.array(row, mask=np.isnan(row)) for row in results), pa.array(statuses).take(status)])
    _log.info("writing %s", request.output)
    write_table(table, request.output)
    lines.append(f"Wrote {request.output}.")
    if request.plot:
        from dpshrink.plots import overview
        from dpshrink.plots.style import save

        save(overview(plotted if request.by else plotted[""]), request.plot)
        lines.append(
            f"Wrote {request.plot}{f', for the first {len(plotted)} groups' if len(plotted) < len(findings) else ''}."
        )
    return lines


def _check_paths(request: Request) -> None:
    file_format(request.output)
    if request.plot:
        from dpshrink.plots.style import FORMATS

        if request.plot.suffix.lower() not in FORMATS:
            raise TableError(f"{request.plot}: a plot's name must end in one of {', '.join(FORMATS)}")
    for path in filter(None, (request.output, request.plot)):
        if path.exists() and request.table.exists() and path.samefile(request.table):
            raise TableError(f"{path} is the input table; choose another name for the output")
        if path.is_dir():
            raise TableError(f"{path} is a folder; name a file")


def _estimator(request: Request) -> Callable[..., Fit]:
    given = {"tolerance": request.tolerance, "max_work": request.max_work}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if request.method == "npmle":
        from dpshrink.estimators.npmle import fit_npmle

        if "max_work" in options:
            raise TableError("--max-work is for the methods smooth-dp and dp")
        return lambda z, se: fit_npmle(z, se, **options)
    from dpshrink.estimators.dp import fit_dp
    from dpshrink.estimators.smooth_dp import fit_smooth_dp

    fit: Callable[..., Fit] = fit_dp if request.method == "dp" else fit_smooth_dp
    return lambda z, se: fit(z, se, seed=request.seed, **options)


def _read_data(table: Table, columns: list[int], decimal: str | None) -> Data:
    if len(set(columns)) < len(columns):
        raise TableError("--estimate and --se name the same column")
    (z, *se), table.decimal = read_numbers(table, columns, decimal)
    try:
        data = check_data(z, se[0] if se else 1.0, for_fitting=False)
    except InputError as error:
        raise TableError(f"{table.place(error.position, columns[error.argument == 'se'])} {error.problem}") from None
    if not data.used.any():
        with_se = f" and a positive, finite se in {table.names[columns[1]]!r}" if se else ""
        raise TableError(f"no usable row: none has an estimate in the column {table.names[columns[0]]!r}{with_se}")
    _refuse_totals(table, data)
    return data


def _refuse_totals(table: Table, data: Data) -> None:
    """A spreadsheet's closing total would pass for a unit, and change every result."""
    row = len(table) - 1
    if not data.used[row]:
        return
    labels = [as_text(column[row:])[0].as_py().strip() for column in table.columns]
    at = next(at for at, label in enumerate(labels) if label)
    if labels[at].rstrip(":").casefold() in ("total", "totals", "grand total", "sum", "average"):
        raise TableError(f"{table.place(row, at)} is {labels[at]!r}: delete this row, or rename it if it is a unit")


def _split(table: Table, by: str | None) -> dict[str, np.ndarray | slice]:
    """The rows of each group, by its name, in the order of first appearance."""
    if by is None:
        return {"": slice(None)}
    column = table.find(by)
    labels = pc.utf8_trim_whitespace(as_text(table.columns[column]))
    names = labels.unique()
    if len(names) > MAX_GROUPS:
        raise TableError(f"--by {by} makes {len(names):,} groups; the limit is {MAX_GROUPS:,}")
    codes = pc.index_in(labels, names).to_numpy()
    parts = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return {f"{table.names[column]} = {name}": rows for name, rows in zip(names.to_pylist(), parts, strict=True)}


def _append(table: Table, columns: list[pa.Array]) -> list[str]:
    """Add the results. A name that the table has already gets a number, and a line in the summary."""
    lines = []
    for name, column in zip((*COLUMNS, "status"), columns, strict=True):
        free, number = name, 1
        while matching(table.names, free):
            number += 1
            free = f"{name}_{number}"
        if free != name:
            lines.append(f"The table has a column {name} already, so the new one is {free}.")
        table.names.append(free)
        table.columns.append(pa.chunked_array([column]))
    return lines
