"""Rebuild a model as scikit-learn's own estimator, which shap and `plot_tree` insist on."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.tree._tree import NODE_DTYPE, Tree

from fastrf_kernels.forest import CATEGORY, LINEAR, MULTIWAY, SCORED, family_of

from ..model.model import Model
from ..model.task import Need
from .common import has_plain_splits
from .tree_arrays import NO_CHILD, TreeArrays

_SPLITS = {
    CATEGORY: "sets of categories",
    SCORED: "sets of categories",
    LINEAR: "linear combinations",
    MULTIWAY: "multiway splits",
}
_NOISE_BITS = 8  # midpoints of decimals differ in their last bits
_HAS_CATEGORIES = "split_kind" in NODE_DTYPE.names  # from scikit-learn 1.10
_FIELDS = {"left_child": "children_left", "right_child": "children_right"}


def to_sklearn(model: Model, family: str, state: dict[str, Any], tree_states: Iterable[dict[str, Any]] = ()) -> Any:
    """`family` starts the name of the class. A *state* has the parameters and fitted attributes to give it."""
    model = model.replace(arrays=model.predictor.forest)
    model.task.require(Need.MEAN, "scikit-learn")
    if reason := next(_obstacles(model), None):
        raise ValueError(reason + ("; to_onnx() and to_treelite() can hold it" if has_plain_splits(model) else ""))
    if model.task.spreads_missing:
        raise ValueError("scikit-learn's trees cannot send a missing value down every branch")
    name = family + ("Classifier" if model.classes else "Regressor")
    if family == "DecisionTree":
        return _with_tree(_like(state, getattr(tree, name)), model)
    forest = _like(state, getattr(ensemble, name))
    forest.n_estimators = len(model.seeds)
    forest.estimator_ = forest.estimator
    forest.estimators_ = []
    for index, tree_state in enumerate(tree_states):
        forest.estimators_.append(_with_tree(_like(tree_state, type(forest.estimator)), model.tree(index)))
        vars(forest.estimators_[-1]).pop("feature_names_in_", None)  # the forest hands its trees plain arrays
    return forest


def _obstacles(model: Model) -> Iterator[str]:
    if reason := model.task.refusal(Need.SKLEARN, "to_sklearn()"):
        yield reason
    for family in set(np.unique(family_of(model.arrays.kind)).tolist()) & set(_SPLITS):
        yield f"scikit-learn's trees cannot hold this model's {_SPLITS[family]}"
    for index in set(np.unique(model.arrays.feature[model.arrays.child != 0]).tolist()) & set(model.schema.special):
        kind = model.schema.column(index).kind.replace("number", "very large integer")
        yield (f"scikit-learn reads float32 numbers, but column {model.schema.name(index)!r} holds {kind} values")
    splits = np.flatnonzero(model.arrays.child)
    splits = splits[np.argsort(model.arrays.feature[splits], kind="stable")]
    for of_feature in np.split(splits, np.flatnonzero(np.diff(model.arrays.feature[splits])) + 1):
        thresholds = model.arrays.threshold[of_feature]
        with np.errstate(over="ignore"):
            n_kept = len(np.unique(thresholds.astype(np.float32)))
        if 3 * n_kept < len(np.unique(thresholds.view(np.int64) >> _NOISE_BITS)):
            name = model.schema.name(int(model.arrays.feature[of_feature[0]]))
            yield f"scikit-learn reads float32 numbers, which merge most thresholds of column {name!r}"


def _like(state: dict[str, Any], kind: type) -> Any:
    copy = kind()
    parameters = {name: value for name, value in state.items() if name in copy.get_params()}
    if parameters.get("criterion", "gain_ratio") == "gain_ratio":
        parameters["criterion"] = "entropy"
    if _HAS_CATEGORIES:  # the trees split on numbers alone
        parameters["categorical_features"] = copy.is_categorical_ = None
    vars(copy).update({name: value for name, value in state.items() if name.endswith("_")})
    return copy.set_params(**parameters)


def _with_tree(copy: Any, model: Model) -> Any:
    view = TreeArrays(model)
    nodes = np.zeros(view.node_count, NODE_DTYPE)
    for name in set(NODE_DTYPE.names) - {"left_cat_bitset", "split_kind"}:
        nodes[name] = getattr(view, _FIELDS.get(name, name))
    shape = [view.n_features, view.n_classes.astype(np.intp), view.n_outputs]
    if _HAS_CATEGORIES:
        nodes["split_kind"][view.children_left == NO_CHILD] = -1
        shape.append(np.full(view.n_features, -1, np.intp))
    copy.tree_ = Tree(*shape)
    copy.tree_.__setstate__(
        {"max_depth": view.max_depth, "node_count": view.node_count, "nodes": nodes, "values": view.value.copy()}
    )
    return copy
