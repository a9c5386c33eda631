"""Vectors of 16 numbers, as portable LLVM vectors: one register on AVX-512, two on AVX2, four on NEON.

Operators work lane by lane, and a scalar operand is first cast to the vector's element type. Comparisons give
masks. Nothing is fused or reordered, so every processor computes the same bits.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from ..compile.llvm import I32, I64, llvm_call
from ..compile.vector_types import WIDTH, LanesType, VectorPointer
from .masks import HALF, as_integer, from_bits, opaque, to_bits
from .pointers import load_unaligned, store_unaligned

Lanes: TypeAlias = Any
ALL_LANES = (1 << WIDTH) - 1  # as `bits` gives them


_MASK = LanesType(types.boolean)


@lower_builtin(operator.getitem, VectorPointer, types.Integer)
def _read_vector(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    place = builder.gep(values[0], [context.cast(builder, values[1], signature.args[1], types.int64)])
    return load_unaligned(builder, place, context.get_value_type(signature.return_type))


@lower_builtin(operator.setitem, VectorPointer, types.Integer, types.Any)
def _write_vector(context: Any, builder: Any, signature: Any, values: Any) -> None:
    place = builder.gep(values[0], [context.cast(builder, values[1], signature.args[1], types.int64)])
    store_unaligned(builder, opaque(builder, values[2]), place)


def _is_float(vector: Any) -> bool:
    return not isinstance(getattr(vector.type, "element", vector.type), ir.IntType)


def _indices(order: Iterable[int]) -> Any:
    return ir.Constant(ir.VectorType(I32, WIDTH), list(order))


def _overloaded(builder: Any, name: str, vector: Any, *others: Any, returns: Any = None) -> Any:
    suffix = f"v{WIDTH}{vector.type.element.intrinsic_name}"
    return llvm_call(builder, f"llvm.{name}.{suffix}", returns or vector.type, vector, *others)


def _spread(context: Any, builder: Any, value: Any, kind: Any, target: Any) -> Any:
    if kind == target:
        return value
    empty = ir.Constant(context.get_value_type(target), None)
    vector = builder.insert_element(empty, context.cast(builder, value, kind, target.element), I32(0))
    return builder.shuffle_vector(vector, empty, _indices([0] * WIDTH))


def _common(kinds: Iterable[Any]) -> Any:
    vectors = {kind for kind in kinds if isinstance(kind, LanesType)}
    return vectors.pop() if len(vectors) == 1 else None


def _lanewise(function: Any, emit: Callable[..., Any], returns: Any = None, takes_floats: bool = False) -> None:
    def signature_for(*operands: Any) -> Any:
        kind = _common(operands)
        if takes_floats and operands == (types.float64, types.float64):
            return types.float64(*operands)
        return kind and (returns or kind)(*map(types.unliteral, operands))

    # Numba reads the number of operands from the signature of the function that types them.
    typer = (lambda mask: signature_for(mask)) if function is operator.invert else (lambda a, b: signature_for(a, b))
    type_callable(function)(lambda context: typer)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _common(signature.args)
        if kind == _MASK:
            return emit(builder, *(opaque(builder, mask) for mask in values))
        result = emit(builder, *(_spread(context, builder, *each, kind) for each in zip(values, signature.args)))
        return from_bits(builder, result) if returns == _MASK else result

    for operands in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType), (LanesType,):
        lower_builtin(function, *operands)(lower)
    if takes_floats:
        lower_builtin(function, types.float64, types.float64)(lambda _, builder, __, values: emit(builder, *values))


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, "f" + name if _is_float(a) else name)(a, b)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)(symbol, a, b)


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(_comparison(symbol)(builder, b, a), b, a)


def maximum(first: Lanes, second: Lanes) -> Lanes:
    """The larger in each lane; the first where the second is NaN."""


def minimum(first: Lanes, second: Lanes) -> Lanes:
    """The smaller in each lane; the first where the second is NaN."""


def exceeds(first: Lanes, second: Lanes) -> Lanes:
    """Like `first > second` for floats, but true where either is NaN."""


_INSTRUCTIONS = {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "and": "and_", "or": "or_", "xor": "xor"}
for _name, _llvm_name in {**_INSTRUCTIONS, "lshift": "shl", "rshift": "ashr"}.items():
    _lanewise(getattr(operator, f"__{_name}__"), _instruction(_llvm_name))
    _lanewise(getattr(operator, f"__i{_name}__"), _instruction(_llvm_name))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _lanewise(getattr(operator, _name), _comparison(_symbol), _MASK)
_lanewise(operator.invert, lambda builder, mask: builder.not_(mask))
_lanewise(exceeds, lambda builder, a, b: builder.fcmp_unordered(">", a, b), _MASK)
_lanewise(maximum, _extreme(">"), takes_floats=True)
_lanewise(minimum, _extreme("<"))


@intrinsic
def load(typing: Any, pointer: Any) -> Any:
    kind = LanesType(pointer.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return load_unaligned(builder, values[0], context.get_value_type(kind))

    return kind(pointer), emit


@intrinsic
def split_pairs(typing: Any, pointer: Any) -> Any:
    """Read 16 pairs of int32, and give the firsts and the seconds."""
    kind = LanesType(types.int32)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = load_unaligned(builder, values[0], ir.VectorType(I32, 2 * WIDTH))
        halves = [builder.shuffle_vector(pairs, pairs, _indices(range(side, 2 * WIDTH, 2))) for side in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(kind, 2)(pointer), emit


@intrinsic
def interleaved(typing: Any, firsts: Any, seconds: Any) -> Any:
    """The 16 pairs, as two vectors."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = [lane + side for lane in range(WIDTH) for side in (0, WIDTH)]
        vectors = [builder.shuffle_vector(*values, _indices(half)) for half in (order[:WIDTH], order[WIDTH:])]
        return context.make_tuple(builder, signature.return_type, vectors)

    return types.UniTuple(firsts, 2)(firsts, firsts), emit


@intrinsic
def store(typing: Any, pointer: Any, vector: Any) -> Any:
    """Write 16 elements: a vector's, or one scalar 16 times."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        written = _spread(context, builder, values[1], vector, LanesType(pointer.dtype))
        written = opaque(builder, written)  # or LLVM may choose a masked store, which is slow before AVX-512
        store_unaligned(builder, written, values[0])

    return types.void(pointer, vector), emit


@intrinsic
def splat(typing: Any, scalar: Any) -> Any:
    kind = LanesType(scalar)
    return kind(scalar), lambda context, builder, _, values: _spread(context, builder, values[0], scalar, kind)


@intrinsic
def at(typing: Any, vector: Any, lane: Any) -> Any:
    """One lane's number. An integer comes as int64."""
    kind = types.int64 if isinstance(vector.element, types.Integer) else vector.element

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = builder.extract_element(values[0], builder.and_(values[1], I64(WIDTH - 1)))
        return context.cast(builder, number, vector.element, kind)

    return kind(vector, types.int64), emit


@intrinsic
def positions(typing: Any) -> Any:
    """0, 1, ... 15 as int32."""
    return LanesType(types.int32)(), lambda *_: _indices(range(WIDTH))


@intrinsic
def first(typing: Any, count: Any) -> Any:
    """A mask of the first `count` lanes. With the elements that remain of an array, it marks those that exist."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counts = _spread(context, builder, values[0], types.int64, LanesType(types.int32))
        return from_bits(builder, builder.icmp_signed("<", _indices(range(WIDTH)), counts))

    return _MASK(types.int64), emit


@intrinsic
def has_bit(typing: Any, vector: Any, place: Any) -> Any:
    """A mask of the int32 lanes in which the bit is set. `place` is a number or a vector."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to_sign = builder.sub(_indices([31] * WIDTH), _spread(context, builder, values[1], place, vector))
        return from_bits(builder, builder.icmp_signed("<", builder.shl(values[0], to_sign), _indices([0] * WIDTH)))

    return _MASK(vector, place), emit


@intrinsic
def by_shape(typing: Any, example: Any, for_vectors: Any, for_numbers: Any) -> Any:
    """One of two functions, chosen while compiling, so that a formula can serve both vectors and single numbers."""
    chosen = for_vectors if isinstance(example, LanesType) else for_numbers
    return chosen(example, for_vectors, for_numbers), lambda context, *_: context.get_dummy_value()


@intrinsic
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    kind = _common([yes, no])

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = [_spread(context, builder, *each, kind) for each in zip(values[1:], (yes, no))]
        return builder.select(to_bits(builder, values[0]), *choices)

    return kind(_MASK, yes, no), emit


@intrinsic
def convert(typing: Any, vector: Any, element: Any) -> Any:
    """Cast each lane. Masks give 0 or 1, and floats are truncated towards zero. A number stays one."""
    if not isinstance(vector, LanesType):
        kind = element.instance_type
        return kind(vector, element), lambda context, builder, _, values: context.cast(builder, values[0], vector, kind)
    source, target = vector.element, element.instance_type

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if source == target:
            return values[0]
        is_unsigned = not getattr(source, "signed", False)
        if isinstance(source, types.Float):
            resize = "fpext" if target.bitwidth > source.bitwidth else "fptrunc"
            name = resize if isinstance(target, types.Float) else "fptosi"
        elif isinstance(target, types.Float):
            name = "uitofp" if is_unsigned else "sitofp"
        else:
            name = "trunc" if target.bitwidth <= getattr(source, "bitwidth", 1) else "zext" if is_unsigned else "sext"
        value = to_bits(builder, values[0]) if vector == _MASK else values[0]
        return getattr(builder, name)(value, context.get_value_type(signature.return_type))

    return LanesType(target)(vector, element), emit


@intrinsic
def whole(typing: Any, vector: Any) -> Any:
    """Whole numbers up to 2⁵¹, from float64 to int64 or back. Before AVX-512, `convert` does that lane by lane.

    Added to 1.5·2⁵², such a number stands in the low bits of the float.
    """
    floats, words = (ir.VectorType(element, WIDTH) for element in (ir.DoubleType(), I64))
    origin, origin_bits = floats([1.5 * 2**52] * WIDTH), words([0x4338 << 48] * WIDTH)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if _is_float(values[0]):
            return builder.sub(builder.bitcast(builder.fadd(values[0], origin), words), origin_bits)
        return builder.fsub(builder.bitcast(builder.add(values[0], origin_bits), floats), origin)

    return LanesType(types.int64 if vector.element == types.float64 else types.float64)(vector), emit


@intrinsic
def reinterpret(typing: Any, vector: Any, element: Any) -> Any:
    kind = LanesType(element.instance_type)
    return kind(vector, element), lambda context, builder, _, v: builder.bitcast(v[0], context.get_value_type(kind))


@intrinsic
def low_halves(typing: Any, first: Any, second: Any) -> Any:
    """The first eight lanes of one vector, then those of another."""
    order = _indices([*range(HALF), *range(WIDTH, WIDTH + HALF)])
    return first(first, first), lambda _, builder, __, values: builder.shuffle_vector(*values, order)


@intrinsic
def backwards(typing: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, v: builder.shuffle_vector(v[0], v[0], _indices(range(WIDTH)[::-1]))


@intrinsic
def rounded(typing: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, values: _overloaded(builder, "rint", values[0])


@intrinsic
def nearest_octave(typing: Any, target: Any, start: Any) -> Any:
    """Of positive floats: `start` times the power of two that brings it nearest to `target`, and that exponent."""
    width = target.element.bitwidth
    words, mantissa_bits = ir.VectorType(ir.IntType(width), WIDTH), 23 if width == 32 else 52

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target_bits, start_bits = (builder.bitcast(each, words) for each in values)
        shift, half_an_octave = (words([number] * WIDTH) for number in (mantissa_bits, 1 << (mantissa_bits - 1)))
        octaves = builder.ashr(builder.add(builder.sub(target_bits, start_bits), half_an_octave), shift)
        near = builder.bitcast(builder.add(start_bits, builder.shl(octaves, shift)), values[0].type)
        return context.make_tuple(builder, signature.return_type, [near, builder.sitofp(octaves, values[0].type)])

    return types.UniTuple(target, 2)(target, target), emit


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 in the lowest bit."""
    return types.int64(_MASK), lambda _, builder, __, values: as_integer(builder, values[0])


def _reduction(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            folded = values[0]
            for half in 8, 4, 2, 1:
                folded = combine(
                    builder, folded, builder.shuffle_vector(folded, folded, _indices(i ^ half for i in range(WIDTH)))
                )
            return builder.extract_element(folded, I32(0))

        return vector.element(vector), emit

    return reduce


largest, smallest, total = _reduction(_extreme(">")), _reduction(_extreme("<")), _reduction(_instruction("add"))


@intrinsic
def running_total(typing: Any, vector: Any, before: Any) -> Any:
    """Prefix sums, continuing from the last lane of `before`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        add = _instruction("add")
        zero = ir.Constant(values[0].type, None)
        # Shuffles within four lanes are the cheapest. Then each run adds the last of the run before it.
        sources = [[i - shift if i % 4 >= shift else WIDTH for i in range(WIDTH)] for shift in (1, 2)]
        sources += [[i // run * run - 1 if i & run else WIDTH for i in range(WIDTH)] for run in (4, 8)]
        for source in sources:
            sums = add(builder, sums, builder.shuffle_vector(sums, zero, _indices(source)))
        return add(builder, sums, builder.shuffle_vector(values[1], zero, _indices([WIDTH - 1] * WIDTH)))

    return vector(vector, vector), emit
