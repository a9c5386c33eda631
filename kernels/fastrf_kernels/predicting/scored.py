"""Keys of scored columns for a block of rows. Unlike any other keys, they differ from tree to tree.

A tree's hot splits are passed before the next tree starts, so they read its scores in the column's usual place. Its
walkers outlast that, and read a second copy that is kept for every tree of the batch.
"""

import numpy as np

from ..compile.kernel import inline, step
from ..compile.structs import Int32s, Int64s
from ..data.matrix import read_down_column
from ..forest.arrays import ForestArrays, score_sizes
from ..forest.routing import score_place
from ..simd import lanes
from ..simd.lanes import WIDTH
from ..simd.lookups import look_up
from ..simd.numbers import low_bits, round_up
from ..simd.pointers import on_stack, zero_bytes
from .job import BLOCK, TREE_BATCH_MAX, Job, ScoredKeys
from .packing import SCORED_BIT

TREE_BATCH_KEYS = TREE_BATCH_MAX * BLOCK  # for each feature


def new_scored_keys(forest: ForestArrays, start: int) -> ScoredKeys:
    features = np.flatnonzero(score_sizes(forest)).astype(np.int32)
    places = np.empty(len(features) * BLOCK, np.int32)
    return ScoredKeys(
        features=features, n_features=len(features), places=places, start=start, write=_write, redirect=_redirect
    )


@step
def _write(job: Job, block_keys: Int32s, tree: int, first_row: int, n_rows: int) -> None:
    forest = job.forest
    scored = job.scored
    place_in_batch = tree % job.tree_batch
    tree_scores = forest.level_scores + tree * forest.score_start[forest.n_features]
    scores = on_stack(BLOCK, np.int32)
    n_padded = round_up(n_rows, WIDTH)
    for index in range(scored.n_features):
        feature = scored.features[index]
        places = scored.places + index * BLOCK
        if place_in_batch == 0:
            _find_places(job, feature, first_row, n_rows, places)
        look_up(tree_scores + forest.score_start[feature], places, scores, n_padded)
        for_walkers = job.keys + (scored.start + feature * TREE_BATCH_KEYS + place_in_batch * BLOCK)
        for i in range(0, n_rows, WIDTH):
            keys = lanes.reinterpret(lanes.convert(lanes.load(scores + i), np.float32), np.int32)
            lanes.store(block_keys + (feature * BLOCK + i), keys)
            lanes.store(for_walkers + i, keys)


@inline
def _find_places(job: Job, feature: int, first_row: int, n_rows: int, places: Int32s) -> None:
    levels = on_stack(BLOCK, np.float64)
    n_scores = job.forest.score_start[feature + 1] - job.forest.score_start[feature]
    read_down_column(job.matrix, first_row, feature, n_rows, levels)
    zero_bytes(places, 4 * BLOCK)
    for row in range(n_rows):
        places[row] = score_place(levels[row], n_scores)


@step
def _redirect(job: Job, walkers: Int32s, words: Int64s, key_places: Int32s, count: int, first_row: int) -> None:
    """Point the walkers that stand at scored splits to their own trees' keys."""
    start = job.scored.start - (first_row % job.chunk_rows // BLOCK) * job.block_keys  # from the block's keys
    scored_flag = 1 << (job.forest.feature_bits + SCORED_BIT)
    slot_mask = low_bits(32 - job.node_bits)
    for i in range(0, count, WIDTH):
        second = lanes.split_pairs(words + i)[1]
        slots = (lanes.load(walkers + i) >> job.node_bits) & slot_mask
        redirected = (second & job.key_mask) * TREE_BATCH_KEYS + slots + start
        lanes.store(key_places + i, lanes.where((second & scored_flag) != 0, redirected, lanes.load(key_places + i)))
