"""Partial dependence, against brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastrf
from fastrf import partial_dependence
from samples import forest_for, mixed, numbers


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


def test_individual_curves():
    X, y = mixed(n_classes=2)
    forest = forest_for(2).fit(X, y)
    found = fastrf.partial_dependence(forest, X, "size", kind="both", grid_resolution=5)
    expected = [forest.predict_proba(X.assign(size=value))[:, 1] for value in found.grid_values[0]]
    np.testing.assert_allclose(found.individual[0].T, expected)
    np.testing.assert_allclose(found.average, fastrf.partial_dependence(forest, X, "size", grid_resolution=5).average)
    assert len(fastrf.plot.partial_dependence(found).lines) > 200
