"""What every single tree can do."""

import numpy as np
import pytest
import sklearn
from scipy import sparse

import naive
from fastrf import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from samples import forest_for, numbers


@pytest.mark.parametrize("n_classes", [0, 3])
def test_what_tools_expect_of_a_tree(n_classes):
    X, y = numbers(n_classes=n_classes)
    forest, X = forest_for(n_classes).fit(X, y), X.astype(np.float32)
    ours, theirs = forest[0].tree_, forest.to_sklearn()[0].tree_
    assert np.array_equal(ours.apply(X), theirs.apply(X))
    assert np.array_equal(ours.predict(X), theirs.predict(X))
    assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0
    for normalize in True, False:
        assert ours.compute_feature_importances(normalize) == pytest.approx(
            theirs.compute_feature_importances(normalize), 1e-5
        )
    assert set(forest.estimator_params) <= set(forest.estimator.get_params())
    if "sparse_interface" in sklearn.get_config():
        with sklearn.config_context(sparse_interface="sparray"):
            assert isinstance(forest.decision_path(X)[0], sparse.csr_array)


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
