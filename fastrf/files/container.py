"""The bytes of a model file, which hold one *document*: nested records of plain values and arrays.

"FASTRF\\r\\n" | format version, uint32 | header size, uint64 | header, JSON | arrays | CRC-32 of all before, uint32
"""

import json
import math
import os
import re
import shutil
import struct
import uuid
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ..tables.originals import fields_of_value, value_from

FORMAT_VERSION = 3
_MAGIC, _PREFIX, _CHECKSUM = b"FASTRF\r\n", struct.Struct("<8sIQ"), struct.Struct("<I")
_NARROWER = ("u1", "<u2", "<i4", "<f4")
_PROBE = 1024


class Record(dict[str, Any]):
    """Fields that the format names, unlike the keys of a user's dict."""


class UnreadableError(ValueError):
    """The file may be whole, but is not one for this fastrf."""


def write_document(document: Record, path: Path) -> None:
    body = _Body()
    header = json.dumps(_encode(document, body)).encode()
    pieces: list[Any] = [_PREFIX.pack(_MAGIC, FORMAT_VERSION, len(header)), header]
    pieces += [array.ravel().view(np.uint8).data for array in body.arrays]
    path = path.resolve()  # so that a link is followed, not replaced
    checksum = 0
    partial = path.with_name(f".fastrf-{uuid.uuid4().hex}")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            for piece in pieces:
                file.write(piece)
                checksum = zlib.crc32(piece, checksum)
            file.write(_CHECKSUM.pack(checksum))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_document(path: Path) -> tuple[int, Any]:
    """Gives the file's format version too."""
    content = memoryview(path.read_bytes())
    if len(content) < _PREFIX.size + _CHECKSUM.size or content[: len(_MAGIC)] != _MAGIC:
        raise UnreadableError("is not a fastrf model file")
    _, version, header_size = _PREFIX.unpack_from(content)
    if version > FORMAT_VERSION:
        raise UnreadableError(
            f"has the newer format {version}, and this fastrf reads up to {FORMAT_VERSION}; upgrade it"
        )
    if _CHECKSUM.pack(zlib.crc32(content[: -_CHECKSUM.size])) != content[-_CHECKSUM.size :]:
        raise ValueError("its checksum does not match, so it may have been cut short")
    header = json.loads(bytes(content[_PREFIX.size : _PREFIX.size + header_size]))
    return version, _decode(header, content[_PREFIX.size + header_size : -_CHECKSUM.size])


class _Body:
    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self.size = 0

    def add(self, array: np.ndarray) -> dict[str, Any]:
        dtype = array.dtype.newbyteorder("<")
        stored = _narrowed(np.ascontiguousarray(array, dtype))
        offset = self.size
        self.arrays.append(stored)
        self.size += stored.nbytes
        return {"array": dtype.str, "shape": array.shape, "stored": stored.dtype.str, "offset": offset}


def _narrowed(array: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        for dtype in _NARROWER if array.dtype.kind in "iuf" else ():
            parts = (array.ravel()[:_PROBE], array)
            if np.dtype(dtype).itemsize < array.itemsize and all(
                np.array_equal(part.astype(dtype).astype(part.dtype), part) for part in parts
            ):
                return array.astype(dtype)
    return array


def _encode(value: Any, body: _Body) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Record):
        return {name: _encode(field, body) for name, field in value.items()}
    if isinstance(value, list | tuple | range):
        items = [_encode(item, body) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": _encode(list(value.items()), body)}
    if isinstance(value, np.random.RandomState):
        return {"random_state": _encode(value.get_state(legacy=False), body)}
    if fields := fields_of_value(value):
        return {"label": _encode(fields, body)}
    if not hasattr(value, "__array__"):
        raise TypeError(f"a model file cannot hold {value!r}, a {type(value).__name__}; pickle can")
    array = np.asarray(value)
    if array.dtype.kind in "OT":
        return {"objects": _encode(array.ravel().tolist(), body), "shape": array.shape}
    return body.add(array)


def _decode(node: Any, body: memoryview) -> Any:
    match node:
        case list():
            return [_decode(item, body) for item in node]
        case {"tuple": items}:
            return tuple(_decode(items, body))
        case {"label": fields}:
            return value_from(*_decode(fields, body))
        case {"dict": items}:
            return dict(_decode(items, body))
        case {"objects": items, "shape": shape}:
            return np.array(_decode(items, body), object).reshape(shape)
        case {"array": dtype, "shape": shape, "stored": stored, "offset": offset}:
            items = np.frombuffer(body, _plain_dtype(stored), math.prod(map(int, shape)), offset)
            return _decode_array(items, _plain_dtype(dtype)).reshape(shape)
        case {"random_state": state} if len(node) == 1:
            return _decode_random_state(_decode(state, body))
        case dict():
            return Record({name: _decode(field, body) for name, field in node.items()})
    return node


def _plain_dtype(name: str) -> np.dtype:
    """NumPy itself would parse whole expressions here."""
    if not re.fullmatch(r"[<>|][biufmMUS]\d+(\[\w+\])?", name):
        raise ValueError(f"{name!r} is no type of array")
    return np.dtype(name)


def _decode_array(stored: np.ndarray, dtype: np.dtype) -> np.ndarray:
    is_widened = stored.dtype in _NARROWER and dtype.kind in "iuf"
    if not (is_widened or stored.dtype == dtype):
        raise ValueError(f"an array of {dtype} is stored as {stored.dtype}")
    with np.errstate(all="ignore"):
        return stored.astype(dtype.newbyteorder("="))


def _decode_random_state(state: dict[str, Any]) -> np.random.RandomState:
    kinds = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
    generator = np.random.RandomState(kinds[state["bit_generator"]]())
    generator.set_state(state)
    return generator
