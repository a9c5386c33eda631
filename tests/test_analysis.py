"""Out-of-bag analysis, SHAP, partial dependence and quantiles against their definitions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import fastrf
import naive
from fastrf import oob_importance, oob_report, partial_dependence, shap_values
from samples import forest_for, mixed, numbers, same_trees


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_report_for_classes(voting):
    X, y = mixed(150)
    forest = forest_for(3, 9, min_samples_leaf=4, voting=voting).fit(X, y)
    report, shares, out = (
        oob_report(forest, X, y),
        naive.tree_predictions(forest, forest.encode(X)),
        naive.copies(forest, 150) == 0,
    )
    sums, seen, votes = np.cumsum(shares * out[:, :, None], axis=0), np.cumsum(out, axis=0) > 0, shares.argmax(axis=2)
    np.testing.assert_allclose(
        report.error_curve, [np.mean((own.argmax(axis=1) != y)[rows]) for own, rows in zip(sums, seen)]
    )
    np.testing.assert_allclose(report.tree_errors, [np.mean((own != y)[rows]) for own, rows in zip(votes, out)])
    assert 1 - np.trace(report.confusion) / report.n_scored == pytest.approx(report.error)
    Q = (np.eye(3)[votes] * out[:, :, None]).sum(axis=0) / np.where(seen[-1], out.sum(axis=0), np.nan)[:, None]
    rival = np.where(np.eye(3)[y], -1, Q).argmax(axis=1)
    margins = Q[range(150), y] - Q[range(150), rival]
    deviation = np.mean([np.std((1.0 * (own == y) - (own == rival))[rows]) for own, rows in zip(votes, out)])
    strength, correlation = np.nanmean(margins), np.nanvar(margins) / deviation**2
    np.testing.assert_allclose(report.margins, margins, atol=1e-12)
    assert (report.strength, report.correlation) == pytest.approx((strength, correlation))
    assert report.bound == pytest.approx(correlation * (1 - strength**2) / strength**2)
    assert f"{report.error:.2%}" in str(report)


def test_report_for_numbers():
    X, y = numbers(n_classes=0)
    forest = forest_for(0, 30, oob_score=True).fit(X, y * 50)
    report, squares = oob_report(forest, X, y * 50), (naive.tree_predictions(forest, X)[:, :, 0] - y * 50) ** 2
    errors = np.average(squares, axis=1, weights=naive.copies(forest, 200) == 0)
    assert report.error == pytest.approx(np.mean((forest.oob_prediction_ - y * 50) ** 2))
    assert report.correlation == pytest.approx(report.error / np.sqrt(errors).mean() ** 2)
    assert report.error <= report.bound == pytest.approx(report.correlation * errors.mean())


@pytest.mark.parametrize("analysis", [oob_report, oob_importance])
def test_only_the_training_rows_are_taken(analysis):
    X, y = numbers(600, 20)
    X = X.astype(np.float32)
    forest, edited = forest_for(3).fit(X, y), X.copy()
    edited[555, 17] *= -1
    for form in np.asfortranarray(X, np.float64), pd.DataFrame(X), sparse.csr_array(X):
        assert str(analysis(forest, form, y)) == str(analysis(forest, X, y))
    for rows, labels in (X[::-1], y[::-1]), (X[1:], y[1:]), (edited, y), (-X, y), (X[:, ::-1], y), (X, np.roll(y, 1)):
        with pytest.raises(ValueError, match="not the training"):
            analysis(forest, rows, labels)
    with pytest.raises(ValueError, match="bootstrap=True"):
        analysis(forest_for(3, bootstrap=False).fit(X, y), X, y)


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


@pytest.mark.parametrize("n_classes", [0, 3])
def test_tuning_walks_towards_the_best_and_presorts_once(n_classes, monkeypatch):
    from fastrf_kernels.growing import plan

    (X, y), presort, calls = numbers(500, 36, n_classes), plan.presort, []
    monkeypatch.setattr(plan, "presort", lambda *arguments: calls.append(1) or presort(*arguments))
    tuning = fastrf.tune_max_features(forest_for(n_classes), X, y, improve=0.05)
    assert len(calls) == 1
    assert tuning.max_features[:3].tolist() == ([3, 6, 12] if n_classes else [6, 12, 24])
    forest = forest_for(n_classes, tuning.n_estimators, max_features=tuning.best).fit(X, y)
    assert oob_report(forest, X, y).error == pytest.approx(tuning.errors.min())


@pytest.mark.parametrize(
    "estimator", [forest_for(3, 2, min_samples_leaf=3), forest_for(0, 2), fastrf.C45Classifier()], ids=repr
)
def test_shap_equals_shapleys_formula(estimator):
    X, y = mixed(70)
    X = X.drop(columns="noise")
    estimator.fit(X, y)
    X = X.dropna()[:18] if estimator.spreads_missing else X[:18]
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


@pytest.mark.parametrize("features", ["size", "colour", ["age", "colour"], [0, 2]])
@pytest.mark.parametrize(
    "estimator", [forest_for(3), forest_for(0), forest_for(0, combined_features=2), fastrf.ID3Classifier()], ids=repr
)
def test_partial_dependence_equals_brute_force(estimator, features):
    X, y = mixed(120)
    X = X.assign(age=(X.age * 2).round().astype("Int64"), size=X["size"].round(0), noise=X.noise > 0)
    result = partial_dependence(estimator.fit(X, y), X, features, grid_resolution=5)
    for place in np.ndindex(result.average.shape[1:]):
        changed = X.assign(
            **{name: axis[at] for name, axis, at in zip(result.feature_names, result.grid_values, place)}
        )
        expected = getattr(estimator, "predict_proba", estimator.predict)(changed).mean(axis=0)
        np.testing.assert_allclose(result.average[:, *place], expected, atol=1e-12)
    assert all(pd.isna(axis[-1]) for axis in result.grid_values)


def test_partial_dependence_grids():
    X, y = numbers(n_classes=2)
    X[:, 1] = np.round(X[:, 1] * 3)
    forest = forest_for(2).fit(X, y)
    result = partial_dependence(forest, X, [0, 1], grid_resolution=4, custom_values={0: [-1, 1]})
    assert result.average.shape == (1, 2, 4)
    assert not np.any(result.grid_values[1] % 1)
    assert np.array_equal(
        partial_dependence(forest, sparse.csr_array(X), 0).average, partial_dependence(forest, X, 0).average
    )


def test_the_grid_of_an_empty_column_is_one_gap():
    X, y = mixed()
    X["empty"] = None
    assert fastrf.partial_dependence(forest_for(3).fit(X, y), X, "empty").grid_values[0].dtype == object


@pytest.mark.parametrize("leaf", [1, 20])
def test_importance_sees_a_rare_class(leaf):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(5000, 9)), rng.random(5000) < 0.05]
    y = rng.random(5000) < np.where(X[:, 9], 0.2, 0.01)
    mean = oob_importance(forest_for(2, 50, min_samples_leaf=leaf).fit(X, y), X, y).mean
    assert mean[9] > 3 * mean[:9].max()


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_nothing_is_selected_from_noise(form):
    rng = np.random.default_rng(1)
    X, y = form(rng.normal(size=(200, 20))), rng.random(200) < 0.3
    with pytest.warns(UserWarning, match="none is selected"):
        selector = fastrf.OOBFeatureSelector(forest_for(2, 100)).fit(X, y)
    assert selector.transform(X).shape[1] == selector.support_.sum() == 0
    np.testing.assert_allclose(selector.predict_proba(X)[:, 1], np.full(200, y.mean()), atol=0.02)
