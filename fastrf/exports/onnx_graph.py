"""Build an ONNX graph, with inner names that no column can clash with."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..tabular import unused_name

_OPSETS = {"": 21, "ai.onnx.ml": 5}
_IR_VERSION = 10
_ML_OPERATORS = {"LabelEncoder", "TreeEnsemble"}


class Graph:
    def __init__(self, input_names: Sequence[str]) -> None:
        opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
        self.model = onnx.ModelProto(ir_version=_IR_VERSION, opset_import=opsets, producer_name="fastrf")
        self.model.graph.name = "forest"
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
        node = self.model.graph.node.add(op_type=operator, input=names, output=[self._new_name()], domain=domain)
        for name, value in attributes.items():
            if isinstance(value, list):  # of whole numbers, each of which `make_attribute` would inspect
                node.attribute.add(name=name, type=onnx.AttributeProto.INTS, ints=value)
            else:
                is_tensor = isinstance(value, np.ndarray)
                node.attribute.append(
                    helper.make_attribute(name, numpy_helper.from_array(value) if is_tensor else value)
                )
        return node.output[0]

    def cast(self, value: str, dtype: Any) -> str:
        return self.apply("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _constant(self, value: Any) -> str:
        self.model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name := self._new_name()))
        return name

    def _new_name(self, wanted: str = "") -> str:
        self._taken.add(name := unused_name(wanted or f"step_{len(self._taken)}", self._taken))
        return name


def _described(name: str, dtype: Any, shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["rows", *shape])
