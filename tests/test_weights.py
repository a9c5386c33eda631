"""Weights act on the draw."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import recall_score

import fastrf
import naive
from samples import forest_for, numbers, same_trees


@pytest.mark.parametrize("sampling", ["uniform", "stratified"])
def test_rows_are_drawn_in_proportion_to_their_weights(sampling):
    (X, y), weight = numbers(120), np.tile([0, 0.1, 1, 3], 30) * np.linspace(1, 2, 120)
    copies = naive.copies(forest_for(3, 2000, max_depth=1, sampling=sampling).fit(X, y, weight), 120)
    assert np.all(copies.sum(axis=1) == pytest.approx(72, abs=1))
    assert not copies[:, weight == 0].any()
    np.testing.assert_allclose(copies.mean(axis=0), copies[0].sum() * weight / weight.sum(), rtol=0.08, atol=0.02)


@pytest.mark.parametrize("weight", [np.where(np.arange(200) < 4, 1e3, 1), np.logspace(-300, 300, 200)])
def test_heavy_rows_are_out_of_bag_in_a_fifth_of_the_trees(weight):
    X, y = numbers()
    forest = forest_for(3, 100, oob_score=True).fit(X, y, weight)
    assert (naive.copies(forest, 200) == 0).mean(axis=0).min() >= 0.2
    assert not np.isnan(forest.oob_decision_function_).any()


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


@pytest.mark.parametrize("max_samples", [None, 0.2])
def test_balanced_weights_raise_the_rare_class_recall(max_samples):
    X, y = make_classification(30_000, 20, n_informative=8, weights=[0.98], flip_y=0, random_state=0)
    plain, balanced = (
        fastrf.RandomForestClassifier(50, max_samples=max_samples, class_weight=own, random_state=0).fit(
            X[:8000], y[:8000]
        )
        for own in (None, "balanced")
    )
    assert recall_score(y[8000:], balanced.predict(X[8000:])) > recall_score(y[8000:], plain.predict(X[8000:])) + 0.04
