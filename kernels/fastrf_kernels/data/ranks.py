"""Presort: replace each value by its dense rank in its column, so that the grower compares small integers.

NaN has rank 0 in the columns that hold it. Ranks are stored twice at most:

    by_row      each row's ranks packed bit to bit, so that a narrow table's row is one cache line
    by_column   one, two or four bytes a rank; kept only for wide tables, whose large nodes read it faster
"""

import numpy as np

from ..compile.kernel import inline, step, unrolled
from ..compile.structs import CACHE_LINE, Address, Bytes, Float64s, Int32s, Int64s, Struct, aligned_empty, transient
from ..parallel.tasks import run
from ..simd import lanes
from ..simd.lanes import Lanes
from ..simd.numbers import int64, lesser, round_up
from ..simd.pointers import fetch_add, on_stack, prefetch, set_unaligned, unaligned, view, zero_bytes
from .matrix import Matrix, read_down_column
from .sorting import UNEVEN_KEYS, Sorter, float_key, new_sorter, sort

_NARROW_ROW_BYTES = 3 * CACHE_LINE

# Reading a column pays from this many rows for each of its cache lines, since a row's lines serve several candidates.
_ROWS_PER_COLUMN_LINE = 3
_STRIP_MAX, _STRIP_CELLS = 16, 1 << 20  # columns are read a strip at a time, to use whole cache lines of X
_READ_ROWS, _PACK_ROWS = 128, 128
_NAN_KEY = -(0x7FF << 52) - (1 << 29)  # just below minus infinity, with the trailing zeros of a float32

BY_FEATURE = "n_distinct", "has_missing", "field_byte", "field_shift", "field_mask", "column_start", "column_width"


class Ranks(Struct):
    n_rows: int
    n_features: int
    n_distinct: Int32s
    has_missing: Bytes
    by_row: Bytes
    row_bytes: int
    field_byte: Int32s  # a rank is (the uint32 at field_byte >> field_shift) & field_mask
    field_shift: Int32s
    field_mask: Int32s
    by_column: Bytes
    column_start: Int64s
    column_width: Int32s
    by_column_above: int  # the rows from which by_column is the faster
    read_column_words: Address  # set with by_column


class _Ranker(Struct):
    matrix: Matrix
    ranks: Ranks
    sorter: Sorter
    strip: int
    values: Float64s
    bytes_claimed: Int64s


def presort(matrix: Matrix, threads: int) -> Ranks:
    n_rows, n_features = matrix.n_rows, matrix.n_features
    ranks = Ranks(
        n_rows=n_rows,
        n_features=n_features,
        n_distinct=np.empty(n_features, np.int32),
        has_missing=np.empty(n_features, np.uint8),
        # Pages that narrow ranks leave alone cost nothing.
        by_column=transient(n_features * (4 * n_rows + 4) + CACHE_LINE, np.uint8),
        column_start=np.empty(n_features, np.int64),
        column_width=np.empty(n_features, np.int32),
    )
    long = n_rows * n_features > (1 << 22)
    threads = threads if n_rows * n_features > (1 << 15) else 1
    strip = max(1, min(_STRIP_CELLS // n_rows, n_features // (4 * threads), _STRIP_MAX))
    n_strips = -(-n_features // strip)
    shared = {"matrix": matrix, "ranks": ranks, "strip": strip, "bytes_claimed": np.zeros(1, np.int64)}
    rankers = [
        _Ranker(sorter=new_sorter(n_rows), values=transient(strip * (n_rows + lanes.WIDTH)), **shared)
        for _ in range(min(threads, n_strips))
    ]
    run(_rank_strip, rankers, n_strips, long)
    del rankers
    _lay_out_rows(ranks)
    run(_pack_rows, [ranks] * threads, -(-n_rows // _PACK_ROWS), long)
    if ranks.row_bytes <= _NARROW_ROW_BYTES:
        ranks.set(by_column=None, by_column_above=2**62)
    else:
        column_lines = int(n_rows * ranks.column_width.mean()) // CACHE_LINE
        ranks.read_column_words = _read_column_words
        ranks.by_column_above = max(lanes.WIDTH, _ROWS_PER_COLUMN_LINE * column_lines)
    return ranks


def _lay_out_rows(ranks: Ranks) -> None:
    bits = np.frexp(ranks.n_distinct - 1)[1].astype(np.int64)
    mask = (1 << bits) - 1
    if bits.max() > 25:  # a field and its shift must fit in 32 bits
        bits = (bits + 7) & ~7
    first_bit = np.cumsum(bits) - bits
    row_bytes = 4 * max(1, -(-int(bits.sum()) // 32))
    if row_bytes <= CACHE_LINE:
        row_bytes = 1 << (row_bytes - 1).bit_length()
    byte = np.minimum(first_bit >> 3, row_bytes - 4)
    ranks.set(
        by_row=aligned_empty(ranks.n_rows * row_bytes + CACHE_LINE, np.uint8),
        row_bytes=row_bytes,
        field_byte=byte.astype(np.int32),
        field_shift=np.minimum(first_bit - 8 * byte, 31).astype(np.int32),
        field_mask=mask.astype(np.int32),
    )


@step
def _rank_strip(ranker: _Ranker, strip: int) -> None:
    ranks, first = ranker.ranks, strip * ranker.strip
    n_rows = ranks.n_rows
    n_columns = lesser(ranker.strip, ranks.n_features - first)
    stride = n_rows + lanes.WIDTH
    for row in range(0, n_rows, _READ_ROWS):
        for j in range(n_columns):
            read_down_column(
                ranker.matrix, row, first + j, lesser(_READ_ROWS, n_rows - row), ranker.values + (j * stride + row)
            )
    for j in range(n_columns):
        values = ranker.values + j * stride
        low, span, missing = _survey(values, n_rows)
        if span < n_rows:
            n_distinct = _rank_by_table(values, n_rows, low - 1, int64(span) + 2, ranker.sorter.items)
        else:
            n_distinct = _rank_by_sorting(values, n_rows, ranker.sorter)
        ranks.n_distinct[first + j], ranks.has_missing[first + j] = n_distinct, missing
        _store_column(ranker, first + j, view(values, np.int32))


@inline
def _survey(values: Float64s, size: int) -> tuple[float, float, bool]:
    """The lowest value; the span if all are moderate whole numbers, else infinity; and whether any is NaN."""
    lanes.store(values + size, values[0])
    low, high = lanes.splat(np.inf), lanes.splat(-np.inf)
    fractional, missing = 0, 0
    for i in range(0, size, lanes.WIDTH):
        chunk = lanes.load(values + i)
        low = lanes.minimum(low, chunk)
        high = lanes.maximum(high, chunk)
        whole = lanes.rounded(chunk)
        fractional |= lanes.bits((whole < chunk) | (whole > chunk))
        missing |= lanes.bits(chunk == chunk) ^ lanes.ALL_LANES
    lowest, highest = lanes.smallest(low), lanes.largest(high)
    countable = fractional == 0 and -1e15 < lowest <= highest < 1e15
    return lowest, highest - lowest if countable else np.inf, missing != 0


@inline
def _rank_by_table(values: Float64s, size: int, origin: float, n_slots: int, table: Int32s) -> int:
    """Like `_rank_by_sorting`, this writes int32 ranks over the values and gives the number of distinct ones."""
    out = view(values, np.int32)
    for i in range(0, size, lanes.WIDTH):
        offset = lanes.maximum(0.0, lanes.load(values + i) - origin)  # NaN takes slot 0
        lanes.store(out + i, lanes.convert(offset, np.int32))
    zero_bytes(table, 4 * n_slots)
    for i in range(size):
        table[out[i]] = 1
    n_distinct = 0
    for slot in range(n_slots):
        n_distinct, table[slot] = n_distinct + table[slot], n_distinct
    for i in range(size):
        out[i] = table[out[i]]
    return n_distinct


@inline
def _rank_by_sorting(values: Float64s, size: int, sorter: Sorter) -> int:
    keys = sorter.keys
    rows = sorter.items
    out = view(values, np.int32)
    for i in range(size):
        value = values[i]
        keys[i] = float_key(value) if value == value else _NAN_KEY
        rows[i] = i
    sort(sorter, size, UNEVEN_KEYS)
    keys, rows = sorter.keys, sorter.items
    rank, previous = 0, keys[0]
    for i in range(size):
        rank += keys[i] != previous
        out[rows[i]], previous = rank, keys[i]
    return rank + 1


@inline
def _store_column(ranker: _Ranker, feature: int, column: Int32s) -> None:
    ranks = ranker.ranks
    n_rows, n_distinct = ranks.n_rows, ranks.n_distinct[feature]
    width = 1 + (n_distinct > (1 << 8)) + 2 * (n_distinct > (1 << 16))
    start = fetch_add(ranker.bytes_claimed, n_rows * width + 4)
    ranks.column_start[feature], ranks.column_width[feature] = start, width
    target = ranks.by_column + start
    for i in range(n_rows):
        set_unaligned(target + i * width, column[i])  # the next rank overwrites the unused high bytes


@step
def _pack_rows(ranks: Ranks, block: int) -> None:
    """Fields gather in 64 bits for each row, and the lower 32 are written out whenever the next field starts above."""
    first, pending = block * _PACK_ROWS, on_stack(_PACK_ROWS, np.int64)
    size, word = lesser(_PACK_ROWS, ranks.n_rows - first), 0
    zero_bytes(pending, 8 * _PACK_ROWS)
    for feature in range(ranks.n_features + 1):
        is_done = feature == ranks.n_features
        first_bit = 8 * ranks.row_bytes if is_done else 8 * ranks.field_byte[feature] + ranks.field_shift[feature]
        while word < first_bit >> 5:
            _write_word(ranks.by_row + (first * ranks.row_bytes + 4 * word), ranks.row_bytes, pending, size)
            word += 1
        for i in range(0, 0 if is_done else size, lanes.WIDTH):
            field = lanes.convert(_sixteen_ranks(ranks, feature, first + i), np.int64) << (first_bit & 31)
            lanes.store(pending + i, lanes.load(pending + i) | field)


@inline
def _sixteen_ranks(ranks: Ranks, feature: int, row: int) -> Lanes:
    column = ranks.by_column + ranks.column_start[feature]
    if ranks.column_width[feature] == 1:
        return lanes.convert(lanes.load(column + row), np.int32)
    if ranks.column_width[feature] == 2:
        return lanes.convert(lanes.load(view(column, np.uint16) + row), np.int32)
    return lanes.load(view(column, np.int32) + row)


@inline
def _write_word(target: Bytes, row_bytes: int, pending: Int64s, size: int) -> None:
    for i in range(size):
        view(target + i * row_bytes, np.int32)[0] = pending[i]
    for i in range(0, size, lanes.WIDTH):
        lanes.store(pending + i, lanes.load(pending + i) >> 32)


@step
def _read_column_words(ranks: Ranks, feature: int, following: int, rows: Int32s, count: int, words: Int32s) -> None:
    """Up to a multiple of eight rows. `field_mask` takes the rank out of each word.

    Meanwhile the `following` feature's column is fetched.
    """
    column, width = ranks.by_column + ranks.column_start[feature], int64(ranks.column_width[feature])
    ahead, size = ranks.by_column + ranks.column_start[following], ranks.n_rows * ranks.column_width[following]
    stride = round_up(8 * size // count + 1, 2 * CACHE_LINE)
    for first in range(0, count, 8):
        start = (first >> 3) * stride
        for byte in range(start, lesser(start + stride, size), 2 * CACHE_LINE):
            prefetch(ahead + byte)
            prefetch(ahead + (byte + CACHE_LINE))
        unrolled(8, _read_word, words + first, column, rows + first, width)


@inline
def _read_word(i: int, words: Int32s, column: Bytes, rows: Int32s, width: int) -> None:
    words[i] = unaligned(column + rows[i] * width, np.int32)
