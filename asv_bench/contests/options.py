"""Each option beside scikit-learn's."""

import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.ensemble
import sklearn.tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fastrf

from ..benchmarks.catalogue import letters
from ..benchmarks.workloads import OPTIONS, Workload, adult
from ..measuring import best_time
from . import SHARED, print_race, print_race_header


def estimator(library: Any, workload: Workload) -> Any:
    parameters = dict(workload.parameters)
    family = parameters.pop("family", "RandomForest")
    shared = {"random_state": 0} if family == "DecisionTree" else {**SHARED, "n_estimators": 20}
    module = library or (sklearn.tree if family == "DecisionTree" else sklearn.ensemble)
    if not library and (sampling := parameters.pop("sampling", None)):  # its nearest: a bag of the same size
        parameters["max_samples"] = 2 * np.bincount(workload.y).min() if sampling == "balanced" else None
    return getattr(module, family + ("Regressor" if workload.regression else "Classifier"))(**{**shared, **parameters})


def race(job: str, work: Callable[[Any], Any], pair: list[Any], score: Callable[[Any], Any] | None = None) -> None:
    work(pair[0])
    (ours, first), (theirs, second) = (best_time(lambda own=own: work(own), 3) for own in pair)
    print_race(job, ours, theirs, *(map(score, (first, second)) if score else ()))


def race_fits(name: str, workload: Workload, pair: list[Any]) -> None:
    race(
        name,
        lambda own: own.fit(workload.X, workload.y),
        pair,
        lambda own: workload.error(own.predict(workload.X_test)),
    )


def main() -> None:
    print_race_header("scikit-learn")
    for name, make in OPTIONS.items():
        workload = make()
        pair = [estimator(library, workload) for library in (fastrf, None)]
        race_fits(name, workload, pair)
        if name == "missing values":
            race(f"{name}: predict", lambda own, X=workload.X_test: own.predict(X), pair)
    methods()
    frames_and_files()


def methods() -> None:
    workload = OPTIONS["plain"]()
    X, y, pair = workload.X, workload.y, [estimator(library, workload) for library in (fastrf, None)]
    weight = np.random.default_rng(0).random(len(y))
    race("sample_weight", lambda own: own.fit(X, y, weight), pair)
    race(
        "warm_start",
        lambda own: (
            own.set_params(warm_start=False, n_estimators=10)
            .fit(X, y)
            .set_params(warm_start=True, n_estimators=20)
            .fit(X, y)
        ),
        pair,
    )
    for method in "apply", "decision_path":
        race(method, lambda own, method=method: getattr(own, method)(X), pair)
    race("estimators_samples_", lambda own: own.estimators_samples_, pair)
    trees = [estimator(library, workload.given(family="DecisionTree")) for library in (fastrf, None)]
    race("pruning path", lambda own: own.cost_complexity_pruning_path(X, y), trees)


def frames_and_files() -> None:
    workload = adult()
    encoder = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            workload.X.select_dtypes(exclude="number").columns,
        ),
        remainder="passthrough",
    )
    pair = [
        fastrf.RandomForestClassifier(**SHARED),
        make_pipeline(encoder, sklearn.ensemble.RandomForestClassifier(**SHARED)),
    ]
    race_fits("adult, against one-hot", workload, pair)
    workload = letters()
    ours, theirs = (
        module.RandomForestClassifier(**SHARED).fit(workload.X, workload.y) for module in (fastrf, sklearn.ensemble)
    )
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "ours"), Path(folder, "theirs")
        ours.save(paths[0])
        paths[1].write_bytes(pickle.dumps(theirs))
        times = best_time(lambda: fastrf.load(paths[0]))[0], best_time(lambda: pickle.loads(paths[1].read_bytes()))[0]
        print_race("load letters, against pickle", *times, *(f"{path.stat().st_size / 1e6:.1f} MB" for path in paths))
