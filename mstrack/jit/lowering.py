"""Lowering of numba's typed IR to LLVM IR, with the same results as numba's own and far fewer instructions."""

from typing import Any

from numba.core import cgutils, ir, lowering, types
from numba.np import arrayobj

from mstrack.jit.indexing import (
    count_contiguous_axes,
    emit_array,
    emit_maximum,
    emit_subscript,
    get_array_field,
    pack_struct,
    unpack_index,
)

_BORROWING_OPERATIONS = {
    *("getattr", "getitem", "static_getitem", "build_tuple", "exhaust_iter"),
    *("getiter", "iternext", "pair_first", "cast", "null", "undef"),
}


def needs_reference_counts(state: Any) -> bool:
    """Return whether the typed function in `state` can own memory, rather than only borrow it from its arguments."""

    def has_memory(variable: ir.Var) -> bool:
        return bool(state.targetctx.data_model_manager[state.typemap[variable.name]].contains_nrt_meminfo())

    def may_allocate(statement: ir.Stmt) -> bool:
        match statement:
            case ir.Return(value=value) | ir.SetItem(value=value) | ir.StaticSetItem(value=value) if has_memory(value):
                return True
            case ir.DynamicRaise():
                return True
            case ir.SetItem(index=index):
                return has_memory(index)
            case ir.Assign(value=ir.Arg(), target=target):  # unboxing a list or a string allocates
                return has_memory(target) and not isinstance(state.typemap[target.name], types.Array | types.BaseTuple)
            case ir.Assign(value=ir.Expr(op="getitem") as expression):
                return has_memory(expression.index)
            case ir.Assign(value=ir.Expr(op=operation), target=target):
                return operation not in _BORROWING_OPERATIONS and has_memory(target)
        return False

    return any(may_allocate(statement) for block in state.func_ir.blocks.values() for statement in block.body)


class Lower(lowering.Lower):  # type: ignore[misc]
    """Emits the commonest operations directly: indexing, `range` loops, and variables that hold no reference."""

    def _emit_subscript(self, array: ir.Var, index: ir.Var) -> tuple[Any, list[Any]]:
        items = unpack_index(self.builder, self.typeof(index.name), self.loadvar(index.name))
        return emit_subscript(self.context, self.builder, self.typeof(array.name), self.loadvar(array.name), items)

    def lower_getitem(self, result_type: Any, expression: Any, array: ir.Var, index: ir.Var, signature: Any) -> Any:
        context, builder, array_type = self.context, self.builder, self.typeof(array.name)
        axis_count = count_contiguous_axes(array_type, self.typeof(index.name))
        if axis_count is None:
            return super().lower_getitem(result_type, expression, array, index, signature)
        address, shape = self._emit_subscript(array, index)
        if axis_count:
            owner = self.loadvar(array.name)
            fields = {
                name: get_array_field(context, builder, array_type, owner, name) for name in ("meminfo", "parent")
            }
            result = emit_array(context, builder, signature.return_type, shape, data=address, **fields)
            self.incref(signature.return_type, result)
        else:
            result = arrayobj.load_item(context, builder, array_type, address)
        return context.cast(builder, result, signature.return_type, result_type)

    def lower_setitem(self, array: ir.Var, index: ir.Var, value: ir.Var, signature: Any) -> Any:
        array_type = self.typeof(array.name)
        if count_contiguous_axes(array_type, self.typeof(index.name)) != 0:
            return super().lower_setitem(array, index, value, signature)
        item = self.context.cast(self.builder, self.loadvar(value.name), self.typeof(value.name), array_type.dtype)
        return arrayobj.store_item(self.context, self.builder, array_type, item, self._emit_subscript(array, index)[0])

    def lower_expr(self, result_type: Any, expression: ir.Expr) -> Any:
        if expression.op not in ("getattr", "getiter", "iternext", "pair_first", "pair_second"):
            return super().lower_expr(result_type, expression)
        context, builder, name = self.context, self.builder, expression.value.name
        match expression.op, value_type := self.typeof(name):
            case "getattr", types.Array() if expression.attr == "shape":
                shape = get_array_field(context, builder, value_type, self.loadvar(name), "shape")
                return context.cast(builder, shape, types.UniTuple(types.intp, value_type.ndim), result_type)
            case "getattr", types.Record() if isinstance(result_type, types.NestedArray):
                item_type = context.get_data_type(result_type.dtype)
                data = cgutils.get_record_member(
                    builder, self.loadvar(name), value_type.offset(expression.attr), item_type
                )
                return emit_array(
                    context, builder, result_type, list(map(cgutils.intp_t, result_type.shape)), data=data
                )
            case "getiter", types.RangeType():
                return self._emit_range_iterator(result_type, self.loadvar(name))
            case "iternext", types.RangeIteratorType():
                return self._emit_range_step(result_type, self.loadvar(name))
            case "pair_first" | "pair_second", types.Pair() if not self._holds_reference(value_type):
                return builder.extract_value(self.loadvar(name), int(expression.op == "pair_second"))
        return super().lower_expr(result_type, expression)

    def lower_call(self, result_type: Any, expression: ir.Expr) -> Any:
        is_range = getattr(self.typeof(expression.func.name), "typing_key", None) is range
        if not is_range or expression.vararg:
            return super().lower_call(result_type, expression)
        values = [self._cast_var(argument, result_type.dtype) for argument in expression.args]
        integer = values[0].type
        if len(values) == 3:
            with cgutils.if_unlikely(self.builder, self.builder.icmp_signed("==", values[2], integer(0))):
                self.return_exception(ValueError, ("range() arg 3 must not be zero",), self.loc)
        values = [*([integer(0)] if len(values) == 1 else []), *values, integer(1)][:3]
        return pack_struct(self.builder, self.context.get_value_type(result_type), values)

    def _emit_range_iterator(self, iterator_type: Any, bounds: Any) -> Any:
        """Emit numba's iterator struct, whose `count` only list comprehensions read."""
        builder = self.builder
        start, stop, step = cgutils.unpack_tuple(builder, bounds, 3)
        sign = builder.select(builder.icmp_signed("<", step, step.type(0)), step.type(-1), step.type(1))
        count = builder.sdiv(builder.add(builder.sub(stop, start), builder.sub(step, sign)), step)
        position, count = (
            cgutils.alloca_once_value(builder, value) for value in (start, emit_maximum(builder, count, step.type(0)))
        )
        return pack_struct(builder, self.context.get_value_type(iterator_type), [position, stop, step, count])

    def _emit_range_step(self, pair_type: Any, iterator: Any) -> Any:
        """Emit the next value of a range, and whether it is valid."""
        builder = self.builder
        position, stop, step = cgutils.unpack_tuple(builder, iterator, 3)
        value = builder.load(position)
        builder.store(builder.add(value, step, flags=["nsw"]), position)
        is_descending = builder.icmp_signed("<", step, step.type(0))
        is_valid = builder.select(
            is_descending, builder.icmp_signed(">", value, stop), builder.icmp_signed("<", value, stop)
        )
        return pack_struct(builder, self.context.get_value_type(pair_type), [value, is_valid])

    def _holds_reference(self, value_type: Any) -> bool:
        return bool(self.context.enable_nrt and self.context.data_model_manager[value_type].contains_nrt_meminfo())

    def alloca_lltype(self, name: str, lltype: Any, datamodel: Any = None) -> Any:
        return cgutils.alloca_once(self.builder, lltype, name=name)  # without debug information

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._singly_assigned_vars or self._holds_reference(self.typeof(name)):
            super().storevar(value, name, argidx)
        else:
            self.builder.store(value, self.getvar(name))

    def delvar(self, name: str) -> None:
        if self._holds_reference(self.typeof(name)):
            super().delvar(name)
