"""Numba's pipeline, less the work that code without its runtime does not need.

Numba optimises each function three times, and makes machine code of it even if it is only ever
linked into another. Here only an entry point is optimised, once, with all that it calls. Like the
cache, this is built on Numba's private classes.
"""

from typing import Any

import numba._dynfunc  # type: ignore[import-not-found]
from numba.core import codegen, compiler, typed_passes, untyped_passes

# They are for closures and for arithmetic on whole arrays.
_IDLE_PASSES = untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites


class _Library(codegen.JITCodeLibrary):
    def add_ir_module(self, ir_module: Any) -> None:
        if ir_module.name == "wrapper":  # It only unpacks Python's arguments.
            for function in ir_module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(ir_module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _LinkedLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """The entry point that links it will."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [each for each in manager.passes if each[0] not in _IDLE_PASSES]
        manager.finalize()
        return [manager]


class EntryPipeline(_Pipeline):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class InnerPipeline(_Pipeline):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        # Callers find a function by its entry point. As without a wrapper, its address is 0.
        stand_in = numba._dynfunc.make_function(
            result.fndesc.lookup_module(), function.__name__, "", 0, result.environment, ()
        )
        result.target_context.insert_user_function(stand_in, result.fndesc, [result.library])
        return result._replace(entry_point=stand_in)
