"""Survival forests against brute force, and against scikit-survival's measures."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sksurv import metrics

import fastrf
import naive
from fastrf import RandomSurvivalForest
from runtimes import run_onnx
from samples import many_levels, same_trees


def censored(n_rows=120, seed=0, decimals=1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    lifetimes, ends = rng.exponential(np.exp(-X[:, 0])), rng.exponential(1.5, n_rows)
    X[:, 1] = np.where(rng.random(n_rows) < 0.1, np.nan, np.round(X[:, 1]))
    return X, np.rec.fromarrays(
        [lifetimes <= ends, np.round(np.minimum(lifetimes, ends), decimals)], names="event,time"
    )


def hazards(y, weight, times):
    return np.array([weight @ (y.event & (y.time == t)) / (weight @ (y.time >= t) or 1) for t in times])


def log_rank(y, weight, sides):
    times = np.unique(y.time)
    exposure = weight * np.cumsum(hazards(y, weight, times))[np.searchsorted(times, y.time)]
    parts = [(weight[left] @ y.event[left], exposure[left].sum(), exposure[~left].sum()) for left in sides]
    return [(died - here) ** 2 * (1 / here + 1 / there) if here * there else 0 for died, here, there in parts]


@pytest.mark.parametrize(("n_rows", "options"), [(120, {}), (60, {"min_samples_leaf": 1}), (900, {"max_depth": 2})])
@pytest.mark.parametrize("decimals", [1, 9])
@pytest.mark.parametrize("bootstrap", [True, False])
def test_splits_and_curves_equal_brute_force(bootstrap, decimals, n_rows, options):
    (X, y), weight = censored(n_rows, n_rows, decimals), np.random.default_rng(0).lognormal(size=n_rows)
    forest = RandomSurvivalForest(1, max_features=None, bootstrap=bootstrap, random_state=0, **options).fit(
        X, y, weight
    )
    [tree], weight = naive.trees_of(forest), naive.copies(forest, n_rows)[0] if bootstrap else weight
    found, times, least = (
        naive.rows_by_node(tree, X, np.flatnonzero(weight)),
        forest.unique_times_,
        forest.min_samples_leaf,
    )
    for node, rows in found.items():
        if tree.child[node]:
            sides = [
                left
                for x in X[rows].T
                for left in naive.partitions(x, False)
                if least <= left.sum() <= len(rows) - least
            ]
            chosen, *others = log_rank(y[rows], weight[rows], [np.isin(rows, found[tree.child[node]]), *sides])
            assert chosen == pytest.approx(max(others), rel=1e-6, abs=1e-9)
            continue
        steps, row = hazards(y[rows], weight[rows], times), X[rows[:1]]
        np.testing.assert_allclose(forest.predict_survival_function(row, True)[0], np.cumprod(1 - steps), atol=1e-12)
        np.testing.assert_allclose(forest.predict_cumulative_hazard_function(row)[0].y, np.cumsum(steps), atol=1e-12)
        assert forest.predict(row)[0] == pytest.approx(np.cumsum(steps)[forest.is_event_time_].sum())


def test_curves_at_any_times():
    X, y = censored()
    forest, times = RandomSurvivalForest(10, random_state=0).fit(X, y), [0.55, 0, 99, 0.1, 0.55]
    for predict in forest.predict_survival_function, forest.predict_cumulative_hazard_function:
        np.testing.assert_allclose(predict(X, times=times), [curve(times) for curve in predict(X)], atol=1e-12)
    assert len(fastrf.plot.survival_curves(forest.predict_survival_function(X[:3]), ["$a", "b", "b"]).lines) == 3
    with pytest.raises(ValueError, match="times="):
        forest.predict_survival_function(np.zeros((10**5, 3)), times=np.arange(10**4))


def test_scores_equal_scikit_survivals():
    X, y = censored(300, decimals=9)  # it takes a row that is censored at an event's time for lost before
    forest, times = RandomSurvivalForest(30, oob_score=True, random_state=0).fit(X, y), np.arange(1, 10) / 8
    assert forest.score(X, y) == pytest.approx(
        metrics.concordance_index_censored(y.event, y.time, forest.predict(X))[0]
    )
    assert forest.oob_score_ == pytest.approx(
        metrics.concordance_index_censored(y.event, y.time, forest.oob_prediction_)[0]
    )
    sums, is_out = np.zeros((300, 9)), naive.copies(forest, 300) == 0
    for leaves, copies, out in zip(forest.apply(X).T, naive.copies(forest, 300), is_out):
        for leaf in np.unique(leaves[out]):
            steps = hazards(y, copies * (leaves == leaf), forest.unique_times_)
            sums[out & (leaves == leaf)] += np.cumprod(1 - steps)[
                np.searchsorted(forest.unique_times_, times, "right") - 1
            ]
    expected = metrics.integrated_brier_score(y, y, sums / is_out.sum(axis=0)[:, None], times)
    assert forest.oob_brier_score(times) == pytest.approx(expected)


@pytest.mark.parametrize("scale", [600, 10_000], ids=["many events", "few events"])
def test_the_brier_score_where_all_survivors_are_censored_at_the_end(scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    lifetimes = np.ceil(rng.exponential(scale * np.exp(X[:, 0] / 2)))
    y = pd.DataFrame({"died": lifetimes <= 730, "days": np.minimum(lifetimes, 730)})
    forest = RandomSurvivalForest(40, random_state=0).fit(X, y)
    bags, leaves = naive.copies(forest, 400), forest.apply(X).T

    def plain_score(time):
        sums = np.zeros(400)
        for own, copies in zip(leaves, bags):
            for leaf in np.unique(own):
                alive = np.average(lifetimes > time, weights=copies * (own == leaf))
                sums[(own == leaf) & (copies == 0)] += alive
        return np.mean((sums / np.sum(bags == 0, axis=0) - (lifetimes > time)) ** 2)

    assert forest.oob_brier_score(730) == pytest.approx(plain_score(730))
    assert forest.oob_brier_score([365, 730]) == pytest.approx((plain_score(365) + plain_score(730)) / 2)
    assert plain_score(30) < forest.oob_brier_score() < 0.25
    with pytest.raises(ValueError, match="follow-up ends at 730"):
        forest.oob_brier_score([365, 731])


@pytest.mark.parametrize("times", [[0.3], [0, 0.01, 0.5, 2, 99], None])
def test_curves_of_large_leaves_are_the_same_in_a_batch(times):
    X, y = censored(3000, decimals=3)
    forest = RandomSurvivalForest(5, max_depth=2, random_state=0).fit(X, y)
    for predict in forest.predict_survival_function, forest.predict_cumulative_hazard_function:
        np.testing.assert_allclose(predict(X, True, times=times)[:9], predict(X[:9], True, times=times), atol=1e-12)


def test_the_rest_of_fastrf_works_or_says_why_not(tmp_path):
    (X, effect), rng = many_levels(600, n_levels=20), np.random.default_rng(1)
    y = pd.DataFrame({"died": (rng.random(600) < 0.7).astype(int), "days": rng.exponential(np.exp(-effect))})
    groups = np.arange(600) // 2
    fitted = RandomSurvivalForest(30, oob_score=True, random_state=0).fit(X, y, groups=groups)
    assert same_trees(fitted, RandomSurvivalForest(30, random_state=0).fit(X, pl.from_pandas(y), groups=groups))
    fitted.save(tmp_path / "model")
    forest, risks = fastrf.load(tmp_path / "model"), fitted.predict(X)
    assert forest.oob_brier_score() == fitted.oob_brier_score() < 0.2
    np.testing.assert_allclose(
        forest.predict_cumulative_hazard_function(X, True)[:, forest.is_event_time_].sum(axis=1), risks
    )
    assert fastrf.oob_importance(forest, X, y).to_frame().feature.tolist() == ["x", "shop", "noise"]
    assert fastrf.tune_max_features(forest, X, y).errors.min() == pytest.approx(1 - forest.oob_score_, abs=0.03)
    values, expected = fastrf.shap_values(forest, X, return_expected=True)
    np.testing.assert_allclose(values.sum(axis=1) + expected, risks)
    assert np.diff(fastrf.partial_dependence(forest, X, "x", grid_resolution=3).average).min() > 0
    assert fastrf.Proximity(forest, X, "gap") @ np.ones(600) == pytest.approx(1)
    np.testing.assert_allclose(run_onnx(forest, X)[0], risks)
    assert (
        len(fastrf.merge([forest, RandomSurvivalForest(5).fit(X, y, groups=groups)]).predict_survival_function(X))
        == 600
    )
    for refused in (
        lambda: fastrf.oob_report(forest, X, y),
        lambda: fastrf.OOBFeatureSelector(forest).fit(X, y),
        forest.to_sklearn,
    ):
        with pytest.raises(ValueError, match="survival forest"):
            refused()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"time": [3, 4, 5], "event": [1, 0, 1]}, "swapped"),
        ({"status": [1, 2, 2], "time": [3, 4, 5]}, "'status', must hold 1"),
        ({"event": [1, 0, 1], "time": [3, -4, 5]}, "not negative"),
        ({"event": [1, 0, 1], "time": [3, None, 5]}, "missing value in row 1"),
        ({"event": [0, 0, 0], "time": [3, 4, 5]}, "no event"),
        ({"event": ["dead", "alive", "dead"], "time": [3, 4, 5]}, "numbers or booleans"),
        ({"time": [3, 4, 5]}, "two columns"),
    ],
)
def test_bad_outcomes(columns, message):
    with pytest.raises(ValueError, match=message):
        RandomSurvivalForest().fit(np.eye(3), pd.DataFrame(columns))


def test_rows_of_no_weight_change_no_risk():
    (X, y), is_kept = censored(decimals=9), np.arange(120) % 2 == 0
    forest = RandomSurvivalForest(3, bootstrap=False, random_state=0)
    np.testing.assert_allclose(forest.fit(X, y, is_kept).predict(X), forest.fit(X[is_kept], y[is_kept]).predict(X))
    assert np.array_equal(clone(forest).fit(X, y, is_kept).unique_times_, forest.unique_times_)
