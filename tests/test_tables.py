"""Frames as people have them."""

import datetime
import decimal
import enum
import io

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from fastrf import C45Classifier, DataWarning, DecisionTreeRegressor, ProximityImputer, UnsupervisedForest, shap_values
from samples import LIBRARIES, every_type, forest_for, many_levels, mixed, pair, same_trees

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


def test_units_and_zones_do_not_matter():
    times = pd.Series(pd.date_range("2024-03-01", periods=100, freq="h", tz="UTC"))
    tree = DecisionTreeRegressor().fit(times.dt.as_unit("s").to_frame("t"), np.arange(100))
    for other in times.dt.as_unit("ns"), times.dt.tz_convert("America/Lima"), times.astype(object):
        assert tree.predict(other.to_frame("t")).tolist() == list(range(100))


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
    ("values", "message"),
    [
        (["1.5", "2", "?", "7"], "'x' holds numbers as text.*'\\?'"),
        (["1,5", "2,25", "1.000,5", "7"], "'x' holds numbers as text"),
        (["01/02/2024", "13/02/2024", "1 March 2024", "2024-03-02"], "'x' holds dates as text"),
        (["Yes", "yes ", "no", "no"], "'x' has the separate levels"),
    ],
)
def test_misread_columns_are_named(values, message):
    with pytest.warns(DataWarning, match=message) as caught:
        forest_for(2).fit(pd.DataFrame({"x": values}), [0, 1, 0, 1])
    assert caught[0].filename == __file__


def test_a_wrong_separator_is_named():
    with pytest.warns(DataWarning, match="separator ';'"):
        forest_for(2).fit(pd.read_csv(io.StringIO("a;b\nx;2\ny;4\n")), [0, 1])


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


def test_tables_that_cannot_be_read():
    for X, message in (pl.LazyFrame({"x": [1, 2]}), "collect"), (pl.DataFrame({"x": [[1], [2]]}), "'x' holds List"):
        with pytest.raises(TypeError, match=message):
            forest_for(2).fit(X, [0, 1])
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        forest_for(2).fit(pd.DataFrame(np.eye(2), columns=["a", "a"]), [0, 1])


def test_whole_numbers_are_names_where_columns_are_named_so():
    X, y = pd.DataFrame({1: [5, 6], 2: [0.5, 0.7], 0: [1.0, 2.0]}), [0, 1]
    assert forest_for(2, categorical_features=[1]).fit(X, y).encode(X)[0].tolist() == [0, 0.5, 1]


def test_a_dropped_time_zone_is_named():
    times = pd.Series(pd.date_range("2024", periods=4, tz="Asia/Tokyo"))
    with pytest.warns(DataWarning, match="'t' has a time zone only at fit"):
        forest_for(0).fit(times.to_frame("t"), range(4)).predict(times.dt.tz_localize(None).to_frame("t"))


def test_large_integers_beside_a_null_stay_apart():
    X, y = pl.DataFrame({"id": [2**60, 2**60 + 1, None] * 10}), [0, 1, 2] * 10
    assert forest_for(3).fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize(("odd", "cause"), [(np.nan, "missing value"), (None, "missing value"), (1, "mixes text")])
def test_a_list_of_labels_is_not_turned_into_text(odd, cause):
    with pytest.raises(ValueError, match=cause):
        forest_for(2).fit(np.eye(3), ["a", odd, "b"])


@pytest.mark.parametrize("first", [pd.Categorical(["s", "m"] * 2, ["s", "m"], ordered=True), [None] * 4])
def test_a_warm_start_refuses_values_that_it_would_ignore(first):
    forest = forest_for(2, warm_start=True).fit(pd.DataFrame({"a": first, "b": range(4)}), [0, 1] * 2)
    later = pd.DataFrame({"a": pd.Categorical(["s", "l"] * 2, ["s", "m", "l"], ordered=True), "b": range(4)})
    with pytest.raises(ValueError, match="column 'a' has levels"):
        forest.set_params(n_estimators=20).fit(later, [0, 1] * 2)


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


@pytest.mark.parametrize("convert", LIBRARIES)
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f+01:00"])
def test_iso_dates_left_as_text_are_dates(convert, form):
    text = pd.Series(pd.date_range("2020-01-01", periods=150, freq="25h").strftime(form)).mask(np.arange(150) == 3)
    as_text, parsed = convert(text.to_frame("day")), pd.to_datetime(text).to_frame("day")
    forest = forest_for(0).fit(as_text[:100], np.arange(100))
    assert same_trees(forest, forest_for(0).fit(parsed[:100], np.arange(100)))
    assert np.array_equal(forest.predict(as_text), forest.predict(parsed))
    filled = ProximityImputer(3).fit_transform(as_text)
    assert ProximityImputer(1).fit(filled).transform(filled).shape == (150, 1)
    assert str(np.asarray(filled["day"])[3]).startswith("2020-0")


DATE_FORMS = [" %Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%b %d, %Y %I:%M %p", "%d-%b-%Y %H:%M:%S UTC"]


@pytest.mark.parametrize("convert", LIBRARIES)
@pytest.mark.parametrize("form", DATE_FORMS)
def test_dates_with_one_reading_are_dates(convert, form):
    text = pd.Series(pd.date_range("2023-03-01", periods=400, freq="25h").strftime(form))
    parsed, text = (
        pd.to_datetime(text, format=form, utc="UTC" in form),
        text.str.replace(r"^0|(?<= )0(?=\d,)", "", regex=True),
    )
    forest = forest_for(0).fit(convert(text.to_frame("day")), np.arange(400))
    assert same_trees(forest, forest_for(0).fit(parsed.to_frame("day"), np.arange(400)))
    assert forest.predict({"day": text[7]}) == forest.predict(parsed.to_frame("day"))[7]


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        (["March 2023", "1 March 2023", "2 March 2023"], "'March 2023' is no date"),
        (["1 March 23", "2 March 23"], "'1 March 23' is no date with only one reading"),
        (["2023-02-28", "2023-02-30", "2023-03-01"], "'2023-02-30' is no date: day"),
        (
            ["2023-03-01 10:00", "2023-03-01 11:00Z"],
            "'2023-03-01 11:00Z' has a time zone, and '2023-03-01 10:00' has none",
        ),
    ],
)
def test_the_cell_that_is_no_date_is_named(cells, named):
    X, y = pd.DataFrame({"day": cells}), range(len(cells))
    with pytest.warns(DataWarning, match=named):
        forest_for(0).fit(X, y)
    with pytest.raises(ValueError, match=f"'day' held dates at fit, but {named}"):
        forest_for(0).fit(pd.DataFrame({"day": pd.date_range("2023", periods=len(y))}), y).predict(X)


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


@pytest.mark.parametrize("as_levels", [["id"], None])
@pytest.mark.parametrize("first", [2**63 - 2, 2**64 - 5, 2**53])
def test_large_integers_in_dicts_and_lists(first, as_levels):
    X, y = pd.DataFrame({"id": np.uint64(first) + np.arange(40, dtype=np.uint64) % 4, "x": 0.5}), np.arange(40) % 4
    forest, records = forest_for(4, categorical_features=as_levels).fit(X, y), X.to_dict("records")
    for given in records, [list(record.values()) for record in records]:
        assert forest.predict(given).tolist() == y.tolist()
    if as_levels:
        assert forest.predict([*records[:4], {"id": None, "x": 0}])[:4].tolist() == [0, 1, 2, 3]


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


def test_an_index_in_another_order_is_named():
    X, y = mixed()
    y = pd.Series(y)
    with pytest.warns(DataWarning, match=r"X and y have the same index in different orders.*y\.loc"):
        forest = forest_for(3).fit(X.sort_values("size"), y)
    assert same_trees(forest, forest_for(3).fit(X.sort_values("size"), y.to_numpy()))
    with pytest.warns(DataWarning, match="different orders"):
        forest.score(X[::-1], y)
    forest.fit(X[100:], y[100:].reset_index(drop=True))


@pytest.mark.parametrize("convert", [pl.DataFrame, lambda X: pl.DataFrame(X).to_arrow()])
def test_times_of_day_keep_their_nanoseconds(convert):
    X = convert({"t": pl.Series([10**13, 10**13 + 1, None] * 10).cast(pl.Time)})
    assert forest_for(3).fit(X, [0, 1, 2] * 10).predict(X).tolist() == [0, 1, 2] * 10


@pytest.mark.parametrize("n_rows", [10, 100])
@pytest.mark.parametrize(("cell", "error"), [([1, 2], TypeError), (1 + 2j, ValueError)])
def test_cells_that_are_no_levels(cell, error, n_rows):
    with pytest.raises(error, match="column 'odd'"):
        forest_for(2).fit(pd.DataFrame({"odd": [cell] * n_rows}), np.arange(n_rows) % 2)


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


def test_a_declared_category_is_taken_at_its_word():
    X = pd.DataFrame(
        {"code": pd.Categorical(["001", "002"] * 5), "day": pd.Categorical(["2020-01-01", "2020-01-02"] * 5)}
    )
    assert forest_for(2).fit(X, [0, 1] * 5).is_categorical_.all()


def test_new_levels_are_reported_once_and_only_where_unexpected():
    X, y = many_levels(n_classes=2, n_levels=300)
    GridSearchCV(forest_for(2, 3), {"max_depth": [2, 3]}, error_score="raise").fit(X, y)
    with pytest.warns(DataWarning, match="the fit saw"):
        forest_for(2).fit(X, y).predict(X.assign(shop=X.shop.str.upper()))
    forest = forest_for(2).fit(pd.DataFrame({"c": ["a", "b"] * 5}), [0, 1] * 5)
    with pytest.warns(DataWarning, match="unseen") as caught:
        for level in "xyz":
            forest.predict(pd.DataFrame({"c": [level]}))
    assert len(caught) == 1


def test_sparse_columns_stay_sparse():
    X, y = mixed()
    X = pd.get_dummies(X[["size", "colour"]].fillna({"size": 0}), sparse=True)
    forest, matrix = forest_for(3).fit(X, y), sparse.csr_array(X.to_numpy(float))
    assert sparse.issparse(forest.encode(X))
    assert same_trees(forest, forest_for(3).fit(matrix, y))
    assert np.array_equal(forest.predict_proba(X[X.columns[::-1]]), forest.predict_proba(matrix.toarray()))
    for needs_dense in forest_for(3, combined_features=2), C45Classifier(), UnsupervisedForest(2), ProximityImputer(2):
        assert needs_dense.fit(X, y).n_features_in_ == 6


def test_shap_values_follow_the_columns_given():
    X, y = pd.DataFrame({"signal": [0, 1] * 10, "constant": 1, "other": 1}), [0, 1] * 10
    values = shap_values(forest_for(0).fit(X, y), X[["constant", "other", "signal"]])
    assert values.any(axis=0).tolist() == [False, False, True]
