"""Outliers beside R's randomForest, and proximities at a million rows."""

import numpy as np
from sklearn.metrics import roc_auc_score

import fastrf

from ..benchmarks.catalogue import ALL
from ..benchmarks.workloads import classes
from ..measuring import best_time, duration, in_new_process, print_header, print_row, timed, with_peak
from ..rivals import run_r
from . import SHARED, print_race, print_race_header

R_OUTLIERS = "f <- randomForest(X, factor(y), ntree=100, proximity=T); scores <- outlier(f)"


def outliers(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return fastrf.Proximity(fastrf.RandomForestClassifier(**SHARED).fit(X, y), X).outliers(y)


def main() -> None:
    beside_r()
    at_scale()


def beside_r() -> None:
    (X, y, *_), rng = ALL["letters"](), np.random.default_rng(0)
    print_race_header("R")
    flipped = rng.random(len(y)) < 0.01
    noisy = np.where(flipped, (y + rng.integers(1, 26, len(y))) % 26, y)
    for size in 6_000, 15_000:
        ours, theirs = (
            best_time(lambda n=size: outliers(X[:n], noisy[:n])),
            run_r("randomForest", R_OUTLIERS, "scores", X=X[:size], y=noisy[:size]),
        )
        aucs = (roc_auc_score(flipped[:size], own[1]) for own in (ours, theirs))
        print_race(f"fit and outliers, {size:,} rows, with the AUC for flipped labels", ours[0], theirs[0], *aucs)
    proximity = fastrf.Proximity(fastrf.RandomForestClassifier(**SHARED).fit(X[:2000], y[:2000]), X[:2000], "all")
    theirs = run_r("randomForest", "scores <- outlier(P, factor(y))", "scores", P=proximity.to_dense(), y=y[:2000])[1]
    difference = np.abs(proximity.outliers(y[:2000]) - theirs).max()
    print(f"\nOn the same proximities, outlier scores differ from R's by {difference:.0e}")


def rows_of(kind: str, n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    X, y, X_new, *_ = classes(n_rows, 1_000, 20, 10, flip_y=0.1)
    if kind == "separable":
        X[:, 0], X_new[:, 0] = X[:, 0] + 100 * y, X_new[:, 0] + 100 * (np.arange(1_000) % 2)
    return X, y, X_new


def measure_jobs(kind: str, n_rows: int) -> dict[str, tuple[float, int]]:
    """Seconds, and the whole process's peak bytes, of each job."""
    X, y, X_new = rows_of(kind, n_rows)
    forest, results = fastrf.RandomForestClassifier(**SHARED).fit(X, y), {}
    jobs = {
        "outliers": lambda own: own.outliers(y),
        "neighbours": lambda own: own.neighbors(10, X_new),
        "embedding": lambda own: own.embedding(2),
    }
    for name, job in jobs.items():
        peak, (seconds, _) = with_peak(
            lambda job=job, model=forest: timed(lambda: job(fastrf.Proximity(model, X))), beyond_start=False
        )
        results[name] = seconds, peak
    return results


def at_scale() -> None:
    print_header("20 columns, 100 trees", "100,000 rows", "1,000,000 rows", "ratio", "peak")
    for kind in "noisy", "separable":
        small, large = (in_new_process(measure_jobs, kind, n_rows) for n_rows in (100_000, 1_000_000))
        for job, (seconds, peak) in large.items():
            print_row(
                [
                    f"{job}, {kind}",
                    duration(small[job][0]),
                    duration(seconds),
                    f"{seconds / small[job][0]:.1f}",
                    f"{peak / 1e9:.1f} GB",
                ]
            )
