"""Where a fit's time goes, by node size, against the least that looking at a row could cost."""

import numba
import numpy as np

import fastrf_kernels as kernels

from ..benchmarks.workloads import medium
from ..measuring import best_time, print_header, print_row, timed

CANDIDATES, N_TREES, LEAST_ROWS = 5, 4, [2**30, 4096, 193, 25, 9, 2]


@numba.njit
def load_and_add(keys: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> None:
    for _ in range(100):
        for row in rows:
            sums[keys[row]] += 1


def main() -> None:
    X, y, *_ = medium()
    inputs, response = kernels.Inputs(X), kernels.Response(y[:, None], (2,))
    bags = kernels.Sampling.uniform(len(y), len(y)), kernels.tree_seeds(0, 0, N_TREES)

    def grow(least: int) -> kernels.ForestArrays:
        return kernels.grow_forest(inputs, response, kernels.Settings("gini", CANDIDATES, min_split_rows=least), *bags)

    # Stopping at each size in turn adds one band of nodes.
    times = np.min([[timed(lambda least=least: grow(least))[0] for least in LEAST_ROWS] for _ in range(60)], axis=0)
    work = [CANDIDATES * forest.count[forest.child != 0].sum() for forest in map(grow, LEAST_ROWS)]
    print_header("rows in the node", "share of the time", "ns for each row and candidate")
    print_row(["none: bags and set-up", f"{times[0] / times[-1]:.0%}", ""])
    for band, (seconds, count) in enumerate(zip(np.diff(times), np.diff(work))):
        sizes = f"{LEAST_ROWS[band + 1]:,} " + (f"to {LEAST_ROWS[band] - 1:,}" if band else "or more")
        print_row([sizes, f"{seconds / times[-1]:.0%}", f"{1e9 * seconds / count:.1f}"])
    print_row(["all", "100%", f"{1e9 * times[-1] / work[-1]:.1f}"])
    rng = np.random.default_rng(0)
    keys, rows = (
        rng.integers(1024, size=len(y), dtype=np.uint32),
        np.flatnonzero(rng.random(len(y)) < 0.63).astype(np.uint32),
    )
    seconds = best_time(lambda: load_and_add(keys, rows, np.zeros(1024, np.int32)), 60)[0]
    print_row(["one load and one add, from the cache", "", f"{1e7 * seconds / len(rows):.2f}"])
