"""Labels as people have them."""

import decimal
import enum

import numpy as np
import polars as pl
import pytest

from samples import forest_for, numbers


@pytest.mark.parametrize(
    "labels", [[7, -3] * 10 + [99], ["b", "a"] * 10, [True, False] * 10, [4] * 10, [2**62, 2**62 + 1] * 5]
)
def test_odd_labels(labels):
    X = numbers(len(labels))[0]
    forest = forest_for(2, bootstrap=False).fit(X, labels)
    assert forest.classes_.tolist() == sorted(set(labels))
    assert forest.predict(X).tolist() == labels
    np.testing.assert_allclose(forest.predict_proba(-X).sum(axis=1), 1)


@pytest.mark.parametrize(("odd", "cause"), [(np.nan, "missing value"), (None, "missing value"), (1, "mixes text")])
def test_a_list_of_labels_is_not_turned_into_text(odd, cause):
    with pytest.raises(ValueError, match=cause):
        forest_for(2).fit(np.eye(3), ["a", odd, "b"])


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([decimal.Decimal(i) / 7 for i in range(100)], "continuous"),
        (np.zeros(100, [("event", bool), ("time", float)]), "record array"),
        (list(enum.Enum("Colour", "red blue")) * 50, "y holds Colour values"),
        ("target", "column's name"),
        (pl.LazyFrame({"y": [0, 1] * 50}), "collect"),
    ],
)
def test_what_is_no_class_is_refused_by_name(y, cause):
    with pytest.raises(ValueError, match=cause):
        forest_for(2).fit(np.eye(100), y)
