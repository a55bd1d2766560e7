"""The work of `dpshrink apply`: match a table's rows to a saved fit, shrink them, and write them back."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dpshrink.cli import summary
from dpshrink.cli.groups import results_of, split
from dpshrink.cli.observations import Rows, read_rows
from dpshrink.cli.results import Results, check_paths
from dpshrink.cli.table_arguments import Columns, Files
from dpshrink.families.data import refuse_wald_zeros
from dpshrink.posterior.fit import Fit
from dpshrink.posterior.saving import Saved
from dpshrink.priors.features import Categories, Feature, level_name
from dpshrink.tables.read import read_table
from dpshrink.tables.table import TableError, listing
from dpshrink.tables.write import adapt


def apply_to_table(path: Path, saved: list[Saved], columns: Columns, files: Files) -> list[str]:
    check_paths([files.table, path], [files.output], [])
    fits = {one.group: one for one in saved}
    if len(columns.by) != len(saved[0].group):
        raise TableError(f"the saved fit has groups by {len(saved[0].group)} columns, but --by names {len(columns.by)}")
    table = read_table(files.table, columns.wanted, files.encoding, files.sheet)
    features = [feature for one in saved if one.learned.trend for feature in one.learned.trend.features]
    numeric = {feature.name for feature in features if feature.points.size}
    rows, data, numbers, remarks = read_rows(table, columns, files.decimal, set(columns.covariate) - numeric)
    refuse_wald_zeros(data, "--count and --trials or --exposure")
    remarks += _match_levels(rows, features)
    spellings = [_Spelling(labels) for labels in zip(*fits, strict=True)]
    groups = [
        (tuple(spell(label) for spell, label in zip(spellings, key, strict=True)), at)
        for key, at in split(table, columns.by).items()
    ]
    if groups and not any(key in fits for key, _ in groups):
        found, known = (summary.group_name(columns.by, key) for key in (groups[0][0], saved[0].group))
        raise TableError(f"the saved fit has none of these groups, such as {found}; one of its own is {known}")
    adapt(table, files.output, numbers)
    results = Results(data, files)
    for key, at in groups:
        if key in fits:
            fit = Fit.from_saved(fits[key]).predict(**rows.take(at).arguments())
            results.fill(at, results_of(fit, files), fit.data.status_codes())
    counts, signed = results.counts(), int(np.sum(results.columns["svalue"] <= summary.RATE))
    lines = [f"Applied {saved[0].method} to {counts['ok']:,} of {len(table):,} rows.", *summary.special_rows(counts)]
    return [*lines, summary.confident(signed), *remarks, *results.write(table, columns.ratio)]


class _Spelling:
    """Gives a label as it was fitted. On its way through other programs, 01 becomes 1 or 1.0, and case may change."""

    def __init__(self, fitted: Iterable[str]) -> None:
        self._fitted = set(fitted)
        counts = Counter(map(self._plain, self._fitted))
        self._by_plain = {plain: label for label in self._fitted if counts[plain := self._plain(label)] == 1}

    def __call__(self, label: str) -> str:
        return label if label in self._fitted else self._by_plain.get(self._plain(label), label)

    @staticmethod
    def _plain(label: str) -> str:
        is_number = len(label) < 16 and label.replace(".", "", 1).isdecimal()
        return level_name(float(label)) if is_number else label.casefold()


def _match_levels(rows: Rows, features: list[Feature]) -> list[str]:
    """Respell the categories in `rows` as they were fitted, and return remarks on those that were not."""
    remarks = []
    for name, values in rows.covariates.items():
        fitted = {level for feature in features if feature.name == name for level in feature.levels}
        if fitted and isinstance(values, Categories):
            rows.covariates[name] = Categories(values.codes, levels := tuple(map(_Spelling(fitted), values.levels)))
            if new := [level for level in levels if level not in fitted]:
                remarks.append(f"{len(new):,} levels of {name} have no fitted effect, such as {listing(new[:3])}.")
    return remarks
