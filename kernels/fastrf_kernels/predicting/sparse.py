"""Send the rows of sparse X down a forest. Their entries are written over zeros, and wiped again afterwards."""

import numpy as np

from ..compile.kernel import inline, step
from ..forest.arrays import ForestArrays
from ..simd.numbers import int64, lesser, low_bits
from ..simd.pointers import is_set, view, zero_bytes
from .job import Job
from .rows import descend_row


def narrowed(forest: ForestArrays) -> tuple[ForestArrays, dict[str, np.ndarray]]:
    """The forest on just the columns that it splits, and a Job's fields for it. All others share a last feature."""
    is_split, is_used = forest.child != 0, np.zeros(forest.n_features, bool)
    is_used[forest.feature[is_split]] = True
    columns = np.flatnonzero(is_used).astype(np.int32)
    feature_of = np.full(forest.n_features, len(columns), np.int32)
    feature_of[columns] = np.arange(len(columns))
    feature = np.where(is_split, feature_of.take(forest.feature, mode="clip"), forest.feature)
    fields = {"column_of": columns, "feature_of": feature_of}
    return forest._replace(feature=feature, n_features=len(columns) + 1), fields


@inline
def _feature_at(job: Job, entry: int) -> int:
    column = job.matrix.entry_feature[entry]
    return int64(job.feature_of[column] if is_set(job.feature_of) else column)


@step
def descend_sparse_rows(job: Job, chunk: int) -> None:
    matrix, first = job.matrix, chunk * job.chunk_rows
    for row in range(first, lesser(first + job.chunk_rows, matrix.n_rows)):
        for entry in range(matrix.row_start[row], matrix.row_start[row + 1]):
            job.x[_feature_at(job, entry)] = matrix.entry_value[entry]
        descend_row(job, row, job.x)
        for entry in range(matrix.row_start[row], matrix.row_start[row + 1]):
            job.x[_feature_at(job, entry)] = 0


@step
def fill_sparse_keys(job: Job, first: int, size: int) -> None:
    job.block_keys, job.key_mask = job.forest.n_features * job.block_rows, low_bits(job.forest.feature_bits)
    zero_bytes(job.keys, 4 * job.n_uncleared)
    job.n_uncleared = 0
    for i in range(job.n_written):
        job.keys[job.written[i]] = 0
    matrix, keys, written = job.matrix, view(job.keys, np.float32), job.written
    origin = matrix.row_start[first]
    for i in range(size):
        start = i // job.block_rows * job.block_keys + i % job.block_rows
        for entry in range(matrix.row_start[first + i], matrix.row_start[first + i + 1]):
            place = written[entry - origin] = start + _feature_at(job, entry) * job.block_rows
            keys[place] = matrix.entry_value[entry]
    job.n_written = matrix.row_start[first + size] - origin
