"""Check a forest from outside before any kernel sees it: kernels have no bounds checks."""

import numpy as np

from ..requirements import FEATURES_MAX, VALUES_MAX, are_below, require, require_whole
from ..sampling.bags import FOLDS
from .arrays import (
    CATEGORY,
    LEAF,
    LINEAR,
    LINEAR_TERM,
    MIXED_LEAF,
    MULTIWAY,
    NODE_ARRAYS,
    OTHER_LEVEL,
    SCORED,
    ForestArrays,
    n_trees,
)
from .editing import entries_of, family_of, has_entry, n_children, runs, tree_of

_DTYPES = {
    **NODE_ARRAYS,
    "table": np.float64,
    "node_start": np.int64,
    "table_start": np.int64,
    "score_start": np.int64,
    "level_scores": np.uint16,
    "fold_scores": np.uint16,
}


def validate(forest: ForestArrays) -> None:
    """Raise ValueError unless every row ends at a leaf, and every index is in range."""
    _check_shapes(forest)
    kind, is_leaf = forest.kind, forest.kind <= MIXED_LEAF
    require(
        np.all((kind <= MULTIWAY) | (kind == SCORED)) and np.array_equal(is_leaf, forest.child == 0), "a node's kind"
    )
    require(are_below(forest.feature, np.where(kind == LEAF, forest.n_values, forest.n_features)), "a feature index")
    require(np.all((forest.weight > 0) & (forest.weight < np.inf)), "a node's weight")
    _check_table(forest, np.flatnonzero(has_entry(kind)))
    _check_scores(forest)
    splits = np.flatnonzero(~is_leaf)
    n_splits = np.diff(np.searchsorted(splits, forest.node_start))
    first = np.repeat(forest.node_start[:-1], n_splits) + forest.child[splits]
    counts = n_children(forest, splits)
    inside = (first > splits) & (first + counts <= np.repeat(forest.node_start[1:], n_splits)) & (counts > 0)
    require(inside.all() and counts.sum() == len(kind) - len(n_splits), "a child index")
    has_parent = np.zeros(len(kind), bool)
    has_parent[runs(first, counts)] = True
    require(has_parent.sum() == counts.sum(), "a child index")


def _check_shapes(forest: ForestArrays) -> None:
    for name, dtype in _DTYPES.items():
        array = getattr(forest, name)
        require(isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == 1, f"the type of `{name}`")
    nodes, table = forest.node_start, forest.table_start
    require(
        len(nodes) == len(table) > 1 and nodes[0] == table[0] == 0 and table[-1] == len(forest.table), "a tree's start"
    )
    require(np.all(nodes[1:] > nodes[:-1]) and np.all(table[1:] >= table[:-1]), "a tree's start")
    require(all(len(getattr(forest, name)) == nodes[-1] for name in NODE_ARRAYS), "the number of nodes")
    require_whole(forest.n_features, 1, FEATURES_MAX, "the number of features")
    require_whole(forest.n_values, 1, VALUES_MAX, "the number of values")


def _check_table(forest: ForestArrays, nodes: np.ndarray) -> None:
    trees = tree_of(forest, nodes)
    positions = forest.threshold[nodes]
    kind = forest.kind[nodes]
    room = np.diff(forest.table_start)[trees]
    require(are_below(positions, room), "a table position")
    require(
        are_below(forest.table[forest.table_start[trees] + positions.astype(np.int64)], room - positions),
        "a table entry",
    )
    starts, sizes = entries_of(forest, nodes)
    require(sizes.sum() <= len(forest.table), "a table entry")
    mixed, linear = kind == MIXED_LEAF, family_of(kind) == LINEAR
    require(
        np.all((sizes[mixed] % 2 == 0) & (sizes[mixed] > 0)) and np.all(sizes[linear] % LINEAR_TERM == 1),
        "a table entry",
    )
    require(are_below(forest.table[runs(starts[mixed], sizes[mixed])[::2]], forest.n_values), "a leaf's output")
    columns = runs(starts[linear] + 1, sizes[linear] - 1)[::LINEAR_TERM]
    require(are_below(forest.table[columns], forest.n_features), "a feature index")
    listing = (kind >= CATEGORY) & ~linear
    require(are_below(forest.table[runs(starts[listing], sizes[listing])] - OTHER_LEVEL, 2**31), "a level")


def _check_scores(forest: ForestArrays) -> None:
    starts = forest.score_start
    scored = forest.feature[forest.kind == SCORED]
    if starts.size or scored.size:
        require(len(starts) == forest.n_features + 1 and starts[0] == 0, "a run of scores")
        require(np.all(starts[1:] >= starts[:-1]) and np.all(np.diff(starts)[scored] > -OTHER_LEVEL), "a run of scores")
    size = n_trees(forest) * (int(starts[-1]) if starts.size else 0)
    require((len(forest.level_scores), len(forest.fold_scores)) == (size, FOLDS * size), "the number of scores")
