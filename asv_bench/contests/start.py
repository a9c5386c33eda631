"""Import, fit and predict on a small table, in a new process."""

import os
import subprocess
import sys
import tempfile

from ..measuring import duration, print_header, print_row, timed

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
