"""Single instructions on numbers, and the bit tricks of the kernels under plain names.

They are intrinsics because those compile in a fraction of the time that a function takes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..compile.llvm import I64

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]  # in a kernel, this is what `int` means


@intrinsic
def round_down(typing: Any, number: Any, unit: Any) -> Any:
    """To a multiple of `unit`, which is a power of two."""
    return types.int64(types.int64, types.int64), lambda _, builder, __, values: builder.and_(
        values[0], builder.neg(values[1])
    )


@intrinsic
def round_up(typing: Any, number: Any, unit: Any) -> Any:
    """To a multiple of `unit`, which is a power of two."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.and_(builder.add(values[0], builder.sub(values[1], I64(1))), builder.neg(values[1]))

    return types.int64(types.int64, types.int64), emit


@intrinsic
def low_bits(typing: Any, count: Any) -> Any:
    """A mask of the lowest `count` bits, for a count below 64."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.sub(builder.shl(I64(1), values[0]), I64(1))


@intrinsic
def bit_at(typing: Any, word: Any, place: Any) -> Any:
    """0 or 1."""
    return types.int64(types.int64, types.int64), lambda _, builder, __, values: builder.and_(
        builder.lshr(*values), I64(1)
    )


@intrinsic
def without_lowest_bit(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.and_(
        values[0], builder.sub(values[0], I64(1))
    )


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The place of the lowest bit that is set."""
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
