"""Our time beside that of the peer that does the same job."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dpshrink.figures.panels import curve, facets, finish, styles
from dpshrink.figures.text_table import TextTable, with_error
from dpshrink.study.summaries import Results


def against_n(results: Results, family: str = "normal") -> Figure:
    """CPU seconds against n, in a panel for each shape of means and range of se."""
    figure, panels = facets(results, results.summary[results.summary["family"] == family], "shape", "se_ratio")
    for ax, part in panels:
        for method, own in part.groupby("method", sort=False):
            curve(ax, own["n"], own["cpu_seconds"], own["cpu_seconds_se"], **styles(results)[method])
        ax.set_xscale("log")
    return finish(figure, "$n$", "CPU seconds")


def ratios(results: Results, peers: dict[str, str | list[str]]) -> TextTable:
    """For each family and n, the range of each method's times, and of its fastest peer's time over its own."""
    seconds = results.summary.pivot(index=results.axes, columns="method", values="cpu_seconds")
    rows = []
    for (family, n), _ in results.summary.groupby(["family", "n"], sort=False):
        part = seconds.xs((family, n), level=["family", "n"])
        others = {peer for named in peers.values() for peer in np.atleast_1d(named)}
        for ours in [method for method in results.labels if part[method].notna().any() and method not in others]:
            theirs = part.reindex(columns=np.atleast_1d(peers.get(ours, []))).dropna(axis=1, how="all")
            ratio = (theirs.min(axis=1) / part[ours]).dropna()
            row = [results.value("family", family), results.value("n", n), results.labels[ours]]
            if len(ratio):
                worst = ratio.idxmin()
                row += [
                    results.labels[theirs.loc[worst].idxmin()],
                    results.cell(zip(part.index.names, worst, strict=True)),
                ]
            else:
                row += ["", ""]
            rows.append([*row, *map(_span, (part[ours].dropna(), theirs.min(axis=1).dropna(), ratio))])
    header = [results.word("family"), "n", "ours", "fastest peer", "our worst case"]
    return TextTable([[*header, "our seconds", "peer's seconds", "peer / ours"]], rows, stubs=len(header))


def pairs(results: Results, peers: dict[str, list[str]], n: int = 1000) -> TextTable:
    """At one n, each peer's time over that of our method for the same problem, and the numerical errors of both."""
    summary, rows = results.summary[results.summary["n"] == n].set_index("method"), []
    named = [(method, peer) for method in peers for peer in peers[method]]
    for ours, peer in [pair for pair in named if set(pair) <= set(summary.index)]:
        both = summary.loc[[ours, peer]]
        ratio = both["cpu_seconds"][peer] / both["cpu_seconds"][ours]
        error = ratio * np.hypot(*(both["cpu_seconds_se"] / both["cpu_seconds"]))
        errors = map(with_error, both["error"], both["error_se"])
        rows.append([results.labels[ours], results.labels[peer], with_error(ratio, error), *errors])
    return TextTable([["ours", "peer", "peer's time / ours", "our numerical error", "the peer's"]], rows, stubs=2)


def _span(values: pd.Series) -> str:
    return " to ".join(f"{float(f'{end:.2g}'):g}" for end in (values.min(), values.max())) if len(values) else ""
