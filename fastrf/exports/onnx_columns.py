"""The part of an ONNX graph that does what `encode` does."""

import numpy as np

from fastrf_kernels.forest import MISSING_LEVEL, OTHER_LEVEL

from ..tables.columns import Column
from ..tables.reading import DURATION, ORDERED, TIME
from ..tables.schema import Schema
from .onnx_graph import Graph

FIRST_CODE = -OTHER_LEVEL  # codes are shifted to be their places in a run of scores
_SECOND, _MICROSECOND = 1e9, 1e3  # in nanoseconds
_NANOSECONDS_MAX = 2.0**50  # that seconds in a double can tell apart


def graph_with_inputs(schema: Schema) -> tuple[Graph, str]:
    """Also gives the matrix of the encoded columns."""
    columns, names = [schema.column(index) for index in range(schema.n_features)], schema.labels.tolist()
    if schema.names is None and not any(map(_is_text, columns)):
        graph = Graph(["X"])
        X = graph.input("X", np.float64, len(columns))
        if not schema.special:
            return graph, X
        given = [graph.apply("Gather", X, np.array([index]), axis=1) for index in range(len(columns))]
    else:
        if "" in names or len(set(names)) < len(names):
            raise ValueError("ONNX needs a distinct, non-empty name for each column; rename them and fit again")
        graph = Graph(names)
        given = [graph.input(name, object if _is_text(each) else np.float64, 1) for name, each in zip(names, columns)]
    return graph, graph.apply("Concat", *(_encoded(graph, *each) for each in zip(given, columns, names)), axis=1)


def _is_text(column: Column) -> bool:
    return any(isinstance(level, str) for level in column.levels)


def _encoded(graph: Graph, value: str, column: Column, name: str) -> str:
    if column.kind in (TIME, DURATION):
        return _nanoseconds(graph, value, column, name)
    if column.origin or any(type(level) is int and float(level) != level for level in column.levels):
        raise ValueError(
            f"column {name!r} has integers beyond 2^53, which doubles cannot hold; subtract a constant first"
        )
    if not column.levels:
        return value
    codes = np.arange(len(column.levels)) + FIRST_CODE
    if _is_text(column):
        by_text = {"": MISSING_LEVEL + FIRST_CODE} | {text: codes[code] for text, code in column.spellings.items()}
        by_text |= dict(zip(map(str, column.levels), codes))
        keys, codes = np.array(list(by_text), object), np.array(list(by_text.values()))
    else:
        keys = np.array(column.levels, np.float64)
    found = graph.apply(
        "LabelEncoder", value, keys_tensor=keys, values_tensor=codes, default_tensor=np.zeros(1, np.int64)
    )
    found = graph.cast(found, np.float64)
    if not _is_text(column):
        found = graph.apply("Where", graph.apply("IsNaN", value), float(MISSING_LEVEL + FIRST_CODE), found)
    if column.kind != ORDERED:
        return found
    position = graph.apply("Sub", found, float(FIRST_CODE))
    return graph.apply("Where", graph.apply("Less", position, 0.0), np.nan, position)


def _nanoseconds(graph: Graph, seconds: str, column: Column, name: str) -> str:
    """Seconds in a double are inexact, and a time on a threshold could slip past it. So round to whole ticks."""
    if column.has_nanoseconds and max(abs(column.origin + end) for end in column.span or [np.inf]) > _NANOSECONDS_MAX:
        raise ValueError(
            f"column {name!r} has times finer than a microsecond, which seconds in a double cannot hold; "
            "round it to microseconds and fit again"
        )
    tick = 1.0 if column.has_nanoseconds else _MICROSECOND
    ticks = graph.apply("Mul", graph.apply("Sub", seconds, column.origin / _SECOND), _SECOND / tick)
    return graph.apply("Mul", graph.apply("Round", ticks), tick)
