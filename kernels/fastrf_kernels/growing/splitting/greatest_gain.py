"""Search a node's candidates batch by batch, and keep the split with the greatest gain."""

import numpy as np

from ...compile.kernel import Stage, inline, run_stage
from ...compile.structs import Struct
from ...simd import lanes
from ...simd.numbers import lesser
from ...simd.pointers import copy_bytes, is_set, view
from ..candidates.pool import n_draws_left
from ..state import NO_GAIN, Batch, Best, Node, Pool


class Candidates(Struct):
    node: Node
    pool: Pool
    batch: Batch
    best: Best
    propose: Stage  # given how many are wanted, it fills the batch with candidates that vary in the node
    adapt: Stage  # optional; rewrites those with missing values or levels, and gives how many that left constant
    search_narrow: Stage  # for nodes with each kind of sums
    search_wide: Stage


@inline
def search_candidates(candidates: Candidates, wanted: int) -> None:
    """Draw until `wanted` candidates that vary in the node have been searched, or the pool is empty."""
    pool = candidates.pool
    batch = candidates.batch
    best = candidates.best
    while wanted and n_draws_left(pool) > 0:
        if best.gain > NO_GAIN and best.slot >= 0:  # the next batch would overwrite its keys
            copy_bytes(best.kept_keys, best.keys, 4 * batch.stride)
            best.keys = best.kept_keys
        best.slot = -1
        run_stage(candidates.propose, lesser(wanted, batch.capacity))
        wanted -= batch.size
        if is_set(candidates.adapt):
            wanted += run_stage(candidates.adapt)
        run_stage(candidates.search_narrow if candidates.node.is_narrow else candidates.search_wide)
        slot = best.slot
        if slot >= 0:
            best.feature = batch.feature[slot]
            best.kind = batch.kind[slot]
            best.seed = batch.seed[slot]
            best.cut = batch.cut[slot]
            best.keys = batch.keys + slot * batch.stride


@inline
def left_weight(node: Node, best: Best) -> float:
    """The weight that the best split sends left."""
    weights = lanes.splat(0.0)
    for i in range(0, node.size, lanes.WIDTH):
        if node.is_narrow:
            weight = lanes.convert(lanes.load(view(node.sample.weight, np.int32) + i), np.float64)
        else:
            weight = lanes.load(view(node.sample.weight, np.float64) + i)
        weights += lanes.where((lanes.load(best.keys + i) <= best.key) & lanes.first(node.size - i), weight, 0)
    return lanes.total(weights)
