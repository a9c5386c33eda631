"""A model for treelite, through version 4 of its serialisation format. Its builder would take a call for each node."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
import treelite

from fastrf_kernels.forest import CATEGORY, MISSING_LEVEL, SCORED, ScoredRuns, all_listed_levels, family_of, scored_runs

from ..model.model import Model
from .common import exportable_model
from .tree_arrays import TreeArrays

_FLOAT64, _AT_MOST = 3, 3  # treelite's codes for the type and for the comparison
_REGRESSOR, _CLASSIFIER = 1, 2
_LEAF, _NUMERICAL, _CATEGORICAL = range(3)
_BYTES_MAX = 4 * 10**8  # of the lists of levels; handing them over takes seven times as much


def to_treelite(model: Model) -> treelite.Model:
    model = exportable_model(model, "treelite")
    parts, n_trees, n_listed = list(_header(model)), len(model.seeds), 0
    for index in range(n_trees):
        tree = model.tree(index)
        scored = scored_runs(tree.arrays)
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


def _tree(model: Model, scored: ScoredRuns) -> Iterator[bytes]:
    tree, view = model.arrays, TreeArrays(model)
    is_leaf, values = tree.child == 0, view.value.reshape(view.node_count, -1)
    on_levels = np.isin(family_of(tree.kind), (CATEGORY, SCORED))
    nodes, codes, lists_right = all_listed_levels(tree, scored, model.schema.n_levels)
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
