"""Store the chosen lanes of a vector side by side. Processors differ too much here for one form to be fast on all."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .lanes import WIDTH
from .machine import I8, I32, I64, llvm_call

_HALF = WIDTH // 2
# For each mask of eight lanes, the chosen ones first.
_ORDERS = bytes(lane for mask in range(256) for lane in sorted(range(_HALF), key=lambda lane: not mask >> lane & 1))


@intrinsic
def store_chosen(typing: Any, pointer: Any, vector: Any, mask: Any) -> Any:
    """Up to 16 elements are written. Those past the chosen ones are copies of some lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        features = context.codegen().magic_tuple()[2].split(",") if values[1].type.element == I32 else []
        (_compress if "+avx512f" in features else _permute if "+avx2" in features else _one_by_one)(builder, *values)

    return (types.void(pointer, vector, mask), emit) if pointer.dtype == vector.element else None


def _store(builder: Any, vector: Any, pointer: Any) -> None:
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=1)


def _compress(builder: Any, pointer: Any, vector: Any, mask: Any) -> None:
    name = "llvm.x86.avx512.mask.compress.v16i32"
    _store(builder, llvm_call(builder, name, vector.type, vector, vector, mask), pointer)


def _permute(builder: Any, pointer: Any, vector: Any, mask: Any) -> None:
    half, order_bytes = ir.VectorType(I32, _HALF), ir.VectorType(I8, _HALF)
    table = builder.module.globals.get("lane_orders") or cgutils.global_constant(
        builder, "lane_orders", cgutils.make_bytearray(_ORDERS)
    )
    for first in 0, _HALF:
        lanes = ir.Constant(half, list(range(first, first + _HALF)))
        chosen = builder.zext(builder.bitcast(builder.shuffle_vector(mask, mask, lanes), I8), I64)
        entry = builder.gep(builder.bitcast(table, order_bytes.as_pointer()), [chosen], source_etype=order_bytes)
        order = builder.zext(builder.load(entry, align=1, typ=order_bytes), half)
        _store(
            builder,
            llvm_call(builder, "llvm.x86.avx2.permd", half, builder.shuffle_vector(vector, vector, lanes), order),
            pointer,
        )
        pointer = builder.gep(pointer, [builder.ctpop(chosen)], source_etype=I32)


def _one_by_one(builder: Any, pointer: Any, vector: Any, mask: Any) -> None:
    chosen = builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), I64)
    for lane in range(WIDTH):
        builder.store(builder.extract_element(vector, I32(lane)), pointer)
        pointer = builder.gep(
            pointer, [builder.and_(builder.lshr(chosen, I64(lane)), I64(1))], source_etype=vector.type.element
        )
