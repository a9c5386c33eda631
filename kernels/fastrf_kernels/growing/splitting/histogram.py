"""Add rows into buckets of consecutive keys.

A histogram has one line for each channel, then one for weight and one for rows.
"""

from typing import NamedTuple

import numpy as np

from ...compile.kernel import inline, subroutine
from ...compile.structs import Int32s
from ...simd import lanes
from ...simd.compress import store_chosen
from ...simd.lanes import Lanes
from ...simd.lookups import add_at
from ...simd.pointers import bit_length, count_bits, greater, lesser, on_stack, pick
from ..state import Grower, Sample, Sums

BUCKETS_MAX = 512
_ROWS_PER_BUCKET = 4
COPIES = 4  # rows in a run of equal keys take turns among copies of a bucket, so that none waits for the last add
_COPIED_BUCKETS_MAX = 128  # copies of more would not fit the first-level cache
_BLOCK, _BLOCK_ROOM = 256, 256 + lanes.WIDTH
_COMMON_OF_16, _COMMON_ROWS_PER_CHANNEL = 7, 48


class Histogram(NamedTuple):
    sums: Sums
    stride: int
    n_buckets: int  # a multiple of the vector width
    low: int  # bucket b holds the keys from low + (b << shift); bucket 0 has only one that occurs
    shift: int


def histogram_room(n_channels: int) -> int:
    """Sums in one histogram. Many classes get fewer buckets."""
    return max(6 * (COPIES * BUCKETS_MAX + lanes.WIDTH), (n_channels + 2) * 5 * lanes.WIDTH) + lanes.WIDTH


@inline
def plan_histogram(grower: Grower, sums: Sums, size: int, low: int, high: int) -> Histogram:
    n_lines, span = grower.node.n_channels + 2, high - low
    most = lesser(grower.scratch.histogram_room // n_lines - 3 * lanes.WIDTH, BUCKETS_MAX)
    wanted = lesser(greater(4 * size // (_ROWS_PER_BUCKET * n_lines), 2 * lanes.WIDTH), most)
    # One key to a bucket needs no bounds and no second look, which is worth more buckets.
    shift = 0 if span < lesser(2 * wanted, most) else bit_length(span // wanted)
    low -= (1 << shift) - 1  # the lowest key is often a crowd of zeros, so it gets a bucket to itself
    n_buckets = ((high - low >> shift) + lanes.WIDTH) & -lanes.WIDTH
    copies_fit = n_lines * (COPIES * n_buckets + 2 * lanes.WIDTH) <= grower.scratch.histogram_room
    crowded = size > 16 * n_buckets and n_buckets <= _COPIED_BUCKETS_MAX and copies_fit
    return Histogram(sums + lanes.WIDTH, n_buckets * (COPIES if crowded else 1) + lanes.WIDTH, n_buckets, low, shift)


class _Entries(NamedTuple):
    """What a block of rows adds, and where."""

    places: Int32s  # in their channels' lines
    buckets: Int32s  # set only if the lines for weight or rows need them
    weights: Sums
    amounts: Sums


@subroutine
def fill_histogram(grower: Grower, sample: Sample, keys: Int32s, histogram: Histogram) -> None:
    sums, stride, _, low, shift = histogram
    n_channels, counted = grower.node.n_channels, grower.limits.min_leaf_rows > 1
    for i in range(0, (n_channels + 1 + counted) * stride - lanes.WIDTH, lanes.WIDTH):
        lanes.store(sums + i, 0)
    places, buckets = on_stack(_BLOCK_ROOM, np.int32), on_stack(_BLOCK_ROOM, np.int32)
    spare = _Entries(places, buckets, on_stack(_BLOCK_ROOM, grower.sum), on_stack(_BLOCK_ROOM, grower.sum))
    common = _common_key(grower, sample, keys)
    for first in range(0, sample.size, _BLOCK):
        count, weights, amounts = lesser(_BLOCK, sample.size - first), sample.weight + first, sample.amount + first
        if common < 0:
            _list_all(grower, (keys + first, sample.channel + first, count), histogram, spare)
        else:
            count = _list_uncommon(grower, sample, (keys, first, common), histogram, spare)
            weights, amounts = spare.weights, spare.amounts
        if grower.regression:  # rows past the last have no weight
            add_at(sums + n_channels * stride, buckets, weights, count)
        add_at(sums, places, amounts if grower.regression else weights, count)
        for i in range(count if counted else 0):
            sums[(n_channels + 1) * stride + buckets[i]] += 1
    if common >= 0:
        _add_what_is_missing(grower, histogram, common - low >> shift)


@inline
def _buckets_of(histogram: Histogram, keys: Lanes) -> Lanes:
    _, stride, n_buckets, low, shift = histogram
    copy = (lanes.positions() & COPIES - 1) * (n_buckets if stride > n_buckets + lanes.WIDTH else 0)
    return (keys - low >> shift) + copy


@inline
def _list_all(grower: Grower, block: tuple[Int32s, Int32s, int], histogram: Histogram, entries: _Entries) -> None:
    keys, channels, size = block
    for i in range(0, size, lanes.WIDTH):
        bucket = _buckets_of(histogram, lanes.load(keys + i))
        lanes.store(entries.places + i, bucket + lanes.load(channels + i) * histogram.stride)
        if grower.regression or grower.limits.min_leaf_rows > 1:
            lanes.store(entries.buckets + i, bucket)


@inline
def _list_uncommon(
    grower: Grower, sample: Sample, block: tuple[Int32s, int, int], histogram: Histogram, entries: _Entries
) -> int:
    (keys, first, common), count = block, 0
    for i in range(first, lesser(first + _BLOCK, sample.size), lanes.WIDTH):
        bucket = _buckets_of(histogram, lanes.load(keys + i))
        kept = (lanes.load(keys + i) != common) & (lanes.positions() < sample.size - i)
        store_chosen(entries.places + count, bucket + lanes.load(sample.channel + i) * histogram.stride, kept)
        if grower.regression or grower.limits.min_leaf_rows > 1:
            store_chosen(entries.buckets + count, bucket, kept)
            store_chosen(entries.amounts + count, lanes.load(sample.amount + i), kept)
        count += store_chosen(entries.weights + count, lanes.load(sample.weight + i), kept)
    lanes.store(entries.places + count, lanes.positions())
    lanes.store(entries.buckets + count, lanes.positions())
    lanes.store(entries.weights + count, 0)
    lanes.store(entries.amounts + count, 0)
    return count


@inline
def _common_key(grower: Grower, sample: Sample, keys: Int32s) -> int:
    """A key that many of a whole node's rows seem to share, or -1. Those rows need not be added one by one."""
    if sample.size < _COMMON_ROWS_PER_CHANNEL * grower.node.n_channels or sample.size != grower.node.size:
        return -1
    probe, first, second = lanes.load(keys + (sample.size >> 1)), keys[sample.size >> 1], keys[sample.size >> 2]
    n_first, n_second = count_bits(lanes.bits(probe == first)), count_bits(lanes.bits(probe == second))
    return pick(greater(n_first, n_second) >= _COMMON_OF_16, pick(n_first > n_second, first, second), -1)


@inline
def _add_what_is_missing(grower: Grower, histogram: Histogram, bucket: int) -> None:
    """Bring each line up to the node's total."""
    node, (sums, stride, _, _, _) = grower.node, histogram
    for line in range(node.n_channels + 1 + (grower.limits.min_leaf_rows > 1)):
        found = lanes.splat(grower.sum(0))
        for i in range(line * stride, line * stride + stride - lanes.WIDTH, lanes.WIDTH):
            found += lanes.load(sums + i)
        if line < node.n_channels:
            whole = node.totals[line] - (node.totals[1] if grower.regression and line == 0 else 0)
            sums[line * stride + bucket] += whole - lanes.total(found)
        elif line > node.n_channels:
            sums[line * stride + bucket] += node.size - lanes.total(found)
        elif grower.regression:
            sums[line * stride + bucket] += grower.sum(node.total_weight) - lanes.total(found)
