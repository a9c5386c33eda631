"""Weights act on the draw."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import recall_score

import fastrf
import naive
from fastrf import (
    DecisionTreeClassifier,
    load,
)
from samples import forest_for, numbers, same_trees


@pytest.mark.parametrize("sampling", ["uniform", "stratified"])
def test_rows_are_drawn_in_proportion_to_their_weights(sampling):
    (X, y), weight = numbers(120), np.tile([0, 0.1, 1, 3], 30) * np.linspace(1, 2, 120)
    copies = naive.copies(forest_for(3, 2000, max_depth=1, sampling=sampling).fit(X, y, weight), 120)
    assert np.all(copies.sum(axis=1) == pytest.approx(90, abs=1))
    assert not copies[:, weight == 0].any()
    np.testing.assert_allclose(copies.mean(axis=0), copies[0].sum() * weight / weight.sum(), rtol=0.08, atol=0.02)


@pytest.mark.parametrize("by_class", [False, True])
def test_weights_set_the_predicted_rate(by_class):
    X, y = np.repeat(np.arange(200.0), 2)[:, None], np.tile([0, 1], 200)
    forest = forest_for(2, 20, max_samples=20_000, class_weight={0: 99} if by_class else None)
    forest.fit(X, y, None if by_class else np.tile([990, 10], 200))
    assert forest.predict_proba(X)[:, 1].mean() == pytest.approx(0.01, abs=0.002)


@pytest.mark.parametrize("options", [{}, {"class_weight": {0: 2}}])
def test_one_heavy_row_outweighs_the_rest(options):
    weight = np.where(np.arange(1000) == 0, 1e6, 1)
    forest = forest_for(2, 50, **options).fit(np.zeros((1000, 1)), weight > 1, weight)
    assert forest.predict_proba([[0]])[0, 1] > 0.997


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"replace": False}])
@pytest.mark.parametrize("weight", [None, np.linspace(1, 3, 400)])
def test_a_class_that_its_weight_makes_heavy_is_out_of_bag_in_a_fifth_of_the_trees(weight, options):
    X, y = numbers(400, n_classes=0)
    forest = forest_for(2, 100, oob_score=True, class_weight="balanced", **options).fit(X, y > 2.5, weight)
    assert (naive.copies(forest, 400) == 0)[:, y > 2.5].mean() == pytest.approx(0.2, abs=0.03)
    assert fastrf.oob_report(forest, X, y > 2.5).n_scored == 400


@pytest.mark.parametrize("weight", [np.where(np.arange(200) < 4, 1e3, 1), np.logspace(-300, 300, 200)])
def test_out_of_bag_tools_name_the_heavy_rows_that_they_lack(weight):
    X, y = numbers(n_classes=0)
    forest = fastrf.RandomForestQuantileRegressor(100, random_state=0).fit(X, y, weight)
    plain = forest_for(0, 100).fit(X, y, weight)
    for tool in (
        lambda: forest_for(0, 100, oob_score=True).fit(X, y, weight),
        lambda: fastrf.oob_report(plain, X, y),
        lambda: fastrf.oob_importance(plain, X, y),
        lambda: fastrf.Proximity(plain, X, "gap"),
        lambda: fastrf.standard_error(plain, X),
        forest.oob_interval,
    ):
        with pytest.warns(UserWarning, match=r"never out of bag.* (95|100)% of the weight.*replace=False"):
            tool()


def test_tuning_and_selection_see_heavy_rows():
    X, y = numbers(1000, n_classes=0)
    y = X[:, 0] > 1.8
    weight = np.where(y, 30, 1)
    assert fastrf.tune_max_features(forest_for(2), X, y, sample_weight=weight, scoring="recall").errors.max() < 0.2
    assert fastrf.OOBFeatureSelector(forest_for(2, 50), n_features=1).fit(X, y, weight).importances_[0] > 0.2


def test_a_stratum_of_one_row_is_never_left_empty():
    X, y = numbers()
    y[0] = 3
    copies = naive.copies(forest_for(4, sampling="stratified", class_weight="balanced").fit(X, y), 200)
    assert np.all(copies[:, 0] == 40)


@pytest.mark.parametrize("options", [{}, {"bootstrap": False}, {"max_samples": 0.3}, {"sampling": "stratified"}])
@pytest.mark.parametrize("weight", [0.1, 1, 7, 1e307])
def test_equal_weights_give_the_unweighted_forest(options, weight):
    X, y = numbers(150)
    plain = forest_for(3, **options).fit(X, y)
    assert same_trees(forest_for(3, **options).fit(X, y, np.full(150, weight)), plain)
    assert same_trees(forest_for(3, **options, class_weight="balanced").fit(X, y, np.full(150, weight)), plain)


def test_a_tree_counts_each_draw_once():
    X, y = numbers(n_classes=0)
    forest = forest_for(0, 3).fit(X, y, np.linspace(0.1, 5, 200))
    for tree, copies in zip(forest.estimators_, naive.copies(forest, 200)):
        assert tree.tree_.value[0].item() == pytest.approx(np.average(y, weights=copies), abs=1e-6)


def test_weighted_bags_depend_on_the_seed_and_the_tree_alone():
    (X, y), weight = numbers(), np.linspace(0.1, 5, 200)
    grown = forest_for(3, 3, warm_start=True, n_jobs=1).fit(X, y, weight).set_params(n_estimators=12).fit(X, y, weight)
    assert same_trees(grown, forest_for(3, n_jobs=2).fit(X, y, weight))


def test_balancing_twice_is_balancing_once():
    X, y = numbers(n_classes=0)
    assert same_trees(
        *(forest_for(2, sampling="balanced", class_weight=own).fit(X, y > 1.5) for own in (None, "balanced"))
    )


@pytest.mark.parametrize(
    ("options", "has_groups", "gain"),
    [
        ({}, False, 0.04),
        ({"max_samples": 0.2}, False, 0.04),
        ({"replace": False}, False, 0.04),
        ({"replace": False, "sampling": "stratified"}, False, 0.04),
        ({}, True, 0),
        ({"replace": False}, True, 0),
    ],
)
def test_balanced_weights_raise_the_rare_class_recall(options, has_groups, gain):
    X, y = make_classification(30_000, 20, n_informative=8, weights=[0.98], flip_y=0, random_state=0)
    plain, balanced = (
        forest_for(2, 50, class_weight=own, **options).fit(
            X[:8000], y[:8000], groups=np.arange(8000) // 4 if has_groups else None
        )
        for own in (None, "balanced")
    )
    assert recall_score(y[8000:], balanced.predict(X[8000:])) > recall_score(y[8000:], plain.predict(X[8000:])) + gain


@pytest.mark.parametrize("sampling", ["uniform", "balanced"])
def test_without_replacement_classes_still_get_their_weights(sampling):
    (X, y), weight = numbers(400, n_classes=0), np.linspace(1, 3, 400)
    y = y > 2
    forest = forest_for(2, 40, replace=False, class_weight={True: 30}, sampling=sampling).fit(X, y, weight)
    totals = np.bincount(y, weight) * [1, 30] / (np.bincount(y) if sampling == "balanced" else 1)
    assert naive.copies(forest, 400).max() == 1
    roots = [tree.tree_.value[0, 0, 1] for tree in forest.estimators_]
    assert np.mean(roots) == pytest.approx(totals[1] / totals.sum(), abs=0.01)


@pytest.mark.parametrize(
    "estimator",
    [
        forest_for(0, combined_features=2),
        forest_for(0, criterion="poisson"),
        fastrf.DecisionTreeRegressor(random_state=0),
    ],
    ids=repr,
)
def test_a_row_of_no_weight_may_hold_anything(estimator):
    (X, y), weight = numbers(n_classes=0), np.arange(200) > 0
    expected = clone(estimator).fit(X, y**2, weight)
    X[0], y = 1e6, np.where(weight, y**2, -1e300)
    assert same_trees(estimator.fit(X, y, weight), expected)


def test_zero_weights():
    X, weight = np.arange(40.0)[:, None], np.repeat([1, 0], [2, 38])
    assert set(forest_for(0).fit(X, np.where(weight, 5, 999), weight).predict(X)) == {5}


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
@pytest.mark.parametrize("least", [1e-25, 1e-300])
def test_uneven_weights(criterion, least):
    n_classes = 3 * (criterion in ("gini", "entropy"))
    X, y = numbers(n_classes=n_classes)
    forest = forest_for(n_classes, bootstrap=False, criterion=criterion).fit(X, y, np.geomspace(least, 1, 200))
    np.testing.assert_allclose(forest.predict(X), y)
    assert forest.feature_importances_.sum() == pytest.approx(1)


def test_huge_weights_under_balanced_classes(tmp_path):
    X, y = numbers(n_classes=0)
    for estimator in (
        forest_for(2, class_weight="balanced"),
        DecisionTreeClassifier(class_weight="balanced", random_state=0),
    ):
        expected = estimator.fit(X, y > 1, np.ones(200)).predict_proba(-X)
        estimator.fit(X, y > 1, np.full(200, 1e307)).save(tmp_path / "model")
        assert np.array_equal(load(tmp_path / "model").predict_proba(-X), expected)
