"""Every import of Numba's private parts: a leaner compiler, quicker typing, and saved machine code.

Numba optimizes every function twice, to prune reference counts that this code does not keep, and makes machine
code for it even if it is only ever inlined. In the lean compiler, helpers stop at LLVM's code, and the kernel
that takes them in optimizes the whole once. That halves the wait of a first run. It overrides private methods,
so versions of Numba that have not been tried get Numba's own compiler.
"""

import contextlib
import functools
import gc
import pickle
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import binding
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult, Flags
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer,
    infer_getattr,
    infer_global,
    make_overload_template,
)
from numba.extending import lower_builtin, register_jitable

NEWEST_TRIED = (0, 68)

# This fuses array expressions, of which compiled code has none.
_NEEDLESS_PASSES = ("nopython_rewrites",)
_methods: dict[tuple[type, str], type] = {}


def dispatcher(function: Callable[..., Any], store: Any, options: dict[str, Any], *, unroll: bool) -> Any:
    """``function`` with the lean compiler, and with its machine code kept in ``store``."""
    compiler = _lean(_KernelCompiler if unroll else _LargeCompiler)
    compiled = numba.njit(pipeline_class=compiler, **options)(function)
    compiled._cache = _StoreAsCache(store)
    return compiled


def inline(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """``register_jitable``, but compiled once for all callers."""
    compiler = _lean(_HelperCompiler)
    options = options | {"pipeline_class": compiler}
    if compiler is Compiler:
        return register_jitable(**options)(function)
    usual = make_overload_template(function, lambda *_, **__: function, options, False, "never")

    class Call(usual):  # type: ignore[misc, valid-type]
        def _get_impl(self, *given: Any) -> Any:
            # Numba compiles anew for each caller's flags, but a helper sets all of its own.
            with ConfigStack().enter(Flags()):
                return super()._get_impl(*given)

    infer_global(function, numba.types.Function(infer(Call)))
    return function


def add_method(cls: type, name: str, method: Callable[..., Any]) -> None:
    """Let compiled code call ``method`` on instances of the named tuple ``cls``."""
    _methods[cls, name] = _method_call(method)


@functools.cache
def _method_call(method: Callable[..., Any]) -> type:
    """Teach Numba that ``owner.method(x)`` is ``method(owner, x)``, which it already knows."""

    class Call(AbstractTemplate):  # type: ignore[misc]
        key = (method, "bound")

        def generic(self, given: Any, keywords: Any) -> Any:
            function = self.context.resolve_value_type(method)
            return function.get_call_type(self.context, (self.this, *given), keywords).as_method()

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = context.typing_context.resolve_value_type(method)
        call = context.get_function(
            function, function.get_call_type(context.typing_context, signature.args, {})
        )
        context.add_linking_libs(getattr(call, "libs", ()))
        return call(builder, values)

    lower_builtin(Call.key, numba.types.VarArg(numba.types.Any))(lower)
    return Call


def add_attributes(kind: type, field: Callable[[Any, str], Any]) -> None:
    """Give a ``kind`` of Numba type the methods of its ``instance_class``, and the fields that ``field`` finds."""

    class Attributes(AttributeTemplate):  # type: ignore[misc]
        key = kind

        def generic_resolve(self, owner: Any, name: str) -> Any:
            call = _methods.get((owner.instance_class, name))
            return numba.types.BoundFunction(call, owner) if call else field(owner, name)

    infer_getattr(Attributes)


add_attributes(numba.types.BaseNamedTuple, lambda owner, name: None)


def add_typing(function: Any, typer: Callable[..., Any]) -> None:
    """``type_callable``, without its look at the arguments' names."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: Any, keywords: Any) -> Any:
            return typer(*given)

    infer_global(function)(Typing)


class _StoreAsCache(NullCache):  # type: ignore[misc]
    """A store as Numba's dispatcher expects it. If Numba changes how code is saved, that only costs a compile."""

    def __init__(self, store: Any) -> None:
        self.store = store

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(AttributeError, TypeError):
            # Numba would load all its targets here, which takes longer than the rest of a small job.
            rtsys.initialize(context)
            if code := self.store.load(str(signature), str(context.codegen().magic_tuple())):
                return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(AttributeError, TypeError):
            if not result.library.has_dynamic_globals:
                self.store.save(str(signature), str(result.codegen.magic_tuple()), dumps(result._reduce()))


def _lean(compiler: type) -> Any:
    return compiler if numba.version_info.short <= NEWEST_TRIED else Compiler


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    unrolls = True
    helpers: tuple[Any, ...] = ()

    def finalize(self) -> None:
        # Each helper is linked in once, and after its callers, since code that nothing calls yet would be dropped.
        order: dict[Any, None] = {}

        def visit(library: Any) -> None:
            if library not in order:
                for helper in getattr(library, "helpers", ()):
                    visit(helper)
                order[library] = None

        for library in self._linking_libraries:
            visit(library)
        self._linking_libraries: list[Any] = [*reversed(order)]
        super().finalize()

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

    def finalize(self) -> None:
        self.helpers, self._linking_libraries = tuple(self._linking_libraries), []
        super().finalize()

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(Compiler):  # type: ignore[misc]
    """For a function that Python calls."""

    library: type[_KernelLibrary] = _KernelLibrary

    def define_pipelines(self) -> Any:
        pipelines = super().define_pipelines()
        for pipeline in pipelines:
            pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _NEEDLESS_PASSES]
        return pipelines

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


class _LargeCompiler(_KernelCompiler):
    """For a kernel whose loops are not unrolled."""

    library = _LargeLibrary


class _HelperCompiler(_KernelCompiler):
    """For a function that only compiled code calls."""

    library = _HelperLibrary
