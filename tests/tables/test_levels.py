"""Categories match by their values."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastrf import DataWarning, DecisionTreeRegressor
from samples import LIBRARIES, forest_for, pair, same_trees


@pytest.mark.parametrize(
    "convert", [LIBRARIES[0], LIBRARIES[2], lambda frame: pl.from_pandas(frame).cast(pl.Enum(["low", "mid", "high"]))]
)
def test_ordered_categories_keep_their_order(convert):
    X = pd.DataFrame({"grade": pd.Categorical(["high", "low", "mid"] * 30, ["low", "mid", "high"], ordered=True)})
    tree = DecisionTreeRegressor(max_depth=1).fit(convert(X), [1, 0, 9] * 30)
    assert tree.rules().splitlines()[0] == "grade <= low: 0 (30 rows)"


def test_levels_match_by_value():
    X, y = pair("a", "b")
    forest = forest_for(2).fit(pd.DataFrame({"c": pd.Categorical(X[:, 0], ["a", "b"])}), y)
    assert forest.predict(pd.DataFrame({"c": pd.Categorical(["a", "b"], ["b", "a"])})).tolist() == [0, 1]
    assert forest.predict(pl.DataFrame({"c": ["b"]})).tolist() == [1]
    coded = forest_for(2, categorical_features=["c"]).fit(pd.DataFrame({"c": y + 7}), y)
    assert coded.predict(pd.DataFrame({"c": [8.0, 7.0, np.nan]}))[:2].tolist() == [1, 0]


@pytest.mark.parametrize("values", [["a", "b"], ["b", "a"], [0, 1], [1, 0]])
def test_the_unknown_follows_the_larger_child(values):
    forest = forest_for(0).fit(pd.DataFrame({"x": np.repeat(values, [10, 90])}), np.repeat([0, 10], [10, 90]))
    assert forest.predict(pd.DataFrame({"x": [None]})).tolist() == [10]
    if isinstance(values[0], str):
        with pytest.warns(DataWarning, match=r"'x' has 1 level.*'A ' \(the fit saw 'a'\)"):
            assert forest.predict(pd.DataFrame({"x": ["A "]})).tolist() == [10]


def test_spellings_of_missing():
    X, y = pair(1.0, np.nan)
    forms = [
        np.ma.masked_equal(np.nan_to_num(X).astype(int), 0),
        pa.table({"x": [1] * 20 + [None] * 20}),
        pl.DataFrame({"x": [1.0] * 20 + [None, np.nan] * 10}),
        pd.DataFrame({"x": [decimal.Decimal(1)] * 20 + [None] * 20}),
        *(pd.DataFrame({"x": [1] * 20 + [gap] * 20}, dtype=object) for gap in (None, np.nan, pd.NA, pd.NaT)),
        [[1]] * 20 + [[None]] * 20,
    ]
    assert all(same_trees(forest_for(2).fit(form, y), forest_for(2).fit(X, y)) for form in forms)


@pytest.mark.parametrize("n_levels", [60, 50_000])
@pytest.mark.parametrize("n_classes", [0, 5])
def test_many_levels(n_levels, n_classes):
    codes = np.arange(100_000) % n_levels
    X, y = pl.DataFrame({"id": [f"id{code}" for code in codes]}), codes * 7919 % 10_007 % 5
    forest = forest_for(n_classes, 2, bootstrap=False, categorical_splits="exact").fit(X, y)
    assert np.array_equal(forest.predict(X), y)
    assert forest.arrays_.table.size < 10 * n_levels


@pytest.mark.parametrize("is_ordered", [False, True])
def test_bins_match_beside_a_gap(is_ordered):
    def binned(values):
        bins = pd.Series(pd.cut(values, [0, 10, 20]))
        return (bins if is_ordered else bins.cat.as_unordered()).to_frame("bin")

    assert forest_for(2).fit(binned([5, 15] * 50), [0, 1] * 50).predict(binned([5, 15, np.nan]))[:2].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        ([decimal.Decimal("1.0"), decimal.Decimal("2.50")], [1, 2.5]),
        ([(1, 2), (3, 4)], [(1.0, 2.0), (3.0, 4.0)]),
        ([datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)], pd.to_datetime(["2024-01-01", "2024-01-02"])),
        (
            pd.date_range("2024", periods=2, tz="UTC"),
            pd.date_range("2024", periods=2, tz="UTC").tz_convert("Asia/Tokyo"),
        ),
    ],
)
def test_equal_values_are_one_level(fitted, given):
    X, new = (pd.Series(list(values) * 20, dtype=object).astype("category").to_frame("c") for values in (fitted, given))
    assert forest_for(2).fit(X, [0, 1] * 20).predict(new).tolist() == [0, 1] * 20


@pytest.mark.parametrize("n_rows", [10, 100])
@pytest.mark.parametrize(("cell", "error"), [([1, 2], TypeError), (1 + 2j, ValueError)])
def test_cells_that_are_no_levels(cell, error, n_rows):
    with pytest.raises(error, match="column 'odd'"):
        forest_for(2).fit(pd.DataFrame({"odd": [cell] * n_rows}), np.arange(n_rows) % 2)


def test_a_declared_category_is_taken_at_its_word():
    X = pd.DataFrame(
        {"code": pd.Categorical(["001", "002"] * 5), "day": pd.Categorical(["2020-01-01", "2020-01-02"] * 5)}
    )
    assert forest_for(2).fit(X, [0, 1] * 5).is_categorical_.all()
