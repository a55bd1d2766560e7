"""The work of `dpshrink apply`: match a table's rows to a saved fit, shrink them, and write them back."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from dpshrink.cli import summary
from dpshrink.cli.results import Results, check_paths, results_of
from dpshrink.columns.covariates import recoded
from dpshrink.columns.observations import Rows, observe
from dpshrink.columns.spelling import Spelling
from dpshrink.options.declared import Added, Columns, Reading
from dpshrink.posterior.fit import Fit
from dpshrink.posterior.saving import Saved, SavedJoint, read_fits
from dpshrink.tables.table import TableError, listing


def apply_to_table(path: Path, source: Path, output: Path, given: Columns, reading: Reading, added: Added) -> list[str]:
    saved, saved_options = read_fits(path)
    check_paths([source, path], [output], [])
    if isinstance(saved[0], SavedJoint):
        from dpshrink.cli.joint import apply_to_long_table  # it needs pandas, which is slow to import

        return apply_to_long_table(saved[0], source, output, given.over(Columns.of(saved_options)), reading, added)
    if given.outcome is not None:
        raise TableError(f"{path} is a fit of one outcome, so leave out --unit and --outcome")
    fits, then, levels = {one.group: one for one in saved}, Columns.of(saved_options), _fitted_levels(saved)
    if sorted(given.by) == sorted(then.by):
        given = replace(given, by=[])  # the groups' labels are in the saved order
    observed = observe(source, given.over(then), reading, {name: bool(own) for name, own in levels.items()})
    by, rows = observed.columns.by, observed.rows
    if len(by) != len(saved[0].group):
        raise TableError(f"the saved fit has groups by {len(saved[0].group)} columns, but --by names {len(by)}")
    remarks = observed.remarks + _match_levels(rows, levels)
    spellings = [Spelling(labels) for labels in zip(*fits, strict=True)]
    groups = [
        (tuple(spell(label) for spell, label in zip(spellings, key, strict=True)), at)
        for key, at in observed.groups.items()
    ]
    if groups and not any(key in fits for key, _ in groups):
        found, known = (summary.group_name(by, key) for key in (groups[0][0], saved[0].group))
        raise TableError(f"the saved fit has none of these groups, such as {found}; one of its own is {known}")
    results = Results(observed, added, output)
    for key, at in groups:
        if key in fits:
            with summary.naming_group(by, key):
                fit = Fit.from_saved(fits[key]).predict(**rows.take(at).arguments())
            results.fill(at, results_of(fit, results.added), fit.data.status_codes())
    counts, signed = results.counts(), int(np.sum(results.columns["svalue"] <= summary.RATE))
    lines = [f"Applied {saved[0].method} to {counts['ok']:,} of {len(observed.table):,} rows."]
    lines += [*summary.special_rows(counts), summary.confident(signed)]
    return [*observed.choices, *lines, *remarks, *results.write()]


def _fitted_levels(saved: list[Saved]) -> dict[str, set[str]]:
    """The levels of each covariate that the fits follow. A quantity has none."""
    levels: dict[str, set[str]] = {}
    for one in saved:
        for feature in one.learned.trend.terms if one.learned.trend else ():
            levels.setdefault(feature.name, set()).update(feature.levels)
    return levels


def _match_levels(rows: Rows, fitted: dict[str, set[str]]) -> list[str]:
    """Respell the categories in `rows` as they were fitted, and return remarks on those that were not."""
    remarks = []
    for name, values in rows.covariates.items():
        if fitted.get(name):
            rows.covariates[name] = recoded(values, levels := list(map(Spelling(fitted[name]), values.categories)))
            if new := [level for level in levels if level not in fitted[name]]:
                remarks.append(f"{len(new):,} levels of {name} have no fitted effect, such as {listing(new[:3])}.")
    return remarks
