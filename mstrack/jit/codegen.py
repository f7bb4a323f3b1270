"""From LLVM IR to machine code, once for each function that Python calls.

numba optimizes each function and generates its machine code, and repeats both in each direct and indirect caller. Here
a subroutine stays IR, and each entry point is optimized together with private copies of its subroutines. So its machine
code, and its rounding, do not depend on what else the process has compiled or loaded.
"""

import graphlib
from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Only move variables to registers, which makes `module` cheaper to copy and to link."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())


class SubroutineLibrary(_Library):
    """The IR of a function that only compiled code calls, without that of its callees."""

    def finalize(self) -> None:
        self._finalized = True


class EntryLibrary(_Library):
    """The machine code of a function that Python calls."""

    _linking_libraries: list[Any]

    def finalize(self) -> None:
        callers: dict[Any, list[Any]] = {self: []}
        pending = [self]
        for caller in pending:
            for callee in caller._linking_libraries:
                if callee not in callers and isinstance(callee, SubroutineLibrary):
                    pending.append(callee)
                callers.setdefault(callee, []).append(caller)
        # The linker copies only the definitions that are already referenced, so callers go first.
        self._linking_libraries = list(graphlib.TopologicalSorter(callers).static_order())[1:]
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            # Reference counts are pruned by the names of their functions, whose signatures must therefore stay.
            if function.linkage == llvm.Linkage.linkonce_odr and not function.name.startswith("NRT_"):
                function.linkage = llvm.Linkage.internal
        passes, pass_builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, pass_builder)


class Codegen(codegen.JITCPUCodegen):  # type: ignore[misc]
    def create_library(self, name: str) -> SubroutineLibrary:
        return SubroutineLibrary(self, name)

    def unserialize_library(self, serialized: tuple[str, str, tuple[bytes, bytes]]) -> EntryLibrary:
        name, _, (object_code, bitcode) = serialized
        library = EntryLibrary(self, name)
        library.enable_object_caching()
        library._set_compiled_object(object_code)
        library._shared_module = llvm.parse_bitcode(bitcode)
        library._finalize_final_module()
        self._engine._load_defined_symbols(library._shared_module)
        return library
