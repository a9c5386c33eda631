"""A short way through Numba's compiler, for the plain subset of Python that kernels use.

Kernels have no closures, exceptions, `with` blocks or memory of their own, so the passes for those are left out.
This builds on Numba's private classes, and changes none of them.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import binding as llvm
from llvmlite import ir as llvm_ir
from numba import njit, types
from numba.core import (
    analysis,
    bytecode,
    cgutils,
    compiler,
    funcdesc,
    ir,
    ir_utils,
    lowering,
    ssa,
    targetconfig,
    typed_passes,
)
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.interpreter import Interpreter
from numba.core.registry import cpu_target
from numba.core.typing import signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from . import cache, machine_code
from .llvm import I32, I64
from .structs import kept_apart, trait_of

_forms: dict[Any, Any] = {}  # of the functions whose branches test no trait


def register(function: Callable[..., Any], is_pasted: bool) -> None:
    @functools.cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        return compile_kernel(function, arguments, HelperLibrary(function.__name__), is_pasted)

    class Typing(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            return compiled(tuple(map(types.unliteral, arguments))).signature

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled(signature.args)
        # LLVM links only what is called already, so a helper comes before those that it calls.
        context.add_linking_libs(dict.fromkeys([result.library, *result.library._linking_libraries]))
        callee = context.declare_function(builder.module, result.fndesc)
        return context.call_conv.call_function(builder, callee, signature.return_type, signature.args, values)[1]


@global_compiler_lock
def load(
    name: str, function: Callable[..., Any], arguments: tuple[Any, ...], parallel: bool, announce: Callable[[], None]
) -> tuple[int, object]:
    """The address of the step's code, and the object that keeps it alive."""
    if stored := cache.read(name):
        return machine_code.loaded(stored)
    announce()
    if parallel:
        options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
        result = njit(arguments, parallel=True, **options)(function).overloads[arguments]
    else:
        cpu_target.typing_context.refresh()
        _target_context().refresh()
        library = StepLibrary(function.__name__)
        library.enable_object_caching()
        result = compile_kernel(function, arguments, library, inline=False)
    symbol = result.fndesc.llvm_func_name
    cache.write(name, machine_code.as_bytes(symbol, result.library))
    return result.library.get_pointer_to_function(symbol), result.library


def emit_call(builder: Any, address: Any, words: list[Any]) -> Any:
    """In Numba's convention, pointers for the result and for an exception come first. These kernels never raise."""
    result = cgutils.alloca_once_value(builder, I64(0))
    words = [result, llvm_ir.Constant(result.type, None), *words]
    builder.call(
        builder.inttoptr(address, llvm_ir.FunctionType(I32, [word.type for word in words]).as_pointer()), words
    )
    return builder.load(result)


def foreign_function(address: int, n_arguments: int) -> Callable[..., int]:
    """Python reads no step's result, so all calls share one place for it."""
    shape = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, *[ctypes.c_int64] * n_arguments)
    return functools.partial(shape(address), ctypes.byref(ctypes.c_int64()), None)


class Compiled(NamedTuple):
    signature: Any
    fndesc: Any
    library: Any


class _Library(JITCodeLibrary):
    def __init__(self, name: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            for store in (each for block in function.blocks for each in block.instructions if each.opname == "store"):
                if "tbaa" not in store.metadata and not isinstance(store.operands[1], llvm_ir.AllocaInstr):
                    kept_apart(store, "array element")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class HelperLibrary(_Library):
    """Holds a helper's own code alone. Linking and optimising it here as well would triple the compile time."""

    def finalize(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "linkonce_odr"
        self._shared_module, self._finalized = self._final_module, True


class StepLibrary(_Library):
    """Neither vectorised nor unrolled: kernels do both themselves, and LLVM would turn look-ups into slow gathers."""

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(2)
        options.loop_vectorization = options.slp_vectorization = False
        options.loop_interleaving = options.loop_unrolling = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _Interpreter(Interpreter):
    def post_process(self, peepholes: Any, code: Any) -> Any:
        """They rewrite only what kernels do without: `with`, lists, dicts and starred arguments."""
        return code


class _Lower(lowering.Lower):
    def alloca_lltype(self, name: str, kind: Any, datamodel: Any = None) -> Any:
        """Numba also asks LLVM for the size, for a debugger."""
        return cgutils.alloca_once(self.builder, kind, name=name, zfill=False)

    def lower_binop(self, result_type: Any, expression: Any, operator: Any) -> Any:
        """Numba types each operator again here, up to four times."""
        typed, context = self.fndesc.calltypes[expression], self.context
        operands = [self._cast_var(*each) for each in zip((expression.lhs, expression.rhs), typed.args)]
        result = _implementation(operator, typed.args)(self.builder, operands)
        return context.cast(self.builder, result, typed.return_type, result_type)


@functools.cache
def _implementation(operator: Any, operands: tuple[Any, ...]) -> Any:
    function = cpu_target.typing_context.resolve_value_type(operator)
    return _target_context().get_function(function, function.get_call_type(cpu_target.typing_context, operands, {}))


@global_compiler_lock
def compile_kernel(function: Callable[..., Any], arguments: tuple[Any, ...], library: Any, inline: bool) -> Compiled:
    context = _target_context()
    flags = _flags()
    with targetconfig.ConfigStack().enter(flags):
        code = _intermediate_form(function, arguments)
        kinds, returns, call_types, _ = typed_passes.type_inference_stage(_typer, context, code, arguments, None)
        code = typed_passes.PreLowerStripPhis()._strip_phi_nodes(code)
        code._definitions = ir_utils.build_definitions(code.blocks)
        described = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            code, kinds, returns, call_types, context.mangler, inline, noalias=False, abi_tags=()
        )
        with context.push_code_library(library):
            _Lower(context, library, described, code, metadata={}).lower()
    return Compiled(signature(returns, *arguments), described, library)


@functools.cache
def _flags() -> Any:
    flags = compiler.Flags()
    flags.nrt, flags.error_model = False, "numpy"
    return flags


@functools.cache
def _target_context() -> Any:
    return compiler._make_subtarget(cpu_target.target_context, _flags())


def _intermediate_form(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    identity = bytecode.FunctionIdentity.from_function(function)  # unique, like the symbol that is named after it
    if function in _forms:
        code = _forms[function].copy()
    else:
        code = _Interpreter(identity).interpret(bytecode.ByteCode(identity))
        has_traits = _follow_traits(code, arguments)
        for label in analysis.compute_cfg_from_blocks(code.blocks).dead_nodes():
            del code.blocks[label]
        code = ssa.reconstruct_ssa(code)
        if not has_traits:
            _forms[function] = code.copy()
    code.func_id = identity
    return code


def _follow_traits(code: Any, arguments: tuple[Any, ...]) -> bool:
    """Where a branch tests a trait or `CHECKED`, keep only the side that is taken. Say whether any does."""

    def known(variable: Any) -> Any:
        source = ir_utils.guard(ir_utils.get_definition, code, variable)
        if isinstance(source, ir.Arg):
            return arguments[source.index]
        if isinstance(source, ir.Global) and source.name == "CHECKED":
            return False
        return trait_of(known(source.value), source.attr) if getattr(source, "op", "") == "getattr" else None

    found = False
    for block in code.blocks.values():
        if isinstance(branch := block.terminator, ir.Branch):
            test = ir_utils.guard(ir_utils.get_definition, code, branch.cond)
            if getattr(test, "op", "") == "call" and isinstance(taken := known(test.args[0]), bool):
                block.body[-1] = ir.Jump(branch.truebr if taken else branch.falsebr, branch.loc)
                found = True
    return found


class _RememberingTyper:
    """Numba's typing context, but it types each call only once. Inference asks about the same one many times."""

    def __init__(self) -> None:
        self._signatures: dict[Any, Any] = {}

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            return cpu_target.typing_context.resolve_function_type(function, arguments, keywords)
        key = function, tuple(arguments)
        if key not in self._signatures:
            self._signatures[key] = cpu_target.typing_context.resolve_function_type(function, arguments, keywords)
        return self._signatures[key]

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)


_typer = _RememberingTyper()
