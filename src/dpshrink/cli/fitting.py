"""The work of `dpshrink fit`: read a table, shrink each group, and write it back."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dpshrink.cli import side_tables, summary
from dpshrink.cli.groups import Fitted, Fitter, selection_of_table
from dpshrink.cli.results import Results, check_paths
from dpshrink.columns.covariates import Key
from dpshrink.columns.misuse import refuse_narrow
from dpshrink.columns.observations import Observed, observe
from dpshrink.options.declared import Added, Columns, Estimator, Extras, Reading
from dpshrink.posterior.fit import LEAST_SAVED_ROWS, SAVED_ATOMS
from dpshrink.posterior.saving import write_fits
from dpshrink.tables.numbers import Numbers
from dpshrink.tables.table import TableError, as_text, listing
from dpshrink.tables.write import write_table

_PLOTTED_GROUPS = 8
_LABEL_COLUMNS, _LABEL_ROWS = 6, 1000  # where the units' names are looked for


def fit_table(
    source: Path, output: Path, given: Columns, reading: Reading, estimator: Estimator, added: Added, extras: Extras
) -> list[str]:
    """Do the whole command, and return the lines of its summary."""
    check_paths([source], [output, extras.groups, extras.effects], [extras.save, extras.plot])
    if extras.plot:
        from dpshrink.plots.style import check_name

        check_name(extras.plot)
    observed = observe(source, given, reading)
    table, columns, groups = observed.table, observed.columns, _groups_to_fit(observed, extras)
    label = _label_column(observed, extras.label) if extras.plot else None
    results = Results(observed, added, output)

    saved_atoms = max(SAVED_ATOMS // len(groups), 1) if extras.save else 0
    fitter = Fitter(
        estimator,
        columns,
        results.added,
        saved_atoms,
        extras.effects is not None,
        selection_of_table(observed, estimator),
    )
    parts = {key: observed.rows.take(at) for key, at in groups.items()}
    fits: dict[Key, Fitted] = {}
    for key, fitted in zip(groups, fitter.each(parts, _PLOTTED_GROUPS if extras.plot else 0), strict=True):
        results.fill(groups[key], fitted.results, fitted.status)
        fits[key] = fitted._replace(results={})
    findings = {key: fitted.findings for key, fitted in fits.items()}

    categories = {name: own for name, own in observed.rows.covariates.items() if own.dtype == "category"}
    lines = observed.choices + summary.describe(estimator.method, results.counts(), findings, columns, added.level)
    lines += [
        f"The covariate {name} is read as {len(own.categories):,} categories." for name, own in categories.items()
    ]
    lines += observed.remarks + results.write()
    if extras.save:
        lines.append(_save(fits, replace(columns, category=list(categories)), extras.save))
    if extras.groups:
        write_table(side_tables.of_groups(findings, columns.by, table), extras.groups)
        lines.append(f"Wrote {extras.groups}.")
    if extras.effects:
        effects = {key: fitted.effects for key, fitted in fits.items()}
        write_table(side_tables.of_effects(effects, observed), extras.effects)
        lines.append(f"Wrote {extras.effects}.")
    if extras.plot:
        lines.append(_plot(fits, label, groups, columns.by, extras.plot))
    return lines


def _groups_to_fit(observed: Observed, extras: Extras) -> dict[Key, np.ndarray | slice]:
    """Those with a usable row. Refuse a table that no prior should be learned from."""
    data, columns = observed.data, observed.columns
    groups = {key: at for key, at in observed.groups.items() if data.used[at].any()}
    if not groups:
        raise TableError(f"no usable row: none has a finite value in each of {listing(columns.measured)}")
    if columns.estimate is not None and columns.error is None:
        refuse_narrow(data.z)
    if extras.save and all(data.used[at].sum() < LEAST_SAVED_ROWS for at in groups.values()):
        raise TableError(f"a fit to fewer than {LEAST_SAVED_ROWS} rows would give them away, so leave out --save")
    return groups


def _save(fits: dict[Key, Fitted], columns: Columns, path: Path) -> str:
    write_fits(path, saved := [fitted.saved for fitted in fits.values() if fitted.saved], columns.given())
    if small := len(fits) - len(saved):
        return (
            f"Wrote {path}, without {small:,} groups of fewer than {LEAST_SAVED_ROWS} rows, which it would give away."
        )
    return f"Wrote {path}."


class _Names:
    """The names of a group's rows, looked up only for the few that a plot shows."""

    def __init__(self, column: Any, rows: np.ndarray | slice) -> None:
        self._column, self._rows = column, np.arange(len(column))[rows]

    def __getitem__(self, unit: int) -> str:
        return str(self._column[self._rows[unit]].as_py())


def _label_column(observed: Observed, given: str | None) -> Any:
    """By default, the column of text whose cells differ most."""
    table = observed.table
    if given is not None:
        return as_text(table.columns[table.find(given)])
    taken, numbers = {table.find(name) for name in observed.columns.wanted}, Numbers(table, table.decimal)
    texts = [
        as_text(column)
        for at, column in enumerate(table.columns[:_LABEL_COLUMNS])
        if at not in taken and numbers.holds_text(column[:_LABEL_ROWS])
    ]
    return max(texts, key=lambda text: len(text[:_LABEL_ROWS].unique()), default=None)


def _plot(fits: dict[Key, Fitted], label: Any, groups: dict[Key, np.ndarray | slice], by: list[str], path: Path) -> str:
    from dpshrink.plots import overview
    from dpshrink.plots.style import save

    kept = {key: fitted.fit for key, fitted in fits.items() if fitted.fit}
    names: dict[Key, Any] = {key: None if label is None else _Names(label, groups[key]) for key in kept}
    if not by:
        save(overview(kept[()], names[()]), path)
    else:
        titles = {summary.group_name(by, key): key for key in kept}
        save(
            overview(
                {title: kept[key] for title, key in titles.items()},
                {title: names[key] for title, key in titles.items()},
            ),
            path,
        )
    return f"Wrote {path}{f', for the first {len(kept)} groups' if len(kept) < len(fits) else ''}."
