"""Check a forest from outside before any kernel sees it: kernels have no bounds checks."""

import numpy as np

from .bags import Sampling
from .editing import entries_of, family_of, has_entry, n_children, runs, tree_of
from .model import CATEGORY, LEAF, LINEAR, LINEAR_TERM, MIXED_LEAF, MULTIWAY, NODE_ARRAYS, OTHER_LEVEL, ForestArrays

_DTYPES = {**NODE_ARRAYS, "table": np.float64, "node_start": np.int64, "table_start": np.int64}


def validate(forest: ForestArrays) -> None:
    """Raise ValueError unless every row ends at a leaf, and every index is in range."""
    _check_shapes(forest)
    kind, is_leaf = forest.kind, forest.kind <= MIXED_LEAF
    _require(kind.max() <= MULTIWAY and np.array_equal(is_leaf, forest.child == 0), "a node's kind")
    _require(_within(forest.feature, np.where(kind == LEAF, forest.n_values, forest.n_features)), "a feature index")
    _require(np.all((forest.weight > 0) & (forest.weight < np.inf)), "a node's weight")
    _check_table(forest, np.flatnonzero(has_entry(kind)))
    splits = np.flatnonzero(~is_leaf)
    n_splits = np.diff(np.searchsorted(splits, forest.node_start))
    first, counts = np.repeat(forest.node_start[:-1], n_splits) + forest.child[splits], n_children(forest, splits)
    inside = (first > splits) & (first + counts <= np.repeat(forest.node_start[1:], n_splits)) & (counts > 0)
    _require(inside.all() and counts.sum() == len(kind) - len(n_splits), "a child index")
    has_parent = np.zeros(len(kind), bool)
    has_parent[runs(first, counts)] = True
    _require(has_parent.sum() == counts.sum(), "a child index")


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"the model is damaged: {what} is out of range")


def _within(values: np.ndarray, stop: np.ndarray | int) -> bool:
    return bool(np.all((values >= 0) & (values < stop)))


def _check_shapes(forest: ForestArrays) -> None:
    for name, dtype in _DTYPES.items():
        array = getattr(forest, name)
        _require(isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == 1, f"the type of `{name}`")
    nodes, table = forest.node_start, forest.table_start
    _require(
        len(nodes) == len(table) > 1 and nodes[0] == table[0] == 0 and table[-1] == len(forest.table), "a tree's start"
    )
    _require(np.all(nodes[1:] > nodes[:-1]) and np.all(table[1:] >= table[:-1]), "a tree's start")
    _require(all(len(getattr(forest, name)) == nodes[-1] for name in NODE_ARRAYS), "the number of nodes")
    _require(0 < forest.n_features < 2**31 and 0 < forest.n_values < 2**31, "the number of features or values")


def _check_table(forest: ForestArrays, nodes: np.ndarray) -> None:
    trees, positions, kind = tree_of(forest, nodes), forest.threshold[nodes], forest.kind[nodes]
    room = np.diff(forest.table_start)[trees]
    _require(_within(positions, room), "a table position")
    _require(
        _within(forest.table[forest.table_start[trees] + positions.astype(np.int64)], room - positions), "a table entry"
    )
    starts, sizes = entries_of(forest, nodes)
    mixed, linear = kind == MIXED_LEAF, family_of(kind) == LINEAR
    _require(
        np.all((sizes[mixed] % 2 == 0) & (sizes[mixed] > 0)) and np.all(sizes[linear] % LINEAR_TERM == 1),
        "a table entry",
    )
    _require(_within(forest.table[runs(starts[mixed], sizes[mixed])[::2]], forest.n_values), "a leaf's output")
    columns = runs(starts[linear] + 1, sizes[linear] - 1)[::LINEAR_TERM]
    _require(_within(forest.table[columns], forest.n_features), "a feature index")
    listing = (kind >= CATEGORY) & ~linear
    _require(_within(forest.table[runs(starts[listing], sizes[listing])] - OTHER_LEVEL, 2**31), "a level")


def validate_sampling(sampling: Sampling, weight: np.ndarray | None) -> None:
    n_rows, members, stops, draws = sampling
    _require((members.dtype, stops.dtype, draws.dtype) == (np.int32, np.int64, np.int64), "the type of a bag's array")
    _require(
        members.ndim == stops.ndim == draws.ndim == 1 and len(stops) and len(draws) in (0, len(stops)), "a stratum"
    )
    _require(np.all(np.diff(stops, prepend=0) > 0) and stops[-1] == (len(members) or n_rows), "a stratum")
    _require(_within(members, n_rows) and _within(draws, 2**31), "a bag's row")
    _require(weight is None or weight.shape == (n_rows,), "the number of weights")
