"""Where y has nothing to do with X, no statistical tool may find anything."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import fastrf
from samples import forest_for


class Noise(NamedTuple):
    forest: object
    X: pd.DataFrame
    y: np.ndarray
    arguments: dict  # of the fit


def noise(n_rows, n_columns, share, options, group_size=1, is_weighted=False):
    rng, groups = np.random.default_rng(0), np.arange(n_rows) // group_size
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    X = X.assign(x0=X.x0.mask(X.x1 > 1), x1=rng.choice(list("abcdefghijklmnopqrst"), n_rows), x2=X.x2 > 0)
    y = (rng.random(n_rows) < share)[groups]
    arguments = {"groups": groups if group_size > 1 else None, "sample_weight": 1.0 + y if is_weighted else None}
    return Noise(forest_for(2, 100, **options).fit(X, y, **arguments), X, y, arguments)


CASES = {
    "wide": (200, 900, 0.5, {}),
    "class weights": (400, 30, 0.2, {"class_weight": "balanced"}),
    "balanced bags": (400, 30, 0.2, {"sampling": "balanced"}),
    "sample weights": (400, 30, 0.3, {}, 1, True),
    "groups": (400, 30, 0.5, {}, 2),
}


@pytest.fixture(params=CASES, scope="module")
def case(request):
    return noise(*CASES[request.param])


def share_explained(coordinates, y):
    within = sum(np.var(coordinates[y == label], axis=0).sum() * np.mean(y == label) for label in (False, True))
    return 1 - within / np.var(coordinates, axis=0).sum()


def test_maps_and_clusters(case):
    proximity = fastrf.Proximity(case.forest, case.X)
    assert share_explained(proximity.embedding(), case.y) < 0.06
    assert adjusted_rand_score(proximity.clusters(2), case.y) < 0.06


def test_neighbors_and_outliers(case):
    proximity = fastrf.Proximity(case.forest, case.X)
    neighbors = proximity.neighbors(10)[0]
    assert roc_auc_score(case.y, case.y[neighbors].mean(axis=1)) == pytest.approx(0.5, abs=0.13)
    assert roc_auc_score(case.y, proximity.outliers()) == pytest.approx(0.5, abs=0.13)


def test_counting_every_tree_would_show_the_labels():
    forest, X, y, _ = noise(*CASES["wide"])
    assert share_explained(fastrf.Proximity(forest, X, "all").embedding(), y) > 0.4


def test_the_report(case):
    assert fastrf.oob_report(case.forest, case.X, case.y).auc < 0.6
