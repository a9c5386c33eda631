"""Sort int64 keys together with int32 items, stably and in linear time."""

import numpy as np

from ..compile.kernel import Stage, inline, run_stage, step, subroutine
from ..compile.structs import Int32s, Int64s
from ..simd.numbers import bit_length, bits_as, greater, int64, lesser, lowest_bit, pick
from ..simd.pointers import prefetch, zero_bytes

EVEN_KEYS, UNEVEN_KEYS = 2, 14  # bits to sort on beyond those that count the keys: for ranks, and for floats
_INSERTION_MAX = 24
_DIGIT_BITS_MAX = 12
_CACHED_MAX, _AHEAD = 1 << 18, 48  # with more keys, the place of one so far ahead is fetched
_MAGNITUDE = 2**63 - 1


class Sorter(Stage):
    """Fill `keys` and `items`, call `sort`, then read both pointers again: sorting swaps them with the spares."""

    keys: Int64s
    items: Int32s
    spare_keys: Int64s
    spare_items: Int32s
    counts: Int32s


def new_sorter(capacity: int) -> Sorter:
    keys = np.empty((2, capacity + 16), np.int64)
    items = np.empty((2, capacity + 16), np.int32)
    counts = np.empty(1 << _DIGIT_BITS_MAX, np.int32)
    return Sorter(keys=keys[0], spare_keys=keys[1], items=items[0], spare_items=items[1], counts=counts, run=_sort)


@inline
def float_key(value: float) -> int:
    """An integer that orders as the float does, with both zeros equal."""
    word = bits_as(value, np.int64)
    return pick(word < 0, -(word & _MAGNITUDE), word)


@inline
def key_float(key: int) -> float:
    return pick(key < 0, -bits_as(-key, np.float64), bits_as(key, np.float64))


@inline
def sort(sorter: Sorter, size: int, spread: int) -> None:
    """`spread` is EVEN_KEYS or UNEVEN_KEYS. It changes only the speed."""
    run_stage(sorter, size, spread)


@step
def _sort(sorter: Sorter, size: int, extra_bits: int) -> None:
    # Sorting on the leading bits leaves little for insertion to do. If it has much, sort on every bit.
    if size > _INSERTION_MAX:
        _sort_leading_bits(sorter, size, bit_length(size) + extra_bits)
    keys, items = sorter.keys, sorter.items
    budget = 4 * size + _INSERTION_MAX * _INSERTION_MAX
    for i in range(1, size):
        key = keys[i]
        item = items[i]
        at = i
        while at and keys[at - 1] > key:
            keys[at], items[at] = keys[at - 1], items[at - 1]
            at -= 1
        keys[at], items[at] = key, item
        budget -= i - at
        if budget < 0:
            _sort_leading_bits(sorter, size, 64)
            return


@subroutine
def _sort_leading_bits(sorter: Sorter, size: int, wanted_bits: int) -> None:
    keys = sorter.keys
    low = keys[0]
    high = keys[0]
    differing = 0
    for i in range(size):
        low = lesser(low, keys[i])
        high = greater(high, keys[i])
        differing = differing | (keys[i] ^ keys[0])
    stop = bit_length(int64(np.uint64(high) - np.uint64(low)))
    shift = greater(lowest_bit(differing), stop - wanted_bits)
    widest = lesser(bit_length(size) + 2, _DIGIT_BITS_MAX)
    while shift < stop:
        passes = (stop - shift + widest - 1) // widest
        width = (stop - shift + passes - 1) // passes
        _sort_digit(sorter, size, np.uint64(low), np.uint64(shift), np.uint64((1 << width) - 1))
        shift += width


@inline
def _sort_digit(sorter: Sorter, size: int, low: np.uint64, shift: np.uint64, mask: np.uint64) -> None:
    keys, items, counts = sorter.keys, sorter.items, sorter.counts
    sorted_keys, sorted_items = sorter.spare_keys, sorter.spare_items
    zero_bytes(counts, 4 * int64(mask) + 4)
    for i in range(size):
        counts[((np.uint64(keys[i]) - low) >> shift) & mask] += 1
    before, prefetched = 0, size - _AHEAD if size > _CACHED_MAX else 0
    for digit in range(int64(mask) + 1):
        before, counts[digit] = before + counts[digit], before
    for i in range(size):
        if i < prefetched:
            ahead = counts[((np.uint64(keys[i + _AHEAD]) - low) >> shift) & mask]
            prefetch(sorted_keys + (ahead + 4))
            prefetch(sorted_items + (ahead + 4))
        key = keys[i]
        place = counts + (((np.uint64(key) - low) >> shift) & mask)
        at = place[0]
        sorted_keys[at] = key
        sorted_items[at] = items[i]
        place[0] = at + 1
    sorter.keys = sorted_keys
    sorter.spare_keys = keys
    sorter.items = sorted_items
    sorter.spare_items = items
