"""What a fit refuses to read."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastrf import (
    RandomForestClassifier,
    partial_dependence,
)
from samples import forest_for, mixed, numbers, same_trees


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, np.r_[np.nan, y[1:]]), "NaN"),
        (lambda X, y: (X, [None, *y[1:]]), "missing"),
        (lambda X, y: (X, np.r_[np.inf, y[1:]]), "infinity"),
        (lambda X, y: (X, y, -np.ones(200)), "negative"),
        (lambda X, y: (X, y, np.zeros(200)), "zero"),
        (lambda X, y: (X, y, np.ones(3)), "shape"),
        (lambda X, y: (X[:0], y[:0]), "0 sample"),
        (lambda X, y: (X[:, 0], y), "2D"),
        (lambda X, y: (X[:, :2], y[1:]), "inconsistent"),
        (lambda X, y: (sparse.csr_array(X * np.nan), y), "NaN"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(change, message, n_classes):
    X, y = numbers(n_classes=n_classes)
    forest = forest_for(n_classes).fit(X, y)
    before = dict(vars(forest))
    with pytest.raises(ValueError, match=message):
        forest.fit(*change(X, y))
    assert all(vars(forest)[name] is value for name, value in before.items())


def test_absurd_sizes_are_refused_at_once():
    X, y = numbers()
    for options, limit in (
        ({"n_estimators": 10**9}, "1000000"),
        ({"combined_features": 2, "max_features": 10**9}, "1,048,576"),
    ):
        with pytest.raises(ValueError, match=limit):
            RandomForestClassifier(**options).fit(X, y)
    with pytest.raises(ValueError, match="limit of 10,000,000"):
        partial_dependence(forest_for(3).fit(X, y), X, [0, 1], custom_values={0: range(5000), 1: range(5000)})


def test_categorical_features_may_be_none():
    assert same_trees(*(forest_for(3, **options).fit(*mixed()) for options in ({}, {"categorical_features": None})))


@pytest.mark.parametrize("first", [pd.Categorical(["s", "m"] * 2, ["s", "m"], ordered=True), [None] * 4])
def test_a_warm_start_refuses_values_that_it_would_ignore(first):
    forest = forest_for(2, warm_start=True).fit(pd.DataFrame({"a": first, "b": range(4)}), [0, 1] * 2)
    later = pd.DataFrame({"a": pd.Categorical(["s", "l"] * 2, ["s", "m", "l"], ordered=True), "b": range(4)})
    with pytest.raises(ValueError, match="column 'a' has levels"):
        forest.set_params(n_estimators=20).fit(later, [0, 1] * 2)
