"""Numbers keep their values, in any type and layout."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import fastrf_kernels as kernels
from fastrf import (
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from fastrf_kernels.data.matrix import Stored
from samples import forest_for, numbers, pair, same_trees

PAIRS = [
    (1.7e9, 1.7e9 + 30),
    (2**53, 2**53 + 1),
    (2**64 - 2, 2**64 - 1),
    (-(2**63), -(2**63) + 1),
    (1e-9, 2e-9),
    (0.0, 5e-324),
    (1 + 2**-52, 1 + 2**-51),
    (1e308, 1.7e308),
    (-1.7e308, 1.7e308),
    (-np.inf, np.inf),
    (1.0, np.nan),
    (np.inf, np.nan),
    (np.datetime64(2**53, "ns"), np.datetime64(2**53 + 1, "ns")),
]


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
@pytest.mark.parametrize("values", PAIRS, ids=str)
def test_neighbouring_values_stay_apart(kind, values):
    X, y = pair(*values)
    forest = kind(5, random_state=0).fit(X, y)
    assert forest.predict(X[[0, -1]]).tolist() == [0, 1]
    assert np.array_equal(forest.predict(X), y)


def test_integers_that_must_merge_are_refused():
    with pytest.raises(ValueError, match="would merge"):
        forest_for(2).fit(np.array([[0], [2**60], [2**60 + 1]]), [0, 0, 1])


def test_any_layout_or_type_of_array(tmp_path):
    X, y = numbers(400)
    X = np.round(X * 10 + 100)
    np.save(tmp_path / "X.npy", X)
    strided = np.repeat(X[:, ::-1], 2, axis=0)[::2, ::-1]
    forms = [np.load(tmp_path / "X.npy", mmap_mode="r"), strided, np.asfortranarray(X), X.tolist()]
    expected, original = forest_for(3).fit(X, y), X.copy()
    for form in [*forms, *(X.astype(dtype) for dtype in ("u1", "i8", "f2", "f4", ">f8", "g", object))]:
        assert same_trees(forest_for(3).fit(form, y), expected)
        assert np.array_equal(expected.predict(form), expected.predict(X))
        assert np.array_equal(form, original)


@pytest.mark.parametrize("form", [sparse.csc_array, sparse.coo_matrix, sparse.lil_array])
def test_the_kernels_take_any_sparse_format(form):
    X, y = numbers(40, 60)
    arguments = (
        kernels.Response(y[:, None], (3,)),
        kernels.Settings("gini", 3),
        kernels.Sampling.uniform(40, 40),
        kernels.tree_seeds(0, 0, 3),
    )
    forest, expected = (kernels.grow_forest(kernels.Inputs(own(X)), *arguments) for own in (form, sparse.csr_array))
    assert np.array_equal(kernels.Predictor(forest).average(form(X)), kernels.Predictor(expected).average(X))


def test_a_longdouble_of_eight_bytes_is_float64():
    """As on Windows and Apple silicon."""
    dtype = SimpleNamespace(kind="f", char="g", itemsize=8, isnative=True, name="longdouble", type=np.longdouble)
    assert Stored.like(SimpleNamespace(dtype=dtype)) == Stored.like(np.empty(0))


def test_large_integers_beside_a_null_stay_apart():
    X, y = pl.DataFrame({"id": [2**60, 2**60 + 1, None] * 10}), [0, 1, 2] * 10
    assert forest_for(3).fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("as_levels", [["id"], None])
@pytest.mark.parametrize("first", [2**63 - 2, 2**64 - 5, 2**53])
def test_large_integers_in_dicts_and_lists(first, as_levels):
    X, y = pd.DataFrame({"id": np.uint64(first) + np.arange(40, dtype=np.uint64) % 4, "x": 0.5}), np.arange(40) % 4
    forest, records = forest_for(4, categorical_features=as_levels).fit(X, y), X.to_dict("records")
    for given in records, [list(record.values()) for record in records]:
        assert forest.predict(given).tolist() == y.tolist()
    if as_levels:
        assert forest.predict([*records[:4], {"id": None, "x": 0}])[:4].tolist() == [0, 1, 2, 3]
