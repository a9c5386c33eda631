"""Run exported models as their users would."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.reference
import onnxruntime
import pandas as pd
import tl2cgen
import treelite


def onnx_inputs(exported, X):
    if isinstance(X, np.ndarray):
        return {"X": X}
    assert [each.name for each in exported.graph.input] == list(X)
    feed = {}
    for each in exported.graph.input:
        column = X[each.name]
        if each.type.tensor_type.elem_type == onnx.TensorProto.STRING:
            column = column.astype(str).astype(object).where(column.notna(), "")
        elif column.dtype.kind in "mM":
            start = pd.Timestamp(0, tz="UTC" if column.dt.tz else None) if column.dtype.kind == "M" else pd.Timedelta(0)
            column = (column - start) / pd.Timedelta(1, "s")
        else:
            column = column.astype(float)
        feed[each.name] = column.to_numpy()[:, None]
    return feed


def run_onnx(model, X, by_reference=False):
    exported = model.to_onnx()
    onnx.checker.check_model(exported, full_check=True)
    if by_reference:
        return onnx.reference.ReferenceEvaluator(exported).run(None, onnx_inputs(exported, X))
    return onnxruntime.InferenceSession(exported.SerializeToString()).run(None, onnx_inputs(exported, X))


def run_treelite(model, X, is_compiled=False):
    """Rows by outputs by classes. Compiling needs gcc."""
    exported, X = model.to_treelite(), np.ascontiguousarray(model.encode(X), np.float64)
    if not is_compiled:
        return treelite.gtil.predict(exported, X)
    with tempfile.TemporaryDirectory() as folder:
        tl2cgen.export_lib(exported, "gcc", Path(folder, "model.so"), options=["-O0"])
        return tl2cgen.Predictor(Path(folder, "model.so"), nthread=1).predict(tl2cgen.DMatrix(X, dtype="float64"))
