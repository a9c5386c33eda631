"""Proximities, and what is built on them, against dense matrices."""

import datetime
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

import naive
from fastrf import DataWarning, Proximity, ProximityImputer, UnsupervisedForest, oob_report
from samples import LIBRARIES, every_type, forest_for, mixed, numbers, same_trees


@pytest.fixture(params=[(kind, depth) for kind in ("all", "oob", "gap") for depth in (None, 2)], ids=str)
def case(request):
    """Deep trees have small leaves and shallow ones large, which take different methods."""
    (kind, depth), (X, y), new = request.param, mixed(160), mixed(30, seed=1)[0]
    weight = np.random.default_rng(0).integers(5, size=160) / 3
    forest = forest_for(3, 130 if depth is None else 9, max_depth=depth).fit(X, y, weight)
    leaves, bags = forest.apply(X), naive.copies(forest, 160)
    dense = [naive.proximity(kind, own, leaves, bags, weight, own is not leaves) for own in (leaves, forest.apply(new))]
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
def test_outliers(case, by_class):
    proximity, y, new, dense, dense_new = case
    groups, new_groups = y * by_class, y[:30] * by_class
    sums = (dense**2 * (groups[:, None] == groups)).sum(axis=1)
    new_sums = (dense_new**2 * (new_groups[:, None] == groups)).sum(axis=1) + (proximity.kind != "gap")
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


@pytest.mark.parametrize("kind", ["all", "oob", "gap"])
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


def test_huge_leaves_need_no_matrix_and_get_none():
    X = np.sign(np.random.default_rng(0).normal(size=(120_000, 1)))
    proximity = Proximity(forest_for(2, 4).fit(X, X[:, 0] > 0), X)
    for form in proximity.to_dense, proximity.to_sparse, proximity.dissimilarity:
        with pytest.raises(ValueError, match=r"120,000 × 120,000.* GB.*neighbors"):
            form()
    assert not proximity.outliers(X[:, 0] > 0).any()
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


@pytest.mark.parametrize("options", [{}, {"max_depth": 1}])
@pytest.mark.parametrize("n_classes", [None, 0, 3])
def test_one_round_of_imputation(n_classes, options):
    X, y = mixed(150, n_classes or 0)
    imputer = ProximityImputer(20, max_iter=1, random_state=0, **options)
    filled = imputer.fit_transform(X, None if n_classes is None else y)
    leaves = imputer.forest_.apply(X.fillna({**X.median(numeric_only=True), "colour": X.colour.mode()[0]}))
    dense = naive.proximity("gap", leaves, leaves, naive.copies(imputer.forest_, 300)[:, :150])
    gaps = X.age.isna().to_numpy()
    np.testing.assert_allclose(filled.age[gaps], (dense @ X.age.fillna(0))[gaps] / (dense @ ~gaps)[gaps])
    gaps, scores = X.colour.isna().to_numpy(), dense @ pd.get_dummies(X.colour).to_numpy(float)
    chosen = np.searchsorted(sorted(X.colour.dropna().unique()), filled.colour[gaps].tolist())
    np.testing.assert_allclose(scores[gaps][range(gaps.sum()), chosen], scores[gaps].max(axis=1))


def test_imputation_beats_the_rough_fill_on_new_rows():
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(900, 1)) + rng.normal(0, 0.2, (900, 4))
    X = np.where(rng.random(whole.shape) < 0.1, np.nan, whole)
    imputer = ProximityImputer(40, random_state=0).fit(X[:600])
    filled = imputer.transform(X[600:])
    assert np.sqrt(np.mean((filled - whole[600:])[np.isnan(X[600:])] ** 2)) < 0.5
    row = np.isnan(X[600:]).any(axis=1).argmax()
    np.testing.assert_allclose(imputer.transform(X[600:][[row]])[0], filled[row])


def test_labels_do_not_leak_into_the_fills():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 2)), rng.integers(2, size=1500)
    X[:, 0] += 2 * y
    gaps = rng.random(1500) < 0.4
    X[gaps, 0] = np.nan  # nothing but the label could tell these values
    assert abs(np.corrcoef(ProximityImputer(50, random_state=0).fit_transform(X, y)[gaps, 0], y[gaps])[0, 1]) < 0.12
    assert (
        make_pipeline(ProximityImputer(50, random_state=0), forest_for(2, 50))
        .fit(X[:900], y[:900])
        .score(X[900:], y[900:])
        > 0.62
    )


@pytest.mark.parametrize("convert", LIBRARIES)
def test_frames_come_back_with_their_types(convert):
    X, y = every_type()
    X["grade"] = pd.cut(X["float"], 3, labels=["low", "mid", "high"])
    X = X.mask(np.eye(300, 1, dtype=bool).repeat(X.shape[1], axis=1)).set_axis(
        np.arange(300)[::-1]
    )  # the first row is empty
    given, imputer = convert(X), ProximityImputer(10, max_iter=2, random_state=0)
    for source, filled in (given, imputer.fit_transform(given, y)), (given[:1], imputer.transform(given[:1])):
        assert type(filled) is type(source)
        before, after = (
            pa.Table.from_pandas(own) if isinstance(own, pd.DataFrame) else pa.table(own) for own in (source, filled)
        )
        assert len(source) == 1 or before.schema.equals(after.schema)
        for old, new in zip(before.columns, after.columns):
            assert not new.null_count
            assert all(value is None or value == other for value, other in zip(old.to_pylist(), new.to_pylist()))


def test_an_empty_column_stays_missing():
    with pytest.warns(DataWarning, match="'b' has no value"):
        filled = ProximityImputer(5).fit_transform(pl.DataFrame({"a": [1, None, 3], "b": [None] * 3}))
    assert filled.null_count().row(0) == (0, 3)


def test_a_masked_column_stays_hidden():
    X = np.ma.array(numbers(40, 2)[0], mask=np.tile([False, True], (40, 1)))
    with pytest.warns(DataWarning, match="has no value"):
        assert np.isnan(ProximityImputer(5).fit_transform(X)[:, 1]).all()


def test_an_unseen_ordered_level_is_not_overwritten():
    X = pd.DataFrame({"a": pd.Categorical(["s", "m"] * 10, ["s", "m"], ordered=True), "b": range(20)})
    new = pd.DataFrame({"a": pd.Categorical(["xl", None], ["s", "m", "xl"], ordered=True), "b": [1, 2]})
    with pytest.warns(DataWarning, match="xl"):
        filled = ProximityImputer(8, max_iter=1).fit(X).transform(new)
    assert filled.a[0] == "xl"
    assert filled.a[1] in ("s", "m")


def test_columns_come_back_in_the_fitted_order():
    X, y = mixed()
    imputer = ProximityImputer(8, max_iter=1).set_output(transform="pandas").fit(X, y)
    pd.testing.assert_frame_equal(imputer.transform(X[X.columns[::-1]]), imputer.transform(X))


@pytest.mark.parametrize("dtype", [pl.Datetime("us", "Asia/Tokyo"), pl.Float32, pl.UInt8, pl.Categorical])
def test_an_empty_batch_column_keeps_its_type(dtype):
    column = pl.Series(["a", "b"] * 10 if dtype == pl.Categorical else range(20)).cast(dtype)
    X = pl.DataFrame({"a": column.scatter(0, None), "b": range(20)})
    assert ProximityImputer(8, max_iter=1).fit(X).transform(X[:1]).schema == X.schema


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([datetime.time(hour) for hour in range(20)]),
        pd.Series([decimal.Decimal(i) for i in range(20)]),
        pd.Series(pd.period_range("2020", periods=20, freq="M")),
        pd.Series(pd.cut(range(20), 3)).astype("interval[float64, right]"),
        pl.Series([datetime.time(hour) for hour in range(20)]),
        pl.Series([b"a", b"b"] * 10),
    ],
    ids=lambda column: str(column.dtype),
)
def test_unusual_types_are_filled_with_their_own_values(column):
    is_pandas = isinstance(column, pd.Series)
    holed = (
        column.mask(column.index == 7)
        if is_pandas
        else column.set(pl.Series(np.arange(20) == 7), None)
        if column.dtype == pl.Binary
        else column.clone().scatter(7, None)
    )
    filled = ProximityImputer(8, max_iter=1).fit_transform(
        (pd if is_pandas else pl).DataFrame({"a": holed, "b": range(20)})
    )["a"]
    assert filled.dtype == column.dtype
    assert filled[7] in column.to_list()


def test_proximities_can_be_pickled_after_use(case):
    proximity = case[0]
    neighbors = proximity.neighbors(3)[0]
    assert np.array_equal(pickle.loads(pickle.dumps(proximity)).neighbors(3)[0], neighbors)
