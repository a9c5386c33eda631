"""Ten million memory-mapped rows, and two threads against one."""

import tempfile
from pathlib import Path

import numpy as np

import fastrf
from fastrf.estimators.base import model_of

from ..benchmarks.workloads import large_part, tall
from ..measuring import THREADS, duration, in_new_process, print_header, print_row, timed, with_peak


def measure(folder: str, n_rows: int) -> tuple[float, float, float, float]:
    X, y = (np.load(Path(folder, f"{name}.npy"), mmap_mode="r")[:n_rows] for name in "Xy")
    X.sum(dtype=np.float32)  # so that its pages are resident before the reading starts
    forest = fastrf.RandomForestClassifier(20, n_jobs=THREADS, random_state=0)
    forest.fit(X[:5000], y[:5000])
    peak, (seconds, _) = with_peak(lambda: timed(lambda: forest.fit(X, y)))
    model = sum(
        np.asarray(array).nbytes for array in model_of(forest).arrays
    )  # without the words that prediction packs
    return seconds, model, (peak - model) / X.nbytes, timed(lambda: forest.predict(X))[0]


def main() -> None:
    print_header("rows of 28 float32, 20 trees", "fit", "model", "peak beyond X and the model", "predict them all")
    with tempfile.TemporaryDirectory() as folder:
        for name, parts in zip("Xy", zip(*(large_part(index, 1_000_000) for index in range(10)))):
            np.save(Path(folder, name), np.concatenate(parts))
        for n_rows in 1_000_000, 10_000_000:
            fit, model, peak, predict = in_new_process(measure, folder, n_rows)
            print_row([f"{n_rows:,}", duration(fit), f"{model / 1e6:,.0f} MB", f"{peak:.2f} × X", duration(predict)])
    threads()


def threads() -> None:
    X, y, *_ = tall()
    rounds = [
        [timed(lambda n=n: fastrf.RandomForestClassifier(40, n_jobs=n, random_state=0).fit(X, y))[0] for n in (1, 2)]
        for _ in range(7)
    ]
    ratio = np.median([one / two for one, two in rounds])
    print(f"\nTwo threads fit the tall workload {ratio:.2f}× as fast as one (median of 7)")
