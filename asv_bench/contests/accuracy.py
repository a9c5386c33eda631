"""Default settings on raw tables, beside what a user of scikit-learn or LightGBM would do."""

from statistics import geometric_mean
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, TargetEncoder

import fastrf

from ..benchmarks.tables import TABLES
from ..benchmarks.workloads import Workload
from ..measuring import THREADS, print_header, print_row
from . import SHARED

SEEDS = range(3)
METHODS = "fastrf", "fastrf, exact", "TargetEncoder", "LightGBM"


def main() -> None:
    tables()
    useless_columns()


def model_for(method: str, workload: Workload, seed: int) -> Any:
    task, options = "Regressor" if workload.regression else "Classifier", {**SHARED, "random_state": seed}
    if method.startswith("fastrf"):
        return getattr(fastrf, f"RandomForest{task}")(
            **options, categorical_splits="exact" if "exact" in method else "auto"
        )
    if method == "LightGBM":
        import lightgbm

        return getattr(lightgbm, f"LGBM{task}")(n_jobs=THREADS, random_state=seed, verbose=-1)
    if method == "TargetEncoder":
        encoder = TargetEncoder(target_type="continuous" if workload.regression else "auto")
    else:
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1)
    encode_text = make_column_transformer((encoder, text_columns(workload.X)), remainder="passthrough")
    return make_pipeline(encode_text, getattr(ensemble, f"RandomForest{task}")(**options))


def text_columns(frame: Any) -> list[str]:
    return frame.select_dtypes(exclude=["number", "bool"]).columns.tolist()


def with_categories(workload: Workload) -> Workload:
    """LightGBM takes categories but no text."""
    kinds = {name: workload.X[name].astype("category").dtype for name in text_columns(workload.X)}
    return workload.converted(lambda frame: frame.astype(kinds))


def squared_error(model: Any, workload: Workload) -> float:
    """On the held-out rows: the mean squared error, or the Brier score."""
    if workload.regression:
        return workload.error(model.predict(workload.X_test))
    truth = workload.y_test[:, None] == model.classes_
    return float(np.mean(np.sum((model.predict_proba(workload.X_test) - truth) ** 2, axis=1)))


def mean_error(method: str, workload: Workload) -> float:
    workload = with_categories(workload) if method == "LightGBM" else workload
    np.random.seed(0)  # TargetEncoder's folds
    models = (model_for(method, workload, seed).fit(workload.X, workload.y) for seed in SEEDS)
    return float(np.mean([squared_error(model, workload) for model in models]))


def tables() -> None:
    print_header("error over that of ordinal codes", "y", "most levels", *METHODS)
    ratios: dict[str, list[float]] = {method: [] for method in METHODS}
    for name, load in TABLES.items():
        workload = load()
        baseline = mean_error("codes", workload)
        for method in METHODS:
            ratios[method].append(mean_error(method, workload) / baseline)
        kind = "number" if workload.regression else f"{workload.y.max() + 1} classes"
        most_levels = workload.X[text_columns(workload.X)].nunique().max()
        print_row([name, kind, f"{most_levels:,}", *(f"{ratios[method][-1]:.3f}" for method in METHODS)])
    print_row(["geometric mean", "", "", *(f"{geometric_mean(ratios[method]):.3f}" for method in METHODS)])


def useless_columns() -> None:
    import pandas as pd

    rng, (X, y) = np.random.default_rng(0), make_friedman1(4_000, noise=1, random_state=0)
    coin_flips = rng.integers(2, size=len(y))
    added = {
        "none": np.zeros(len(y), int),
        "a unique id": np.arange(len(y)),
        "800 levels of noise": rng.integers(800, size=len(y)),
    }
    print_header("column added to Friedman 1", "R²", "R², exact", "out-of-bag AUC on coin flips")
    for name, codes in added.items():
        frame = pd.DataFrame(X).add_prefix("x").assign(added=[f"level {code}" for code in codes])
        scores = [
            fastrf.RandomForestRegressor(**SHARED, categorical_splits=splits)
            .fit(frame[:2000], y[:2000])
            .score(frame[2000:], y[2000:])
            for splits in ("auto", "exact")
        ]
        shares = fastrf.RandomForestClassifier(**SHARED, oob_score=True).fit(frame, coin_flips).oob_decision_function_
        print_row([name, *(f"{value:.3f}" for value in (*scores, roc_auc_score(coin_flips, shares[:, 1])))])
