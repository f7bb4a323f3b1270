"""A numba target that compiles faster than the CPU target. It leaves the other numba code of a process unaffected."""

import functools
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from numba.core import cpu, dispatcher, registry, target_extension, types, typing
from numba.core.environment import lookup_environment
from numba.core.runtime import rtsys
from numba.core.targetconfig import ConfigStack
from numba.extending import models, register_model

from mstrack.jit.builtins import LOWERING_REGISTRY, TARGET_NAME, TYPING_REGISTRY
from mstrack.jit.codegen import Codegen, EntryLibrary
from mstrack.jit.pipeline import EntryCompiler, SubroutineCompiler

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "forceinline": False,
    "no_cfunc_wrapper": True,
    # All fast math flags except nnan and ninf, because user arrays may contain NaN or infinity.
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}
_OPTIONAL_LOWERINGS = "__array__", "static_getitem", "static_setitem"  # numba tries these first, and has a fallback


def initialize_runtime() -> None:
    """Load numba's memory allocator, which all targets share."""
    rtsys.initialize(registry.cpu_target.target_context)


def _counts_references() -> bool:
    """Return whether the function that is being compiled may allocate, which its callees inherit."""
    return bool(ConfigStack().top().nrt)


class _MemoizedFunction(types.Function):  # type: ignore[misc]
    """The type of a global function or an operator, which searches its overloads once for each list of types."""

    def __init__(self, templates: Any) -> None:
        super().__init__(templates)
        self._resolved_calls: dict[Any, Any] = {}

    def augment(self, other: Any) -> _MemoizedFunction:
        return _MemoizedFunction(self.templates + other.templates)

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        key = tuple(arguments), tuple(dict(keywords).items()), _counts_references()
        if key not in self._resolved_calls:
            signature = super().get_call_type(context, arguments, keywords)
            self._resolved_calls[key] = signature, self._impl_keys[signature.args]
        signature, implementation = self._resolved_calls[key]
        self._impl_keys[signature.args] = implementation
        return signature


class _TypingContext(typing.Context):  # type: ignore[misc]
    def load_additional_registries(self) -> None:
        super().load_additional_registries()
        self.install_registry(TYPING_REGISTRY)

    def _insert_global(self, value: Any, value_type: Any) -> None:
        is_function = type(value_type) is types.Function
        super()._insert_global(value, _MemoizedFunction(value_type.templates) if is_function else value_type)


class _TargetContext(cpu.CPUContext):  # type: ignore[misc]
    def init(self) -> None:
        super().init()
        self._internal_codegen = Codegen(TARGET_NAME)

    def load_additional_registries(self) -> None:
        initialize_runtime()
        super().load_additional_registries()
        self.install_registry(LOWERING_REGISTRY)

    def get_function(self, function: Any, signature: Any, _firstcall: bool = True) -> Any:
        """Return a lowering. After a miss with `_firstcall`, numba reloads all registries and searches again."""
        return super().get_function(function, signature, _firstcall and function not in _OPTIONAL_LOWERINGS)

    def get_executable(self, library: Any, descriptor: Any, environment: Any) -> Any:
        if not isinstance(library, EntryLibrary):
            return object()  # only the key under which callers find the subroutine
        executable = super().get_executable(library, descriptor, environment)
        for variable in library._final_module.global_variables:  # a subroutine needs its environment to call `print`
            if linked_environment := lookup_environment(variable.name):
                library.codegen.set_env(variable.name, linked_environment)
        return executable


class _TargetDescriptor(registry.CPUTarget):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(TARGET_NAME)
        self._toplevel_typing_context = _TypingContext()
        self._toplevel_target_context = _TargetContext(self._toplevel_typing_context, TARGET_NAME)


class _Target(target_extension.CPU):  # type: ignore[misc]
    pass


target_extension.target_registry[TARGET_NAME] = _Target


class EntryDispatcher(dispatcher.Dispatcher):  # type: ignore[misc]
    """A function that Python calls, which is compiled for each new list of argument types."""

    targetdescr = _TargetDescriptor()

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions=_OPTIONS, pipeline_class=EntryCompiler)

    def compile(self, signature: Any) -> Any:
        with target_extension.target_override(TARGET_NAME):
            return super().compile(signature)


class _SubroutineDispatcher(dispatcher.Dispatcher):  # type: ignore[misc]
    targetdescr = EntryDispatcher.targetdescr

    def add_overload(self, result: Any) -> None:
        self.overloads[tuple(result.signature.args)] = result


# Weak, because a dispatcher that failed holds its exception, and so the arguments of the first call.
_subroutines: WeakValueDictionary[Any, _SubroutineDispatcher] = WeakValueDictionary()


def _get_subroutine(function: Callable[..., Any], options: dict[str, Any]) -> _SubroutineDispatcher:
    """Return the one dispatcher of `function`. numba would compile it again for each caller with other options."""
    options = _OPTIONS | {"_nrt": _counts_references()} | options
    if (subroutine := _subroutines.get(key := (function, options["_nrt"]))) is None:
        subroutine = _subroutines[key] = _SubroutineDispatcher(function, {}, options, SubroutineCompiler)
    return subroutine


register_model(_MemoizedFunction)(models.OpaqueModel)
target_extension.dispatcher_registry[_Target] = _SubroutineDispatcher
# The decorator that numba applies to each overload: an `inner` function, or its own implementation of `np.empty`.
target_extension.jit_registry[_Target] = lambda **options: functools.partial(_get_subroutine, options=options)
