"""`dpshrink fit` and `dpshrink apply`, for a long table with several outcomes for each unit."""

from pathlib import Path
from typing import Any

import numpy as np

from dpshrink.cli import summary
from dpshrink.cli.results import Results, check_paths
from dpshrink.columns.long_table import LongTable, observe_long, read_correlation
from dpshrink.columns.misuse import refuse_narrow
from dpshrink.joint.fit import JointFit, fit_joint
from dpshrink.options.declared import Added, Columns, Estimator, Extras, Reading
from dpshrink.posterior.saving import SavedJoint, write_fits


def fit_long_table(
    source: Path, output: Path, given: Columns, reading: Reading, estimator: Estimator, added: Added, extras: Extras
) -> list[str]:
    """Do the whole command, and return the lines of its summary."""
    chosen = estimator.correlation
    check_paths([source, chosen] if isinstance(chosen, Path) else [source], [output], [extras.save, extras.plot])
    if extras.plot:
        from dpshrink.plots import style, together

        style.check_name(extras.plot)
    long = observe_long(source, given, reading)
    columns, results = long.observed.columns, _empty_results(long, added, output)
    if columns.error is None:
        refuse_narrow(long.observed.data.z)
    correlation = read_correlation(chosen, list(long.z)) if isinstance(chosen, Path) else chosen
    with summary.naming_group([], ()):
        selection: Any = estimator.selection
        fit = fit_joint(long.z, long.se, correlation=correlation, selection=selection, seed=estimator.seed)
    saved = [fit.to_saved()] if extras.save else []  # it may be refused, so it comes before any file

    notes = [f"Take note: {summary.in_options(note)}." for note in fit.diagnostics["warnings"]]
    if fit.diagnostics["apart"]:
        notes.insert(0, "A joint prior promises no gain here, so each outcome has a prior of its own.")
    if chosen == "estimate":
        pairs = fit.correlation[np.triu_indices(len(fit.outcomes), 1)]
        notes.insert(0, f"The correlations of the noise are estimated at {pairs.min():.2f} to {pairs.max():.2f}.")
    lines = _write("Fitted a joint prior", fit, long, results, notes)
    if extras.save:
        write_fits(extras.save, saved, columns.without("by").given())
    if extras.plot:
        style.save(together(fit), extras.plot)
    return lines + [f"Wrote {path}." for path in (extras.save, extras.plot) if path]


def apply_to_long_table(
    saved: SavedJoint, source: Path, output: Path, given: Columns, reading: Reading, added: Added
) -> list[str]:
    long = observe_long(source, given, reading, saved.outcomes)
    results = _empty_results(long, added, output)
    return _write("Applied a joint prior", JointFit.from_saved(saved).predict(long.z, long.se), long, results, [])


def _empty_results(long: LongTable, added: Added, output: Path) -> Results:
    if added.rank:
        raise ValueError("--rank does not go with --outcome")
    return Results(long.observed, added, output)


def _write(action: str, fit: JointFit, long: LongTable, results: Results, notes: list[str]) -> list[str]:
    added = results.added
    columns = {name: own[long.cells] for name, own in fit.columns(added.level, added.margin, added.threshold).items()}
    results.fill(slice(None), columns, fit.grid.status.T[long.cells])
    counts, is_signed = results.counts(), columns["svalue"] <= summary.RATE
    by_outcome = np.bincount(long.cells[1], is_signed, len(fit.outcomes))
    return [
        *long.observed.choices,
        f"{action} to {counts['ok']:,} of {is_signed.size:,} rows: {len(fit.mean):,} units with "
        f"{len(fit.outcomes)} outcomes.",
        *summary.special_rows(counts),
        summary.confident(int(is_signed.sum())),
        *(f"  {name}: {count:,.0f}" for name, count in zip(fit.outcomes, by_outcome, strict=True)),
        *notes,
        *long.observed.remarks,
        *results.write(),
    ]
