"""Build an ONNX graph, with inner names that no column can clash with."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..tables.levels import unused_name

_OPSETS = {"": 21, "ai.onnx.ml": 5}
_IR_VERSION = 10
_BLOCK_ROWS = 1024
_ML_OPERATORS = {"LabelEncoder", "TreeEnsemble"}


class Graph:
    def __init__(self, input_names: Sequence[str]) -> None:
        opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
        self.model = onnx.ModelProto(ir_version=_IR_VERSION, opset_import=opsets, producer_name="fastrf")
        self.model.graph.name = "forest"
        self._open = self.model.graph  # the graph that nodes are added to
        self._taken = set(input_names)

    def input(self, name: str, dtype: Any, width: int) -> str:
        self.model.graph.input.append(_described(name, dtype, [width]))
        return name

    def output(self, name: str, value: str, dtype: Any, shape: Sequence[int]) -> None:
        name = self._new_name(name)
        self.model.graph.node.append(helper.make_node("Identity", [value], [name]))
        self.model.graph.output.append(_described(name, dtype, shape))

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """An operand is the name of a value, or a constant. Gives the name of the result."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        node = self._open.node.add(op_type=operator, input=names, output=[self._new_name()], domain=domain)
        for name, value in attributes.items():
            if isinstance(value, list):  # of whole numbers, each of which `make_attribute` would inspect
                node.attribute.add(name=name, type=onnx.AttributeProto.INTS, ints=value)
            else:
                is_tensor = isinstance(value, np.ndarray)
                node.attribute.append(
                    helper.make_attribute(name, numpy_helper.from_array(value) if is_tensor else value)
                )
        return node.output[0]

    def by_blocks(self, value: str, step: Callable[[str], str], n_in: int, n_out: int) -> str:
        """Apply a step, from and to doubles with so many columns, to a few rows at a time. That bounds its memory."""
        n_rows = self.apply("Shape", value, end=1)
        block = self.apply("Min", self.apply("Max", n_rows, np.array([1])), np.array([_BLOCK_ROWS]))
        n_blocks = self.apply("Div", self.apply("Add", n_rows, np.array([-1])), block)
        n_blocks = self.apply("Add", self.apply("Max", n_blocks, np.array([0])), np.array([1]))
        n_padding = self.apply("Sub", self.apply("Mul", n_blocks, block), n_rows)
        padded = self.apply("Pad", value, self.apply("Concat", np.array([0, 0]), n_padding, np.array([0]), axis=0))
        blocks = self.apply("Reshape", padded, self.apply("Concat", n_blocks, block, np.array([n_in]), axis=0))
        outer, self._open = self._open, onnx.GraphProto(name="block")
        self._open.input.append(_described(given := self._new_name(), np.float64, [n_in], "block"))
        self._open.output.append(_described(step(given), np.float64, [n_out], "block"))
        body, self._open = self._open, outer
        results = self.apply("Reshape", self.apply("Scan", blocks, body=body, num_scan_inputs=1), np.array([-1, n_out]))
        return self.apply("Slice", results, np.array([0]), n_rows)

    def cast(self, value: str, dtype: Any) -> str:
        return self.apply("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _constant(self, value: Any) -> str:
        self._open.initializer.append(numpy_helper.from_array(np.asarray(value), name := self._new_name()))
        return name

    def _new_name(self, wanted: str = "") -> str:
        self._taken.add(name := unused_name(wanted or f"step_{len(self._taken)}", self._taken))
        return name


def _described(name: str, dtype: Any, shape: Sequence[int], rows: str = "rows") -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [rows, *shape])
