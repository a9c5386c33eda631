"""The checked mode, `FASTRF_CHECKED=1`: kernels may assert, and every read and write is tested against its buffer.

Addresses use 48 bits, so a pointer carries a *tag* above them, which arithmetic keeps. The tag of an array is its row
in a table of bounds. That of a buffer on the stack is its size, and its start follows from its alignment. A bad access
is noted and sent to a spare page, and the caller of the step raises.
"""

import functools
import operator
import os
import weakref
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import carray, cfunc, types
from numba.extending import intrinsic, lower_builtin, models, register_model

from .llvm import I8, I64, llvm_call

CHECKED = os.environ.get("FASTRF_CHECKED", "0") not in ("", "0")
_ADDRESS_BITS = 48
_ON_STACK = 1 << 14  # a flag in the tag, below which is the buffer's size in units
_STACK_UNIT, _STACK_BLOCK = 4, 1 << 16  # bytes; a buffer starts a quarter of the way into an aligned block
_FAILED_ASSERT, _SPARE_BYTES = -1, 1 << 28

_bounds = np.zeros((_ON_STACK, 2), np.int64)  # row 0 stands for no tag, and holds the first failure instead
_free_tags = list(range(1, _ON_STACK))
_names: dict[int, str] = {}


class _CheckedPointer(types.CPointer):
    pass


Pointer: Any = _CheckedPointer if CHECKED else types.CPointer
register_model(_CheckedPointer)(models.PointerModel)


@lower_builtin(operator.getitem, _CheckedPointer, types.Integer)
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_element(context, builder, signature, values))


@lower_builtin(operator.setitem, _CheckedPointer, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, values: Any) -> None:
    builder.store(values[2], _element(context, builder, signature, values))


def _element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    index = context.cast(builder, values[1], signature.args[1], types.int64)
    return accessed(builder, builder.gep(values[0], [index]), context.get_data_type(signature.args[0].dtype))


def accessed(builder: Any, pointer: Any, size: Any) -> Any:
    """The pointer to use for an access. `size` is the LLVM type that is read or written, or a count of bytes."""
    if not CHECKED:
        return pointer
    n_bytes = I64(_bytes_in(size)) if isinstance(size, ir.Type) else size
    return builder.inttoptr(
        llvm_call(builder, "fastrf_access", I64, builder.ptrtoint(pointer, I64), n_bytes), pointer.type
    )


def _bytes_in(kind: Any) -> int:
    if isinstance(kind, ir.VectorType):
        return kind.count * _bytes_in(kind.element)
    return kind.width // 8 if isinstance(kind, ir.IntType) else 4 if isinstance(kind, ir.FloatType) else 8


def stack_buffer(builder: Any, element: Any, count: int) -> Any:
    with builder.goto_entry_block():
        if not CHECKED:
            return builder.alloca(element, size=count)
        n_bytes = count * _bytes_in(element)
        assert n_bytes <= _STACK_BLOCK // 2
        room = builder.alloca(ir.IntType(8), size=2 * _STACK_BLOCK)
    block = builder.and_(builder.add(builder.ptrtoint(room, I64), I64(_STACK_BLOCK - 1)), I64(-_STACK_BLOCK))
    tag = _ON_STACK | -(-n_bytes // _STACK_UNIT)
    return builder.inttoptr(builder.add(block, I64((tag << _ADDRESS_BITS) + _STACK_BLOCK // 4)), element.as_pointer())


def tagged(address: int, array: np.ndarray, name: str, owner: object) -> int:
    """The address with a tag for the array's bounds, which holds for as long as the owner lives."""
    if not _free_tags:
        return address
    tag = _free_tags.pop()
    _bounds[tag] = np.lib.array_utils.byte_bounds(array)
    _names[tag] = name
    weakref.finalize(owner, _free_tags.append, tag)
    return address | (tag << _ADDRESS_BITS)


def returned(builder: Any, word: Any) -> Any:
    """A checked step gives its result plus 1, since Numba gives 0 after printing a failed assertion."""
    return llvm_call(builder, "fastrf_returned", I64, word) if CHECKED else word


def raise_failure(word: int) -> int:
    """The result of a checked step that Python called, unless it or any step since the last call failed."""
    (failure, offset), _bounds[0] = _bounds[0].tolist(), 0
    if failure > 0:
        name = "a buffer on the stack" if failure & _ON_STACK else f"`{_names[failure]}`"
        raise IndexError(f"a kernel went outside {name}, at byte {offset}")
    if failure or not word:
        raise AssertionError("an assertion failed in a kernel; Numba has printed it")
    return word - 1


@intrinsic
def _as_pointer(typing: Any, address: Any) -> Any:
    return types.voidptr(types.int64), lambda _, builder, __, values: builder.inttoptr(values[0], I8.as_pointer())


@functools.cache
def link() -> object:
    """Make the two functions that checked code calls. Gives what must be kept alive."""
    spare = np.zeros(_SPARE_BYTES, np.uint8)
    table = _bounds.ctypes.data
    spare_middle = spare.ctypes.data + _SPARE_BYTES // 2

    @cfunc("int64(int64, int64)")
    def access(pointer: int, size: int) -> int:
        bounds = carray(_as_pointer(table), (_ON_STACK, 2), np.int64)
        tag, address = divmod(pointer, 1 << _ADDRESS_BITS)
        if tag & _ON_STACK:
            low = (address & -_STACK_BLOCK) + _STACK_BLOCK // 4
            high = low + (tag - _ON_STACK) * _STACK_UNIT
        else:
            low, high = bounds[tag, 0], bounds[tag, 1]
        if tag == 0 or size == 0 or low <= address <= address + size <= high:
            return address
        if bounds[0, 0] == 0:
            bounds[0, 0], bounds[0, 1] = tag, address - low
        return spare_middle

    @cfunc("int64(int64)")
    def unwrap(word: int) -> int:
        if word == 0:
            carray(_as_pointer(table), 1, np.int64)[0] = _FAILED_ASSERT
        return max(word - 1, 0)

    binding.add_symbol("fastrf_access", access.address)
    binding.add_symbol("fastrf_returned", unwrap.address)
    return spare, access, unwrap


if CHECKED:
    link()
