"""A compiled step as bytes, and back."""

import marshal
from typing import Any

import numba


def as_bytes(symbol: str, library: Any) -> bytes:
    return marshal.dumps((symbol, library.serialize_using_object_code()))


def loaded(stored: bytes) -> tuple[int, object]:
    """The address of the step's code, and the object that keeps it alive."""
    symbol, code = marshal.loads(stored)
    library = numba.core.registry.cpu_target.target_context.codegen().unserialize_library(code)
    return library.get_pointer_to_function(symbol), library
