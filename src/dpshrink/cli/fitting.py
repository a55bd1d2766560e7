"""The work of `dpshrink fit`: read a table, shrink each group, and write it back."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dpshrink.cli import misuse, summary
from dpshrink.cli.groups import Fitter, Key, split
from dpshrink.cli.observations import read_rows
from dpshrink.cli.results import Results, check_paths
from dpshrink.cli.table_arguments import Columns, Files
from dpshrink.families.data import refuse_wald_zeros
from dpshrink.posterior.fit import SAVED_ATOMS, Fit
from dpshrink.posterior.saving import write_fits
from dpshrink.tables.numbers import try_numbers
from dpshrink.tables.read import read_table
from dpshrink.tables.table import Table, TableError, as_text
from dpshrink.tables.write import adapt, write_table

_PLOTTED_GROUPS = 8


class Extras(NamedTuple):
    save: Path | None
    groups: Path | None
    plot: Path | None
    label: str | None


def fit_table(columns: Columns, files: Files, extras: Extras, options: dict[str, Any]) -> list[str]:
    """Do the whole command, and return the lines of its summary. `options` are the estimator's."""
    method, options = options.pop("method"), {name: value for name, value in options.items() if value is not None}
    if method == "npmle" and "max_work" in options:
        raise TableError("--max-work is for the methods smooth-dp and dp")
    check_paths([files.table], [files.output, extras.groups], [extras.save, extras.plot])
    if extras.plot:
        from dpshrink.plots.style import check_name

        check_name(extras.plot)
    table = read_table(files.table, columns.wanted, files.encoding, files.sheet)
    rows, data, numbers, remarks = read_rows(table, columns, files.decimal)
    if not data.used.any():
        raise TableError(f"no usable row: none has a finite value in each of {', '.join(map(repr, columns.measured))}")
    refuse_wald_zeros(data, "--count and --trials or --exposure")
    remarks += misuse.check_categories(rows.covariates) + misuse.unused_columns(table, columns)
    label = _label_column(table, columns, extras.label) if extras.plot else None
    groups = {key: at for key, at in split(table, columns.by).items() if data.used[at].any()}
    misuse.check_estimates(data, columns, groups.values())
    adapt(table, files.output, numbers)

    fitter = Fitter(method, options, files, max(SAVED_ATOMS // len(groups), 1) if extras.save else 0)
    parts = {key: rows.take(at) for key, at in groups.items()}
    results, findings, saved = Results(data, files), {}, []
    plotted: dict[Key, Fit] = {}
    for key, fitted in zip(groups, fitter.each(parts, _PLOTTED_GROUPS if extras.plot else 0), strict=True):
        results.fill(groups[key], fitted.results, fitted.status)
        findings[key] = fitted.findings
        saved += [fitted.saved] if fitted.saved else []
        plotted |= {key: fitted.fit} if fitted.fit else {}

    lines = [f"Read the sheet {table.sheet!r}."] if table.sheet else []
    lines += summary.describe(method, results.counts(), findings, columns) + remarks
    lines += results.write(table, columns.ratio)
    if extras.save:
        write_fits(extras.save, saved, asdict(columns))
        lines.append(f"Wrote {extras.save}.")
    if extras.groups:
        write_table(summary.group_table(findings, columns.by, table), extras.groups)
        lines.append(f"Wrote {extras.groups}.")
    if extras.plot:
        _plot(plotted, {key: _Names(label, groups[key]) for key in plotted} if label else {}, columns.by, extras.plot)
        lines.append(
            f"Wrote {extras.plot}{f', for the first {len(plotted)} groups' if len(plotted) < len(groups) else ''}."
        )
    return lines


class _Names:
    """The names of a group's rows, looked up only for the few that a plot shows."""

    def __init__(self, column: Any, rows: np.ndarray | slice) -> None:
        self._column, self._rows = column, np.arange(len(column))[rows]

    def __getitem__(self, unit: int) -> str:
        return str(self._column[self._rows[unit]].as_py())


def _label_column(table: Table, columns: Columns, given: str | None) -> Any:
    if given is not None:
        return as_text(table.columns[table.find(given)])
    taken = {table.find(name) for name in columns.wanted}
    texts = [
        at for at in range(min(len(table.names), 6)) if at not in taken and try_numbers(table, at, strict=False) is None
    ]
    return max((as_text(table.columns[at]) for at in texts), key=lambda text: len(text[:1000].unique()), default=None)


def _plot(fits: dict[Key, Fit], names: dict[Key, Any], by: list[str], path: Path) -> None:
    from dpshrink.plots import overview
    from dpshrink.plots.style import save

    if not by:
        save(overview(fits[()], names.get(())), path)
    else:
        titles = {key: summary.group_name(by, key) for key in fits}
        save(
            overview({titles[key]: fit for key, fit in fits.items()}, {titles[key]: names.get(key) for key in fits}),
            path,
        )
