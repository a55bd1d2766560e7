"""Call the function behind a figure or table, and save what it returns."""

import json
from pathlib import Path
from typing import Any

from dpshrink.figures.text_table import TextTable
from dpshrink.files import write_text
from dpshrink.study.plugins import load
from dpshrink.study.storage.evidence import SUFFIXES, read_provenance
from dpshrink.study.summaries import Results


def render(recipe_path: Path, outputs: list[Path]) -> None:
    recipe = json.loads(recipe_path.read_text(encoding="utf-8"))
    _draw(recipe, Results.read(recipe_path.parents[1], **recipe["results"]), outputs)


def redraw(evidence: Path, folder: Path) -> int:
    """Draw all of a study from its summary.csv and provenance.json, and return the number of figures and tables."""
    provenance = read_provenance(evidence)
    if "results" not in provenance:
        raise ValueError(f"{evidence} has no provenance.json with figures; name one like paper_figures/data/table1")
    results = Results.read(evidence, **provenance["results"])
    for kind, suffixes in SUFFIXES.items():
        for name, recipe in provenance[kind].items():
            _draw(recipe, results, [folder / f"{Path(name).name}.{suffix}" for suffix in suffixes])
    return sum(len(provenance[kind]) for kind in SUFFIXES)


def _draw(recipe: dict[str, Any], results: Results, outputs: list[Path]) -> None:
    results, function = results.select(recipe["methods"], recipe["where"]), load(recipe["call"])
    if outputs[0].suffix == ".md":
        table = function(results, **recipe["options"])
        if not isinstance(table, TextTable):
            raise TypeError(f"{recipe['call']} must return a TextTable, not {type(table).__name__}")
        caption = " ".join([recipe["caption"], _replicates(results), *_gaps(results)])
        texts = {
            ".md": table.markdown(caption),
            ".tex": table.latex(caption, label=f"tab:{outputs[0].stem}"),
            ".html": table.html(caption),
        }
        for path in outputs:
            write_text(path, texts[path.suffix])
    else:
        from dpshrink.figures.panels import note
        from dpshrink.plots.style import save, styled

        with styled():
            figure = function(results, **recipe["options"])
            for gap in _gaps(results):
                note(figure, gap)
        for path in outputs:
            save(figure, path)


def _replicates(results: Results) -> str:
    least, most = results.summary["replicates"].min(), results.summary["replicates"].max()
    count = f"{most:,}" if least == most else f"{least:,} to {most:,}"
    return f"{count} replicate{'s' if most > 1 else ''} of each method in each cell."


def _gaps(results: Results) -> list[str]:
    """What a reader could not otherwise tell is missing."""
    gaps = [f"Not run, in some or all cells: {'; '.join(results.left_out)}."] if results.left_out else []
    if "failures" in results.summary and "failures_se" not in results.summary:
        counts = results.summary.groupby("method", sort=False)[["failures", "replicates"]].sum().query("failures > 0")
        for method, (failures, replicates) in counts.iterrows():
            gaps.append(f"{results.labels[method]} failed in {failures:,} of {replicates:,}, which the means omit.")
    return gaps
