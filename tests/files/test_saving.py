"""Saving, loading and pickling."""

import datetime
import os
import pickle
import random
import struct
import zlib
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest

import fastrf
import fuzz_load
from fastrf.files.container import FORMAT_VERSION, Record, read_document
from runtimes import run_onnx
from samples import dated_table, forest_for, numbers, pair, same_trees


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


SAVED = Path(__file__).parents[1] / "saved"


def estimators():
    return {
        "forest": forest_for(3, 3, class_weight={0: 2}, min_samples_leaf=4, voting="hard", sampling="stratified"),
        "linear": forest_for(0, 2, combined_features=2, max_depth=3, categorical_features=np.array(["colour"])),
        "quantile": fastrf.RandomForestQuantileRegressor(3, max_depth=3, random_state=np.random.RandomState(0)),
        "scored": forest_for(0, 3, categorical_features=["age"]),
        "survival": fastrf.RandomSurvivalForest(3, max_depth=3, replace=False),
        "c45": fastrf.C45Classifier(),
        "selector": fastrf.OOBFeatureSelector(forest_for(3, 3, max_depth=3), n_features=2),
        "unsupervised": fastrf.UnsupervisedForest(2, max_depth=3),
        "imputer": fastrf.ProximityImputer(3, max_depth=3, max_iter=1),
        "chained": fastrf.ForestImputer(3, max_depth=3, max_iter=1, matching=2),
    }


def saved_table():
    """What every file in `saved/` was fitted to. The default parser of pandas 2 would change the last bits."""
    X = pd.read_csv(SAVED / "format1/rows.csv", engine="pyarrow", parse_dates=["noise"])
    return X, np.load(SAVED / "format1/results.npz")["y"]


def fitted(estimator, X, y):
    if isinstance(estimator, fastrf.RandomSurvivalForest):
        return estimator.fit(X, pd.DataFrame({"event": y > 0, "time": range(len(y))}), groups=np.arange(len(y)) // 2)
    return estimator.fit(X, y)


def forests_with_uneven_bags(X, y):
    weight, groups = np.resize([30, 1, 0, 1, 0.5], len(y)), np.arange(len(y)) // 4
    return {
        "weights": forest_for(3, 4, max_depth=2).fit(X, y, weight),
        "weights_once": forest_for(3, 4, max_depth=2, replace=False).fit(X, y, weight),
        "classes_once": forest_for(3, 4, max_depth=2, replace=False, class_weight={0: 9}).fit(X, y),
        "classes_in_groups": forest_for(3, 4, max_depth=2, class_weight={0: 9}).fit(X, y, groups=groups),
    }


def results(estimator, X):
    if isinstance(estimator, fastrf.RandomSurvivalForest):
        return estimator.predict_survival_function(X, return_array=True)
    method = next(
        name for name in ("predict_proba", "predict", "score_samples", "transform") if hasattr(estimator, name)
    )
    result = getattr(estimator, method)(X)
    return result[["size", "age"]].to_numpy() if method == "transform" else result


@pytest.mark.parametrize("name", estimators())
def test_round_trips(name, tmp_path):
    X, y = dated_table()
    estimator = fitted(estimators()[name], X, y)
    expected = results(estimator, X)
    estimator.save(tmp_path / "model")
    joblib.dump(estimator, tmp_path / "job")
    for copy in (
        fastrf.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(estimator)),
        joblib.load(tmp_path / "job", "r"),
    ):
        assert np.array_equal(results(copy, X), expected)
        assert vars(copy).keys() == vars(estimator).keys()


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.fastrf")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_every_released_format(path):
    folder, name = path.parent, path.stem
    (X, y), expected = saved_table(), np.load(folder / "results.npz")
    estimator = fastrf.load(folder / f"{name}.fastrf")
    np.testing.assert_allclose(results(estimator, X), expected[name])
    if f"{name}_bags" in expected:
        assert np.array_equal(np.concatenate(estimator.estimators_samples_), expected[f"{name}_bags"])
    if name == "selector":
        assert not np.any(estimator.undecided_ & estimator.support_)
    if name == "forest":  # its bags are drawn again, and its rows recognised
        assert np.array_equal(fastrf.oob_report(estimator, X, y).tree_errors, expected["tree_errors"])


def test_format_1_keeps_its_out_of_bag_results_after_a_new_save_too(tmp_path):
    """The expected values were computed by 0.1.0."""
    folder = SAVED / "format1"
    X, y = saved_table()
    expected, models = np.load(folder / "out_of_bag.npz"), {}
    for name in "forest", "quantile", "imputer":
        fastrf.load(folder / f"{name}.fastrf").save(tmp_path / name)
        models[name] = fastrf.load(tmp_path / name)
    found = {
        "bags": models["forest"].estimators_samples_,
        "importance": fastrf.oob_importance(models["forest"], X, y, scoring="error").mean,
        "gap": fastrf.Proximity(models["forest"], X, "gap").to_dense(),
        "intervals": models["quantile"].predict_interval(X),
        "oob_intervals": models["quantile"].oob_interval(),
        "colours": models["imputer"].transform(X).colour.map(lambda colour: ord(colour[0])),
    }
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], atol=1e-12, err_msg=name)


def test_old_files_with_intervals_as_levels():
    """Both were fitted to this table, by 0.1.0 and 0.2.0."""
    x = np.arange(40) / 40 + 0.01
    X = pd.DataFrame({"x": x, "band": pd.cut(np.where(np.arange(40) % 5, x, np.nan), [0, 0.25, 0.5, 1])})
    filled = fastrf.load(SAVED / "intervals/format1/imputer.fastrf").transform(X)
    assert filled.band.dtype == X.band.dtype
    assert filled.band.notna().all()
    forest = fastrf.load(SAVED / "intervals/format2/forest.fastrf")
    np.testing.assert_allclose(run_onnx(forest, X)[0].ravel(), forest.predict(X), 1e-6)


def test_the_format_page_names_every_field(tmp_path):
    page, names = (Path(__file__).parents[2] / "docs/format.md").read_text("utf-8"), set()

    def collect(node):
        if isinstance(node, Record):
            names.update(node)
            node = [value for name, value in node.items() if name != "parameters"]
        for item in node if isinstance(node, list) else ():
            collect(item)

    for estimator in estimators().values():
        fitted(estimator, *dated_table()).save(tmp_path / "model")
        collect(read_document(tmp_path / "model")[1])
    assert len(names) > 50
    assert not [name for name in names if f"`{name}`" not in page]


@pytest.mark.parametrize(
    "labels", [np.array(["é", "b"], object), np.array(["a", "bb"]), np.array([False, True]), np.array([-1.0, 1.0])]
)
def test_labels_and_missingness_survive(labels, tmp_path):
    X, y = pair(1, np.nan)
    forest = forest_for(2, 30, oob_score=True, class_weight={labels[0]: 2}).fit(X, labels[y])
    forest.save(tmp_path / "model")
    loaded = fastrf.load(tmp_path / "model")
    assert (loaded.predict(X[[0, -1]]).tolist(), loaded.classes_.dtype, loaded.oob_score_) == (
        labels.tolist(),
        labels.dtype,
        1,
    )
    assert loaded.get_params() == forest.get_params()


@pytest.fixture
def saved(tmp_path):
    forest = forest_for(3, 2, min_samples_leaf=3).fit(*dated_table())
    forest.save(tmp_path / "model")
    return forest, tmp_path / "model"


def test_damaged_files(saved):
    path = saved[1]
    whole = path.read_bytes()
    for place in [*range(24), *range(24, len(whole), 97), len(whole) - 1]:
        for content in whole[:place], whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]:
            path.write_bytes(content)
            with pytest.raises(ValueError, match=r"not a fastrf model|is damaged|newer format"):
                fastrf.load(path)
    newer = whole[:8] + struct.pack("<I", FORMAT_VERSION + 1) + whole[12:-4]
    path.write_bytes(newer + struct.pack("<I", zlib.crc32(newer)))
    with pytest.raises(ValueError, match="newer format"):
        fastrf.load(path)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("child", 10**6),
        ("child", -1),
        ("child", 2),
        ("feature", 4),
        ("kind", 9),
        ("table", 1e9),
        ("node_start", 1),
        ("weight", 0),
    ],
)
def test_indices_out_of_range_reach_no_kernel(saved, name, value):
    forest, path = saved
    getattr(forest._model.arrays, name)[0] = value
    forest.save(path)
    for load in lambda: fastrf.load(path), lambda: pickle.loads(pickle.dumps(forest)):
        with pytest.raises(ValueError, match="is damaged"):
            load()


def test_a_failed_save_leaves_the_old_file(saved):
    (forest, path), other = saved, forest_for(2).fit(*pair(0, 1))
    with mock.patch("os.fsync", side_effect=OSError("disk full")), pytest.raises(OSError, match="disk full"):
        other.save(path)
    assert same_trees(fastrf.load(path), forest)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_saving_over_a_file_keeps_its_mode_and_its_links(saved):
    (forest, path), other = saved, forest_for(2).fit(*pair(0, 1))
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    other.save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert same_trees(fastrf.load(path), other)
    forest.save(path.with_name("n" * 250))
    assert same_trees(fastrf.load(path.with_name("n" * 250)), forest)


@pytest.mark.parametrize(
    ("name", "field", "absurd"),
    [
        ("format1/forest", b'"shape": [', 10**30),
        ("format1/imputer", b'"n_iter_": ', 10**12),
        ("format2/imputer", b'"n_passes": ', 10**12),
    ],
)
def test_absurd_numbers_in_a_resealed_file(name, field, absurd, tmp_path):
    content = (SAVED / f"{name}.fastrf").read_bytes().replace(field, field + str(absurd).encode(), 1)
    (tmp_path / "model").write_bytes(fuzz_load.sealed(content))
    with pytest.raises(ValueError, match="is damaged"):
        fastrf.load(tmp_path / "model")


@pytest.mark.parametrize("path", fuzz_load.SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_resealed_file_predicts_or_is_refused(path, tmp_path):
    rng, content = random.Random(0), path.read_bytes()
    predicted = [fuzz_load.check(fuzz_load.mutated(content, rng), tmp_path / "model") for _ in range(60)]
    assert 0 < sum(predicted) < 60
