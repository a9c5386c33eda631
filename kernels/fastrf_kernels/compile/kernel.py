"""How Python functions become machine code. docs/contributing.md teaches this dialect.

A *step* is compiled on first use, cached on disk and called by address, so a recipe can swap one step for another
without compiling the rest again. Its first argument is a Struct; any others are integers, pointers or structs.
An *inline* function or a *subroutine* is compiled into each step that calls it.

There are two compilers, which give the same bits. `public` uses Numba's public interface, and is the reference. `quick`
makes the first call about three times shorter, and is used only on the versions of Numba that it is tested on.
"""

import functools
import gc
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from . import cache
from .checks import CHECKED, raise_failure
from .llvm import I8, I64
from .structs import Address, Struct, numba_type

QUICK_NUMBA_VERSIONS = {(0, 68)}
IS_QUICK = (
    numba.version_info.short in QUICK_NUMBA_VERSIONS and not CHECKED and os.environ.get("FASTRF_COMPILER") != "public"
)
if IS_QUICK:
    from . import quick as compiler
else:
    from . import public as compiler  # type: ignore[no-redef]

Function = TypeVar("Function", bound=Callable[..., Any])
_compiling = threading.RLock()


def inline(function: Function) -> Function:
    """Let compiled code call this function, pasted in at each call."""
    compiler.register(function, is_pasted=True)
    return function


def subroutine(function: Function) -> Function:
    """Let compiled code call this function, leaving LLVM to decide whether to paste it in."""
    compiler.register(function, is_pasted=False)
    return function


@functools.cache
def _announce() -> None:
    print("fastrf: compiling kernels for this machine; later runs load them from disk.", file=sys.stderr)


@contextmanager
def _no_collection() -> Iterator[None]:
    """A compilation makes millions of objects, and Python's searches for cycles among them would add a fifth to it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Step:
    """A kernel that is called by address. *Traits* are compile-time constants, read as fields of its structs."""

    def __init__(self, function: Callable[..., Any], traits: Any = None, parallel: bool = False) -> None:
        self.function = function
        self.traits = traits
        self.parallel = parallel

    @functools.cache  # noqa: B019 (steps live as long as the process)
    def given(self, traits: Any) -> "Step":
        """The same step, specialised for a hashable record of constants whose `name` is unique."""
        return Step(self.function, traits)

    @property
    def address(self) -> int:
        if "_address" not in vars(self):
            with _compiling:
                if "_address" not in vars(self):
                    self._address, self._code = self._load()
        return self._address

    def __call__(self, struct: Struct, *numbers: int) -> None:
        """Run the step on this thread, without the GIL. Its result is for other steps alone."""
        self.foreign(struct.address, *numbers)

    @functools.cached_property
    def foreign(self) -> Callable[..., int]:
        """The step as a function of addresses and integers."""
        function = compiler.foreign_function(self.address, len(inspect.signature(self.function).parameters))
        return (lambda *words: raise_failure(function(*words))) if CHECKED else function

    def _load(self) -> tuple[int, object]:
        name = f"{self.function.__module__}.{self.function.__name__}.{getattr(self.traits, 'name', 'plain')}"
        name += cache.key_of_outside_code(self.function, *getattr(self.traits, "functions", ()))
        hints = [parameter.annotation for parameter in inspect.signature(self.function).parameters.values()]
        arguments = tuple(numba_type(hint, self.traits) for hint in hints)
        with _no_collection():
            return compiler.load(name, self.function, arguments, self.parallel, _announce)


def step(function: Callable[..., Any]) -> Step:
    return Step(function)


class Stage(Struct):
    """A step together with the state that it reads and the scratch memory that it owns.

    Subclasses add those as fields. A caller needs to know nothing of them, and an optional stage is simply null.
    """

    run: Address


@intrinsic
def call(typing: Any, address: Any, *arguments: Any) -> Any:
    """Call a step by its address, and give the integer it returns, or 0 for None."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return compiler.emit_call(builder, values[0], _as_words(context, builder, values[1], arguments))

    return types.int64(types.int64, types.StarArgTuple.from_types(arguments)), emit


@intrinsic
def run_stage(typing: Any, *arguments: Any) -> Any:
    """`run_stage(stage, *others)` is `call(stage.run, stage, *others)`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.load(builder.extract_value(values[0], 0))
        return compiler.emit_call(builder, address, _as_words(context, builder, values[0], arguments))

    return types.int64(types.StarArgTuple.from_types(arguments)), emit


def _as_words(context: Any, builder: Any, values: Any, kinds: tuple[Any, ...]) -> list[Any]:
    return [
        context.cast(builder, value, kind, types.int64) if isinstance(kind, types.Integer) else value
        for value, kind in zip(cgutils.unpack_tuple(builder, values, len(kinds)), kinds)
    ]


@intrinsic
def struct_at(typing: Any, address: Any) -> Any:
    """An address in the form that `call` passes as a step's struct."""
    return types.voidptr(types.int64), lambda context, builder, _, values: builder.inttoptr(values[0], I8.as_pointer())


@intrinsic(prefer_literal=True)
def unrolled(typing: Any, count: Any, body: Any, *arguments: Any) -> Any:
    """`for i in range(count): body(i, *arguments)`, with no loop, for a constant count."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    arguments = tuple(map(types.unliteral, arguments))
    body_signature = typing.resolve_function_type(body, (types.int64, *arguments), {})

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        given = cgutils.unpack_tuple(builder, values[2], len(arguments))
        if not IS_QUICK:  # an empty instruction keeps LLVM from turning the caller's look-ups into slow gathers
            builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        for i in range(count.literal_value):
            context.get_function(body, body_signature)(builder, [I64(i), *given])

    return types.void(count, body, types.StarArgTuple.from_types(arguments)), emit
