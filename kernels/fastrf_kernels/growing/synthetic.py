"""Unsupervised forests: after the n real rows come n whose cells are drawn from their columns, afresh for each tree.

Only the ranks of a bag's synthetic rows are written. Their values are looked up when a threshold needs one.
"""

import numpy as np

from ..compile.kernel import Stage, inline, step
from ..compile.structs import CACHE_LINE, Float64s, Int32s, aligned_empty
from ..data.matrix import Matrix, cell
from ..data.ranks import Ranks
from ..sampling import streams
from ..sampling.random import random_below, random_bits
from ..simd.pointers import set_unaligned, unaligned, zero_bytes
from .state import Bag
from .workspace import Workspace


class _WithSynthetic(Matrix):
    """The real rows, then as many synthetic ones. Only single cells can be read."""

    real: Matrix
    seed: int


class Synthesiser(Stage):
    bag: Bag
    matrix: _WithSynthetic
    ranks: Ranks  # this thread's own, with room for the synthetic rows


def new_synthesiser(workspace: Workspace) -> Synthesiser:
    real, ranks = workspace.inputs.matrix, workspace.inputs.ranks
    size = ranks.n_rows * ranks.row_bytes
    by_row = aligned_empty(2 * size + CACHE_LINE, np.uint8)
    by_row[:size] = ranks.by_row[:size]
    return Synthesiser(
        run=_draw_rows,
        bag=workspace.bag,
        matrix=_WithSynthetic(real=real, read=_read_cell, n_rows=2 * real.n_rows, n_features=real.n_features),
        ranks=ranks.replace(by_row=by_row, by_column=None, by_column_above=2**62),
    )


@inline
def _donor(matrix: _WithSynthetic, row: int, feature: int) -> int:
    """The real row that a synthetic cell is taken from."""
    return random_below(matrix.seed, row * matrix.n_features + feature, matrix.real.n_rows)


@step
def _read_cell(matrix: _WithSynthetic, row: int, feature: int, count: int, down: int, out: Float64s) -> None:
    out[0] = cell(matrix.real, row if row < matrix.real.n_rows else _donor(matrix, row, feature), feature)


@step
def gather_synthetic(matrix: _WithSynthetic, rows: Int32s, count: int, feature: int, out: Float64s) -> None:
    for i in range(count):
        out[i] = cell(matrix, rows[i], feature)


@step
def read_synthetic_pairs(
    matrix: _WithSynthetic, rows: Int32s, features: Int32s, count: int, firsts: Float64s, seconds: Float64s
) -> None:
    for i in range(count):
        firsts[i], seconds[i] = cell(matrix, rows[2 * i], features[i]), cell(matrix, rows[2 * i + 1], features[i])


@step
def _draw_rows(synthesiser: Synthesiser, tree_seed: int) -> None:
    bag = synthesiser.bag
    matrix = synthesiser.matrix
    ranks = synthesiser.ranks
    matrix.seed = random_bits(tree_seed, streams.SYNTHETIC_ROWS)
    for i in range(bag.size):
        row = bag.rows[i]
        if row < matrix.real.n_rows:
            continue
        zero_bytes(ranks.by_row + row * ranks.row_bytes, ranks.row_bytes)
        for feature in range(matrix.n_features):
            fields = ranks.by_row + ranks.field_byte[feature]
            mask = ranks.field_mask[feature] << ranks.field_shift[feature]
            drawn = unaligned(fields + _donor(matrix, row, feature) * ranks.row_bytes, np.int32) & mask
            target = fields + row * ranks.row_bytes
            set_unaligned(target, np.int32(unaligned(target, np.int32) | drawn))
