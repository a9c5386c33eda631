"""Record the splits that are not between two values of a column: a cut's own value, a score, or a subset of levels."""

import numpy as np

from ..compile.kernel import Stage, inline, step
from ..compile.structs import Bytes, Int32s
from ..data.sorting import EVEN_KEYS, Sorter, new_sorter, sort
from ..forest.arrays import CATEGORY, DEFAULT_RIGHT, MISSING_LEVEL, SCORED
from ..forest.thresholds import safe_for_float32
from ..simd import lanes
from ..simd.compress import store_chosen
from ..simd.numbers import int64
from ..simd.pointers import is_set
from .candidates.cells import Reader, new_reader, read_column
from .leaves import claim_table
from .partition import nearest_keys
from .splitting.greatest_gain import left_weight
from .state import BETWEEN_ROWS, Best, Node, Tree
from .workspace import Workspace


class _Describer(Stage):
    node: Node
    best: Best
    tree: Tree
    has_random_cuts: int
    plain_midpoints: Bytes  # by feature
    reader: Reader  # for dense X with random cuts or levels
    rows: Int32s  # of the lighter side. This and the rest are for levels
    is_listed: Bytes  # by level, from missing; 0 between uses
    sorter: Sorter


def new_describer(workspace: Workspace) -> Stage:
    describer = _Describer(run=_describe, node=workspace.node, best=workspace.best, tree=workspace.tree)
    describer.has_random_cuts = workspace.settings.random_cuts
    if (describer.has_random_cuts and not workspace.inputs.sparse) or workspace.inputs.has_levels:
        describer.set(reader=new_reader(workspace), plain_midpoints=workspace.plain_midpoints)
    if workspace.inputs.has_levels:
        n_levels = int(workspace.inputs.levels.max()) + 1
        describer.rows = np.empty(workspace.room, np.int32)
        describer.set(is_listed=np.zeros(n_levels, np.uint8), sorter=new_sorter(n_levels))
    return describer


@step
def _describe(describer: _Describer) -> None:
    node, best = describer.node, describer.best
    if best.kind == CATEGORY:
        _list_lighter_side(describer)
    elif best.kind == SCORED and not describer.has_random_cuts:
        key_below, key_above = nearest_keys(best, node.size)
        describer.tree.threshold[node.index] = (key_below + key_above) / 2
    elif not best.kind & BETWEEN_ROWS:
        may_move = is_set(describer.reader) and best.kind != SCORED and not describer.plain_midpoints[best.feature]
        describer.tree.threshold[node.index] = _safe_cut(describer) if may_move else best.cut


@inline
def _safe_cut(describer: _Describer) -> float:
    """The random cut, moved to where rounding cannot cross it, but past no row."""
    node, cut = describer.node, describer.best.cut
    values = read_column(describer.reader, describer.best.feature, node.rows, node.size)
    below, above = lanes.splat(-np.inf), lanes.splat(np.inf)
    for i in range(0, node.size, lanes.WIDTH):
        chunk = lanes.where(lanes.first(node.size - i), lanes.load(values + i), np.nan)
        below = lanes.maximum(below, lanes.where(chunk <= cut, chunk, -np.inf))
        above = lanes.minimum(above, lanes.where(chunk > cut, chunk, np.inf))
    return safe_for_float32(cut, lanes.largest(below), lanes.smallest(above)) if cut < np.inf else cut


@inline
def _list_lighter_side(describer: _Describer) -> None:
    """Any other level takes the default side, which is the heavier."""
    node = describer.node
    best = describer.best
    tree = describer.tree
    sorter = describer.sorter
    is_default_right = 2 * left_weight(node, best) <= node.total_weight
    n_rows = 0
    for i in range(0, node.size, lanes.WIDTH):
        goes_left = lanes.load(best.keys + i) <= best.key
        is_lighter = (goes_left if is_default_right else ~goes_left) & lanes.first(node.size - i)
        n_rows += store_chosen(describer.rows + n_rows, lanes.load(node.rows + i), is_lighter)
    levels = read_column(describer.reader, best.feature, describer.rows, n_rows)
    is_listed, n_listed = describer.is_listed + -MISSING_LEVEL, 0
    for i in range(n_rows):
        level = int64(levels[i]) if levels[i] == levels[i] else MISSING_LEVEL
        if not is_listed[level]:
            is_listed[level] = 1
            sorter.keys[n_listed] = level
            n_listed += 1
    sort(sorter, n_listed, EVEN_KEYS)
    tree.kind[node.index] = CATEGORY | (is_default_right * DEFAULT_RIGHT)
    tree.threshold[node.index] = tree.table_size
    entry = claim_table(tree, n_listed)
    for i in range(n_listed):
        entry[i] = sorter.keys[i]
        is_listed[sorter.keys[i]] = 0
