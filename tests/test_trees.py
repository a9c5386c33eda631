"""ID3, C4.5, pruning, rules, and the textbook examples."""

import re

import numpy as np
import pandas as pd
import pytest

import naive
from fastrf import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, datasets, information
from fastrf_kernels.single_trees.quinlan import upper_error_rate
from samples import mixed, numbers

DAYS = "shhwn shhsn ohhwy rmhwy rcnwy rcnsn ocnsy smhwn scnwy rmnwy smnsy omhsy ohnwy rmhsn"


def tennis():
    """Quinlan's 14 days, by their initials."""
    words = {
        "outlook": "sunny overcast rain",
        "temperature": "hot mild cool",
        "humidity": "high normal",
        "wind": "weak strong",
    }
    columns = {
        name: [{word[0]: word for word in own.split()}[day[i]] for day in DAYS.split()]
        for i, (name, own) in enumerate(words.items())
    }
    return pd.DataFrame(columns), ["yes" if day[4] == "y" else "no" for day in DAYS.split()]


def test_play_tennis_figures():
    X, y = tennis()
    functions = (
        information.conditional_entropy,
        information.gain,
        lambda y, x: information.split_information(x),
        information.gain_ratio,
    )
    expected = [
        [0.693536, 0.246750, 1.577406, 0.156428],
        [0.911063, 0.029223, 1.556657, 0.018773],
        [0.788450, 0.151836, 1, 0.151836],
        [0.892159, 0.048127, 0.985228, 0.048849],
    ]
    assert information.entropy(y) == pytest.approx(0.940286, abs=1e-6)
    np.testing.assert_allclose([[function(y, X[name]) for function in functions] for name in X], expected, atol=1e-6)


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


@pytest.mark.parametrize("method", ["reduced_error", "early_stop"])
@pytest.mark.parametrize(
    "estimator",
    [DecisionTreeClassifier(random_state=0), C45Classifier(confidence=None), DecisionTreeRegressor(random_state=0)],
    ids=repr,
)
def test_pruning_on_validation_rows(estimator, method):
    X, y = numbers(500)
    [tree], values = naive.trees_of(estimator.fit(X[:250], y[:250])), estimator.tree_.value[:, 0]
    found = naive.rows_by_node(tree, X, range(250, 500))

    def as_leaf(node):
        own = y[found.get(node, [])]
        return np.sum(own != values[node].argmax()) if tree.n_values > 1 else np.sum((own - values[node, 0]) ** 2)

    def pruned(node):
        """Its loss and its leaves."""
        below = naive.children(tree, node)
        if not below or (method == "early_stop" and sum(map(as_leaf, below)) > as_leaf(node) + 1e-9):
            return as_leaf(node), 1
        kept = np.sum([pruned(child) for child in below], axis=0)
        return (as_leaf(node), 1) if method == "reduced_error" and as_leaf(node) <= kept[0] + 1e-9 else kept

    predicted = estimator.prune(X[250:], y[250:], method).predict(X[250:])
    loss = np.sum(predicted != y[250:]) if tree.n_values > 1 else np.sum((predicted - y[250:]) ** 2)
    assert (loss, estimator.get_n_leaves()) == pytest.approx(tuple(pruned(0)))


def test_cost_complexity_chosen_by_validation():
    X, y = numbers(400, n_classes=0)
    tree = DecisionTreeRegressor(random_state=0, min_samples_leaf=3)
    alphas = tree.cost_complexity_pruning_path(X[:200], y[:200]).ccp_alphas
    best = max(tree.set_params(ccp_alpha=alpha).fit(X[:200], y[:200]).score(X[200:], y[200:]) for alpha in alphas)
    tree.set_params(ccp_alpha=0).fit(X[:200], y[:200]).prune(X[200:], y[200:], "cost_complexity")
    assert tree.score(X[200:], y[200:]) == pytest.approx(best)


def test_rules_speak_in_the_columns_own_terms():
    y = [0, 0, 1, 1]
    columns = {
        "when <= 2024-01-03": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-04", "2024-01-05"]),
        "when <= 1.5 or missing": [1, None, 2, 3],
        "when is present": [1, 2, None, None],
        "when in {'a\\nb'}": ["a\nb", "a\nb", "c", "c"],
    }
    for condition, values in columns.items():
        assert DecisionTreeClassifier().fit(pd.DataFrame({"when": values}), y).rules().startswith(condition + ":")
    close = DecisionTreeClassifier().fit([[51.50001], [51.50002], [51.50003], [51.50004]], [0, 1, 0, 1]).rules()
    assert len(set(re.findall(r"51\.5\d*", close))) == 3
    X, y = numbers(n_features=2)
    tree = DecisionTreeClassifier(combined_features=2, max_depth=1, random_state=0).fit(X + 3, y)
    goes_left = pd.DataFrame(X + 3, columns=["x0", "x1"]).eval(tree.rules().split(":")[0].replace("·", "*"))
    assert np.array_equal(goes_left, tree.apply(X + 3) == 1)


def test_generators_have_the_published_moments():
    def moments(generator, label):
        X, y = generator(60_000, random_state=0)
        return np.array([X[y == label].mean(axis=0), X[y == label].var(axis=0)])

    a, ones, steps = 2 / np.sqrt(20), np.ones(20), np.arange(1, 22)
    first, second = (np.maximum(6 - np.abs(steps - centre), 0) for centre in (7, 11))
    expected = {
        (datasets.twonorm, 1): (-a * ones, ones),
        (datasets.threenorm, 0): (0 * ones, (1 + a * a) * ones),
        (datasets.threenorm, 1): (a * (-1) ** np.arange(20), ones),
        (datasets.ringnorm, 0): (0 * ones, 4 * ones),
        (datasets.ringnorm, 1): (a / 2 * ones, ones),
        (datasets.waveform, 1): ((first + second) / 2, 1 + (first - second) ** 2 / 12),
    }
    for key, own in expected.items():
        np.testing.assert_allclose(moments(*key), own, rtol=0.03, atol=0.04)
