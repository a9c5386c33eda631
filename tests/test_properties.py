"""What must hold for any table, tried on seeded random ones."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import fastrf
import fastrf_kernels as kernels
from samples import forest_for, numbers, same_trees

N_ROWS = 200
# Each makes a column from whole numbers from 0 to 39.
COLUMNS = {
    "float64": lambda v: v / 10,
    "float32": lambda v: (v / 7).astype(np.float32),
    "int8": lambda v: v.astype("Int8"),
    "large": lambda v: v.astype("Int64") + 2**60,
    "boolean": lambda v: (v % 2 == 0).astype("boolean"),
    "decimal": lambda v: v.map(lambda x: decimal.Decimal(x) / 4),
    "few texts": lambda v: v.map(lambda x: "aéc"[x % 3]),
    "many texts": lambda v: v.map("level {}".format),
    "objects": lambda v: v.map("level {}".format).astype(object),
    "category": lambda v: v.map(lambda x: f"c{x % 12}").astype("category"),
    "ordered": lambda v: pd.Series(pd.Categorical.from_codes(v % 4, ["s", "m", "l", "xl"], ordered=True)),
    "iso dates": lambda v: v.map(lambda x: str(datetime.date(2020, 1, 1) + datetime.timedelta(x * 11))),
    "dates": lambda v: pd.to_datetime(v * 11, unit="D").dt.date,
    "times": lambda v: pd.to_datetime(v * 86_461_001, unit="ms"),
    "zoned": lambda v: pd.to_datetime(v, unit="h", utc=True).dt.tz_convert("Asia/Tokyo"),
    "durations": lambda v: pd.to_timedelta(v, unit="m"),
    "times of day": lambda v: v.map(lambda x: datetime.time(x // 2, x)),
}
PANDAS_COLUMNS = {
    "bins": lambda v: pd.cut(v, [-1, 5, 10, 20, 40]),
    "unordered bins": lambda v: pd.cut(v, [-1, 5, 10, 20, 40]).cat.as_unordered(),
    "intervals": lambda v: pd.cut(v, [-1, 5, 10, 20, 40]).astype("interval[int64, right]"),
    "category of numbers": lambda v: (v % 6).astype("category"),
    "category of dates": lambda v: pd.to_datetime(v % 6, unit="D").astype("category"),
    "category of durations": lambda v: pd.to_timedelta(v % 6, unit="D").astype("category"),
    "periods": lambda v: pd.to_datetime(v * 31, unit="D").dt.to_period("M"),
    "sparse": lambda v: (v * (v > 30)).astype(pd.SparseDtype(float, 0)),
}


def random_frame(makers, seed):
    """Gaps are in the second half alone, so that the first has the types of a table without any."""
    rng, names = np.random.default_rng(seed), list(makers)
    chosen = {names[seed % len(names)], *rng.choice(names, 2).tolist()}
    values = {name: pd.Series(rng.integers(40, size=N_ROWS)) for name in sorted(chosen)}
    frame = pd.DataFrame({name: makers[name](own) for name, own in values.items()})
    gaps = (rng.random(frame.shape) < 0.2) & (np.arange(N_ROWS) >= N_ROWS // 2)[:, None]
    return frame, frame.mask(gaps), sum(values.values()) + rng.normal(size=N_ROWS), rng


def batches(rng):
    for size in 1, 2, 8, 9, 16, 17, 64, 65, 130:
        yield rng.integers(N_ROWS, size=size)


@pytest.mark.parametrize("seed", range(len(COLUMNS) + len(PANDAS_COLUMNS)))
def test_a_prediction_does_not_depend_on_its_batch(seed):
    whole, X, y, rng = random_frame(COLUMNS | PANDAS_COLUMNS, seed)
    forest = forest_for(0, 5).fit(X if seed % 2 else whole, y)
    expected = forest.predict(X)
    assert np.array_equal(forest.predict(whole[: N_ROWS // 2]), expected[: N_ROWS // 2])
    for rows in batches(rng):
        assert np.array_equal(forest.predict(X.iloc[rows]), expected[rows])


@pytest.mark.parametrize("seed", range(len(COLUMNS)))
def test_a_prediction_does_not_depend_on_the_frame_library(seed):
    _, X, y, rng = random_frame(COLUMNS, seed)
    forest, table = forest_for(0, 5).fit(X, y), pa.Table.from_pandas(X, preserve_index=False)
    expected, in_polars = forest.predict(X), pl.from_arrow(table)
    for rows in batches(rng):
        for batch in table.take(rows), in_polars[rows], table.take(rows).to_pandas(types_mapper=pd.ArrowDtype):
            assert np.array_equal(forest.predict(batch), expected[rows])
    assert same_trees(forest_for(0, 5).fit(table, y), forest)


WHOLE = {
    "n_estimators": 127,
    "max_depth": 10,
    "max_leaf_nodes": 127,
    "min_samples_leaf": 70,
    "min_samples_split": 127,
    "max_features": 4,
    "max_samples": 127,
    "combined_features": 3,
    "subspace": 3,
    "top_features": 2,
    "random_state": 127,
    "n_jobs": 127,
}
FRACTIONS = {
    "max_features": 0.6,
    "max_samples": 0.7,
    "min_samples_leaf": 0.01,
    "min_samples_split": 0.1,
    "min_weight_fraction_leaf": 0.1,
    "min_impurity_decrease": 0.001,
    "ccp_alpha": 0.001,
    "subspace": 0.6,
}


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g"])
def test_numpy_scalars_give_the_same_forest_as_plain_numbers(dtype):
    (X, y), scalar = numbers(3000, n_classes=0), np.dtype(dtype).type
    for name, value in (WHOLE if np.dtype(dtype).kind in "iu" else FRACTIONS).items():
        plain, narrow = (forest_for(0, 2).set_params(**{name: own}).fit(X, y) for own in (value, scalar(str(value))))
        assert same_trees(plain, narrow), name
        assert type(getattr(narrow, name)) is scalar


def test_numpy_scalars_beyond_the_forests():
    X, y = numbers(300, 20, missing=0.1)
    forest = forest_for(3).fit(X, y)
    jobs = [
        lambda n: fastrf.ProximityImputer(n(7), max_iter=n(2), max_depth=n(9), random_state=0).fit_transform(X),
        lambda n: fastrf.ForestImputer(n(2), max_iter=n(1), matching=n(127), random_state=0).fit_transform(X),
        lambda n: fastrf.C45Classifier(max_depth=n(127), min_samples_leaf=n(64)).fit(X, y).predict_proba(X),
        lambda n: fastrf.Proximity(forest, X).neighbors(n(127))[1],
        lambda n: fastrf.Proximity(forest, X).embedding(n(70)),
        lambda n: fastrf.partial_dependence(forest, X, [n(0), n(1)], grid_resolution=n(20)).average,
        lambda n: (
            kernels.grow_forest(
                kernels.Inputs(X),
                kernels.Response(y[:, None], (3,)),
                kernels.Settings("gini", n(4), n(10), max_leaves=n(127)),
                kernels.Sampling.uniform(300, n(127)),
                kernels.tree_seeds(n(0), n(0), n(3)),
            ).threshold
        ),
    ]
    for job in jobs:
        assert np.array_equal(job(np.int8), job(int))


def awkward_values(rng, size):
    """float64 values that float32 can tell apart, some of them only just."""
    kind = rng.integers(4)
    if kind == 0:
        return np.round(rng.normal(size=size) * 10.0 ** rng.integers(3), rng.integers(1, 4))
    if kind == 1:
        return rng.choice([-1, 0, 1], size) * 10.0 ** rng.integers(-44, 38, size)
    neighbours = (np.float32(rng.normal()).view(np.int32) + rng.integers(30, size=size, dtype=np.int32)).view(
        np.float32
    )
    return neighbours.astype(np.float64) * (1 + 2e-8 * (kind == 3))


@pytest.mark.parametrize("seed", range(24))
def test_the_export_predicts_as_the_forest_on_any_float64(seed):
    rng = np.random.default_rng(seed)
    X, y = np.column_stack([awkward_values(rng, 150) for _ in range(3)]), rng.normal(size=150)
    kind = fastrf.ExtraTreesRegressor if seed % 2 else fastrf.RandomForestRegressor
    forest = kind(3, random_state=0).fit(sparse.csr_array(X) if seed % 3 == 0 else X, y)
    thresholds = forest.arrays_.threshold[forest.arrays_.child > 0]
    midpoints = (X[1:] + X[:-1]).ravel() / 2
    values = np.concatenate(
        [thresholds, np.nextafter(thresholds, np.inf), np.nextafter(thresholds, -np.inf), midpoints]
    )
    new = np.concatenate([X, rng.choice(values, (3000, 3))])
    assert np.array_equal(forest.to_sklearn().apply(new), forest.apply(new))
    assert np.array_equal(forest.apply(new[-8:]), forest.apply(new)[-8:])


def test_a_decimal_on_the_midpoint():
    tree = fastrf.DecisionTreeClassifier().fit([[0.1], [0.3]], [0, 1])
    assert tree.predict([[0.2]]) == tree.to_sklearn().predict([[0.2]]) == 0


@pytest.mark.parametrize("n_classes", [0, 3])
def test_threads_and_analyses_change_no_bit(n_classes):
    X, y = numbers(3000, 12, n_classes, missing=0.01)
    one, two = (
        forest_for(n_classes, 30, n_jobs=1).fit(X, y),
        forest_for(n_classes, 30, n_jobs=2, oob_score=True).fit(X, y),
    )
    assert same_trees(one, two)
    assert np.array_equal(one.predict(X), two.predict(X))
