"""Numba's compiler, less the work that these kernels do not need. That halves the wait of a first run.

Numba optimizes every function twice, to prune reference counts that this code does not keep, and makes machine
code for it even if it is only ever inlined. Here helpers stop at LLVM's code, and the kernel that takes them in
optimizes the whole once.
"""

import gc
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    unrolls = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization, tuning.slp_vectorization, tuning.loop_unrolling = True, False, self.unrolls
        builder = binding.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _LargeLibrary(_KernelLibrary):
    unrolls = False


class _HelperLibrary(_KernelLibrary):
    @property
    def codegen(self) -> Any:
        # Numba stores a function's environment in its machine code, of which there is none.
        return SimpleNamespace(set_env=lambda name, environment: None) if self._finalized else self._codegen

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(Compiler):  # type: ignore[misc]
    """For a function that Python calls."""

    library: type[_KernelLibrary] = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        # The compiler makes millions of objects that live on, and each collection would walk them all.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class LargeCompiler(KernelCompiler):
    """For a kernel whose loops are not unrolled."""

    library = _LargeLibrary


class HelperCompiler(KernelCompiler):
    """For a function that only compiled code calls."""

    library = _HelperLibrary
