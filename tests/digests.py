"""Digests of forests and predictions over a seeded mix of all options.

Run `python tests/digests.py > file` before and after a change that should alter no bit, or on both compilers, and
compare the files. A number limits the cases.
"""

import hashlib
import sys
import warnings

import numpy as np
import pandas as pd
from scipy import sparse

import fastrf

N_CASES = 600
OPTIONS = {
    "max_depth": [4],
    "min_samples_leaf": [3, 0.02],
    "min_samples_split": [9],
    "min_weight_fraction_leaf": [0.02],
    "max_features": [1, 0.6, None],
    "max_leaf_nodes": [25],
    "min_impurity_decrease": [1e-3],
    "ccp_alpha": [1e-3],
    "bootstrap": [False, True],
    "max_samples": [0.5],
    "replace": [False],
    "feature_weights": [{0: 30, 1: 0.1}],
    "sampling": ["stratified", "balanced"],
    "class_weight": ["balanced", "balanced_subsample"],
    "categorical_splits": ["exact"],
    "combined_features": [2],
    "subspace": [4],
    "top_features": [3],
    "voting": ["hard"],
    "monotonic_cst": [{0: 1, 3: -1}],
}


def random_case(rng):
    """An estimator and the arguments of its fit."""
    n_rows, n_classes = rng.choice([40, 400, 2500]), rng.choice([0, 0, 2, 6])
    X = rng.normal(size=(n_rows, 6)) * [1, 1, 1, 3, 2, 15]
    X[:, 2], X[:, 3:] = X[:, 2] > 0, np.round(X[:, 3:])
    y = np.abs(X[:, :1] + np.sin(X[:, 4:5]) + np.cos(X[:, 5:]) + rng.normal(size=(n_rows, rng.choice([1, 1, 1, 3]))))
    y = (y * n_classes / 3).astype(int) % n_classes if n_classes else np.round(y, rng.choice([0, 9]))
    family = rng.choice(["RandomForest", "RandomForest", "ExtraTrees", "DecisionTree"])
    estimator = getattr(fastrf, family + ("Classifier" if n_classes else "Regressor"))(random_state=0)
    criteria = ["gini", "entropy", "gain_ratio"] if n_classes else ["squared_error", "poisson", "absolute_error"]
    chosen = {name: values[rng.integers(len(values))] for name, values in OPTIONS.items() if rng.random() < 0.13}
    chosen.update(n_estimators=3, criterion=criteria[rng.choice([0, 0, 1, 1, 2])])
    estimator.set_params(**{name: value for name, value in chosen.items() if name in estimator.get_params()})
    form = rng.integers(5)
    if form == 0:
        X = sparse.csr_array(X * (rng.random(X.shape) < 0.4))
    elif form < 3:
        X = pd.DataFrame(np.where(rng.random(X.shape) < 0.05, np.nan, X))
        X = X.astype({4: "category", 5: "category"}).assign(few=pd.Categorical(rng.integers(5, size=n_rows)))
    weights = [None, None, rng.integers(4, size=n_rows), rng.random(n_rows)]
    return estimator, X, y[:, 0] if y.shape[1] == 1 else y, weights[rng.integers(4)]


def digest(seed):
    estimator, X, y, weight = random_case(np.random.default_rng(seed))
    is_grouped = seed % 5 == 0 and "bootstrap" in estimator.get_params()
    try:
        estimator.fit(X, y, weight, **({"groups": np.arange(len(y)) // 3} if is_grouped else {}))
    except ValueError:
        return "refused"
    results = [*estimator.arrays_[:10], estimator.predict(X), estimator.predict(X[:3]), estimator.feature_importances_]
    if getattr(estimator, "bootstrap", False) and y.ndim == 1:
        results += [fastrf.oob_importance(estimator, X, y).mean, fastrf.Proximity(estimator, X) @ np.ones(len(y))]
    if estimator.combined_features == 1:
        results += [fastrf.shap_values(estimator, X[:5]), fastrf.partial_dependence(estimator, X, 0).average]
    return hashlib.sha256(b"".join(np.ascontiguousarray(result).tobytes() for result in results)).hexdigest()[:16]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else N_CASES):
        print(seed, digest(seed), flush=True)
