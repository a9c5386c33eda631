"""A 64-bit summary of every cell of X and its place, the same for any dtype, layout or sparsity."""

import numpy as np

from ..compile.kernel import call, inline, step
from ..compile.structs import Float64s, Int64s, Struct
from ..parallel.tasks import run
from ..simd import lanes
from ..simd.lanes import WIDTH
from ..simd.numbers import lesser
from ..simd.pointers import is_set, on_stack, view
from .matrix import Matrix

_PIECE = 512


class _Summer(Struct):
    matrix: Matrix
    down: int  # whether the lines, along which memory is read, are columns
    row_factor: Int64s
    feature_factor: Int64s
    total: int


def fingerprint(matrix: Matrix, threads: int) -> int:
    n_rows, n_features = matrix.n_rows, matrix.n_features
    factors = np.random.SFC64(0).random_raw(n_rows + n_features + WIDTH).view(np.int64) | 1
    down = matrix.row_start is None and (abs(matrix.row_stride) < abs(matrix.feature_stride) or n_features < 16)
    shared = {"matrix": matrix, "down": down, "row_factor": factors, "feature_factor": factors[n_rows:]}
    summers = [_Summer(**shared) for _ in range(threads if n_rows * n_features > (1 << 17) else 1)]
    run(_add_rows, summers, -(-n_rows // _PIECE), long=False)
    return sum(summer.total for summer in summers) % 2**64


@inline
def _weighted_sum(values: Float64s, factors: Int64s, count: int) -> int:
    total = lanes.splat(0)
    for i in range(0, count, WIDTH):
        value = lanes.load(values + i)
        word = lanes.where(value == value, lanes.reinterpret(value + 0.0, np.int64), 1)
        total += lanes.where(lanes.first(count - i), (word ^ (word >> 29)) * lanes.load(factors + i), 0)
    return lanes.total(total)


@step
def _add_rows(summer: _Summer, piece: int) -> None:
    matrix = summer.matrix
    values, factors = on_stack(_PIECE, np.float64), on_stack(_PIECE, np.int64)
    down = summer.down
    first = piece * _PIECE
    stop = lesser(piece * _PIECE + _PIECE, matrix.n_rows)
    if is_set(matrix.row_start):
        for row in range(first, stop):
            for start in range(matrix.row_start[row], matrix.row_start[row + 1], _PIECE):
                count = lesser(_PIECE, matrix.row_start[row + 1] - start)
                for i in range(count):
                    values[i] = view(matrix.entry_value, np.float64)[start + i]
                    factors[i] = summer.feature_factor[matrix.entry_feature[start + i]]
                summer.total += _weighted_sum(values, factors, count) * summer.row_factor[row]
        return
    for row in range(first, stop, _PIECE if down else 1):
        for feature in range(0, matrix.n_features, 1 if down else _PIECE):
            count = stop - first if down else lesser(_PIECE, matrix.n_features - feature)
            call(matrix.read, matrix, row, feature, count, down, values)
            along = summer.row_factor + row if down else summer.feature_factor + feature
            total = _weighted_sum(values, along, count)
            summer.total += total * (summer.feature_factor[feature] if down else summer.row_factor[row])
