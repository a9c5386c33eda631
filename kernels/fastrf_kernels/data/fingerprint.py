"""A 64-bit summary of every cell of X and its place, the same for any dtype, layout or sparsity."""

import numpy as np

from ..compile.kernel import call, inline, step
from ..compile.structs import Int64s, Struct
from ..parallel.tasks import run
from ..simd.numbers import bits_as, lesser, pick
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
    factors = np.random.SFC64(0).random_raw(n_rows + n_features).view(np.int64) | 1
    down = matrix.row_start is None and (abs(matrix.row_stride) < abs(matrix.feature_stride) or n_features < 16)
    shared = {"matrix": matrix, "down": down, "row_factor": factors[:n_rows], "feature_factor": factors[n_rows:]}
    summers = [_Summer(**shared) for _ in range(threads if n_rows * n_features > (1 << 17) else 1)]
    run(_add_rows, summers, -(-n_rows // _PIECE), long=False)
    return sum(summer.total for summer in summers) % 2**64


@inline
def _scrambled(value: float) -> int:
    word = pick(value == value, bits_as(value + 0.0, np.int64), 1)
    return word ^ (word >> 29)


@step
def _add_rows(summer: _Summer, piece: int) -> None:
    matrix = summer.matrix
    values = on_stack(_PIECE, np.float64)
    down = summer.down
    first = piece * _PIECE
    stop = lesser(piece * _PIECE + _PIECE, matrix.n_rows)
    if is_set(matrix.row_start):
        for row in range(first, stop):
            for entry in range(matrix.row_start[row], matrix.row_start[row + 1]):
                factor = summer.row_factor[row] * summer.feature_factor[matrix.entry_feature[entry]]
                summer.total += _scrambled(view(matrix.entry_value, np.float64)[entry]) * factor
        return
    for row in range(first, stop, _PIECE if down else 1):
        for feature in range(0, matrix.n_features, 1 if down else _PIECE):
            count = stop - first if down else lesser(_PIECE, matrix.n_features - feature)
            total = 0
            call(matrix.read, matrix, row, feature, count, down, values)
            along = summer.row_factor + row if down else summer.feature_factor + feature
            for i in range(count):
                total += _scrambled(values[i]) * along[i]
            summer.total += total * (summer.feature_factor[feature] if down else summer.row_factor[row])
