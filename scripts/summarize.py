"""Write a study's tidy tables: summarize.py PLAN PLAN_DIGEST."""

import sys
from pathlib import Path

from dpshrink.collector import collect_seldom
from dpshrink.study.planning.plan import Plan
from dpshrink.study.storage.collect import write_study

collect_seldom()
path = Path(sys.argv[1])
write_study(Plan.read(path, sys.argv[2]), path.parent)
