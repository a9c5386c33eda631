"""The nodes that each row passes, as the indices of a CSR matrix."""

import numpy as np

from ..compile.kernel import step
from ..compile.structs import Int32s, Int64s, Struct
from ..forest.arrays import starts_of
from ..parallel.tasks import run


class _Tracer(Struct):
    leaves: Int64s  # rows by trees
    n_trees: int
    parent: Int64s
    depth: Int32s
    row_start: Int64s
    nodes: Int64s


def paths_to(leaves: np.ndarray, parent: np.ndarray, depth: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """CSR's indices and indptr, from rows by trees of leaves that count from the start of the forest."""
    row_start = starts_of(depth[leaves].sum(axis=1) + leaves.shape[1])
    tracer = _Tracer(leaves=leaves, n_trees=leaves.shape[1], parent=parent, depth=depth, row_start=row_start)
    tracer.nodes = np.empty(row_start[-1], np.int64)
    run(_trace_row, [tracer] * threads, len(leaves), long=False)
    return tracer.nodes, row_start


@step
def _trace_row(tracer: _Tracer, row: int) -> None:
    path = tracer.nodes + tracer.row_start[row]
    for tree in range(tracer.n_trees):
        node = tracer.leaves[row * tracer.n_trees + tree]
        depth = tracer.depth[node]
        for level in range(depth, -1, -1):
            path[level], node = node, tracer.parent[node]
        path = path + (depth + 1)
