"""Grow one of Quinlan's trees, and turn its linked nodes into the flat arrays that every model has."""

import numpy as np

from ..forest.arrays import DEFAULT_RIGHT, LEAF, MULTIWAY, NODE_ARRAYS, NUMERIC, OTHER_LEVEL, ForestArrays
from ..forest.editing import LeafAmounts, with_leaves
from ..growing.plan import Inputs, Response, units_of
from .quinlan import Node, Quinlan, Rows

_EMPTY_WEIGHT = 1e-30


def grow_multiway_tree(
    inputs: Inputs, response: Response, max_depth: int | None, least: float | None, confidence: float | None
) -> ForestArrays:
    """ID3, or C4.5 if `least` is given: the weight that two branches must each hold. A `confidence` prunes it."""
    weight = np.ones(len(response.y)) if response.weight is None else response.weight
    rows = Rows(np.flatnonzero(weight), weight[weight > 0])
    grower = Quinlan(inputs, response.y[:, 0], response.n_classes[0], rows, least)
    root = grower.grow(max_depth or np.inf)
    if confidence:
        grower.prune(root, confidence)
    n_present = np.zeros(len(inputs.levels), np.int64)
    for feature in np.flatnonzero(inputs.levels):
        n_present[feature] = np.sum(np.unique(inputs.X[rows.ids, feature]) >= 0)
    return _flattened(root, n_present, units_of(response).weight)


def _flattened(root: Node, n_levels: np.ndarray, weight_unit: float) -> ForestArrays:
    """`n_levels` counts the levels that the training rows have in each column."""
    table: list[float] = []
    nodes, records = [root], []
    for node in nodes:
        kind, threshold, children = _split_of(node, n_levels[node.feature], table)
        first, weight = len(nodes) if children else 0, node.totals.sum()
        shares = node.totals[node.totals > 0] / weight
        stored_weight = max(weight / weight_unit, _EMPTY_WEIGHT)
        records.append((kind, node.feature, threshold, first, node.n_rows, stored_weight, shares @ np.log2(1 / shares)))
        nodes += children
    arrays = {name: np.array(column, dtype) for (name, dtype), column in zip(NODE_ARRAYS.items(), zip(*records))}
    arrays.update(table=np.array(table, np.float64), node_start=np.array([0, len(nodes)]))
    tree = ForestArrays(
        **arrays, table_start=np.array([0, len(table)]), n_features=len(n_levels), n_values=len(root.totals)
    )
    totals = np.array([node.totals for node in nodes])
    leaves, classes = np.nonzero((tree.child == 0)[:, None] & (totals > 0))
    return with_leaves(tree, LeafAmounts(leaves, classes, totals[leaves, classes] / totals.sum(axis=1)[leaves]))


def _split_of(node: Node, n_levels: int, table: list[float]) -> tuple[int, float, list[Node]]:
    """Where some level has no rows at a split, one empty child takes them all and predicts as its parent would."""
    if not node.children:
        return LEAF, 0.0, []
    if node.levels is None:
        left, right = (child.totals.sum() for child in node.children)
        return NUMERIC | (DEFAULT_RIGHT * (right >= left)), node.threshold, node.children
    position = len(table)
    levels = node.levels.tolist()
    children = node.children
    if np.sum(node.levels >= 0) < n_levels:
        levels = [OTHER_LEVEL, *levels]
        children = [Node(0, node.totals * _EMPTY_WEIGHT), *children]
    table += [len(levels), *levels]
    return MULTIWAY, position, children
