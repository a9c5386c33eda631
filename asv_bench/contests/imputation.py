"""Both imputers beside scikit-learn's KNNImputer and R's missForest, on a mixed table, and at a million rows."""

from collections.abc import Iterator

import numpy as np
from sklearn.impute import KNNImputer, SimpleImputer

import fastrf

from ..benchmarks.tables import read
from ..benchmarks.workloads import adult, classes, table
from ..measuring import THREADS, best_time, duration, in_new_process, print_header, print_row, timed, with_peak
from ..rivals import run_r
from . import SHARED, print_race, print_race_header

IMPUTERS = "ProximityImputer", "ForestImputer"
OPTIONS = {"n_jobs": THREADS, "random_state": 0}


def main() -> None:
    beside_knn()
    beside_r()
    on_adult()
    at_scale()


def numeric_tables() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each with the cells to remove."""
    rng = np.random.default_rng(0)
    for n_noise in 0, 30:
        X = rng.normal(size=(1000, 2 + n_noise))
        X[:, 1] = 2 * X[:, 0] + 0.05 * X[:, 1]
        yield f"b = 2a, {n_noise} noise columns", X, (rng.random(X.shape) < 0.2) & (np.arange(X.shape[1]) == 1)
    for name in "sat_images", "letters", "boston_housing":
        X = table(name)[0].to_numpy(float)[:2500]
        yield name, X, rng.random(X.shape) < 0.1
    X = read("dslabs", "tissue_gene_expression").select_dtypes("number").to_numpy(float)
    yield "genes, 189 × 500", X, rng.random(X.shape) < 0.1


def rmse(filled: np.ndarray, X: np.ndarray, gaps: np.ndarray) -> float:
    return float(np.sqrt(np.mean((filled - X)[gaps] ** 2)))


def beside_knn() -> None:
    imputers = [
        SimpleImputer(strategy="median"),
        KNNImputer(),
        *(getattr(fastrf, name)(**OPTIONS) for name in IMPUTERS),
    ]
    print_header("RMSE in standard deviations", "median", "KNNImputer", *IMPUTERS)
    for name, X, gaps in numeric_tables():
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        holed = np.where(gaps, np.nan, X)
        print_row([name, *(f"{rmse(imputer.fit_transform(holed), X, gaps):.3f}" for imputer in imputers)])


def beside_r() -> None:
    """missForest stops by a rule of its own, so it sets the rounds. With ranger, its leaves hold 5 rows."""
    print_race_header("missForest")
    for backend, n_rows, leaf in ("randomForest", 5_000, 1), ("ranger", 20_000, 5):
        X = table("letters")[0].to_numpy(float)[:n_rows]
        gaps = np.random.default_rng(0).random(X.shape) < 0.1
        holed, options = np.where(gaps, np.nan, X), f'backend="{backend}", num.threads={THREADS}'
        code = f"log <- capture.output(f <- missForest(X, maxiter=4, verbose=TRUE, {options}))"
        theirs, values = run_r("missForest", code, 'sum(grepl("in progress", log)), f$ximp', X=holed)
        n_rounds, r_filled = int(values[0]), values[1:].reshape(-1, n_rows).T
        for name, settings in (
            ("its settings", {"max_features": "sqrt", "min_samples_leaf": leaf}),
            ("our defaults", {}),
        ):
            imputer = fastrf.ForestImputer(**SHARED, **settings, max_iter=n_rounds, tol=0)
            ours, filled = best_time(lambda own=imputer, given=holed: own.fit_transform(given))
            job = f"on {backend}, {n_rows:,} letters rows, {n_rounds} rounds, {name}"
            print_race(job, ours, theirs, rmse(filled, X, gaps), rmse(r_filled, X, gaps))


def on_adult() -> None:
    (X, y, X_test, y_test, _), rng = adult(), np.random.default_rng(0)
    holed, holed_test = (own.mask(rng.random(own.shape) < 0.1) for own in (X, X_test))
    numeric, gaps = X.select_dtypes("number").columns, holed.isna() & X.notna()
    rough = {**holed.mode().iloc[0], **holed[numeric].median()}
    fills = {"rough fill": (holed.fillna(rough), holed_test.fillna(rough))}
    for name in IMPUTERS:
        imputer = getattr(fastrf, name)(**OPTIONS)
        fills[name] = imputer.fit_transform(holed), imputer.transform(holed_test)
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


def measure(name: str, n_rows: int, has_levels: bool) -> tuple[float, int]:
    """Seconds, and the whole process's peak bytes."""
    X, rng = classes(n_rows, 1, 10, 6).X, np.random.default_rng(0)
    if has_levels:
        X[:, 0] = rng.integers(n_rows // 3, size=n_rows)
    X[rng.random(X.shape) < 0.1] = np.nan
    imputer = getattr(fastrf, name)(**OPTIONS, max_iter=2, tol=0, categorical_features=[0] * has_levels)
    imputer.fit_transform(X[:1000])
    peak, (seconds, _) = with_peak(lambda: timed(lambda: imputer.fit_transform(X)), beyond_start=False)
    return seconds, peak


def at_scale() -> None:
    print_header("10 columns, 2 rounds", "100,000 rows", "1,000,000 rows", "ratio", "peak")
    for name in IMPUTERS:
        for has_levels in False, True:
            (small, _), (large, peak) = (in_new_process(measure, name, n, has_levels) for n in (100_000, 1_000_000))
            job = name + ", one column of n/3 levels" * has_levels
            print_row([job, duration(small), duration(large), f"{large / small:.1f}", f"{peak / 1e9:.1f} GB"])
