"""The paper's data sets, and how it splits each. Repeat r always uses seed r."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1, make_friedman2, make_friedman3

from fastrf import datasets

SMALL = ["breast_cancer", "diabetes", "sonar", "ionosphere", "ecoli", "liver"]
LARGE = {"letters": 15_000, "sat_images": 4_435, "zip_code": 7_291}  # the first rows are for training
SYNTHETIC = ["waveform", "twonorm", "threenorm", "ringnorm"]
FRIEDMAN = {"friedman_1": (make_friedman1, 1), "friedman_2": (make_friedman2, 125), "friedman_3": (make_friedman3, 0.1)}
REGRESSION = ["boston_housing", "ozone", "abalone", *FRIEDMAN]


class Split(NamedTuple):
    seed: int
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray

    def error(self, model: Any) -> float:
        predicted = model.predict(self.X_test)
        return np.mean((predicted - self.y_test) ** 2 if self.y.dtype.kind == "f" else 100 * (predicted != self.y_test))


def is_generated(name: str) -> bool:
    return name in SYNTHETIC or name in FRIEDMAN


def splits(name: str, folder: Path | None, repeats: int | None = None) -> Iterator[Split]:
    if name in SYNTHETIC:
        for seed in range(repeats or 50):
            X, y = getattr(datasets, name)(3_300, random_state=seed)
            yield Split(seed, X[:300], y[:300], X[300:], y[300:])
    elif name in FRIEDMAN:
        for seed in range(repeats or 50):
            X, y = FRIEDMAN[name][0](2_200, noise=FRIEDMAN[name][1], random_state=seed)
            yield Split(seed, X[:200], y[:200], X[200:], y[200:])
    elif folder:
        X, y = _read(folder, name)
        share, usual = (0.25, 10) if name == "abalone" else (0.1, 3 if name in LARGE else 100)
        for seed in range(repeats or usual):
            held_out = np.random.default_rng(seed).permutation(len(y)) < round(share * len(y))
            held_out = np.arange(len(y)) >= LARGE[name] if name in LARGE else held_out
            yield Split(seed, X[~held_out], y[~held_out], X[held_out], y[held_out])


def _read(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Levels become codes here, once, since thousands of fits follow."""
    frame = pd.read_csv(folder / f"{name}.csv.gz")
    target = frame.pop("target")
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = frame[column].astype("category").cat.codes.replace(-1, np.nan)
    return frame.to_numpy(float), target.to_numpy(float) if name in REGRESSION else target.factorize(sort=True)[0]


def categorical_columns(name: str) -> Any:
    return {"soybean": list(range(35)), "abalone": [0]}.get(name, "from_dtype")


def published(folder: Path | None) -> dict[tuple[int, str, str], float]:
    if folder is None:
        return {}
    rows = pd.read_csv(folder / "published_results.csv")
    return {(row.table, row.dataset, row.column): row.value * row.scale for row in rows.itertuples()}
