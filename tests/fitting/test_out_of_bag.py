"""Out-of-bag predictions and their score."""

import numpy as np
import pytest
from sklearn.metrics import recall_score

from samples import forest_for, numbers, pair


def test_rows_never_out_of_bag():
    X, y = pair(0, 1)
    with pytest.warns(UserWarning, match="never out of bag") as caught:
        forest = forest_for(0, 2, oob_score=True).fit(X, y + 100.0)
    assert str(caught[0].message).startswith(f"{np.isnan(forest.oob_prediction_).sum()} of 40")
    assert forest.oob_score_ == 1


def test_class_weights_leave_rare_rows_out_of_bag():
    y = np.repeat([0, 1], [190, 10])
    forest = forest_for(2, 50, class_weight="balanced", oob_score=True).fit(np.c_[y + np.linspace(0, 0.5, 200)], y)
    assert forest.oob_decision_function_[190:].argmax(axis=1).tolist() == [1] * 10


@pytest.mark.parametrize("options", [{"categorical_features": [0]}, {"sampling": "balanced"}])
def test_nothing_leaks_out_of_bag(options):
    rng = np.random.default_rng(0)
    X, y = np.c_[rng.integers(200, size=2000), rng.random(2000)], rng.integers(2, size=2000)
    assert forest_for(2, 60, oob_score=True, **options).fit(X, y).oob_score_ == pytest.approx(0.5, abs=0.04)


def test_a_callable_oob_score_gets_the_labels():
    X, y = numbers(n_classes=0)
    y = np.where(y > 1.5, 1, 2)
    forest = forest_for(2, 40, oob_score=recall_score).fit(X, y)
    assert forest.oob_score_ == np.mean(forest.oob_decision_function_[y == 1].argmax(axis=1) == 0)
