"""Our time beside that of the peer that does the same job."""

from matplotlib.figure import Figure

from dpshrink.figures.panels import curve, facets, finish, styles
from dpshrink.figures.text_table import TextTable
from dpshrink.study.summaries import Results


def against_n(results: Results, family: str = "normal") -> Figure:
    """CPU seconds against n, in a panel for each shape of means and range of se."""
    figure, panels = facets(results, results.summary[results.summary["family"] == family], "shape", "se_ratio")
    for ax, part in panels:
        for method, own in part.groupby("method", sort=False):
            curve(ax, own["n"], own["cpu_seconds"], own["cpu_seconds_se"], **styles(results)[method])
        ax.set_xscale("log")
    return finish(figure, "$n$", "CPU seconds")


def ratios(results: Results, peers: dict[str, str]) -> TextTable:
    """Each method's range of times over the shapes and se of a family and n, and its `peers`' times over its own."""
    seconds = results.summary.pivot(index=results.axes, columns="method", values="cpu_seconds")
    pairs = {ours: peer for ours, peer in peers.items() if ours in seconds and peer in seconds}
    columns = {results.labels[method]: seconds[method] for method in results.labels}
    columns |= {
        f"{results.labels[peer]} / {results.labels[ours]}": seconds[peer] / seconds[ours]
        for ours, peer in pairs.items()
    }
    rows = []
    for (family, n), _ in results.summary.groupby(["family", "n"], sort=False):
        spans = [column.xs((family, n), level=["family", "n"]).dropna() for column in columns.values()]
        texts = [
            f"{float(f'{span.min():.2g}'):g} to {float(f'{span.max():.2g}'):g}" if len(span) else "" for span in spans
        ]
        rows.append([results.value("family", family), results.value("n", n), *texts])
    return TextTable([[results.word("family"), "n", *columns]], rows, stubs=2)
