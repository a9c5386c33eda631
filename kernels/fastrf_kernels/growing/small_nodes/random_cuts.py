"""Try one random cut of a feature in each of 16 nodes, by the rules of candidates/random_cuts.py."""

import numpy as np

from ...compile.kernel import Stage, call, inline, run_stage, step
from ...compile.structs import Address, Bytes, Cells, Float64Lanes, Int32s, empty_vectors
from ...data.cells import cell_traits, no_extent, range_and_gaps, widened
from ...data.matrix import Matrix, Stored, gather_column
from ...forest.arrays import DEFAULT_RIGHT, MISSING_LEVEL, NUMERIC, SCORED
from ...forest.thresholds import as_cells, points_between, safe_thresholds
from ...sampling import streams
from ...sampling.random import random_bits, random_lanes
from ...simd import lanes
from ...simd.lanes import WIDTH, Lanes
from ...simd.lookups import look_up
from ...simd.numbers import lowest_bit, without_lowest_bit
from ...simd.pointers import is_set, on_stack, view
from ...simd.transpose import QUAD
from ..candidates.scored import RowScores, is_scored, new_row_scores, scores_by_row
from ..state import DEFAULT_UNSEEN, Node, Tree
from ..workspace import Workspace
from .kept_chunks import KeptChunks, new_kept_chunks, word_of_rows
from .levels import LEFT_SET, key_by_subset, present_levels
from .state import ROOM, SmallNodes, new_small_nodes


class _Cutter(Stage):
    nodes: SmallNodes
    node: Node  # for its seed
    matrix: Matrix
    gather_column: Address
    row_scores: RowScores  # optional
    n_levels: Int32s  # by feature
    search: Stage
    chunks: KeptChunks  # optional; takes the place of `gather_column`
    gathered: Cells
    cells: Cells  # the candidate's, with a vector for each row
    best_cut: Float64Lanes
    best_below: Float64Lanes  # the values on both sides of it
    best_above: Float64Lanes


class _Describer(Stage):
    cutter: _Cutter
    tree: Tree
    plain_midpoints: Bytes  # by feature


def new_cut_stages(workspace: Workspace, search: Stage) -> dict[str, Stage]:
    X, nodes = workspace.inputs.X, workspace.shared(new_small_nodes)
    has_rows_of_words = X.dtype == np.float32 and X.strides[1] == X.itemsize and X.shape[1] >= QUAD
    cutter = _Cutter(
        run=_try_feature.given(cell_traits(X)),
        nodes=nodes,
        node=workspace.node,
        matrix=workspace.inputs.matrix,
        gather_column=gather_column.given(Stored.like(X).in_narrow_cells),
        row_scores=workspace.shared(new_row_scores),
        n_levels=workspace.inputs.levels,
        search=search,
        chunks=new_kept_chunks(nodes, X, X.strides[0], X.shape[1] - QUAD) if has_rows_of_words else None,
        gathered=empty_vectors(ROOM, cell_traits(X).cell),
    )
    describer = _Describer(run=_describe, cutter=cutter, tree=workspace.tree, plain_midpoints=workspace.plain_midpoints)
    return {"try_feature": cutter, "describe": describer}


@step
def _try_feature(cutter: _Cutter) -> None:
    nodes, feature, rows = cutter.nodes, cutter.nodes.feature, view(cutter.nodes.rows, np.int32)
    has_scores = is_scored(cutter.row_scores, feature)
    cutter.cells = cutter.gathered
    if has_scores:
        look_up(scores_by_row(cutter.row_scores, feature), rows, cutter.cells, WIDTH * nodes.n_rows)
    elif is_set(cutter.chunks):
        cutter.cells = view(word_of_rows(cutter.chunks, feature), cutter.cell)
    else:
        call(cutter.gather_column, cutter.matrix, rows, WIDTH * nodes.n_rows, feature, cutter.cells)
    low, high, has_missing = _range_of_cells(cutter)
    is_searched = ((low < high) | ((low == high) & has_missing)) & (nodes.n_wanted > 0)
    if not lanes.bits(is_searched):
        return
    nodes.is_searched = lanes.convert(is_searched, np.int32)
    nodes.n_wanted -= nodes.is_searched
    nodes.low, nodes.high = lanes.splat(np.int32(0)), lanes.splat(np.int32(1))
    seed = random_bits(cutter.node.seed, streams.DETAILS - feature)
    if cutter.n_levels[feature] and not has_scores:
        _key_by_random_subset(cutter, seed)
        run_stage(cutter.search)
        return
    random_side = lanes.where(low == high, DEFAULT_RIGHT, random_lanes(seed, 1) & DEFAULT_RIGHT)
    nodes.kind = lanes.where(has_missing, random_side, DEFAULT_UNSEEN) | NUMERIC
    if has_scores:
        nodes.kind = lanes.splat(np.int32(SCORED))
    _search_cut(cutter, _draw_cut(cutter, seed, low, high))


@inline
def _cells_of_row(cutter: _Cutter, i: int) -> Lanes:
    return lanes.load(cutter.cells + i * WIDTH)


@inline
def _range_of_cells(cutter: _Cutter) -> tuple[Lanes, Lanes, Lanes]:
    """Also gives the mask of the nodes that have a missing one."""
    extent = no_extent(cutter)
    for i in range(cutter.nodes.n_rows):
        extent = widened(extent, _cells_of_row(cutter, i))
    return range_and_gaps(extent)


@inline
def _draw_cut(cutter: _Cutter, seed: int, low: Lanes, high: Lanes) -> Lanes:
    """Where there is only one value, infinity sets the missing ones apart from it."""
    has_one_value = low == high
    if lanes.bits(high - low == np.inf):
        low, high = _finite_range(cutter, low, high)
    fraction = lanes.convert(random_lanes(seed, 0), np.float64) * 2.0**-31
    return lanes.where(has_one_value, np.inf, points_between(low, high, fraction))


@inline
def _finite_range(cutter: _Cutter, low: Lanes, high: Lanes) -> tuple[Lanes, Lanes]:
    least, most = lanes.splat(np.inf), lanes.splat(-np.inf)
    for i in range(cutter.nodes.n_rows):
        values = lanes.convert(_cells_of_row(cutter, i), np.float64)
        finite = values + (values - values)  # NaN for infinity
        least, most = lanes.minimum(least, finite), lanes.maximum(most, finite)
    return lanes.where(least < most, least, low), lanes.where(least < most, most, high)


@inline
def _search_cut(cutter: _Cutter, cut: Lanes) -> None:
    nodes, threshold, key_of_missing = cutter.nodes, as_cells(cutter, cut), cutter.nodes.kind & DEFAULT_RIGHT
    below, above = lanes.splat(cutter.cell(-np.inf)), lanes.splat(cutter.cell(np.inf))
    for i in range(nodes.n_rows):
        cells = _cells_of_row(cutter, i)
        goes_left, goes_right = cells <= threshold, cells > threshold
        below = lanes.maximum(below, lanes.where(goes_left, cells, -np.inf))
        above = lanes.minimum(above, lanes.where(goes_right, cells, np.inf))
        nodes.keys[i] = lanes.where(goes_left, 0, lanes.where(goes_right, 1, key_of_missing))
    gain_before = nodes.best_gain
    run_stage(cutter.search)
    has_won = nodes.best_gain > gain_before
    cutter.best_cut = lanes.where(has_won, cut, cutter.best_cut)
    cutter.best_below = lanes.where(has_won, lanes.convert(below, np.float64), cutter.best_below)
    cutter.best_above = lanes.where(has_won, lanes.convert(above, np.float64), cutter.best_above)


@inline
def _key_by_random_subset(cutter: _Cutter, seed: int) -> None:
    """Subsets are drawn until one parts the rows."""
    nodes = cutter.nodes
    for i in range(nodes.n_rows):
        nodes.keys[i] = (
            lanes.convert(lanes.maximum(lanes.splat(cutter.cell(-1)), _cells_of_row(cutter, i)), np.int32)
            - MISSING_LEVEL
        )
    present, left, n_draws = present_levels(nodes), lanes.splat(np.int32(0)), 0
    is_one_sided = present != 0
    while lanes.bits(is_one_sided):
        left = lanes.where(is_one_sided, random_lanes(seed, n_draws) & present, left)
        is_one_sided &= (left == 0) | (left == present)
        n_draws += 1
    key_by_subset(nodes, left, present)


@step
def _describe(describer: _Describer, split_lanes: int) -> None:
    """A cut is moved to where rounding cannot cross it, but past no row."""
    cutter, nodes = describer.cutter, describer.cutter.nodes
    cuts, safe = on_stack(WIDTH, np.float64), on_stack(WIDTH, np.float64)
    lanes.store(cuts, cutter.best_cut)
    may_move = (cutter.best_cut < np.inf) & (nodes.best_kind != SCORED)
    lanes.store(
        safe,
        lanes.where(may_move, safe_thresholds(cutter.best_cut, cutter.best_below, cutter.best_above), cutter.best_cut),
    )
    remaining = split_lanes & lanes.bits(nodes.best_kind >> LEFT_SET == 0)
    while remaining:
        lane, remaining = lowest_bit(remaining), without_lowest_bit(remaining)
        is_plain = describer.plain_midpoints[lanes.at(nodes.best_feature, lane)]
        describer.tree.threshold[lanes.at(nodes.index, lane)] = cuts[lane] if is_plain else safe[lane]
