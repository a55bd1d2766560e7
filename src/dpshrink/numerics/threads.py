"""Spread calls of kernels over the cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from dpshrink.numerics.jit import thread_count


@contextmanager
def thread_map(most: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield a `map` that uses up to `most` threads."""
    threads = min(thread_count(), most)
    if threads <= 1:
        yield map
        return
    with ThreadPoolExecutor(threads) as pool:
        yield pool.map


def in_slices(function: Callable[[slice], None], size: int, step: int) -> None:
    """Call `function` on slices of range(size). Short calls let Ctrl-C be heard."""
    slices = [slice(start, start + step) for start in range(0, size, step)]
    with thread_map(len(slices)) as each:
        list(each(function, slices))
