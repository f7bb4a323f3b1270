"""A numba type for a SIMD vector of 16 int16 lanes, which takes half the instructions of the float32 vector of `simd`.

A vector combines with a vector or an integer in `+ - *`, which wrap around, and in `min`. `<` gives −1 or 0 in each
lane. Products are summed in an int32 accumulator.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from mstrack.jit.simd import LANE_COUNT, define_intrinsic, emit_address, is_contiguous_array

_INT32 = ir.IntType(32)
_VECTOR, _WIDE_VECTOR = ir.VectorType(ir.IntType(16), LANE_COUNT), ir.VectorType(_INT32, LANE_COUNT)
_ACCUMULATOR = ir.VectorType(_INT32, LANE_COUNT // 2)


class _Int16VectorType(types.Type):  # type: ignore[misc]
    pass


class _AccumulatorType(types.Type):  # type: ignore[misc]
    pass


_vector_type, _accumulator_type = _Int16VectorType("int16_lanes"), _AccumulatorType("int32_accumulator")
register_model(_Int16VectorType)(partial(models.PrimitiveModel, be_type=_VECTOR))
register_model(_AccumulatorType)(partial(models.PrimitiveModel, be_type=_ACCUMULATOR))


def _has_avx2(context: Any) -> bool:
    """Return whether to emit AVX2's multiplications, which LLVM does not reliably derive from their portable form."""
    _, _, features = context.codegen().magic_tuple()
    return "+avx2" in features


def _call_llvm_intrinsic(name: str, return_type: Any, builder: Any, *arguments: Any) -> Any:
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}"), arguments)


def _emit_pair_sums(builder: Any, a: Any, b: Any, lanes: Sequence[int], distance: int) -> Any:
    """Emit c[lane] + c[lane + distance] for each of `lanes`, where c is the concatenation of `a` and `b`."""
    masks = (_ACCUMULATOR([lane + offset for lane in lanes]) for offset in (0, distance))
    return builder.add(*(builder.shuffle_vector(a, b, mask) for mask in masks))


def _lower(emit: Callable[..., Any], context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Call `emit` with `arguments`, of which the integers are broadcast to vectors."""

    def as_vector(value: Any, value_type: Any) -> Any:
        if value_type == _vector_type:
            return value
        first = builder.insert_element(_VECTOR(None), context.cast(builder, value, value_type, types.int16), _INT32(0))
        return builder.shuffle_vector(first, first, _WIDE_VECTOR(None))

    return emit(builder, *map(as_vector, arguments, signature.args, strict=True))


@define_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Load LANE_COUNT values, starting at array[index]. They may extend into the next row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(emit_address(context, builder, signature, arguments, LANE_COUNT), typ=_VECTOR, align=2)

    return (_vector_type(array, index), emit) if is_contiguous_array(array, types.int16) else None


@define_intrinsic
def splat(_: Any, value: Any) -> Any:
    """Broadcast an integer to every lane."""
    return _vector_type(value), partial(_lower, lambda _, vector: vector)


@define_intrinsic
def iota(_: Any) -> Any:
    """Return the vector 0, 1, ..., LANE_COUNT - 1."""
    return _vector_type(), lambda *_: _VECTOR(list(range(LANE_COUNT)))


@define_intrinsic
def create_accumulator(_: Any) -> Any:
    """Return an int32 accumulator of zeros, for `accumulate_products`."""
    return _accumulator_type(), lambda *_: _ACCUMULATOR(None)


@define_intrinsic
def accumulate_products(_: Any, accumulator: Any, a: Any, b: Any) -> Any:
    """Return `accumulator` plus the int32 products of the lanes of `a` and `b`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, *factors = arguments
        if _has_avx2(context):
            return builder.add(sums, _call_llvm_intrinsic("x86.avx2.pmadd.wd", _ACCUMULATOR, builder, *factors))
        products = builder.mul(*(builder.sext(factor, _WIDE_VECTOR) for factor in factors))
        return builder.add(sums, _emit_pair_sums(builder, products, products, range(0, LANE_COUNT, 2), 1))

    return _accumulator_type(_accumulator_type, _vector_type, _vector_type), emit


@define_intrinsic
def multiply_high_unsigned(_: Any, a: Any, b: Any) -> Any:
    """Return a · b / 2¹⁶, rounded down, with the lanes read as uint16."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if _has_avx2(context):
            return _call_llvm_intrinsic("x86.avx2.pmulhu.w", _VECTOR, builder, *arguments)
        return _emit_high_product(ir.IRBuilder.zext, builder, *arguments)

    return _vector_type(_vector_type, _vector_type), emit


@define_intrinsic
def reduce_sums(_: Any, accumulators: Any) -> Any:
    """Return the float32 total of each of up to eight `accumulators`. They share one tree of additions."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = cgutils.unpack_tuple(builder, arguments[0])
        sums += sums[-1:] * (8 - len(sums))
        horizontal = (0, 2, 8, 10, 4, 6, 12, 14), 1  # the lane order of x86's horizontal addition
        for lanes, distance in horizontal, horizontal, ((0, 1, 2, 3, 8, 9, 10, 11), 4):
            sums = [_emit_pair_sums(builder, a, b, lanes, distance) for a, b in batched(sums, 2, strict=True)]
        totals = builder.sitofp(sums[0], ir.VectorType(ir.FloatType(), 8))
        values = [builder.extract_element(totals, _INT32(lane)) for lane in range(len(accumulators))]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(types.float32, len(accumulators))(accumulators), emit


def _define_binary_function(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Return an intrinsic of two vectors or integers, which `emit` lowers."""

    def infer_signature(_: Any, a: Any, b: Any) -> Any:
        return _vector_type(a, b), partial(_lower, emit)

    return define_intrinsic(infer_signature)


def _register_operator(emit: Callable[..., Any], *functions: Any) -> None:
    """Register `emit` as the lowering of the binary `functions`, for a vector and a vector or an integer."""

    def infer_type(a: Any, b: Any) -> Any:
        return _vector_type if a == _vector_type and isinstance(b, (_Int16VectorType, types.Integer)) else None

    for function in functions:
        type_callable(function)(lambda _: infer_type)
        for second_type in _vector_type, types.Integer:
            lower_builtin(function, _vector_type, second_type)(partial(_lower, emit))


def _emit_high_product(extend: Callable[..., Any], builder: Any, a: Any, b: Any) -> Any:
    product = builder.mul(extend(builder, a, _WIDE_VECTOR), extend(builder, b, _WIDE_VECTOR))
    return builder.trunc(builder.lshr(product, _WIDE_VECTOR([16] * LANE_COUNT)), _VECTOR)


add_saturated = _define_binary_function(partial(_call_llvm_intrinsic, f"sadd.sat.v{LANE_COUNT}i16", _VECTOR))
"""a + b, clipped to the range of int16."""
subtract_saturated = _define_binary_function(partial(_call_llvm_intrinsic, f"ssub.sat.v{LANE_COUNT}i16", _VECTOR))
"""a − b, clipped to the range of int16."""
multiply_high = _define_binary_function(partial(_emit_high_product, ir.IRBuilder.sext))
"""a · b / 2¹⁶, rounded down."""

_register_operator(ir.IRBuilder.add, operator.add, operator.iadd)
_register_operator(ir.IRBuilder.sub, operator.sub)
_register_operator(ir.IRBuilder.mul, operator.mul)
_register_operator(lambda builder, a, b: builder.sext(builder.icmp_signed("<", a, b), _VECTOR), operator.lt)
_register_operator(partial(_call_llvm_intrinsic, f"smin.v{LANE_COUNT}i16", _VECTOR), min)


@define_intrinsic
def find_positive_max_lane(_: Any, vector: Any) -> Any:
    """Return the lane of a float32 vector's maximum, ignoring its four lowest bits, and whether that is positive."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.and_(builder.bitcast(arguments[0], _WIDE_VECTOR), _WIDE_VECTOR([-LANE_COUNT] * LANE_COUNT))
        keys = builder.or_(bits, _WIDE_VECTOR(list(range(LANE_COUNT))))  # positive floats are ordered as their bits
        key = _call_llvm_intrinsic(f"vector.reduce.smax.v{LANE_COUNT}i32", _INT32, builder, keys)
        values = builder.and_(key, _INT32(LANE_COUNT - 1)), builder.icmp_signed(">=", key, _INT32(LANE_COUNT))
        return context.make_tuple(builder, signature.return_type, values)

    return types.Tuple((types.uint32, types.boolean))(vector), emit
