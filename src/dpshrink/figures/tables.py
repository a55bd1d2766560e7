"""The tables of the studies."""

import pandas as pd

from dpshrink.figures.text_table import TextTable, with_error
from dpshrink.study.summaries import Measures, Results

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


def compact(
    results: Results, measure: str = "loss", titles: dict[str, str] | None = None, digits: int = 0
) -> TextTable:
    """The paper's own form: a column for each cell, and a row of rounded means for each of `titles` (method: title)."""
    results = results.along()
    results.require(measure)
    rows = []
    for method, title in (titles or results.labels).items():
        means = _in_every_cell(results, method)[measure]
        rows.append([title, *("" if pd.isna(mean) else f"{mean:.{digits}f}".replace("-", "−") for mean in means)])
    return TextTable(_cells_as_header(results), rows)


def beside_paper(results: Results, measures: Measures, ratio: list[str] | None = None) -> TextTable:
    """The paper's layout with standard errors and its own figures: for each of `measures`, a row for each method.

    `ratio` names two of the paper's methods, and adds a row of the first over the second.
    """
    results = results.along()
    cells = _cells(results)
    header = [["", *row] for row in _cells_as_header(results)]
    keys = list(cells.reindex(columns=["n", "nonzero", "signal"]).itertuples(index=False, name=None))
    rows = []
    for measure, title in results.titles(measures).items():
        for method, label in results.labels.items():
            own = _in_every_cell(results, method)
            if not (own[measure] == 0).all():  # the oracle has no regret to show
                values, _, errors = zip(*(text.partition(" ") for text in _formatted(own, measure)), strict=True)
                rows += [[title, label, *values], ["", "", *errors]]  # errors go below, or twelve columns would not fit
                title = ""
            if method in _PAPER.get(measure, {}):
                published = dict(zip(_PAPER_CELLS, _PAPER[measure][method].split(), strict=True))
                rows.append(["", "in the paper", *(published.get(key, "") for key in keys)])
        if ratio:
            ours = [_in_every_cell(results, method)[measure] for method in ratio]
            theirs = [pd.Series(_PAPER[measure][method].split(), _PAPER_CELLS, float) for method in ratio]
            published = {key: f"{value:.1f}" for key, value in (theirs[0] / theirs[1]).items()}
            rows.append(
                ["Ratio", " / ".join(map(results.labels.__getitem__, ratio)), *(ours[0] / ours[1]).map("{:.1f}".format)]
            )
            rows.append(["", "in the paper", *(published.get(key, "") for key in keys)])
    return TextTable(header, rows, stubs=2)


def by_method(
    results: Results, measure: str = "regret", total_of_first: int = 0, titles: dict[str, str] | None = None
) -> TextTable:
    """A row for each cell and a column for each method, with a sum under the first cells if asked."""
    results = results.along()
    results.require(measure)
    shown = results.varying_axes
    columns = []
    for method in results.labels:
        own = _in_every_cell(results, method)
        column, first = _formatted(own, measure), own[:total_of_first]
        if total_of_first:
            total = with_error(first[measure].sum(skipna=False), (first[f"{measure}_se"] ** 2).sum() ** 0.5)
            column.insert(total_of_first, total)
        columns.append(column)
    stubs = _name_rows(results, _cells(results))
    if total_of_first:
        stubs.insert(total_of_first, ["sum of the above", *[""] * (len(shown) - 1)])
    rows = [[*stub, *values] for stub, values in zip(stubs, zip(*columns, strict=True), strict=True)]
    names = [(titles or {}).get(method, label) for method, label in results.labels.items()]
    return TextTable([[*map(results.word, shown), *names]], rows, stubs=len(shown))


def by_measure(results: Results, measures: Measures, stubs: str = "label") -> TextTable:
    """A row for each cell and method, and a column for each of `measures`.

    With `stubs="name"`, methods go by the words for their names, which tells apart those that share a label.
    """
    results = results.along()
    names = results.summary["method"].map(results.labels if stubs == "label" else results.word)
    return _measures_table(results, results.summary, "method", names, measures)


def differences(results: Results, versus: str, measures: Measures | None = None) -> TextTable:
    """Each method minus the method `versus`, paired on the same data: by default in the loss."""
    results = results.along()
    _require_method(results, versus)
    if results.replicates is None:  # committed evidence, whose summary has these differences as columns
        columns = {column: column.replace(f"_minus_{versus}", "") for column in results.summary if "_minus_" in column}
        pairs = results.summary[[*results.axes, "method", *columns]].rename(columns=columns)
        pairs = pairs.dropna(subset="loss")
    else:
        pairs = results.differences[results.differences["versus"] == versus]
    names = pairs["method"].map(lambda method: f"{results.labels[method]} − {results.labels[versus]}")
    return _measures_table(results, pairs, "difference", names, measures or ["loss"])


def _measures_table(
    results: Results, table: pd.DataFrame, title: str, names: pd.Series, measures: Measures
) -> TextTable:
    titles, shown = results.titles(measures), results.varying_axes
    columns = [_formatted(table, measure) for measure in titles]
    rows = [[*cell, *rest] for cell, *rest in zip(_name_rows(results, table), names, *columns, strict=True)]
    return TextTable([[*map(results.word, shown), title, *titles.values()]], rows, len(shown) + 1)


def _require_method(results: Results, method: str) -> None:
    if method not in results.labels:
        raise ValueError(f"the study has no method {method!r}; it has {', '.join(results.labels)}")


def _cells(results: Results) -> pd.DataFrame:
    return results.summary[results.axes].drop_duplicates()


def _in_every_cell(results: Results, method: str) -> pd.DataFrame:
    """A method's summary, with gaps in the cells that it did not run in."""
    _require_method(results, method)
    return _cells(results).merge(results.summary[results.summary["method"] == method], how="left")


def _cells_as_header(results: Results) -> list[list[str]]:
    cells = _cells(results)
    return [
        [results.word(axis), *(results.value(axis, value) for value in cells[axis])] for axis in results.varying_axes
    ]


def _name_rows(results: Results, table: pd.DataFrame) -> list[list[str]]:
    shown = results.varying_axes
    return [list(map(results.value, shown, cell)) for cell in table[shown].astype(object).itertuples(index=False)]


def _formatted(rows: pd.DataFrame, measure: str) -> list[str]:
    pairs = rows.reindex(columns=[measure, f"{measure}_se"])
    return [with_error(value, error) for value, error in pairs.itertuples(index=False)]
