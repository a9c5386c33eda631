"""Store the chosen lanes of a vector side by side. Processors differ too much here for one form to be fast on all."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..compile.llvm import I8, I32, I64, llvm_call
from ..compile.processor import has_feature
from ..compile.vector_types import WIDTH, LanesType
from .masks import HALF, as_integer, halves, opaque
from .pointers import store_unaligned

# For each mask of eight lanes: the chosen ones, then the others backwards.
_ORDERS = bytes(
    lane for mask in range(256) for lane in sorted(range(HALF), key=lambda i: i if (mask >> i) & 1 else WIDTH - i)
)


@intrinsic
def store_chosen(typing: Any, pointer: Any, vector: Any, mask: Any) -> Any:
    """Gives the number chosen. Up to 16 elements are written; those past the chosen ones are copies of some lane."""
    signature = types.int64(pointer, LanesType(pointer.dtype), mask)
    return signature, lambda _, builder, __, values: _method(values[1])(builder, *values, None)


@intrinsic
def store_parted(typing: Any, pointer: Any, vector: Any, mask: Any, end: Any) -> Any:
    """The same, and the other lanes go backwards from just before `end`, where 16 more elements may be written."""
    signature = types.int64(pointer, LanesType(pointer.dtype), mask, pointer)
    return signature, lambda _, builder, __, values: _method(values[1])(builder, *values)


def _method(vector: Any) -> Any:
    if vector.type.element != I32 or not has_feature("avx2"):
        return _one_by_one
    return _compress if has_feature("avx512f") else _permute


def _store(builder: Any, value: Any, pointer: Any, place: Any) -> None:
    store_unaligned(builder, value, builder.gep(pointer, [place]))


def _compress(builder: Any, pointer: Any, vector: Any, mask: Any, end: Any) -> Any:
    def compressed(chosen: Any) -> Any:
        return llvm_call(builder, "llvm.x86.avx512.mask.compress.v16i32", vector.type, vector, vector, chosen)

    _store(builder, compressed(mask), pointer, I64(0))
    if end:
        others = compressed(builder.not_(mask))
        backwards = ir.Constant(vector.type, list(reversed(range(WIDTH))))
        _store(builder, builder.shuffle_vector(others, others, backwards), end, I64(-WIDTH))
    return builder.ctpop(as_integer(builder, mask))


def _permute(builder: Any, pointer: Any, vector: Any, mask: Any, end: Any) -> Any:
    order_bytes, count = ir.VectorType(I8, HALF), I64(0)
    table = builder.module.globals.get("lane_orders") or cgutils.global_constant(
        builder, "lane_orders", cgutils.make_bytearray(_ORDERS)
    )
    for stop, half, half_mask in zip((HALF, WIDTH), halves(builder, vector), halves(builder, opaque(builder, mask))):
        chosen = as_integer(builder, half_mask)
        entry = builder.gep(builder.bitcast(table, order_bytes.as_pointer()), [chosen])
        order = builder.zext(builder.load(entry, align=1), half.type)
        permuted = llvm_call(builder, "llvm.x86.avx2.permd", half.type, half, order)
        _store(builder, permuted, pointer, count)
        if end:
            _store(builder, permuted, end, builder.sub(count, I64(stop)))
        count = builder.add(count, builder.ctpop(chosen))
    return count


def _one_by_one(builder: Any, pointer: Any, vector: Any, mask: Any, end: Any) -> Any:
    chosen, count = as_integer(builder, mask), I64(0)
    for lane in range(WIDTH):
        element = builder.extract_element(vector, I32(lane))
        _store(builder, element, pointer, count)
        if end:
            _store(builder, element, end, builder.sub(count, I64(lane + 1)))
        count = builder.add(count, builder.and_(builder.lshr(chosen, I64(lane)), I64(1)))
    return count
