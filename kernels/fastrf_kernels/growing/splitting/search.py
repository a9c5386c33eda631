"""Find the best split of a batch of candidates, exactly, at the speed of a histogram.

1. A few rows are searched pair by pair (all_pairs.py). A middling number are sorted in registers (small_sort.py),
   where such nodes are too common to do without it. A candidate with a few keys takes a pass for each (few_keys.py).
2. Other rows are added into buckets (histogram.py), whose edges are scored (edges.py).
   With one key to a bucket, that is all.
3. Otherwise the criterion bounds the gain inside each bucket. The rows of those that could still win are copied out
   (windows.py) and searched from step 1, knowing the sums that lie to their left.
"""

from typing import Any, NamedTuple

import numpy as np

from ...compile.kernel import Stage, inline, run_stage, step
from ...compile.structs import Int32s, Int64s, aligned_empty
from ...simd.lanes import WIDTH
from ...simd.numbers import int64
from ...simd.pointers import is_set, view
from ..criteria.criterion import Criterion, has_one_amount, weight_line
from ..monotonic import Monotonic, new_monotonic, record_middle, set_rules
from ..state import BATCH_MAX, Batch, Best, Node, Sample, Sums
from ..workspace import Workspace
from .all_pairs import Slots, search_all_pairs
from .best_by_lane import best_gain, gather_from_lanes, spread_over_lanes
from .buckets import Histogram
from .edges import score_edges
from .few_keys import search_few_keys
from .histogram import fill_histogram, histogram_room, plan_histogram
from .small_sort import SORTED_SPAN_MIN, SmallSort, search_small_sort, suits_small_sort
from .windows import Rows, Windows, new_windows, pop_window, push_windows, start_in_other_buffer

PAIRS_MAX, PASSES_MAX = 24, 5


class _Switches(NamedTuple):
    """Where one method gives way to the next."""

    pairs_max: int
    sorted_span_min: int  # -1 for never
    passes_max: int


# Each forced method serves whatever it can hold, and leaves the rest to the histogram. Tests use them.
SWITCHES = {
    "auto": _Switches(PAIRS_MAX, SORTED_SPAN_MIN, PASSES_MAX),
    "together": _Switches(PAIRS_MAX, SORTED_SPAN_MIN, PASSES_MAX),
    "one_by_one": _Switches(PAIRS_MAX, SORTED_SPAN_MIN, PASSES_MAX),
    "all_pairs": _Switches(2**31, -1, 0),
    "small_sort": _Switches(WIDTH, 0, 0),
    "few_keys": _Switches(0, -1, WIDTH),
    "histogram": _Switches(0, -1, 0),
}


class _Search(Stage):
    node: Node
    batch: Batch
    best: Best
    monotonic: Monotonic  # optional, like the next
    small_sort: SmallSort
    pairs_max: int
    sorted_span_min: int
    passes_max: int
    windows: Windows
    histograms: Sums
    histogram_room: int
    # The histograms that wait for a look inside their buckets, in the order in which they lie in `histograms`.
    waiting_slot: Int64s
    waiting_stride: Int64s
    waiting_n_buckets: Int64s
    waiting_low: Int64s
    waiting_shift: Int64s


def new_search(workspace: Workspace, criterion: Criterion) -> Stage:
    """For nodes with the criterion's kind of sums."""
    switches = SWITCHES[workspace.settings.search]
    search = _Search(run=_search.given(criterion), **switches._asdict(), **workspace.shared(_new_scratch))
    if criterion.has_narrow_sums and switches.sorted_span_min >= 0 and workspace.has_middling_nodes:
        search.small_sort = SmallSort(run=search_small_sort.given(criterion), node=search.node, best=search.best)
    return search


def _new_scratch(workspace: Workspace) -> dict[str, Any]:
    room, n_slots = histogram_room(workspace.n_lines), 2 * BATCH_MAX
    return {
        "node": workspace.node,
        "batch": workspace.batch,
        "best": workspace.best,
        "monotonic": workspace.shared(new_monotonic),
        "windows": new_windows(workspace),
        "histograms": aligned_empty((n_slots + 1) * room),
        "histogram_room": room,
        **{name: np.empty(n_slots, np.int64) for name in _Search.hints if name.startswith("waiting_")},
    }


@step
def _search(search: _Search) -> None:
    node, batch = search.node, search.batch
    if search.is_monotonic:
        set_rules(search.monotonic, batch)
    spread_over_lanes(search.best)
    if node.size <= search.pairs_max:
        search_all_pairs(node, node.sample, Slots(batch.keys, batch.stride, 0, batch.size), search.best)
    else:
        _search_many_rows(search)
    gather_from_lanes(search.best)
    if search.is_monotonic:
        record_middle(search.monotonic, batch, search.best)


@inline
def _search_many_rows(search: _Search) -> None:
    """Histograms that need a look inside their buckets wait until every candidate's edges have raised the bar."""
    node, batch = search.node, search.batch
    n_lines = weight_line(node) + 2
    n_waiting, free = 0, search.histograms
    for slot in range(batch.size):
        low, high = int64(batch.low[slot]), int64(batch.high[slot])
        if has_one_amount(node) and high - low <= search.passes_max:
            search_few_keys(node, batch.keys + slot * batch.stride, slot, low, high, search.best)
            continue
        histogram = _search_edges(search, node.sample, batch.keys + slot * batch.stride, slot, low, high, free)
        if histogram.shift:
            search.waiting_slot[n_waiting] = slot
            search.waiting_stride[n_waiting] = histogram.stride
            search.waiting_n_buckets[n_waiting] = histogram.n_buckets
            search.waiting_low[n_waiting] = histogram.low
            search.waiting_shift[n_waiting] = histogram.shift
            n_waiting += 1
            free = free + n_lines * histogram.stride
    sums = search.histograms + WIDTH
    for i in range(n_waiting):
        stride = search.waiting_stride[i]
        histogram = Histogram(sums, stride, search.waiting_n_buckets[i], search.waiting_low[i], search.waiting_shift[i])
        _search_inside(search, histogram, search.waiting_slot[i], free)
        sums = sums + n_lines * stride


@inline
def _search_edges(
    search: _Search, sample: Sample, keys: Int32s, slot: int, low: int, high: int, free: Sums
) -> Histogram:
    """Unless the result has a shift, every split of the keys from low to high has been scored."""
    node = search.node
    if search.has_narrow_sums:
        is_worth_sorting = is_set(search.small_sort) & (high - low >= search.sorted_span_min)
        if is_worth_sorting & suits_small_sort(node, sample.size, high - low):
            run_stage(search.small_sort, sample, keys, low, slot)
            return Histogram(free, 0, 0, 0, 0)
    histogram = plan_histogram(node, search.histogram_room, free, sample.size, low, high)
    fill_histogram(node, sample, keys, histogram)
    score_edges(node, sample, histogram, slot, search.best)
    return histogram


@inline
def _search_inside(search: _Search, histogram: Histogram, slot: int, free: Sums) -> None:
    node, windows = search.node, search.windows
    rows = Rows(search.batch.keys + slot * search.batch.stride, view(0, np.int32), node.size)
    start = 0
    while True:
        if histogram.shift:
            push_windows(windows, node, histogram, rows, start, best_gain(search.best))
        if windows.count == 0:
            return
        rows = pop_window(windows, node)
        start = start_in_other_buffer(windows)
        if rows.size <= search.pairs_max:
            search_all_pairs(node, windows.sample, Slots(rows.keys, 0, slot, 1), search.best)
            histogram = Histogram(free, 0, 0, 0, 0)
        else:
            low = int64(windows.low[windows.count])
            high = int64(windows.high[windows.count])
            histogram = _search_edges(search, windows.sample, rows.keys, slot, low, high, free)
