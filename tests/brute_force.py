"""Awkward tables, and the check that each split of a tree is the best that brute force finds."""

import numpy as np

import naive
from fastrf import DecisionTreeClassifier, DecisionTreeRegressor

CRITERIA = [
    ("gini", 2),
    ("gini", 5),
    ("entropy", 2),
    ("entropy", 4),
    ("squared_error", 0),
    ("poisson", 0),
    ("absolute_error", 0),
]
WEIGHTS = {
    "none": lambda rng, n: np.ones(n),
    "whole": lambda rng, n: rng.integers(1, 6, n).astype(float),
    "real": lambda rng, n: rng.lognormal(0, 2, n),
}


def awkward(rng, n_rows, criterion, n_classes):
    """A smooth column, a tied one, a skewed one with a giant outlier, and one of 0 and 1."""
    X = rng.normal(size=(n_rows, 4))
    y = X @ rng.normal(size=4) * rng.choice([0, 0.3, 3]) + rng.normal(size=n_rows)
    X[:, 1], X[:, 2], X[:, 3] = np.round(X[:, 1] * 2), np.where(X[:, 2] > 0, np.exp(4 * X[:, 2]), 0), X[:, 3] > 1
    X[0, 2] = 1e30
    if n_classes:
        return X, np.searchsorted(np.quantile(y, np.sort(rng.random(n_classes - 1))), y)
    return X, np.round(np.abs(y) * 2) if criterion == "poisson" else y**3


def check(estimator, X, y, weight, categorical=(), given=None):
    criterion, least = estimator.criterion, estimator.min_samples_leaf
    estimator.fit(X if given is None else given, y, weight)
    bags = naive.copies(estimator, len(y)) if hasattr(estimator, "n_estimators") else [1]
    for tree, copies in zip(naive.trees_of(estimator), bags):
        own = copies if getattr(estimator, "bootstrap", False) else weight
        found = naive.rows_by_node(tree, X, np.flatnonzero(own))
        assert len(found) == len(tree.kind)
        for node, rows in found.items():
            assert tree.count[node] == len(rows) >= least
            if not tree.child[node] and (estimator.max_depth or len(np.unique(y[rows], axis=0)) == 1):
                continue
            tried_all = estimator.max_features is None or not tree.child[node]
            features = range(X.shape[1]) if tried_all else [tree.feature[node]]
            has_levels = [place for place, feature in enumerate(features) if feature in categorical]
            best = naive.best_gain(criterion, X[rows][:, features], y[rows], own[rows], has_levels, least)
            if tree.child[node]:
                gain = naive.gain(criterion, y[rows], own[rows], np.isin(rows, found[tree.child[node]]))
                assert gain >= best - 1e-6 * naive.loss(criterion, y[rows], own[rows])
            else:
                assert best == -np.inf


def tree_for(criterion, n_classes, **parameters):
    return (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(
        criterion=criterion, random_state=0, **parameters
    )
