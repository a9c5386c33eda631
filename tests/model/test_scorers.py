"""scikit-learn's scorers and metrics, applied out of bag."""

import numpy as np
import pytest
from sklearn import metrics

import fastrf
from samples import forest_for, numbers


@pytest.mark.parametrize("scorer", ["roc_auc", metrics.roc_auc_score, metrics.get_scorer("roc_auc")])
def test_a_scorer_gets_probabilities(scorer):
    X, y = numbers(300, n_classes=2)
    forest = forest_for(2, 40, oob_score=scorer).fit(X, np.array(["no", "yes"])[y])
    assert forest.oob_score_ == pytest.approx(metrics.roc_auc_score(y, forest.oob_decision_function_[:, 1]))


def test_bare_metrics():
    X, y = numbers(300)
    forest = forest_for(3, 40, oob_score=metrics.log_loss).fit(X, y)
    assert forest.oob_score_ == pytest.approx(metrics.log_loss(y, forest.oob_decision_function_))
    forest.set_params(oob_score=metrics.cohen_kappa_score).fit(X, y)
    assert forest.oob_score_ == pytest.approx(
        metrics.cohen_kappa_score(y, forest.oob_decision_function_.argmax(axis=1))
    )


def test_scorers_on_zeros_and_on_a_class_without_weight():
    X, y = numbers(300)
    forest = forest_for(0, 40, min_samples_leaf=40).fit(X, y)
    assert fastrf.oob_importance(forest, X, y, scoring="neg_mean_poisson_deviance").mean.argmax() == 0
    forest = forest_for(3, 40, oob_score="neg_log_loss").fit(X, y, y < 2)
    assert forest.oob_score_ == pytest.approx(-metrics.log_loss(y[y < 2], forest.oob_decision_function_[y < 2, :2]))
