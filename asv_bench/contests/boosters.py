"""Beside the forest modes of XGBoost and LightGBM, which are made for shallow trees, at equal depth."""

import functools
import math
from typing import Any

import fastrf

from ..benchmarks.catalogue import diamonds, letters
from ..benchmarks.workloads import Workload, tall
from ..measuring import best_time
from . import SHARED, print_race, print_race_header

DEPTH, BAG_SHARE = 10, 0.632  # they draw without replacement


def forests(workload: Workload) -> dict[str, Any]:
    import lightgbm
    import xgboost

    task, n_features = "Regressor" if workload.regression else "Classifier", workload.X.shape[1]
    n_candidates = math.isqrt(n_features)
    shared = {**SHARED, "max_depth": DEPTH, "subsample": BAG_SHARE, "colsample_bynode": n_candidates / n_features}
    by_leaf = {"num_leaves": 2**DEPTH, "min_child_samples": 1, "subsample_freq": 1, "verbose": -1}
    return {
        "fastrf": getattr(fastrf, f"RandomForest{task}")(**SHARED, max_depth=DEPTH, max_features=n_candidates),
        "XGBoost": getattr(xgboost, f"XGBRF{task}")(**shared),
        "LightGBM": getattr(lightgbm, f"LGBM{task}")(boosting_type="rf", **shared, **by_leaf),
    }


def main() -> None:
    print_race_header()
    for name, make in ("tall", tall), ("diamonds", diamonds), ("letters", letters):
        workload, found = make(), {}
        for library, forest in forests(workload).items():
            fit = best_time(functools.partial(forest.fit, workload.X, workload.y))[0]
            predict, predicted = best_time(functools.partial(forest.predict, workload.X_test))
            found[library] = fit, predict, workload.error(predicted)
        ours = found.pop("fastrf")
        for library, theirs in found.items():
            print_race(f"{name}, fit ({library})", ours[0], theirs[0], ours[2], theirs[2])
            print_race(f"{name}, predict ({library})", ours[1], theirs[1])
