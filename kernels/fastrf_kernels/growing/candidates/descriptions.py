"""Record the splits that are not between two values of a column: a cut's own value, or a subset of levels."""

from ...compile.kernel import call, inline, step
from ...data.sorting import sort
from ...forest.arrays import CATEGORY, DEFAULT_RIGHT, MISSING_LEVEL, SCORED
from ...simd import lanes
from ...simd.compress import store_chosen
from ...simd.pointers import int64
from ..criteria.scalar import left_weight
from ..state import BETWEEN_ROWS, Grower
from ..tree import claim_table
from .level_scores import threshold_between_keys


@step
def describe_split(grower: Grower) -> None:
    if grower.best.kind & CATEGORY:
        _list_lighter_side(grower)
    elif grower.best.kind == SCORED and grower.recipe.key_by_scores:  # random cuts have a value of their own
        grower.tree.threshold[grower.node.index] = threshold_between_keys(grower)
    elif not grower.best.kind & BETWEEN_ROWS:
        grower.tree.threshold[grower.node.index] = grower.best.cut


@inline
def _list_lighter_side(grower: Grower) -> None:
    node, tree, best, rows, n_rows = grower.node, grower.tree, grower.best, grower.scratch.spare, 0
    default_right = 2 * left_weight(grower) <= node.total_weight
    for i in range(0, node.size, lanes.WIDTH):
        goes_left = lanes.load(best.keys + i) <= best.key
        chosen = (goes_left if default_right else ~goes_left) & (lanes.positions() < node.size - i)
        n_rows += store_chosen(rows + n_rows, lanes.load(node.rows + i), chosen)
    sorter, column = grower.scratch.sorter, grower.values.column
    listed, n_listed = grower.levels.both + -MISSING_LEVEL, 0
    call(grower.values.gather, grower.matrix, rows, n_rows, best.feature, column)
    for i in range(n_rows):
        level = int64(column[i]) if column[i] == column[i] else MISSING_LEVEL
        if not listed[level]:
            sorter.keys[n_listed], listed[level], n_listed = level, 1, n_listed + 1
    sort(sorter, n_listed, 2)
    tree.kind[node.index], tree.threshold[node.index] = CATEGORY | default_right * DEFAULT_RIGHT, grower.table_size
    entry = claim_table(grower, n_listed)
    for i in range(n_listed):
        entry[i], listed[sorter.keys[i]] = sorter.keys[i], 0
