"""Which stages make which tree, and that a criterion plugs into them."""

import gc

import numpy as np
import pytest
from scipy import sparse

import fastrf
from fastrf_kernels import Inputs, Settings
from fastrf_kernels.compile.kernel import inline
from fastrf_kernels.compile.structs import Struct
from fastrf_kernels.growing.criteria import CRITERIA
from fastrf_kernels.growing.criteria.criterion import Criterion
from fastrf_kernels.growing.criteria.squared import SQUARED_ERROR
from fastrf_kernels.growing.recipes import recipe_for
from fastrf_kernels.growing.state import Targets
from samples import forest_for, mixed

X = np.random.default_rng(0).normal(size=(80, 3))
ONE_OUTPUT = Targets(n_outputs=1, n_values=2)


@pytest.mark.parametrize(
    ("data", "options", "swapped"),
    [
        (X, {"max_depth": 3, "subspace": 2}, set()),
        (X, {"max_leaves": 5}, {"grow", "small_nodes"}),
        (X, {"ccp_alpha": 0.1}, {"prune", "small_nodes"}),
        (X, {"balance_bags": True}, {"amend_bag", "small_nodes"}),
        (X, {"top_features": 2}, {"choose", "small_nodes"}),
        (X, {"random_cuts": True}, {"propose", "describe"}),
        (X, {"monotonic": np.ones(3)}, {"criterion"}),
        (X, {"search": "sweep"}, {"summarise", "searches", "small_nodes"}),
        (np.where(X > 1, np.nan, X), {}, {"adapt"}),
        (sparse.csr_array(X), {}, {"summarise", "propose", "searches", "choose", "describe", "small_nodes"}),
    ],
)
def test_a_variant_swaps_only_its_own_stages(data, options, swapped):
    plain = recipe_for(Inputs(X), ONE_OUTPUT, Settings("gini", 2))
    variant = recipe_for(Inputs(data), ONE_OUTPUT, Settings("gini", 2, **options))
    assert {name for name in plain._fields if getattr(plain, name) != getattr(variant, name)} == swapped


@inline
def to_signs(node, targets):
    for i in range(node.size):
        targets[i] = targets[i] > 0


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.usefixtures("kept_sparse")
@pytest.mark.parametrize("bound", [None, SQUARED_ERROR.bound])
def test_a_criterion_may_relabel_the_rows(form, bound, monkeypatch):
    formulas = {name: getattr(SQUARED_ERROR, name) for name in ("loss", "term", "gain", "gain_scale")}
    criterion = Criterion("signs", is_regression=True, relabel=to_signs, bound=bound, **formulas)
    monkeypatch.setitem(CRITERIA, "signs", criterion)
    y = X[:, 0] * np.exp(3 * X[:, 1])
    tree = fastrf.DecisionTreeRegressor(criterion="signs").fit(form(X), y)
    assert tree.get_n_leaves() == 2
    assert np.allclose(tree.predict(X), np.where(y > 0, y[y > 0].mean(), y[y <= 0].mean()))


def test_classes_cannot_be_relabelled():
    with pytest.raises(ValueError, match="only numeric targets"):
        Criterion("signs", is_regression=False, loss=SQUARED_ERROR.loss, term=SQUARED_ERROR.term, relabel=to_signs)


@pytest.mark.parametrize("options", [{}, {"max_leaf_nodes": 9}, {"oob_score": True}, {"combined_features": 2}])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_working_memory_does_not_wait_for_the_garbage_collector(n_classes, options):
    X, y = mixed(200, n_classes)
    forest_for(n_classes, 30, **options).fit(X, y).predict(X)
    gc.collect()
    gc.disable()
    try:
        before = sum(issubclass(type(each), Struct) for each in gc.get_objects())
        forest_for(n_classes, 30, **options).fit(X, y).predict(X)
        assert sum(issubclass(type(each), Struct) for each in gc.get_objects()) == before
    finally:
        gc.enable()
