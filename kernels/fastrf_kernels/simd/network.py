"""Sort a few vectors of int32 in registers, by a bitonic network, with no branch on the data.

The result runs down the columns: of n vectors, lane l of vector v holds element l·n + v. Most comparisons are then
between whole vectors, and so are running totals over the sorted order.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..compile.llvm import I32, I64, llvm_call
from .lanes import WIDTH
from .pointers import load_unaligned, store_unaligned

VECTOR_COUNTS = 2, 3, 4, 6, 8, 12
_VECTOR = ir.VectorType(I32, WIDTH)


class _Network:
    def __init__(self, builder: Any, vectors: list[Any]) -> None:
        self.builder, self.vectors = builder, vectors

    def sort(self) -> None:
        everything = range(len(self.vectors))
        self._sort_columns(everything)
        for run in 1, 2, 4, 8:  # merge sorted runs of this many columns, two by two
            self._compare_mirrored(run)
            for distance in 4, 2, 1:
                if distance < run:
                    self.vectors = [self._across(each, each, distance, distance) for each in self.vectors]
            self._finish_columns(everything)

    def shuffled(self, first: Any, second: Any, lanes: Any) -> Any:
        return self.builder.shuffle_vector(first, second, ir.Constant(_VECTOR, list(lanes)))

    def _sort_columns(self, part: range) -> None:
        if len(part) in (1, 3):
            self._finish_columns(part)
            return
        low, high = part[: len(part) // 2], part[len(part) // 2 :]
        self._sort_columns(low)
        self._sort_columns(high)
        self._exchange(zip(low, reversed(high)))
        self._finish_columns(low)
        self._finish_columns(high)

    def _finish_columns(self, part: range) -> None:
        """Sort columns that rise once and fall once."""
        if len(part) == 3:
            self._exchange([(part[0], part[2]), (part[0], part[1]), (part[1], part[2])])
        elif len(part) > 1:
            low, high = part[: len(part) // 2], part[len(part) // 2 :]
            self._exchange(zip(low, high))
            self._finish_columns(low)
            self._finish_columns(high)

    def _compare_mirrored(self, run: int) -> None:
        self.vectors = [self._across(*pair, 2 * run - 1, run) for pair in zip(self.vectors, reversed(self.vectors))]

    def _across(self, vector: Any, other: Any, flipped: int, upper: int) -> Any:
        """Each lane meets lane ^ flipped of the other vector, and keeps the larger if it has the bit `upper`."""
        smaller, larger = self._ends(vector, self.shuffled(other, other, (lane ^ flipped for lane in range(WIDTH))))
        return self.shuffled(smaller, larger, (lane + WIDTH * bool(lane & upper) for lane in range(WIDTH)))

    def _exchange(self, pairs: Any) -> None:
        for low, high in pairs:
            self.vectors[low], self.vectors[high] = self._ends(self.vectors[low], self.vectors[high])

    def _ends(self, first: Any, second: Any) -> list[Any]:
        return [llvm_call(self.builder, f"llvm.{end}.v16i32", _VECTOR, first, second) for end in ("smin", "smax")]


def _sort_in_place(builder: Any, pointer: Any, count: int) -> None:
    first = builder.bitcast(pointer, _VECTOR.as_pointer())
    places = [builder.gep(first, [I64(i)]) for i in range(count + 1)]
    network = _Network(builder, [load_unaligned(builder, place, _VECTOR) for place in places[:-1]])
    network.sort()
    following = network.shuffled(network.vectors[0], network.vectors[-1], [*range(1, WIDTH), 2 * WIDTH - 1])
    for vector, place in zip([*network.vectors, following], places):
        store_unaligned(builder, vector, place)


@intrinsic
def sort_vectors(typing: Any, pointer: Any, count: Any) -> Any:
    """`count` is one of VECTOR_COUNTS.

    One more vector is written, so that each element is followed at a distance of 16 by the next. The last is its own.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        done = builder.append_basic_block()
        choice = builder.switch(values[1], done)
        for n_vectors in VECTOR_COUNTS:
            choice.add_case(I64(n_vectors), block := builder.append_basic_block())
            builder.position_at_end(block)
            _sort_in_place(builder, values[0], n_vectors)
            builder.branch(done)
        builder.position_at_end(done)

    return types.void(pointer, types.int64), emit
