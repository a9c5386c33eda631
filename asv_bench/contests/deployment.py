"""Exports of a forest on raw columns, and one record from a dict beside ONNX Runtime."""

import numpy as np

import fastrf

from ..benchmarks.workloads import adult
from ..measuring import duration, print_header, print_row, timed
from . import SHARED, print_race, print_race_header
from .latency import each


def main() -> None:
    import onnxruntime

    X, y, X_test, *_ = adult()
    forest = fastrf.RandomForestClassifier(**SHARED).fit(X, y)
    seconds, exported = timed(lambda: forest.to_onnx().SerializeToString())
    ids = np.random.default_rng(0).integers(5_000, size=len(y))
    sizes = [
        fastrf.RandomForestClassifier(**SHARED).fit(X.assign(shop=shop), y).to_onnx().ByteSize()
        for shop in (np.char.mod("shop %d", ids), ids)
    ]
    print_header("adult, 100 full trees", "")
    print_row(["to_onnx", f"{duration(seconds)}, {len(exported) / 1e6:.0f} MB"])
    print_row(["to_treelite", duration(timed(forest.to_treelite)[0])])
    print_row(["the file with 5,000 levels more, over that with their ordinal codes", f"{sizes[0] / sizes[1]:.2f}"])
    text = X.select_dtypes(exclude="number").columns
    columns = {
        name: (X_test[name].fillna("") if name in text else X_test[name].astype(float)).to_numpy()[:, None]
        for name in X
    }
    feeds, times = [{name: column[row : row + 1] for name, column in columns.items()} for row in range(500)], []
    for threads in 1, 2:  # whichever suits it better
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(exported, options)
        times.append(each(lambda feed, session=session: session.run(None, feed), feeds)[0])
    difference = np.abs(session.run(None, columns)[1] - forest.predict_proba(X_test)).max()
    del session
    print_race_header("ONNX Runtime")
    ours = each(forest.predict_proba, X_test[:500].to_dict("records"))[0]
    print_race("one adult record, from a dict", ours, min(times), f"differ by {difference:.0e}")
