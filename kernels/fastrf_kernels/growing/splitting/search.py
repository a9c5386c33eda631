"""Find the best split of a batch of candidates, exactly, at the speed of a histogram.

1. A few rows are searched pair by pair (pairs.py), and a middling number by sorting them in registers (ordered.py).
   Keys with very few values are summed directly (few_keys.py).
2. Other rows are added into buckets (buckets.py), whose edges are scored (edges.py).
   With one key to a bucket, that is all.
3. Otherwise the gain inside each bucket is bounded (scores.py). Neighbouring buckets that could still win form a
   *window*, whose rows are copied out and searched from step 1, knowing the sums that lie to their left.

A window spans at most a quarter of the buckets, so ranges shrink geometrically and no input is quadratic.
"""

import numpy as np

from ...compile.kernel import call, inline, step
from ...compile.structs import Int32s
from ...simd import lanes
from ...simd.compress import store_chosen
from ...simd.pointers import INT32_MIN, int64, is_set, on_stack, view
from ..criteria.criterion import leaves_enough_rows
from ..state import BATCH_MAX, Grower, Sample, Sums
from .all_pairs import search_pairs
from .best_by_lane import leading_gain, settle_leaders, start_leaders
from .edges import score_edges
from .few_keys import SPAN_MAX
from .histogram import BUCKETS_MAX, Histogram, fill_histogram, plan_histogram
from .small_sort import suits_ordering

PAIRS_MAX = 24
WINDOWS_MAX, WINDOW_FIELDS = 96, 4
_WAITING_FIELDS = 5
_WAITING_ROOM, _HOPEFUL_ROOM = 2 * BATCH_MAX * _WAITING_FIELDS, BUCKETS_MAX + 2 * lanes.WIDTH
_BOUND_MARGIN = 1 + 2**-10  # rounding must not lose a split that ties with the best


@step
def search(grower: Grower) -> None:
    batch, sample = grower.batch, grower.node.sample
    start_leaders(grower.best)
    if sample.size <= PAIRS_MAX:
        search_pairs(grower, sample, batch.keys, 0, batch.size)
    else:
        _search_many(grower)
    settle_leaders(grower.best)


@inline
def _search_many(grower: Grower) -> None:
    """Histograms that need a look inside their buckets wait until every candidate's edges have raised the bar."""
    batch, sample, n_lines = grower.batch, grower.node.sample, grower.node.n_channels + 2
    waiting, n_waiting, free = on_stack(_WAITING_ROOM, np.int64), 0, grower.scratch.histograms
    for slot in range(batch.size):
        low, high = int64(batch.low[slot]), int64(batch.high[slot])
        if grower.narrow_sums and grower.recipe.search_few_keys and high - low <= SPAN_MAX:
            call(grower.recipe.search_few_keys, grower, slot)
            continue
        histogram = _search_edges(grower, sample, batch.keys + slot * batch.stride, (slot, low, high), free)
        own = waiting + n_waiting * _WAITING_FIELDS
        own[0], (_, own[1], own[2], own[3], own[4]) = slot, histogram
        if histogram.shift:
            n_waiting, free = n_waiting + 1, free + n_lines * histogram.stride
    sums = grower.scratch.histograms
    for i in range(n_waiting):
        own = waiting + i * _WAITING_FIELDS
        _search_inside(grower, Histogram(sums + lanes.WIDTH, own[1], own[2], own[3], own[4]), own[0], free)
        sums = sums + n_lines * own[1]


@inline
def _search_edges(
    grower: Grower, sample: Sample, keys: Int32s, candidate: tuple[int, int, int], free: Sums
) -> Histogram:
    """`candidate` is a slot and its range of keys. Unless the result has a shift, every split has been scored."""
    slot, low, high = candidate
    if grower.narrow_sums and suits_ordering(grower, sample.size, high - low):
        call(grower.recipe.search_ordered, grower, sample, keys, low, slot)
        return Histogram(free, 0, 0, 0, 0)
    histogram = plan_histogram(grower, free, sample.size, low, high)
    fill_histogram(grower, sample, keys, histogram)
    score_edges(grower, sample, histogram, slot)
    return histogram


@inline
def _search_inside(grower: Grower, histogram: Histogram, slot: int, free: Sums) -> None:
    """Windows wait on a stack. Their rows lie in two buffers: a window's own windows go to the other one."""
    scratch, batch, part = grower.scratch, grower.batch, grower.scratch.part
    keys, places = batch.keys + slot * batch.stride, view(0, np.int32)
    n_windows, size, target = 0, grower.node.size, 0
    while True:
        if histogram.shift:
            n_windows = _push_windows(grower, histogram, (keys, places, size), target, n_windows)
        if n_windows == 0:
            return
        n_windows -= 1
        window = scratch.windows + n_windows * WINDOW_FIELDS
        start, size = int64(window[0]), int64(window[1])
        keys, places = scratch.window_keys + start, scratch.window_places + start
        target = start - scratch.spare_stride if start >= scratch.spare_stride else start + scratch.spare_stride
        part.base = scratch.window_bases + n_windows * (grower.node.n_channels + 2)
        _fill_part(grower, keys, places, size)
        if size <= PAIRS_MAX:
            search_pairs(grower, part, keys, slot, 1)
            histogram = Histogram(free, 0, 0, 0, 0)
        else:
            histogram = _search_edges(grower, part, keys, (slot, int64(window[2]), int64(window[3])), free)


@inline
def _push_windows(
    grower: Grower, histogram: Histogram, source: tuple[Int32s, Int32s, int], target: int, n_windows: int
) -> int:
    node, scratch, (sums, stride, n_buckets, low, shift) = grower.node, grower.scratch, histogram
    hopeful = on_stack(_HOPEFUL_ROOM, np.int32)
    n_hopeful = _hopeful_buckets(grower, histogram, hopeful)
    i = 0
    while i < n_hopeful:
        first = hopeful[i]
        while i < n_hopeful and hopeful[i] < first + (n_buckets >> 2):
            i += 1
        low_key, high_key = low + (first << shift), low + (hopeful[i - 1] + 1 << shift) - 1
        size = _copy_window(grower, source, low_key, high_key, target)
        window = scratch.windows + n_windows * WINDOW_FIELDS
        base = scratch.window_bases + n_windows * (node.n_channels + 2)
        window[0], window[1], window[2], window[3] = target, size, low_key, high_key
        for line in range(node.n_channels + 2):
            base[line] = sums[line * stride + first - 1]
        if size > 1:
            target, n_windows = target + size, n_windows + 1
    return n_windows


@inline
def _hopeful_buckets(grower: Grower, histogram: Histogram, hopeful: Int32s) -> int:
    node, (sums, stride, n_buckets, _, _) = grower.node, histogram
    n_hopeful, bar = 0, leading_gain(grower.best) / _BOUND_MARGIN
    for first in range(0, n_buckets, lanes.WIDTH):
        weights = sums + (node.n_channels * stride + first)
        before, after = lanes.load(weights + -1), lanes.load(weights)
        allowed = (after - before > 1) & (after > node.min_weight) & (before < node.total_weight - node.min_weight)
        if grower.limits.min_leaf_rows > 1:
            allowed &= leaves_enough_rows(
                grower, lanes.load(weights + (stride - 1)) + 1, lanes.load(weights + stride) - 1
            )
        allowed &= (node.bound(node, sums + first, stride) >= bar) & (lanes.positions() > -first)
        n_hopeful += store_chosen(hopeful + n_hopeful, lanes.positions() + first, allowed)
    return n_hopeful


@inline
def _copy_window(grower: Grower, source: tuple[Int32s, Int32s, int], low: int, high: int, target: int) -> int:
    """Copy out the keys from low to high, with their places in the node."""
    keys, places, size = source
    out_keys, out_places, count = grower.scratch.window_keys + target, grower.scratch.window_places + target, 0
    turn = INT32_MIN - low  # makes one comparison of two
    for i in range(0, size, lanes.WIDTH):
        place = lanes.positions() + i
        count += store_chosen(out_places + count, place, lanes.load(keys + i) + turn <= high + turn)
    while count and out_places[count - 1] >= size:
        count -= 1
    for i in range(count):
        place = out_places[i]
        out_keys[i], out_places[i] = keys[place], places[place] if is_set(places) else place
    return count


@inline
def _fill_part(grower: Grower, keys: Int32s, places: Int32s, size: int) -> None:
    whole, part = grower.node.sample, grower.scratch.part
    for channel in range(0, grower.node.n_channels, lanes.WIDTH):
        lanes.store(part.channel_stop + channel, 0)
    for i in range(size):
        place = places[i]
        channel = whole.channel[place]
        part.weight[i], part.amount[i], part.channel[i] = whole.weight[place], whole.amount[place], channel
        part.channel_stop[channel] = i + 1
    lanes.store(keys + size, keys[0])
    lanes.store(part.weight + size, 0)
    lanes.store(part.amount + size, 0)
    lanes.store(part.channel + size, 0)
    part.size = size
