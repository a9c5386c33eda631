"""SHAP values, against Shapley's formula and the shap package."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import shap
from scipy import sparse

import fastrf
import naive
from fastrf import shap_values
from samples import forest_for, mixed, numbers


@pytest.mark.parametrize(
    "estimator", [forest_for(3, 2, min_samples_leaf=3), forest_for(0, 2), fastrf.C45Classifier()], ids=repr
)
def test_shap_equals_shapleys_formula(estimator):
    X, y = mixed(70)
    X = X.drop(columns="noise")
    estimator.fit(X, y)
    X = X.dropna()[:18] if isinstance(estimator, fastrf.C45Classifier) else X[:18]
    values, expected = shap_values(estimator, X, return_expected=True)
    reference = [
        np.mean([naive.shapley(tree, x) for tree in naive.trees_of(estimator)], axis=0) for x in estimator.encode(X)
    ]
    np.testing.assert_allclose(values, np.squeeze(reference), atol=1e-12)
    np.testing.assert_allclose(
        values.sum(axis=1) + expected, getattr(estimator, "predict_proba", estimator.predict)(X), atol=1e-12
    )


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_shap_matches_the_shap_package(n_classes):
    shap = pytest.importorskip("shap")
    X, y = numbers(600, 12, n_classes, missing=0.05)
    X, forest = X.astype(np.float32), forest_for(n_classes, 5).fit(X, y)
    np.testing.assert_allclose(
        shap_values(forest, X[:40]), shap.TreeExplainer(forest.to_sklearn()).shap_values(X[:40]), atol=1e-9
    )


def test_shap_on_a_path_of_150_features():
    X, y = np.eye(150), np.arange(150.0) ** 2
    tree = fastrf.DecisionTreeRegressor().fit(X, y)
    assert tree.get_depth() == 149
    np.testing.assert_allclose(shap_values(tree, sparse.csr_array(X)).sum(axis=1), y - y.mean(), atol=1e-6)
    with pytest.raises(ValueError, match="linear combinations"):
        shap_values(forest_for(0, 1, combined_features=2).fit(X, y), X)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_interactions_equal_their_definition(n_classes):
    X, y = mixed(80, n_classes)
    forest = forest_for(n_classes, 1, max_depth=6).fit(X, y)
    found, [tree], x = fastrf.shap_values(forest, X[:1], interactions=True), naive.trees_of(forest), forest.encode(X)[0]
    for i, j in itertools.permutations(range(4), 2):
        others, expected = {0, 1, 2, 3} - {i, j}, 0
        for known in (subset for size in range(3) for subset in itertools.combinations(others, size)):
            both, first, second, neither = (
                naive.conditional_mean(tree, x, known + more) for more in [(i, j), (i,), (j,), ()]
            )
            expected += (both - first - second + neither) / (6 * math.comb(2, len(known)))
        np.testing.assert_allclose(found[0, i, j], expected, atol=1e-12)
    np.testing.assert_allclose(found.sum(axis=2), fastrf.shap_values(forest, X[:1]), atol=1e-12)


def test_interactions_equal_the_shap_packages():
    X, y = numbers(200, n_classes=0)
    forest = forest_for(0).fit(X, y)
    expected = shap.TreeExplainer(forest.to_sklearn()).shap_interaction_values(X[:20])
    np.testing.assert_allclose(fastrf.shap_values(forest, X[:20], interactions=True), expected, atol=1e-6)


def test_an_explanation_follows_the_given_columns():
    X, y = mixed()
    forest, turned = forest_for(3).fit(X, y), X[X.columns[::-1]].dropna()[:9]
    explanation = fastrf.shap_explanation(forest, turned)
    assert explanation.feature_names == list(turned)
    assert explanation.display_data.tolist() == turned.to_numpy().tolist()
    np.testing.assert_allclose(
        explanation.values.sum(axis=1) + explanation.base_values, forest.predict_proba(turned), atol=1e-12
    )
    assert shap.plots.waterfall(explanation[0, :, 1], show=False)
    assert shap.plots.beeswarm(explanation[..., 1], show=False)


def test_shap_values_follow_the_columns_given():
    X, y = pd.DataFrame({"signal": [0, 1] * 10, "constant": 1, "other": 1}), [0, 1] * 10
    values = shap_values(forest_for(0).fit(X, y), X[["constant", "other", "signal"]])
    assert values.any(axis=0).tolist() == [False, False, True]
