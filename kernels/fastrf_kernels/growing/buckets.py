"""Add rows into buckets of consecutive keys, and score the splits at the buckets' edges.

A histogram has one line for each channel, then one for weight and one for rows. After `score_edges` the lines hold
running totals, and the place before each holds what lies left of the first bucket.
"""

from typing import NamedTuple

import numpy as np

from ..runtime import lanes
from ..runtime.compaction import store_chosen
from ..runtime.compiler import inline, subroutine
from ..runtime.lookups import add_at
from ..runtime.machine import bit_length, count_bits, greater, lesser, on_stack, pick
from ..runtime.structs import Int32s
from .leaders import offer
from .scores import allowed_gain, leaves_enough_rows, scored_channels, sides_of
from .state import NO_GAIN, Grower, Sample, Sums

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
    crowded = (
        size > 16 * n_buckets
        and n_buckets <= _COPIED_BUCKETS_MAX
        and n_lines * (COPIES * n_buckets + 2 * lanes.WIDTH) <= grower.scratch.histogram_room
    )
    return Histogram(sums + lanes.WIDTH, n_buckets * (COPIES if crowded else 1) + lanes.WIDTH, n_buckets, low, shift)


@subroutine
def fill_histogram(grower: Grower, sample: Sample, keys: Int32s, histogram: Histogram) -> None:
    sums, stride, n_buckets, low, shift = histogram
    n_channels, counted = grower.node.n_channels, grower.limits.min_leaf_rows > 1
    weight_line, row_line = sums + n_channels * stride, sums + (n_channels + 1) * stride
    for i in range(0, (n_channels + 1 + counted) * stride - lanes.WIDTH, lanes.WIDTH):
        lanes.store(sums + i, 0)
    copy = (lanes.positions() & COPIES - 1) * (n_buckets if stride > n_buckets + lanes.WIDTH else 0)
    buckets, places = on_stack(_BLOCK_ROOM, np.int32), on_stack(_BLOCK_ROOM, np.int32)
    kept_weights, kept_amounts = on_stack(_BLOCK_ROOM, grower.sum), on_stack(_BLOCK_ROOM, grower.sum)
    common = _common_key(grower, sample, keys)
    for first in range(0, sample.size, _BLOCK):
        size, count = lesser(_BLOCK, sample.size - first), 0
        own_keys, channels = keys + first, sample.channel + first
        weights, amounts = sample.weight + first, sample.amount + first
        if common < 0:
            for i in range(0, size, lanes.WIDTH):
                bucket = ((lanes.load(own_keys + i) - low) >> shift) + copy
                lanes.store(places + i, bucket + lanes.load(channels + i) * stride)
                if grower.regression or counted:
                    lanes.store(buckets + i, bucket)
            count = size
        else:
            for i in range(0, size, lanes.WIDTH):
                chunk = lanes.load(own_keys + i)
                bucket, kept = ((chunk - low) >> shift) + copy, (chunk != common) & (lanes.positions() < size - i)
                store_chosen(places + count, bucket + lanes.load(channels + i) * stride, kept)
                if grower.regression or counted:
                    store_chosen(buckets + count, bucket, kept)
                    store_chosen(kept_amounts + count, lanes.load(amounts + i), kept)
                count += store_chosen(kept_weights + count, lanes.load(weights + i), kept)
            weights, amounts = kept_weights, kept_amounts
            _pad(count, (places, buckets), (weights, amounts))
        if grower.regression:  # rows past the last have no weight
            add_at(weight_line, buckets, weights, count)
        add_at(sums, places, amounts if grower.regression else weights, count)
        for i in range(count if counted else 0):
            row_line[buckets[i]] += 1
    if common >= 0:
        _add_what_is_missing(grower, histogram, common - low >> shift)


@inline
def _common_key(grower: Grower, sample: Sample, keys: Int32s) -> int:
    """A key that many of a whole node's rows seem to share, or -1. Those rows need not be added one by one."""
    if sample.size < _COMMON_ROWS_PER_CHANNEL * grower.node.n_channels or sample.size != grower.node.size:
        return -1
    probe, first, second = lanes.load(keys + (sample.size >> 1)), keys[sample.size >> 1], keys[sample.size >> 2]
    n_first, n_second = count_bits(lanes.bits(probe == first)), count_bits(lanes.bits(probe == second))
    return pick(greater(n_first, n_second) >= _COMMON_OF_16, pick(n_first > n_second, first, second), -1)


@inline
def _pad(count: int, indices: tuple[Int32s, Int32s], addends: tuple[Sums, Sums]) -> None:
    lanes.store(indices[0] + count, lanes.positions())
    lanes.store(indices[1] + count, lanes.positions())
    lanes.store(addends[0] + count, 0)
    lanes.store(addends[1] + count, 0)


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


@subroutine
def score_edges(grower: Grower, sample: Sample, histogram: Histogram, slot: int) -> None:
    node, (sums, stride, n_buckets, low, shift) = grower.node, histogram
    _accumulate(grower, sample, histogram)
    top_gains, top_buckets = lanes.splat(node.real(NO_GAIN)), lanes.positions()
    for first in range(0, n_buckets, lanes.WIDTH):
        weights = sums + (node.n_channels * stride + first)
        sides, terms = sides_of(node, lanes.load(weights)), lanes.splat(node.real(0))
        for channel in range(scored_channels(node)):
            terms += node.term(node, lanes.load(sums + (channel * stride + first)), node.totals[channel], sides)
        gains = allowed_gain(node, terms, sides)
        if grower.limits.min_leaf_rows > 1:
            rows = lanes.load(weights + stride)
            gains = lanes.where(leaves_enough_rows(grower, rows, rows), gains, NO_GAIN)
        better = gains > top_gains
        top_gains = lanes.maximum(top_gains, gains)
        top_buckets = lanes.where(better, lanes.positions() + first, top_buckets)
    offer(grower.best, top_gains, slot, ((top_buckets + 1) << shift) + (low - 1))


@inline
def _accumulate(grower: Grower, sample: Sample, histogram: Histogram) -> None:
    """Turn each line into running totals. For regression the first line becomes the sum of both signs."""
    sums, stride, n_buckets, _, _ = histogram
    n_channels, has_copies = grower.node.n_channels, stride > n_buckets + lanes.WIDTH
    weight_line = sums + n_channels * stride
    for line in range(n_channels + 1 + (grower.limits.min_leaf_rows > 1)):
        counts = sums + line * stride
        counts[-1] = sample.base[line]
        running = lanes.splat(sample.base[line])
        for first in range(0, n_buckets, lanes.WIDTH):
            chunk = lanes.load(counts + first)
            if grower.regression and line == 0:
                chunk += lanes.load(counts + (stride + first))
            if has_copies and (grower.regression or line != n_channels):
                for copy in range(1, COPIES):
                    chunk += lanes.load(counts + (copy * n_buckets + first))
                    if grower.regression and line == 0:
                        chunk += lanes.load(counts + (stride + copy * n_buckets + first))
            if not grower.regression and line < n_channels:
                lanes.store(weight_line + first, lanes.load(weight_line + first) + chunk)
            running = lanes.running_total(chunk, running)
            lanes.store(counts + first, running)
