"""Survival forests beside scikit-survival, comprisk and R's grf.

comprisk needs an older Numba, so FASTRF_COMPRISK_PYTHON names the interpreter of an environment that has it.
"""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

import fastrf
from fastrf_kernels.analysis.survival import concordance

from ..measuring import duration, in_new_process, print_header, print_row, timed, with_peak
from . import SHARED, print_race, print_race_header
from .inference import in_r

N_ROWS, N_TREES, LEAF_ROWS = 50_000, 100, 15
COMPRISK = f"""
import time, numpy as np, comprisk
X, event, times, new = np.load("data.npz").values()
options = dict(min_samples_leaf={LEAF_ROWS}, min_samples_split={2 * LEAF_ROWS}, max_features=4, max_depth=99, n_jobs=1)
comprisk.CompetingRiskForest(n_estimators=2, **options).fit(X[:2000], times[:2000], event[:2000].astype(int))
start = time.perf_counter()
forest = comprisk.CompetingRiskForest(n_estimators={N_TREES}, **options).fit(X, times, event.astype(int))
np.save("result", np.r_[time.perf_counter() - start, forest.predict_risk(new)])
"""


def simulated(n_rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 20), np.float32)
    lifetimes = rng.exponential(np.exp(-X[:, 0] / 2 - X[:, 1] * X[:, 2] / 2 - np.abs(X[:, 3]) / 2))
    ends = rng.exponential(1.5, n_rows)
    return X, np.rec.fromarrays([lifetimes <= ends, np.minimum(lifetimes, ends)], names="event,time")


def accuracy() -> None:
    from sksurv import datasets, ensemble, metrics, preprocessing

    print_header("5 folds", "C: fastrf / scikit-survival", "integrated Brier score: the same")
    for name in "gbsg2", "whas500", "flchain":
        X, y = getattr(datasets, f"load_{name}")()
        X = X.drop(columns="chapter", errors="ignore")  # the cause of death gives the event away
        encoded, times = preprocessing.OneHotEncoder().fit_transform(X), y[y.dtype.names[1]]
        grid, scores = np.linspace(*np.quantile(times, [0.1, 0.8]), 30), []
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            for kind, table in (fastrf.RandomSurvivalForest, X), (ensemble.RandomSurvivalForest, encoded):
                forest = kind(**SHARED).fit(table.iloc[train], y[train])
                curves = [curve(grid) for curve in forest.predict_survival_function(table.iloc[test])]
                scores += [
                    forest.score(table.iloc[test], y[test]),
                    metrics.integrated_brier_score(y, y[test], curves, grid),
                ]
        means = np.reshape(scores, (5, 2, 2)).mean(axis=0).T
        print_row([name, *(f"{ours:.3f} / {theirs:.3f}" for ours, theirs in means)])


def speed() -> None:
    """All draw 0.632 of the rows without replacement, as comprisk does by default."""
    (X, y), (X_new, y_new) = simulated(N_ROWS), simulated(10_000, seed=1)
    forest = fastrf.RandomSurvivalForest(N_TREES, min_samples_leaf=LEAF_ROWS, replace=False, n_jobs=1, random_state=0)
    ours = min(timed(lambda: forest.fit(X, y))[0] for _ in range(2))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "data"), X, y.event, y.time, X_new)
        subprocess.run([os.environ["FASTRF_COMPRISK_PYTHON"], "-c", COMPRISK], cwd=folder, check=True)
        found = {"comprisk": np.load(Path(folder, "result.npy"))}
    script = f"""seconds <- system.time(forest <- grf::survival_forest(X, y$V2, y$V1, num.trees={N_TREES}, mtry=4,
        min.node.size={LEAF_ROWS}, honesty=FALSE, sample.fraction=0.632, alpha=0, fast.logrank=TRUE, num.threads=1,
        compute.oob.predictions=FALSE))[3]
        curves <- predict(forest, new, failure.times=quantile(y$V2, 1:19 / 20))$predictions
        result <- c(seconds, -rowSums(curves))"""
    found["grf"] = in_r(script, X=X, y=np.c_[y.event, y.time], new=X_new)
    print_race_header()
    for name, (seconds, *risks) in found.items():
        theirs = concordance(y_new.time, y_new.event, np.array(risks))
        print_race(f"fit, with the test C ({name})", ours, seconds, forest.score(X_new, y_new), theirs)


def fit_a_million() -> Any:
    X, y = simulated(1_000_000)
    return with_peak(lambda: timed(lambda: fastrf.RandomSurvivalForest(**SHARED).fit(X, y))[0], beyond_start=False)


def scale() -> None:
    peak, seconds = in_new_process(fit_a_million)
    print(f"\nA million rows, with the default leaves and 100 trees: {duration(seconds)}, {peak / 1e9:.1f} GB in all.")


def main() -> None:
    accuracy()
    speed()
    scale()
