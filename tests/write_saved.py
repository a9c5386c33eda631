"""Write the folder of `tests/saved/` for the current format. That of a released format never changes."""

import numpy as np

import fastrf
from fastrf.files.container import FORMAT_VERSION
from files.test_saving import SAVED, estimators, fitted, forests_with_uneven_bags, results, saved_table

if __name__ == "__main__":
    folder, (X, y) = SAVED / f"format{FORMAT_VERSION}", saved_table()
    folder.mkdir(exist_ok=True)
    uneven = forests_with_uneven_bags(X, y)
    expected = {f"{name}_bags": np.concatenate(forest.estimators_samples_) for name, forest in uneven.items()}
    for name, estimator in ({name: fitted(each, X, y) for name, each in estimators().items()} | uneven).items():
        estimator.save(folder / f"{name}.fastrf")
        expected[name] = results(estimator, X)
    expected["tree_errors"] = fastrf.oob_report(fastrf.load(folder / "forest.fastrf"), X, y).tree_errors
    np.savez_compressed(folder / "results.npz", **expected)
