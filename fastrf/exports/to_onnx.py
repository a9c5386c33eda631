"""A model as an ONNX graph around one `TreeEnsemble`, in doubles.

That operator lacks two things. A tree's level scores are looked up before it, as one more column for each tree. And
where a leaf adds to several outputs, it gives each tree's leaf as a row of a table, which is summed after it.
Both take room for each row and tree, so they are done for a block of rows at a time.

ONNX Runtime has the operator in doubles from version 1.23.
"""

from typing import Any

import numpy as np
import onnx

from fastrf_kernels import ForestArrays
from fastrf_kernels.forest import (
    CATEGORY,
    DEFAULT_RIGHT,
    MIXED_LEAF,
    SCORED,
    depth_first_places,
    entries_of,
    family_of,
    leaf_amounts,
    n_trees,
    runs,
    score_sizes,
    tree_of,
)

from ..model.model import Model
from ..tables.targets import by_output
from .common import exportable_model
from .onnx_columns import FIRST_CODE, graph_with_inputs
from .onnx_graph import Graph

_AT_MOST, _IS_MEMBER = 0, 6  # the operator's modes
_SPARE_LEAVES = 2  # ONNX Runtime takes a root for a leaf if its leaf and its split have the same index
_BYTES_MAX, _NODE_BYTES = 2 * 10**9, 24  # a protocol buffer's limit, and about what a node takes


def to_onnx(model: Model) -> onnx.ModelProto:
    model = exportable_model(model, "ONNX")
    forest = model.arrays
    if _NODE_BYTES * len(forest.kind) + 8 * forest.n_values * np.sum(forest.kind == MIXED_LEAF) > _BYTES_MAX:
        raise ValueError("an ONNX model may have 2 GB; fit fewer trees, or raise min_samples_leaf")
    graph, X = graph_with_inputs(model.schema)

    def sums_of(rows: str) -> str:
        with_scores, feature = _with_scores(graph, rows, forest)
        return _sums(graph, with_scores, forest._replace(feature=feature))

    has_values_by_tree = forest.score_start.size or _needs_table(forest)
    sums = graph.by_blocks(X, sums_of, forest.n_features, forest.n_values) if has_values_by_tree else sums_of(X)
    means = graph.apply("Div", sums, float(n_trees(forest)))
    if model.classes:
        _add_classes(graph, means, model)
    elif model.n_outputs > 1:
        graph.output("prediction", means, np.float64, [model.n_outputs])
    else:
        graph.output("prediction", graph.apply("Squeeze", means, np.array([1])), np.float64, [])
    return graph.model


def _with_scores(graph: Graph, X: str, forest: ForestArrays) -> tuple[str, np.ndarray]:
    """X with the columns of scores, and each node's column among those."""
    parts, feature, by_tree = [X], forest.feature.copy(), forest.level_scores.reshape(n_trees(forest), -1)
    for column in np.flatnonzero(score_sizes(forest)):
        splits = np.flatnonzero((forest.kind == SCORED) & (forest.feature == column))
        feature[splits] = forest.n_features + (len(parts) - 1) * n_trees(forest) + tree_of(forest, splits)
        places = graph.cast(graph.apply("Gather", X, np.array(column), axis=1), np.int64)
        scores = by_tree[:, forest.score_start[column] : forest.score_start[column + 1]].T
        parts.append(graph.cast(graph.apply("Gather", scores, places), np.float64))
    return graph.apply("Concat", *parts, axis=1), feature


def _needs_table(forest: ForestArrays) -> bool:
    """ONNX Runtime also merges splits on sets whose subtrees have equal amounts, whatever outputs they add to."""
    return forest.n_values > 1 and bool(np.any((forest.kind == MIXED_LEAF) | (family_of(forest.kind) == CATEGORY)))


def _sums(graph: Graph, X: str, forest: ForestArrays) -> str:
    """Rows by values."""
    leaves, roots = np.flatnonzero(forest.child == 0), forest.node_start[:-1]
    listed, splits = np.concatenate([leaves, roots[forest.child[roots] == 0]]), _split_attributes(forest)
    if not _needs_table(forest):
        amounts = _leaf_attributes(forest.feature[listed], forest.threshold[listed])
        return graph.apply("TreeEnsemble", X, n_targets=forest.n_values, **splits, **amounts)
    table, rows = _leaf_table(forest, leaves)
    amounts = _leaf_attributes(tree_of(forest, listed), rows[np.searchsorted(leaves, listed)].astype(np.float64))
    reached = graph.cast(graph.apply("TreeEnsemble", X, n_targets=n_trees(forest), **splits, **amounts), np.int32)
    # A running sum adds the trees in our order, so that ties between classes fall the same way.
    running = graph.apply("CumSum", graph.apply("Gather", table, reached), np.array(1))
    return graph.apply("Gather", running, np.array(n_trees(forest) - 1), axis=1)


def _leaf_attributes(targets: np.ndarray, amounts: np.ndarray) -> dict[str, Any]:
    return {
        "leaf_targetids": [0] * _SPARE_LEAVES + targets.tolist(),
        "leaf_weights": np.pad(amounts, (_SPARE_LEAVES, 0)),
    }


def _leaf_table(forest: ForestArrays, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What leaves add, and each one's row. Pure leaves of a class share one."""
    has_row = (forest.kind[leaves] == MIXED_LEAF) | (forest.threshold[leaves] != 1)
    rows = np.where(has_row, forest.n_values + np.cumsum(has_row) - 1, forest.feature[leaves])
    table, amounts = np.zeros((forest.n_values + has_row.sum(), forest.n_values)), leaf_amounts(forest)
    table[rows[np.searchsorted(leaves, amounts.node)], amounts.output] = amounts.amount
    return table, rows


def _split_attributes(forest: ForestArrays) -> dict[str, Any]:
    """A tree that is one leaf needs a split too. Its second leaf is a copy, which comes after all of the others."""
    is_leaf, roots = forest.child == 0, forest.node_start[:-1]
    on_levels = family_of(forest.kind) == CATEGORY
    default_right = forest.kind & DEFAULT_RIGHT
    true_side = np.where(on_levels, 1 - default_right, 0)  # listed levels leave the default side
    places = depth_first_places(forest, true_side)  # onnx's own evaluator reads sets of levels in this order
    nodes = np.union1d(np.flatnonzero(~is_leaf), roots)
    nodes = nodes[np.argsort(places[nodes])]
    index = np.where(is_leaf, np.cumsum(is_leaf) - 1 + _SPARE_LEAVES, places)
    on_levels, default_right, true_side = on_levels[nodes], default_right[nodes], true_side[nodes]
    first_child = roots[tree_of(forest, nodes)] + forest.child[nodes]
    attributes: dict[str, Any] = {
        "tree_roots": places[roots].tolist(),
        "nodes_featureids": np.where(is_leaf[nodes], 0, forest.feature[nodes]).tolist(),
        "nodes_modes": np.where(on_levels, _IS_MEMBER, _AT_MOST).astype(np.uint8),
        "nodes_splits": np.where(on_levels, 0, forest.threshold[nodes]),
        "nodes_missing_value_tracks_true": np.where(on_levels, 0, 1 - default_right).tolist(),
    }
    for name, side in ("true", true_side), ("false", 1 - true_side):
        child = first_child + side * ~is_leaf[nodes]
        copies = _SPARE_LEAVES + is_leaf.sum() + np.cumsum(is_leaf[nodes]) - 1
        attributes[f"nodes_{name}nodeids"] = np.where(is_leaf[nodes] & (name == "false"), copies, index[child]).tolist()
        attributes[f"nodes_{name}leafs"] = is_leaf[child].astype(int).tolist()
    if on_levels.any():
        starts, sizes = entries_of(forest, nodes[on_levels])
        attributes["membership_values"] = np.insert(
            forest.table[runs(starts, sizes)] + FIRST_CODE, np.cumsum(sizes), np.nan
        )
    return attributes


def _add_classes(graph: Graph, means: str, model: Model) -> None:
    positions = by_output(model.classes, np.arange(model.arrays.n_values))
    shares = [graph.apply("Gather", means, each, axis=1) for each in positions]
    known = np.concatenate(model.classes) if model.n_outputs > 1 else model.classes[0]
    known = known if known.dtype.kind in "biuf" else np.array([str(label) for label in known], object)
    winners = [
        graph.apply("Add", graph.apply("ArgMax", part, axis=1), each[0]) for part, each in zip(shares, positions)
    ]
    chosen = (
        graph.apply("Concat", *winners, axis=1)
        if model.n_outputs > 1
        else graph.apply("Squeeze", *winners, np.array([1]))
    )
    graph.output("label", graph.apply("Gather", known, chosen), known.dtype, [model.n_outputs] * (model.n_outputs > 1))
    for output, (part, count) in enumerate(zip(shares, model.n_classes)):
        graph.output(f"probabilities_{output}" if model.n_outputs > 1 else "probabilities", part, np.float64, [count])
