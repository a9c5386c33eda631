"""A short way through Numba's compiler, for the plain subset of Python that kernels use.

Kernels have no closures, exceptions, `with` blocks or memory of their own, so the passes for those are left out.
"""

import functools
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from llvmlite import binding as llvm
from llvmlite import ir as llvm_ir
from numba.core import analysis, bytecode, compiler, funcdesc, ir, ir_utils, lowering, ssa, targetconfig, typed_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.interpreter import Interpreter
from numba.core.registry import cpu_target
from numba.core.typing import signature

from .structs import kept_apart, trait_of

_signatures: dict[Any, Any] = {}
_forms: dict[Any, Any] = {}  # of the functions whose branches test no trait


class Compiled(NamedTuple):
    signature: Any
    fndesc: Any
    library: Any


class _Library(JITCodeLibrary):
    def __init__(self, name: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            for own in (own for block in function.blocks for own in block.instructions if own.opname == "store"):
                if "tbaa" not in own.metadata and not isinstance(own.operands[1], llvm_ir.AllocaInstr):
                    kept_apart(own, "array element")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class HelperLibrary(_Library):
    """Holds a helper's LLVM text for its callers. Optimising it alone as well would triple the compile time."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class StepLibrary(_Library):
    """Neither vectorised nor unrolled: kernels do both themselves, and LLVM would turn look-ups into slow gathers."""

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(2)
        options.loop_vectorization = options.slp_vectorization = False
        options.loop_interleaving = options.loop_unrolling = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _Lower(lowering.Lower):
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
    typing, context, flags = cpu_target.typing_context, _target_context(), _flags()
    with targetconfig.ConfigStack().enter(flags):
        typing.refresh()
        context.refresh()
        code = _intermediate_form(function, arguments)
        kinds, returns, call_types, _ = typed_passes.type_inference_stage(typing, context, code, arguments, None)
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
        code = Interpreter(identity).interpret(bytecode.ByteCode(identity))
        has_traits = _follow_traits(code, arguments)
        for label in analysis.compute_cfg_from_blocks(code.blocks).dead_nodes():
            del code.blocks[label]
        code = ssa.reconstruct_ssa(code)
        if not has_traits:
            _forms[function] = code.copy()
    code.func_id = identity
    return code


def _follow_traits(code: Any, arguments: tuple[Any, ...]) -> bool:
    """Where a branch tests a trait, keep only the side that is taken. Say whether any does."""

    def known(variable: Any) -> Any:
        source = ir_utils.guard(ir_utils.get_definition, code, variable)
        if isinstance(source, ir.Arg):
            return arguments[source.index]
        return trait_of(known(source.value), source.attr) if getattr(source, "op", "") == "getattr" else None

    found = False
    for block in code.blocks.values():
        if isinstance(branch := block.terminator, ir.Branch):
            test = ir_utils.guard(ir_utils.get_definition, code, branch.cond)
            if getattr(test, "op", "") == "call" and isinstance(taken := known(test.args[0]), bool):
                block.body[-1], found = ir.Jump(branch.truebr if taken else branch.falsebr, branch.loc), True
    return found


@contextmanager
def hurrying() -> Iterator[None]:
    """Spare Numba's front end two repeated jobs: typing the same call again, and collecting garbage."""
    context, collects = cpu_target.typing_context, gc.isenabled()
    resolve = context.resolve_function_type

    def resolve_once(function: Any, arguments: Any, keywords: Any) -> Any:
        key = function, tuple(arguments)
        if keywords or key not in _signatures:
            _signatures[key] = resolve(function, arguments, keywords)
        return _signatures.pop(key) if keywords else _signatures[key]

    context.resolve_function_type = resolve_once
    gc.disable()
    try:
        yield
    finally:
        del context.resolve_function_type
        if collects:
            gc.enable()
