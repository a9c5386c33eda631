"""Frames, dicts and sparse columns as people have them."""

import io

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from fastrf import C45Classifier, ProximityImputer, UnsupervisedForest
from samples import LIBRARIES, every_type, forest_for, many_levels, mixed, numbers, same_trees


@pytest.mark.parametrize("make", [mixed, every_type, lambda: many_levels(n_classes=2)])
def test_dicts_predict_as_frames_do(make):
    X, y = make()
    forest, records = forest_for(3).fit(X, y), X[X.columns[::-1]].to_dict("records")
    assert np.array_equal(forest.predict_proba(records), forest.predict_proba(X))
    assert np.array_equal(
        np.vstack([forest.predict_proba(record) for record in records[:40]]), forest.predict_proba(X[:40])
    )


def test_bad_dicts_are_named():
    X, y = mixed()
    forest, record = forest_for(3).fit(X, y), {"size": 1, "colour": "red", "age": None, "noise": 0.5}
    for bad, message in [
        ({**record, "extra": 1}, "unseen at fit: ..extra"),
        ({"size": 1, "colour": "red", "age": 2, "Noise": 0}, "missing: ..noise"),
        ({**record, "size": "1.5"}, "'size' held numbers"),
        ({**record, "size": [1, 2]}, "column 'size'"),
        ([record, {"size": 1}], "records 0 and 1 differ"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            forest.predict(bad)
    with pytest.raises(ValueError, match="without column names"):
        forest_for(3).fit(*numbers(n_features=4)).predict(record)


pytestmark = pytest.mark.filterwarnings("error::fastrf.DataWarning")


@pytest.mark.parametrize(
    "convert", [*LIBRARIES[1:], lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_libraries_agree_on_every_type(convert):
    X, y = every_type()
    expected, forest = forest_for(3).fit(X, y), forest_for(3).fit(convert(X), y)
    assert same_trees(forest, expected)
    assert forest.feature_importances_.all()
    for size in 1, 300:
        assert np.array_equal(expected.predict_proba(convert(X)[:size]), expected.predict_proba(X)[:size])


def test_each_row_alone_predicts_as_in_the_batch():
    X, y = every_type()
    forest = forest_for(3).fit(X, y)
    for row, expected in zip(X[:40].to_dict("records"), forest.predict_proba(X)):
        assert np.array_equal(forest.predict_proba(pd.DataFrame([row]))[0], expected)


def test_csv_through_pandas_and_polars():
    X, y = mixed()
    text = X.round(3).to_csv(index=False)
    assert same_trees(*(forest_for(3).fit(read(io.StringIO(text)), y) for read in (pd.read_csv, pl.read_csv)))


def test_tables_that_cannot_be_read():
    for X, message in (pl.LazyFrame({"x": [1, 2]}), "collect"), (pl.DataFrame({"x": [[1], [2]]}), "'x' holds List"):
        with pytest.raises(TypeError, match=message):
            forest_for(2).fit(X, [0, 1])
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        forest_for(2).fit(pd.DataFrame(np.eye(2), columns=["a", "a"]), [0, 1])


@pytest.mark.parametrize("n_rows", [12, 1500])
@pytest.mark.parametrize("kind", ["Int128", "string_view", "binary_view", "string_view in pandas"])
def test_newer_column_types(kind, n_rows):
    values = ([7, 2**40, 9, None] if kind == "Int128" else ["a", "b", "c", None]) * (n_rows // 4)
    if kind == "Int128":
        X = pl.DataFrame({"c": pl.Series(values, dtype=pl.Int128), "x": np.arange(n_rows) % 3})
    else:
        X = pa.table({"c": pa.array(values).cast(getattr(pa, kind.split()[0])()), "x": np.arange(n_rows) % 3})
        X = X.to_pandas(types_mapper=pd.ArrowDtype) if "pandas" in kind else X
    y = np.arange(n_rows) % 4
    assert forest_for(4, bootstrap=False).fit(X, y).score(X, y) == 1
    filled = ProximityImputer(3).fit_transform(X)
    assert nw.from_native(filled).schema == nw.from_native(X).schema
    assert not np.isnan(forest_for(4).fit(X, y).encode(filled)).any()


def test_sparse_columns_stay_sparse():
    X, y = mixed()
    X = pd.get_dummies(X[["size", "colour"]].fillna({"size": 0}), sparse=True)
    forest, matrix = forest_for(3).fit(X, y), sparse.csr_array(X.to_numpy(float))
    assert sparse.issparse(forest.encode(X))
    assert same_trees(forest, forest_for(3).fit(matrix, y))
    assert np.array_equal(forest.predict_proba(X[X.columns[::-1]]), forest.predict_proba(matrix.toarray()))
    for needs_dense in forest_for(3, combined_features=2), C45Classifier(), UnsupervisedForest(2), ProximityImputer(2):
        assert needs_dense.fit(X, y).n_features_in_ == 6
