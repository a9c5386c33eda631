"""The search for `max_features`."""

import numpy as np
import pytest

import fastrf
from fastrf import oob_report
from samples import forest_for, numbers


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


def test_tuning_does_not_depend_on_the_seed():
    """A weak signal for a rare class, where 50 trees choose at random and fewer candidates are truly better."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 16))
    y = X.sum(axis=1) / 4 + rng.logistic(size=1500) > 3
    found = [fastrf.tune_max_features(forest_for(2, random_state=seed), X, y, scoring="roc_auc") for seed in range(4)]
    bests = sorted(tuning.best for tuning in found)
    assert bests[-2] <= 2 and bests[-1] <= 4  # about one seed in 16 gives 4
    assert fastrf.tune_max_features(forest_for(0), X, X[:, 0]).n_estimators == 200  # a clear case stops early


def test_tuning_counts_only_the_features_that_can_be_drawn():
    X, y = numbers(100, 60)
    assert fastrf.tune_max_features(forest_for(3, feature_weights=np.arange(60) < 5), X, y).max_features.max() <= 5
