"""Both imputers."""

import datetime
import decimal
import pickle

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.impute import KNNImputer
from sklearn.pipeline import make_pipeline

import fastrf
import naive
from fastrf import DataWarning, ForestImputer, OOBFeatureSelector, ProximityImputer, load
from fastrf.imputing.job import Job
from fastrf_kernels import Inputs, Predictor, Response, Sampling, Settings, grow_forest, tree_seeds
from fastrf_kernels.growing.bag_record import new_bag_record
from fastrf_kernels.proximity.donors import Donors, donated_levels, donated_numbers
from fastrf_kernels.sampling.bags import bag_copies
from samples import LIBRARIES, RESPELLED_LEVELS, every_type, forest_for, mixed, numbers


@pytest.fixture(params=[ProximityImputer, ForestImputer])
def imputer_class(request):
    return request.param


@pytest.mark.parametrize("max_depth", [None, 2])
def test_donors_are_weighted_as_in_rf_gap(max_depth):
    (X, y), new, rng = numbers(n_classes=0), numbers(300, seed=1)[0], np.random.default_rng(0)
    sampling, seeds, record = Sampling.uniform(200, 200), tree_seeds(0, 0, 9), new_bag_record(9, 200)
    trees = grow_forest(
        Inputs(X), Response(y[:, None]), Settings("squared_error", 2, max_depth), sampling, seeds, None, record
    )
    donors, leaves = Donors.recorded(trees, record, most=200), Predictor(trees).leaves(new)
    bags = np.array([bag_copies(sampling, seed) for seed in seeds])
    dense = naive.proximity("gap", leaves.T, Predictor(trees).leaves(X).T, bags, is_new=True)
    values = np.where(rng.random(200) < 0.2, np.nan, rng.integers(6, size=200))
    np.testing.assert_allclose(
        donated_numbers(donors, trees, leaves, values, 2), [dense @ np.nan_to_num(values), dense @ (values >= 0)]
    )
    support, chosen = dense @ (values[:, None] == np.arange(6)), donated_levels(donors, trees, leaves, values, 6, 0, 2)
    np.testing.assert_allclose(support[range(300), chosen.astype(int)], support.max(axis=1))
    drawn = donated_levels(donors, trees, leaves[:, [0] * 20_000].copy(), values, 6, 1, 2).astype(int)
    np.testing.assert_allclose(np.bincount(drawn, minlength=6) / 20_000, support[0] / support[0].sum(), atol=0.015)


@pytest.mark.parametrize("n_noise", [0, 30])
def test_a_gap_is_not_placed_by_its_own_fill(imputer_class, n_noise):
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(600, 2 + n_noise))
    whole[:, 1] = whole[:, 0] + 0.03 * whole[:, 1]
    X = np.where((rng.random(whole.shape) < 0.2) & (np.arange(2 + n_noise) == 1), np.nan, whole)
    ours, again, theirs = (
        own.fit_transform(X, whole[:, 0] > 0)
        for own in (
            imputer_class(25, random_state=0),
            imputer_class(25, random_state=0, initial_strategy="mean"),
            KNNImputer(),
        )
    )
    assert np.array_equal(ours, again)
    assert np.linalg.norm(ours - whole) < 1.1 * np.linalg.norm(theirs - whole)


@pytest.mark.parametrize("n_levels", [4, 30, 200])
def test_a_text_column_is_restored_from_its_twin(imputer_class, n_levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_levels, size=3000)
    whole = pd.DataFrame(
        {
            "a": [f"a{code}" for code in codes],
            "b": [f"b{code * 7 % n_levels}" for code in codes],
            "noise": rng.random(3000),
        }
    )
    X, imputer = whole.assign(a=whole.a.mask(rng.random(3000) < 0.2)), imputer_class(25, random_state=0)
    filled = pd.concat([imputer.fit_transform(X[:2500]), imputer.transform(X[2500:])])
    assert (filled.a == whole.a)[X.a.isna()].mean() > 0.97
    assert (imputer.transform(whole[2500:].assign(b=None)).b == whole.b[2500:]).mean() > 0.97  # it had no gap at fit


def test_two_valued_columns_and_extreme_values(imputer_class):
    X, y = numbers(n_classes=2)
    X[:, 2], X[:, 3], X[0, 4] = y, X[:, 3] * 1e307, np.inf
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    imputer = imputer_class(8, random_state=0)
    for filled in imputer.fit_transform(X), imputer.transform(X):
        assert set(filled[:, 2]) == {0, 1}
        assert np.isfinite(filled[np.isnan(X)]).all()


def test_out_of_bag_errors_are_those_of_new_rows():
    X, _ = numbers(4000, 3)
    X[:, 1] = 10 * X[:, 0] + 3 * X[:, 1]
    imputer, holed = ForestImputer(random_state=0).fit(X[:2000]), X[2000:] * [1, np.nan, 1]
    assert imputer.oob_errors_[1] == pytest.approx(np.mean((imputer.transform(holed) - X[2000:])[:, 1] ** 2), rel=0.15)


def test_matching_draws_observed_values_with_their_spread():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.integers(2, size=2000), "colour": rng.choice(["red", "blue"], 2000, p=[0.8, 0.2])})
    X["b"] = 10 * X.a + rng.normal(size=2000)
    holed = X.mask(np.c_[np.zeros(2000), rng.random((2000, 2))] > 0.7)
    first, second = (ForestImputer(30, matching=5, random_state=seed).fit_transform(holed) for seed in (0, 1))
    gaps = holed.b.isna()
    assert first.b[gaps].isin(holed.b).all()
    assert (first.b - 10 * X.a)[gaps].std() == pytest.approx(1, abs=0.15)
    assert (first.b != second.b)[gaps].mean() > 0.9
    assert (first.colour == "blue")[holed.colour.isna()].mean() == pytest.approx(0.2, abs=0.06)


@pytest.mark.parametrize("kind", ["levels", "numbers"])
def test_matching_draws_afresh_at_each_call(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(900), "c": rng.choice(["a", "b", "c"] if kind == "levels" else [1.0, 2, 3], 900)})

    def one_by_one():
        imputer = ForestImputer(30, matching=5, min_samples_leaf=20, random_state=0).fit(X)
        return [imputer.transform({"x": x, "c": None})["c"] for x in X.x[:150]]

    fills = one_by_one()
    assert pd.Series(fills).value_counts().tolist() == pytest.approx([50] * 3, abs=18)
    assert fills == one_by_one()


def test_a_wide_table_is_filled_better_than_by_its_neighbours(imputer_class):
    rng = np.random.default_rng(0)
    whole = np.repeat(rng.normal(size=(100, 30)), 4, axis=1) + rng.normal(0, 0.4, (100, 120))
    X = np.where(rng.random(whole.shape) < 0.1, np.nan, whole)
    ours, theirs = (own.fit_transform(X) for own in (imputer_class(25, max_iter=2, random_state=0), KNNImputer()))
    assert np.linalg.norm(ours - whole) < 0.85 * np.linalg.norm(theirs - whole)


def test_a_wide_table_keeps_its_levels_and_its_curved_relations(imputer_class):
    rng = np.random.default_rng(0)
    whole = pd.DataFrame(rng.normal(size=(600, 80))).add_prefix("x").assign(shop=rng.integers(20, size=600).astype(str))
    whole = whole.astype({"shop": "category"}).assign(x0=whole.x50**2, x1=np.sin(whole.shop.astype(int) * 7))
    holed = whole.assign(x0=whole.x0.mask(whole.index < 100), x1=whole.x1.mask(whole.index > 500))
    filled = imputer_class(25, random_state=0).fit_transform(holed)
    assert min(filled.x0[:100].corr(whole.x0), filled.x1[501:].corr(whole.x1)) > 0.85


def test_columns_without_gaps_get_trees_when_they_need_them(imputer_class, monkeypatch, tmp_path):
    X, grown, grow = numbers(100, 40)[0], [], Job.grow
    monkeypatch.setattr(
        Job, "grow", lambda job, column, *rest, **more: grown.append(column) or grow(job, column, *rest, **more)
    )
    X[0, 3], new = np.nan, np.where(np.eye(100, 40) * (np.arange(40) > 37), np.nan, X)
    imputer = imputer_class(5, random_state=0)
    imputer.fit_transform(X)
    early = pickle.loads(pickle.dumps(imputer))
    assert set(grown) == {3}
    expected = imputer.set_params(n_estimators=1).transform(new[39:])
    assert set(grown) == {3, 39}
    imputer.save(tmp_path / "model")
    for copy in early, load(tmp_path / "model"):
        assert np.array_equal(copy.transform(new)[39:], expected)


def test_imputation_beats_the_rough_fill_on_new_rows(imputer_class):
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(900, 1)) + rng.normal(0, 0.2, (900, 4))
    X = np.where(rng.random(whole.shape) < 0.1, np.nan, whole)
    imputer = imputer_class(40, random_state=0).fit(X[:600])
    filled = imputer.transform(X[600:])
    assert np.sqrt(np.mean((filled - whole[600:])[np.isnan(X[600:])] ** 2)) < 0.5
    row = np.isnan(X[600:]).any(axis=1).argmax()
    np.testing.assert_allclose(imputer.transform(X[600:][[row]])[0], filled[row])


def test_labels_do_not_leak_into_the_fills(imputer_class):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 2)), rng.integers(2, size=1500)
    X[:, 0] += 2 * y
    gaps = rng.random(1500) < 0.4
    X[gaps, 0] = np.nan  # nothing but the label could tell these values
    assert abs(np.corrcoef(imputer_class(50, random_state=0).fit_transform(X, y)[gaps, 0], y[gaps])[0, 1]) < 0.12
    assert (
        make_pipeline(imputer_class(50, random_state=0), forest_for(2, 50))
        .fit(X[:900], y[:900])
        .score(X[900:], y[900:])
        > 0.62
    )


@pytest.mark.parametrize("convert", LIBRARIES)
def test_frames_come_back_with_their_types(imputer_class, convert):
    X, y = every_type()
    X["grade"] = pd.cut(X["float"], 3, labels=["low", "mid", "high"])
    X = X.mask(np.eye(300, 1, dtype=bool).repeat(X.shape[1], axis=1)).set_axis(
        np.arange(300)[::-1]
    )  # the first row is empty
    given, imputer = convert(X), imputer_class(10, max_iter=2, random_state=0)
    for source, filled in (given, imputer.fit_transform(given, y)), (given[:1], imputer.transform(given[:1])):
        assert type(filled) is type(source)
        before, after = (
            pa.Table.from_pandas(own) if isinstance(own, pd.DataFrame) else pa.table(own) for own in (source, filled)
        )
        assert len(source) == 1 or before.schema.equals(after.schema)
        for old, new in zip(before.columns, after.columns):
            assert not new.null_count
            assert all(value is None or value == other for value, other in zip(old.to_pylist(), new.to_pylist()))


def test_an_empty_column_stays_missing(imputer_class):
    with pytest.warns(DataWarning, match="'b' has no value"):
        filled = imputer_class(5).fit_transform(pl.DataFrame({"a": [1, None, 3], "b": [None] * 3}))
    assert filled.null_count().row(0) == (0, 3)


def test_a_masked_column_stays_hidden(imputer_class):
    X = np.ma.array(numbers(40, 2)[0], mask=np.tile([False, True], (40, 1)))
    with pytest.warns(DataWarning, match="has no value"):
        assert np.isnan(imputer_class(5).fit_transform(X)[:, 1]).all()


def test_an_unseen_ordered_level_is_not_overwritten(imputer_class):
    X = pd.DataFrame({"a": pd.Categorical(["s", "m"] * 10, ["s", "m"], ordered=True), "b": range(20)})
    new = pd.DataFrame({"a": pd.Categorical(["xl", None], ["s", "m", "xl"], ordered=True), "b": [1, 2]})
    with pytest.warns(DataWarning, match="xl"):
        filled = imputer_class(8, max_iter=1).fit(X).transform(new)
    assert filled.a[0] == "xl"
    assert filled.a[1] in ("s", "m")


def test_columns_come_back_in_the_fitted_order(imputer_class):
    X, y = mixed()
    imputer = imputer_class(8, max_iter=1).set_output(transform="pandas").fit(X, y)
    pd.testing.assert_frame_equal(imputer.transform(X[X.columns[::-1]]), imputer.transform(X))


@pytest.mark.parametrize("dtype", [pl.Datetime("us", "Asia/Tokyo"), pl.Float32, pl.UInt8, pl.Categorical])
def test_an_empty_batch_column_keeps_its_type(imputer_class, dtype):
    column = pl.Series(["a", "b"] * 10 if dtype == pl.Categorical else range(20)).cast(dtype)
    X = pl.DataFrame({"a": column.scatter(0, None), "b": range(20)})
    assert imputer_class(8, max_iter=1).fit(X).transform(X[:1]).schema == X.schema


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
def test_unusual_types_are_filled_with_their_own_values(imputer_class, column):
    is_pandas = isinstance(column, pd.Series)
    holed = (
        column.mask(column.index == 7)
        if is_pandas
        else column.set(pl.Series(np.arange(20) == 7), None)
        if column.dtype == pl.Binary
        else column.clone().scatter(7, None)
    )
    filled = imputer_class(8, max_iter=1).fit_transform(
        (pd if is_pandas else pl).DataFrame({"a": holed, "b": range(20)})
    )["a"]
    assert filled.dtype == column.dtype
    assert filled[7] in column.to_list()


@pytest.mark.parametrize("kind", RESPELLED_LEVELS)
def test_a_fill_is_the_levels_own_value(kind, tmp_path):
    codes = np.arange(60) % 3
    X = pd.DataFrame({"level": RESPELLED_LEVELS[kind](codes), "code": codes})
    ProximityImputer(5, random_state=0).fit(X).save(tmp_path / "model")
    imputer = load(tmp_path / "model")
    pd.testing.assert_frame_equal(imputer.transform(X.assign(level=X.level.mask(X.index < 9))), X)
    assert imputer.transform(X.assign(level=None)[:3]).level.tolist() == X.level[:3].tolist()
    assert imputer.transform({"code": 1, "level": None}) == {"level": X.level[1], "code": 1}


@pytest.mark.parametrize("convert", LIBRARIES)
@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%S.%f+01:00",
        "%Y/%m/%d",
        "%d %B %Y",
        "%b %d, %Y %I:%M %p",
        "%Y-%m-%d %H:%M:%SZ",
    ],
)
def test_dates_as_text_are_filled_in_their_own_form(convert, form):
    codes = np.arange(60) % 3
    X = pd.DataFrame({"day": pd.to_datetime(codes * 3079, unit="h").strftime(form), "code": codes})
    holed, imputer = X.assign(day=X.day.mask(X.index < 9)), ProximityImputer(5, random_state=0)
    assert np.asarray(imputer.fit_transform(convert(holed))["day"]).tolist() == X.day.tolist()
    assert np.asarray(imputer.transform(convert(X.assign(day=None)))["day"]).tolist() == X.day.tolist()
    assert imputer.transform([{"day": None, "code": 2}]) == [{"day": X.day[2], "code": 2}]


def test_objects_are_rounded_only_if_all_are_whole(imputer_class):
    X = pd.DataFrame({"a": [0, 0.3, 0.6] * 20, "b": [0, 1, 3] * 20, "code": [0, 1, 2] * 20}).astype(object)
    X.loc[0, "a"] = 0
    imputer = imputer_class(10, random_state=0).fit(X)
    for given in (
        X.mask(np.eye(60, 3, -1, bool) & [True, True, False]),
        X[:2].assign(a=pd.Series([0, None], dtype=object)),
    ):
        filled = imputer.transform(given)
        assert filled.a[1] == pytest.approx(0.3, abs=0.05)
        assert set(map(type, filled.b)) == {int}


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("convert", [*LIBRARIES, pa.RecordBatch.from_pandas, lambda frame: frame.to_dict("records")])
def test_set_output_keeps_the_types(convert, output):
    X, y = mixed()
    given = convert(X.astype(object).where(X.notna(), None).astype(X.dtypes.drop("colour")))
    for transformer in ProximityImputer(3), OOBFeatureSelector(forest_for(3), n_features=4):
        result = transformer.set_output(transform=output).fit(given, y).transform(given)
        assert type(result).__module__.startswith(output)
        assert nw.from_native(result).schema["size"] == nw.Float64
        assert list(result.columns) == transformer.get_feature_names_out().tolist()


@pytest.mark.parametrize("kind", [fastrf.ForestImputer, fastrf.ProximityImputer])
def test_later_rounds_improve_the_fills(kind):
    """With so many gaps, a first round mostly sees rough fills in the other columns."""
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(600, 1)) + rng.normal(0, 0.1, (600, 8))
    X = np.where(rng.random(whole.shape) < 0.6, np.nan, whole)
    one, default = kind(25, max_iter=1, random_state=0), kind(25, random_state=0)
    errors = [np.median(np.abs(each.fit_transform(X) - whole)[np.isnan(X)]) for each in (one, default)]
    assert one.n_iter_ == 1 < default.n_iter_
    assert errors[1] < 0.9 * errors[0]
