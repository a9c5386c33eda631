"""The compiled types of vectors, which structs may hold. `simd/` has their operations."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from .llvm import I32
from .processor import has_feature

WIDTH = 16


def mask_type() -> Any:
    """See simd/masks.py."""
    return ir.VectorType(ir.IntType(1) if has_feature("avx512f") else I32, WIDTH)


class LanesType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = types.unliteral(element)
        super().__init__(f"Lanes_{self.element}")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        vector = ir.VectorType(manager.lookup(kind.element).get_value_type(), WIDTH)
        super().__init__(manager, kind, mask_type() if kind.element == types.boolean else vector)


class VectorPointer(types.CPointer):
    """Its elements are whole vectors."""


register_model(VectorPointer)(models.PointerModel)
