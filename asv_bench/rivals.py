"""Programs outside Python that some contests run: R's ranger and randomForest, and Weka."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

WEKA = "/usr/share/java/weka.jar"  # where Debian's package puts it


def run_r(library: str, timed_code: str, result: str = "0", **arrays: Any) -> tuple[float, np.ndarray]:
    """Time some R code on named matrices, and give the value of `result`, flattened by columns."""
    with tempfile.TemporaryDirectory() as folder:
        lines = [f"suppressMessages(library({library})); set.seed(0)"]
        for name, array in arrays.items():
            array = np.asarray(array, np.float64)
            array.T.tofile(Path(folder, name))
            lines.append(f'{name} <- readBin("{name}", "double", {array.size})')
            if array.ndim == 2:
                lines.append(f'{name} <- matrix({name}, {len(array)}); colnames({name}) <- paste0("x", 1:ncol({name}))')
        lines.append(
            f'seconds <- system.time({{{timed_code}}})[["elapsed"]]; writeBin(as.double(c(seconds, {result})), "out")'
        )
        subprocess.run(["Rscript", "-e", "\n".join(lines)], cwd=folder, check=True, capture_output=True)
        seconds, *values = np.fromfile(Path(folder, "out"))
    return seconds, np.array(values)


def j48_predictions(frame: Any, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    columns, header = [], ["@relation data"]
    for index, (_, column) in enumerate([*frame.items(), ("y", None)]):
        if column is not None and column.dtype.kind in "if":
            header.append(f"@attribute a{index} numeric")
            columns.append(["?" if value != value else str(value) for value in column])
        else:
            codes = y if column is None else column.factorize(sort=True)[0]
            header.append(f"@attribute a{index} {{{','.join(f'v{code}' for code in range(codes.max() + 1))}}}")
            columns.append(["?" if code < 0 else f"v{code}" for code in codes])
    rows = np.array([",".join(row) for row in zip(*columns)])
    with tempfile.TemporaryDirectory() as folder:
        for name, own in ("train", train), ("test", test):
            Path(folder, f"{name}.arff").write_text("\n".join([*header, "@data", *rows[own]]))
        command = ["java", "-cp", WEKA, "weka.classifiers.trees.J48", "-t", "train.arff", "-T", "test.arff", "-p", "0"]
        printed = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    return np.array(re.findall(r"\d+:v\d+\s+\d+:v(\d+)", printed), int)
