"""The reference compiler: `register_jitable` for helpers, and a `cfunc` for each step.

Only keeping a step's machine code goes beyond Numba's public interface, whose own cache reads from no folder that it
cannot write to. If a later Numba changes that part, steps are compiled in each process instead.
"""

import ctypes
import types as python_types
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numba
from llvmlite import ir
from numba import cfunc, njit, types
from numba.extending import intrinsic, register_jitable

from . import cache, machine_code
from .checks import CHECKED, returned
from .llvm import I64

_OPTIONS = {"error_model": "numpy", "_nrt": False}
_N_WORDS = 6  # that every entry takes; a step with fewer arguments ignores the rest


def register(function: Callable[..., Any], is_pasted: bool) -> None:
    # Checked code is too long to paste.
    register_jitable(forceinline=is_pasted and not CHECKED, no_cfunc_wrapper=True, **_OPTIONS)(function)


def load(
    name: str, function: Callable[..., Any], arguments: tuple[Any, ...], parallel: bool, announce: Callable[[], None]
) -> tuple[int, object]:
    """The address of the step's code, and the object that keeps it alive."""
    if stored := cache.read(f"{name}.public"):
        with suppress(Exception), numba.core.compiler_lock.global_compiler_lock:
            numba.core.registry.cpu_target.target_context.refresh()  # registers the helpers that the code links to
            return machine_code.loaded(stored)
    announce()
    with _jit_enabled():
        compiled = _compiled(function, arguments, parallel)
    with suppress(Exception):
        cache.write(f"{name}.public", machine_code.as_bytes(compiled.native_name, compiled._library))
    return compiled.address, compiled


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """People set NUMBA_DISABLE_JIT to debug their own code. Kernels work on pointers, so cannot run as Python."""
    config: Any = numba.config
    with numba.core.compiler_lock.global_compiler_lock:
        was_disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
        try:
            yield
        finally:
            config.DISABLE_JIT = was_disabled


def _entry(a: int, b: int, c: int, d: int, e: int, f: int) -> int:
    """A template, whose three functions are supplied as the globals of each copy."""
    return as_word(body(*as_arguments((a, b, c, d, e, f))))  # type: ignore[name-defined]  # noqa: F821


def _compiled(function: Callable[..., Any], arguments: tuple[Any, ...], parallel: bool) -> Any:
    if parallel:
        body = njit(parallel=True, error_model="numpy")(function)
    else:
        body = register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    functions = {"body": body, "as_arguments": _converter(arguments), "as_word": _as_word, "__name__": __name__}
    entry = python_types.FunctionType(_entry.__code__, functions)
    entry.__qualname__ = f"{function.__name__}_{uuid.uuid4().hex}"  # symbols from different processes must differ
    return cfunc(types.int64(*[types.int64] * _N_WORDS), **_OPTIONS)(entry)


def _converter(arguments: tuple[Any, ...]) -> Any:
    @intrinsic
    def as_arguments(typing: Any, words: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            converted = []
            for index, kind in enumerate(arguments):
                word = builder.extract_value(values[0], index)
                converted.append(word if kind == types.int64 else builder.inttoptr(word, context.get_value_type(kind)))
            return context.make_tuple(builder, signature.return_type, converted)

        return types.BaseTuple.from_types(arguments)(words), emit

    return as_arguments


@intrinsic
def _as_word(typing: Any, result: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = I64(0) if result == types.none else context.cast(builder, values[0], result, types.int64)
        return builder.add(word, I64(int(CHECKED)))

    return types.int64(result), emit


def emit_call(builder: Any, address: Any, words: list[Any]) -> Any:
    words = words + [I64(0)] * (_N_WORDS - len(words))
    shape = ir.FunctionType(I64, [word.type for word in words])
    return returned(builder, builder.call(builder.inttoptr(address, shape.as_pointer()), words))


def foreign_function(address: int, n_arguments: int) -> Callable[..., int]:
    return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * n_arguments)(address)
