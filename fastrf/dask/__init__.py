"""Fit and predict on a Dask cluster."""

import functools
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, get_client

from ..estimators.base import TreeModel, model_of
from ..estimators.forest import AnyForest, data_for, fit_data, require_forest
from ..estimators.glossary import documented
from ..estimators.parameters import check_parameters
from ..model.model import Model
from ..typing import Table, Values
from .layout import Layout, row_parts
from .partitions import fit_on_partitions
from .spreading import grow_on_cluster

__all__ = ["fit", "predict"]


@documented
def fit(
    forest: AnyForest,
    X: Table,
    y: Values,
    client: Client | None = None,
    *,
    sample_weight: Values | None = None,
    groups: Values | None = None,
) -> AnyForest:
    """Fit the forest on the cluster, and give it back.

    Data that fits a worker is sent to each once, and gives the very forest that `forest.fit` would. From a larger Dask
    array or frame, each tree draws a bag of `max_samples` rows out of all the partitions.

    Parameters
    ----------
    forest : fastrf forest
        It is fitted in place.
    X : array, sparse matrix, frame, or Dask array or frame
        Rows by columns.
    client : distributed.Client or None
        By default, the current one.
    """
    require_forest(forest)
    check_parameters(forest)
    client = client or get_client()
    with client.as_current():
        if dask.is_dask_collection(X) and sum((layout := Layout(X, client)).lengths) > layout.most_rows:
            if groups is not None:
                raise ValueError("groups needs all of the rows on one worker, and these do not fit")
            return fit_on_partitions(forest, layout, y, sample_weight)
        X, y, sample_weight, groups = dask.compute(X, y, sample_weight, groups, scheduler=client, traverse=False)
        data = data_for(forest, X, y, sample_weight, groups)
        return fit_data(forest, data, grow_trees=functools.partial(grow_on_cluster, client))


@documented
def predict(forest: TreeModel, X: Table, method: str = "predict") -> da.Array:
    """A lazy Dask array with one chunk for each partition of X.

    Parameters
    ----------
    X : Dask array or frame
        Rows by columns.
    method : "predict", "predict_proba" or "apply"
        What to run on each partition.
    """
    model = model_of(forest)
    if method not in ("predict", "predict_proba", "apply") or not hasattr(forest, method):
        raise ValueError(f"{type(forest).__name__} has no method {method!r} to run on partitions")
    if method == "predict_proba" and model.n_outputs > 1:
        raise ValueError("predict_proba on partitions needs y with one output")
    empty = _no_results(model, method)
    shared = dask.delayed(forest, traverse=False)
    parts = row_parts(X)
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
    results = [dask.delayed(_predict_part)(shared, method, part, empty) for part in parts]
    return da.concatenate(
        [da.from_delayed(each, (n, *empty.shape[1:]), empty.dtype) for each, n in zip(results, lengths)]
    )


def _no_results(model: Model, method: str) -> np.ndarray:
    if method == "apply":
        return np.empty((0, len(model.seeds)), np.intp)
    if method == "predict_proba":
        return np.empty((0, model.arrays.n_values))
    dtype = np.result_type(*model.classes) if model.classes else np.float64
    return np.empty((0, *model.task.row_shape(model)), dtype)


def _predict_part(forest: Any, method: str, part: Any, empty: np.ndarray) -> np.ndarray:
    return getattr(forest, method)(part) if part.shape[0] else empty
