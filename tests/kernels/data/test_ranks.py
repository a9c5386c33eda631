"""Presorting gives each value its dense rank, in both layouts."""

import numpy as np
import pytest

from fastrf_kernels.data.matrix import as_matrix
from fastrf_kernels.data.ranks import presort


def columns(rng, n_rows):
    normal = rng.normal(size=n_rows)
    return [
        normal,
        np.round(normal * 3),
        np.full(n_rows, 5.0),
        np.full(n_rows, np.nan),
        np.where(normal > 1, np.nan, np.round(normal * 3)),
        rng.choice([np.nan, -np.inf, -1e300, -5e-324, -0.0, 0.0, 5e-324, np.inf], n_rows),
        1 + rng.integers(9, size=n_rows) * 2.0**-52,
    ]


def dense_ranks(column):
    missing = np.isnan(column)
    return np.where(missing, 0, np.searchsorted(np.unique(column[~missing]), column) + missing.any())


def words_at(memory, places):
    return sum(memory[places + byte].astype(np.int64) << (8 * byte) for byte in range(4))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("n_rows", "n_repeats"), [(1, 1), (17, 1), (300, 120), (70_000, 1)])
def test_ranks(n_rows, n_repeats, order):
    rng = np.random.default_rng(n_rows)
    X = np.array(np.column_stack([each for _ in range(n_repeats) for each in columns(rng, n_rows)]), order=order)
    ranks, rows = presort(as_matrix(X), threads=2), np.arange(n_rows)
    assert (ranks.by_column is not None) == (n_repeats > 1)
    for feature, column in enumerate(X.T):
        expected, mask = dense_ranks(column), ranks.field_mask[feature]
        assert ranks.n_distinct[feature] == expected.max() + 1
        assert ranks.has_missing[feature] == np.isnan(column).any()
        words = words_at(ranks.by_row, rows * ranks.row_bytes + ranks.field_byte[feature])
        assert np.array_equal((words >> ranks.field_shift[feature]) & mask, expected)
        if ranks.by_column is not None:
            words = words_at(ranks.by_column, ranks.column_start[feature] + rows * ranks.column_width[feature])
            assert np.array_equal(words & mask, expected)
