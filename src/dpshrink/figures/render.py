"""Call the function behind a figure or table, and save what it returns."""

import json
from pathlib import Path

from dpshrink.figures.text_table import TextTable
from dpshrink.files import write_text
from dpshrink.study.plugins import load
from dpshrink.study.summaries import Results


def render(recipe_path: Path, outputs: list[Path]) -> None:
    recipe = json.loads(recipe_path.read_text(encoding="utf-8"))
    results = Results.read(recipe_path.parents[1], **recipe["results"])
    function = load(recipe["call"])
    if outputs[0].suffix == ".md":
        table = function(results, **recipe["options"])
        if not isinstance(table, TextTable):
            raise TypeError(f"{recipe['call']} must return a TextTable, not {type(table).__name__}")
        writers = {".md": table.markdown, ".tex": table.latex, ".html": table.html}
        for path in outputs:
            write_text(path, writers[path.suffix](" ".join(recipe["caption"].split())))
    else:
        from dpshrink.plots.style import save, styled

        with styled():
            figure = function(results, **recipe["options"])
        for path in outputs:
            save(figure, path)
