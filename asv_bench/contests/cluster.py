"""Partitions sorted by class, together larger than a worker's memory, on two processes of this machine."""

import os
import signal
import threading

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import fastrf

from ..benchmarks.workloads import large_part
from ..measuring import duration, print_header, print_row, timed

N_PARTS, PART_ROWS, MEMORY_LIMIT = 60, 200_000, "1GB"


def sorted_part(index: int) -> tuple[np.ndarray, np.ndarray]:
    """The first half of the partitions hold only class 0, and the rest only class 1."""
    X, y = large_part(index, int(2.2 * PART_ROWS))
    rows = np.flatnonzero(y == (index >= N_PARTS // 2))[:PART_ROWS]
    return X[rows], y[rows]


def main() -> None:
    parts = [dask.delayed(sorted_part, nout=2)(index) for index in range(N_PARTS)]
    X = da.concatenate([da.from_delayed(part[0], (PART_ROWS, 28), np.float32) for part in parts])
    y = da.concatenate([da.from_delayed(part[1], (PART_ROWS,), np.int64) for part in parts])
    X_test, y_test = large_part(N_PARTS, 200_000)

    def forest() -> fastrf.RandomForestClassifier:
        return fastrf.RandomForestClassifier(30, max_samples=100_000, random_state=0)

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options, memory_limit=MEMORY_LIMIT) as cluster, Client(cluster) as client:
        results = {"on the cluster": timed(lambda: fastrf.dask.fit(forest(), X, y))}
        killer = threading.Timer(0.7 * results["on the cluster"][0], os.kill, (cluster.workers[0].pid, signal.SIGKILL))
        killer.start()
        results["with a worker killed"] = timed(lambda: fastrf.dask.fit(forest(), X, y, client))
        killer.join()
    whole = dask.compute(X, y, scheduler="threads")
    results["in one process"] = timed(lambda: forest().fit(*whole))
    print_header(
        f"{X.nbytes / 1e9:.2f} GB, workers of {MEMORY_LIMIT}, 30 bags of 100,000",
        "fit",
        "test error",
        "same trees as the first",
    )
    for name, (seconds, model) in results.items():
        is_same = all(map(np.array_equal, model.arrays_, results["on the cluster"][1].arrays_))
        print_row([name, duration(seconds), f"{1 - model.score(X_test, y_test):.2%}", is_same])
