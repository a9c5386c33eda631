"""Permutation importance, and its errors."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fastrf
import naive
from fastrf import oob_importance
from samples import forest_for, mixed, numbers


def draw(seed, index, stop=None):
    """SplitMix64, as the kernels use it."""
    word = (seed + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        word = (word ^ word >> shift) * factor % 2**64
    return word if stop is None else word * stop >> 64


@pytest.mark.parametrize(
    ("n_classes", "options"), [(3, {"min_samples_leaf": 3}), (0, {}), (2, {"combined_features": 2})]
)
@pytest.mark.parametrize("scoring", [None, "error"])
def test_importance_is_that_of_permuting_and_predicting_again(n_classes, options, scoring):
    X, y = mixed(130, n_classes)
    forest = forest_for(n_classes, 4, **options).fit(X, y)
    result, X, rises = oob_importance(forest, X, y, scoring=scoring), forest.encode(X), np.full((4, 130, 4), np.nan)
    share = 1 / (np.bincount(y)[y] * n_classes) if n_classes and not scoring else np.full(130, 1 / 130)
    for_strangers, own_loss = np.zeros(5), 0
    for own, tree, copies, seed in zip(
        rises, naive.trees_of(forest), naive.copies(forest, 130), forest._model.seeds.tolist()
    ):
        circle, seed = [], draw(seed, 3)
        for count, row in enumerate(np.flatnonzero(copies == 0)):
            circle.append(row)
            other = draw(seed, count, count + 1)
            circle[count], circle[other] = circle[other], row

        def losses(rows, tree=tree):
            """Of each of these rows against each target."""
            values = np.array([naive.leaf_value(tree, naive.path(tree, x)[-1]) for x in rows])[:, None]
            if n_classes and not scoring:
                return np.sum((values - np.eye(n_classes)[y]) ** 2, axis=2) / 2
            return 1.0 * (values.argmax(axis=2) != y) if n_classes else (values[..., 0] - y) ** 2

        before = losses(X[circle])
        own_loss += share[circle] @ before[:, circle].diagonal()
        for_strangers[-1] += share[circle] @ before @ share
        for feature in range(4):
            permuted = X[circle]
            permuted[:, feature] = np.roll(permuted[:, feature], -draw(seed, -1 - feature, len(circle)))
            rise = losses(permuted) - before
            own[circle, feature] = rise[:, circle].diagonal()
            for_strangers[feature] += share[circle] @ rise @ share
    bias = for_strangers[:4] / (4 * (1 - 1 / 130) ** 130) * min(1, own_loss / for_strangers[-1])
    np.testing.assert_allclose(result.bias, bias, 0.01, 1e-12)
    rises = np.ma.masked_invalid(rises)
    by_tree = rises.mean(axis=1)
    if n_classes and not scoring:
        by_tree = np.mean([rises[:, y == label].mean(axis=1) for label in range(n_classes)], axis=0)
    np.testing.assert_allclose(result.mean, by_tree.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(result.std_error, by_tree.std(axis=0) / 2, atol=1e-12)
    np.testing.assert_allclose(result.per_case, rises.mean(axis=0).filled(np.nan), atol=1e-12)
    for label in range(n_classes):
        np.testing.assert_allclose(result.per_class[label], rises[:, y == label].mean(axis=1).mean(axis=0), atol=1e-12)


@pytest.mark.parametrize(("n_classes", "scoring"), [(0, None), (3, None), (3, "error"), (0, "r2")])
def test_the_total_error_is_near_the_spread_over_training_sets(n_classes, scoring):
    tables = [numbers(300, 3, n_classes, seed) for seed in range(16)]
    found = [oob_importance(forest_for(n_classes, 100).fit(X, y), X, y, scoring=scoring) for X, y in tables]
    ratios = np.mean([each.total_error for each in found], 0) / np.std([each.mean for each in found], 0, ddof=1)
    assert np.all((ratios > 0.6) & (ratios < (3 if scoring == "r2" else 2)))
    assert np.all(found[0].mean[:2] > 2 * found[0].total_error[:2])


@pytest.mark.parametrize("leaf", [1, 20])
def test_importance_sees_a_rare_class(leaf):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(5000, 9)), rng.random(5000) < 0.05]
    y = rng.random(5000) < np.where(X[:, 9], 0.2, 0.01)
    mean = oob_importance(forest_for(2, 50, min_samples_leaf=leaf).fit(X, y), X, y).mean
    assert mean[9] > 3 * mean[:9].max()


def test_importance_and_tuning_by_a_scorer():
    X, y = numbers(300, n_classes=2)
    forest = forest_for(2, 50, oob_score="roc_auc").fit(X, y)
    found = fastrf.oob_importance(forest, X, y, scoring="roc_auc", features={"first": [0], "all": range(5)})
    rng, is_out, areas = np.random.default_rng(0), naive.copies(forest, 300) == 0, []
    for _ in range(5):
        shares = naive.tree_predictions(forest, np.c_[X[rng.permutation(300), 0], X[:, 1:]])[..., 1]
        areas.append(metrics.roc_auc_score(y, (shares * is_out).sum(axis=0) / is_out.sum(axis=0)))
    assert found.mean[0] == pytest.approx(forest.oob_score_ - np.mean(areas))
    assert found.mean[1] == pytest.approx(forest.oob_score_ - 0.5, abs=0.05)
    tuning = fastrf.tune_max_features(forest, X, y, scoring="roc_auc", n_estimators=50)
    assert tuning.errors[tuning.max_features == 2] == pytest.approx(1 - forest.oob_score_)
    assert tuning.to_frame().roc_auc[tuning.max_features == 2].item() == pytest.approx(forest.oob_score_)
    assert ["2", f"{forest.oob_score_:.4g}"] in [line.split() for line in str(tuning).splitlines()]


@pytest.mark.parametrize("kind", ["scorer", "survival", "quantile"])
def test_error_bars_of_the_whole_forest_cover_its_seed(kind):
    X, y = numbers(300, 8, n_classes=0)
    if kind == "survival":
        make, y = fastrf.RandomSurvivalForest, pd.DataFrame({"event": X[:, 7] < 1, "time": np.exp(y)})
    else:
        make = fastrf.RandomForestRegressor if kind == "scorer" else fastrf.RandomForestQuantileRegressor
    forests = [make(50, max_features=2, random_state=seed).fit(X, y) for seed in range(8)]
    found = [fastrf.oob_importance(each, X, y, scoring="r2" if kind == "scorer" else None) for each in forests]
    claimed = np.mean([each.std_error[2:] ** 2 for each in found])
    assert 0.7 < np.sqrt(claimed / np.var([each.mean[2:] for each in found], axis=0, ddof=1).mean()) < 2


def test_a_set_of_copies_is_worth_the_column():
    """The reference is the same forest, with its splits on the copy moved to the column."""
    X, y = numbers(600, n_classes=0)
    X = np.c_[X, X[:, 0]]
    forest = forest_for(0, 60, max_features=None).fit(X, y)
    found = fastrf.oob_importance(forest, X, y, features={"both": [0, 5], "one": 0, "other": [1]})
    alone = fastrf.oob_importance(forest, X, y)
    assert np.array_equal(found.mean[1:], alone.mean[:2])
    assert np.array_equal(found.per_case[:, 1:], alone.per_case[:, :2])
    forest._model.arrays.feature[(forest._model.arrays.feature == 5)] = 0
    assert found.mean[0] == pytest.approx(fastrf.oob_importance(forest, X, y).mean[0])
