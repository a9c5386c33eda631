"""Targets and tables at the extremes: huge, rare, constant, or endlessly split."""

import numpy as np
import pytest

from fastrf import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestRegressor,
)
from samples import forest_for, numbers


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e160, 0), (1e-200, 0), (1, 1e8)])
def test_target_scale(scale, shift, criterion):
    X = np.random.default_rng(0).random((200, 3))
    step = (X[:, 0] > 0.5) * 1.0
    unit, scaled = (
        forest_for(0, 30, criterion=criterion, oob_score=True, max_features=None).fit(X, y)
        for y in (step, shift + scale * step)
    )
    np.testing.assert_allclose((scaled.predict(X) - shift) / scale, unit.predict(X), atol=1e-6)
    np.testing.assert_allclose(scaled.feature_importances_, unit.feature_importances_, atol=1e-6)
    assert scaled.oob_score_ == pytest.approx(unit.oob_score_)


def test_rare_tail():
    x = np.arange(5000.0)[:, None]
    forest = RandomForestRegressor(random_state=0).fit(x, 100.0 * (x[:, 0] >= 4992))
    assert forest.predict([[4999], [4979]]).tolist() == [100, 0]


def test_deep_trees():
    x = np.arange(4000)[:, None]
    tree = DecisionTreeClassifier().fit(x, x[:, 0] % 2)
    assert tree.score(x, x[:, 0] % 2) == 1
    assert tree.get_depth() > 1000
    assert len(tree.rules().splitlines()) == tree.to_sklearn().tree_.node_count - 1


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_constant_input(value):
    forest = forest_for(2, 3).fit(np.full((30, 2), value), np.arange(30) % 2)
    assert len(forest.arrays_.kind) == 3
    assert forest.feature_importances_.tolist() == [0, 0]
    assert forest.apply(np.ones((20, 2))).max() == 0
    assert np.array_equal(forest.predict_proba(np.ones((20, 2)))[:1], forest.predict_proba(np.ones((1, 2))))


@pytest.mark.parametrize("huge", [9.97e36, 1e120])
def test_one_huge_target_does_not_hide_the_other_impurities(huge):
    X, y = numbers(300, n_classes=0)
    usual, extreme = (
        DecisionTreeRegressor(ccp_alpha=1e-3, random_state=0).fit(X, np.r_[own, y[1:]]) for own in (1e12, huge)
    )
    assert extreme.get_n_leaves() == usual.get_n_leaves() > 10
    with pytest.raises(ValueError, match="code for a missing value"):
        usual.fit(X, np.r_[1e300, y[1:]])
