"""Fill a whole node's histogram from packed words, so that one addition sums several lines.

A word holds the row's weight in its lowest field. Above it is one channel's amount, or, if the channels are indicators
of classes, a field for each of several: the weight again if the row has that class.
"""

from typing import NamedTuple

import numpy as np

from ...compile.kernel import inline
from ...compile.structs import Int32s, Int64s
from ...simd import lanes
from ...simd.lanes import WIDTH, Lanes
from ...simd.lookups import add_at
from ...simd.numbers import lesser, low_bits
from ...simd.pointers import is_set, on_stack, zero_bytes
from ..criteria.criterion import n_scored_channels, weight_line
from ..state import Node, Sums
from .buckets import BLOCK, BUCKETS_MAX, Histogram

_BLOCK_ROOM, _ROOM = BLOCK + WIDTH, 2 * (BUCKETS_MAX + 2 * WIDTH)
_ROWS_PER_COPY = 8


class _Copies(NamedTuple):
    """Rows take turns among copies of the buckets, and negative amounts have copies of their own."""

    sums: Int64s
    row_counts: Int32s
    counts_rows: bool
    n_copies: int
    to_negatives: int
    crowded: int  # the bucket whose rows instead take turns among 16 places after all the others; or -1


@inline
def has_indicators(node: Node) -> bool:
    return node.has_several_outputs and is_set(node.indicator_amounts)


@inline
def indicators_in_word(node: Node) -> int:
    return 63 // node.packed_weight_bits - 1


@inline
def fill_from_packed(node: Node, keys: Int32s, histogram: Histogram, crowded: int) -> None:
    n_buckets, n_copies = histogram.n_buckets, 1
    most_copies = lesser(BUCKETS_MAX * (2 if has_indicators(node) else 1), node.size // _ROWS_PER_COPY) // n_buckets
    while n_copies < WIDTH and 2 * n_copies <= most_copies:
        n_copies *= 2
    to_negatives = 0 if has_indicators(node) else n_copies * n_buckets
    n_sums = n_copies * n_buckets + to_negatives
    sums, row_counts = on_stack(_ROOM, np.int64), on_stack(_ROOM, np.int32)
    for channel in range(0, n_scored_channels(node), indicators_in_word(node) if has_indicators(node) else 1):
        counts_rows = (channel == 0) & (node.min_leaf_rows > 1)
        zero_bytes(sums, 8 * (n_sums + 2 * WIDTH))
        if counts_rows:
            zero_bytes(row_counts, 4 * n_sums)
        _add_words(
            node, channel, keys, histogram, _Copies(sums, row_counts, counts_rows, n_copies, to_negatives, crowded)
        )
        if crowded >= 0:
            sums[crowded] += lanes.total(lanes.load(sums + n_sums))
            sums[crowded + to_negatives] += lanes.total(lanes.load(sums + (n_sums + WIDTH)))
        for first in range(0, n_buckets, WIDTH):
            words, negative, n_rows = lanes.splat(0), lanes.splat(0), lanes.splat(np.int32(0))
            for i in range(first, n_sums - to_negatives, n_buckets):
                words, negative = words + lanes.load(sums + i), negative + lanes.load(sums + (to_negatives + i))
            for i in range(first, n_sums if counts_rows else 0, n_buckets):
                n_rows += lanes.load(row_counts + i)
            out = histogram.sums + first
            if has_indicators(node):
                _unpack_indicators(node, channel, words, out, histogram.stride)
            else:
                amounts = (
                    _as_sums(node, words >> node.packed_weight_bits),
                    _as_sums(node, negative >> node.packed_weight_bits),
                )
                _write_channel(node, channel, amounts, out, histogram.stride)
                words += negative
            if channel == 0:
                weights = out + weight_line(node) * histogram.stride
                lanes.store(weights, _as_sums(node, words & low_bits(node.packed_weight_bits)))
                lanes.store(weights + histogram.stride, lanes.convert(n_rows, node.sum))


@inline
def _add_words(node: Node, channel: int, keys: Int32s, histogram: Histogram, copies: _Copies) -> None:
    sums, row_counts, counts_rows, n_copies, to_negatives, crowded = copies
    start, places = channel * node.sample.stride, on_stack(_BLOCK_ROOM, np.int32)
    copy_start = (lanes.positions() & (n_copies - 1)) * histogram.n_buckets
    spare = lanes.positions() + (n_copies * histogram.n_buckets + to_negatives)
    for first in range(0, node.size, BLOCK):
        count, lines = lesser(BLOCK, node.size - first), node.sample.channel + (start + first)
        for i in range(0, count, WIDTH):
            bucket, is_positive = (
                (lanes.load(keys + (first + i)) - histogram.low) >> histogram.shift,
                lanes.load(lines + i) == channel,
            )
            place = lanes.where(is_positive, bucket, bucket + to_negatives) + copy_start
            lanes.store(
                places + i, lanes.where(bucket == crowded, lanes.where(is_positive, spare, spare + WIDTH), place)
            )
        add_at(sums, places, node.packed + (start + first), count)
        for i in range(count if counts_rows else 0):
            row_counts[places[i]] += 1


@inline
def _unpack_indicators(node: Node, first: int, words: Lanes, out: Sums, stride: int) -> None:
    bits = node.packed_weight_bits
    weight = _as_sums(node, words & low_bits(bits))
    for channel in range(first, lesser(first + indicators_in_word(node), node.n_channels)):
        words >>= bits
        of_class, each = _as_sums(node, words & low_bits(bits)), node.indicator_amounts + 2 * channel
        _write_channel(node, channel, (of_class * each[1], (weight - of_class) * each[0]), out, stride)


@inline
def _write_channel(
    node: Node, channel: int, positive_and_negative: tuple[Lanes, Lanes], out: Sums, stride: int
) -> None:
    lanes.store(out + channel * stride, positive_and_negative[0])
    lanes.store(out + (channel + node.n_channels) * stride, positive_and_negative[1])


@inline
def _as_sums(node: Node, words: Lanes) -> Lanes:
    if node.has_narrow_sums:
        return lanes.convert(words, node.sum)
    return lanes.convert(lanes.whole(words), node.sum)
