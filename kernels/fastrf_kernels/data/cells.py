"""Read up to 16 features of some rows of dense X, with a vector for each row."""

from typing import Any, NamedTuple

import numpy as np

from ..compile.kernel import Step, inline, step, unrolled
from ..compile.structs import Bytes, Cells, Int32s, Int64s
from ..simd import lanes
from ..simd.lanes import WIDTH, Lanes
from ..simd.masks import HALF
from ..simd.numbers import lesser, round_down, round_up
from ..simd.permute import can_permute, load_permuted
from ..simd.pointers import on_stack, prefetch, unaligned, view
from .matrix import Matrix, Stored

_CELLS_PER_PERMUTATION = 3  # that cost as much
_ROWS_AHEAD = 16


def cell_gatherer(X: np.ndarray) -> Step:
    """The quicker of two steps that give the same."""
    has_float_rows = X.dtype.kind == "f" and X.strides[1] == X.itemsize
    is_narrow = _CELLS_PER_PERMUTATION * X.shape[1] <= WIDTH * WIDTH
    return (_permute_cells if has_float_rows and is_narrow and can_permute() else _gather_cells).given(
        Stored.like(X).in_narrow_cells
    )


@step
def _gather_cells(matrix: Matrix, rows: Int32s, count: int, features: Int32s, n_features: int, out: Cells) -> None:
    """Each row takes 16 places of `out`, and up to as many features, which are padded with valid ones."""
    _read_one_by_one(matrix, rows, count, features, n_features, out)


@inline
def _read_one_by_one(matrix: Matrix, rows: Int32s, count: int, features: Int32s, n_features: int, out: Cells) -> None:
    data, offsets = view(matrix.data, np.uint8), on_stack(WIDTH, np.int64)
    for first in range(0, n_features, 4):
        unrolled(4, _offset_of, offsets, features + first, matrix.feature_stride)
        for i in range(count):
            unrolled(4, _read_at, matrix, data + rows[i] * matrix.row_stride, offsets, out + (i * WIDTH + first))


@inline
def _offset_of(i: int, offsets: Int64s, features: Int32s, stride: int) -> None:
    offsets[i] = features[i] * stride


@inline
def _read_at(i: int, matrix: Matrix, row: Bytes, offsets: Int64s, out: Cells) -> None:
    out[i] = unaligned(row + offsets[i], matrix.element)


@step
def _permute_cells(matrix: Matrix, rows: Int32s, count: int, features: Int32s, n_features: int, out: Cells) -> None:
    if _CELLS_PER_PERMUTATION * round_up(matrix.n_features, WIDTH) > WIDTH * n_features:
        _read_one_by_one(matrix, rows, count, features, n_features, out)
        return
    wanted, last = lanes.load(features), round_down(matrix.n_features - 1, WIDTH)
    for i in range(count):
        ahead = view(matrix.data + rows[lesser(i + _ROWS_AHEAD, count - 1)] * matrix.row_stride, matrix.element)
        row = view(matrix.data + rows[i] * matrix.row_stride, matrix.element)
        prefetch(ahead + last)
        prefetch(ahead + (matrix.n_features - 1))
        cells = load_permuted(row + last, matrix.n_features - last, wanted)
        for first in range(0, last, WIDTH):
            prefetch(ahead + first)
            prefetch(ahead + (first + HALF))
            cells = lanes.where((wanted & -WIDTH) == first, load_permuted(row + first, WIDTH, wanted), cells)
        lanes.store(out + i * WIDTH, cells)


def cell_traits(X: np.ndarray) -> Stored:
    """For a step that works on the cells gathered from X, whatever its dtype."""
    return Stored.like(np.empty(0, Stored.like(X).in_narrow_cells.cell)).in_narrow_cells


class Extent(NamedTuple):
    """Of the cells met so far, in each lane."""

    low: Lanes
    high: Lanes
    gap: Lanes  # NaN once one was missing. Updating a mask instead would take several times as long


@inline
def no_extent(stage: Any) -> Extent:
    return Extent(lanes.splat(stage.cell(np.inf)), lanes.splat(stage.cell(-np.inf)), lanes.splat(stage.cell(0)))


@inline
def widened(extent: Extent, cells: Lanes) -> Extent:
    gap = lanes.where(cells == cells, extent.gap, cells)
    return Extent(lanes.minimum(extent.low, cells), lanes.maximum(extent.high, cells), gap)


@inline
def range_and_gaps(extent: Extent) -> tuple[Lanes, Lanes, Lanes]:
    """The least and the greatest as float64, and the mask of the lanes in which a cell was missing."""
    return lanes.convert(extent.low, np.float64), lanes.convert(extent.high, np.float64), ~(extent.gap == extent.gap)
