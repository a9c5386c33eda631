"""Later tables are matched to the columns of the fit."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fastrf import ProximityImputer
from samples import forest_for, mixed


@pytest.mark.parametrize("names", [list("abcd"), [0, 1, 2, 3]])
@pytest.mark.parametrize("is_numeric", [False, True])
def test_columns_match_by_name(names, is_numeric):
    X, y = mixed()
    X = (X.assign(colour=X.age * 2) if is_numeric else X).set_axis(names, axis=1)
    forest = forest_for(3).fit(X, y)
    assert np.array_equal(forest.predict_proba(X[names[::-1]]), forest.predict_proba(X))
    with pytest.raises(ValueError, match=rf"missing: \[{names[0]!r}\]"):
        forest.predict(X[names[1:]])


@pytest.mark.parametrize(
    ("fitted", "given", "message"),
    [
        ([1.0, 2.0], ["1", "?"], "held numbers at fit.*'\\?'"),
        (["a", "b"], [1, 2], "held levels such as 'a'"),
        ([datetime.date(2024, 1, 1)] * 2, ["01/02/2024"] * 2, "held dates at fit"),
        ([1.0, 2.0], [1, "a"], "mixes kinds"),
    ],
)
def test_a_changed_type_is_refused(fitted, given, message):
    with pytest.raises(ValueError, match=f"'x' {message}"):
        forest_for(2).fit(pd.DataFrame({"x": fitted}), [0, 1]).predict(pd.DataFrame({"x": given}))


def test_whole_numbers_are_names_where_columns_are_named_so():
    X, y = pd.DataFrame({1: [5, 6], 2: [0.5, 0.7], 0: [1.0, 2.0]}), [0, 1]
    assert forest_for(2, categorical_features=[1]).fit(X, y).encode(X)[0].tolist() == [0, 0.5, 1]


class OtherFrame:
    """Of a library that fastrf has never heard of."""

    def __init__(self, frame):
        self.columns, self.values = list(frame), frame.to_numpy()

    def __array__(self, dtype=None, copy=None):
        return self.values


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
        lambda frame: frame.to_records(index=False),
        lambda frame: list(frame.itertuples(index=False)),
        lambda frame: [row for _, row in frame.iterrows()],
        OtherFrame,
    ],
)
@pytest.mark.parametrize("is_numeric", [False, True])
def test_anything_with_names_is_matched_by_them(convert, is_numeric):
    X, y = mixed()
    X = X.assign(colour=X.age * 2) if is_numeric else X
    forest, turned = forest_for(3).fit(X, y), convert(X[X.columns[::-1]])
    assert np.array_equal(forest.predict_proba(turned), forest.predict_proba(X))
    assert forest_for(3).fit(turned, y).feature_names_in_.tolist() == list(X)[::-1]
    imputer = ProximityImputer(3, random_state=0).fit(X)
    assert np.array_equal(forest.encode(imputer.transform(turned)), forest.encode(imputer.transform(X)))
    with pytest.raises(ValueError, match=r"missing: ..size"):
        forest.predict(convert(X.rename(columns={"size": "other"})))
