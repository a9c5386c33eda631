"""Split 16 nodes by the subsets of a few levels. A row's key is its level's bit in such a *set*."""

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Int32s, Int32Vectors, empty_vectors
from ...forest.arrays import CATEGORY, DEFAULT_RIGHT, MISSING_LEVEL
from ...simd import lanes
from ...simd.lanes import Lanes
from ...simd.numbers import count_bits, low_bits, lowest_bit, without_lowest_bit
from ..criteria.criterion import n_scored_channels, sides_of
from ..leaves import claim_table
from ..plan import FEW_LEVELS
from ..state import NO_GAIN, Tree
from ..workspace import Workspace
from .state import ROOM, SmallNodes, amounts_of_row, gains_of_cuts, new_small_nodes, offer

KEYS_MAX = FEW_LEVELS + 1  # one is for missing values
LEFT_SET, RIGHT_SET = 8, 8 + KEYS_MAX  # places in a kind
_WEIGHT, _ROWS, _FIRST_CHANNEL = range(3)  # the lines of sums


class _SubsetSearch(Stage):
    nodes: SmallNodes
    level_bits: Int32Vectors  # each node's first level, its second, and so on; 0 where it has no more
    sums: Int32Vectors  # those levels by lines
    left: Int32Vectors  # by line


def new_subset_search(workspace: Workspace) -> Stage:
    n_lines = _FIRST_CHANNEL + min(workspace.targets.n_values, ROOM)
    return _SubsetSearch(
        run=_search_subsets.given(workspace.criterion.narrowed),
        nodes=workspace.shared(new_small_nodes),
        level_bits=empty_vectors(KEYS_MAX),
        sums=empty_vectors(KEYS_MAX * n_lines),
        left=empty_vectors(n_lines),
    )


@step
def _search_subsets(search: _SubsetSearch) -> None:
    """A Gray code moves one level at a time. The last level of the node that has most always stays on the right."""
    nodes, left, zero = search.nodes, search.left, lanes.splat(np.int32(0))
    n_lines, present = _FIRST_CHANNEL + n_scored_channels(nodes), present_levels(nodes)
    n_moving = _add_up_levels(search, present, n_lines)
    for line in range(n_lines):
        left[line] = zero
    best_gains, best_subset, subset = lanes.splat(np.float32(NO_GAIN)), zero, zero
    for count in range(1, 1 << n_moving):
        level = lowest_bit(count)
        subset ^= search.level_bits[level]
        is_leaving = lanes.splat(np.int32(count)) & (2 << level) != 0
        for line in range(n_lines):
            moved = search.sums[level * n_lines + line]
            left[line] = lanes.where(is_leaving, left[line] - moved, left[line] + moved)
        terms, sides = lanes.splat(np.float32(0)), sides_of(nodes, left[_WEIGHT])
        for channel in range(1, n_scored_channels(nodes)):
            terms += nodes.term(nodes, left[_FIRST_CHANNEL + channel], nodes.totals[channel], sides)
        gains = gains_of_cuts(nodes, left[_WEIGHT], left[_ROWS], left[_FIRST_CHANNEL], terms)
        best_subset = lanes.where(gains > best_gains, subset, best_subset)
        best_gains = lanes.maximum(best_gains, gains)
    key_by_subset(nodes, best_subset, present)
    offer(nodes, best_gains, zero)


@inline
def present_levels(nodes: SmallNodes) -> Lanes:
    present = lanes.splat(np.int32(0))
    for i in range(nodes.n_rows):
        present |= 1 << nodes.keys[i]
    return lanes.where(nodes.is_searched != 0, present, 0)


@inline
def _add_up_levels(search: _SubsetSearch, remaining: Lanes, n_lines: int) -> int:
    """Gives their number, without that last one."""
    nodes, keys, n_levels = search.nodes, search.nodes.keys, 0
    while lanes.bits(remaining & (remaining - 1) != 0):
        bit = search.level_bits[n_levels] = remaining & (0 - remaining)
        remaining ^= bit
        sums = search.sums + n_levels * n_lines
        weight = n_rows = lanes.splat(np.int32(0))
        for i in range(nodes.n_rows):
            is_level = ((1 << keys[i]) == bit) & (nodes.size > i)
            weight, n_rows = (
                lanes.where(is_level, weight + nodes.weights[i], weight),
                lanes.where(is_level, n_rows + 1, n_rows),
            )
        sums[_WEIGHT], sums[_ROWS] = weight, n_rows
        for channel in range(n_lines - _FIRST_CHANNEL):
            amount = lanes.splat(np.int32(0))
            for i in range(nodes.n_rows):
                amount = lanes.where((1 << keys[i]) == bit, amount + amounts_of_row(nodes, channel, i), amount)
            sums[_FIRST_CHANNEL + channel] = amount
        n_levels += 1
    return n_levels


@inline
def key_by_subset(nodes: SmallNodes, left: Lanes, present: Lanes) -> None:
    """Keys become 0 on the left and 1 on the right. The kind carries the sets of both sides, above its own bits."""
    right = present ^ left
    for i in range(nodes.n_rows):
        nodes.keys[i] = (right >> nodes.keys[i]) & 1
    nodes.kind = CATEGORY | (left << LEFT_SET) | (right << RIGHT_SET)


class _Lister(Stage):
    nodes: SmallNodes
    tree: Tree
    first_level: Int32s  # by feature with few levels: where its own start in the next
    level_of_key: Int32s


def new_level_lister(workspace: Workspace) -> Stage:
    """Keys are ranks, or for random cuts the levels' own codes."""
    has_sets = workspace.unscored_levels > 0
    level_of_key = np.tile(np.arange(KEYS_MAX, dtype=np.int32) + MISSING_LEVEL, (has_sets.sum(), 1))
    for row, feature in zip(level_of_key, () if workspace.settings.random_cuts else np.flatnonzero(has_sets).tolist()):
        levels = workspace.inputs.levels_by_rank(feature)
        row[: len(levels)] = levels
    return _Lister(
        run=_list_levels,
        nodes=workspace.shared(new_small_nodes),
        tree=workspace.tree,
        first_level=KEYS_MAX * np.cumsum(has_sets, dtype=np.int32) - KEYS_MAX,
        level_of_key=level_of_key,
    )


@step
def _list_levels(lister: _Lister, split_lanes: int) -> None:
    remaining = split_lanes & lanes.bits(lister.nodes.best_kind >> LEFT_SET != 0)
    while remaining:
        _list_lighter_side(lister, lowest_bit(remaining))
        remaining = without_lowest_bit(remaining)


@inline
def _list_lighter_side(lister: _Lister, lane: int) -> None:
    """Any other level takes the default side, which is the heavier."""
    nodes, tree = lister.nodes, lister.tree
    index = lanes.at(nodes.index, lane)
    is_default_right = 2 * lanes.at(nodes.left_weight, lane) <= lanes.at(nodes.total_weight, lane)
    listed = (lanes.at(nodes.best_kind, lane) >> (LEFT_SET if is_default_right else RIGHT_SET)) & low_bits(KEYS_MAX)
    levels = lister.level_of_key + lister.first_level[tree.feature[index]]
    tree.kind[index], tree.threshold[index] = CATEGORY | (is_default_right * DEFAULT_RIGHT), tree.table_size
    n_listed = count_bits(listed)
    entry = claim_table(tree, n_listed)
    for i in range(n_listed):
        entry[i], listed = levels[lowest_bit(listed)], without_lowest_bit(listed)
