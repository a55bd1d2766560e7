"""Match the labels of new rows to those of a saved fit."""

import sys
from collections import Counter
from collections.abc import Iterable

from dpshrink.priors.variables import as_number


class Spelling:
    """Gives a label as it was fitted.

    On its way through other programs, 01 becomes 1 or 1.0, a date gains a time of 00:00, and case may change.
    """

    def __init__(self, fitted: Iterable[str]) -> None:
        self._fitted = set(fitted)
        counts = Counter(map(self._plain, self._fitted))
        self._by_plain = {plain: label for label in self._fitted if counts[plain := self._plain(label)] == 1}

    def __call__(self, label: str) -> str:
        return label if label in self._fitted else self._by_plain.get(self._plain(label), label)

    @staticmethod
    def _plain(label: str) -> str:
        is_long_code = label.isdecimal() and len(label) > sys.float_info.dig
        return label.casefold() if is_long_code or (number := as_number(label)) is None else str(number)
