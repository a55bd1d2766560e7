"""Put a study's summary and provenance beside its figures: publish.py RECIPE SUMMARY."""

import sys
from pathlib import Path

from dpshrink.study.storage.evidence import write_evidence

write_evidence(Path(sys.argv[1]), Path(sys.argv[2]).parent)
