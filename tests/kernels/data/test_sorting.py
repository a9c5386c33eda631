"""The sorting network and the radix sort equal NumPy's."""

import numpy as np
import pytest

from fastrf_kernels.compile.kernel import step
from fastrf_kernels.compile.structs import Int32s, Struct
from fastrf_kernels.data.sorting import EVEN_KEYS, UNEVEN_KEYS, Sorter, new_sorter, sort
from fastrf_kernels.simd.lanes import WIDTH
from fastrf_kernels.simd.network import VECTOR_COUNTS, sort_vectors

KEYS = {
    "ranks": lambda rng, n: rng.integers(n, size=n),
    "ties": lambda rng, n: rng.integers(3, size=n) << 40,
    "any": lambda rng, n: rng.integers(-(2**63), 2**63 - 1, n),
    "an outlier beside a crowd": lambda rng, n: np.r_[2**62, rng.integers(-999, 999, n - 1)],
    "backwards": lambda rng, n: -np.arange(n),
}


class Words(Struct):
    values: Int32s


@step
def sort_by_network(words: Words, n_vectors: int) -> None:
    sort_vectors(words.values, n_vectors)


@step
def sort_and_report(sorter: Sorter, size: int, spread: int, report: Words) -> None:
    sort(sorter, size, spread)
    for i in range(size):
        report.values[i] = sorter.items[i]


@pytest.mark.parametrize("n_vectors", VECTOR_COUNTS)
def test_the_network_sorts_down_the_columns(n_vectors):
    rng = np.random.default_rng(n_vectors)
    for limit in [1, 50, 2**31] * 100:  # a network that sorts any two values sorts everything
        values = rng.integers(-limit, limit, (n_vectors + 1, WIDTH)).astype(np.int32)
        expected = np.sort(values[:-1], axis=None)
        sort_by_network(Words(values=values), n_vectors)
        assert np.array_equal(values[:-1].T.ravel(), expected)
        assert np.array_equal(values[1:].T.ravel(), np.r_[expected[1:], expected[-1]])


@pytest.mark.parametrize("spread", [EVEN_KEYS, UNEVEN_KEYS])
@pytest.mark.parametrize("kind", KEYS)
def test_the_radix_sort_is_stable(kind, spread):
    for size in 1, 2, 24, 25, 300, 20_000:
        keys = KEYS[kind](np.random.default_rng(size), size)
        sorter, report = new_sorter(size), Words(values=np.empty(size, np.int32))
        sorter.keys[:size], sorter.items[:size] = keys, range(size)
        sort_and_report(sorter, size, spread, report.address)
        assert np.array_equal(report.values, np.argsort(keys, kind="stable"))
