"""Write the rows of one cell, or of one replicate of it: extract.py PLAN PLAN_DIGEST OUTPUT CELL [REPLICATE]."""

import sys
from pathlib import Path

from dpshrink.collector import collect_seldom
from dpshrink.study.planning.plan import Plan
from dpshrink.study.storage.collect import collect, tidy, write_csv

collect_seldom()
path, digest, output, cell, *replicate = sys.argv[1:]
found = collect(Plan.read(Path(path), digest), Path(path).parent, cell, int(replicate[0]) if replicate else None)
write_csv(tidy(found), Path(output))
