"""Turn runs of numbers that lie in 16 places into vectors with a lane for each place."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..compile.llvm import I8, I32, I64
from ..compile.vector_types import LanesType
from .lanes import WIDTH
from .pointers import load_unaligned

QUAD = 4


def _shuffled(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(order)), order))


def _joined(builder: Any, parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    low, high = _joined(builder, parts[: len(parts) // 2]), _joined(builder, parts[len(parts) // 2 :])
    return _shuffled(builder, low, high, list(range(2 * low.type.count)))


def _within_quads(builder: Any, first: Any, second: Any, order: tuple[int, ...]) -> Any:
    """The same shuffle of each four lanes, which is the cheapest kind. From 4 up, `order` speaks of the second."""
    places = [start + i % QUAD + WIDTH * (i >= QUAD) for start in range(0, WIDTH, QUAD) for i in order]
    return _shuffled(builder, first, second, places)


@intrinsic
def load_quads(typing: Any, source: Any, offsets: Any) -> Any:
    """Read four int32 at each of 16 offsets, in bytes. Gives the firsts, the seconds, the thirds and the fourths."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, quads = builder.bitcast(values[0], I8.as_pointer()), []
        for lane in range(WIDTH):
            offset = load_unaligned(builder, builder.gep(values[1], [I64(lane)]), I64)
            quads.append(load_unaligned(builder, builder.gep(start, [offset]), ir.VectorType(I32, QUAD)))
        a, b, c, d = (_joined(builder, quads[first::QUAD]) for first in range(QUAD))
        vectors = []
        for order in (0, 4, 1, 5), (2, 6, 3, 7):
            halves = _within_quads(builder, a, b, order), _within_quads(builder, c, d, order)
            vectors += [_within_quads(builder, *halves, pairs) for pairs in ((0, 1, 4, 5), (2, 3, 6, 7))]
        return context.make_tuple(builder, signature.return_type, vectors)

    return types.UniTuple(LanesType(types.int32), QUAD)(source, offsets), emit
