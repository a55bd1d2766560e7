"""How kernels are compiled, and where the machine code is kept."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import llvmlite.binding as llvm
import numba
import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from dpshrink.numerics.sources import digest, fingerprint

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so reference counting (`_nrt`), which would cost more than a move, is off.
# The fastmath flags let loops vectorise but keep infinities and NaN meaningful.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}


def helper(function: Function) -> Function:
    """Compile a function into the kernels that call it, so that their loops vectorise and no arrays are passed."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)  # type: ignore[return-value]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code between runs."""
    folder = _cache_folder(function.__module__)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)  # type: ignore[attr-defined]
    try:
        return numba.njit(cache=os.access(folder, os.W_OK), **_OPTIONS)(function)  # type: ignore[return-value]
    finally:
        numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]


def thread_count() -> int:
    """Return the number of threads to use: NUMBA_NUM_THREADS, or else every available core."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _cache_folder(module: str) -> Path:
    """Key the cache by source and by CPU.

    numba alone misses an edit to a callee in another file, and lets unlike nodes race for one file name.
    """
    target = (llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), os.getenv("NUMBA_CPU_NAME"))
    key = digest(repr((fingerprint(module), target, numba.__version__, np.__version__, sys.version)))
    folder = Path(os.getenv("NUMBA_CACHE_DIR") or user_cache_path("dpshrink")) / key
    with suppress(OSError):  # without a writable cache, kernels compile on every run
        folder.mkdir(parents=True, exist_ok=True)
    return folder
