"""How the time of a prediction, of reading a frame, and of partial dependence grows with the rows."""

import functools

import polars as pl

import fastrf
from fastrf.estimators.base import model_of

from ..benchmarks.catalogue import flights, letters
from ..benchmarks.tables import hotel_rates
from ..measuring import THREADS, best_time, duration, print_header, print_row
from . import SHARED
from .latency import each

SIZES = [1, 8, 9, 16, 32, 33, 64, 65, 256, 1024, 1025]


def main() -> None:
    numbers, frames = letters(), hotel_rates()
    on_numbers = fastrf.RandomForestClassifier(**SHARED).fit(numbers.X, numbers.y)
    on_frames = fastrf.RandomForestRegressor(**SHARED).fit(frames.X, frames.y)
    print_header("rows", "letters: predict", "hotel_rates: predict encoded rows", "read pandas", "read polars")
    for size in SIZES:
        starts = range(0, min(3_900, 20 * size), size)
        arrays, parts = ([X[start : start + size] for start in starts] for X in (numbers.X_test, frames.X_test))
        jobs = [
            (on_numbers.predict_proba, arrays),
            (
                functools.partial(model_of(on_frames).predictor.average, threads=THREADS),
                list(map(on_frames.encode, parts)),
            ),
            (on_frames.encode, parts),
            (on_frames.encode, list(map(pl.from_pandas, parts))),
        ]
        print_row([f"{size:,}", *(duration(each(*job)[0]) for job in jobs)])
    dependence()


def dependence() -> None:
    """Both the training rows and the averaged ones grow."""
    workloads = [flights(n_rows=n_rows) for n_rows in (8_000, 80_000)]
    forests = [fastrf.RandomForestRegressor(20, max_features=5, random_state=0).fit(*found[:2]) for found in workloads]
    print_header("partial dependence, 20 trees", "6,000 rows", "60,000 rows", "ratio")
    for name, features in ("the month", 0), ("the strongest column", 4), ("both", [0, 4]):
        small, large = (
            best_time(functools.partial(fastrf.partial_dependence, forest, found.X, features, grid_resolution=50))[0]
            for forest, found in zip(forests, workloads)
        )
        print_row([name, duration(small), duration(large), f"{large / small:.0f}"])
