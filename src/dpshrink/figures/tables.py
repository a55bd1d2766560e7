"""The tables of the studies."""

import pandas as pd

from dpshrink.figures.text_table import TextTable, with_error
from dpshrink.study.summaries import Results

# Tables 1 and 2 of Ignatiadis and Kankanala (2026), at n = 1,000.
_PAPER_CELLS = [(1000, nonzero, signal) for nonzero in (5, 50, 500) for signal in (3, 4, 5, 7)]
_PAPER = {
    "loss": {
        "bnp": "41 33 15 3 152 103 47 6 449 278 121 12",
        "npmle": "36 28 18 7 156 107 52 11 455 287 125 22",
        "oracle": "26 21 11 1 147 99 44 4 445 274 118 9",
    },
    "cpu_seconds": {
        "bnp": "5.013 5.378 5.539 5.853 5.778 6.532 8.558 11.541 8.320 12.623 9.473 8.951",
        "npmle": "1.029 1.008 0.925 0.864 1.111 0.936 0.889 0.771 1.137 1.001 0.927 0.911",
        "oracle": " ".join(["0.000"] * 12),
    },
}


def beside_paper(results: Results, measures: dict[str, str]) -> TextTable:
    """The paper's layout: a column for each cell, and for each of `measures` (column: title) a row for each method."""
    results.require(*measures)
    summary, axes = results.summary, results.axes
    cells = summary[axes].drop_duplicates()
    shown = results.varying_axes
    header = [["", axis, *map(str, cells[axis])] for axis in shown]
    keys = list(cells.reindex(columns=["n", "nonzero", "signal"]).itertuples(index=False, name=None))
    rows = []
    for measure, title in measures.items():
        for method, label in results.labels.items():
            own = cells.merge(summary[summary["method"] == method], how="left")
            if not (own[measure] == 0).all():  # the oracle has no regret to show
                values, _, errors = zip(*(text.partition(" ") for text in _formatted(own, measure)), strict=True)
                rows += [[title, label, *values], ["", "", *errors]]  # errors go below, or twelve columns would not fit
                title = ""
            if method in _PAPER.get(measure, {}):
                published = dict(zip(_PAPER_CELLS, _PAPER[measure][method].split(), strict=True))
                rows.append(["", "in the paper", *(published.get(key, "") for key in keys)])
    return TextTable(header, rows, stubs=2)


def by_method(
    results: Results, measure: str = "regret", total_of_first: int = 0, titles: dict[str, str] | None = None
) -> TextTable:
    """A row for each cell and a column for each method, with a sum under the first cells if asked."""
    results.require(measure)
    summary, shown = results.summary, results.varying_axes
    cells = summary[results.axes].drop_duplicates()
    columns = []
    for method in results.labels:
        own = cells.merge(summary[summary["method"] == method], how="left")
        column, first = _formatted(own, measure), own[:total_of_first]
        if total_of_first:
            total = with_error(first[measure].sum(skipna=False), (first[f"{measure}_se"] ** 2).sum() ** 0.5)
            column.insert(total_of_first, total)
        columns.append(column)
    stubs = [[str(value) for value in cell] for cell in cells[shown].astype(object).itertuples(index=False)]
    if total_of_first:
        stubs.insert(total_of_first, ["sum of the above", *[""] * (len(shown) - 1)])
    rows = [[*stub, *values] for stub, values in zip(stubs, zip(*columns, strict=True), strict=True)]
    return TextTable(
        [[*shown, *((titles or {}).get(name, label) for name, label in results.labels.items())]], rows, stubs=len(shown)
    )


def by_measure(results: Results, measures: dict[str, str], stubs: str = "label") -> TextTable:
    """A row for each cell and method, and a column for each of `measures` (column: title)."""
    results.require(*measures)
    summary, shown = results.summary, results.varying_axes
    names = summary["method"].map(results.labels) if stubs == "label" else summary["method"]
    columns = [[str(value) for value in summary[axis]] for axis in shown] + [list(names)]
    columns += [_formatted(summary, measure) for measure in measures]
    return TextTable(
        [[*shown, "method", *measures.values()]], [list(row) for row in zip(*columns, strict=True)], len(shown) + 1
    )


def _formatted(rows: pd.DataFrame, measure: str) -> list[str]:
    pairs = rows.reindex(columns=[measure, f"{measure}_se"])
    return [with_error(value, error) for value, error in pairs.itertuples(index=False)]
