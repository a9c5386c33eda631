"""Search by sorting the rows and moving them across one at a time: slower than a histogram, but open to any rule."""

import numpy as np

from ...compile.kernel import Stage, inline, run_stage, step, subroutine
from ...compile.structs import Float64s, Int32s
from ...data.sorting import EVEN_KEYS, Sorter, new_sorter, sort
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.numbers import lesser
from ...simd.pointers import is_set, on_stack, zero_bytes
from ..candidates.missing import MISSING_LEFT
from ..criteria.criterion import (
    CUT_FIELDS,
    GAIN,
    LEFT_VALUE,
    RIGHT_VALUE,
    Sides,
    gain_of_one_split,
    is_large_enough,
    sides_of,
)
from ..monotonic import Monotonic, middle_if_in_order, new_monotonic
from ..state import Batch, Best, Node
from ..workspace import Workspace

NO_KEY = -(2**63)
_COUNTED_MAX = 96  # rows, up to which counting those that come before each beats a radix sort


class Sweep(Stage):
    node: Node
    batch: Batch
    best: Best
    monotonic: Monotonic  # optional
    score_cuts: Stage  # optional; a criterion's own way, which fills `cuts`
    cuts: Float64s
    sorter: Sorter  # the rows in order: their keys, and their places in the node
    left: Float64s  # by channel


def new_sweep(workspace: Workspace) -> Sweep:
    criterion = workspace.criterion
    sweep = Sweep(
        node=workspace.node, batch=workspace.batch, best=workspace.best, monotonic=workspace.shared(new_monotonic)
    )
    sweep.set(sorter=new_sorter(workspace.room), left=np.empty(workspace.targets.n_values))
    if criterion.own_stages:
        sweep.set(score_cuts=workspace.shared(criterion.own_stages)[1], cuts=np.empty(CUT_FIELDS * workspace.room))
    if not workspace.inputs.sparse:  # whose search calls `sweep_rows` itself
        sweep.run = _sweep_batch.given(criterion)
    return sweep


@step
def _sweep_batch(sweep: Sweep) -> None:
    batch, best, size = sweep.batch, sweep.best, sweep.node.size
    for slot in range(batch.size):
        _sort_rows(sweep.sorter, batch.keys + slot * batch.stride, size)
        barred_key = batch.low[slot] if batch.kind[slot] == MISSING_LEFT else NO_KEY  # NaN alone is the other slot's
        gain, at = sweep_rows(sweep, batch.feature[slot], 0, size - 1, barred_key)
        if gain > best.gain:
            best.gain = gain
            best.slot = slot
            best.key = sweep.sorter.keys[at]


@inline
def _sort_rows(sorter: Sorter, keys: Int32s, size: int) -> None:
    sorted_keys, places = sorter.keys, sorter.items
    if size > _COUNTED_MAX:
        for i in range(size):
            sorted_keys[i], places[i] = keys[i], i
        sort(sorter, size, EVEN_KEYS)
        return
    ranks = on_stack(WIDTH, np.int32)
    for first in range(0, size, WIDTH):
        ranked_keys = lanes.load(keys + first)
        n_before = lanes.splat(np.int32(0))
        for i in range(size):
            is_later_row = lanes.positions() > i - first  # which breaks a tie
            n_before = lanes.where(
                ranked_keys + lanes.convert(is_later_row, np.int32) > keys[i], n_before + 1, n_before
            )
        lanes.store(ranks, n_before)
        for i in range(lesser(WIDTH, size - first)):
            sorted_keys[ranks[i]] = keys[first + i]
            places[ranks[i]] = first + i


@subroutine
def sweep_rows(sweep: Sweep, feature: int, first: int, stop: int, barred_key: int) -> tuple[float, int]:
    """Move the sorter's rows across from `first` towards `stop`. Gives the best gain so far, and its last row."""
    node, sample, left = sweep.node, sweep.node.sample, sweep.left
    keys, places = sweep.sorter.keys, sweep.sorter.items
    if is_set(sweep.score_cuts):
        run_stage(sweep.score_cuts, places, sweep.cuts)
    zero_bytes(left, 8 * node.n_channels)
    direction = 1 if stop > first else -1
    trend = sweep.monotonic.trends[feature] * direction if is_set(sweep.monotonic) else 0
    best_gain = sweep.best.gain
    best_at = first
    best_middle = 0.0
    weight = 0.0
    for n_moved in range(1, abs(stop - first) + 1):
        at = first + (n_moved - 1) * direction
        weight += sample.weight[places[at]]
        for output in range(node.n_outputs):
            entry = output * sample.stride + places[at]
            left[sample.channel[entry]] += sample.amount[entry]
        if keys[at] == keys[at + direction] or keys[at] == barred_key or not is_large_enough(node, n_moved, weight):
            continue
        sides = sides_of(node, weight)
        if not node.may_reach(node, left, node.totals, sides, best_gain):
            continue
        gain = (
            sweep.cuts[CUT_FIELDS * at + GAIN]
            if is_set(sweep.cuts)
            else gain_of_one_split(node, left, node.totals, sides)
        )
        if gain > best_gain and _is_admitted(node, left, sides):
            middle = _middle_of_sides(sweep, weight, at, trend) if trend else 0.0
            if middle == middle:
                best_gain, best_at, best_middle = gain, at, middle
    if best_gain > sweep.best.gain and is_set(sweep.monotonic):
        sweep.monotonic.middle[node.index] = best_middle
    return best_gain, best_at


@inline
def _is_admitted(node: Node, left: Float64s, sides: Sides) -> bool:
    is_admitted = True
    for channel in range(node.n_channels):
        is_admitted &= node.admits(node, left[channel], node.totals[channel], sides)
    return is_admitted


@inline
def _middle_of_sides(sweep: Sweep, weight: float, at: int, trend: int) -> float:
    if is_set(sweep.cuts):
        cut = sweep.cuts + CUT_FIELDS * at
        return middle_if_in_order(sweep.monotonic, cut[LEFT_VALUE], cut[RIGHT_VALUE], trend)
    node, last = sweep.node, sweep.node.n_channels - 1
    remaining = (node.totals[last] - sweep.left[last]) / (node.total_weight - weight)
    return middle_if_in_order(sweep.monotonic, sweep.left[last] / weight, remaining, trend)
