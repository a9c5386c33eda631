"""Windows: runs of a histogram's buckets that could still hold the best split, and so are searched by themselves.

A window spans at most a quarter of the buckets, so ranges shrink geometrically and no input is quadratic. Windows wait
on a stack. Their rows lie in two buffers, and those of a window's own windows go to the other one.
"""

from typing import NamedTuple

import numpy as np

from ...compile.checks import CHECKED
from ...compile.kernel import inline
from ...compile.structs import Int32s, Struct
from ...simd import lanes
from ...simd.compress import store_chosen
from ...simd.lanes import WIDTH
from ...simd.numbers import INT32_MIN, greater, int64, round_up
from ...simd.pointers import is_set, on_stack
from ..criteria.criterion import leaves_enough_rows, n_scored_channels, weight_line
from ..state import Node, Sample, Sums
from ..workspace import Workspace
from .buckets import BUCKETS_MAX, Histogram

_WINDOWS_MAX = 96
_BUCKETS_ROOM = BUCKETS_MAX + 2 * WIDTH
_BOUND_MARGIN = 1 + 2**-10  # rounding must not lose a split that ties with the best


class Windows(Struct):
    count: int
    start: Int32s  # these five are by window; this one is in `keys` and `places`
    size: Int32s
    low: Int32s
    high: Int32s
    base: Sums  # as in a Sample
    keys: Int32s
    places: Int32s  # in the node
    buffer_size: int
    sample: Sample  # the rows of the window being searched


class Rows(NamedTuple):
    """The rows that a histogram was filled from."""

    keys: Int32s
    places: Int32s  # in the node; null if they are the whole node
    size: int


def new_windows(workspace: Workspace) -> Windows:
    return Windows(
        **{name: np.empty(_WINDOWS_MAX, np.int32) for name in ("start", "size", "low", "high")},
        base=np.empty(_WINDOWS_MAX * workspace.n_lines),
        keys=np.empty(2 * workspace.room + 4 * WIDTH, np.int32),
        places=np.empty(2 * workspace.room, np.int32),
        buffer_size=workspace.room,
        sample=workspace.new_sample(),
    )


@inline
def push_windows(windows: Windows, node: Node, histogram: Histogram, rows: Rows, start: int, best_gain: float) -> None:
    """Their rows are copied to the buffers from `start`."""
    promising = on_stack(_BUCKETS_ROOM, np.int32)
    n_promising = _list_promising_buckets(node, histogram, best_gain, promising)
    i, n_lines = 0, weight_line(node) + 2
    while i < n_promising:
        first = promising[i]
        while i < n_promising and promising[i] < first + (histogram.n_buckets >> 2):
            i += 1
        low = histogram.low + (first << histogram.shift)
        high = histogram.low + ((promising[i - 1] + 1) << histogram.shift) - 1
        size = _copy_rows(rows, low, high, windows.keys + start, windows.places + start)
        top = windows.count
        if CHECKED:
            assert top < _WINDOWS_MAX, "too many windows are waiting"
        windows.start[top], windows.size[top] = start, size
        windows.low[top], windows.high[top] = low, high
        for line in range(n_lines):
            windows.base[top * n_lines + line] = histogram.sums[line * histogram.stride + first - 1]
        if size > 1:
            start += size
            windows.count += 1


@inline
def _list_promising_buckets(node: Node, histogram: Histogram, best_gain: float, promising: Int32s) -> int:
    count, bar = 0, best_gain / _BOUND_MARGIN
    for first in range(0, histogram.n_buckets, WIDTH):
        weights = histogram.sums + (weight_line(node) * histogram.stride + first)
        before, after = lanes.load(weights + -1), lanes.load(weights)
        can_split = (after - before > 1) & (after > node.min_weight) & (before < node.total_weight - node.min_weight)
        if node.min_leaf_rows > 1:
            n_rows = weights + histogram.stride
            can_split &= leaves_enough_rows(node, lanes.load(n_rows + -1) + 1, lanes.load(n_rows) - 1)
        can_win = node.bound(node, histogram.sums + first, histogram.stride) >= bar
        buckets = lanes.positions() + first
        count += store_chosen(promising + count, buckets, can_split & can_win & (buckets > 0))
    return count


@inline
def _copy_rows(rows: Rows, low: int, high: int, keys: Int32s, places: Int32s) -> int:
    """Copy out the keys from low to high, with their places in the node."""
    count = 0
    to_least = INT32_MIN - low  # lower keys wrap round to the top, so one comparison does for two
    for i in range(0, rows.size, WIDTH):
        is_inside = lanes.load(rows.keys + i) + to_least <= high + to_least
        count += store_chosen(places + count, lanes.positions() + i, is_inside)
    while count and places[count - 1] >= rows.size:  # from the padding
        count -= 1
    for i in range(count):
        place = places[i]
        keys[i] = rows.keys[place]
        places[i] = rows.places[place] if is_set(rows.places) else place
    return count


@inline
def pop_window(windows: Windows, node: Node) -> Rows:
    """Put the top window's rows in `windows.sample`. Its range stays readable at the index `windows.count`."""
    windows.count -= 1
    whole = node.sample
    sample = windows.sample
    start = windows.start[windows.count]
    rows = Rows(windows.keys + start, windows.places + start, int64(windows.size[windows.count]))
    sample.size = rows.size
    sample.stride = round_up(rows.size, WIDTH) + WIDTH
    sample.base = windows.base + windows.count * (weight_line(node) + 2)
    for channel in range(0, weight_line(node), WIDTH):
        lanes.store(sample.channel_stop + channel, 0)
    for i in range(rows.size):
        place = rows.places[i]
        channel = whole.channel[place]
        sample.weight[i] = whole.weight[place]
        sample.amount[i] = whole.amount[place]
        sample.channel[i] = channel
        sample.channel_stop[channel] = i + 1
    for channel in range(1, 0 if node.is_regression else node.n_channels):  # a class may be absent
        sample.channel_stop[channel] = greater(sample.channel_stop[channel], sample.channel_stop[channel - 1])
    lanes.store(rows.keys + rows.size, rows.keys[0])
    lanes.store(sample.weight + rows.size, 0)
    for output in range(n_scored_channels(node) if node.has_several_outputs else 1):
        start = output * sample.stride
        for i in range(rows.size if output else 0):
            entry = output * whole.stride + rows.places[i]
            sample.amount[start + i], sample.channel[start + i] = whole.amount[entry], whole.channel[entry]
        lanes.store(sample.amount + (start + rows.size), 0)
        lanes.store(sample.channel + (start + rows.size), 0)
    return rows


@inline
def start_in_other_buffer(windows: Windows) -> int:
    """Where the windows of the one just popped may put their rows."""
    start = int64(windows.start[windows.count])
    return start - windows.buffer_size if start >= windows.buffer_size else start + windows.buffer_size
