"""How a vector of booleans is held, in LLVM's terms.

AVX-512 has registers of bits. Other processors want lanes of all ones or all zeros, as wide as the numbers; given bits,
LLVM narrows and widens them around each logical operation, which costs more than the operation.
"""

from typing import Any

from llvmlite import ir

from ..compile.llvm import I32, I64, llvm_call
from ..compile.processor import has_feature
from ..compile.vector_types import WIDTH, mask_type

HALF = WIDTH // 2
_BITS, _WORDS, _FLOATS = (ir.VectorType(element, WIDTH) for element in (ir.IntType(1), I32, ir.FloatType()))


def from_bits(builder: Any, bits: Any) -> Any:
    return bits if mask_type() == _BITS else builder.sext(bits, _WORDS)


def to_bits(builder: Any, mask: Any) -> Any:
    return builder.icmp_signed("<", mask, ir.Constant(mask.type, None)) if mask.type.element == I32 else mask


def halves(builder: Any, vector: Any) -> list[Any]:
    lanes = (ir.Constant(ir.VectorType(I32, HALF), list(range(first, first + HALF))) for first in (0, HALF))
    return [builder.shuffle_vector(vector, vector, each) for each in lanes]


def as_integer(builder: Any, mask: Any) -> Any:
    """Lane 0 is the lowest bit."""
    if mask.type.count == HALF:
        floats = builder.bitcast(mask, ir.VectorType(ir.FloatType(), HALF))
        return builder.zext(llvm_call(builder, "llvm.x86.avx.movmsk.ps.256", I32, floats), I64)
    return builder.zext(builder.bitcast(to_bits(builder, mask), ir.IntType(mask.type.count)), I64)


def opaque(builder: Any, vector: Any) -> Any:
    """The same vector of 32-bit lanes, through a fence that emits no instruction but hides where it came from."""
    if vector.type not in (_WORDS, _FLOATS) or has_feature("avx512f"):
        return vector
    fenced = llvm_call(builder, f"llvm.arithmetic.fence.v{WIDTH}f32", _FLOATS, builder.bitcast(vector, _FLOATS))
    return builder.bitcast(fenced, vector.type)
