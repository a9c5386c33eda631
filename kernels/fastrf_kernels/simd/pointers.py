"""Pointers: arithmetic on them, and the reads and writes that `pointer[index]` cannot express.

Each access goes through `checks.accessed`, which does nothing outside the checked mode.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from ..compile.checks import Pointer, accessed, stack_buffer
from ..compile.llvm import I8, I32, I64, llvm_call


def load_unaligned(builder: Any, pointer: Any, kind: Any) -> Any:
    return builder.load(accessed(builder, builder.bitcast(pointer, kind.as_pointer()), kind), align=1)


def store_unaligned(builder: Any, value: Any, pointer: Any) -> None:
    builder.store(value, accessed(builder, builder.bitcast(pointer, value.type.as_pointer()), value.type), align=1)


@type_callable(operator.add)
def _type_pointer_plus_integer(typing: Any) -> Any:
    def typer(pointer: Any, count: Any) -> Any:
        if isinstance(pointer, types.CPointer) and isinstance(count, types.Integer):
            return pointer(pointer, types.int64)

    return typer


@lower_builtin(operator.add, types.CPointer, types.Integer)
def _pointer_plus_integer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(values[0], [values[1]])


@intrinsic
def view(typing: Any, pointer: Any, element: Any) -> Any:
    """The same memory, or an integer address, as a pointer to another element type."""
    target = Pointer(element.instance_type)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cast = builder.inttoptr if isinstance(pointer, types.Integer) else builder.bitcast
        return cast(values[0], context.get_value_type(target))

    return target(pointer, element), emit


@intrinsic
def data_of(typing: Any, array_id: Any) -> Any:
    """The address of a NumPy array's data: in NumPy's C interface, the first field after the object's header."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        field = builder.inttoptr(builder.add(values[0], I64(object.__basicsize__)), I64.as_pointer())
        return builder.load(field)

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

    return Pointer(elements.dtype)(elements), emit


@intrinsic
def is_set(typing: Any, pointer: Any) -> Any:
    return types.boolean(pointer), lambda context, builder, signature, values: cgutils.is_not_null(builder, values[0])


@intrinsic
def unaligned(typing: Any, pointer: Any, element: Any) -> Any:
    """Read one element from any byte address."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_data_type(element.instance_type)
        return load_unaligned(builder, values[0], kind)

    return element.instance_type(pointer, element), emit


@intrinsic
def set_unaligned(typing: Any, pointer: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        store_unaligned(builder, values[1], values[0])

    return types.void(pointer, value), emit


@intrinsic(prefer_literal=True)
def on_stack(typing: Any, count: Any, element: Any) -> Any:
    """Room for a constant number of elements, until the calling function returns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return stack_buffer(builder, context.get_data_type(element.instance_type), count.literal_value)

    return (Pointer(element.instance_type)(count, element), emit) if isinstance(count, types.Literal) else None


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, source, count = values
        cgutils.raw_memmove(builder, accessed(builder, target, count), accessed(builder, source, count), count, 1)

    return types.void(target, source, types.int64), emit


@intrinsic
def zero_bytes(typing: Any, target: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        cgutils.memset(builder, accessed(builder, *values), values[1], 0)

    return types.void(target, types.int64), emit


@intrinsic
def prefetch(typing: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = builder.bitcast(values[0], I8.as_pointer())
        llvm_call(builder, "llvm.prefetch.p0", ir.VoidType(), target, I32(0), I32(3), I32(1))

    return types.void(pointer), emit


@intrinsic
def fetch_add(typing: Any, pointer: Any, amount: Any) -> Any:
    """Atomically add to an int64, and give its old value."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", accessed(builder, values[0], I64), values[1], "seq_cst")

    return types.int64(pointer, types.int64), emit
