"""Each operation on vectors equals NumPy's on 16 numbers."""

import numpy as np
import pytest

from fastrf_kernels.compile.kernel import step
from fastrf_kernels.compile.structs import Float64s, Int32Lanes, Int32s, Int32Vectors, Int64s, Struct
from fastrf_kernels.simd import lanes
from fastrf_kernels.simd.compress import store_chosen, store_parted
from fastrf_kernels.simd.lane_sort import BLOCK, comparisons, merge_blocks, sort_block
from fastrf_kernels.simd.lanes import WIDTH
from fastrf_kernels.simd.numbers import bit_at, bit_length, count_bits, low_bits, lowest_bit, round_down, round_up
from fastrf_kernels.simd.transpose import load_quads


class Operands(Struct):
    a: Int32s
    b: Int32s
    x: Float64s
    vectors: Int32s
    reals: Float64s
    numbers: Int64s


@step
def operate(operands: Operands, count: int) -> None:
    a, b, x, out = lanes.load(operands.a), lanes.load(operands.b), lanes.load(operands.x), operands.vectors
    lanes.store(out, a * b - (a >> 2))
    lanes.store(out + WIDTH, lanes.where((a < b) & ~lanes.has_bit(a, 3), a, 7))
    lanes.store(out + 2 * WIDTH, lanes.running_total(a, b))
    lanes.store(out + 3 * WIDTH, lanes.backwards(lanes.maximum(a, b)))
    lanes.store(out + 4 * WIDTH, lanes.low_halves(a, b))
    lanes.store(out + 5 * WIDTH, lanes.convert(lanes.first(count), np.int32))
    lanes.store(operands.reals, lanes.minimum(lanes.rounded(lanes.convert(a, np.float64) / 4), x))
    numbers = operands.numbers
    numbers[0], numbers[1], numbers[2] = lanes.total(a), lanes.smallest(a), lanes.largest(a)
    numbers[3] = lanes.bits(lanes.exceeds(x, 0.0))


@step
def part(operands: Operands) -> None:
    a, is_chosen, out = lanes.load(operands.a), lanes.load(operands.b) > 0, operands.vectors
    operands.numbers[0] = store_chosen(out, a, is_chosen)
    operands.numbers[1] = store_parted(out + WIDTH, a, is_chosen, out + 4 * WIDTH)


@step
def twiddle(operands: Operands, n: int) -> None:
    out = operands.numbers
    out[0], out[1], out[2], out[3] = round_up(n, 16), round_down(n, 16), bit_length(n), count_bits(n)
    out[4], out[5], out[6] = lowest_bit(n), bit_at(n, 2), low_bits(n & 31)


def random_operands(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(-999, 999, (2, WIDTH), np.int32)
    x = np.where(rng.random(WIDTH) < 0.2, np.nan, rng.normal(0, 99, WIDTH))
    results = {"vectors": np.zeros((6, WIDTH), np.int32), "reals": np.zeros(WIDTH), "numbers": np.zeros(7, np.int64)}
    return Operands(a=a, b=b, x=x, **results)


@pytest.mark.parametrize("count", [-3, 0, 1, 8, 15, 16, 1000])
def test_arithmetic_masks_and_reductions(count):
    operate(operands := random_operands(abs(count)), count)
    a, b, x = operands.a, operands.b, operands.x
    expected = [
        a * b - (a >> 2),
        np.where((a < b) & (a & 8 == 0), a, 7),
        np.cumsum(a) + b[-1],
        np.maximum(a, b)[::-1],
        np.r_[a[:8], b[:8]],
        np.arange(WIDTH) < count,
    ]
    assert np.array_equal(operands.vectors, expected)
    assert np.array_equal(operands.reals, np.fmin(np.rint(a / 4), x))
    assert operands.numbers[:4].tolist() == [a.sum(), a.min(), a.max(), ~(x <= 0) @ 2 ** np.arange(WIDTH)]


def test_chosen_lanes_close_up_and_the_others_go_backwards():
    for seed in range(300):
        operands = random_operands(seed)
        operands.b += np.int32(seed * 7 - 1050)  # from none chosen to all
        part(operands)
        chosen, others, out = operands.a[operands.b > 0], operands.a[operands.b <= 0], operands.vectors
        assert operands.numbers[:2].tolist() == [len(chosen)] * 2
        assert np.array_equal(out[:2, : len(chosen)], [chosen, chosen])
        assert np.array_equal(out[3, len(chosen) :], others[::-1])


@pytest.mark.parametrize("n", [1, 4, 15, 16, 17, 2**31, 2**40 + 12])
def test_named_bit_tricks(n):
    twiddle(operands := random_operands(0), n)
    lowest = bin(n)[::-1].index("1")
    expected = [-(-n // 16) * 16, n // 16 * 16, n.bit_length(), n.bit_count(), lowest, n // 4 % 2, 2 ** (n % 32) - 1]
    assert operands.numbers.tolist() == expected


class Vectors(Struct):
    source: Int32s
    starts: Int64s
    kept: Int32Lanes
    out: Int32Vectors


@step
def transpose_and_sort(vectors: Vectors) -> None:
    out = vectors.out
    for i in range(0, 2 * BLOCK, 4):
        out[i], out[i + 1], out[i + 2], out[i + 3] = load_quads(vectors.source + i, vectors.starts)
    vectors.kept = out[5]
    sort_block(out)
    sort_block(out + BLOCK)
    merge_blocks(out, out + BLOCK)
    out[2 * BLOCK] = vectors.kept + lanes.at(vectors.kept, 3)


def test_runs_are_transposed_and_each_lane_is_sorted():
    rng = np.random.default_rng(0)
    source, starts = rng.integers(-99, 99, 200, np.int32), rng.integers(180, size=WIDTH)
    transpose_and_sort(vectors := Vectors(source=source, starts=4 * starts, out=np.zeros((17, WIDTH), np.int32)))
    runs = source[starts + np.arange(2 * BLOCK)[:, None]]
    assert np.array_equal(vectors.out, [*np.sort(runs, axis=0), runs[5] + runs[5, 3]])


@pytest.mark.parametrize("size", range(1, 26))
def test_the_network_of_each_size_sorts(size):
    values = np.random.default_rng(size).random((size, 3000))
    expected = np.sort(values, axis=0)
    for low, high in comparisons(size):
        values[[low, high]] = np.sort(values[[low, high]], axis=0)
    assert np.array_equal(values, expected)
