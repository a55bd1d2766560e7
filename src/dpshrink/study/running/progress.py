"""A run's progress by study, in few lines."""

import time
from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

from dpshrink.study.planning.costs import duration

# The pause between lines grows with the run, so that even a week takes only about a hundred.
_SHORTEST_PAUSE = 5.0
_PAUSE_SHARE = 0.1
# The likely times count as this many seconds of experience, or compiling at the start would pass for the usual pace.
_TRUST = 60.0


class Work(NamedTuple):
    """A job: the study that it belongs to, and its likely time."""

    study: str
    seconds: float


class Progress:
    def __init__(self, jobs: dict[Hashable, Work], cores: int = 1, clock: Callable[[], float] = time.monotonic) -> None:
        self._waiting, self._cores, self._clock = dict(jobs), cores, clock
        self._totals = Counter(work.study for work in jobs.values())
        self._done: Counter[str] = Counter()
        self._seconds_in_all = sum(work.seconds for work in jobs.values())
        self._seconds_done = 0.0
        self._start = clock()
        self._last_line = 0.0

    def finish(self, job: Hashable) -> str | None:
        """Count a finished job, and return a line if one is due."""
        work = self._waiting.pop(job, None)
        if work is None:
            return None
        self._done[work.study] += 1
        self._seconds_done += work.seconds
        elapsed = self._clock() - self._start
        if self._done[work.study] == self._totals[work.study]:
            return f"[{duration(elapsed)}] {work.study} is done"
        if elapsed - self._last_line < max(_SHORTEST_PAUSE, _PAUSE_SHARE * elapsed):
            return None
        self._last_line = elapsed
        pace = (self._seconds_done + _TRUST * self._cores) / (elapsed + _TRUST)
        left = max(self._seconds_in_all - self._seconds_done, 0) / pace
        open_studies = [study for study, total in self._totals.items() if self._done[study] < total]
        counts = ", ".join(f"{study} {self._done[study]}/{self._totals[study]}" for study in open_studies)
        return f"[{duration(elapsed)}] about {duration(left)} left: {counts}"
