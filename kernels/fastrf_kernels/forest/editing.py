"""Read and rewrite a fitted forest with NumPy alone. Node numbers here count from the start of the forest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .arrays import (
    CATEGORY,
    DEFAULT_RIGHT,
    LEAF,
    LINEAR,
    MIXED_LEAF,
    MULTIWAY,
    NODE_ARRAYS,
    SCORED,
    ForestArrays,
    n_trees,
    score_sizes,
    starts_of,
    with_score_sizes,
)


class LeafAmounts(NamedTuple):
    """What leaves add to a prediction. Each leaf's outputs are together and in order."""

    node: np.ndarray
    output: np.ndarray
    amount: np.ndarray


def runs(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The ranges that have these starts and sizes, end to end."""
    return np.repeat(starts - starts_of(sizes)[:-1], sizes) + np.arange(sizes.sum())


def tree_of(forest: ForestArrays, nodes: np.ndarray) -> np.ndarray:
    return np.searchsorted(forest.node_start, nodes, "right") - 1


def family_of(kind: np.ndarray) -> np.ndarray:
    """A node's kind without its default side. All leaves are LEAF."""
    return kind & ~np.uint8(DEFAULT_RIGHT)


def has_linear_splits(forest: ForestArrays) -> bool:
    return bool(np.any(family_of(forest.kind) == LINEAR))


def has_entry(kind: np.ndarray) -> np.ndarray:
    return (kind == MIXED_LEAF) | ((kind >= CATEGORY) & (kind != SCORED))


def entries_of(forest: ForestArrays, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each node's values start in the table, and how many they are."""
    entries = forest.table_start[tree_of(forest, nodes)] + forest.threshold[nodes].astype(np.int64)
    return entries + 1, forest.table[entries].astype(np.int64)


def entry_of(forest: ForestArrays, node: int) -> np.ndarray:
    return forest.table[runs(*entries_of(forest, np.array([node])))]


def n_children(forest: ForestArrays, nodes: np.ndarray) -> np.ndarray:
    counts = 2 * (forest.child[nodes] != 0)
    multiway = forest.kind[nodes] == MULTIWAY
    counts[multiway] = entries_of(forest, nodes[multiway])[1]
    return counts


def generations(forest: ForestArrays) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The nodes at each depth from 1 down, with the parent of each."""
    nodes = roots = forest.node_start[:-1]
    while (counts := n_children(forest, nodes)).any():
        parents = np.repeat(nodes, counts)
        nodes = runs(roots + forest.child[nodes], counts)
        roots = np.repeat(roots, counts)
        yield nodes, parents


def n_amounts(forest: ForestArrays, leaves: np.ndarray) -> np.ndarray:
    mixed = forest.kind[leaves] == MIXED_LEAF
    sizes = np.ones(len(leaves), np.int64)
    sizes[mixed] = entries_of(forest, leaves[mixed])[1] // 2
    return sizes


def leaf_amounts(forest: ForestArrays, leaves: np.ndarray | None = None) -> LeafAmounts:
    """For all leaves, or for the given ones in their order."""
    leaves = np.flatnonzero(forest.child == 0) if leaves is None else leaves
    mixed = forest.kind[leaves] == MIXED_LEAF
    sizes = n_amounts(forest, leaves)
    nodes = np.repeat(leaves, sizes)
    from_table = np.repeat(mixed, sizes)
    pairs = forest.table[runs(*entries_of(forest, leaves[mixed]))]
    outputs = forest.feature[nodes]
    amounts = forest.threshold[nodes]
    outputs[from_table] = pairs[::2]
    amounts[from_table] = pairs[1::2]
    return LeafAmounts(nodes, outputs, amounts)


def shares_of_parents(forest: ForestArrays, nodes: np.ndarray, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For one generation: each node's share of its siblings' weight, and where each family starts."""
    first = np.flatnonzero(np.diff(parents, prepend=-1))
    weights = forest.weight[nodes].astype(np.float64)
    return weights / np.repeat(np.add.reduceat(weights, first), np.diff(first, append=len(nodes))), first


def node_values(forest: ForestArrays) -> np.ndarray:
    """Nodes by values. A split's are the weighted mean of its children's."""
    values = np.zeros((len(forest.kind), forest.n_values))
    leaves = leaf_amounts(forest)
    values[leaves.node, leaves.output] = leaves.amount
    for nodes, parents in reversed(list(generations(forest))):
        shares, first = shares_of_parents(forest, nodes, parents)
        values[parents[first]] = np.add.reduceat(values[nodes] * shares[:, None], first)
    return values


def with_leaves(forest: ForestArrays, leaves: LeafAmounts) -> ForestArrays:
    """The forest with the given nodes as leaves, whatever they were before."""
    nodes, first, sizes = np.unique(leaves.node, return_index=True, return_counts=True)
    kind, feature, threshold, child = map(np.copy, (forest.kind, forest.feature, forest.threshold, forest.child))
    kind[nodes] = LEAF
    feature[nodes] = leaves.output[first]
    threshold[nodes] = leaves.amount[first]
    child[nodes] = 0
    mixed, in_mixed = sizes > 1, np.repeat(sizes > 1, sizes)
    starts = starts_of(2 * sizes[mixed] + 1)
    added = np.empty(starts[-1])
    pairs = runs(starts[:-1] + 1, 2 * sizes[mixed])
    added[starts[:-1]] = 2 * sizes[mixed]
    added[pairs[::2]] = leaves.output[in_mixed]
    added[pairs[1::2]] = leaves.amount[in_mixed]
    nodes = nodes[mixed]
    kind[nodes], feature[nodes] = MIXED_LEAF, 0
    threshold[nodes] = len(forest.table) + starts[:-1] - forest.table_start[tree_of(forest, nodes)]
    table = np.concatenate([forest.table, added])
    return tidied(forest._replace(kind=kind, feature=feature, threshold=threshold, child=child, table=table))


def tidied(forest: ForestArrays) -> ForestArrays:
    """The forest without the nodes and table entries that no row can reach."""
    reached = np.zeros(len(forest.kind), bool)
    reached[forest.node_start[:-1]] = True
    for nodes, _ in generations(forest):
        reached[nodes] = True
    kept, new_index = np.flatnonzero(reached), starts_of(reached)
    arrays = {name: getattr(forest, name)[kept] for name in NODE_ARRAYS}
    trees = tree_of(forest, kept)
    node_start = new_index[forest.node_start]
    arrays["child"] = (new_index[forest.node_start[trees] + arrays["child"]] - node_start[trees]).astype(np.int32)
    listed = has_entry(arrays["kind"])
    starts, sizes = entries_of(forest, kept[listed])
    new_starts = starts_of(sizes + 1)
    table_start = new_starts[np.searchsorted(trees[listed], np.arange(n_trees(forest) + 1))]
    arrays["threshold"][listed] = new_starts[:-1] - table_start[trees[listed]]
    table = forest.table[runs(starts - 1, sizes + 1)]
    return forest._replace(**arrays, table=table, node_start=node_start, table_start=table_start)


def without_unused_scores(forest: ForestArrays) -> ForestArrays:
    if not forest.score_start.size:
        return forest
    is_used = np.bincount(forest.feature[forest.kind == SCORED], minlength=forest.n_features) > 0
    return with_score_sizes(forest, score_sizes(forest) * is_used)


def with_all_columns(forest: ForestArrays, kept: np.ndarray, n_features: int) -> ForestArrays:
    """A forest without linear splits that was grown on just the `kept` columns, in order. It is changed in place."""
    splits, sizes = np.flatnonzero(forest.child), np.zeros(n_features, np.int64)
    forest.feature[splits] = kept[forest.feature[splits]]
    sizes[kept] = score_sizes(forest)
    return forest._replace(n_features=n_features, score_start=starts_of(sizes) if sizes.any() else forest.score_start)


def votes(forest: ForestArrays, n_classes: tuple[int, ...]) -> LeafAmounts:
    """Each mixed leaf's most frequent class for each output. Ties go to the first."""
    nodes, outputs, amounts = leaf_amounts(forest, np.flatnonzero(forest.kind == MIXED_LEAF))
    run = nodes * len(n_classes) + np.searchsorted(np.cumsum(n_classes), outputs, "right")
    first = np.flatnonzero(np.diff(run, prepend=-1))
    winners = np.flatnonzero(amounts == np.repeat(np.maximum.reduceat(amounts, first), np.diff(first, append=len(run))))
    winners = winners[np.diff(run[winners], prepend=-1) != 0]
    return LeafAmounts(nodes[winners], outputs[winners], np.ones(len(winners)))


def ancestry(forest: ForestArrays) -> tuple[np.ndarray, np.ndarray]:
    """Each node's parent (-1 at a root) and depth."""
    parent = np.full(len(forest.kind), -1)
    depth = np.zeros(len(forest.kind), np.int32)
    for level, (nodes, parents) in enumerate(generations(forest), 1):
        parent[nodes], depth[nodes] = parents, level
    return parent, depth


def depth_first_places(forest: ForestArrays, first_side: np.ndarray) -> np.ndarray:
    """Number the splits and the roots of all trees, going down each split's `first_side` before the other."""
    by_depth, roots = list(generations(forest)), forest.node_start[:-1]
    n_splits = (forest.child != 0).astype(np.int64)  # in each node's subtree
    for nodes, parents in reversed(by_depth):
        n_splits[parents[::2]] += n_splits[nodes[::2]] + n_splits[nodes[1::2]]
    places = np.zeros(len(n_splits), np.int64)
    places[roots] = starts_of(np.maximum(n_splits[roots], 1))[:-1]
    for nodes, parents in by_depth:
        left, side = nodes[::2], first_side[parents[::2]]
        places[left + side] = places[parents[::2]] + 1
        places[left + 1 - side] = places[left + side] + n_splits[left + side]
    return places
