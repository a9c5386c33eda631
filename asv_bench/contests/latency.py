"""One row at a time, beside ONNX Runtime on the same trees."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import pandas as pd
import polars as pl

import fastrf
from fastrf_kernels.embed import predict_row

from ..benchmarks.workloads import adult, tall
from ..measuring import best_time
from . import SHARED, print_race, print_race_header


@numba.njit
def predict_rows(arrays: Any, X: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(X)):
        predict_row(arrays, X[row], out[row])


def each(call: Callable[[Any], Any], rows: Sequence[Any]) -> tuple[float, list[Any]]:
    """Every call gets another row, so the trees' nodes are not simply in the cache."""
    seconds, results = best_time(lambda: [call(row) for row in rows], 15)
    return seconds / len(rows), results


def main() -> None:
    import onnxruntime
    from skl2onnx import to_onnx

    X, y, X_test, *_ = tall(20_000, 2_000)
    forest, rows, out = fastrf.RandomForestClassifier(**SHARED).fit(X, y), list(X_test[:, None]), np.empty((2_000, 2))
    exported, batch = (
        to_onnx(forest.to_sklearn(), X[:1], options={"zipmap": False}).SerializeToString(),
        forest.predict_proba(X_test),
    )
    times = []
    for threads in 1, 2:  # whichever suits it better
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(exported, options, providers=["CPUExecutionProvider"])
        times.append(each(lambda row, own=session: own.run(["probabilities"], {"X": row}), rows)[0])
    del session
    print_race_header("ONNX Runtime")
    seconds, results = each(forest.predict_proba, rows)
    print_race(
        "predict_proba of one row",
        seconds,
        min(times),
        f"equals the batch: {np.array_equal(np.vstack(results), batch)}",
    )
    predict_rows(forest.arrays_, X_test, out)  # compiles
    seconds = best_time(lambda: predict_rows(forest.arrays_, X_test, out), 15)[0] / len(X_test)
    print_race("predict_row", seconds, min(times), f"equals the batch: {np.array_equal(out, batch)}")
    numeric, mixed = pd.DataFrame(X).add_prefix("x"), adult()
    for name, frame, labels in ("28 numbers", numeric, y), ("adult", mixed.X, mixed.y):
        forest = fastrf.RandomForestClassifier(**SHARED).fit(frame, labels)
        for library, own in ("pandas", frame), ("polars", pl.from_pandas(frame)):
            print_race(
                f"one-row {library} frame, {name}",
                each(forest.predict_proba, [own[i : i + 1] for i in range(200)])[0],
                min(times),
            )
