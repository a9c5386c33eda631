"""Add rows into buckets of consecutive keys.
A histogram has a row of buckets for each line of sums."""

from typing import NamedTuple

import numpy as np

from ...compile.checks import CHECKED
from ...compile.kernel import inline, subroutine
from ...compile.structs import Int32s
from ...simd import lanes
from ...simd.compress import store_chosen
from ...simd.lanes import WIDTH, Lanes
from ...simd.lookups import add_at
from ...simd.numbers import bit_length, count_bits, greater, lesser, pick, round_up
from ...simd.pointers import on_stack
from ..criteria.criterion import n_scored_channels, weight_line
from ..state import Node, Sample, Sums
from .buckets import BLOCK, BUCKETS_MAX, Histogram
from .packed import fill_from_packed

COPIES = 4  # rows in a run of equal keys take turns among copies of a bucket, so that none waits for the last add
_ROWS_PER_BUCKET = 4
_CROWDED_ROWS = 16  # in a bucket, from which copies pay
_COPIED_BUCKETS_MAX = 128  # copies of more would not fit the first-level cache
_BLOCK_ROOM = BLOCK + WIDTH
_COMMON_OF_16, _COMMON_ROWS_PER_CHANNEL, _CROWDED_OF_16 = 7, 48, 3


class _Block(NamedTuple):
    """Some rows of a sample, for one output."""

    keys: Int32s
    lines: Int32s
    weights: Sums
    amounts: Sums


class _Entries(NamedTuple):
    """What a block of rows adds, and where."""

    places: Int32s  # in their channels' lines
    buckets: Int32s  # set only if the lines for weight or rows need them
    weights: Sums
    amounts: Sums


def histogram_room(n_lines: int) -> int:
    """Sums in one histogram. Many classes get fewer buckets."""
    return max(6 * (COPIES * BUCKETS_MAX + WIDTH), (n_lines + 2) * 5 * WIDTH) + WIDTH


@inline
def plan_histogram(node: Node, room: int, sums: Sums, size: int, low: int, high: int) -> Histogram:
    n_lines = weight_line(node) + 2
    most = lesser(room // n_lines - 3 * WIDTH, BUCKETS_MAX)
    wanted = lesser(greater(4 * size // (_ROWS_PER_BUCKET * n_lines), 2 * WIDTH), most)
    # One key to a bucket needs no bounds and no second look, which is worth more buckets.
    shift = 0 if high - low < lesser(2 * wanted, most) else bit_length((high - low) // wanted)
    low -= (1 << shift) - 1  # the lowest key is often a crowd of zeros, so it gets a bucket to itself
    n_buckets = round_up(((high - low) >> shift) + 1, WIDTH)
    copies_fit = n_buckets <= _COPIED_BUCKETS_MAX and n_lines * (COPIES * n_buckets + 2 * WIDTH) <= room
    n_copies = COPIES if size > _CROWDED_ROWS * n_buckets and copies_fit and not _is_packed(node, size) else 1
    if CHECKED:
        assert n_lines * (n_buckets * n_copies + WIDTH) <= room, "a histogram overflows its room"
    return Histogram(sums + WIDTH, n_buckets * n_copies + WIDTH, n_buckets, low, shift)


@inline
def _is_packed(node: Node, size: int) -> bool:
    """The rows of a window are not."""
    if node.is_regression:
        return (node.packed_weight_bits > 0) & (size == node.size)
    return False


@inline
def has_copies(histogram: Histogram) -> bool:
    return histogram.stride > histogram.n_buckets + WIDTH


@inline
def n_filled_lines(node: Node) -> int:
    """Rows are counted only under a limit on them."""
    return weight_line(node) + 1 + (node.min_leaf_rows > 1)


@inline
def has_both_signs(node: Node, line: int) -> bool:
    """Such a line is filled with the positive amounts, and the negative ones are added when it is accumulated."""
    return node.is_regression and line < n_scored_channels(node)


@subroutine
def fill_histogram(node: Node, sample: Sample, keys: Int32s, histogram: Histogram) -> None:
    if node.is_regression and _is_packed(node, sample.size):
        fill_from_packed(node, keys, histogram, _crowded_bucket(node, keys, histogram))
        return
    for i in range(0, n_filled_lines(node) * histogram.stride - WIDTH, WIDTH):
        lanes.store(histogram.sums + i, 0)
    places = on_stack(_BLOCK_ROOM, np.int32)
    buckets = on_stack(_BLOCK_ROOM, np.int32)
    listed = _Entries(places, buckets, on_stack(_BLOCK_ROOM, node.sum), on_stack(_BLOCK_ROOM, node.sum))
    common_key = _common_key(node, sample, keys)
    for first in range(0, sample.size, BLOCK):
        for output in range(n_scored_channels(node) if node.has_several_outputs else 1):
            start = output * sample.stride + first
            block = _Block(keys + first, sample.channel + start, sample.weight + first, sample.amount + start)
            count = lesser(BLOCK, sample.size - first)
            if common_key < 0:
                _list_all(node, block, count, histogram, listed)
                entries = _Entries(places, buckets, block.weights, block.amounts)
            else:
                count = _list_uncommon(node, block, count, common_key, histogram, listed)
                entries = listed
            add_at(histogram.sums, entries.places, entries.amounts if node.is_regression else entries.weights, count)
            if output == 0:
                _add_weights_and_rows(node, histogram, entries, count)
    if common_key >= 0:
        _add_what_is_missing(node, histogram, (common_key - histogram.low) >> histogram.shift)


@inline
def _add_weights_and_rows(node: Node, histogram: Histogram, entries: _Entries, count: int) -> None:
    """Rows past the last have no weight. For classes, the line of weights is later summed from theirs."""
    weights = histogram.sums + weight_line(node) * histogram.stride
    if node.is_regression:
        add_at(weights, entries.buckets, entries.weights, count)
    for i in range(count if node.min_leaf_rows > 1 else 0):
        weights[histogram.stride + entries.buckets[i]] += 1


@inline
def _buckets_of(histogram: Histogram, keys: Lanes) -> Lanes:
    copy_start = (lanes.positions() & (COPIES - 1)) * (histogram.n_buckets if has_copies(histogram) else 0)
    return ((keys - histogram.low) >> histogram.shift) + copy_start


@inline
def _list_all(node: Node, block: _Block, size: int, histogram: Histogram, entries: _Entries) -> None:
    for i in range(0, size, WIDTH):
        bucket = _buckets_of(histogram, lanes.load(block.keys + i))
        lanes.store(entries.places + i, bucket + lanes.load(block.lines + i) * histogram.stride)
        if node.is_regression or node.min_leaf_rows > 1:
            lanes.store(entries.buckets + i, bucket)


@inline
def _list_uncommon(
    node: Node, block: _Block, size: int, common_key: int, histogram: Histogram, entries: _Entries
) -> int:
    count = 0
    for i in range(0, size, WIDTH):
        bucket = _buckets_of(histogram, lanes.load(block.keys + i))
        is_kept = (lanes.load(block.keys + i) != common_key) & lanes.first(size - i)
        store_chosen(entries.places + count, bucket + lanes.load(block.lines + i) * histogram.stride, is_kept)
        if node.is_regression or node.min_leaf_rows > 1:
            store_chosen(entries.buckets + count, bucket, is_kept)
            store_chosen(entries.amounts + count, lanes.load(block.amounts + i), is_kept)
        count += store_chosen(entries.weights + count, lanes.load(block.weights + i), is_kept)
    lanes.store(entries.places + count, lanes.positions())  # padding adds 0 to distinct places
    lanes.store(entries.buckets + count, lanes.positions())
    lanes.store(entries.weights + count, 0)
    lanes.store(entries.amounts + count, 0)
    return count


@inline
def _common_key(node: Node, sample: Sample, keys: Int32s) -> int:
    """A key that many of a whole node's rows seem to share, or -1. Those rows need not be added one by one."""
    if sample.size < _COMMON_ROWS_PER_CHANNEL * weight_line(node) or sample.size != node.size:
        return -1
    return _key_shared_by(keys, sample.size, _COMMON_OF_16)


@inline
def _crowded_bucket(node: Node, keys: Int32s, histogram: Histogram) -> int:
    if node.min_leaf_rows > 1 or node.size <= 2 * WIDTH:
        return -1
    key = _key_shared_by(keys, node.size, _CROWDED_OF_16)
    return (key - histogram.low) >> histogram.shift if key >= 0 else -1


@inline
def _key_shared_by(keys: Int32s, size: int, least: int) -> int:
    """A key that at least so many of 16 rows from the middle have, or -1."""
    probe = lanes.load(keys + (size >> 1))
    first, second = keys[size >> 1], keys[size >> 2]
    n_first = count_bits(lanes.bits(probe == first))
    n_second = count_bits(lanes.bits(probe == second))
    return pick(greater(n_first, n_second) >= least, pick(n_first > n_second, first, second), -1)


@inline
def _add_what_is_missing(node: Node, histogram: Histogram, bucket: int) -> None:
    """Bring each line up to the node's total."""
    for line in range(n_filled_lines(node)):
        sums = histogram.sums + line * histogram.stride
        found = lanes.splat(node.sum(0))
        for i in range(0, histogram.stride - WIDTH, WIDTH):
            found += lanes.load(sums + i)
        if line < weight_line(node):
            negative_amounts = node.totals[line + node.n_channels] if has_both_signs(node, line) else 0
            sums[bucket] += node.totals[line] - negative_amounts - lanes.total(found)
        elif line > weight_line(node):
            sums[bucket] += node.size - lanes.total(found)
        elif node.is_regression:
            sums[bucket] += node.sum(node.total_weight) - lanes.total(found)
