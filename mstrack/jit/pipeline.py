"""numba's compiler pipeline, without the analyses whose results it does not use."""

import contextlib
import functools
import gc
from collections.abc import Callable, Generator
from typing import Any

from numba.core import base, compiler, errors, postproc, transforms, typed_passes, untyped_passes
from numba.core.compiler_machinery import register_pass

from mstrack.jit.codegen import EntryLibrary
from mstrack.jit.lowering import Lower, needs_reference_counts
from mstrack.jit.monitor import report_compilation

_postprocess = postproc.PostProcessor.run


def _postprocess_lazily(self: Any, emit_dels: bool = False, extend_lifetimes: bool = False) -> None:
    """Replace `PostProcessor.run`, which computes the live variables after most passes, although few read them."""
    if emit_dels or self.func_ir.is_generator:
        _postprocess(self, emit_dels, extend_lifetimes)
    else:
        self.func_ir.blocks = transforms.canonicalize_cfg(self.func_ir.blocks)
        self.func_ir.variable_lifetime = postproc.VariableLifetime(self.func_ir.blocks)
        self.func_ir.generator_info = None


_PATCHES = (
    (postproc.PostProcessor, "run", _postprocess_lazily),
    (base, "_has_loc", functools.cache(base._has_loc)),  # calls inspect.signature for each lowered operation
    (errors.WarningsFixer, "catch_warnings", lambda *_, **__: contextlib.nullcontext()),  # for each type constraint
)


@contextlib.contextmanager
def _patch_numba() -> Generator[None]:
    """Apply `_PATCHES` and pause garbage collection. The caller holds the compiler lock, so no other code sees them."""
    with contextlib.ExitStack() as stack:
        for owner, name, replacement in _PATCHES:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, replacement)
        if gc.isenabled():
            stack.callback(gc.enable)
            gc.disable()
        yield


@register_pass(mutates_CFG=True, analysis_only=False)
class _InlineClosures(untyped_passes.InlineClosureLikes):  # type: ignore[misc]
    _name = "mstrack_inline_closures"

    def run_pass(self, state: Any) -> Any:
        operations = {expression.op for block in state.func_ir.blocks.values() for expression in block.find_exprs()}
        return not operations.isdisjoint({"make_function", "build_list"}) and super().run_pass(state)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "mstrack_lowering"
    lowering_class = Lower

    def run_pass(self, state: Any) -> Any:
        if state.targetctx.enable_nrt and needs_reference_counts(state):
            typed_passes.NopythonRewrites().run_pass(state)  # fuses array expressions
            typed_passes.IRLegalization().run_pass(state)  # releases each variable after its last use
        else:
            state.targetctx = state.targetctx.subtarget(enable_nrt=False)
        return super().run_pass(state)


_REPLACED_PASSES = {
    untyped_passes.InlineClosureLikes: _InlineClosures,
    typed_passes.NativeLowering: _Lowering,
    typed_passes.NopythonRewrites: None,
    typed_passes.IRLegalization: None,
    typed_passes.AnnotateTypes: None,
    typed_passes.DumpParforDiagnostics: None,
}


class SubroutineCompiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        passes = [(_REPLACED_PASSES.get(original, original), description) for original, description in pipeline.passes]
        pipeline.passes = [(kept, description) for kept, description in passes if kept]
        pipeline.finalize()
        return [pipeline]


class EntryCompiler(SubroutineCompiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = EntryLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with report_compilation(), _patch_numba():
            return super().compile_extra(function)
