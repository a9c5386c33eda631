"""Candidates whose keys are the scores that the tree gave their levels (level_scores.py)."""

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Int32s, Struct, Uint16s
from ...forest.arrays import SCORED
from ...simd import lanes
from ...simd.lookups import look_up
from ...simd.numbers import int64
from ...simd.pointers import is_set
from ..state import Batch, Node
from ..workspace import Workspace


class RowScores(Struct):
    """What the rows of the bag are split by."""

    column_of: Int32s  # by feature: its place among the scored ones, or -1
    scores: Uint16s  # scored columns by the rows of X
    n_rows: int


class _Keyer(Stage):
    node: Node
    batch: Batch
    row_scores: RowScores


def new_row_scores(workspace: Workspace) -> RowScores | None:
    if not workspace.scores:
        return None
    has_scores = np.diff(workspace.scores["score_start"]) > 0
    n_rows = workspace.targets.n_rows
    column_of = np.where(has_scores, np.cumsum(has_scores) - 1, -1).astype(np.int32)
    return RowScores(column_of=column_of, scores=np.zeros(has_scores.sum() * n_rows, np.uint16), n_rows=n_rows)


def new_score_keyer(workspace: Workspace) -> Stage:
    return _Keyer(
        run=_key_by_scores, node=workspace.node, batch=workspace.batch, row_scores=workspace.shared(new_row_scores)
    )


@inline
def is_scored(row_scores: RowScores, feature: int) -> bool:
    return is_set(row_scores) and row_scores.column_of[feature] >= 0


@inline
def scores_by_row(row_scores: RowScores, feature: int) -> Uint16s:
    return row_scores.scores + row_scores.column_of[feature] * row_scores.n_rows


@step
def _key_by_scores(keyer: _Keyer, slot: int) -> int:
    """Replace a candidate's keys by its rows' scores. Gives 1 if they are all equal."""
    batch, size = keyer.batch, keyer.node.size
    keys = batch.keys + slot * batch.stride
    look_up(scores_by_row(keyer.row_scores, batch.feature[slot]), keyer.node.rows, keys, size)
    low = high = lanes.splat(keys[0])
    for i in range(0, size, lanes.WIDTH):
        chunk = lanes.where(lanes.first(size - i), lanes.load(keys + i), keys[0])
        lanes.store(keys + i, chunk)
        low = lanes.minimum(low, chunk)
        high = lanes.maximum(high, chunk)
    batch.kind[slot] = SCORED
    batch.low[slot] = lanes.smallest(low)
    batch.high[slot] = lanes.largest(high)
    return int64(batch.low[slot] == batch.high[slot])
