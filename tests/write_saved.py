"""Write the folder of `tests/saved/` for the current format. That of a released format never changes."""

import shutil

import numpy as np
import pandas as pd

import fastrf
from fastrf.files import FORMAT_VERSION
from test_files import SAVED, estimators, fitted, results

if __name__ == "__main__":
    folder, first = SAVED / f"format{FORMAT_VERSION}", SAVED / "format1"
    folder.mkdir(exist_ok=True)
    X = pd.read_csv(shutil.copy(first / "rows.csv", folder), parse_dates=["noise"])
    expected = {"y": np.load(first / "results.npz")["y"]}
    for name, estimator in estimators().items():
        fitted(estimator, X, expected["y"]).save(folder / f"{name}.fastrf")
        expected[name] = results(estimator, X)
    expected["tree_errors"] = fastrf.oob_report(fastrf.load(folder / "forest.fastrf"), X, expected["y"]).tree_errors
    np.savez_compressed(folder / "results.npz", **expected)
