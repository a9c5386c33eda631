"""Where y has nothing to do with X, no statistical tool may find anything."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import fastrf
from samples import forest_for


class Noise(NamedTuple):
    forest: object
    X: pd.DataFrame
    y: np.ndarray
    arguments: dict  # of the fit


def noise(n_rows, n_columns, share, options, group_size=1, is_weighted=False):
    rng, groups = np.random.default_rng(0), np.arange(n_rows) // group_size
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    X = X.assign(x0=X.x0.mask(X.x1 > 1), x1=rng.choice(list("abcdefghijklmnopqrst"), n_rows), x2=X.x2 > 0)
    y = (rng.random(n_rows) < share)[groups]
    arguments = {"groups": groups if group_size > 1 else None, "sample_weight": 1.0 + y if is_weighted else None}
    return Noise(forest_for(2, 100, **options).fit(X, y, **arguments), X, y, arguments)


CASES = {
    "wide": (200, 900, 0.5, {}),
    "class weights": (400, 30, 0.2, {"class_weight": "balanced"}),
    "balanced bags": (400, 30, 0.2, {"sampling": "balanced"}),
    "sample weights": (400, 30, 0.3, {}, 1, True),
    "groups": (400, 30, 0.5, {}, 2),
}


@pytest.fixture(params=CASES, scope="module")
def case(request):
    return noise(*CASES[request.param])


def share_explained(coordinates, y):
    within = sum(np.var(coordinates[y == label], axis=0).sum() * np.mean(y == label) for label in (False, True))
    return 1 - within / np.var(coordinates, axis=0).sum()


def test_maps_and_clusters(case):
    proximity = fastrf.Proximity(case.forest, case.X)
    assert share_explained(proximity.embedding(), case.y) < 0.06
    assert adjusted_rand_score(proximity.clusters(2), case.y) < 0.06


def test_neighbors_and_outliers(case):
    proximity = fastrf.Proximity(case.forest, case.X)
    neighbors = proximity.neighbors(10)[0]
    assert roc_auc_score(case.y, case.y[neighbors].mean(axis=1)) == pytest.approx(0.5, abs=0.13)
    assert roc_auc_score(case.y, proximity.outliers()) == pytest.approx(0.5, abs=0.13)


def test_counting_every_tree_would_show_the_labels():
    forest, X, y, _ = noise(*CASES["wide"])
    assert share_explained(fastrf.Proximity(forest, X, "all").embedding(), y) > 0.4


def test_the_report(case):
    assert fastrf.oob_report(case.forest, case.X, case.y).auc < 0.6


@pytest.mark.parametrize("scoring", [None, "error", "roc_auc"])
def test_importance_and_its_error_bars(case, scoring):
    features = {name: [name] for name in case.X.columns[:30]}
    found = fastrf.oob_importance(case.forest, case.X, case.y, scoring=scoring, features=features)
    assert np.mean(found.mean > 2 * found.total_error) <= 0.1
    assert np.mean(found.scaled > 2) <= 0.15
    assert np.abs(found.mean).max() < (0.08 if scoring == "roc_auc" else 0.04)


def related_columns():
    """Six skewed columns that nearly repeat each other, as a loan's amounts do, and ten independent ones."""
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(size=(2000, 1)) * rng.lognormal(0, 0.1, (2000, 6))
    return np.c_[amounts, rng.normal(size=(2000, 10))], rng.normal(size=2000)


@pytest.mark.parametrize(("n_classes", "scoring"), [(0, None), (2, "error"), (2, None), (0, "r2")])
def test_importance_of_related_columns(n_classes, scoring):
    X, y = related_columns()
    y = y > 1 if n_classes else y
    found = fastrf.oob_importance(forest_for(n_classes, 100, max_features=4).fit(X, y), X, y, scoring=scoring)
    assert np.sum(found.mean > 2 * found.total_error) <= 1
    if scoring == "error" or not (n_classes or scoring):
        assert found.scaled[:6].min() > 4
        assert found.bias[:6].sum() == pytest.approx(found.mean[:6].sum(), rel=0.3)


def test_related_noise_does_not_outrank_a_weak_column():
    X, y = related_columns()
    selector = fastrf.OOBFeatureSelector(forest_for(0, 100, max_features=4), n_features=1)
    assert selector.fit(X, y + 0.25 * X[:, -1]).get_support(indices=True).tolist() == [15]


def test_importance_for_survival_and_quantiles():
    X, rng = noise(400, 20, 0.5, {}).X, np.random.default_rng(1)
    outcomes = pd.DataFrame({"event": rng.random(400) < 0.6, "time": rng.exponential(size=400)})
    for kind, y in (fastrf.RandomSurvivalForest, outcomes), (fastrf.RandomForestQuantileRegressor, outcomes.time):
        assert np.mean(fastrf.oob_importance(kind(random_state=0).fit(X, y), X, y).scaled > 2) <= 0.15


def test_selection(case):
    """As in Boruta, the luckiest of all the columns may beat the luckiest shadow."""
    selector = fastrf.OOBFeatureSelector(case.forest, max_iter=16).fit(case.X, case.y, **case.arguments)
    assert selector.support_.sum() <= 1


def test_tuning(case):
    X = case.X.iloc[:, :30]
    tuning = fastrf.tune_max_features(case.forest, X, case.y, scoring="roc_auc", n_estimators=200, **case.arguments)
    assert tuning.scores.max() < 0.6


def test_shuffled_labels_of_a_real_table():
    X, y = load_wine(return_X_y=True)
    y = np.random.default_rng(0).permutation(y)
    forest = forest_for(3, 100).fit(X, y)
    assert adjusted_rand_score(fastrf.Proximity(forest, X).clusters(3), y) < 0.05
    assert fastrf.tune_max_features(forest, X, y).errors.min() > fastrf.oob_report(forest, X, y).baseline - 0.05
    assert fastrf.OOBFeatureSelector(forest).fit(X, y).support_.sum() <= 1


@pytest.mark.parametrize("scoring", [None, "neg_brier_score"])
def test_more_trees_do_not_make_noise_important(scoring):
    rng, is_beyond = np.random.default_rng(0), []
    for _ in range(10):
        X, y = rng.normal(size=(200, 4)), rng.random(200) < 0.5
        found = fastrf.oob_importance(forest_for(2, 1000).fit(X, y), X, y, scoring=scoring)
        is_beyond.append(np.abs(found.mean) > 2 * np.array([found.std_error, found.total_error]))
    by_seed, in_all = np.mean(is_beyond, axis=(0, 2))
    assert by_seed > 0.3 and in_all <= 0.15


def test_an_imputer_claims_no_skill_among_many_noise_columns():
    X = np.random.default_rng(0).normal(size=(60, 200))
    assert fastrf.ForestImputer(25, random_state=0).fit(X).oob_errors_.mean() > 0.95
