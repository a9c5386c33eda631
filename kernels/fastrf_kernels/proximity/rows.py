"""Form rows of a proximity matrix one at a time. A row costs as much as its leaves have members."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..compile.kernel import Step, inline, step, subroutine
from ..compile.structs import Float64s, Int32s, Int64s, Struct
from ..forest.arrays import starts_of
from ..forest.members import Members, span_of
from ..parallel.tasks import run
from ..simd.numbers import count_bits, lesser
from ..simd.pointers import is_set
from .factors import Factors, SideStruct, as_struct, part_of

_COUNTED_ROWS = 4096  # in one task


class _Former(Struct):
    rows: SideStruct
    columns: SideStruct
    members: Members
    leaf_factor: Float64s
    row_trees: Int64s  # optional bit sets, like column_trees: each entry is divided by the trees that both have
    column_trees: Int64s
    n_words: int
    diagonal: Int32s  # optional: each row's diagonal column, which is no neighbour, and 1 under `divides_pairs`
    sums: Float64s  # by column; zero between rows
    touched: Int32s
    counts: Int64s  # the results, by what is asked
    indices: Int32s
    values: Float64s
    n_nearest: int
    row_label: Int32s
    column_label: Int32s


class Rows:
    """Some rows of the matrix. With `diagonal` they are training rows, and that array says which."""

    def __init__(
        self, factors: Factors, members: Members, diagonal: np.ndarray | None, threads: Callable[[], int]
    ) -> None:
        self.shape, self.threads = factors.shape, threads
        self.shared: dict[str, Any] = {
            "rows": as_struct(factors.rows),
            "columns": as_struct(factors.columns),
            "members": members,
        }
        self.shared.update(leaf_factor=factors.leaf_factor, diagonal=diagonal)
        if factors.divides_pairs:
            row_trees, column_trees = (_tree_sets(side.leaves.shape, side.copies) for side in factors[:2])
            self.shared.update(row_trees=row_trees, column_trees=column_trees, n_words=row_trees.shape[1])

    def _run(self, task: Step, **results: Any) -> None:
        size = self.shape[1] + 1
        jobs = [
            _Former(sums=np.zeros(size), touched=np.empty(size, np.int32), **self.shared, **results)
            for _ in range(self.threads())
        ]
        run(task, jobs, self.shape[0], long=self.shape[0] > 16)

    def steps(self) -> int:
        """The members of every row's leaves, which is what forming the rows costs."""
        counts = np.empty(self.shape[0], np.int64)
        run(
            _count_members,
            [_Former(counts=counts, **self.shared)] * self.threads(),
            -(-self.shape[0] // _COUNTED_ROWS),
            long=False,
        )
        return int(counts.sum())

    def row_sizes(self) -> np.ndarray:
        self._run(_count_row, counts=(counts := np.empty(self.shape[0], np.int64)))
        return counts

    def sparse(self, row_sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """CSR's data, indices (not sorted) and indptr."""
        starts = starts_of(row_sizes)
        values = np.empty(starts[-1])
        indices = np.empty(starts[-1], np.int32)
        self._run(_write_sparse_row, counts=starts, indices=indices, values=values)
        return values, indices, starts

    def dense(self) -> np.ndarray:
        self._run(_write_dense_row, values=(values := np.zeros(self.shape)))
        return values

    def nearest(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The greatest entries and their columns. Ties go to the lower column; -1 pads rows that have too few."""
        indices = np.full((self.shape[0], count), -1, np.int32)
        values = np.zeros((self.shape[0], count))
        self._run(_write_nearest, indices=indices, values=values, n_nearest=count)
        return values, indices

    def squares(self, row_label: np.ndarray, column_label: np.ndarray) -> np.ndarray:
        """Each row's sum of squares over the columns of its own class."""
        self._run(
            _add_squares, values=(values := np.zeros(self.shape[0])), row_label=row_label, column_label=column_label
        )
        return values


def _tree_sets(shape: tuple[int, ...], copies: np.ndarray | None) -> np.ndarray:
    packed = np.packbits(np.ones(shape, bool) if copies is None else copies == 0, axis=0).T
    return np.ascontiguousarray(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8)))).view(np.int64)


@step
def _count_members(job: _Former, chunk: int) -> None:
    first_row, rows = chunk * _COUNTED_ROWS, job.rows
    for tree in range(job.members.n_trees):
        for row in range(first_row, lesser(first_row + _COUNTED_ROWS, rows.n_rows)):
            first, stop = span_of(job.members, tree, rows.leaves[tree * rows.n_rows + row])
            job.counts[row] = (job.counts[row] if tree else 0) + (stop - first) * (
                part_of(rows, tree * rows.n_rows + row) > 0
            )


@subroutine
def _form_row(job: _Former, row: int) -> int:
    """Leave the row's entries in `sums` and their columns in `touched`, and give their number."""
    rows = job.rows
    columns = job.columns
    members = job.members
    sums = job.sums
    touched = job.touched
    count = 0
    for tree in range(members.n_trees):
        leaf = rows.leaves[tree * rows.n_rows + row]
        part = part_of(rows, tree * rows.n_rows + row)
        part *= job.leaf_factor[members.node_start[tree] + leaf] if is_set(job.leaf_factor) else 1.0
        first, stop = span_of(members, tree, leaf)
        for at in range(first, stop if part else first):
            column = members.rows[at]
            before = sums[column]
            added = part * part_of(columns, tree * columns.n_rows + column)
            touched[count], sums[column] = column, before + added
            count += (before == 0) & (added != 0)
    for i in range(count):
        sums[touched[i]] = sums[touched[i]] * rows.factor[row] * columns.factor[touched[i]]
    if is_set(job.row_trees):
        for i in range(count):
            shared = 0
            for word in range(job.n_words):
                shared += count_bits(
                    job.row_trees[row * job.n_words + word] & job.column_trees[touched[i] * job.n_words + word]
                )
            sums[touched[i]] /= shared
        if is_set(job.diagonal) and sums[job.diagonal[row]] == 0:
            touched[count] = job.diagonal[row]
            sums[job.diagonal[row]] = 1
            count = count + 1
    return count


@inline
def _take(job: _Former, i: int) -> tuple[int, float]:
    column = job.touched[i]
    value, job.sums[column] = job.sums[column], 0
    return column, value


@step
def _count_row(job: _Former, row: int) -> None:
    job.counts[row] = _form_row(job, row)
    for i in range(job.counts[row]):
        _take(job, i)


@step
def _write_sparse_row(job: _Former, row: int) -> None:
    for i in range(_form_row(job, row)):
        job.indices[job.counts[row] + i], job.values[job.counts[row] + i] = _take(job, i)


@step
def _write_dense_row(job: _Former, row: int) -> None:
    for i in range(_form_row(job, row)):
        column, value = _take(job, i)
        job.values[row * job.columns.n_rows + column] = value


@step
def _write_nearest(job: _Former, row: int) -> None:
    indices = job.indices + row * job.n_nearest
    values = job.values + row * job.n_nearest
    last = job.n_nearest - 1
    for i in range(_form_row(job, row)):
        (column, value), at = _take(job, i), last + 1
        if is_set(job.diagonal) and column == job.diagonal[row]:
            continue
        while at and (value > values[at - 1] or (value == values[at - 1] and column < indices[at - 1])):
            if at <= last:
                indices[at], values[at] = indices[at - 1], values[at - 1]
            at -= 1
        if at <= last:
            indices[at], values[at] = column, value


@step
def _add_squares(job: _Former, row: int) -> None:
    total = 0.0
    for i in range(_form_row(job, row)):
        column, value = _take(job, i)
        total += value * value * (job.column_label[column] == job.row_label[row])
    job.values[row] = total
