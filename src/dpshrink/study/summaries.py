"""Means, paired differences and their standard errors, and the form in which figures get them."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpshrink.study.planning.plan import variant_name

Measures = list[str] | dict[str, str]  # columns, or each with a title
FAILURE = "failed_with"  # in a study that counts failures, the column of the replicates' errors
ERRORS = ("loss", "regret", "distance")  # the measures whose covariances a summary has


def summarize(replicates: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The mean of every measure, and its Monte Carlo standard error, for each value of the `keys`.

    Failed replicates are counted, and left out of the means.
    """
    if FAILURE in replicates:
        counts = replicates.groupby(keys, sort=False)[FAILURE].agg(replicates="size", failures="count").reset_index()
        return counts.merge(summarize(_successes(replicates), keys).drop(columns="replicates"), how="left", on=keys)
    groups = replicates.drop(columns="replicate").groupby(keys, sort=False)
    count, means = groups.size(), groups.mean(skipna=False)
    errors = groups.std(skipna=False).div(np.sqrt(count), axis=0).add_suffix("_se")
    columns = [name for measure in means for name in (measure, f"{measure}_se")]
    return pd.concat([count.rename("replicates"), means, errors], axis=1)[["replicates", *columns]].reset_index()


def covariances(replicates: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The covariances of the means of the `ERRORS`, from which the standard error of any function of them follows."""
    rows = _successes(replicates)
    centred = rows[list(ERRORS)] - rows.groupby(keys, sort=False)[list(ERRORS)].transform("mean")
    products = {f"{a}_{b}_cov": centred[a] * centred[b] for a, b in itertools.combinations(ERRORS, 2)}
    groups = rows[keys].assign(**products).groupby(keys, sort=False)
    return groups.mean().div((groups.size() - 1).replace(0, np.nan), axis=0).reset_index()


def paired_differences(replicates: pd.DataFrame, axes: list[str]) -> pd.DataFrame:
    """Each `method` minus each other, `versus`, on the replicates that both ran. Shared noise cancels."""
    replicates, data = _successes(replicates), [*axes, "replicate"]
    measures = [column for column in replicates if column not in (*data, "method")]
    parts = []
    for versus, own in replicates.groupby("method", sort=False):
        pairs = replicates[replicates["method"] != versus].merge(own, on=data, suffixes=("", " versus"))
        differences = {measure: pairs[measure] - pairs[f"{measure} versus"] for measure in measures}
        rows = pairs[[*data, "method"]].assign(versus=versus, **differences)
        parts.append(summarize(rows, [*axes, "method", "versus"]))
    return pd.concat(parts, ignore_index=True)


def with_differences(rows: pd.DataFrame, differences: pd.DataFrame, versus: list[str]) -> pd.DataFrame:
    """Rows of cells and methods, with columns such as `loss_minus_npmle` and its `_se` for each of `versus`."""
    keys, rows = list(rows), rows.reset_index(drop=True)
    measures = [column for column in differences if f"{column}_se" in differences]
    for other in versus:
        names = {f"{measure}{end}": f"{measure}_minus_{other}{end}" for measure in measures for end in ("", "_se")}
        pairs = differences[differences["versus"] == other][[*keys, *names]]
        rows = rows.merge(pairs.rename(columns=names), how="left", on=keys)
    return rows


def _successes(replicates: pd.DataFrame) -> pd.DataFrame:
    return replicates[replicates[FAILURE].isna()].drop(columns=FAILURE) if FAILURE in replicates else replicates


@dataclass(frozen=True)
class Results:
    """What a figure or table gets: a study's tidy tables, its grid's axes, and each method's label.

    `options` are the columns that come from the methods' grids, and `words` is the config's key of that name.
    `left_out` has the labels of the methods that could not run. Committed evidence has no `replicates`.
    """

    replicates: pd.DataFrame | None
    summary: pd.DataFrame
    axes: list[str]
    labels: dict[str, str]
    options: list[str] = field(default_factory=list)
    words: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path, **fields: Any) -> "Results":
        options: dict[str, Any] = {"dtype": {"method": str}, "keep_default_na": False, "na_values": [""]}
        rows = folder / "replicates.csv"
        replicates = pd.read_csv(rows, low_memory=False, **options) if rows.exists() else None
        return cls(replicates, pd.read_csv(folder / "summary.csv", **options), **fields)

    @cached_property
    def differences(self) -> pd.DataFrame:
        if self.replicates is None:
            raise ValueError("these paired differences need the study's replicates.csv")
        return paired_differences(self.along().replicates, self.axes)

    @property
    def varying_axes(self) -> list[str]:
        return [axis for axis in self.axes if self.summary[axis].nunique() > 1] or self.axes

    def require(self, *names: str | None) -> None:
        """Check that each name is an axis, an option or a measure."""
        for name in names:
            if name is not None and name not in self.summary:
                known = [column for column in self.summary if not column.endswith(("_se", "_cov"))]
                raise ValueError(f"the study has no {name!r}; it has {', '.join(known)}")

    def select(self, methods: list[str], where: dict[str, list]) -> "Results":
        """Only these methods, if any are named, in the cells that have these values."""
        wanted = where | ({"method": methods} if methods else {})
        if not wanted:
            return self

        def part(table: pd.DataFrame) -> pd.DataFrame:
            return table[table[list(wanted)].isin(wanted).all(axis=1)].reset_index(drop=True)

        summary, replicates = part(self.summary), None if self.replicates is None else part(self.replicates)
        if summary.empty:
            raise ValueError(f"the study has no results with {wanted}")
        labels = {method: label for method, label in self.labels.items() if method in set(summary["method"])}
        return replace(self, replicates=replicates, summary=summary, labels=labels)

    def word(self, name: str) -> str:
        """An axis, an option or a measure, in words."""
        return self.words.get(name, name)

    def titles(self, measures: Measures) -> dict[str, str]:
        self.require(*measures)
        return measures if isinstance(measures, dict) else {measure: self.word(measure) for measure in measures}

    def value(self, axis: str, value: Any) -> str:
        """One value of an axis, in words."""
        value = _whole(value)
        text = f"{value:,}" if type(value) is int else str(value)
        return self.words.get(f"{axis}={value}", self.words.get(text, text))

    def cell(self, pairs: Iterable[tuple[str, Any]]) -> str:
        """Several (axis, value) pairs, in words. A value that is itself a word needs no axis before it."""
        parts = []
        for axis, value in pairs:
            is_word = (isinstance(value, str) and value[0].isalpha()) or str(value) in self.words
            if is_word or f"{axis}={_whole(value)}" in self.words:
                parts.append(self.value(axis, value))
            else:
                parts.append(f"{self.word(axis)} = {self.value(axis, value)}")
        return ", ".join(filter(None, parts))

    def along(self, *shown: str | None) -> "Results":
        """The results with the options that are `shown` as axes, and each value of the others as a method of its own.

        A method without a shown option is repeated at each of its values.
        """
        if not self.options:
            return self
        kept = [option for option in self.options if option in shown]
        folded = [option for option in self.options if option not in shown]
        labels = {}

        def name_of(method: str, *values: Any) -> str:
            point = {option: _whole(value) for option, value in zip(folded, values, strict=True) if pd.notna(value)}
            name = variant_name(method, point)
            if name not in labels:
                labels[name] = ", ".join(filter(None, [self.labels[method], self.cell(point.items())]))
            return name

        def reshape(table: pd.DataFrame) -> pd.DataFrame:
            names = [name_of(*row) for row in table[["method", *folded]].itertuples(index=False)]
            table = table.drop(columns=folded).assign(method=names)
            for option in kept:
                lacking = table[table[option].isna()].drop(columns=option)
                repeated = lacking.merge(table[[option]].dropna().drop_duplicates(), how="cross")
                table = pd.concat([table.dropna(subset=option), repeated], ignore_index=True)
            return table

        summary, replicates = reshape(self.summary), None if self.replicates is None else reshape(self.replicates)
        return replace(self, replicates=replicates, summary=summary, axes=self.axes + kept, labels=labels, options=[])


def _whole(value: Any) -> Any:
    """A value as the config has it: a column with gaps turns 4 into 4.0."""
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value
