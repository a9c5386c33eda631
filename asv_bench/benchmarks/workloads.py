"""The data sets that every benchmark shares.

Synthetic ones need nothing. The others are read from the folders named by FASTRF_DATA (gzipped CSV files whose
last column is `target`) and FASTRF_FASHION (Fashion-MNIST's idx files), and are skipped without them.
"""

import gzip
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import make_classification, make_friedman1


class Workload(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    parameters: dict[str, Any] = {}

    @property
    def regression(self) -> bool:
        return self.y.dtype.kind == "f"

    def error(self, predicted: np.ndarray) -> float:
        return float(np.mean((predicted - self.y_test) ** 2 if self.regression else predicted != self.y_test))

    def given(self, **parameters: Any) -> "Workload":
        return self._replace(parameters={**self.parameters, **parameters})

    def converted(self, convert: Callable[[Any], Any]) -> "Workload":
        return self._replace(X=convert(self.X), X_test=convert(self.X_test))


def split(X: Any, y: np.ndarray, n_train: int) -> Workload:
    if isinstance(X, np.ndarray):
        X = np.ascontiguousarray(X, np.float32)
    return Workload(X[:n_train], y[:n_train], X[n_train:], y[n_train:])


def data_file(variable: str, name: str) -> Path:
    if variable not in os.environ:
        raise NotImplementedError(f"{variable} is not set")  # asv's way to skip
    return Path(os.environ[variable]) / name


def shuffled(X: Any, y: np.ndarray, n_rows: int | None = None) -> Workload:
    """With a quarter held out."""
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    return split(X[rows], y[rows], len(rows) * 3 // 4)


def table(name: str) -> tuple[Any, np.ndarray]:
    import pandas as pd

    frame = pd.read_csv(data_file("FASTRF_DATA", f"{name}.csv.gz"))
    target = frame.pop("target")
    return frame, target.to_numpy(float) if name == "abalone" else np.unique(target, return_inverse=True)[1]


def numeric_table(name: str, n_train: int) -> Workload:
    frame, y = table(name)
    return split(frame.to_numpy(), y, n_train)


def classes(n_train: int, n_test: int, n_features: int, n_informative: int, **options: Any) -> Workload:
    X, y = make_classification(n_train + n_test, n_features, n_informative=n_informative, random_state=0, **options)
    return split(X, y, n_train)


def tall(n_train: int = 200_000, n_test: int = 50_000) -> Workload:
    return classes(n_train, n_test, 28, 14, n_redundant=4, n_clusters_per_class=8, flip_y=0.1, class_sep=0.8)


def regression(n_train: int = 100_000, n_test: int = 50_000) -> Workload:
    return split(*make_friedman1(n_train + n_test, 20, noise=1, random_state=0), n_train).given(max_features=6)


def fashion() -> Workload:
    def read(name: str, offset: int) -> np.ndarray:
        parts = [
            gzip.decompress(data_file("FASTRF_FASHION", f"{part}-{name}-ubyte.gz").read_bytes())
            for part in ("train", "t10k")
        ]
        return np.concatenate([np.frombuffer(part, np.uint8, offset=offset) for part in parts])

    return split(read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8).astype(int), 60_000)


def covertype() -> Workload:
    frame, y = table("covertype_sample")
    order = np.random.default_rng(0).permutation(len(y))
    return split(frame.to_numpy()[order], y[order], 110_000)


def tied() -> Workload:
    """A third of the columns have three values, a third are mostly zero with a long tail, and one row is huge."""

    def distort(X: np.ndarray) -> np.ndarray:
        X = X.copy()
        X[:, 0::3] = np.digitize(X[:, 0::3], [-1, 1])
        X[:, 1::3] = np.where(X[:, 1::3] > 0.5, np.exp(2 * X[:, 1::3]), 0)
        X[0, 2::3] = 1e30
        return X

    return medium().converted(distort)


def medium() -> Workload:
    return classes(50_000, 25_000, 30, 12, n_clusters_per_class=4, flip_y=0.05)


def adult() -> Workload:
    return split(*table("adult"), 32_561)


def text(n_train: int = 50_000, n_words: int = 20_000) -> Workload:
    """Word counts of documents on four topics, with Zipf's law for the vocabulary."""
    from scipy import sparse

    rng, n_rows, length = np.random.default_rng(0), n_train + 10_000, 80
    y = rng.integers(4, size=n_rows)
    chances = rng.lognormal(0, 0.6, (4, n_words)) / (np.arange(n_words) + 10)
    words = np.empty((n_rows, length), np.int32)
    for topic, own in enumerate(chances):
        words[y == topic] = rng.choice(n_words, (np.sum(y == topic), length), p=own / own.sum())
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), length)
    return split(
        sparse.csr_array((np.ones(words.size, np.float32), (rows, words.ravel())), (n_rows, n_words)), y, n_train
    )


def hashed(X: Any) -> Any:
    """The same words, scattered over 2²⁰ columns."""
    places = np.random.default_rng(0).permutation(2**20).astype(np.int32)[X.indices]
    return type(X)((X.data, places, X.indptr), (X.shape[0], 2**20)).sorted_indices()


def large_part(index: int, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """One of any number of parts of a noisy problem with 28 columns."""
    rng = np.random.default_rng(index)
    X = rng.standard_normal((n_rows, 28), np.float32)
    return X, (X[:, :6].sum(axis=1) + 2 * X[:, 6] * X[:, 7] + rng.normal(size=n_rows) > 0).astype(np.int64)


def small_classes(**parameters: Any) -> Workload:
    return classes(30_000, 10_000, 30, 12, weights=[0.8], flip_y=0.05).given(**parameters)


def small_numbers(change: Callable[[np.ndarray], np.ndarray] = np.asarray, **parameters: Any) -> Workload:
    workload = regression(30_000, 10_000).given(**parameters)
    return workload._replace(y=change(workload.y), y_test=change(workload.y_test))


def with_gaps(X: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.float32(np.nan), X)


OPTIONS: dict[str, Callable[[], Workload]] = {
    "plain": small_classes,
    "missing values": lambda: small_classes().converted(with_gaps),
    "ExtraTreesClassifier": lambda: small_classes(family="ExtraTrees"),
    "DecisionTreeClassifier": lambda: small_classes(family="DecisionTree"),
    "DecisionTreeRegressor": lambda: small_numbers(family="DecisionTree", max_features=None),
    "class_weight": lambda: small_classes(class_weight="balanced"),
    "balanced_subsample": lambda: small_classes(class_weight="balanced_subsample"),
    "stratified": lambda: small_classes(sampling="stratified"),
    "balanced": lambda: small_classes(sampling="balanced"),
    "max_samples": lambda: small_classes(max_samples=0.3),
    "no bootstrap": lambda: small_classes(bootstrap=False),
    "oob_score": lambda: small_classes(oob_score=True),
    "max_leaf_nodes": lambda: small_classes(max_leaf_nodes=200),
    "min_impurity_decrease": lambda: small_classes(min_impurity_decrease=1e-4),
    "min_weight_fraction_leaf": lambda: small_classes(min_weight_fraction_leaf=1e-3),
    "ccp_alpha": lambda: small_classes(ccp_alpha=1e-4),
    "absolute_error": lambda: small_numbers(criterion="absolute_error"),
}
