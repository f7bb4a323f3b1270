"""Built-in functions, emitted in place. numba compiles each as a subroutine, for each list of argument types."""

import operator
from collections.abc import Callable
from typing import Any

from numba.core import imputils, types
from numba.core.typing import templates
from numba.cpython.builtins import do_minmax

TARGET_NAME = "mstrack"
TYPING_REGISTRY, LOWERING_REGISTRY = templates.Registry(), imputils.Registry(TARGET_NAME)


def _register_builtin(function: Any, infer_type: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Override `function` for real arguments. If `infer_type(context, *types)` is None, numba's definition applies."""

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = function
        metadata = {"target": TARGET_NAME}  # noqa: RUF012

        def generic(self, arguments: Any, keywords: Any) -> Any:
            if keywords or not arguments or not all(isinstance(a, types.Integer | types.Float) for a in arguments):
                return None
            return_type = infer_type(self.context, *arguments)
            return None if return_type is None else return_type(*arguments)

        def get_impl_key(self, _: Any) -> Any:
            return emit

    TYPING_REGISTRY.register_global(function, types.Function(Template))
    LOWERING_REGISTRY.lower(emit, types.VarArg(types.Any))(emit)


def _register_extremum(function: Any, comparison: Any) -> None:
    _register_builtin(
        function,
        lambda context, *arguments: context.unify_types(*arguments) if len(arguments) > 1 else None,
        lambda context, builder, signature, values: do_minmax(context, builder, signature.args, values, comparison),
    )


_register_extremum(min, operator.lt)
_register_extremum(max, operator.gt)
_register_builtin(
    int,
    lambda _, argument: argument if isinstance(argument, types.Integer) else types.intp,
    lambda context, builder, signature, values: context.cast(builder, *values, *signature.args, signature.return_type),
)
