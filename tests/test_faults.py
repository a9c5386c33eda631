"""The ways that forests go wrong on numbers."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import recall_score

import fastrf_kernels as kernels
from fastrf import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    RandomForestClassifier,
    RandomForestQuantileRegressor,
    RandomForestRegressor,
    load,
    partial_dependence,
)
from fastrf_kernels.data.matrix import Stored
from samples import forest_for, mixed, numbers, pair, same_trees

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


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e160, 0), (1e-200, 0), (1, 1e8)])
def test_target_scale(scale, shift, criterion):
    X = np.random.default_rng(0).random((200, 3))
    step = (X[:, 0] > 0.5) * 1.0
    unit, scaled = (
        forest_for(0, 30, criterion=criterion, oob_score=True, max_features=None).fit(X, y)
        for y in (step, shift + scale * step)
    )
    np.testing.assert_allclose((scaled.predict(X) - shift) / scale, unit.predict(X), atol=1e-6)
    np.testing.assert_allclose(scaled.feature_importances_, unit.feature_importances_, atol=1e-6)
    assert scaled.oob_score_ == pytest.approx(unit.oob_score_)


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


def test_rare_tail():
    x = np.arange(5000.0)[:, None]
    forest = RandomForestRegressor(random_state=0).fit(x, 100.0 * (x[:, 0] >= 4992))
    assert forest.predict([[4999], [4979]]).tolist() == [100, 0]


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


def test_zero_weights():
    X, weight = np.arange(40.0)[:, None], np.repeat([1, 0], [2, 38])
    assert set(forest_for(0).fit(X, np.where(weight, 5, 999), weight).predict(X)) == {5}


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
@pytest.mark.parametrize("least", [1e-25, 1e-300])
def test_uneven_weights(criterion, least):
    n_classes = 3 * (criterion in ("gini", "entropy"))
    X, y = numbers(n_classes=n_classes)
    forest = forest_for(n_classes, bootstrap=False, criterion=criterion).fit(X, y, np.geomspace(least, 1, 200))
    np.testing.assert_allclose(forest.predict(X), y)
    assert forest.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_threads_and_analyses_change_no_bit(n_classes):
    X, y = numbers(3000, 12, n_classes, missing=0.01)
    one, two = (
        forest_for(n_classes, 30, n_jobs=1).fit(X, y),
        forest_for(n_classes, 30, n_jobs=2, oob_score=True).fit(X, y),
    )
    assert same_trees(one, two)
    assert np.array_equal(one.predict(X), two.predict(X))


def test_tied_votes_go_to_the_first_class():
    X, y = numbers(n_classes=2)
    forest = forest_for(2, 2).fit(X, y)
    tied = X[forest.predict_proba(X)[:, 0] == 0.5]
    assert set(forest.predict(tied)) == set(forest.predict(tied)) == {0}


def test_size_follows_the_rows_not_the_classes():
    forest = forest_for(500, 3).fit(*numbers(2000, n_classes=500))
    assert sum(np.asarray(array).nbytes for array in forest.arrays_) < 3 * 2000 * 60


def test_deep_trees():
    x = np.arange(4000)[:, None]
    tree = DecisionTreeClassifier().fit(x, x[:, 0] % 2)
    assert tree.score(x, x[:, 0] % 2) == 1
    assert tree.get_depth() > 1000
    assert len(tree.rules().splitlines()) == tree.to_sklearn().tree_.node_count - 1


@pytest.mark.parametrize(
    "labels", [[7, -3] * 10 + [99], ["b", "a"] * 10, [True, False] * 10, [4] * 10, [2**62, 2**62 + 1] * 5]
)
def test_odd_labels(labels):
    X = numbers(len(labels))[0]
    forest = forest_for(2, bootstrap=False).fit(X, labels)
    assert forest.classes_.tolist() == sorted(set(labels))
    assert forest.predict(X).tolist() == labels
    np.testing.assert_allclose(forest.predict_proba(-X).sum(axis=1), 1)


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_constant_input(value):
    forest = forest_for(2, 3).fit(np.full((30, 2), value), np.arange(30) % 2)
    assert len(forest.arrays_.kind) == 3
    assert forest.feature_importances_.tolist() == [0, 0]
    assert forest.apply(np.ones((20, 2))).max() == 0
    assert np.array_equal(forest.predict_proba(np.ones((20, 2)))[:1], forest.predict_proba(np.ones((1, 2))))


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


def test_a_callable_oob_score_gets_the_labels():
    X, y = numbers(n_classes=0)
    y = np.where(y > 1.5, 1, 2)
    forest = forest_for(2, 40, oob_score=recall_score).fit(X, y)
    assert forest.oob_score_ == np.mean(forest.oob_decision_function_[y == 1].argmax(axis=1) == 0)


@pytest.mark.parametrize("huge", [9.97e36, 1e120])
def test_one_huge_target_does_not_hide_the_other_impurities(huge):
    X, y = numbers(300, n_classes=0)
    usual, extreme = (
        DecisionTreeRegressor(ccp_alpha=1e-3, random_state=0).fit(X, np.r_[own, y[1:]]) for own in (1e12, huge)
    )
    assert extreme.get_n_leaves() == usual.get_n_leaves() > 10
    with pytest.raises(ValueError, match="code for a missing value"):
        usual.fit(X, np.r_[1e300, y[1:]])


def test_huge_weights_under_balanced_classes(tmp_path):
    X, y = numbers(n_classes=0)
    for estimator in (
        forest_for(2, class_weight="balanced"),
        DecisionTreeClassifier(class_weight="balanced", random_state=0),
    ):
        expected = estimator.fit(X, y > 1, np.ones(200)).predict_proba(-X)
        estimator.fit(X, y > 1, np.full(200, 1e307)).save(tmp_path / "model")
        assert np.array_equal(load(tmp_path / "model").predict_proba(-X), expected)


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


def test_a_longdouble_of_eight_bytes_is_float64():
    """As on Windows and Apple silicon."""
    dtype = SimpleNamespace(kind="f", char="g", itemsize=8, isnative=True, name="longdouble", type=np.longdouble)
    assert Stored.like(SimpleNamespace(dtype=dtype)) == Stored.like(np.empty(0))


def test_a_quantile_by_name_is_refused():
    X, y = numbers(n_classes=0)
    with pytest.raises(ValueError, match=r"0\.5 is the median"):
        RandomForestQuantileRegressor(2).fit(X, y).predict(X, "median")


def test_categorical_features_may_be_none():
    assert same_trees(*(forest_for(3, **options).fit(*mixed()) for options in ({}, {"categorical_features": None})))
