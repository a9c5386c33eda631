"""ONNX Runtime and treelite predict what the model does."""

import shutil

import numpy as np
import pandas as pd
import pytest

import fastrf
from runtimes import run_onnx, run_treelite
from samples import RESPELLED_LEVELS, forest_for, many_levels, mixed, numbers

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


needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="tl2cgen needs a C compiler")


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
    by_treelite = run_treelite(model, X_new, is_compiled=seed % 11 < 2 and bool(shutil.which("gcc")))
    if n_classes:
        expected = np.reshape(model.predict_proba(X_new), (n_outputs, 200, -1))
        assert first.tolist() == model.predict(X_new).tolist()
        np.testing.assert_allclose(shares, expected, atol=1e-9, rtol=0)
        np.testing.assert_allclose(by_treelite.transpose(1, 0, 2), expected, atol=1e-9, rtol=0)
    else:
        np.testing.assert_allclose(first, model.predict(X_new), atol=1e-9, rtol=0)
        np.testing.assert_allclose(by_treelite.squeeze(), model.predict(X_new), atol=1e-9, rtol=0)


@pytest.mark.parametrize("options", [{}, {"min_samples_leaf": 2}, {"voting": "hard"}])
def test_trees_of_one_leaf_among_others(options):
    X, y = numbers(500)[0], np.arange(500) < 2
    forest = forest_for(2, 60, **options).fit(X, y)
    assert 0 < np.sum(np.diff(forest.arrays_.node_start) == 1) < 30
    np.testing.assert_allclose(run_onnx(forest, X)[1], forest.predict_proba(X), atol=1e-12)
    regressor = forest_for(0, 60).fit(X, y + 1.0)
    np.testing.assert_allclose(run_onnx(regressor, X)[0], regressor.predict(X), atol=1e-12)


@needs_gcc
@pytest.mark.parametrize("n_levels", [3, 30])
def test_compiled_splits_that_part_only_the_gaps(n_levels):
    X = pd.DataFrame({"shop": [None if row % 5 == 0 else f"shop {row % (n_levels + 1)}" for row in range(900)]})
    forest = forest_for(0, 4).fit(X, X.shop.isna())
    np.testing.assert_allclose(run_treelite(forest, X, is_compiled=True).ravel(), X.shop.isna())


@pytest.mark.parametrize(("n_classes", "options"), [(0, {}), (3, {"min_samples_leaf": 3})])
def test_onnxs_own_evaluator(n_classes, options):
    X, y = many_levels(n_classes=n_classes, n_levels=7)
    X = X.assign(noise=np.digitize(X.noise, [-1, 0, 1]).astype(str)).astype({"noise": "category"})
    forest = forest_for(n_classes, 3, **options).fit(X, y)
    expected = forest.predict_proba(X) if n_classes else forest.predict(X)
    np.testing.assert_allclose(run_onnx(forest, X, by_reference=True)[-1], expected, atol=1e-9)


@pytest.mark.parametrize("kind", RESPELLED_LEVELS)
@pytest.mark.parametrize("has_gap", [False, True])
def test_levels_match_their_text_as_pandas_writes_it(kind, has_gap):
    y = np.arange(60) % 3
    X = RESPELLED_LEVELS[kind](y).to_frame("level")
    forest, X = forest_for(3).fit(X, y), X.mask(X.index.to_numpy()[:, None] == 59) if has_gap else X
    assert run_onnx(forest, X)[0][:59].tolist() == y[:59].tolist()
    assert forest.predict(X.astype(str)[:59]).tolist() == y[:59].tolist()


@pytest.mark.parametrize(
    "times",
    [
        *(pd.date_range("2024-05-01 10:00", periods=600, freq=step) for step in ("100ms", "7ms", "1us")),
        *(pd.to_timedelta(np.arange(600), unit) for unit in ("ms", "ns")),
    ],
    ids=lambda times: str(times[1]),
)
def test_fine_times_that_lie_on_thresholds(times):
    X = pd.DataFrame({"time": times})
    forest = forest_for(2, bootstrap=False).fit(X[::2], np.arange(300) % 2)
    assert np.array_equal(run_onnx(forest, X)[0], forest.predict(X))


def test_dates_with_nanoseconds_are_refused():
    X = pd.DataFrame({"time": pd.date_range("2024", periods=20, freq="1500ns")})
    with pytest.raises(ValueError, match="'time' has times finer than a microsecond"):
        forest_for(0).fit(X, range(20)).to_onnx()


@pytest.mark.parametrize("n_rows", [0, 1, 1024, 1025, 2100])
def test_mixed_leaves_are_summed_in_blocks(n_rows):
    X, y = numbers(2100)
    forest = forest_for(3, min_samples_leaf=4).fit(X, y)
    assert "CumSum" not in [node.op_type for node in forest.to_onnx().graph.node]
    np.testing.assert_allclose(run_onnx(forest, X[:n_rows])[1], forest.predict_proba(X)[:n_rows], atol=1e-12)


def test_long_lists_of_levels_are_refused_after_one_tree(monkeypatch):
    monkeypatch.setattr("fastrf.exports.to_treelite._BYTES_MAX", 10**4)
    monkeypatch.setattr("fastrf.exports.to_treelite._tree", None)
    with pytest.raises(ValueError, match=r"GB.*to_onnx"):
        forest_for(0, 100).fit(*many_levels(2000, n_levels=300)).to_treelite()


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
