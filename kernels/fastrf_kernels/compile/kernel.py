"""How Python functions become machine code.

A *step* is compiled on first use, cached on disk and called by address, so a recipe can swap one step for
another without compiling the rest again. Its first argument is a Struct; any others are integers or pointers.
An *inline* function or a *subroutine* is compiled into each step that calls it.
"""

import ctypes
import functools
import inspect
import marshal
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from . import cache
from .quick import HelperLibrary, StepLibrary, compile_kernel, hurrying
from .structs import Struct, numba_type

UNREAD_RESULT = ctypes.byref(ctypes.c_int64())  # for calling a step that returns nothing through `foreign`
Function = TypeVar("Function", bound=Callable[..., Any])


def _register(function: Function, pasted: bool) -> Function:
    @functools.cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        return compile_kernel(function, arguments, HelperLibrary(function.__name__), pasted)

    class Typing(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            return compiled(tuple(map(types.unliteral, arguments))).signature

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled(signature.args)
        context.add_linking_libs([result.library])
        callee = context.declare_function(builder.module, result.fndesc)
        return context.call_conv.call_function(builder, callee, signature.return_type, signature.args, values)[1]

    return function


def inline(function: Function) -> Function:
    """Let compiled code call this function, pasted in at each call."""
    return _register(function, pasted=True)


def subroutine(function: Function) -> Function:
    """Let compiled code call this function, leaving LLVM to decide whether to paste it in."""
    return _register(function, pasted=False)


@functools.cache
def _announce() -> None:
    print("fastrf: compiling kernels for this machine; later runs load them from disk.", file=sys.stderr)


class Step:
    """A kernel that is called by address. Traits are compile-time constants, read as fields of its structs."""

    def __init__(self, function: Callable[..., Any], traits: Any = None, parallel: bool = False) -> None:
        self.function, self.traits, self.parallel = function, traits, parallel

    @functools.cache  # noqa: B019 (steps live as long as the process)
    def given(self, traits: Any) -> "Step":
        """The same step, specialised for a NamedTuple of constants whose `name` is unique."""
        return Step(self.function, traits)

    @property
    def address(self) -> int:
        if "_address" not in vars(self):
            with global_compiler_lock:
                if "_address" not in vars(self):
                    self._address = self._load()
        return self._address

    def __call__(self, struct: Struct, *numbers: int) -> int:
        """Run the step on this thread, without the GIL."""
        result = ctypes.c_int64()
        self.foreign(ctypes.byref(result), None, struct.address, *numbers)
        return result.value

    @functools.cached_property
    def foreign(self) -> Any:
        # Numba's convention: pointers for the result and for an exception come first. Kernels never raise.
        words = [ctypes.c_int64] * len(inspect.signature(self.function).parameters)
        return ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, *words)(self.address)

    def _load(self) -> int:
        name = f"{self.function.__module__}.{self.function.__name__}.{getattr(self.traits, 'name', 'plain')}"
        if stored := cache.read(name):
            symbol, code = marshal.loads(stored)
            self._library = cpu_target.target_context.codegen().unserialize_library(code)
        else:
            _announce()
            hints = [parameter.annotation for parameter in inspect.signature(self.function).parameters.values()]
            with hurrying():
                result = self._compile(tuple(numba_type(hint, self.traits) for hint in hints))
            symbol, self._library = result.fndesc.llvm_func_name, result.library
            cache.write(name, marshal.dumps((symbol, self._library.serialize_using_object_code())))
        return self._library.get_pointer_to_function(symbol)

    def _compile(self, arguments: tuple[Any, ...]) -> Any:
        if self.parallel:
            options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
            driver = njit(arguments, parallel=True, **options)(self.function)
            return driver.overloads[arguments]
        library = StepLibrary(self.function.__name__)
        library.enable_object_caching()
        return compile_kernel(self.function, arguments, library, inline=False)


def step(function: Callable[..., Any]) -> Step:
    return Step(function)


@intrinsic(prefer_literal=True)
def unrolled(typing: Any, count: Any, body: Any, *arguments: Any) -> Any:
    """`for i in range(count): body(i, *arguments)`, with no loop, for a constant count."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    arguments = tuple(map(types.unliteral, arguments))
    inner = typing.resolve_function_type(body, (types.int64, *arguments), {})

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        given = cgutils.unpack_tuple(builder, values[2], len(arguments))
        for i in range(count.literal_value):
            context.get_function(body, inner)(builder, [ir.IntType(64)(i), *given])

    return types.void(count, body, types.StarArgTuple.from_types(arguments)), emit


@intrinsic
def call(typing: Any, address: Any, *arguments: Any) -> Any:
    """Call a step by its address, and give the integer it returns, or 0 for None."""
    widened = [types.int64 if isinstance(kind, types.Integer) else kind for kind in arguments]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = cgutils.unpack_tuple(builder, values[1], len(arguments))
        passed = [context.cast(builder, *each) for each in zip(given, arguments, widened)]
        result = cgutils.alloca_once_value(builder, ir.IntType(64)(0))
        passed = [result, ir.Constant(result.type, None), *passed]
        shape = ir.FunctionType(ir.IntType(32), [value.type for value in passed])
        builder.call(builder.inttoptr(values[0], shape.as_pointer()), passed)
        return builder.load(result)

    return types.int64(types.int64, types.StarArgTuple.from_types(arguments)), emit
