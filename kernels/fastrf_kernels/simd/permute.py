"""Pick any of 16 consecutive floats into each lane. Only AVX-512 does that faster than one load for each."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..compile.checks import accessed
from ..compile.llvm import I32, I64, llvm_call
from ..compile.processor import has_feature
from ..compile.vector_types import WIDTH, LanesType
from .masks import HALF, halves


def can_permute() -> bool:
    return has_feature("avx512f")


@intrinsic
def load_permuted(typing: Any, pointer: Any, count: Any, places: Any) -> Any:
    """`pointer[places % 16]`. Only the first `count` floats are read."""
    kind = LanesType(pointer.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (source, count, places), vector = values, context.get_value_type(kind)
        source = accessed(builder, source, builder.mul(count, I64(pointer.dtype.bitwidth // 8)))
        source = builder.bitcast(source, vector.as_pointer())
        first_bits = builder.trunc(builder.sub(builder.shl(I64(1), count), I64(1)), ir.IntType(WIDTH))
        exists = builder.bitcast(first_bits, ir.VectorType(ir.IntType(1), WIDTH))
        name = f"llvm.masked.load.v{WIDTH}{vector.element.intrinsic_name}.p0"
        floats = llvm_call(builder, name, vector, source, I32(1), exists, ir.Constant(vector, None))
        if pointer.dtype == types.float32:
            return llvm_call(builder, "llvm.x86.avx512.permvar.sf.512", vector, floats, places)
        low, high = halves(builder, floats)
        picked = [
            llvm_call(
                builder,
                "llvm.x86.avx512.vpermi2var.pd.512",
                low.type,
                low,
                builder.zext(half, ir.VectorType(I64, HALF)),
                high,
            )
            for half in halves(builder, places)
        ]
        return builder.shuffle_vector(*picked, ir.Constant(ir.VectorType(I32, WIDTH), list(range(WIDTH))))

    return kind(pointer, types.int64, places), emit
