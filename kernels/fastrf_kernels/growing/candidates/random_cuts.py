"""Extremely randomised trees: one random cut for each candidate, uniform between its least and greatest value.

A candidate's keys are 1 for the rows that go right, and 0 for the others.
"""

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Bytes, Float64s, Int32s
from ...forest.arrays import CATEGORY, DEFAULT_RIGHT, LEAF, MISSING_LEVEL, NUMERIC, SCORED
from ...predicting.routing import in_subset
from ...sampling import streams
from ...sampling.random import random_bits
from ...simd import lanes
from ...simd.lanes import ALL_LANES, WIDTH
from ...simd.lookups import look_up
from ...simd.numbers import greater, lesser
from ..state import DEFAULT_UNSEEN, Batch, Node, Pool
from ..thresholds import random_cut, safe_for_float32
from ..workspace import Workspace
from .cells import Reader, new_reader, read_column
from .pool import draw_feature, pad_keys
from .scored import RowScores, is_scored, new_row_scores, scores_by_row

_CONSTANT = LEAF  # as the kind of a candidate


class _Proposer(Stage):
    node: Node
    pool: Pool
    batch: Batch
    reader: Reader
    row_scores: RowScores  # optional
    n_levels: Int32s  # by feature, like the next
    plain_midpoints: Bytes


def new_cut_proposer(workspace: Workspace) -> Stage:
    return _Proposer(
        run=_propose,
        node=workspace.node,
        pool=workspace.pool,
        batch=workspace.batch,
        reader=new_reader(workspace),
        row_scores=workspace.shared(new_row_scores),
        n_levels=workspace.inputs.levels,
        plain_midpoints=workspace.plain_midpoints,
    )


@step
def _propose(proposer: _Proposer, wanted: int) -> None:
    node, pool, batch = proposer.node, proposer.pool, proposer.batch
    batch.size = 0
    while batch.size < wanted and pool.n_drawn < pool.size:
        slot = batch.size
        seed = random_bits(node.seed, streams.DETAILS - pool.n_drawn)
        feature = batch.feature[slot] = draw_feature(pool, node.seed)
        has_scores = is_scored(proposer.row_scores, feature)
        if has_scores:
            look_up(scores_by_row(proposer.row_scores, feature), node.rows, proposer.reader.values, node.size)
        else:
            read_column(proposer.reader, feature, node.rows, node.size)
        if proposer.n_levels[feature] and not has_scores:
            kind = _cut_levels(proposer.reader.values, node.size, seed, batch.keys + slot * batch.stride)
        else:
            kind = _cut_values(proposer, slot, seed)
        batch.kind[slot] = SCORED if has_scores else kind
        batch.low[slot], batch.high[slot] = 0, 1
        batch.size += kind != _CONSTANT


@inline
def _cut_values(proposer: _Proposer, slot: int, seed: int) -> int:
    """Write the slot's cut and keys, and give its kind."""
    batch = proposer.batch
    values = proposer.reader.values
    size = proposer.node.size
    lanes.store(values + size, values[0])
    lows, highs = lanes.splat(np.inf), lanes.splat(-np.inf)
    missing_lanes = 0
    for i in range(0, size, WIDTH):
        chunk = lanes.load(values + i)
        lows = lanes.minimum(lows, chunk)
        highs = lanes.maximum(highs, chunk)
        missing_lanes |= lanes.bits(chunk == chunk) ^ ALL_LANES
    low, high = lanes.smallest(lows), lanes.largest(highs)
    if low > high or (low == high and not missing_lanes):
        return _CONSTANT
    cut, missing_go_right = np.inf, 1  # which sets them apart from the one value
    if low < high:
        if not high - low < np.inf:
            low, high = _finite_range(values, size, low, high)
        cut = random_cut(seed, low, high)
        if not proposer.plain_midpoints[batch.feature[slot]]:
            cut = safe_for_float32(cut, low, high)
        missing_go_right = random_bits(seed, 1) & 1
    keys = batch.keys + slot * batch.stride
    for i in range(0, size, WIDTH):
        chunk = lanes.load(values + i)
        lanes.store(keys + i, lanes.where(chunk == chunk, lanes.convert(chunk > cut, np.int32), missing_go_right))
    batch.cut[slot] = cut
    return NUMERIC | (missing_go_right * DEFAULT_RIGHT if missing_lanes else DEFAULT_UNSEEN)


@inline
def _finite_range(values: Float64s, size: int, low: float, high: float) -> tuple[float, float]:
    least, most = np.inf, -np.inf
    for i in range(size):
        if abs(values[i]) < np.inf:
            least, most = lesser(least, values[i]), greater(most, values[i])
    return (least, most) if least < most else (low, high)


@inline
def _cut_levels(levels: Float64s, size: int, seed: int, keys: Int32s) -> int:
    """Draw subsets until one parts the rows."""
    is_varied = False
    for i in range(size):
        levels[i] = levels[i] if levels[i] == levels[i] else MISSING_LEVEL
        is_varied |= levels[i] != levels[0]
    n_right = 0
    while is_varied and n_right in (0, size):
        n_right = 0
        seed = random_bits(seed, 0)
        for i in range(size):
            keys[i] = in_subset(seed, levels[i])
            n_right += keys[i]
    pad_keys(keys, size)
    return CATEGORY if is_varied else _CONSTANT
