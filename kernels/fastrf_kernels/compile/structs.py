"""Records shared between Python and kernels: numbers, pointers into arrays, other structs and steps.

A kernel gets one pointer instead of dozens of array descriptors, so it compiles quickly and only once,
whatever the layout or writability of the arrays behind it.
"""

import ctypes
import functools
import inspect
from typing import Annotated, Any, ClassVar, Self, TypeAlias, get_args

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_getattr_generic, lower_setattr_generic, models, register_model

from .checks import CHECKED, Pointer, tagged
from .vector_types import WIDTH, LanesType, VectorPointer

CACHE_LINE, _WORDS_IN_LINE = 64, 8
_NUMBERS: dict[Any, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
_word_at, _HEADER_BYTES = ctypes.c_size_t.from_address, object.__basicsize__

# Pointers. In Python they are set from contiguous arrays; unset, they are null.
Bytes: TypeAlias = Annotated[Any, np.uint8]
Uint16s: TypeAlias = Annotated[Any, np.uint16]
Int32s: TypeAlias = Annotated[Any, np.int32]
Int64s: TypeAlias = Annotated[Any, np.int64]
Float32s: TypeAlias = Annotated[Any, np.float32]
Float64s: TypeAlias = Annotated[Any, np.float64]
Elements: TypeAlias = Annotated[Any, "element"]  # of the type that the step's traits call `element`
Cells: TypeAlias = Annotated[Any, "cell"]  # likewise
Address: TypeAlias = Annotated[Any, None]  # of a step, or of memory with no one type

# Vectors. A field of the first three kinds holds one, for kernels alone. The others point to many, one for each index.
_ONE_VECTOR, _VECTORS = "one vector", "vectors"
Int32Lanes: TypeAlias = Annotated[Any, np.int32, _ONE_VECTOR]
Float32Lanes: TypeAlias = Annotated[Any, np.float32, _ONE_VECTOR]
Float64Lanes: TypeAlias = Annotated[Any, np.float64, _ONE_VECTOR]
Int32Vectors: TypeAlias = Annotated[Any, np.int32, _VECTORS]
Float32Vectors: TypeAlias = Annotated[Any, np.float32, _VECTORS]
Float64Vectors: TypeAlias = Annotated[Any, np.float64, _VECTORS]


class Struct:
    """Subclasses list their fields as annotations. Each field starts as zero."""

    hints: ClassVar[dict[str, Any]] = {}
    _fields: ClassVar[dict[str, tuple[int, Any, Any]]] = {}  # offset, hint, and a pointer's dtype if that is fixed
    _memory_type: ClassVar[Any]
    address: int
    _memory: Any
    _first_word: int
    _held: dict[str, Any]

    def __init_subclass__(cls) -> None:
        cls.hints = {**cls.hints, **inspect.get_annotations(cls)}
        cls._fields, n_words = {}, 0
        for name, hint in cls.hints.items():
            element, *shape = get_args(hint)[1:] or [None]
            is_vector = _ONE_VECTOR in shape
            offset = n_words + is_vector * (-n_words % _WORDS_IN_LINE)
            n_words = offset + (WIDTH * np.dtype(element).itemsize // 8 if is_vector else 1)
            dtype = None if element is None or isinstance(element, str) else np.dtype(element)
            cls._fields[name] = offset, hint, dtype
        # It has its cache lines to itself, so threads do not get in each other's way.
        cls._memory_type = ctypes.c_int64 * (n_words + 3 * _WORDS_IN_LINE)

    def __init__(self, **fields: Any) -> None:
        memory = self._memory_type()
        start = ctypes.addressof(memory)
        skipped = -start % CACHE_LINE
        vars(self).update(_memory=memory, _first_word=skipped // 8, _held={}, address=start + skipped)
        self.set(**fields)

    def set(self, **fields: Any) -> None:
        memory, first, held, layout = self._memory, self._first_word, self._held, self._fields
        for name, value in fields.items():
            offset, hint, element = layout[name]
            if hint is int:
                memory[first + offset] = int(value)
            elif hint is float:
                ctypes.c_double.from_address(self.address + 8 * offset).value = value
            elif isinstance(value, np.ndarray):
                is_other_type = element is not None and value.dtype is not element and value.dtype != element
                if is_other_type or not (value.flags.c_contiguous or hint == Address):
                    raise TypeError(f"{name} must be a contiguous array of {element}, not one of {value.dtype}")
                address = address_of(value)
                memory[first + offset], held[name] = tagged(address, value, name, self) if CHECKED else address, value
            else:
                memory[first + offset], held[name] = 0 if value is None else value.address, value

    def replace(self, **fields: Any) -> Self:
        return type(self)(**{**{name: getattr(self, name) for name in self.hints}, **fields})

    def __reduce__(self) -> Any:
        raise TypeError("a struct holds addresses, which mean nothing to a copy")

    def __setattr__(self, name: str, value: Any) -> None:
        self.set(**{name: value})

    def __getattr__(self, name: str) -> Any:
        if name not in self.hints:
            raise AttributeError(name)
        number = _NUMBERS.get(self.hints[name])
        return number.from_address(self.address + 8 * self._fields[name][0]).value if number else self._held.get(name)


def address_of(array: np.ndarray) -> int:
    """`array.ctypes.data`, five times as fast: in NumPy's C interface it is the first field after the header."""
    return _word_at(id(array) + _HEADER_BYTES).value


def aligned_empty(size: int, dtype: Any = np.float64) -> np.ndarray:
    """An array that starts on a cache line, so that no vector of it straddles two."""
    memory = np.empty(size + CACHE_LINE, dtype)
    skipped = -address_of(memory) % CACHE_LINE // memory.itemsize
    return memory[skipped : skipped + size]


def empty_vectors(count: int, dtype: Any = np.int32) -> np.ndarray:
    return aligned_empty(count * WIDTH, dtype)


def transient(size: int, dtype: Any = np.float64) -> np.ndarray:
    """An empty array whose pages go back to the system when it is freed. glibc may keep those of any under 32 MiB."""
    width = np.dtype(dtype).itemsize
    return np.empty(size if size * width < (1 << 22) else max(size, (1 << 25) // width), dtype)[:size]


def numba_type(hint: Any, traits: Any) -> Any:
    """The compiled type of a field or of a step's argument."""
    if hint is float:
        return types.float64
    if hint is int or hint == Address:
        return types.int64
    if inspect.isclass(hint) and issubclass(hint, Struct):
        return _StructType(hint, traits)
    element, *shape = get_args(hint)[1:]
    if shape:
        vector = LanesType(from_dtype(np.dtype(element)))
        return vector if _ONE_VECTOR in shape else VectorPointer(vector)
    return _pointer_to(getattr(traits, element, np.uint8) if isinstance(element, str) else element)


@functools.cache
def _pointer_to(element: Any) -> Any:
    return Pointer(from_dtype(np.dtype(element)))


class _StructType(types.Type):
    def __init__(self, layout: type[Struct], traits: Any) -> None:
        self.layout, self.traits = layout, traits
        super().__init__(f"{layout.__name__}_{getattr(traits, 'name', 'plain')}")

    @property
    def key(self) -> Any:
        return self.layout, self.traits


def trait_of(kind: Any, name: str) -> Any:
    """What is known of `struct.name` at compile time: a field's type or a trait's value. None for any other type."""
    if not isinstance(kind, _StructType):
        return None
    return numba_type(kind.layout.hints[name], kind.traits) if name in kind.layout.hints else getattr(kind.traits, name)


@register_model(_StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.IntType(64).as_pointer())


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        if name in kind.layout.hints:
            return numba_type(kind.layout.hints[name], kind.traits)
        return self.context.resolve_value_type(getattr(kind.traits, name))


def kept_apart(access: Any, name: str) -> Any:
    """Tell LLVM that a load or store touches no memory of another name, so that it need not read fields again."""
    module = access.module
    tags = vars(module).setdefault("alias_tags", {})
    if name not in tags:
        kind = module.add_metadata([name, module.add_metadata(["fastrf"]), ir.IntType(64)(0)])
        tags[name] = module.add_metadata([kind, kind, ir.IntType(64)(0)])
    access.set_metadata("tbaa", tags[name])
    return access


def _field(context: Any, builder: Any, kind: Any, struct: Any, name: str) -> tuple[Any, Any]:
    field = numba_type(kind.layout.hints[name], kind.traits)
    slot = builder.gep(struct, [ir.IntType(64)(kind.layout._fields[name][0])], inbounds=True)
    return field, builder.bitcast(slot, context.get_value_type(field).as_pointer())


@lower_getattr_generic(_StructType)
def _read_field(context: Any, builder: Any, kind: Any, struct: Any, name: str) -> Any:
    if name in kind.layout.hints:
        slot = _field(context, builder, kind, struct, name)[1]
        return kept_apart(builder.load(slot, align=8), name)
    trait = getattr(kind.traits, name)
    if callable(trait):
        return context.get_dummy_value()
    return context.get_constant(context.typing_context.resolve_value_type(trait), trait)


@lower_setattr_generic(_StructType)
def _write_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    field, slot = _field(context, builder, signature.args[0], values[0], name)
    kept_apart(builder.store(context.cast(builder, values[1], signature.args[1], field), slot, align=8), name)
