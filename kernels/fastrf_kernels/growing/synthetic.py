"""Unsupervised forests: after the n real rows come n whose cells are drawn from their columns, afresh for each tree.

Only the ranks of a bag's synthetic rows are written. Their values are looked up when a threshold needs one.
"""

import numpy as np

from ..compile.kernel import inline, step
from ..compile.structs import CACHE_LINE, Float64s, Int32s, aligned_empty
from ..data.matrix import Matrix, cell
from ..data.ranks import Ranks
from ..sampling.random import random_below, random_bits
from ..simd.pointers import set_unaligned, unaligned, zero_bytes
from .optional_state import Contrast
from .state import Grower


def with_room_for_contrast(ranks: Ranks, matrix: Matrix) -> tuple[Ranks, Contrast]:
    """One thread's own ranks and matrix."""
    size = ranks.n_rows * ranks.row_bytes
    by_row = aligned_empty(2 * size + CACHE_LINE, np.uint8)
    by_row[:size] = ranks.by_row[:size]
    own_ranks = ranks.replace(by_row=by_row, by_column=None, by_column_above=2 * ranks.n_rows)
    return own_ranks, Contrast(real=matrix, read=_read_cell, n_rows=2 * matrix.n_rows, n_features=matrix.n_features)


@inline
def _donor(contrast: Contrast, row: int, feature: int) -> int:
    return random_below(contrast.seed, row * contrast.n_features + feature, contrast.real.n_rows)


@step
def _read_cell(contrast: Contrast, row: int, feature: int, count: int, down: int, out: Float64s) -> None:
    out[0] = cell(contrast.real, row if row < contrast.real.n_rows else _donor(contrast, row, feature), feature)


@step
def gather_cells(contrast: Contrast, rows: Int32s, count: int, feature: int, out: Float64s) -> None:
    for i in range(count):
        out[i] = cell(contrast, rows[i], feature)


@step
def redraw_contrast(grower: Grower, tree_seed: int) -> None:
    contrast, ranks = grower.contrast, grower.ranks
    contrast.seed = random_bits(tree_seed, 4)
    for i in range(grower.bag_size):
        row = grower.rows[i]
        if row < contrast.real.n_rows:
            continue
        zero_bytes(ranks.by_row + row * ranks.row_bytes, ranks.row_bytes)
        for feature in range(contrast.n_features):
            fields = ranks.by_row + ranks.field_byte[feature]
            mask = ranks.field_mask[feature] << ranks.field_shift[feature]
            drawn = unaligned(fields + _donor(contrast, row, feature) * ranks.row_bytes, np.int32) & mask
            set_unaligned(
                fields + row * ranks.row_bytes, np.int32(unaligned(fields + row * ranks.row_bytes, np.int32) | drawn)
            )
