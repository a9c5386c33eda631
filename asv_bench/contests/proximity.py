"""Imputation and outliers beside R's randomForest, and at a million rows."""

import numpy as np
from sklearn.metrics import roc_auc_score

import fastrf

from ..benchmarks.workloads import CORE, adult, classes
from ..measuring import best_time, duration, in_new_process, print_header, print_row, timed, with_peak
from ..rivals import run_r
from . import SHARED, print_race, print_race_header

R_OUTLIERS = "f <- randomForest(X, factor(y), ntree=100, proximity=T); scores <- outlier(f)"


def outliers(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return fastrf.Proximity(fastrf.RandomForestClassifier(**SHARED).fit(X, y), X).outliers(y)


def main() -> None:
    beside_r()
    on_adult()
    at_scale()


def beside_r() -> None:
    (X, y, *_), rng = CORE["letters"](), np.random.default_rng(0)
    print_race_header("R")
    gaps = rng.random(X[:5000].shape) < 0.1
    holed, imputer = np.where(gaps, np.nan, X[:5000]), fastrf.ProximityImputer(**SHARED, max_iter=5, tol=0)
    ours, filled = best_time(lambda: imputer.fit_transform(holed, y[:5000]))
    theirs, r_filled = run_r(
        "randomForest", "f <- rfImpute(X, factor(y), iter=5, ntree=100)", "f[, -1]", X=holed, y=y[:5000]
    )
    errors = (np.sqrt(np.mean((own - X[:5000])[gaps] ** 2)) for own in (filled, r_filled.reshape(-1, 5000).T))
    print_race("impute 5,000 letters rows, with the RMSE", ours, theirs, *errors)
    flipped = rng.random(len(y)) < 0.01
    noisy = np.where(flipped, (y + rng.integers(1, 26, len(y))) % 26, y)
    for size in 6_000, 15_000:
        ours, theirs = (
            best_time(lambda n=size: outliers(X[:n], noisy[:n])),
            run_r("randomForest", R_OUTLIERS, "scores", X=X[:size], y=noisy[:size]),
        )
        aucs = (roc_auc_score(flipped[:size], own[1]) for own in (ours, theirs))
        print_race(f"fit and outliers, {size:,} rows, with the AUC for flipped labels", ours[0], theirs[0], *aucs)
    proximity = fastrf.Proximity(fastrf.RandomForestClassifier(**SHARED).fit(X[:2000], y[:2000]), X[:2000])
    theirs = run_r("randomForest", "scores <- outlier(P, factor(y))", "scores", P=proximity.to_dense(), y=y[:2000])[1]
    difference = np.abs(proximity.outliers(y[:2000]) - theirs).max()
    print(f"\nOn the same proximities, outlier scores differ from R's by {difference:.0e}")


def on_adult() -> None:
    (X, y, X_test, y_test, _), rng = adult(), np.random.default_rng(0)
    holed, holed_test = (own.mask(rng.random(own.shape) < 0.1) for own in (X, X_test))
    numeric, gaps = X.select_dtypes("number").columns, holed.isna() & X.notna()
    rough = {**holed.mode().iloc[0], **holed[numeric].median()}
    fills = {"rough fill": (holed.fillna(rough), holed_test.fillna(rough))}
    for name, labels in ("proximities, with y", y), ("proximities, without y", None):
        imputer = fastrf.ProximityImputer(**SHARED)
        fills[name] = imputer.fit_transform(holed, labels), imputer.transform(holed_test)
    print_header(
        "adult, 10% removed",
        "numbers: RMSE in standard deviations",
        "levels: wrong",
        "held-out error of a later forest",
    )
    for name, (filled, filled_test) in fills.items():
        squares = (((filled[numeric] - X[numeric]) / X[numeric].std()) ** 2).to_numpy()[gaps[numeric]]
        wrong = (filled != X).drop(columns=numeric).to_numpy()[gaps.drop(columns=numeric)]
        error = 1 - fastrf.RandomForestClassifier(**SHARED).fit(filled, y).score(filled_test, y_test)
        print_row([name, f"{np.sqrt(squares.mean()):.3f}", f"{wrong.mean():.1%}", f"{error:.2%}"])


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
    del forest
    return {**results, "imputation, 2 rounds": measure_imputation(kind, n_rows)}


def measure_imputation(kind: str, n_rows: int) -> tuple[float, int]:
    X, y, _ = rows_of(kind, n_rows)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    imputer = fastrf.ProximityImputer(**SHARED, max_iter=2, tol=0)
    peak, (seconds, _) = with_peak(lambda: timed(lambda: imputer.fit_transform(X, y)), beyond_start=False)
    return seconds, peak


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
