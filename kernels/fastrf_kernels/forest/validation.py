"""Check a forest from outside before any kernel sees it: kernels have no bounds checks."""

import numpy as np

from ..growing.plan import FEATURES_MAX, ROWS_MAX, VALUES_MAX
from ..proximity.donors import Donors
from ..sampling.bags import TICKETS_MAX, Sampling
from .arrays import (
    CATEGORY,
    FOLDS,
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
    require(_within(forest.feature, np.where(kind == LEAF, forest.n_values, forest.n_features)), "a feature index")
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


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"the model is damaged: {what} is out of range")


def require_array(array: object, dtype: type, shape: tuple[int, ...], what: str) -> None:
    require(
        isinstance(array, np.ndarray) and array.dtype == dtype and array.shape == shape, f"the type or size of {what}"
    )


def require_whole(number: object, least: int, most: int, what: str) -> None:
    require(isinstance(number, int | np.integer) and least <= number <= most, what)


def _within(values: np.ndarray, stop: np.ndarray | float) -> bool:
    return bool(np.all((values >= 0) & (values < stop)))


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
    require(_within(positions, room), "a table position")
    require(
        _within(forest.table[forest.table_start[trees] + positions.astype(np.int64)], room - positions), "a table entry"
    )
    starts, sizes = entries_of(forest, nodes)
    require(sizes.sum() <= len(forest.table), "a table entry")
    mixed, linear = kind == MIXED_LEAF, family_of(kind) == LINEAR
    require(
        np.all((sizes[mixed] % 2 == 0) & (sizes[mixed] > 0)) and np.all(sizes[linear] % LINEAR_TERM == 1),
        "a table entry",
    )
    require(_within(forest.table[runs(starts[mixed], sizes[mixed])[::2]], forest.n_values), "a leaf's output")
    columns = runs(starts[linear] + 1, sizes[linear] - 1)[::LINEAR_TERM]
    require(_within(forest.table[columns], forest.n_features), "a feature index")
    listing = (kind >= CATEGORY) & ~linear
    require(_within(forest.table[runs(starts[listing], sizes[listing])] - OTHER_LEVEL, 2**31), "a level")


def _check_scores(forest: ForestArrays) -> None:
    starts = forest.score_start
    scored = forest.feature[forest.kind == SCORED]
    if starts.size or scored.size:
        require(len(starts) == forest.n_features + 1 and starts[0] == 0, "a run of scores")
        require(np.all(starts[1:] >= starts[:-1]) and np.all(np.diff(starts)[scored] > -OTHER_LEVEL), "a run of scores")
    size = n_trees(forest) * (int(starts[-1]) if starts.size else 0)
    require((len(forest.level_scores), len(forest.fold_scores)) == (size, FOLDS * size), "the number of scores")


def validate_sampling(sampling: Sampling, weight: np.ndarray | None) -> None:
    require_whole(sampling.n_rows, 1, 2 * ROWS_MAX, "the number of rows")
    require_array(sampling.groups, np.int32, (sampling.n_rows if len(sampling.groups) else 0,), "the groups")
    n_rows, members, stops, draws, tickets, takes_turns, replace, _, _ = sampling.of_groups
    require(1 <= n_rows <= sampling.n_rows and _within(sampling.groups.astype(np.int64) + 1, n_rows + 1), "a group")
    require((members.dtype, stops.dtype, draws.dtype) == (np.int32, np.int64, np.int64), "the type of a bag's array")
    require(members.ndim == stops.ndim == draws.ndim == 1 and len(stops) and len(draws) in (0, len(stops)), "a stratum")
    require(np.all(np.diff(stops, prepend=0) > 0) and stops[-1] == (len(members) or n_rows), "a stratum")
    require(_within(members, n_rows) and _within(draws, 2**31) and draws.sum() < 2**31 + len(draws), "a bag's row")
    require_array(tickets, np.int64, (int(stops[-1]) if len(tickets) else 0,), "the tickets")
    require(_within(tickets - 1, TICKETS_MAX) and (draws.size or not tickets.size), "a row's tickets")
    require(type(takes_turns) is type(replace) is bool, "the way of drawing")
    require(replace or (draws.size and np.all(draws <= np.diff(stops, prepend=0))), "the size of a bag")
    if within := sampling.within_groups:
        validate_sampling(within, None)
        is_plain = within.replace and within.tickets.size and not within.groups.size
        require(is_plain and sampling.groups.size and within.n_rows == sampling.n_rows, "the draw within groups")
    if weight is not None:
        require_array(weight, np.float64, (sampling.n_rows,), "the weights")
        require(_within(weight, np.inf) and weight.any(), "a weight")


def validate_donors(donors: Donors, forest: ForestArrays, n_rows: int) -> None:
    require_array(donors.start, np.int64, (len(forest.kind) + 1,), "the donors")
    require(donors.start[0] == 0 and np.all(donors.start[1:] >= donors.start[:-1]), "a leaf's first donor")
    for array in donors.rows, donors.copies:
        require_array(array, np.int32, (int(donors.start[-1]),), "the donors")
    require(_within(donors.rows, n_rows) and np.all(donors.copies > 0), "a donor")
    require_whole(donors.most, 1, 2**31, "the number of donors")
