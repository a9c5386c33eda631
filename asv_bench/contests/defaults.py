"""Whether class weights, intervals, importance and selection do what they promise, on held-out rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.datasets import make_classification
from sklearn.metrics import recall_score
from sklearn.model_selection import train_test_split

import fastrf

from ..benchmarks.workloads import Workload, split, table
from ..measuring import THREADS, print_header, print_row

COVERAGES = 0.8, 0.9, 0.95


def main() -> None:
    weights()
    intervals()
    importance()
    selection()


def weights() -> None:
    X, y = make_classification(140_000, 20, n_informative=8, weights=[0.98], flip_y=0, random_state=0)

    def recalls(kind: Any, **options: Any) -> np.ndarray:
        """Held out and out of bag, over ten training sets."""
        results = []
        for seed, rows in enumerate(np.split(np.arange(100_000), 10)):
            forest = kind(oob_score=True, n_jobs=THREADS, random_state=seed, **options).fit(X[rows], y[rows])
            held_out = recall_score(y[100_000:], forest.predict(X[100_000:]))
            results.append([held_out, recall_score(y[rows], forest.oob_decision_function_.argmax(axis=1))])
        return np.mean(results, axis=0)

    print_header("recall with 2% positives", "no weights", '"balanced"', "out of bag", 'scikit-learn, "balanced"')
    for max_samples in None, 0.2:
        plain = recalls(fastrf.RandomForestClassifier, max_samples=max_samples)[0]
        ours, theirs = (
            recalls(library.RandomForestClassifier, max_samples=max_samples, class_weight="balanced")
            for library in (fastrf, ensemble)
        )
        print_row([f"max_samples={max_samples}", *(f"{value:.3f}" for value in (plain, *ours, theirs[0]))])


def interval_tasks(seed: int) -> Iterator[tuple[str, Workload]]:
    rng = np.random.default_rng(seed)
    for name, n_inputs in ("1 input", 1), ("2 inputs", 2), ("5 inputs", 5), ("20 inputs", 20), ("uneven noise", 3):
        X = rng.random((6_000, n_inputs))
        deviation = 0.1 + 2 * X[:, 0] ** 2 if name == "uneven noise" else 1
        yield name, split(X, 2 * np.sin(5 * X[:, :5]).sum(axis=1) + rng.normal(0, deviation, len(X)), 1_000)
    X, X_test, y, y_test = train_test_split(*table("abalone"), random_state=seed)
    yield "abalone", Workload(X, y, X_test, y_test)


def intervals() -> None:
    covered: dict[str, list[list[float]]] = {}
    for seed in range(10):
        for name, (X, y, X_test, y_test, _) in interval_tasks(seed):
            forest = fastrf.RandomForestQuantileRegressor(n_jobs=THREADS, random_state=seed).fit(X, y)
            ends = [forest.predict_interval(X_test, coverage).T for coverage in COVERAGES]
            covered.setdefault(name, []).append([np.mean((low <= y_test) & (y_test <= high)) for low, high in ends])
    print_header("held-out targets covered", *(f"{coverage:.0%}" for coverage in COVERAGES))
    for name, shares in covered.items():
        print_row([name, *(f"{share:.1%}" for share in np.mean(shares, axis=0))])


def rare_tasks(seed: int) -> Iterator[tuple[str, np.ndarray, np.ndarray, int]]:
    """With the number of true inputs. They come last, so that ties in importance cannot favour them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(5_000, 10))
    risk = X[:, -3:].sum(axis=1) + rng.logistic(size=len(X))
    yield "3 logistic inputs of 10", X, risk > np.quantile(risk, 0.99), 3
    flag = rng.random(len(X)) < 0.05
    yield "a flag that lifts 1% to 20%", np.c_[X[:, :9], flag], rng.random(len(X)) < np.where(flag, 0.2, 0.01), 1
    options = {"n_informative": 3, "n_redundant": 0, "weights": [0.99], "flip_y": 0, "shuffle": False}
    X, y = make_classification(5_000, 10, **options, random_state=seed)
    yield "3 inputs of 10, in clusters", X[:, ::-1], y, 3


def importance() -> None:
    print_header("true inputs that rank first: 1% positives, 8 seeds", "leaves of", "default loss", 'scoring="error"')
    for leaf in 1, 20:
        found: dict[str, list[np.ndarray]] = {}
        for seed in range(8):
            for name, X, y, n_true in rare_tasks(seed):
                found.setdefault(name, []).extend(np.transpose(rankings(X, y, leaf, seed))[:n_true] >= 10 - n_true)
        for name, hits in found.items():
            print_row([name, leaf, *(f"{count} of {len(hits)}" for count in np.sum(hits, axis=0))])


def rankings(X: np.ndarray, y: np.ndarray, leaf: int, seed: int) -> list[np.ndarray]:
    forest = fastrf.RandomForestClassifier(min_samples_leaf=leaf, n_jobs=THREADS, random_state=seed).fit(X, y)
    return [
        np.argsort(-fastrf.oob_importance(forest, X, y, scoring=scoring).mean, kind="stable")
        for scoring in (None, "error")
    ]


def selection() -> None:
    print_header("500 rows, 50 noise columns, 8 seeds", "trees", "true inputs kept", "noise kept")
    for n_true in 0, 5:
        for n_trees in 100, 2_000:
            supports = []
            for seed in range(8):
                rng = np.random.default_rng(seed)
                X = rng.normal(size=(500, n_true + 50))
                y = X[:, :n_true].sum(axis=1) + rng.normal(size=500) > 0
                forest = fastrf.RandomForestClassifier(n_trees, n_jobs=THREADS, random_state=seed)
                supports.append(fastrf.OOBFeatureSelector(forest).fit(X, y).support_)
            kept = np.mean(supports, axis=0)
            print_row(
                [f"{n_true} true inputs", f"{n_trees:,}", f"{kept[:n_true].sum():.2f}", f"{kept[n_true:].sum():.2f}"]
            )
