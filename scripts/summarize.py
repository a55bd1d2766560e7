"""Write a study's tidy tables: summarize.py PLAN PLAN_DIGEST."""

import sys
from pathlib import Path

from dpshrink.study.collect import write_study
from dpshrink.study.plan import Plan

path = Path(sys.argv[1])
write_study(Plan.read(path, sys.argv[2]), path.parent)
