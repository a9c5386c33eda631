"""Every way of sending rows down a forest agrees with walking each tree."""

import numba
import numpy as np
import pytest
from scipy import sparse

import naive
from fastrf import DecisionTreeClassifier, ExtraTreesRegressor
from fastrf.estimators.base import model_of
from fastrf_kernels.embed import predict_row
from fastrf_kernels.predicting.predictor import Predictor
from samples import forest_for, mixed, numbers


def average(forest, X):
    return forest.predict_proba(X) if hasattr(forest, "classes_") else forest.predict(X)[:, None]


@pytest.mark.parametrize("n_classes", [0, 2, 7])
@pytest.mark.parametrize("options", [{}, {"min_samples_leaf": 9}, {"combined_features": 2}, {"max_depth": 1}])
def test_blocks_rows_and_single_rows(n_classes, options):
    X, y = mixed(500, n_classes)
    X["age"] = [f"town {i}" for i in np.random.default_rng(0).integers(45, size=500)]  # too many levels for a mask
    forest = forest_for(n_classes, 5, **options).fit(X[:300], y[:300])
    with pytest.warns(UserWarning, match="unseen"):
        encoded = forest.encode(X.assign(colour=X.colour.replace("red", "mauve")))
    expected, leaves = naive.tree_predictions(forest, encoded).mean(axis=0), naive.leaves(forest, encoded)
    for size in 1, 8, 9, 257, 500:
        np.testing.assert_allclose(model_of(forest).predictor.average(encoded[:size]), expected[:size], 1e-12)
        assert np.array_equal(model_of(forest).predictor.leaves(encoded[:size]).T, leaves[:size])
        assert np.array_equal(
            model_of(forest).predictor.average(encoded[:size]), model_of(forest).predictor.average(encoded)[:size]
        )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_values_on_and_beside_each_threshold(dtype):
    X, y = numbers(80, 2, 0)
    forest = ExtraTreesRegressor(3, random_state=0).fit(X * [1, 1e-42], y)
    cuts = forest.arrays_.threshold[forest.arrays_.child != 0].astype(dtype)
    extremes = np.array([0, -0.0, np.inf, -np.inf, np.nan, np.finfo(dtype).max], dtype)
    values = np.r_[cuts, np.nextafter(cuts, dtype(9)), np.nextafter(cuts, dtype(-9)), extremes]
    X = np.c_[values, np.random.default_rng(0).permutation(values)]
    for rows in X, X[:, ::-1]:
        assert np.array_equal(forest.apply(rows), naive.leaves(forest, rows))
        assert np.array_equal([forest.predict(row[None])[0] for row in rows], forest.predict(rows))


def test_large_trees_and_many_rows():
    X, y = numbers(70_000, 3, 0)
    forest = forest_for(0, 3).fit(X, y)
    assert np.array_equal(forest.predict(X), forest.predict(sparse.csr_array(X)))
    assert np.array_equal(forest.apply(X)[::997], naive.leaves(forest, X[::997]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_very_wide_rows(dtype):
    X, y = numbers(60, 900)
    forest, X = forest_for(3, 4).fit(X, y), X.astype(dtype)
    assert np.array_equal(forest.apply(X), naive.leaves(forest, X))
    assert np.array_equal(forest.predict_proba(X), forest.predict_proba(np.asfortranarray(X)))


@pytest.mark.parametrize("n_columns", [40_000, 2**18])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_very_wide_sparse_rows_and_distant_children(n_columns, dtype):
    """With so many columns, a packed node has few bits for its distance. With more, the forest is narrowed."""
    rng = np.random.default_rng(0)
    used = np.sort(rng.choice(n_columns, 30, replace=False))
    narrow = (rng.integers(-2, 6, (3000, 30)) * (rng.random((3000, 30)) < 0.3)).astype(dtype)
    rows, places = narrow.nonzero()
    X = sparse.csr_array((narrow[rows, places], (rows, used[places])), (3000, n_columns))
    forest = forest_for(0, 3, max_features=0.3).fit(X, rng.normal(size=3000))
    arrays = forest.arrays_
    assert (arrays.child[: arrays.node_start[1]] - np.arange(arrays.node_start[1])).max() > 512
    on_narrow = Predictor(
        arrays._replace(feature=np.searchsorted(used, arrays.feature).astype(np.int32), n_features=30)
    )
    for size in 5, 700:
        assert np.array_equal(forest.apply(X[:size]).T, on_narrow.leaves(narrow[:size]))
    X, narrow = X[:700].astype(np.float32), narrow[:700].astype(np.float32)
    X.data[X.data == 3], narrow[narrow == 3] = np.nan, np.nan
    assert np.array_equal(model_of(forest).predictor.leaves(X), on_narrow.leaves(narrow))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("n_rows", [32, 33, 34, 65, 400])
def test_chains_of_hot_splits(n_rows, sign):
    X = sign * np.arange(n_rows, dtype=float)[:, None]
    tree = DecisionTreeClassifier().fit(X, np.arange(n_rows) % 2)
    assert tree.get_depth() > n_rows - 3
    assert np.array_equal(tree.predict(X), np.arange(n_rows) % 2)


def test_hard_voting_and_paths():
    X, y = numbers()
    forest = forest_for(3, 7, min_samples_leaf=10).fit(X, y)
    votes = np.eye(3)[naive.tree_predictions(forest, X).argmax(axis=2)].mean(axis=0)
    np.testing.assert_allclose(forest.set_params(voting="hard").predict_proba(X), votes)
    paths, starts = forest.decision_path(X)
    expected = [start + node for start, tree in zip(starts, naive.trees_of(forest)) for node in naive.path(tree, X[5])]
    assert paths[5].indices.tolist() == expected


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_out_of_bag_predictions(n_classes, form):
    X, y = numbers(301, n_classes=n_classes)
    forest = forest_for(n_classes, 25, oob_score=lambda y, predicted: np.mean(y - predicted), min_samples_leaf=3).fit(
        form(X), y
    )
    out = naive.copies(forest, 301)[:, :, None] == 0
    expected = (naive.tree_predictions(forest, X) * out).sum(axis=0) / out.sum(axis=0)
    np.testing.assert_allclose(
        forest.oob_decision_function_ if n_classes else forest.oob_prediction_[:, None], expected
    )
    assert forest.oob_score_ == pytest.approx(np.mean(y - (expected.argmax(axis=1) if n_classes else expected[:, 0])))


@numba.njit(parallel=True)
def predict_in_parallel(arrays, X, out):
    for row in numba.prange(len(X)):
        predict_row(arrays, X[row], out[row])


def test_predict_row_in_the_callers_own_loop():
    X, y = mixed()
    forest, out = forest_for(3, 130).fit(X, y), np.empty((200, 3))
    predict_in_parallel(forest.arrays_, forest.encode(X), out)
    assert np.array_equal(out, forest.predict_proba(X))
    with pytest.raises(ValueError, match="n_features"):
        predict_row(forest.arrays_, np.zeros(3), out[0])


def test_a_tiny_value_above_a_negative_zero():
    tree = DecisionTreeClassifier().fit([[-0.0], [5e-324]], [0, 1])
    for n_rows in 1, 20:
        assert tree.predict(np.full((n_rows, 1), 1e-60)).all()


@pytest.mark.parametrize("n_close", [0, 1, 300])
def test_values_that_float32_cannot_tell_apart_among_those_that_it_can(n_close):
    """None, a few or many of the thresholds are then unsafe for float32, and each case takes another method."""
    rng = np.random.default_rng(0)
    X = np.round(rng.normal(size=(3000, 2)), 3)
    X[:n_close] = X[300 : 300 + n_close] + 1e-12
    tree = DecisionTreeClassifier(random_state=0).fit(
        X, np.arange(3000) < 300 + 1500 * rng.integers(2, size=3000) * (np.arange(3000) >= 600)
    )
    new = np.concatenate([X, (X[1:] + X[:-1]) / 2])
    assert np.array_equal(tree.apply(new), naive.leaves(tree, new)[:, 0])


@pytest.mark.parametrize("n_copies", [1, 2])
def test_sparse_rows_in_any_order_and_with_duplicates(n_copies):
    """One value lies closer to its threshold than float32 can tell, so its cell is looked for in the row."""
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(3000, 12)) * (rng.random((3000, 12)) < 0.6) * 1.0
    X[:, 5] = np.where(rng.random(3000) < 0.5, 1 + 2.0**-40, 1)
    forest = forest_for(0, 3, max_features=None).fit(X, 9 * (X[:, 5] > 1) + rng.normal(size=3000))
    order = rng.permuted(np.tile(np.arange(12), (3000, n_copies)), axis=1)
    values = np.take_along_axis(X, order, axis=1) / n_copies
    stored = sparse.csr_array((values.ravel(), order.ravel(), np.arange(3001) * 12 * n_copies), X.shape)
    for rows in stored, stored[:3]:
        assert np.array_equal(forest.apply(rows), naive.leaves(forest, X[: rows.shape[0]]))
    assert np.array_equal(stored.indices, order.ravel())
