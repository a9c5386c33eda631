"""Which features are candidates in a node."""

import numpy as np
import pytest
from sklearn.base import clone

import fastrf
from samples import forest_for, numbers, same_trees


@pytest.mark.parametrize("kind", [fastrf.RandomForestRegressor, fastrf.ExtraTreesRegressor])
def test_features_are_drawn_by_their_weights(kind):
    X, y = numbers(60, n_classes=0)
    forest = kind(2000, max_features=1, max_depth=1, feature_weights=[1, 0, 3, 6, 1e-9], random_state=0).fit(X, y)
    roots = forest.arrays_.feature[forest.arrays_.node_start[:-1]]
    assert np.bincount(roots, minlength=5) / 2000 == pytest.approx([0.1, 0, 0.3, 0.6, 0], abs=0.03)
    forest.set_params(n_estimators=50, max_depth=None, max_features=None).fit(X, y)
    assert set(forest.arrays_.feature[forest.arrays_.child != 0]) == {0, 2, 3, 4}


@pytest.mark.parametrize("options", [{}, {"top_features": 2}, {"always_features": [0]}])
def test_light_features_are_drawn_by_their_weights_once_the_heavy_are_used_up(options):
    X, y = numbers(60, 6, n_classes=0)
    X[:, :3], weights = 0, [1e200, 1e100, 1e50, 1e-100, 3e-100, 6e-100]
    forest = forest_for(0, 600, max_features=1, max_depth=2, feature_weights=weights, **options)
    if "always_features" in options:
        forest.set_params(max_features=3, redraw_constant=False)
    splits = forest.fit(X, y).arrays_.feature[forest.arrays_.child != 0]
    assert np.bincount(splits)[3:] / len(splits) == pytest.approx([0.1, 0.3, 0.6], abs=0.03)
    assert same_trees(clone(forest).set_params(n_jobs=1).fit(X, y), forest)


@pytest.mark.parametrize("options", [{}, {"subspace": 3}])
def test_always_features(options):
    X, _ = numbers(100, 30)
    forest = forest_for(2, 40, max_features=1, always_features=[17], **options).fit(X, X[:, 17] > 0)
    assert forest.arrays_.feature[forest.arrays_.child != 0].tolist() == [17] * 40


def test_constant_draws_may_make_a_leaf():
    X = np.c_[np.arange(20), np.zeros((20, 3))]
    for redraw_constant, share in (True, 1), (False, 0.25):
        forest = forest_for(2, 800, max_features=1, redraw_constant=redraw_constant).fit(X, X[:, 0] > 9)
        assert np.mean(np.diff(forest.arrays_.node_start) > 1) == pytest.approx(share, abs=0.05)


def test_raw_inputs_keep_their_scale():
    X, y = numbers(200, 2, 0)
    X[:, 0] *= 1e-6
    errors = [
        1 - forest_for(0, 40, combined_features=2, oob_score=True, standardize=flag).fit(X, y).oob_score_
        for flag in (True, False)
    ]
    assert errors[0] < 0.4 < 0.7 < errors[1]
