"""Whole-program compilation: the one place that leans on numba's internals.

numba optimises every function and turns it into machine code together with all that it calls, so a call chain
ten deep is compiled ten times over. Here a kernel is only lowered to LLVM's language, and each entry point is
optimised once, with its kernels linked in.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite.binding import Linkage
from numba import types
from numba.core import compiler, registry
from numba.core.codegen import JITCodeLibrary
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class _Unlinked(JITCodeLibrary):
    """One kernel's own code, and a list of what it calls."""

    _shared_module: Any

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        if self._shared_module is None:
            reached = [self]
            for library in reached:
                if isinstance(library, _Unlinked):
                    reached += [each for each in dict.fromkeys(library._linking_libraries) if each not in reached]
            module = self._final_module.clone()
            for library in reached[1:]:
                if isinstance(library, _Unlinked):
                    module.link_in(library._final_module, preserve=True)
            for library in reached:  # last, since numba's own helpers are dropped unless something already calls them
                if not isinstance(library, _Unlinked):
                    module.link_in(library._get_module_for_linking(), preserve=True)
            for function in _defined(module, Linkage.external):
                function.linkage = Linkage.linkonce_odr
            self._shared_module = module
        return self._shared_module


class _Program(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # Private functions may have their arguments changed. They need names of their own, or code that is compiled
        # later would be linked to them in place of its own copies.
        for function in _defined(self._final_module, Linkage.linkonce_odr):
            function.linkage, function.name = Linkage.internal, f"{function.name}.private"
        super()._optimize_final_module()


def _defined(module: Any, linkage: Linkage) -> list[Any]:
    return [function for function in module.functions if not function.is_declaration and function.linkage == linkage]


class WholeProgram(compiler.Compiler):
    """The pipeline for an entry point."""

    def define_pipelines(self) -> Any:
        self.state.library = _Program(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


def register(function: Callable[..., Any], options: dict[str, Any]) -> None:
    """Let compiled code call `function`, with positional arguments."""
    target = registry.cpu_target

    @cache
    def lowered(argument_types: tuple[Any, ...]) -> Any:
        flags = target.options.parse_as_flags(compiler.Flags(), options | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        library = _Unlinked(target.target_context.codegen(), function.__qualname__)
        return compiler.compile_extra(
            target.typing_context, target.target_context, function, argument_types, None, flags, {}, library
        )

    class Call(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            return None if keywords else lowered(tuple(map(types.unliteral, arguments))).signature

    infer_global(function, types.Function(Call))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = lowered(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)
