"""Proximities, and what is built on them, against dense matrices."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import naive
from fastrf import Proximity, UnsupervisedForest, oob_report
from samples import forest_for, mixed, numbers, same_trees

KINDS = "all", "oob_leaves", "oob", "gap"


@pytest.fixture(params=[(kind, depth) for kind in KINDS for depth in (None, 2)], ids=str)
def fitted(request):
    """Deep trees have small leaves and shallow ones large, which take different methods."""
    (kind, depth), (X, y), new = request.param, mixed(160), mixed(30, seed=1)[0]
    weight = None if kind == "oob_leaves" else np.random.default_rng(0).integers(5, size=160) / 3
    forest = forest_for(3, 130 if depth is None else 20, max_depth=depth).fit(X, y, weight)
    return kind, forest, X, y, new


@pytest.fixture
def case(fitted):
    kind, forest, X, y, new = fitted
    leaves, bags = forest.apply(X), naive.copies(forest, 160)
    dense = [naive.proximity(kind, own, leaves, bags, 1.0, own is not leaves) for own in (leaves, forest.apply(new))]
    return Proximity(forest, X, kind), y, new, *dense


def test_forms_and_products(case):
    proximity, _, new, dense, dense_new = case
    vectors = np.random.default_rng(0).normal(size=(160, 20))
    for matrix, expected in (proximity, dense), (proximity.query(new), dense_new):
        np.testing.assert_allclose(matrix.to_dense(), expected, atol=1e-12)
        assert matrix.to_sparse().nnz == np.count_nonzero(expected)
        np.testing.assert_allclose(matrix.to_sparse().toarray(), expected, atol=1e-12)
        for own in vectors, vectors[:, :2], vectors[:, 0]:
            np.testing.assert_allclose(matrix @ own, expected @ own, atol=1e-12)
            np.testing.assert_allclose(matrix.T @ own[: len(expected)], expected.T @ own[: len(expected)], atol=1e-12)
    np.testing.assert_allclose(proximity.dissimilarity(), (1 - (dense + dense.T) / 2) * (1 - np.eye(160)), atol=1e-12)


def test_neighbors(case):
    proximity, _, new, dense, dense_new = case
    for rows, expected in (None, dense * (1 - np.eye(160))), (new, dense_new):
        indices, values = proximity.neighbors(12, rows)
        np.testing.assert_allclose(values, -np.sort(-expected)[:, :12], atol=1e-12)
        np.testing.assert_allclose(
            np.where(indices < 0, 0, np.take_along_axis(expected, indices, 1)), values, atol=1e-12
        )


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("step_cost", [0, 10**9], ids=["by rows", "by pairs of trees"])
def test_outliers(fitted, case, by_class, step_cost, monkeypatch):
    monkeypatch.setattr("fastrf.proximity.outliers._STEP_COST", step_cost)
    (kind, forest, X, y, new), (proximity, _, _, dense, _) = fitted, case
    groups, new_groups, bags = y * by_class, y[:30] * by_class, naive.copies(forest, 160)
    typical = bags[:, np.argsort(np.count_nonzero(bags, axis=0), kind="stable")[80]] == 0
    dense_new = naive.proximity(kind, forest.apply(new), forest.apply(X), bags, 1.0, True, typical)
    sums = (dense**2 * (groups[:, None] == groups) * (1 - np.eye(160))).sum(axis=1)
    new_sums = (dense_new**2 * (new_groups[:, None] == groups)).sum(axis=1)
    if kind == "oob_leaves":
        shares = np.mean(bags == 0, axis=0)
        sums, new_sums = sums / shares / shares.mean(), new_sums / typical.mean() / shares.mean()
    sums, new_sums = sums + (kind != "gap"), new_sums + (kind != "gap")
    raw, new_raw = (160 / np.where(own > 0, own, sums[sums > 0].min()) for own in (sums, new_sums))
    centre = np.array([np.median(raw[groups == group]) for group in np.unique(groups)])
    spread = np.array(
        [1.4826 * np.median(np.abs(raw - centre[groups])[groups == group]) for group in np.unique(groups)]
    )
    labels = y if by_class else None
    np.testing.assert_allclose(proximity.outliers(labels), (raw - centre[groups]) / spread[groups], atol=1e-8)
    np.testing.assert_allclose(
        proximity.outliers(labels, new, y[:30]), (new_raw - centre[new_groups]) / spread[new_groups], atol=1e-8
    )


@pytest.mark.parametrize("kind", KINDS[1:])
def test_new_rows_are_on_the_scale_of_the_training_rows(kind):
    X, y = numbers(3000)
    proximity = Proximity(forest_for(3, 60).fit(X[:1500], y[:1500]), X[:1500], kind)
    assert np.median(proximity.outliers(y[:1500], X[1500:], y[1500:])) == pytest.approx(0, abs=0.3)
    among_themselves = proximity.to_dense() * (1 - np.eye(1500))
    assert proximity.query(X[1500:]).to_dense().mean() == pytest.approx(among_themselves.mean(), rel=0.1)


@pytest.mark.filterwarnings("error")
def test_the_default_kind_leaves_out_the_trees_that_saw_a_row():
    X, y = numbers()
    forest = forest_for(3).fit(X, y)
    assert Proximity(forest, X).kind == "oob_leaves"
    assert Proximity(forest, -X).kind == Proximity(UnsupervisedForest(5).fit(X), X).kind == "all"
    for options in {"bootstrap": False}, {"replace": False, "max_samples": 1.0}:
        with pytest.warns(UserWarning, match="show y even if"):
            assert Proximity(forest_for(3, **options).fit(X, y), X).kind == "all"


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_with_no_neighbour_of_its_class_is_the_worst_outlier(kind):
    X, y = make_blobs(200, centers=[[0, 0], [50, 50]], random_state=0)
    y[0] = 1 - y[0]
    scores = Proximity(forest_for(2, 100).fit(X, y), X, kind).outliers(y)
    assert scores[0] == scores[y == y[0]].max() > 0


def test_embedding(case):
    proximity, dense, centring = case[0], case[3], np.eye(160) - 1 / 160
    values, vectors = np.linalg.eigh(centring @ (dense + dense.T) @ centring / 4)
    np.testing.assert_allclose(
        np.abs(proximity.embedding(2)), np.abs(vectors * np.sqrt(np.abs(values)))[:, :-3:-1], atol=1e-5
    )


def test_gap_proximities_reproduce_the_forests_predictions():
    X, y = numbers(n_classes=0)
    forest = forest_for(0, 40, oob_score=True, min_samples_leaf=3).fit(X, y, np.linspace(0.1, 2, 200))
    np.testing.assert_allclose(Proximity(forest, X, "gap") @ y, forest.oob_prediction_)
    np.testing.assert_allclose(Proximity(forest, X, "gap").query(-X) @ y, forest.predict(-X))
    with pytest.raises(ValueError, match="not the training rows"):
        Proximity(forest, X[::-1], "gap")


def test_prototypes():
    X, y = numbers(90)
    proximity = Proximity(forest_for(3, 60, min_samples_leaf=5).fit(X, y), X)
    neighbors, found = (
        np.argsort(-(proximity.to_dense() - 9 * np.eye(90)), kind="stable")[:, :10],
        proximity.prototypes(y, 10),
    )
    for label in range(3):
        centre = np.where(y == label, (y[neighbors] == label).sum(axis=1), -1).argmax()
        assert np.array_equal(
            found.values[label], np.median(X[neighbors[centre][y[neighbors[centre]] == label]], axis=0)
        )
    X, y = mixed()
    assert set(Proximity(forest_for(3).fit(X, y), X).prototypes(y).values[:, 1]) <= set(X.colour)


@pytest.mark.parametrize("kind", ["auto", "all"])
def test_huge_leaves_need_no_matrix_and_get_none(kind, monkeypatch):
    monkeypatch.setattr("fastrf.proximity.matrix.STEPS_MAX", 10**6)
    X = np.sign(np.random.default_rng(0).normal(size=(120_000, 1)))
    proximity = Proximity(forest_for(2, 30).fit(X, X[:, 0] > 0), X, kind)
    for form in proximity.to_dense, proximity.to_sparse, proximity.dissimilarity:
        with pytest.raises(ValueError, match=r"120,000 × 120,000.* GB.*neighbors"):
            form()
    assert np.quantile(np.abs(proximity.outliers(X[:, 0] > 0)), 0.9) <= (0 if kind == "all" else 3)
    assert adjusted_rand_score(proximity.embedding(1)[:, 0] > 0, X[:, 0] > 0) == 1


@pytest.mark.parametrize("kind", ["all", "gap"])
@pytest.mark.parametrize("seed", range(3))
def test_clusters_without_labels(kind, seed):
    X, groups = make_blobs([400, 200, 100, 100], 6, random_state=seed)
    assert adjusted_rand_score(Proximity(UnsupervisedForest(random_state=0).fit(X), X, kind).clusters(4), groups) > 0.95


def test_an_unsupervised_forest_learns_dependence_alone():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 1))
    for X, low, high in (x + rng.normal(0, 0.05, (2000, 3)), 0.85, 1), (rng.normal(size=(2000, 3)), 0.35, 0.55):
        one, two = (UnsupervisedForest(20, random_state=0, n_jobs=threads).fit(X[:1000]) for threads in (1, 2))
        assert same_trees(one.forest_, two.forest_)
        assert low < one.score_samples(X[1000:]).mean() < high
    with pytest.raises(ValueError, match="synthetic"):
        oob_report(one.forest_, X[:1000], ["real"] * 1000)


def test_proximities_can_be_pickled_after_use(case):
    proximity = case[0]
    neighbors = proximity.neighbors(3)[0]
    assert np.array_equal(pickle.loads(pickle.dumps(proximity)).neighbors(3)[0], neighbors)


def test_a_class_too_small_to_have_a_usual_row_is_not_scored():
    X, y = numbers()
    y[0] = 7
    assert np.isnan(Proximity(forest_for(4).fit(X, y), X).outliers(y)).tolist() == [True] + [False] * 199
