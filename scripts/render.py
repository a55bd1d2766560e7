"""Draw one figure or table of a study in each format asked for: render.py RECIPE OUTPUT..."""

import sys
from pathlib import Path

from dpshrink.collector import collect_seldom
from dpshrink.figures.render import render

collect_seldom()
render(Path(sys.argv[1]), [Path(output) for output in sys.argv[2:]])
