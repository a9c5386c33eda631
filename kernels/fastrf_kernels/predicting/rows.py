"""Send rows down the forest one at a time: for a few rows, for sparse X, and for nodes that do not pack."""

import numpy as np

from ..bags import is_out_of_bag
from ..matrix import read_along_row
from ..model import Nodes
from ..runtime.compiler import step, subroutine
from ..runtime.machine import is_set, lesser, on_stack, view
from ..runtime.structs import Elements, Float64s
from .job import Job
from .routing import TOGETHER, add_leaf, average_row, descend_together


@step
def descend_rows(job: Job, chunk: int) -> None:
    matrix, first = job.matrix, chunk * job.chunk_rows
    for row in range(first, lesser(first + job.chunk_rows, matrix.n_rows)):
        if not is_set(matrix.row_start):
            read_along_row(matrix, row, job.x)
            _descend_row(job, row)
            continue
        for entry in range(matrix.row_start[row], matrix.row_start[row + 1]):
            job.x[matrix.entry_feature[entry]] = view(matrix.entry_value, np.float64)[entry]
        _descend_row(job, row)
        for entry in range(matrix.row_start[row], matrix.row_start[row + 1]):
            job.x[matrix.entry_feature[entry]] = 0


@subroutine
def _descend_row(job: Job, row: int) -> None:
    forest, leaves = job.forest, on_stack(TOGETHER, np.int64)
    for first in range(0, forest.n_trees, TOGETHER):
        count = lesser(TOGETHER, forest.n_trees - first)
        descend_together(forest, first, count, job.x, leaves)
        for tree in range(first, first + count):
            if is_set(job.out_of_bag) and not is_out_of_bag(job.out_of_bag + tree * job.tree_bytes, row):
                continue
            if is_set(job.leaves):
                job.leaves[tree * job.matrix.n_rows + row] = leaves[tree - first] - forest.node_start[tree]
                continue
            add_leaf(forest, tree, leaves[tree - first], job.sums + row * forest.n_values)
            if is_set(job.n_votes):
                job.n_votes[row] += 1


@step
def average_rows(forest: Nodes, x: Elements, n_rows: int, out: Float64s) -> None:
    """For contiguous rows, with nothing to set up."""
    for row in range(n_rows):
        average_row(forest, forest.n_trees, x + row * forest.n_features, out + row * forest.n_values)
