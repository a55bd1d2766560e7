"""`dpshrink draw`: draw a study's figures and tables again from its committed summary."""

import sys
from pathlib import Path

from dpshrink.cli.arguments import Commands


def register(commands: Commands) -> None:
    draw = commands.add_parser("draw", help="draw a study's figures and tables from its summary and provenance alone")
    draw.set_defaults(run=run)
    draw.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="such as paper_figures/data/table1")
    draw.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")


def run(folders: list[Path], output: Path) -> list[str]:
    from dpshrink.figures.render import redraw

    sys.path.insert(0, str(Path.cwd()))  # as in the workflow, for the user's own modules
    count = sum(redraw(folder, output) for folder in folders)
    return [f"Drew {count} figures and tables in {output}."]
