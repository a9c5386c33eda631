"""Extremely randomised trees: one random cut for each candidate, uniform between its least and greatest value.

Candidates are drawn 16 at a time, one to a lane, so that a row of X is read once for all of them. A candidate's keys
are 1 for the rows that go right, and 0 for the others.
"""

import numpy as np

from ...compile.kernel import Stage, call, inline, step, subroutine
from ...compile.structs import Address, Cells, Float64s, Int32s, Int64s, Struct, aligned_empty
from ...data.cells import cell_gatherer, cell_traits, no_extent, range_and_gaps, widened
from ...forest.arrays import CATEGORY, DEFAULT_RIGHT, LEAF, MISSING_LEVEL, NUMERIC, SCORED
from ...forest.routing import in_subset
from ...forest.thresholds import as_cells, random_cut
from ...sampling import streams
from ...sampling.random import random_bits
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.numbers import bit_at, greater, int64, lesser, round_down
from ...simd.pointers import is_set
from ..state import DEFAULT_UNSEEN, Batch, Node, Pool
from ..workspace import Workspace
from .cells import Reader, new_reader, read_column
from .pool import draw_feature, n_draws_left, pad_keys, undo_draws
from .scored import RowScores, is_scored, new_row_scores, scores_by_row

_CONSTANT = LEAF  # as the kind of a candidate
_BLOCK = 256  # rows whose cells are held at a time


class Cuts(Struct):
    """The batch, by lane. Constant candidates have a lane, but no slot."""

    goes_right: Int32s  # by row of the node: a bit for each lane
    slot_of_lane: Int32s  # -1 for none
    lane_of_slot: Int32s
    needs_all_keys: int  # whether the search reads each slot's keys, or `goes_right`


class _Proposer(Stage):
    node: Node
    pool: Pool
    batch: Batch
    cuts: Cuts
    reader: Reader
    gather_cells: Address
    row_scores: RowScores  # optional
    n_levels: Int32s  # by feature
    n_lanes: int
    n_spare: int  # further features to draw in case some are constant, which saves reading the rows again
    feature: Int32s  # these six are by lane
    seed: Int64s
    low: Float64s
    high: Float64s
    cut: Float64s
    kind: Int32s
    cells: Cells  # a block of rows by lanes


def new_cuts(workspace: Workspace) -> Cuts:
    slots = {name: np.zeros(WIDTH, np.int32) for name in ("slot_of_lane", "lane_of_slot")}
    return Cuts(goes_right=np.zeros(workspace.room, np.int32), needs_all_keys=True, **slots)


def new_cut_proposer(workspace: Workspace) -> Stage:
    traits = cell_traits(workspace.inputs.X)
    cells = aligned_empty(_BLOCK * WIDTH, traits.cell)
    cells[:] = 0
    return _Proposer(
        run=_propose.given(traits),
        node=workspace.node,
        pool=workspace.pool,
        batch=workspace.batch,
        cuts=workspace.shared(new_cuts),
        reader=new_reader(workspace),
        gather_cells=cell_gatherer(workspace.inputs.X),
        row_scores=workspace.shared(new_row_scores),
        n_levels=workspace.inputs.levels,
        seed=np.zeros(WIDTH, np.int64),
        cells=cells,
        **{name: np.zeros(WIDTH, np.int32) for name in ("feature", "kind")},
        **{name: np.zeros(WIDTH) for name in ("low", "high", "cut")},
    )


@step
def _propose(proposer: _Proposer, wanted: int) -> None:
    node, pool, batch, cuts = proposer.node, proposer.pool, proposer.batch, proposer.cuts
    proposer.n_lanes = lesser(lesser(wanted + proposer.n_spare, WIDTH), n_draws_left(pool))
    for lane in range(proposer.n_lanes):
        proposer.seed[lane] = random_bits(node.seed, streams.DETAILS - pool.n_drawn)
        proposer.feature[lane] = draw_feature(pool, node.seed)
    missing_lanes = _find_ranges(proposer)
    _draw_cuts(proposer, wanted, missing_lanes)
    _mark_rows(proposer, missing_lanes)
    lanes.store(cuts.slot_of_lane, -1)
    batch.size = 0
    for lane in range(proposer.n_lanes):
        feature, kind, slot = proposer.feature[lane], int64(proposer.kind[lane]), batch.size
        if proposer.n_levels[feature] and kind != _CONSTANT:
            kind = SCORED if is_scored(proposer.row_scores, feature) else _cut_levels(proposer, lane)
        if kind != _CONSTANT:
            batch.feature[slot], batch.kind[slot], batch.cut[slot] = feature, kind, proposer.cut[lane]
            batch.low[slot], batch.high[slot] = 0, 1
            cuts.slot_of_lane[lane], cuts.lane_of_slot[slot] = slot, lane
            batch.size = slot + 1
    for slot in range(batch.size if cuts.needs_all_keys else 0):
        write_keys(cuts, batch, slot, node.size)


@inline
def write_keys(cuts: Cuts, batch: Batch, slot: int, size: int) -> None:
    keys = batch.keys + slot * batch.stride
    for i in range(0, size, WIDTH):
        lanes.store(keys + i, (lanes.load(cuts.goes_right + i) >> cuts.lane_of_slot[slot]) & 1)
    pad_keys(keys, size)


@subroutine
def _read_block(proposer: _Proposer, first: int) -> int:
    """Give the number of rows in it."""
    rows, size = proposer.node.rows + first, lesser(_BLOCK, proposer.node.size - first)
    call(proposer.gather_cells, proposer.reader.matrix, rows, size, proposer.feature, proposer.n_lanes, proposer.cells)
    for lane in range(proposer.n_lanes if is_set(proposer.row_scores) else 0):
        if is_scored(proposer.row_scores, proposer.feature[lane]):
            scores = scores_by_row(proposer.row_scores, proposer.feature[lane])
            for i in range(size):
                proposer.cells[i * WIDTH + lane] = scores[rows[i]]
    return size


@inline
def _find_ranges(proposer: _Proposer) -> int:
    """Give the lanes that have a missing value. The first block is read last, so `_mark_rows` finds it there."""
    extent = no_extent(proposer)
    for first in range(round_down(proposer.node.size - 1, _BLOCK), -1, -_BLOCK):
        for i in range(_read_block(proposer, first)):
            extent = widened(extent, lanes.load(proposer.cells + i * WIDTH))
    low, high, has_missing = range_and_gaps(extent)
    lanes.store(proposer.low, low)
    lanes.store(proposer.high, high)
    return lanes.bits(has_missing)


@inline
def _draw_cuts(proposer: _Proposer, wanted: int, missing_lanes: int) -> None:
    """Until enough have varied. Spare features that are not needed go back, so their number changes only the speed."""
    pool, n_used, n_varied = proposer.pool, 0, 0
    while n_used < proposer.n_lanes and n_varied < wanted:
        proposer.kind[n_used] = _draw_cut(proposer, n_used, bit_at(missing_lanes, n_used))
        n_varied += proposer.kind[n_used] != _CONSTANT
        n_used += 1
    undo_draws(pool, proposer.node.seed, pool.n_drawn - (proposer.n_lanes - n_used))
    proposer.n_lanes = n_used
    if not is_set(pool.draw_by_weight):  # whose draws cannot be undone
        proposer.n_spare = greater(2 * (n_used - n_varied), proposer.n_spare - 1)


@inline
def _draw_cut(proposer: _Proposer, lane: int, has_missing: int) -> int:
    """Write the lane's cut, and give its kind."""
    node, feature, seed = proposer.node, proposer.feature[lane], proposer.seed[lane]
    low, high = proposer.low[lane], proposer.high[lane]
    if low > high or (low == high and not has_missing):
        return _CONSTANT
    if low == high:  # set the missing values apart from the one value
        proposer.cut[lane] = np.inf
        return NUMERIC | DEFAULT_RIGHT
    if not high - low < np.inf:
        low, high = _finite_range(read_column(proposer.reader, feature, node.rows, node.size), node.size, low, high)
    proposer.cut[lane] = random_cut(seed, low, high)
    return NUMERIC | ((random_bits(seed, 1) & 1) * DEFAULT_RIGHT if has_missing else DEFAULT_UNSEEN)


@inline
def _mark_rows(proposer: _Proposer, missing_lanes: int) -> None:
    goes_right, cuts = proposer.cuts.goes_right, as_cells(proposer, lanes.load(proposer.cut))
    missing_go_right = missing_lanes & lanes.bits((lanes.load(proposer.kind) & DEFAULT_RIGHT) != 0)
    for first in range(0, proposer.node.size, _BLOCK):
        size = _read_block(proposer, first) if first else lesser(_BLOCK, proposer.node.size)
        for i in range(size):
            cells = lanes.load(proposer.cells + i * WIDTH)
            goes_right[first + i] = lanes.bits(cells > cuts)
            if missing_go_right:
                goes_right[first + i] |= missing_go_right & ~lanes.bits(cells == cells)


@inline
def _finite_range(values: Float64s, size: int, low: float, high: float) -> tuple[float, float]:
    least, most = np.inf, -np.inf
    for i in range(size):
        if abs(values[i]) < np.inf:
            least, most = lesser(least, values[i]), greater(most, values[i])
    return (least, most) if least < most else (low, high)


@inline
def _cut_levels(proposer: _Proposer, lane: int) -> int:
    """Draw subsets of levels that vary until one parts the rows, and mark them by it instead."""
    size, seed, goes_right = proposer.node.size, proposer.seed[lane], proposer.cuts.goes_right
    levels = read_column(proposer.reader, proposer.feature[lane], proposer.node.rows, size)
    n_right = 0
    while n_right in (0, size):
        n_right = 0
        seed = random_bits(seed, 0)
        for i in range(size):
            is_right = int64(in_subset(seed, levels[i] if levels[i] == levels[i] else MISSING_LEVEL))
            goes_right[i] = (goes_right[i] & ~(1 << lane)) | (is_right << lane)
            n_right += is_right
    return CATEGORY
