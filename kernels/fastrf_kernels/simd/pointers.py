"""Pointer arithmetic and the single instructions that Numba does not expose."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]  # in a kernel, this is what `int` means


def llvm_call(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    shape = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)


@type_callable(operator.add)
def _type_pointer_plus_integer(typing: Any) -> Any:
    def typer(pointer: Any, count: Any) -> Any:
        if isinstance(pointer, types.CPointer) and isinstance(count, types.Integer):
            return pointer(pointer, types.int64)

    return typer


@lower_builtin(operator.add, types.CPointer, types.Integer)
def _pointer_plus_integer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(values[0], [values[1]], source_etype=context.get_data_type(signature.args[0].dtype))


@intrinsic
def view(typing: Any, pointer: Any, element: Any) -> Any:
    """The same memory, or an integer address, as a pointer to another element type."""
    target = types.CPointer(element.instance_type)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cast = builder.inttoptr if isinstance(pointer, types.Integer) else builder.bitcast
        return cast(values[0], context.get_value_type(target))

    return target(pointer, element), emit


@intrinsic
def data_of(typing: Any, array_id: Any) -> Any:
    """The address of a NumPy array's data: in NumPy's C interface, the first field after the object's header."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        field = builder.inttoptr(builder.add(values[0], I64(object.__basicsize__)), I64.as_pointer())
        return builder.load(field, typ=I64)

    return types.int64(types.int64), emit


@intrinsic
def pointer_to(typing: Any, elements: Any) -> Any:
    """The first element of an array; a pointer is given back as it is."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return (
            context.make_array(elements)(context, builder, values[0]).data
            if isinstance(elements, types.Array)
            else values[0]
        )

    return types.CPointer(elements.dtype)(elements), emit


@intrinsic
def is_set(typing: Any, pointer: Any) -> Any:
    return types.boolean(pointer), lambda context, builder, signature, values: cgutils.is_not_null(builder, values[0])


@intrinsic
def struct_at(typing: Any, address: Any) -> Any:
    """An address in the form that `call` passes as a step's struct."""
    return types.voidptr(types.int64), lambda context, builder, _, values: builder.inttoptr(values[0], I8.as_pointer())


@intrinsic
def unaligned(typing: Any, pointer: Any, element: Any) -> Any:
    """Read one element from any byte address."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_data_type(element.instance_type)
        return builder.load(builder.bitcast(values[0], kind.as_pointer()), align=1, typ=kind)

    return element.instance_type(pointer, element), emit


@intrinsic
def set_unaligned(typing: Any, pointer: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[1], builder.bitcast(values[0], values[1].type.as_pointer()), align=1)

    return types.void(pointer, value), emit


@intrinsic(prefer_literal=True)
def on_stack(typing: Any, count: Any, element: Any) -> Any:
    """Room for a constant number of elements, until the calling function returns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(context.get_data_type(element.instance_type), size=count.literal_value)

    return (types.CPointer(element.instance_type)(count, element), emit) if isinstance(count, types.Literal) else None


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        cgutils.raw_memmove(builder, *values, 1)

    return types.void(target, source, types.int64), emit


@intrinsic
def zero_bytes(typing: Any, target: Any, count: Any) -> Any:
    return types.void(target, types.int64), lambda context, builder, _, values: cgutils.memset(builder, *values, 0)


@intrinsic
def prefetch(typing: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = builder.bitcast(values[0], I8.as_pointer())
        llvm_call(builder, "llvm.prefetch.p0", ir.VoidType(), target, I32(0), I32(3), I32(1))

    return types.void(pointer), emit


@intrinsic
def fetch_add(typing: Any, pointer: Any, amount: Any) -> Any:
    """Atomically add to an int64, and give its old value."""
    return types.int64(pointer, types.int64), lambda _, builder, __, values: builder.atomic_rmw(
        "add", *values, "seq_cst"
    )


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.false_bit)


@intrinsic
def bit_length(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(I64(64), builder.ctlz(values[0], cgutils.false_bit))

    return types.int64(types.int64), emit


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic
def high_product(typing: Any, first: Any, second: Any) -> Any:
    """The upper 64 bits of an unsigned 128-bit product."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.IntType(128)
        return builder.trunc(builder.lshr(builder.mul(*(builder.zext(v, wide) for v in values)), wide(64)), I64)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def bits_as(typing: Any, number: Any, element: Any) -> Any:
    """A number's bits as another type of the same width."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(element.instance_type))

    return element.instance_type(number, element), emit


@intrinsic
def pick(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no`, without a branch for the processor to guess."""
    kind = types.unliteral(typing.unify_types(yes, no))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return kind(types.boolean, kind, kind), emit


def _chooser(comparison: str) -> Any:
    @intrinsic
    def choose(typing: Any, first: Any, second: Any) -> Any:
        kind = types.float64 if isinstance(first, types.Float) or isinstance(second, types.Float) else types.int64

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            compare = builder.fcmp_ordered if kind == types.float64 else builder.icmp_signed
            return builder.select(compare(comparison, values[1], values[0]), values[1], values[0])

        return kind(kind, kind), emit

    return choose


# Numba's min and max cost a compilation for each pair of types. These ignore a NaN second argument.
lesser, greater = _chooser("<"), _chooser(">")
