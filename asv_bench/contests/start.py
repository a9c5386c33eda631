"""Import, fit and predict on a small table, in a new process; and fit a tiny one over and over."""

import functools
import os
import subprocess
import sys
import tempfile

import numpy as np
from sklearn import ensemble

import fastrf

from ..measuring import best_time, duration, print_header, print_row, timed

SCRIPT = """
import numpy as np
from {module} import RandomForest{task} as Forest
X = np.random.default_rng(0).random((500, 20))
Forest().fit(X, (X[:, 0] * 3).astype(int)).predict(X)
"""


def seconds(module: str, task: str, cache: str) -> float:
    command = [sys.executable, "-c", SCRIPT.format(module=module, task=task)]
    return timed(
        lambda: subprocess.run(command, env={**os.environ, "NUMBA_CACHE_DIR": cache}, check=True, capture_output=True)
    )[0]


def main() -> None:
    print_header("script", "first ever", "later", "scikit-learn", "ratio")
    for task in "Classifier", "Regressor":
        with tempfile.TemporaryDirectory() as cache:
            first = seconds("fastrf", task, cache)
            ours, theirs = map(
                min,
                zip(*([seconds(module, task, cache) for module in ("fastrf", "sklearn.ensemble")] for _ in range(5))),
            )
        print_row([task.lower(), duration(first), duration(ours), duration(theirs), f"{ours / theirs:.2f}"])
    tiny_fits()


def tiny_fits() -> None:
    """As an optimisation loop makes them."""
    X = np.random.default_rng(0).random((50, 5))
    targets = {"Classifier": X[:, :2].sum(axis=1) > 1, "Regressor": X[:, :2].sum(axis=1)}
    print_header("10 trees on 50 rows", "fastrf", "scikit-learn", "speed-up")
    for task, y in targets.items():
        forests = [
            getattr(module, f"RandomForest{task}")(10, random_state=0).fit(X, y) for module in (fastrf, ensemble)
        ]
        ours, theirs = (best_time(functools.partial(forest.fit, X, y))[0] for forest in forests)
        print_row([task.lower(), duration(ours), duration(theirs), f"{theirs / ours:.1f}×"])
