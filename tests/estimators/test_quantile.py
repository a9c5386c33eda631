"""Quantile forests: their quantiles and intervals, and what the tools say of them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss, r2_score

import fastrf
import naive
from fastrf import (
    RandomForestQuantileRegressor,
)
from samples import numbers


@pytest.mark.parametrize("options", [{}, {"max_depth": 2}], ids=["small leaves", "large leaves"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_quantiles_equal_meinshausens(options, is_weighted):
    (X, y), new, levels = numbers(400, n_classes=0), numbers(30, seed=1)[0], [0, 0.05, 0.5, 0.9, 1]
    weight = np.random.default_rng(0).integers(4, size=400) / 3 if is_weighted else np.ones(400)
    forest = fastrf.RandomForestQuantileRegressor(20, random_state=0, **options).fit(
        X, y, weight if is_weighted else None
    )
    training, order = forest.apply(X), np.argsort(y)

    def quantiles(leaves, trees, donors):
        shared = (training == leaves)[:, trees] * donors[:, None]
        shares = (shared / shared.sum(axis=0)).mean(axis=1)[order]
        return [y[order][(np.cumsum(shares) >= level - 1e-12) & (shares > 0)][0] for level in levels]

    assert forest.predict(new, levels).tolist() == [
        quantiles(leaves, slice(None), weight) for leaves in forest.apply(new)
    ]
    out = naive.copies(forest, 400).T == 0
    assert forest.oob_quantiles(levels)[:50].tolist() == [
        quantiles(training[i], out[i], weight * (np.arange(400) != i)) for i in range(50)
    ]
    assert np.array_equal(forest.set_params(calibrate=False).predict_interval(new, 0.8)[:, 1], forest.predict(new, 0.9))


def test_a_quantile_forest_keeps_its_trees():
    X, y = numbers(n_classes=0)
    forest = fastrf.RandomForestQuantileRegressor(8).fit(X, y)
    before = forest.predict(X)
    with pytest.raises(ValueError, match="cannot be replaced"):
        forest.estimators_ = forest.estimators_[:4]
    assert np.array_equal(forest.predict(X), before)


@pytest.mark.parametrize("kind", ["one input", "leaves of 1", "counts", "weighted"])
def test_intervals_hold_their_share_of_new_targets(kind):
    rng = np.random.default_rng(0)
    X = rng.random((12_000, 1 if kind == "one input" else 3))
    y = rng.poisson(2 + 8 * X[:, 0]) if kind == "counts" else np.sin(5 * X[:, 0]) + rng.normal(0, 0.2 + X[:, 0])
    weight = 0.05 + X[:, 0] ** 2 if kind == "weighted" else np.ones(len(y))
    forest = fastrf.RandomForestQuantileRegressor(min_samples_leaf=1 if kind == "leaves of 1" else 5, random_state=0)
    forest.fit(X[:3000], y[:3000], weight[:3000])
    for coverage in 0.5, 0.8, 0.95:
        low, high = forest.predict_interval(X[3000:], coverage).T
        assert np.all((y.min() <= low) & (low <= high))
        covered = np.average((low <= y[3000:]) & (y[3000:] <= high), weights=weight[3000:])
        assert covered == pytest.approx(coverage, abs=0.035)


def test_intervals_without_the_bootstrap_say_that_they_are_not_calibrated():
    X, y = numbers(n_classes=0)
    forest = fastrf.RandomForestQuantileRegressor(5, bootstrap=False).fit(X, y)
    with pytest.warns(UserWarning, match="cannot be calibrated"):
        assert np.array_equal(forest.predict_interval(X, 0.5), forest.predict(X, [0.25, 0.75]))


def with_outliers(n_rows=400):
    X, y = numbers(n_rows, 3, n_classes=0)
    return X, y + 100 * (np.arange(n_rows) % 20 == 0)


@pytest.mark.parametrize("default", [0.5, 0.9, "mean"])
def test_tools_describe_what_predict_gives(default):
    X, y = with_outliers()
    forest = RandomForestQuantileRegressor(30, default_quantiles=default, oob_score=True, random_state=0).fit(X, y)
    assert np.array_equal(forest.predict(X), forest.predict(X, default))
    np.testing.assert_allclose(forest.oob_prediction_, forest.oob_quantiles())
    assert forest.oob_score_ == pytest.approx(r2_score(y, forest.oob_prediction_))
    found = fastrf.partial_dependence(forest, X, 0, grid_resolution=3, kind="both")
    expected = [forest.predict(np.c_[np.full(400, value), X[:, 1:]]) for value in found.grid_values[0]]
    np.testing.assert_allclose(found.individual[0].T, expected)
    np.testing.assert_allclose(fastrf.partial_dependence(forest, X, 0, grid_resolution=3).average, found.average)
    if default != "mean":
        tuning = fastrf.tune_max_features(forest, X, y, n_estimators=30)
        forest.set_params(max_features=tuning.best).fit(X, y)
        assert tuning.errors.min() == pytest.approx(mean_pinball_loss(y, forest.oob_prediction_, alpha=default))


def test_importance_sees_a_column_that_moves_only_the_spread():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 3))
    y = rng.normal(0, 0.1 + 3 * (X[:, 1] > 0.5))
    forest = RandomForestQuantileRegressor(40, min_samples_leaf=20, default_quantiles=0.9, random_state=0).fit(X, y)
    importance = fastrf.oob_importance(forest, X, y).mean
    assert importance[1] > 5 * np.abs(importance[[0, 2]]).max()


@pytest.mark.filterwarnings("ignore:.*too few")
@pytest.mark.parametrize(
    "tool",
    [
        lambda forest, X, y: fastrf.standard_error(forest, X),
        lambda forest, X, y: fastrf.shap_values(forest, X[:5]),
        lambda forest, X, y: fastrf.oob_report(forest, X, y).error_curve,
        lambda forest, X, y: fastrf.OOBFeatureSelector(forest, n_features=1).fit(X, y).predict(X),
        lambda forest, X, y: forest.to_sklearn().predict(X),
        lambda forest, X, y: len(forest.to_onnx().SerializeToString()),
        lambda forest, X, y: forest.to_treelite().num_tree,
    ],
)
def test_tools_of_the_mean_refuse_quantiles(tool):
    X, y = with_outliers()
    forest = RandomForestQuantileRegressor(10, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match='default_quantiles="mean"'):
        tool(forest, X, y)
    plain = fastrf.RandomForestRegressor(10, min_samples_leaf=5, random_state=0).fit(X, y)
    assert np.array_equal(tool(forest.set_params(default_quantiles="mean"), X, y), tool(plain, X, y))


def test_a_list_of_default_quantiles():
    X, y = with_outliers()
    forest = RandomForestQuantileRegressor(10, default_quantiles=[0.1, 0.9]).fit(X, y)
    assert forest.predict(X).shape == forest.oob_quantiles().shape == (400, 2)
    assert list(fastrf.partial_dependence(forest, X, 0).to_frame()) == ["x0", "quantile 0.1", "quantile 0.9"]
    for refused in lambda: forest.score(X, y), lambda: forest.set_params(oob_score=True).fit(X, y):
        with pytest.raises(ValueError, match="default_quantiles must not be a list"):
            refused()


def test_only_the_mean_is_monotonic():
    X, y = with_outliers()
    forest = RandomForestQuantileRegressor(10, monotonic_cst=[1, 0, 0])
    with pytest.raises(ValueError, match='default_quantiles="mean"'):
        forest.fit(X, y)
    forest.set_params(default_quantiles="mean").fit(X, y)
    assert np.diff(fastrf.partial_dependence(forest, X, 0, kind="both").individual).min() >= 0
    with pytest.warns(UserWarning, match="may break it"):
        forest.predict_interval(X)


@pytest.mark.parametrize("is_split", [False, True])
def test_a_group_is_left_out_of_its_own_quantiles(is_split):
    groups = np.arange(60) // 20
    X, y = np.arange(60.0)[:, None] % 2 * is_split, 10.0 * groups + np.arange(60) % 2
    forest = RandomForestQuantileRegressor(50, random_state=0).fit(X, y, groups=groups)
    lowest, highest = forest.oob_quantiles([0, 1]).T
    assert lowest[groups == 0].min() >= 10 and highest[groups == 2].max() <= 11


def test_a_row_of_no_weight_moves_no_interval():
    X, y = numbers(n_classes=0)
    y, weight = np.exp(y), np.arange(200) > 0
    expected = RandomForestQuantileRegressor(30, random_state=0).fit(X, y, weight).predict_interval(X, 0.98)
    for odd in -999, 1e9:
        forest = RandomForestQuantileRegressor(30, random_state=0).fit(X, np.where(weight, y, odd), weight)
        assert np.array_equal(forest.predict_interval(X, 0.98), expected)
    assert expected.min() > 0


@pytest.mark.parametrize(
    ("n_rows", "coverage", "arguments", "message"),
    [
        (25, 0.99, {}, "needs 199 rows"),
        (8, 0.95, {}, "needs 39 rows"),
        (200, 0.9, {"groups": np.arange(200) // 20}, "from 10 groups .* needs 19 groups"),
        (200, 0.9, {"sample_weight": np.arange(200) < 10}, "from 10 rows' worth"),
    ],
)
def test_an_interval_says_how_many_rows_it_needs(n_rows, coverage, arguments, message, recwarn):
    X, y = numbers(n_rows, n_classes=0)
    forest = RandomForestQuantileRegressor(random_state=0).fit(X, y, **arguments)
    forest.predict_interval(X, 0.7)
    assert not recwarn
    for interval in lambda: forest.predict_interval(X, coverage), lambda: forest.oob_interval(coverage):
        with pytest.warns(UserWarning, match=message):
            interval()


@pytest.mark.filterwarnings("error")
def test_intervals_beyond_the_training_dates_name_the_column(tmp_path):
    X, y = pd.DataFrame({"day": pd.date_range("2020", periods=900), "x": np.arange(900) % 7}), np.arange(900.0)
    RandomForestQuantileRegressor(20, random_state=0).fit(X[100:800], y[100:800]).save(tmp_path / "model")
    forest = fastrf.load(tmp_path / "model")
    forest.predict_interval(X[99:801])
    forest.predict(X)
    with pytest.warns(fastrf.DataWarning, match="'day' has 50 date.s. after all of the training dates"):
        forest.predict_interval(X[850:])
    with pytest.warns(fastrf.DataWarning, match="'day' has 1 date.s. before"):
        forest.predict({"day": "2020-01-01", "x": 0}, quantiles=0.9)


def test_a_quantile_by_name_is_refused():
    X, y = numbers(n_classes=0)
    with pytest.raises(ValueError, match=r"0\.5 is the median"):
        RandomForestQuantileRegressor(2).fit(X, y).predict(X, "median")
