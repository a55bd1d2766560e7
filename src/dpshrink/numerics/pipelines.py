"""numba's compiler, without the work that our kernels have no use for. It saves a fifth of the first run's wait.

These classes build on numba's private names, so numba's version is pinned.
"""

from collections.abc import Callable
from typing import Any

from numba.core import codegen, compiler

from dpshrink.collector import collector_paused


class KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        with collector_paused():
            return super().compile_extra(function)


class HelperCompiler(compiler.Compiler):
    """A helper is optimised as a part of each kernel that calls it, so it needs no machine code of its own."""

    def __init__(self, typing_context: Any, target_context: Any, library: Any, *others: Any) -> None:
        super().__init__(typing_context, target_context, _CodeToLink(target_context.codegen(), "helper"), *others)
        self.state.targetctx.get_executable = _stand_in_for_executable


class _CodeToLink(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Only inline the helpers that this one calls."""
        passes, builder = self._codegen._module_pass_manager(opt=0, cost="cheap", loop_vectorize=False)
        passes.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _stand_in_for_executable(library: _CodeToLink, *_: Any) -> Callable[[], int]:
    """numba knows a function by its entry point, which must be a built-in that no other function has."""
    library.finalize()
    return object().__sizeof__
