"""Sort each lane of many vectors by itself, with minima and maxima alone (Batcher's odd-even merge sort).

Vectors are sorted in registers, in *blocks* of eight. A network that sorts numbers also sorts sorted blocks, if each
of its comparisons merges two blocks and leaves the lower half in the first.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..compile.llvm import I32, I64, llvm_call
from .lanes import WIDTH
from .pointers import load_unaligned, store_unaligned

BLOCK = 8
_VECTOR = ir.VectorType(I32, WIDTH)


def comparisons(size: int, sorted_run: int = 1) -> Iterator[tuple[int, int]]:
    """The pairs of places to put in order, given runs that are sorted already."""
    while sorted_run < size:
        distance = sorted_run
        while distance:
            for start in range(distance % sorted_run, size - distance, 2 * distance):
                for low in range(start, min(start + distance, size - distance)):
                    if low // (2 * sorted_run) == (low + distance) // (2 * sorted_run):
                        yield low, low + distance
            distance //= 2
        sorted_run *= 2


def _sort_blocks(builder: Any, blocks: Any, sorted_run: int) -> None:
    places = [builder.gep(block, [I64(i)]) for block in blocks for i in range(BLOCK)]
    vectors = [load_unaligned(builder, place, _VECTOR) for place in places]
    for low, high in comparisons(len(places), sorted_run):
        pair = vectors[low], vectors[high]
        vectors[low], vectors[high] = (
            llvm_call(builder, f"llvm.{end}.v16i32", _VECTOR, *pair) for end in ("smin", "smax")
        )
    for vector, place in zip(vectors, places):
        store_unaligned(builder, vector, place)


@intrinsic
def sort_block(typing: Any, block: Any) -> Any:
    return types.void(block), lambda _, builder, __, blocks: _sort_blocks(builder, blocks, 1)


@intrinsic
def merge_blocks(typing: Any, low: Any, high: Any) -> Any:
    return types.void(low, high), lambda _, builder, __, blocks: _sort_blocks(builder, blocks, BLOCK)
