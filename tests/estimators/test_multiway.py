"""ID3 and C4.5, and the textbook examples."""

import numpy as np
import pandas as pd
import pytest

from fastrf import C45Classifier, DecisionTreeClassifier, ID3Classifier, information
from fastrf_kernels.single_trees.quinlan import upper_error_rate
from samples import mixed, tennis


@pytest.mark.parametrize("kind", [ID3Classifier, C45Classifier])
def test_the_textbook_tree(kind):
    assert kind().fit(*tennis()).rules().splitlines() == [
        "outlook = overcast: yes (4 rows)",
        "outlook = rain",
        "|   wind = strong: no (2 rows)",
        "|   wind = weak: yes (3 rows)",
        "outlook = sunny",
        "|   humidity = high: no (3 rows)",
        "|   humidity = normal: yes (2 rows)",
    ]


def test_loan_default():
    X = pd.DataFrame(
        {
            "owner": list("ynnynnynnn"),
            "status": list("SMSMDMDSMS"),
            "income": [125, 100, 70, 120, 95, 60, 220, 85, 75, 90],
        }
    )
    y, cuts = [0, 0, 0, 0, 1, 0, 0, 1, 0, 1], [65, 72.5, 80, 87.5, 92.5, 97.5, 110, 122.5, 172.5]
    splits = [None, X.owner, *(X.status == level for level in "MSD"), *(X.income <= cut for cut in cuts)]
    expected = [
        21 / 50,
        12 / 35,
        3 / 10,
        11 / 30,
        2 / 5,
        2 / 5,
        3 / 8,
        12 / 35,
        5 / 12,
        2 / 5,
        3 / 10,
        12 / 35,
        3 / 8,
        2 / 5,
    ]
    assert [information.gini(y, split) for split in splits] == pytest.approx(expected)
    tree = DecisionTreeClassifier(max_depth=1).fit(X, y)
    assert tree.rules().startswith(("status in {M}", "status not in {M}", "income <= 97.5"))
    assert tree.tree_.impurity[1:] @ tree.tree_.n_node_samples[1:] / 10 == pytest.approx(3 / 10)


def test_id3_learns_xor_and_empty_branches_follow_the_parent():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert ID3Classifier().fit(X, [0, 1, 1, 0]).predict(X).tolist() == [0, 1, 1, 0]
    X = [["a", "p"]] * 3 + [["a", "q"]] * 2 + [["a", "r"]] * 2 + [["b", level] for level in "pqrs" * 9]
    tree = ID3Classifier().fit(X, [0] * 3 + [1] * 4 + [2] * 36)
    np.testing.assert_allclose(tree.predict_proba([["a", "s"]]), [[3 / 7, 4 / 7, 0]])


@pytest.mark.parametrize("values", [[1.0, 5.0], ["a", "b"]])
def test_c45_sends_missing_values_down_every_branch(values):
    X = pd.DataFrame({"x": [values[0]] * 30 + [values[1]] * 10 + [None] * 4})
    tree = C45Classifier().fit(X, [0] * 30 + [1] * 14)
    np.testing.assert_allclose(tree.tree_.weighted_n_node_samples, [44, 33, 11])
    np.testing.assert_allclose(tree.predict_proba(X.iloc[[0, 35, 40]])[:, 1], [3 / 33, 1, 14 / 44])
    assert values[0] == "a" or tree.tree_.threshold[0] == 1  # a training value, not the midpoint


def test_c45_prunes_noise():
    X, y = mixed(2500)
    whole, pruned = (C45Classifier(confidence=confidence).fit(X[:800], y[:800]) for confidence in (None, 0.05))
    assert pruned.get_n_leaves() < whole.get_n_leaves()
    assert pruned.score(X[800:], y[800:]) > whole.score(X[800:], y[800:]) - 0.01
    assert [upper_error_rate(n, 0, 0.25, 0.674) for n in (6, 9, 1)] == pytest.approx(
        [0.206, 0.143, 0.75], abs=1e-3
    )  # Quinlan's own
