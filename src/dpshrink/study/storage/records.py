"""Replicate records on disk: a line of JSON each, sealed by a checksum, in files named by their span."""

import json
import re
from pathlib import Path
from typing import Any

from dpshrink.numerics.sources import digest

FORMAT = 1
SPAN = r"\d+(?:-\d+)?"
Record = dict[str, Any]


def span_name(span: range) -> str:
    return str(span[0]) if len(span) == 1 else f"{span[0]}-{span[-1]}"


def parse_span(name: str) -> range:
    first, _, last = name.partition("-")
    return range(int(first), int(last or first) + 1)


def seconds_of(record: Record) -> float:
    """What the replicate cost. If an R method's answer was recalled, the method's own time is the longer."""
    return float(max(record.get("seconds", 0), record["values"].get("cpu_seconds", 0)))


def seal(record: Record) -> str:
    body = {"format": FORMAT} | record
    return json.dumps(body | {"checksum": digest(json.dumps(body))}) + "\n"


def read_intact(path: Path, identity: Record) -> dict[int, Record]:
    """The records in `path`, by replicate, that are whole and agree with `identity`."""
    intact = {}
    for line in path.read_bytes().splitlines():
        try:
            record = json.loads(line)
            checksum = record.pop("checksum")
        except (ValueError, KeyError, AttributeError, TypeError):
            continue
        if checksum == digest(json.dumps(record)) and record.items() >= (identity | {"format": FORMAT}).items():
            intact[record["replicate"]] = record
    return intact


def job_files(folder: Path) -> dict[range, Path]:
    """The files of a task's finished jobs, whole or not."""
    return {parse_span(path.stem): path for path in sorted(folder.glob("*.jsonl")) if re.fullmatch(SPAN, path.stem)}


def read_folder(folder: Path, identity: Record, set_aside: bool = True) -> dict[range, dict[int, Record]]:
    """The records of each finished job. A damaged file is set aside, so that its job runs again."""
    jobs = {}
    for span, path in job_files(folder).items():
        records = read_intact(path, identity)
        if len(records) == len(span) and list(records) == list(span):
            jobs[span] = records
        elif set_aside:
            path.replace(path.with_suffix(".damaged"))
    return jobs
