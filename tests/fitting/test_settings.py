"""Each growing option does what scikit-learn's does, or what its method says."""

import numpy as np
import pytest
import sklearn.tree
from packaging.version import Version
from scipy import sparse

import fastrf
import naive
from fastrf import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreesRegressor
from samples import forest_for, mixed, numbers, same_trees

LIMITS = [
    {"max_depth": 3},
    {"min_samples_split": 40},
    {"min_samples_leaf": 0.05},
    {"min_weight_fraction_leaf": 0.04},
    {"max_leaf_nodes": 11},
    {"min_impurity_decrease": 0.01},
    {"ccp_alpha": 0.012},
    {"max_leaf_nodes": 20, "ccp_alpha": 0.012},
    {"monotonic_cst": [1, -1, 0, 0, 0], "min_samples_leaf": 10},
]


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize("criterion", ["gini", "log_loss", "squared_error", "poisson", "absolute_error"])
def test_limits_give_scikit_learns_tree(criterion, limits):
    if criterion == "absolute_error" and Version(sklearn.__version__) < Version("1.8"):
        pytest.skip("its weighted medians were inexact")
    is_class = criterion in ("gini", "log_loss")
    X, y = numbers(400, n_classes=2 * is_class)
    X, y, weight = X.astype(np.float32), y if is_class else np.exp(y / 2), np.random.default_rng(1).random(400)
    name, options = (
        f"DecisionTree{'Classifier' if is_class else 'Regressor'}",
        {"criterion": criterion, "min_samples_leaf": 6, **limits},
    )
    ours, theirs = (
        getattr(module, name)(**options, random_state=0).fit(X, y, weight) for module in (fastrf, sklearn.tree)
    )
    method = "predict_proba" if is_class else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
    losses = ((model.tree_.impurity * model.tree_.weighted_n_node_samples)[model.apply(X)] for model in (ours, theirs))
    np.testing.assert_allclose(*losses, 1e-5, 1e-9)


def test_pruning_path_and_importances_equal_scikit_learns():
    X, y = numbers(300, n_classes=0)
    X, options = X.astype(np.float32), {"min_samples_leaf": 12, "random_state": 0}
    ours, theirs = DecisionTreeRegressor(**options), sklearn.tree.DecisionTreeRegressor(**options)
    path, expected = ours.cost_complexity_pruning_path(X, y), theirs.cost_complexity_pruning_path(X, y)
    for name in "ccp_alphas", "impurities":
        np.testing.assert_allclose(path[name], expected[name], 1e-4)
    np.testing.assert_allclose(ours.fit(X, y).feature_importances_, theirs.fit(X, y).feature_importances_, atol=1e-6)
    sizes = [ours.set_params(ccp_alpha=alpha).fit(X, y).get_n_leaves() for alpha in path.ccp_alphas]
    assert sizes == sorted(set(sizes), reverse=True)
    assert sizes[-1] == 1


@pytest.mark.parametrize(
    "name", ["RandomForestClassifier", "ExtraTreesClassifier", "RandomForestRegressor", "ExtraTreesRegressor"]
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: np.where(np.abs(X) < 0.1, np.nan, X)])
def test_monotonic_predictions(name, form):
    X, y = numbers(300, n_classes=2)
    forest = getattr(fastrf, name)(10, monotonic_cst=[1, -1, 0, 0, 0], random_state=0).fit(form(X), y)
    predict = forest.predict if "Regressor" in name else lambda X: forest.predict_proba(X)[:, 1]
    for column, step in (0, 0.3), (1, -0.3):
        changes = predict(X + step * np.eye(5)[column]) - predict(X)
        assert changes.min() >= -1e-15
        assert changes.max() > 0


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_random_cuts_are_uniform_in_value(form):
    x = np.r_[np.linspace(-1, 0, 99), 9][:, None]
    cuts = [
        tree.tree_.threshold[0] for tree in ExtraTreesRegressor(400, max_depth=1, random_state=0).fit(form(x), x[:, 0])
    ]
    assert np.abs(np.sort(cuts) - np.linspace(-1, 9, 400)).max() < 0.8


@pytest.mark.parametrize(
    "options", [{"splitter": "random"}, {"combined_features": 3}, {"criterion": "gain_ratio"}, {"top_features": 3}]
)
def test_variants_route_their_training_rows_as_they_split_them(options):
    X, y = mixed(300)
    X["noise"] = np.r_[np.inf, -np.inf, np.arange(298)]
    tree = DecisionTreeClassifier(**options, random_state=0).fit(X, y)
    assert np.array_equal(tree.decision_path(X).toarray().sum(axis=0), tree.tree_.n_node_samples)
    assert tree.score(X, y) == 1


def test_projections_find_an_oblique_boundary_in_any_units():
    X = np.random.default_rng(0).normal(size=(1200, 3))
    y, X = X.sum(axis=1) > 0, X * [1e-200, 1, 1e200] + [0, 1e6, 0]
    plain, oblique = (
        forest_for(2, 1, bootstrap=False, max_depth=1, max_features=200, combined_features=size).fit(X, y)
        for size in (1, 3)
    )
    assert oblique.score(X, y) > 0.9 > 0.75 > plain.score(X, y)


def test_a_projections_threshold_is_its_best():
    X, y = numbers(700, n_classes=0)
    [tree] = naive.trees_of(DecisionTreeRegressor(combined_features=2, max_depth=1, random_state=0).fit(X, y))
    threshold, *terms = naive.entry(tree, 0)
    projected = sum((X[:, int(column)] - centre) * factor for column, centre, factor, _ in np.reshape(terms, (-1, 4)))
    gain = naive.gain("squared_error", y, np.ones(700), projected <= threshold)
    assert gain == pytest.approx(naive.best_gain("squared_error", projected[:, None], y, np.ones(700)))


def test_gain_ratio_and_top_features_choose_as_defined():
    (X, y), weight = numbers(120, 6, 3, seed=3), np.ones(120)
    sides = [max(naive.partitions(x, False), key=lambda side: naive.gain("entropy", y, weight, side)) for x in X.T]
    gains = np.array([naive.gain("entropy", y, weight, side) for side in sides])
    ratios = np.where(
        gains >= gains.mean(), gains / [naive.loss("entropy", side.astype(int), weight) for side in sides], 0
    )
    assert DecisionTreeClassifier(criterion="gain_ratio").fit(X, y).tree_.feature[0] == ratios.argmax()
    forest = forest_for(
        3, 150, criterion="entropy", bootstrap=False, max_features=None, top_features=3, max_depth=1
    ).fit(X, y)
    counts = np.bincount([tree.tree_.feature[0] for tree in forest], minlength=6)[np.argsort(-gains)]
    assert counts[:3].min() > 30
    assert not counts[3:].any()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_tree_keeps_to_its_subspace(form):
    X, y = numbers(200, 10)
    used = [
        frozenset(np.flatnonzero(tree.feature_importances_)) for tree in forest_for(3, subspace=0.3).fit(form(X), y)
    ]
    assert {len(own) for own in used} == {3}
    assert len(set(used)) > 6


def test_sampling_and_bag_sizes():
    X, y = numbers(100)[0], np.repeat([0, 1], [90, 10])
    for options, counts in (
        ({"sampling": "stratified", "max_samples": 0.5}, [45, 5]),
        ({"sampling": "balanced"}, [10, 10]),
    ):
        assert {tuple(np.bincount(y[rows])) for rows in forest_for(2, **options).fit(X, y).estimators_samples_} == {
            tuple(counts)
        }
    assert len(forest_for(2, max_samples=1.5).fit(X, y).estimators_samples_[0]) == 150
    rows = forest_for(0, sampling="stratified").fit(X, np.arange(100.0)).estimators_samples_[0]
    assert set(np.bincount(rows // 10)) == {10}


@pytest.mark.parametrize(("class_weight", "share"), [("balanced_subsample", 0.5), ("balanced", 0.5), ({1: 3}, 0.25)])
def test_class_weights(class_weight, share):
    forest = forest_for(2, class_weight=class_weight, bootstrap=class_weight == "balanced_subsample")
    assert forest.fit(np.zeros((100, 1)), np.repeat([0, 1], [90, 10])).predict_proba([[0]])[0, 1] == pytest.approx(
        share
    )


def test_warm_start_grows_the_same_forest():
    X, y = mixed()
    warm = forest_for(3, 5, warm_start=True).fit(X, y).set_params(n_estimators=30, oob_score=True).fit(X, y)
    whole = forest_for(3, 30, oob_score=True).fit(X, y)
    assert same_trees(warm, whole)
    assert warm.oob_score_ == whole.oob_score_
    with pytest.raises(ValueError, match="same rows"):
        warm.set_params(n_estimators=31).fit(X[1:], y[1:])
    with pytest.raises(ValueError, match="'colour' has levels"):
        warm.fit(X.assign(colour="mauve"), y)
    assert len(warm.set_params(oob_score=False).fit(X[1:], y[1:]).estimators_) == 31
    assert not hasattr(warm, "estimators_samples_")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bootstrap": False, "max_samples": 5}, "bootstrap=False"),
        ({"bootstrap": False, "oob_score": True}, "bootstrap=True"),
        ({"monotonic_cst": [1, 0, 0, 0]}, "at most two classes"),
        ({"monotonic_cst": [1]}, "each of the 4"),
        ({"combined_features": 5}, "combined_features=5"),
        ({"categorical_features": ["absent"]}, "'absent'"),
        ({"class_weight": {"a": 2}}, "class_weight names"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_contradictions_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        forest_for(3, **options).fit(*mixed())
