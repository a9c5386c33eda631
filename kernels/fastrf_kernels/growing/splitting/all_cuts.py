"""Search a batch of random cuts at once, with one in each lane."""

from typing import NamedTuple

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Int32s
from ...simd import lanes
from ...simd.lanes import WIDTH, Lanes
from ...simd.numbers import INT32_MAX
from ...simd.pointers import on_stack
from ..candidates.random_cuts import Cuts, new_cuts, write_keys
from ..criteria.criterion import Criterion
from ..monotonic import Monotonic, new_monotonic, record_middle, set_rules
from ..state import NO_GAIN, Batch, Best, Node
from ..workspace import Workspace
from .trials import gains_of_trial


class _Search(Stage):
    node: Node
    batch: Batch
    best: Best
    cuts: Cuts
    monotonic: Monotonic  # optional


class _Trial(NamedTuple):
    goes_right: Int32s
    trends: Lanes


def new_cut_search(workspace: Workspace, criterion: Criterion) -> Stage:
    cuts = workspace.shared(new_cuts)
    cuts.needs_all_keys = False
    return _Search(
        run=_search.given(criterion),
        node=workspace.node,
        batch=workspace.batch,
        best=workspace.best,
        cuts=cuts,
        monotonic=workspace.shared(new_monotonic),
    )


@step
def _search(search: _Search) -> None:
    node, batch, best, cuts = search.node, search.batch, search.best, search.cuts
    slots, trends = lanes.load(cuts.slot_of_lane), on_stack(WIDTH, np.int32)
    lanes.store(trends, 0)
    if search.is_monotonic:
        set_rules(search.monotonic, batch)
        for slot in range(batch.size):
            trends[cuts.lane_of_slot[slot]] = node.slot_trends[slot]
    gains = gains_of_trial(node, node.sample, _goes_left, _Trial(cuts.goes_right, lanes.load(trends)))
    gains = lanes.where(slots >= 0, gains, NO_GAIN)
    gain = lanes.largest(gains)
    if gain > best.gain:
        best.gain, best.key = gain, 0
        best.slot = lanes.smallest(lanes.where(gains == gain, slots, INT32_MAX))
        write_keys(cuts, batch, best.slot, node.size)
        if search.is_monotonic:
            record_middle(search.monotonic, batch, best)


@inline
def _goes_left(trial: _Trial, row: int) -> Lanes:
    return (lanes.splat(trial.goes_right[row]) & (lanes.splat(np.int32(1)) << lanes.positions())) == 0
