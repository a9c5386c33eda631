"""Bags of whole groups, and bags without replacement."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import fastrf
import naive
from samples import forest_for, numbers, same_trees


def customers(n_customers=300, n_each=6):
    """Each customer's rows are nearly alike, and share an effect that no column shows."""
    rng = np.random.default_rng(0)
    groups, traits = np.repeat(np.arange(n_customers), n_each), rng.normal(size=(n_customers, 5))
    y = (traits[:, 0] + rng.normal(0, 1.2, n_customers))[groups] + rng.normal(0, 0.1, len(groups))
    return traits[groups] + rng.normal(0, 0.02, (len(groups), 5)), y, groups


@pytest.mark.parametrize("replace", [True, False])
def test_out_of_bag_is_like_grouped_cross_validation(replace):
    X, y, groups = customers()
    forest = forest_for(2, 100, oob_score=True, replace=replace)
    honest = cross_val_score(forest, X, y > 0, groups=groups, cv=GroupKFold(10)).mean()
    assert forest.fit(X, y > 0).oob_score_ > honest + 0.2
    assert forest.fit(X, y > 0, groups=groups).oob_score_ == pytest.approx(honest, abs=0.03)
    copies = naive.copies(forest, len(y)).reshape(100, -1, 6)
    assert np.all(copies == copies[..., :1])
    assert set(copies[..., 0].sum(axis=1)) == {300 if replace else 189}
    assert (copies.max() > 1) == replace
    assert fastrf.oob_report(forest, X, y > 0).error == pytest.approx(1 - forest.oob_score_)


def test_every_tool_follows_the_groups(tmp_path):
    X, y, groups = customers()
    X, weight = pd.DataFrame(X).add_prefix("x").assign(who=groups.astype(str)), np.arange(len(y)) % 4
    X = X.astype({"who": "category"})
    forest_for(0, 60, oob_score=True).fit(X, y, weight, groups=X.who).save(tmp_path / "model")
    forest = fastrf.load(tmp_path / "model")
    importance = fastrf.oob_importance(forest, X, y).mean
    assert np.abs(importance[1:]).max() < importance[0] / 4
    assert forest.feature_importances_[-1] < 0.02
    gap = fastrf.Proximity(forest, X, "gap").to_dense()[weight > 0]
    np.testing.assert_allclose(gap @ y, forest.oob_prediction_[weight > 0], atol=1e-6)
    assert not gap[groups[weight > 0, None] == groups].any()
    assert fastrf.tune_max_features(forest, X, y, groups=groups).errors.min() > 1
    assert fastrf.OOBFeatureSelector(forest).fit(X, y, groups=groups).get_feature_names_out().tolist() == ["x0"]


@pytest.mark.parametrize(
    "options", [{"sampling": "balanced"}, {"class_weight": "balanced"}, {"sampling": "stratified"}]
)
def test_rows_are_drawn_within_the_groups_that_were(options, tmp_path):
    X, y, groups = customers()
    y = y > 1.5
    forest_for(2, 60, oob_score="roc_auc", **options).fit(X, y, groups=groups).save(tmp_path / "model")
    forest = fastrf.load(tmp_path / "model")
    copies, whole = (naive.copies(each, len(y)) for each in (forest, forest_for(2, 60).fit(X, y, groups=groups)))
    assert not copies[whole == 0].any()
    assert copies[:, y].sum() / copies.sum() == pytest.approx(0.5 if "balanced" in options.values() else y.mean(), 0.03)
    assert np.array_equal([tree.tree_.n_node_samples[0] for tree in forest], np.count_nonzero(copies, axis=1))
    shares = naive.tree_predictions(forest, X[::30])[..., 1]
    np.testing.assert_allclose(forest.oob_decision_function_[::30, 1], np.average(shares, 0, whole[:, ::30] == 0))
    assert fastrf.oob_report(forest, X, y).auc == pytest.approx(forest.oob_score_) == pytest.approx(0.78, abs=0.06)
    np.testing.assert_allclose(fastrf.Proximity(forest, X, "gap") @ y, forest.oob_decision_function_[:, 1])


def test_intervals_hold_new_groups():
    X, y, groups = customers(1200)
    is_new = groups % 2 == 0
    model = fastrf.RandomForestQuantileRegressor(random_state=0).fit(X[~is_new], y[~is_new], groups=groups[~is_new])
    low, high = model.predict_interval(X[is_new], 0.8).T
    assert np.mean((low <= y[is_new]) & (y[is_new] <= high)) == pytest.approx(0.8, abs=0.05)


def test_groups_pass_through_a_pipeline():
    X, y, groups = customers(40)
    expected = forest_for(0).fit(X, y, groups=groups)
    assert same_trees(make_pipeline(forest_for(0)).fit(X, y, randomforestregressor__groups=groups)[0], expected)
    with sklearn.config_context(enable_metadata_routing=True):
        assert same_trees(
            make_pipeline(forest_for(0).set_fit_request(groups=True)).fit(X, y, groups=groups)[0], expected
        )


def test_without_replacement_each_row_is_as_likely():
    X, y = numbers(90)
    copies = naive.copies(forest_for(3, 600, replace=False, sampling="stratified", max_samples=30).fit(X, y), 90)
    assert {tuple(np.bincount(y, each)) for each in copies} == {(10, 10, 10)}
    assert copies.max() == 1
    assert np.abs(copies.mean(axis=0) - 1 / 3).max() < 0.08


@pytest.mark.parametrize(
    ("options", "groups", "message"),
    [
        ({}, np.zeros(30), "only one group"),
        ({}, ["a"] * 29 + [np.nan], "missing value in row 29"),
        ({}, "customer", "not a column's name"),
        ({}, [1, 2], "each of the 30 rows"),
        ({"bootstrap": False}, range(30), "bootstrap=True"),
        ({"replace": False, "max_samples": 1.0, "oob_score": True}, None, "max_samples takes every row"),
        ({"replace": False, "max_samples": 30, "oob_score": True}, range(30), "max_samples takes every row"),
        ({"replace": False, "max_samples": 31}, None, "more than there are"),
    ],
)
def test_refusals(options, groups, message):
    with pytest.raises(ValueError, match=message):
        forest_for(3, **options).fit(*numbers(30), groups=groups)
