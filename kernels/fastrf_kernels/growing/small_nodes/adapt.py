"""Search a feature of 16 nodes that has missing values or levels, as candidates/adapt.py does for one."""

import numpy as np

from ...compile.kernel import Stage, inline, run_stage, step
from ...compile.structs import Bytes, Int32s
from ...forest.arrays import DEFAULT_RIGHT, SCORED
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.lookups import look_up
from ...simd.numbers import lowest_bit, without_lowest_bit
from ...simd.pointers import view
from ..candidates.missing import MISSING_LEFT
from ..candidates.scored import RowScores, is_scored, new_row_scores, scores_by_row
from ..state import Tree
from ..workspace import Workspace
from .levels import new_subset_search
from .state import SmallNodes, new_small_nodes


class _Adapter(Stage):
    nodes: SmallNodes
    n_levels: Int32s  # by feature, like the next
    has_missing: Bytes
    row_scores: RowScores  # optional, like the next
    search_subsets: Stage
    search: Stage


def new_adapter(workspace: Workspace, search: Stage) -> Stage:
    return _Adapter(
        run=_adapt,
        nodes=workspace.shared(new_small_nodes),
        n_levels=workspace.inputs.levels,
        has_missing=workspace.inputs.ranks.has_missing,
        row_scores=workspace.shared(new_row_scores),
        search_subsets=new_subset_search(workspace) if workspace.unscored_levels.any() else None,
        search=search,
    )


@step
def _adapt(adapter: _Adapter) -> None:
    nodes = adapter.nodes
    if is_scored(adapter.row_scores, nodes.feature):
        _key_by_scores(adapter)
    elif adapter.n_levels[nodes.feature]:
        run_stage(adapter.search_subsets)
        return
    elif adapter.has_missing[nodes.feature] and lanes.bits((nodes.low == 0) & (nodes.is_searched != 0)):
        _search_with_missing_last(adapter)
    run_stage(adapter.search)


@inline
def _key_by_scores(adapter: _Adapter) -> None:
    """A node whose scores are all equal wants another feature instead."""
    nodes, keys = adapter.nodes, adapter.nodes.keys
    scores = scores_by_row(adapter.row_scores, nodes.feature)
    look_up(scores, view(nodes.rows, np.int32), view(keys, np.int32), WIDTH * nodes.n_rows)
    low = high = keys[0]
    for i in range(1, nodes.n_rows):
        low, high = lanes.minimum(low, keys[i]), lanes.maximum(high, keys[i])
    nodes.low, nodes.high, nodes.kind = low, high, lanes.splat(np.int32(SCORED))
    nodes.n_wanted += lanes.where(low == high, nodes.is_searched, 0)


@inline
def _search_with_missing_last(adapter: _Adapter) -> None:
    """Then put them first, for a second search of the nodes that have any. NaN alone ties, and so stays last."""
    nodes, keys = adapter.nodes, adapter.nodes.keys
    has_missing, low, high = nodes.low == 0, nodes.high, nodes.high
    for i in range(nodes.n_rows):
        keys[i] = lanes.where(keys[i] == 0, high + 1, keys[i])
        low = lanes.minimum(low, keys[i])
    nodes.low, nodes.high = low, lanes.where(has_missing, high + 1, high)
    nodes.kind = lanes.where(has_missing, MISSING_LEFT | DEFAULT_RIGHT, nodes.kind)
    run_stage(adapter.search)
    for i in range(nodes.n_rows):
        keys[i] = lanes.where(keys[i] > high, low - 1, keys[i])
    nodes.low, nodes.high, nodes.kind = low - 1, high, lanes.splat(np.int32(MISSING_LEFT))
    nodes.is_searched = lanes.where(has_missing, nodes.is_searched, 0)


class _Describer(Stage):
    nodes: SmallNodes
    tree: Tree


def new_score_describer(workspace: Workspace) -> Stage:
    return _Describer(run=_describe_scores, nodes=workspace.shared(new_small_nodes), tree=workspace.tree)


@step
def _describe_scores(describer: _Describer, split_lanes: int) -> None:
    nodes = describer.nodes
    remaining = split_lanes & lanes.bits(nodes.best_kind == SCORED)
    while remaining:
        lane, remaining = lowest_bit(remaining), without_lowest_bit(remaining)
        middle = (lanes.at(nodes.best_key, lane) + lanes.at(nodes.key_above, lane)) / 2
        describer.tree.threshold[lanes.at(nodes.index, lane)] = middle
