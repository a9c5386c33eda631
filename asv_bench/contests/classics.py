"""C4.5 beside Weka's J48, and Forest-RC beside YDF's sparse-oblique forest."""

import numpy as np
from sklearn.model_selection import KFold

import fastrf

from ..benchmarks.workloads import numeric_table, table, tall
from ..measuring import THREADS, best_time, print_header, print_row, timed
from ..rivals import j48_predictions
from . import SHARED, print_race, print_race_header


def main() -> None:
    c45()
    oblique()


def c45() -> None:
    print_header("accuracy in 10 folds", "C45Classifier", "J48", "standard error", "same prediction")
    for name in "soybean", "breast_cancer", "diabetes":
        (X, y), results = table(name), []
        for train, test in KFold(10, shuffle=True, random_state=0).split(y):
            ours, theirs = (
                fastrf.C45Classifier().fit(X.iloc[train], y[train]).predict(X.iloc[test]),
                j48_predictions(X, y, train, test),
            )
            results.append([np.mean(ours == y[test]), np.mean(theirs == y[test]), np.mean(ours == theirs)])
        means, error = np.mean(results, axis=0), np.std(results, axis=0, ddof=1)[1] / np.sqrt(10)
        print_row([name, *(f"{value:.1%}" for value in (means[0], means[1], error, means[2]))])


def oblique() -> None:
    import ydf

    ydf.verbose(0)
    print_race_header("YDF")
    for name, workload, n_trees in ("sat_images", numeric_table("sat_images", 4_435), 100), ("tall", tall(), 10):
        forest = fastrf.RandomForestClassifier(
            **{**SHARED, "n_estimators": n_trees}, combined_features=3, max_features=8
        )
        ours = best_time(lambda own=workload, model=forest: model.fit(own.X, own.y))[0]
        learner = ydf.RandomForestLearner(
            "y",
            num_trees=n_trees,
            max_depth=-1,
            min_examples=1,
            num_threads=THREADS,
            compute_oob_performances=False,
            split_axis="SPARSE_OBLIQUE",
            sparse_oblique_max_num_projections=8,
            sparse_oblique_num_projections_exponent=1.0,
            sparse_oblique_projection_density_factor=3.0,
            sparse_oblique_weights="CONTINUOUS",
            sparse_oblique_normalization="STANDARD_DEVIATION",
        )
        train, test = ({f"x{i}": column.copy() for i, column in enumerate(X.T)} for X in (workload.X, workload.X_test))
        theirs, model = timed(lambda own=learner, data={**train, "y": workload.y}: own.train(data))
        errors = workload.error(forest.predict(workload.X_test)), workload.error(model.predict_class(test).astype(int))
        print_race(f"{name}, {n_trees} trees, 8 projections of 3", ours, theirs, *errors)
