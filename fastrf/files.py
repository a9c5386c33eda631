"""Model files. Nothing in one is ever run: it holds JSON and plain arrays.

    "FASTRF\\r\\n" | format version, uint32 | header size, uint64 | header, JSON | arrays | CRC-32 of all before, uint32

Numbers are little-endian. The header is the estimator as nested JSON; each array in it names its dtype, its shape,
and the narrowest dtype that holds its values exactly, in which it follows.
"""

import dataclasses
import json
import math
import os
import struct
import uuid
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import fastrf
from fastrf_kernels.bags import Sampling
from fastrf_kernels.growing.plan import Units
from fastrf_kernels.model import ForestArrays

from .estimators.base import Saving
from .model import Model, Training
from .tables.columns import Column
from .tables.diagnosis import warn
from .tables.schema import Schema

FORMAT_VERSION = 1
_MAGIC, _PREFIX, _CHECKSUM = b"FASTRF\r\n", struct.Struct("<8sIQ"), struct.Struct("<I")
_RECORDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Model, Training, Schema, Column, Sampling, Units, ForestArrays)
}
_NARROWER = ("u1", "<u2", "<i4", "<f4")
_KEPT = ("_model", "_schema", "_sklearn_output_config")  # besides the fitted attributes
_PROBE = 1024


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    check_is_fitted(estimator)
    arrays: list[np.ndarray] = []
    header = json.dumps(_encode(estimator, arrays)).encode()
    pieces: list[Any] = [_PREFIX.pack(_MAGIC, FORMAT_VERSION, len(header)), header]
    pieces += [array.ravel().view(np.uint8).data for array in arrays]
    path, checksum = Path(path), 0
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with partial.open("xb") as file:
            for piece in pieces:
                file.write(piece)
                checksum = zlib.crc32(piece, checksum)
            file.write(_CHECKSUM.pack(checksum))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file written by `save`. A damaged one raises ValueError."""
    content = memoryview(Path(path).read_bytes())
    if len(content) < _PREFIX.size + _CHECKSUM.size or content[: len(_MAGIC)] != _MAGIC:
        raise ValueError(f"{path} is not a fastrf model file")
    _, version, header_size = _PREFIX.unpack_from(content)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has the newer format {version}, and this fastrf reads up to {FORMAT_VERSION}; upgrade it"
        )
    if _CHECKSUM.pack(zlib.crc32(content[: -_CHECKSUM.size])) != content[-_CHECKSUM.size :]:
        raise ValueError(f"{path} is damaged or cut short: its checksum does not match")
    try:
        header = json.loads(bytes(content[_PREFIX.size : _PREFIX.size + header_size]))
        return _decode(header, content[_PREFIX.size + header_size : -_CHECKSUM.size])
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Saving) and isinstance(value, BaseEstimator):
        return _encode_estimator(value, arrays)
    if _RECORDS.get(name := type(value).__name__) is type(value):
        fields = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
        return {"record": name, "fields": {field: _encode(getattr(value, field), arrays) for field in fields}}
    if isinstance(value, list | tuple | range):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": _encode(list(value.items()), arrays)}
    if isinstance(value, np.random.RandomState):
        return {"random_state": _encode(value.get_state(legacy=False), arrays)}
    if not hasattr(value, "__array__"):
        raise TypeError(f"a model file cannot hold {value!r}, a {type(value).__name__}; pickle can")
    return _encode_array(np.asarray(value), arrays)


def _encode_estimator(estimator: Any, arrays: list[np.ndarray]) -> Any:
    name, parameters = type(estimator).__name__, estimator.get_params(deep=False)
    if getattr(fastrf, name, None) is not type(estimator):
        raise TypeError(f"a model file holds only fastrf's own estimators, not {name}; pickle can hold others")
    if callable(parameters.get("oob_score")):
        warn("a model file holds no code: oob_score_ is kept, and oob_score is saved as True", UserWarning)
        parameters["oob_score"] = True
    state = {key: _encode(own, arrays) for key, own in vars(estimator).items() if key.endswith("_") or key in _KEPT}
    return {
        "estimator": name,
        "parameters": {key: _encode(own, arrays) for key, own in parameters.items()},
        "state": state,
    }


def _encode_array(array: np.ndarray, arrays: list[np.ndarray]) -> Any:
    if array.dtype.kind in "OT":
        return {"objects": _encode(array.ravel().tolist(), arrays), "shape": array.shape}
    offset, dtype = sum(stored.nbytes for stored in arrays), array.dtype.newbyteorder("<")
    arrays.append(_narrowed(np.ascontiguousarray(array, dtype)))
    return {"array": dtype.str, "shape": array.shape, "stored": arrays[-1].dtype.str, "offset": offset}


def _narrowed(array: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        for dtype in _NARROWER if array.dtype.kind in "if" else ():
            parts = (array.ravel()[:_PROBE], array)
            if np.dtype(dtype).itemsize < array.itemsize and all(
                np.array_equal(p.astype(dtype).astype(p.dtype), p) for p in parts
            ):
                return array.astype(dtype)
    return array


def _decode(node: Any, body: memoryview) -> Any:
    match node:
        case list():
            return [_decode(item, body) for item in node]
        case {"tuple": items}:
            return tuple(_decode(items, body))
        case {"dict": items}:
            return dict(_decode(items, body))
        case {"objects": items, "shape": shape}:
            return np.array(_decode(items, body), object).reshape(shape)
        case {"array": dtype, "shape": shape, "stored": stored, "offset": offset}:
            return (
                np.frombuffer(body, stored, math.prod(shape), offset)
                .astype(np.dtype(dtype).newbyteorder("="))
                .reshape(shape)
            )
        case {"random_state": state}:
            state = _decode(state, body)
            generator = np.random.RandomState(
                {k.__name__: k for k in np.random.BitGenerator.__subclasses__()}[state["bit_generator"]]()
            )
            generator.set_state(state)
            return generator
        case {"record": name, "fields": fields}:
            record = _RECORDS[name](**{key: _decode(own, body) for key, own in fields.items()})
            return record.checked() if isinstance(record, Model) else record
        case {"estimator": name, "parameters": parameters, "state": state}:
            kind = getattr(fastrf, name)
            if not issubclass(kind, Saving):
                raise ValueError(f"{name} is no estimator")
            estimator = kind(**{key: _decode(own, body) for key, own in parameters.items()})
            vars(estimator).update({key: _decode(own, body) for key, own in state.items()})
            return estimator
    return node
