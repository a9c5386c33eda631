"""Fits on a cluster of two processes on this machine."""

import threading
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone

import fastrf
from fastrf.dask import layout
from fastrf.dask.survey import survey_part, unified
from fastrf.fitting.threads import thread_count
from fastrf.model.task import REGRESSION
from samples import forest_for, many_levels, mixed, numbers, same_trees


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "memory_limit": "2GB"}
    with LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def small_workers(monkeypatch):
    """Room for bags of about 1,500 rows."""
    monkeypatch.setattr(layout, "_USABLE", 2.5e-4)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_spreading_gives_the_same_forest(client, n_classes):
    X, y = mixed(500, n_classes)
    local = forest_for(n_classes, 30, oob_score=True).fit(X, y)
    for given in X, dd.from_pandas(X, 3):
        spread = fastrf.dask.fit(forest_for(n_classes, 30, oob_score=True), given, y)
        assert same_trees(spread, local)
        assert spread.oob_score_ == local.oob_score_


def test_groups_and_survival_on_the_cluster(client, monkeypatch):
    (X, y), groups = numbers(6000), np.arange(6000) // 3
    outcomes = np.rec.fromarrays([y > 0, np.abs(X[:, 0])])
    for forest, given in (forest_for(3, replace=False), y), (fastrf.RandomSurvivalForest(6, random_state=0), outcomes):
        assert same_trees(fastrf.dask.fit(clone(forest), X, given, groups=groups), forest.fit(X, given, groups=groups))
    monkeypatch.setattr(layout, "_USABLE", 2.5e-4)
    with pytest.raises(ValueError, match="groups needs all of the rows"):
        fastrf.dask.fit(forest_for(3), da.from_array(X, (1000, 5)), y, groups=groups)


@pytest.mark.parametrize("options", [{}, {"sampling": "balanced"}, {"class_weight": "balanced"}])
def test_partitions_sorted_by_class(client, small_workers, options):
    X, y = mixed(9000)
    order = np.lexsort((X.colour[:6000].fillna(""), y[:6000]))
    parts = dd.from_pandas(X.iloc[order].assign(y=y[order]).reset_index(drop=True), 12)
    forest = fastrf.dask.fit(forest_for(3, 30, max_samples=1000, **options), parts.drop(columns="y"), parts.y, client)
    local = forest_for(3, 30, max_samples=1000, **options).fit(X[:6000], y[:6000])
    assert forest.score(X[6000:], y[6000:]) == pytest.approx(local.score(X[6000:], y[6000:]), abs=0.02)
    assert forest[0].tree_.weighted_n_node_samples[0] == pytest.approx(1000, rel=0.03)
    assert np.array_equal(fastrf.dask.predict(forest, parts.drop(columns="y")).compute(), forest.predict(X.iloc[order]))
    with pytest.raises(ValueError, match="partitions"):
        fastrf.oob_report(forest, X[:6000], y[:6000])


def test_level_scores_and_weights_on_the_cluster(client, monkeypatch):
    (X, y), weight = many_levels(6000, n_levels=300), np.linspace(1, 3, 6000)
    local = forest_for(0, 20, max_samples=1000).fit(X, y, weight)
    assert same_trees(fastrf.dask.fit(forest_for(0, 20, max_samples=1000), X, y, sample_weight=weight), local)
    monkeypatch.setattr(layout, "_USABLE", 2.5e-4)
    parted = fastrf.dask.fit(forest_for(0, 20, max_samples=1000), dd.from_pandas(X, 6), y, sample_weight=weight)
    new, y_new = many_levels(3000, seed=1, n_levels=300)
    assert parted.score(new, y_new) == pytest.approx(local.score(new, y_new), abs=0.03)


def test_partitions_are_drawn_from_by_weight(client, small_workers):
    X, y = numbers(6000, n_classes=0)
    forest = fastrf.dask.fit(
        forest_for(2, max_samples=1000, class_weight="balanced"),
        da.from_array(X[np.argsort(y)], (700, 5)),
        np.sort(y) > 2.5,
    )
    assert np.mean([tree.tree_.value[0, 0, 1] for tree in forest.estimators_]) == pytest.approx(0.5, abs=0.02)


def test_columns_of_one_parquet_frame_stay_aligned(client, small_workers, tmp_path):
    X, y = mixed(6000)
    dd.from_pandas(X.assign(y=y), 12).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    forest = fastrf.dask.fit(forest_for(3, max_samples=1000), frame[list(X)], frame.y)
    assert forest.score(X, y) > 0.65


def test_spreading_shows_its_progress(client, capsys):
    fastrf.dask.fit(forest_for(3, verbose=1), *numbers())
    assert "12/12" in capsys.readouterr().err


def test_what_cannot_fit_is_refused(client, small_workers):
    X, y = numbers(6000, n_classes=0)
    lazy = da.from_array(X, (700, 2))
    with pytest.raises(ValueError, match="oob_score needs"):
        fastrf.dask.fit(forest_for(0, oob_score=True), lazy, y)
    with pytest.raises(ValueError, match=r"6,000 rows does not fit.*max_samples=\d+") as refusal:
        fastrf.dask.fit(forest_for(0), lazy, y)
    size = int(str(refusal.value).split("=")[1].split()[0])
    forest = fastrf.dask.fit(
        forest_for(0, max_samples=size), lazy, np.where(X[:, 2] > 0, 99, y), sample_weight=X[:, 2] <= 0
    )
    assert forest.score(X, y) > 0.7
    assert fastrf.dask.predict(forest, lazy, "apply").chunks == (lazy.chunks[0], (12,))


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_a_worker_dies_in_mid_fit(client, is_partitioned, monkeypatch):
    X, y = numbers(40_000, 10)
    if is_partitioned:
        X = da.from_array(X, 5_000)
        monkeypatch.setattr(layout, "_USABLE", 5e-3)
    killed = []

    def kill_a_busy_worker():
        while not killed:
            for address, keys in client.processing().items():
                if any("_grow" in str(key) for key in keys) and not killed:
                    killed.append(client.restart_workers([address], timeout=120))
            time.sleep(0.01)

    client.wait_for_workers(2, timeout=120)
    expected = fastrf.dask.fit(forest_for(3, 60, max_samples=20_000), X, y)
    killer = threading.Thread(target=kill_a_busy_worker, daemon=True)
    killer.start()
    forest = fastrf.dask.fit(forest_for(3, 60, max_samples=20_000), X, y)
    killer.join(150)
    assert killed
    assert same_trees(forest, expected)


def test_a_worker_of_one_thread_uses_one(client):
    assert client.submit(thread_count, None).result(timeout=120) == 1


def test_the_dates_of_partitions_span_them_all():
    """With milliseconds, each partition counts from an origin of its own."""
    X = pd.DataFrame({"at": pd.date_range("2020", periods=90, freq="86400001ms")})
    surveys = [survey_part(part, np.zeros(30), None, None, REGRESSION) for part in (X[30:60], X[:30], X[60:])]
    schema = unified(surveys).schema
    assert schema.column(0).span == tuple(schema.encode(X)[[0, -1], 0])
