"""Joining fitted forests."""

import numpy as np
import pytest

import fastrf
from samples import dated_table, forest_for, many_levels, mixed


@pytest.mark.parametrize("categorical_splits", ["auto", "exact"])
def test_forests_with_different_levels_merge(categorical_splits, tmp_path):
    tables = [many_levels(n_levels=n_levels, seed=n_levels) for n_levels in (5, 30, 120)]
    forests = [forest_for(0, categorical_splits=categorical_splits).fit(*table) for table in tables]
    fastrf.merge(forests).save(tmp_path / "model")
    X = many_levels(n_levels=150)[0]
    np.testing.assert_allclose(
        fastrf.load(tmp_path / "model").predict(X), np.mean([each.predict(X) for each in forests], 0)
    )


@pytest.mark.parametrize("kind", [fastrf.RandomForestRegressor, fastrf.RandomForestQuantileRegressor])
def test_merge(kind):
    X, y = mixed(n_classes=0)
    first, second = kind(4, random_state=0).fit(X, y), kind(8, random_state=1).fit(X, y)
    merged, options = fastrf.merge([first, second]), {"quantiles": "mean"} if "Quantile" in kind.__name__ else {}
    np.testing.assert_allclose(
        merged.predict(X, **options), (first.predict(X, **options) + 2 * second.predict(X, **options)) / 3
    )
    assert np.isfinite(merged.predict(X)).all()
    assert len(merged.estimators_samples_) == merged.n_estimators == 12
    assert fastrf.oob_importance(merged, X, y).mean.argmax() == 0


def test_forests_on_different_dates_merge():
    X, y = dated_table()
    parts = [
        forest_for(0, random_state=first).fit(X[["noise"]][first : first + 30], y[first : first + 30])
        for first in (0, 30)
    ]
    np.testing.assert_allclose(
        fastrf.merge(parts).predict(X[["noise"]]), np.mean([own.predict(X[["noise"]]) for own in parts], axis=0)
    )


def test_merge_refusals():
    X, y = mixed()
    forest = forest_for(3).fit(X, y)
    others = {
        "one class": forest_for(0).fit(X, y),
        "classes": forest_for(2).fit(X, y > 0),
        "columns": forest_for(3).fit(X[["age"]], y),
    }
    for message, other in {**others, "repeat": forest}.items():
        with pytest.raises(ValueError, match=message):
            fastrf.merge([forest, other])
    with pytest.raises(ValueError, match="one set of training rows"):
        fastrf.oob_report(fastrf.merge([forest, forest_for(3).fit(X[::-1], y[::-1], np.full(200, 1e9))]), X, y)
