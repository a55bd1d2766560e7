"""Put a study's summary and provenance beside its figures: publish.py RECIPE SUMMARY."""

import sys
from pathlib import Path

from dpshrink.collector import collect_seldom
from dpshrink.study.storage.evidence import write_evidence

collect_seldom()
write_evidence(Path(sys.argv[1]), Path(sys.argv[2]).parent)
