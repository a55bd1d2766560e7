"""How kernels are compiled, and where the machine code is kept. It uses numba's private names."""

import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types
from numba.core import event
from numba.extending import intrinsic, models, overload_method, register_model, typeof_impl
from numpy.typing import NDArray
from platformdirs import user_cache_path

from dpshrink.numerics.pipelines import HelperCompiler, KernelCompiler
from dpshrink.numerics.sources import digest, fingerprint

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
# For a variable that starts as a plain number. numba would compile each helper that is given it for that number too.
varying: Callable[[int], int] = np.int64  # type: ignore[assignment]
Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Kernels never allocate, so reference counting (`_nrt`), which would cost more than a move, is off.
# The fastmath flags let loops vectorise but keep infinities and NaN meaningful.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}
_INLINED: dict[str, Any] = _OPTIONS | {
    "forceinline": True,
    "no_cpython_wrapper": True,
    "pipeline_class": HelperCompiler,
}
_config: Any = numba.config
_setup_lock = threading.Lock()


def helper(function: Function) -> Function:
    """Compile a function into the kernels that call it, so that their loops vectorise and no arrays are passed."""
    return numba.njit(**_INLINED)(function)  # type: ignore[return-value]


def large_helper(function: Function) -> Function:
    """A `helper` that holds many others. It is pasted into its caller, since optimising it twice takes seconds."""
    options: dict[str, Any] = _INLINED | {"inline": "always"}
    return numba.njit(**options)(function)  # type: ignore[return-value]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code between runs.

    If its first argument has `compiled_methods`, it is compiled for each such class when first used with it.
    """

    @cache
    def compiled_for(first: Any) -> Any:
        modules = [function.__module__, *([first.__module__] if first else [])]
        with _setup_lock:  # neither numba's settings nor Python's parser may be used by two threads at once
            return _compiled(function, _cache_folder(*modules))

    @wraps(function)
    def call(*arguments: Any) -> Any:
        first: Any = type(arguments[0]) if arguments else None
        return compiled_for(first if first in _classes_with_methods else None)(*arguments)

    return call  # type: ignore[return-value]


class _TupleWithMethods(types.NamedTuple):
    """A type of its own, or the methods would hide the fields of that name in every NamedTuple, users' too."""


register_model(_TupleWithMethods)(models.TupleModel)
_classes_with_methods: set[type] = set()
_method_names: set[str] = set()


def compiled_methods(cls: Class) -> Class:
    """Let kernels call the methods of a NamedTuple. They are inlined, so this costs nothing at run time."""
    _classes_with_methods.add(cls)
    typeof_impl.register(cls)(lambda value, _: _TupleWithMethods([numba.typeof(field) for field in value], cls))
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_") and name not in _method_names:
            _declare_method(member)
    return cls


def _declare_method(example: Callable[..., Any]) -> None:
    """Every method of this name must have the parameters of `example`."""
    name = example.__name__
    _method_names.add(name)

    @overload_method(_TupleWithMethods, name, jit_options=_INLINED, strict=False)  # type: ignore[call-arg]
    @wraps(example)
    def choose(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)


def _compiled(function: Callable[..., Any], folder: Path) -> Any:
    """Where the cache cannot be written, as on a full disk, the kernel is compiled afresh on every run."""
    dispatcher = numba.njit(**_OPTIONS, pipeline_class=KernelCompiler)(function)
    with suppress(RuntimeError):
        usual = _config.CACHE_DIR, _config.CACHE_LOCATOR_CLASSES
        _config.CACHE_DIR, _config.CACHE_LOCATOR_CLASSES = str(folder), "UserProvidedCacheLocator"
        try:
            dispatcher.enable_caching()
        finally:
            _config.CACHE_DIR, _config.CACHE_LOCATOR_CLASSES = usual
    save = dispatcher._cache.save_overload

    def save_if_possible(*arguments: Any) -> None:
        with suppress(OSError):
            save(*arguments)

    dispatcher._cache.save_overload = save_if_possible
    return dispatcher


@cache
def _cache_folder(*modules: str) -> Path:
    """Key the cache by source and by CPU.

    numba alone misses an edit to a callee in another file, and lets unlike nodes race for one file name.
    """
    target = (cpu_name(), llvm.get_host_cpu_features().flatten(), os.getenv("NUMBA_CPU_NAME"))
    key = digest(repr((fingerprint(*modules), target, numba.__version__, np.__version__, sys.version)))
    return Path(os.getenv("NUMBA_CACHE_DIR") or user_cache_path("dpshrink")) / key


def cpu_name() -> str:
    return str(llvm.get_host_cpu_name())


def thread_count() -> int:
    """Return the number of threads to use: NUMBA_NUM_THREADS, or else every available core."""
    return int(_config.NUMBA_NUM_THREADS)


def set_thread_count(count: int) -> None:
    _config.NUMBA_NUM_THREADS = count


@contextmanager
def on_compiling(notify: Callable[[], None], loading_too: bool = False) -> Iterator[None]:
    """Call `notify` whenever a kernel starts to compile, or with `loading_too`, to load from the cache."""

    class Listener(event.Listener):
        def on_start(self, event: event.Event) -> None:
            notify()

        def on_end(self, event: event.Event) -> None:
            pass

    with event.install_listener("numba:compiler_lock" if loading_too else "numba:compile", Listener()):
        yield


def _bit_cast(source: types.Type, target: types.Type) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda typing_context, value: (target(source), generate))


to_bits = _bit_cast(types.float64, types.int64)
from_bits = _bit_cast(types.int64, types.float64)
single_to_bits = _bit_cast(types.float32, types.int32)
single_from_bits = _bit_cast(types.int32, types.float32)


def _horner(typing_context: Any, series: Any, x: Any) -> Any:
    """The polynomial with this tuple of coefficients, highest first. A loop here would stop others vectorising."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = builder.extract_value(arguments[0], 0)
        for at in range(1, len(series)):
            product = builder.fmul(total, arguments[1], flags=["contract"])
            total = builder.fadd(product, builder.extract_value(arguments[0], at), flags=["contract"])
        return total

    return series.dtype(series, series.dtype), generate


horner: Any = intrinsic(_horner)
