"""Fit and predict on a Dask cluster."""

from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, get_client

from ..estimators.forest import Forest
from .partitions import fit_on_partitions, fits_one_worker, row_parts
from .spreading import fit_by_spreading

__all__ = ["fit", "predict"]


def fit(forest: Any, X: Any, y: Any, client: Client | None = None, *, sample_weight: Any = None) -> Any:
    """Fit the forest on the cluster, and give it back.

    Data that fits a worker is sent to each once, and gives the very forest that `forest.fit` would. From a larger Dask
    array or frame, each tree draws a bag of `max_samples` rows out of all the partitions.
    """
    if not isinstance(forest, Forest):
        raise TypeError(f"expected a fastrf forest, not a {type(forest).__module__}.{type(forest).__name__}")
    forest._validate_params()
    client = client or get_client()
    with client.as_current():
        if dask.is_dask_collection(X) and not fits_one_worker(X, client):
            return fit_on_partitions(forest, X, y, sample_weight, client)
        X, y, sample_weight = dask.compute(X, y, sample_weight, scheduler=client, traverse=False)
        return fit_by_spreading(forest, X, y, sample_weight, client)


def predict(forest: Any, X: Any, method: str = "predict") -> da.Array:
    """A lazy Dask array with one chunk for each partition of X. `method` may also be "predict_proba" or "apply"."""
    model = forest._fitted
    if method not in ("predict", "predict_proba", "apply") or not hasattr(forest, method):
        raise ValueError(f"{type(forest).__name__} has no method {method!r} to run on partitions")
    if method == "predict_proba" and model.n_outputs > 1:
        raise ValueError("predict_proba on partitions needs y with one output")
    widths = {
        "predict": (model.n_outputs,) * (model.n_outputs > 1),
        "predict_proba": (model.arrays.n_values,),
        "apply": (len(model.seeds),),
    }
    dtype = (
        np.result_type(*model.classes)
        if method == "predict" and model.classes
        else np.intp
        if method == "apply"
        else np.float64
    )
    empty, shared, parts = np.empty((0, *widths[method]), dtype), dask.delayed(forest, traverse=False), row_parts(X)
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
    results = [dask.delayed(_predict_part)(shared, method, part, empty) for part in parts]
    return da.concatenate(
        [da.from_delayed(result, (length, *widths[method]), dtype) for result, length in zip(results, lengths)]
    )


def _predict_part(forest: Any, method: str, part: Any, empty: np.ndarray) -> np.ndarray:
    return getattr(forest, method)(part) if part.shape[0] else empty
