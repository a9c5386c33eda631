"""ONNX Runtime and treelite predict what the model does, and so does the model from dicts."""

import datetime

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import sklearn
import treelite
from scipy import sparse

import fastrf
from samples import every_type, forest_for, many_levels, mixed, numbers

pytestmark = pytest.mark.filterwarnings("ignore::fastrf.DataWarning")
OPTIONS = [
    {},
    {"min_samples_leaf": 5},
    {"categorical_splits": "exact"},
    {"min_samples_split": 10**6},
    {"ccp_alpha": 1e-3},
]


def raw_table(rng, n_rows, n_levels):
    """More levels give some that a fit with fewer has not seen."""
    columns = {
        "label": rng.normal(size=n_rows),
        'a "quoted" name': rng.choice(["it's", '"b"', "東京", "é", "new"][: n_levels // 10], n_rows),
        "店": [f"shop {code}" for code in rng.integers(n_levels * 2, size=n_rows)],
        "code": pd.Categorical(rng.integers(n_levels, size=n_rows) * 3),
        "grade": pd.Categorical.from_codes(
            rng.integers(n_levels // 10, size=n_rows), list("edcba")[: n_levels // 10], True
        ),
        "day": pd.to_datetime(rng.integers(400, size=n_rows) + 19_000, unit="D"),
        "wait": pd.to_timedelta(rng.integers(99, size=n_rows), unit="h"),
        "fine": 1 + rng.random(n_rows) * 1e-10,
        "step_9": rng.choice([-np.inf, 0, 1, np.inf], n_rows),
    }
    return pd.DataFrame(columns).mask(rng.random((n_rows, len(columns))) < 0.08)


def run_onnx(model, X):
    exported = model.to_onnx()
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    if isinstance(X, np.ndarray):
        return session.run(None, {"X": X})
    assert [each.name for each in session.get_inputs()] == list(X)
    feed = {}
    for each in session.get_inputs():
        column = X[each.name] - pd.Timestamp(0) if X[each.name].dtype.kind == "M" else X[each.name]
        column = column.dt.total_seconds() if column.dtype.kind == "m" else column
        is_text = each.type == "tensor(string)"
        feed[each.name] = (column.astype(object).fillna("") if is_text else column.astype(float)).to_numpy()[:, None]
    return session.run(None, feed)


@pytest.mark.parametrize("seed", range(120))
def test_exports_predict_the_same(seed):
    rng, n_classes, n_outputs = np.random.default_rng(seed), [0, 1, 2, 4][seed % 4], 1 + (seed % 3 == 0)
    X, X_new, options = raw_table(rng, 300, 40), raw_table(rng, 200, 50), dict(OPTIONS[seed % 5])
    y = X["code"].cat.codes.to_numpy()[:, None] % 3 + rng.normal(size=(300, n_outputs))
    if seed % 7 == 0:
        X, X_new = (each[["label", "code"]].to_numpy(float) for each in (X, X_new))
        options["categorical_features"] = [1] * (seed % 2)
    if n_classes:
        y = [np.array(["é", "b", "c", "d"]), np.arange(4) * 2][rng.integers(2)][y.astype(int) % n_classes]
        options["voting"] = rng.choice(["soft", "hard"])
    kind = rng.choice(["RandomForest", "ExtraTrees"]) + ("Classifier" if n_classes else "Regressor")
    model = getattr(fastrf, kind)(6, random_state=seed, **options).fit(X, y if n_outputs > 1 else y[:, 0])
    first, *shares = run_onnx(model, X_new)
    by_treelite = treelite.gtil.predict(model.to_treelite(), model.encode(X_new).astype(float))
    if n_classes:
        expected = np.reshape(model.predict_proba(X_new), (n_outputs, 200, -1))
        assert first.tolist() == model.predict(X_new).tolist()
        np.testing.assert_allclose(shares, expected, atol=1e-9, rtol=0)
        np.testing.assert_allclose(by_treelite.transpose(1, 0, 2), expected, atol=1e-9, rtol=0)
    else:
        np.testing.assert_allclose(first, model.predict(X_new), atol=1e-9, rtol=0)
        np.testing.assert_allclose(by_treelite.squeeze(), model.predict(X_new), atol=1e-9, rtol=0)


@pytest.mark.parametrize("method", ["to_onnx", "to_treelite"])
@pytest.mark.parametrize(
    ("model", "remedy"),
    [
        (forest_for(3, combined_features=2), "combined_features=1"),
        (fastrf.C45Classifier(), "DecisionTreeClassifier"),
        (fastrf.RandomForestQuantileRegressor(3), "default_quantiles"),
    ],
)
def test_refusals_give_a_remedy(model, remedy, method):
    with pytest.raises(ValueError, match=remedy):
        getattr(model.fit(*mixed()), method)()


def test_to_sklearn_names_the_other_exports():
    with pytest.raises(ValueError, match="to_onnx"):
        forest_for(3).fit(*mixed()).to_sklearn()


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


@pytest.mark.parametrize("n_classes", [0, 3])
def test_what_tools_expect_of_a_tree(n_classes):
    X, y = numbers(n_classes=n_classes)
    forest, X = forest_for(n_classes).fit(X, y), X.astype(np.float32)
    ours, theirs = forest[0].tree_, forest.to_sklearn()[0].tree_
    assert np.array_equal(ours.apply(X), theirs.apply(X))
    assert np.array_equal(ours.predict(X), theirs.predict(X))
    assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0
    for normalize in True, False:
        assert ours.compute_feature_importances(normalize) == pytest.approx(
            theirs.compute_feature_importances(normalize), 1e-5
        )
    assert set(forest.estimator_params) <= set(forest.estimator.get_params())
    with sklearn.config_context(sparse_interface="sparray"):
        assert isinstance(forest.decision_path(X)[0], sparse.csr_array)


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut([0.5, 1.5, 2.5], [0, 1, 2, 3]),
        np.array([datetime.date(2024, month, 1) for month in (1, 2, 3)]),
        pd.date_range("2024", periods=3, tz="Asia/Tokyo"),
        np.array([datetime.timedelta(hours=hours) for hours in (1, 2, 30)]),
    ],
)
def test_labels_that_are_intervals_or_dates_can_be_saved(labels, tmp_path):
    X, y = numbers()
    forest = forest_for(3).fit(X, pd.Series(labels[y]))
    forest.save(tmp_path / "model")
    assert fastrf.load(tmp_path / "model").predict(X).tolist() == forest.predict(X).tolist()


@pytest.mark.parametrize("categorical_splits", ["auto", "exact"])
def test_forests_with_different_levels_merge(categorical_splits, tmp_path):
    tables = [many_levels(n_levels=n_levels, seed=n_levels) for n_levels in (5, 30, 120)]
    forests = [forest_for(0, categorical_splits=categorical_splits).fit(*table) for table in tables]
    fastrf.merge(forests).save(tmp_path / "model")
    X = many_levels(n_levels=150)[0]
    np.testing.assert_allclose(
        fastrf.load(tmp_path / "model").predict(X), np.mean([each.predict(X) for each in forests], 0)
    )
