"""LLVM IR for indexing C-contiguous arrays. numba's general code copies the array's struct to the stack each time."""

import functools
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

_ZERO = cgutils.intp_t(0)


def get_array_field(context: Any, builder: Any, array_type: Any, array: Any, name: str) -> Any:
    return builder.extract_value(array, context.data_model_manager[array_type].get_field_position(name))


def get_shape(context: Any, builder: Any, array_type: Any, array: Any) -> list[Any]:
    """Emit the size of each axis. Those of an array inside a record are constants."""
    if isinstance(array_type, types.NestedArray):
        return [cgutils.intp_t(size) for size in array_type.shape]
    return list(cgutils.unpack_tuple(builder, get_array_field(context, builder, array_type, array, "shape")))


def unpack_index(builder: Any, index_type: Any, index: Any) -> list[tuple[Any, Any]]:
    """Return the type and the value of each item of `index`, which is a tuple or a single item."""
    if isinstance(index_type, types.BaseTuple):
        return list(zip(index_type, cgutils.unpack_tuple(builder, index), strict=True))
    return [(index_type, index)]


def count_contiguous_axes(array_type: Any, index_type: Any) -> int | None:
    """Return the number of axes of array[index], or None unless the index is integers and then at most one slice."""
    if not (isinstance(array_type, types.Array) and array_type.layout == "C"):
        return None
    items = list(index_type) if isinstance(index_type, types.BaseTuple) else [index_type]
    if items and isinstance(items[-1], types.SliceType) and not items[-1].has_step:
        items.pop()
    return array_type.ndim - len(items) if all(isinstance(item, types.Integer) for item in items) else None


def emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed(">", a, b), a, b)


def _wrap_negative(builder: Any, position: Any, size: Any) -> Any:
    return builder.select(builder.icmp_signed("<", position, _ZERO), builder.add(position, size), position)


def _clamp_bound(builder: Any, bound: Any, size: Any) -> Any:
    bound = emit_maximum(builder, _wrap_negative(builder, bound, size), _ZERO)
    return builder.select(builder.icmp_signed("<", bound, size), bound, size)


def emit_subscript(
    context: Any, builder: Any, array_type: Any, array: Any, index: list[tuple[Any, Any]]
) -> tuple[Any, list[Any]]:
    """Emit the address and the shape of array[index], for an index that `count_contiguous_axes` accepts."""
    shape, offset, result_shape = get_shape(context, builder, array_type, array), None, []
    for axis, size in enumerate(shape):
        item_type, item = index[axis] if axis < len(index) else (None, None)
        if isinstance(item_type, types.Integer):
            position = context.cast(builder, item, item_type, types.intp)
            position = _wrap_negative(builder, position, size) if item_type.signed else position
            if context.enable_boundscheck:
                cgutils.do_boundscheck(context, builder, position, size, axis)
        elif item_type is None:
            position = _ZERO
            result_shape.append(size)
        else:
            position, stop = (_clamp_bound(builder, builder.extract_value(item, bound), size) for bound in (0, 1))
            result_shape.append(emit_maximum(builder, builder.sub(stop, position), _ZERO))
        offset = position if offset is None else builder.add(builder.mul(offset, size), position)
    return builder.gep(get_array_field(context, builder, array_type, array, "data"), [offset or _ZERO]), result_shape


def emit_array(context: Any, builder: Any, array_type: Any, shape: list[Any], **fields: Any) -> Any:
    """Emit a C-contiguous array's struct. `fields` are its `data` and, if it has an owner, `meminfo` and `parent`."""
    model = context.data_model_manager[array_type]
    item_size = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(array_type.dtype)))
    multiply = functools.partial(_multiply, builder)
    strides = [functools.reduce(multiply, shape[axis + 1 :], item_size) for axis in range(len(shape))]
    fields |= {"nitems": functools.reduce(multiply, shape), "itemsize": item_size}
    fields |= {"shape": _pack(builder, shape), "strides": _pack(builder, strides)}
    return pack_struct(builder, model.get_value_type(), [fields.get(name) for name in model._fields])


def pack_struct(builder: Any, struct_type: Any, values: list[Any]) -> Any:
    """Emit an aggregate of `values`, where None is zero. Constants take no instruction."""
    struct = ir.Constant(struct_type, [value if isinstance(value, ir.Constant) else None for value in values])
    for position, value in enumerate(values):
        if value is not None and not isinstance(value, ir.Constant):
            struct = builder.insert_value(struct, value, position)
    return struct


def _pack(builder: Any, sizes: list[Any]) -> Any:
    return pack_struct(builder, ir.ArrayType(cgutils.intp_t, len(sizes)), sizes)


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    is_constant = isinstance(a, ir.Constant) and isinstance(b, ir.Constant)
    return cgutils.intp_t(a.constant * b.constant) if is_constant else builder.mul(a, b, flags=["nsw"])
