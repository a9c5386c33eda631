"""A proximity matrix as the product of two sparse matrices of rows by leaves, neither of which is formed:

    P[i, j] = sum over the trees where i and j share a leaf of   part(i) · the leaf's factor · part(j)

A row's part in a tree is its own factor times 1, its copies in the bag, or whether it is out of the bag.
"""

from typing import NamedTuple

import numpy as np

from ..compile.kernel import inline, step
from ..compile.structs import Float64s, Int32s, Int64s, Struct, Uint16s, aligned_empty
from ..parallel.tasks import run
from ..simd import lanes
from ..simd.numbers import lesser
from ..simd.pointers import is_set, prefetch, zero_bytes

EVERY_TREE, IN_BAG, OUT_OF_BAG = range(3)
_CHUNK, _AHEAD = 1 << 13, 32
_SUMS_CELLS = 1 << 22


class Side(NamedTuple):
    """The rows along one side of the matrix."""

    leaves: np.ndarray  # trees by rows
    factor: np.ndarray  # by row
    role: int = EVERY_TREE
    copies: np.ndarray | None = None  # trees by rows, uint16. For OUT_OF_BAG, only whether they are 0 counts

    def take(self, rows: np.ndarray | slice) -> "Side":
        copies = None if self.copies is None else np.ascontiguousarray(self.copies[:, rows])
        return Side(np.ascontiguousarray(self.leaves[:, rows]), self.factor[rows], self.role, copies)


class Factors(NamedTuple):
    rows: Side
    columns: Side
    node_start: np.ndarray
    leaf_factor: np.ndarray | None = None  # by node
    divides_pairs: bool = False  # by the trees that both rows are out of. The matrix is then no such product

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.factor), len(self.columns.factor)

    def transposed(self) -> "Factors":
        return self._replace(rows=self.columns, columns=self.rows)


class SideStruct(Struct):
    leaves: Int32s
    factor: Float64s
    role: int
    copies: Uint16s
    n_rows: int


def as_struct(side: Side) -> SideStruct:
    return SideStruct(n_rows=len(side.factor), **side._asdict())


@inline
def part_of(side: SideStruct, at: int) -> float:
    """Without the row's own factor. `at` counts trees by rows."""
    if side.role == EVERY_TREE:
        return 1.0
    return np.float64(side.copies[at] if side.role == IN_BAG else side.copies[at] == 0)


class _Multiplier(Struct):
    rows: SideStruct
    columns: SideStruct
    node_start: Int64s
    leaf_factor: Float64s
    width: int  # 1, or the vector width
    vectors: Float64s
    sums: Float64s  # the batch's nodes by width
    out: Float64s
    first_tree: int
    stop_tree: int


def multiply(factors: Factors, vectors: np.ndarray, threads: int) -> np.ndarray:
    """P times a matrix, in time that is linear in the rows however large the leaves are."""
    n_rows = factors.shape[0]
    n_trees = len(factors.node_start) - 1
    n_vectors = vectors.shape[1]
    result = np.empty((n_rows, n_vectors))
    tree_nodes = int(np.diff(factors.node_start).max())
    job = _Multiplier(rows=as_struct(factors.rows), columns=as_struct(factors.columns), node_start=factors.node_start)
    widest = 1 if n_vectors <= 4 else lanes.WIDTH
    batch = min(n_trees, max(threads, _SUMS_CELLS // (tree_nodes * widest)))
    job.set(leaf_factor=factors.leaf_factor, width=widest, sums=aligned_empty(batch * tree_nodes * widest))
    block, out = (aligned_empty(size * widest).reshape(size, widest) for size in factors.shape[::-1])
    job.set(vectors=block, out=out)
    for first in range(0, n_vectors, widest):
        count = min(widest, n_vectors - first)
        block[:, count:], out[:] = 0, 0
        np.multiply(vectors[:, first : first + count], factors.columns.factor[:, None], out=block[:, :count])
        for first_tree in range(0, n_trees, batch):
            job.set(first_tree=first_tree, stop_tree=min(first_tree + batch, n_trees))
            run(_sum_into_leaves, [job] * threads, job.stop_tree - first_tree, long=False)
            run(_read_from_leaves, [job] * threads, -(-n_rows // _CHUNK), long=False)
        np.multiply(out[:, :count], factors.rows.factor[:, None], out=result[:, first : first + count])
    return result


@inline
def _add_scaled(target: Float64s, source: Float64s, factor: float, width: int) -> None:
    if width == 1:
        target[0] += source[0] * factor
    elif factor:
        lanes.store(target, lanes.load(target) + lanes.load(source) * factor)


@inline
def _prefetch_sums(sums: Float64s, side: SideStruct, at: int, row: int, width: int) -> None:
    if width > 1 and row + _AHEAD < side.n_rows:
        wanted = sums + side.leaves[at + row + _AHEAD] * width * (part_of(side, at + row + _AHEAD) > 0)
        prefetch(wanted)
        prefetch(wanted + width // 2)


@step
def _sum_into_leaves(job: _Multiplier, task: int) -> None:
    tree = job.first_tree + task
    side = job.columns
    width = job.width
    vectors = job.vectors
    first = job.node_start[tree]
    n_nodes = job.node_start[tree + 1] - job.node_start[tree]
    sums = job.sums + (first - job.node_start[job.first_tree]) * width
    at = tree * side.n_rows
    zero_bytes(sums, 8 * n_nodes * width)
    for row in range(side.n_rows):
        _prefetch_sums(sums, side, at, row, width)
        _add_scaled(sums + side.leaves[at + row] * width, vectors + row * width, part_of(side, at + row), width)
    if is_set(job.leaf_factor):
        for node in range(n_nodes):
            for i in range(width):
                sums[node * width + i] *= job.leaf_factor[first + node]


@step
def _read_from_leaves(job: _Multiplier, chunk: int) -> None:
    side, width, out = job.rows, job.width, job.out
    for tree in range(job.first_tree, job.stop_tree):
        sums = job.sums + (job.node_start[tree] - job.node_start[job.first_tree]) * width
        at = tree * side.n_rows
        for row in range(chunk * _CHUNK, lesser(chunk * _CHUNK + _CHUNK, side.n_rows)):
            _prefetch_sums(sums, side, at, row, width)
            _add_scaled(out + row * width, sums + side.leaves[at + row] * width, part_of(side, at + row), width)
