"""A numba type for a SIMD vector of 16 float32 lanes, so that a vector loop reads like a scalar one.

Vectors combine with scalars in `+ - * /`, `min`, `max`, `abs`, `math.sqrt` and `math.exp`. `<`, `<=` and `>` give 1
or 0 in each lane. LLVM lowers them to AVX-512, AVX2, SSE or NEON, whichever the processor supports.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mstrack.jit.indexing import get_array_field, get_shape, unpack_index

type Vector = Any

LANE_COUNT = 16
HAS_AVX512 = "+avx512f" in (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
"""Whether the register file holds 32 vectors. Without AVX-512 it holds 8 or fewer."""
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR, _INT_VECTOR = ir.VectorType(_FLOAT, LANE_COUNT), ir.VectorType(_INT, LANE_COUNT)
_FAST_MATH_FLAGS = ("fast",)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_vector_type = _VectorType("lanes")
register_model(_VectorType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _VECTOR))


def define_intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    function: Callable[..., Any] = intrinsic(definition)
    return function


def _make_constant(value: float) -> Any:
    return _VECTOR([value] * LANE_COUNT)


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _vector_type:
        return value
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, value_type, types.float32), _INT(0))
    return builder.shuffle_vector(first, first, _INT_VECTOR(None))


def _call_llvm_intrinsic(builder: Any, name: str, return_type: Any, *arguments: Any) -> Any:
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{LANE_COUNT}f32")
    return builder.call(function, arguments, fastmath=_FAST_MATH_FLAGS)


def _align_stack(builder: Any) -> None:
    """Align the stack frame of the current function to the vector size.

    LLVM aligns spilled vectors to 16 bytes only. A spill slot that crosses a page boundary doubles a loop's run time.
    """
    attributes = builder.function.attributes
    attributes.alignstack = 4 * LANE_COUNT
    attributes.add(
        "nounwind"
    )  # true of all numba's functions; llvmlite drops the alignment if it is the only attribute


def emit_address(context: Any, builder: Any, signature: Any, arguments: Any, extent: int) -> Any:
    """Emit the address of array[index]. In bounds checking mode, check that `extent` items from there are in range."""
    _align_stack(builder)
    array_type, index_type = signature.args[:2]
    get_field = functools.partial(get_array_field, context, builder, array_type, arguments[0])
    sizes = get_shape(context, builder, array_type, arguments[0])
    flat_index = cgutils.intp_t(0)
    for (value_type, value), size in zip(unpack_index(builder, index_type, arguments[1]), sizes, strict=True):
        flat_index = builder.add(builder.mul(flat_index, size), context.cast(builder, value, value_type, types.intp))
    if context.enable_boundscheck:
        for bound in flat_index, builder.add(flat_index, cgutils.intp_t(extent - 1)):
            cgutils.do_boundscheck(context, builder, bound, get_field("nitems"))
    return builder.gep(get_field("data"), [flat_index])


def is_contiguous_array(array: Any, dtype: Any) -> bool:
    return bool(isinstance(array, types.Array) and array.dtype == dtype and array.layout == "C")


@define_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Load LANE_COUNT values, starting at array[index]. They may extend into the next row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(emit_address(context, builder, signature, arguments, LANE_COUNT), typ=_VECTOR, align=4)

    return (_vector_type(array, index), emit) if is_contiguous_array(array, types.float32) else None


@define_intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store LANE_COUNT values, starting at array[index]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(
            emit_address(context, builder, signature, arguments, LANE_COUNT), _VECTOR.as_pointer()
        )
        builder.store(_as_vector(context, builder, arguments[2], value), address, align=4)

    return (types.none(array, index, value), emit) if is_contiguous_array(array, types.float32) else None


@define_intrinsic
def load_scalar(_: Any, data: Any, offset: Any, dtype: Any) -> Any:
    """Load the scalar of type `dtype` that starts at byte data[offset], which may be unaligned."""
    scalar_type = dtype.instance_type

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = emit_address(context, builder, signature, arguments, scalar_type.bitwidth // 8)
        return builder.load(address, typ=context.get_value_type(scalar_type), align=1)

    return (scalar_type(data, offset, dtype), emit) if is_contiguous_array(data, types.uint8) else None


@define_intrinsic
def splat(_: Any, value: Any) -> Any:
    """Broadcast a scalar to every lane."""
    return _vector_type(value), lambda context, builder, _, arguments: _as_vector(context, builder, arguments[0], value)


@define_intrinsic
def iota(_: Any) -> Any:
    """Return the vector 0, 1, ..., LANE_COUNT - 1."""
    return _vector_type(), lambda *_: _VECTOR([float(lane) for lane in range(LANE_COUNT)])


@define_intrinsic
def reduce_sum(_: Any, value: Any) -> Any:
    """Return the sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call_llvm_intrinsic(builder, "vector.reduce.fadd", _FLOAT, _FLOAT(0), arguments[0])

    return types.float32(_vector_type), emit


@define_intrinsic
def reduce_max(_: Any, value: Any) -> Any:
    """Return the maximum of the lanes."""
    return types.float32(_vector_type), lambda _, builder, __, values: _call_llvm_intrinsic(
        builder, "vector.reduce.fmax", _FLOAT, *values
    )


def _register_operator(emit: Callable[..., Any], arity: int, *functions: Any) -> None:
    """Register `emit` as the lowering of `functions`, for calls with at least one vector argument."""

    def infer_type(*argument_types: Any) -> Any:
        return (
            _vector_type
            if _vector_type in argument_types
            and all(isinstance(argument_type, (_VectorType, types.Number)) for argument_type in argument_types)
            else None
        )

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, value, value_type) for value, value_type in pairs))

    typer = (lambda a: infer_type(a)) if arity == 1 else (lambda a, b: infer_type(a, b))
    signatures = (
        [(_vector_type,)]
        if arity == 1
        else [(_vector_type, _vector_type), (_vector_type, types.Number), (types.Number, _vector_type)]
    )
    for function in functions:
        type_callable(function)(lambda _: typer)
        for argument_types in signatures:
            lower_builtin(function, *argument_types)(lower)


def _emit_select(builder: Any, comparison: str, a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b), if_true, if_false)


def _emit_exp(builder: Any, x: Any) -> Any:
    """Emit exp(x) = 2ⁿ · exp(r), with integer n and |r| ≤ ln 2 / 2, where six Taylor terms are accurate to 4e-6."""
    x = _emit_select(builder, ">", x, _make_constant(-80.0), x, _make_constant(-80.0))  # avoid slow subnormal numbers
    n = _call_llvm_intrinsic(builder, "rint", _VECTOR, builder.fmul(x, _make_constant(1 / math.log(2))))
    r = builder.fsub(x, builder.fmul(n, _make_constant(math.log(2))))
    series = _make_constant(1 / math.factorial(5))
    for power in reversed(range(5)):
        series = builder.fadd(
            builder.fmul(series, r, flags=_FAST_MATH_FLAGS),
            _make_constant(1 / math.factorial(power)),
            flags=_FAST_MATH_FLAGS,
        )
    exponent = builder.shl(builder.fptosi(n, _INT_VECTOR), _INT_VECTOR([23] * LANE_COUNT))
    return builder.bitcast(builder.add(builder.bitcast(series, _INT_VECTOR), exponent), _VECTOR)


_register_operator(lambda builder, a, b: builder.fadd(a, b, flags=_FAST_MATH_FLAGS), 2, operator.add, operator.iadd)
_register_operator(lambda builder, a, b: builder.fsub(a, b, flags=_FAST_MATH_FLAGS), 2, operator.sub, operator.isub)
_register_operator(lambda builder, a, b: builder.fmul(a, b, flags=_FAST_MATH_FLAGS), 2, operator.mul, operator.imul)
_register_operator(lambda builder, a, b: builder.fdiv(a, b), 2, operator.truediv)
_register_operator(lambda builder, a, b: _emit_select(builder, "<", a, b, a, b), 2, min)
_register_operator(lambda builder, a, b: _emit_select(builder, ">", a, b, a, b), 2, max)
_register_operator(
    lambda builder, a, b: _emit_select(builder, "<", a, b, _make_constant(1.0), _make_constant(0.0)), 2, operator.lt
)
_register_operator(
    lambda builder, a, b: _emit_select(builder, "<=", a, b, _make_constant(1.0), _make_constant(0.0)), 2, operator.le
)
_register_operator(
    lambda builder, a, b: _emit_select(builder, ">", a, b, _make_constant(1.0), _make_constant(0.0)), 2, operator.gt
)
_register_operator(lambda builder, a: builder.fneg(a), 1, operator.neg)
_register_operator(lambda builder, a: _call_llvm_intrinsic(builder, "fabs", _VECTOR, a), 1, abs)
_register_operator(lambda builder, a: _call_llvm_intrinsic(builder, "sqrt", _VECTOR, a), 1, math.sqrt)
_register_operator(_emit_exp, 1, math.exp)
