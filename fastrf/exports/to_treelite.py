"""A model for treelite, through version 4 of its serialisation format. Its builder would take a call for each node."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import treelite

from fastrf_kernels.forest.arrays import CATEGORY, DEFAULT_RIGHT, MISSING_LEVEL, OTHER_LEVEL, SCORED, ForestArrays
from fastrf_kernels.forest.editing import entries_of, family_of, generations, runs

from ..estimators.base import TreeModel
from ..model import Model
from ..trees.view import TreeView
from .common import exportable_model

_FLOAT64, _AT_MOST = 3, 3  # treelite's codes for the type and for the comparison
_REGRESSOR, _CLASSIFIER = 1, 2
_LEAF, _NUMERICAL, _CATEGORICAL = range(3)
_BYTES_MAX = 4 * 10**8  # of the lists of levels; handing them over takes seven times as much


def to_treelite(estimator: TreeModel) -> treelite.Model:
    model = exportable_model(estimator, "treelite")
    parts, n_trees, n_listed = list(_header(model)), len(model.seeds), 0
    for index in range(n_trees):
        tree = model.tree(index)
        scored = _scored_runs(tree.arrays)
        n_listed += int(scored.sizes.sum())
        if (size := 4 * n_listed * n_trees / (index + 1)) > _BYTES_MAX:
            raise ValueError(
                "treelite has no level scores, and listing the levels of each split instead takes about "
                f"{size / 1e9:,.1f} GB, over the limit of 0.4. Use to_onnx(), or raise min_samples_leaf."
            )
        parts += _tree(tree, scored)
    return treelite.Model.deserialize_bytes(b"".join(parts))


def _array(values: Any, dtype: Any) -> bytes:
    values = np.asarray(values, dtype)
    return struct.pack("<Q", values.size) + values.tobytes()


def _header(model: Model) -> Iterator[bytes]:
    n_trees, n_classes = len(model.seeds), model.n_classes or (1,) * model.n_outputs
    task = _CLASSIFIER if max(n_classes) > 1 else _REGRESSOR
    yield struct.pack(
        "<3i2BQiB?i", 4, 0, 0, _FLOAT64, _FLOAT64, n_trees, model.schema.n_features, task, True, len(n_classes)
    )
    yield _array(n_classes, np.int32) + _array([len(n_classes), max(n_classes)], np.int32)
    for count in len(n_classes), max(n_classes):  # each tree's target and class: -1 is all of them
        yield _array([-(count > 1)] * n_trees, np.int32)
    yield _array(list(b"identity"), np.uint8) + struct.pack("<2f", 1, 1)
    yield (
        _array(np.zeros(len(n_classes) * max(n_classes)), np.float64)
        + _array(list(b"{}"), np.uint8)
        + struct.pack("<i", 0)
    )


def _tree(model: Model, scored: "_ScoredRuns") -> Iterator[bytes]:
    tree, view = model.arrays, TreeView(model)
    is_leaf, values = tree.child == 0, view.value.reshape(view.node_count, -1)
    on_levels = np.isin(family_of(tree.kind), (CATEGORY, SCORED))
    nodes, codes, lists_right = _listed_levels(tree, scored, model.schema.n_levels)
    is_missing_listed = np.bincount(nodes[codes == MISSING_LEVEL], minlength=view.node_count) > 0
    yield struct.pack("<i?", view.node_count, on_levels.any())
    yield _array(np.select([is_leaf, on_levels], [_LEAF, _CATEGORICAL], _NUMERICAL), np.int8)
    yield _array(view.children_left, np.int32) + _array(view.children_right, np.int32)
    yield _array(np.maximum(view.feature, -1), np.int32)
    yield _array(np.where(on_levels, is_missing_listed != lists_right, view.missing_go_to_left), bool)
    yield _array(values[:, 0], np.float64) + _array(np.where(is_leaf | on_levels, 0, tree.threshold), np.float64)
    yield _array(_AT_MOST * ~(is_leaf | on_levels), np.int8) + _array(lists_right, bool)
    has_vector = is_leaf & (values.shape[1] > 1)
    yield _runs(values[has_vector], np.float64, has_vector * values.shape[1])
    yield _runs(codes[codes >= 0], np.uint32, np.bincount(nodes[codes >= 0], minlength=view.node_count))
    everywhere = _array(np.ones(view.node_count), bool)
    yield _array(tree.count, np.uint64) + everywhere + _array(view.weighted_n_node_samples, np.float64) + everywhere
    yield _array([], np.float64) + _array([], bool) + struct.pack("<2i", 0, 0)  # no gains, and no optional fields


def _runs(values: np.ndarray, dtype: Any, sizes: np.ndarray) -> bytes:
    return _array(values, dtype) + _array(np.cumsum(sizes) - sizes, np.uint64) + _array(np.cumsum(sizes), np.uint64)


class _ScoredRuns(NamedTuple):
    """For each split on scores: the run of `codes` that can reach it and leaves the side of unseen levels."""

    nodes: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    lists_right: np.ndarray
    codes: np.ndarray  # column after column, in the order of their scores


def _scored_runs(tree: ForestArrays) -> _ScoredRuns:
    """A level that a split above has sent elsewhere need not be listed, which keeps most lists short."""
    found = [(np.empty(0, np.int64),) * 5]
    columns = np.unique(tree.feature[tree.kind == SCORED])
    by_depth = list(generations(tree)) if columns.size else []
    for column in columns:
        scores = tree.level_scores[tree.score_start[column] : tree.score_start[column + 1]]
        order, is_own = np.argsort(scores, kind="stable"), (tree.kind == SCORED) & (tree.feature == column)
        cuts = np.searchsorted(scores[order], np.where(is_own, tree.threshold, 0), "right")
        first, stop = np.zeros(len(cuts), np.int64), np.full(len(cuts), len(scores))
        for nodes, parents in by_depth:
            is_right = nodes != tree.child[parents]
            first[nodes] = np.maximum(first[parents], cuts[parents] * (is_own[parents] & is_right))
            stop[nodes] = np.where(is_own[parents] & ~is_right, np.minimum(stop[parents], cuts[parents]), stop[parents])
        lists_right = scores[0] <= tree.threshold[is_own]
        first, stop, cuts = first[is_own], stop[is_own], cuts[is_own]
        first, stop = (
            np.where(lists_right, np.maximum(first, cuts), first),
            np.where(lists_right, stop, np.minimum(stop, cuts)),
        )
        offset = sum(len(each[-1]) for each in found)
        found.append(
            (np.flatnonzero(is_own), offset + first, np.maximum(stop - first, 0), lists_right, order + OTHER_LEVEL)
        )
    return _ScoredRuns(*map(np.concatenate, zip(*found)))


def _listed_levels(
    tree: ForestArrays, scored: _ScoredRuns, n_levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of a node and a code that leaves the side of unseen levels, by node; and whether each node's go right."""
    on_subsets = np.flatnonzero(family_of(tree.kind) == CATEGORY)
    starts, sizes = entries_of(tree, on_subsets)
    nodes = np.concatenate([np.repeat(on_subsets, sizes), np.repeat(scored.nodes, scored.sizes)])
    codes = np.concatenate(
        [tree.table[runs(starts, sizes)].astype(np.int64), scored.codes[runs(scored.starts, scored.sizes)]]
    )
    # tl2cgen compiles an empty list to "never", even for a missing value. So list a code that no level has.
    is_empty = np.bincount(nodes[codes >= 0], minlength=len(tree.kind)) == 0
    empty = np.flatnonzero(is_empty & np.isin(family_of(tree.kind), (CATEGORY, SCORED)))
    nodes, codes = np.concatenate([nodes, empty]), np.concatenate([codes, n_levels[tree.feature[empty]]])
    lists_right = (tree.kind & DEFAULT_RIGHT) == 0
    lists_right[scored.nodes] = scored.lists_right
    order = np.argsort(nodes << 32 | (codes - OTHER_LEVEL))
    return nodes[order], codes[order], lists_right
