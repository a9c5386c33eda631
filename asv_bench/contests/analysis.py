"""Out-of-bag analysis, SHAP, quantiles and partial dependence: their speed, and their soundness on real data."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn import inspection

import fastrf

from ..benchmarks.catalogue import ALL
from ..benchmarks.workloads import Workload, medium, numeric_table, regression, table
from ..measuring import THREADS, best_time, print_header, print_row, timed
from ..rivals import run_r
from . import SHARED, print_race, print_race_header


def ranger_importance(workload: Workload, seed: int = 1) -> tuple[float, np.ndarray]:
    n_trees = workload.parameters.get("n_estimators", 100)
    options = f'num.trees={n_trees}, importance="permutation", num.threads={THREADS}, seed={seed}, verbose=F'
    code = f"f <- ranger(x=X, y=factor(y), {options})"
    return run_r("ranger", code, "f$variable.importance", X=workload.X, y=workload.y)


def fitted(workload: Workload, **parameters: object) -> fastrf.RandomForestClassifier:
    return fastrf.RandomForestClassifier(**SHARED | workload.parameters | parameters).fit(workload.X, workload.y)


def importance(workload: Workload) -> np.ndarray:
    return fastrf.oob_importance(fitted(workload), workload.X, workload.y, scoring="error").mean


def main() -> None:
    print_race_header()
    for name, n_trees in ("letters", 100), ("fashion", 2):  # ranger takes over ten minutes for 100 on Fashion-MNIST
        workload = ALL[name]().given(n_estimators=n_trees)
        importance(workload._replace(X=workload.X[:500], y=workload.y[:500]))
        print_race(
            f"fit with importance, {name}, {n_trees} trees (ranger)",
            best_time(lambda own=workload: importance(own))[0],
            ranger_importance(workload)[0],
        )
    explanations()
    soundness()


def explanations() -> None:
    import shap
    from quantile_forest import RandomForestQuantileRegressor

    workload = ALL["letters"]()
    forest, rows = fitted(workload).set_params(n_jobs=1), workload.X_test[:64]
    (theirs, expected), (ours, values) = (
        timed(lambda: shap.TreeExplainer(forest.to_sklearn()).shap_values(rows)),
        best_time(lambda: fastrf.shap_values(forest, rows)),
    )
    print_race(
        "SHAP of 64 letters rows, one thread (shap)", ours, theirs, f"differ by {np.abs(values - expected).max():.0e}"
    )
    X, y, X_test, y_test, _ = regression(20_000, 10_000)
    models = [
        kind(**SHARED, max_features=6) for kind in (fastrf.RandomForestQuantileRegressor, RandomForestQuantileRegressor)
    ]
    print_race(
        "quantile forest, fit (quantile-forest)", *(best_time(lambda own=own: own.fit(X, y))[0] for own in models)
    )
    times, intervals = zip(
        *(best_time(lambda own=own: own.predict(X_test, quantiles=[0.05, 0.5, 0.95])) for own in models)
    )
    print_race(
        "three quantiles, with the coverage",
        *times,
        *(np.mean((own[:, 0] <= y_test) & (y_test <= own[:, 2])) for own in intervals),
    )
    forest = fastrf.RandomForestRegressor(**SHARED, max_features=6).fit(X, y)
    for features, steps in ([0], 100), ([0, 1], 20):
        ours, result = best_time(
            lambda own=features, steps=steps: fastrf.partial_dependence(forest, X[:5000], own, grid_resolution=steps)
        )
        options = {"method": "brute", "custom_values": dict(zip(features, result.grid_values))}
        exported = forest.to_sklearn()
        theirs, expected = timed(
            lambda own=features, model=exported, options=options: inspection.partial_dependence(
                model, X[:5000], own, **options
            )
        )
        print_race(
            f"partial dependence on {len(features)} (scikit-learn)",
            ours,
            theirs,
            f"differ by {np.abs(result.average - expected.average).max():.0e}",
        )
    print_header("oob_score=True adds", "share of a fit")
    for name, workload in ("letters", ALL["letters"]()), ("50,000 × 30", medium()):
        rounds = [
            [timed(lambda own=workload, flag=flag: fitted(own, oob_score=flag))[0] for flag in (False, True)]
            for _ in range(9)
        ]
        print_row([name, f"{np.median([scored / plain for plain, scored in rounds]) - 1:.0%}"])


def soundness() -> None:
    sets = {
        name: numeric_table(name, size)
        for name, size in (("letters", 15_000), ("sat_images", 4_435), ("zip_code", 7_291))
    }
    print_header(
        "data",
        "OOB error",
        "test error",
        "bound",
        "importance of noise: numeric, 200 levels; median of the real",
        "rank agreement with ranger; of two ranger seeds",
    )
    for name, own in sets.items():
        forest, rng = fitted(own), np.random.default_rng(0)
        report, rangers = fastrf.oob_report(forest, own.X, own.y), [ranger_importance(own, seed)[1] for seed in (1, 2)]
        noisy = pd.DataFrame(own.X).assign(
            noise=rng.random(len(own.y)), levels=pd.Categorical(rng.integers(200, size=len(own.y)))
        )
        means = importance(own._replace(X=noisy))
        agreement = f"{spearmanr(importance(own), rangers[0])[0]:.3f}; {spearmanr(*rangers)[0]:.3f}"
        errors = (f"{error:.2%}" for error in (report.error, own.error(forest.predict(own.X_test)), report.bound))
        print_row([name, *errors, f"{means[-2]:.4f}, {means[-1]:.4f}; {np.median(means[:-2]):.4f}", agreement])
    (X, y), covered = table("abalone"), []
    for seed in range(10):
        test = np.random.default_rng(seed).permutation(len(y)) < len(y) // 4
        low, high = fastrf.RandomForestQuantileRegressor(**SHARED).fit(X[~test], y[~test]).predict_interval(X[test]).T
        covered.append(np.mean((low <= y[test]) & (y[test] <= high)))
    print(
        f"\n90% intervals cover {np.mean(covered):.1%} of held-out abalone "
        f"({min(covered):.1%} to {max(covered):.1%} in 10 splits)"
    )
