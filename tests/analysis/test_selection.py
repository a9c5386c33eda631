"""The feature selector."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.model_selection import cross_val_score

import fastrf
from samples import forest_for, many_levels, mixed, numbers, same_trees


def test_noise_is_unimportant_and_is_not_selected():
    X, y = mixed(1500)
    X["age"] = [f"id{code}" for code in np.random.default_rng(0).integers(200, size=1500)]
    selector = fastrf.OOBFeatureSelector(forest_for(3, 60), n_features=2).fit(X, y)
    assert np.abs(selector.importances_[2:]).max() < 0.02 < selector.importances_[:2].min()
    assert fastrf.OOBFeatureSelector(forest_for(3, 60)).fit(X.drop(columns="age"), y).support_.tolist() == [
        True,
        True,
        False,
    ]
    assert (
        selector.get_feature_names_out().tolist()
        == selector.transform(X[X.columns[::-1]]).columns.tolist()
        == ["size", "colour"]
    )
    assert same_trees(selector.estimator_, forest_for(3, 60).fit(X[["size", "colour"]], y))
    assert np.array_equal(selector.predict(X), selector.estimator_.predict(selector.transform(X)))


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_nothing_is_selected_from_noise(form):
    rng = np.random.default_rng(1)
    X, y = form(rng.normal(size=(200, 20))), rng.random(200) < 0.3
    with pytest.warns(UserWarning, match="none is selected"):
        selector = fastrf.OOBFeatureSelector(forest_for(2, 100)).fit(X, y)
    assert selector.transform(X).shape[1] == selector.support_.sum() == 0
    np.testing.assert_allclose(selector.predict_proba(X)[:, 1], np.full(200, y.mean()), atol=0.02)


def test_the_selector_sees_among_far_more_columns_than_rows():
    rng, y = np.random.default_rng(0), np.arange(48) % 4
    X = rng.normal(size=(48, 2500))
    X[:, :12] += 3.5 * (y[:, None] == np.arange(12) % 4)
    selector = fastrf.OOBFeatureSelector(forest_for(4, 100), max_iter=12).fit(X, y)
    assert selector.support_[:12].sum() >= 8 and selector.support_[12:].sum() <= 1
    assert (selector.support_ | selector.undecided_)[:12].all()
    assert not np.any(selector.support_ & selector.undecided_)
    assert fastrf.OOBFeatureSelector(forest_for(4, 100), n_features=12).fit(X, y).support_[:12].sum() >= 11


@pytest.mark.filterwarnings("ignore:no column beats")
@pytest.mark.parametrize(("n_classes", "scoring"), [(2, None), (2, "roc_auc"), (0, None)])
def test_the_selector_is_cross_validated_by_itself_even_if_it_keeps_nothing(n_classes, scoring):
    X, y = numbers(120, 4, n_classes)
    selector = fastrf.OOBFeatureSelector(forest_for(n_classes), max_iter=9)
    useless, useful = (cross_val_score(selector, own, y, scoring=scoring, cv=2).mean() for own in (X[:, 2:], X))
    assert useless == pytest.approx(0.5 if n_classes else 0, abs=0.1)
    assert useful > useless + 0.2


def test_a_subspace_that_is_too_small_is_named_in_the_users_numbers():
    X, y = numbers(200, 6, n_classes=0)
    selector = fastrf.OOBFeatureSelector(forest_for(0, always_features=[4, 5], subspace=0.5), n_features=3).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [0, 4, 5]
    with pytest.raises(ValueError, match=r"always_features needs 2 features, but subspace=0.2 leaves each tree 1 of 6"):
        selector.set_params(estimator__subspace=0.2).fit(X, y)


def test_p_values():
    X, y = numbers(300, n_classes=0)
    selector = fastrf.OOBFeatureSelector(forest_for(0, 40)).fit(X, y)
    assert selector.p_values_[:2] == pytest.approx([0.5**selector.n_iter_] * 2)
    assert selector.p_values_[2:].min() > 0.05


def test_always_features_have_their_levels_scored_and_are_selected():
    X, y = many_levels(1500, n_levels=30)
    forests = [forest_for(0, 20, always_features=["shop"], subspace=2, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2)]
    assert same_trees(*forests)
    assert forests[0].arrays_.level_scores.reshape(20, -1).any(axis=1).all()
    for n_features in None, 1:
        selector = fastrf.OOBFeatureSelector(
            forest_for(0, always_features=["noise"], subspace=2), n_features=n_features
        )
        assert selector.fit(X[:200], y[:200]).support_[2]
