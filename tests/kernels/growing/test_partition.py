"""A partition is stable, and leaves the next node's rows alone."""

import numpy as np
import pytest

from fastrf_kernels.compile.kernel import step
from fastrf_kernels.compile.structs import Int64s, Struct
from fastrf_kernels.growing.partition import Partitioner, nearest_rows, new_partitioner, partition
from fastrf_kernels.growing.state import Best, Node

MARGIN = 64


class Job(Struct):
    partitioner: Partitioner
    node: Node
    best: Best
    results: Int64s


@step
def split(job: Job) -> None:
    job.results[0], job.results[1] = nearest_rows(job.node, job.best)
    job.results[2] = partition(job.partitioner, job.node, job.best)


@pytest.mark.parametrize("size", [2, 3, 15, 16, 17, 32, 33, 500])
def test_partition(size):
    rng = np.random.default_rng(size)
    for threshold in rng.integers(size - 1, size=30):
        keys = np.full(size + MARGIN, 0, np.int32)
        keys[:size] = rng.permutation(size) * 3
        keys[size:] = keys[0]
        before = rng.integers(10**6, size=(3, size + MARGIN), dtype=np.int32)
        after = before.copy()
        node = Node(size=size, rows=after[0], copies=after[1], labels=after[2])
        job = Job(node=node, best=Best(keys=keys, key=3 * threshold + 1), results=np.zeros(3, np.int64))
        job.partitioner = new_partitioner(size + MARGIN, has_labels=True)
        split(job)
        order = np.argsort(keys[:size] > job.best.key, kind="stable")
        assert np.array_equal(after, np.c_[before[:, order], before[:, size:]])
        nearest = before[0, np.argsort(keys[:size])[threshold : threshold + 2]]
        assert job.results.tolist() == [*nearest, threshold + 1]
