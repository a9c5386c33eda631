"""Check and encode the arguments of a fit."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from fastrf_kernels import Inputs, as_canonical_csr
from fastrf_kernels.forest import OTHER_LEVEL

from ..model.model import Model
from ..tables.diagnosis import DataWarning, warn_if_reordered, warn_of_ids
from ..tables.schema import Schema
from ..tables.targets import (
    Classes,
    check_weights,
    class_factors,
    encode_groups,
)
from ..typing import Table, Values
from .data import Data
from .parameters import Parameters
from .sampling import is_uniform
from .threads import thread_count

_HUGE_WEIGHT = 1e100


def read_data(
    parameters: Parameters,
    X: Table,
    y: Values,
    sample_weight: Values | None,
    groups: Values | None = None,
    earlier: Model | None = None,
) -> Data:
    """Under a warm start, the columns and classes are those of the `earlier` trees."""
    if earlier:
        schema, matrix = earlier.schema, _encode_like(earlier.schema, X)
    else:
        schema, matrix = Schema.learn(X, parameters.categorical_features, parameters.keeps_frames_sparse)
    n_rows = matrix.shape[0]
    response, classes = parameters.task.read(y, n_rows, earlier.classes if earlier else ())
    weight = check_weights(sample_weight, n_rows)
    warn_if_reordered(X, y=y, sample_weight=sample_weight, groups=groups)
    if sparse.issparse(matrix):
        matrix = as_canonical_csr(matrix)
        if np.isnan(matrix.data).any():
            raise ValueError("sparse X contains NaN; missing values need dense X")
    weight, factors = _with_class_weights(parameters.fixed_class_weight, response.y, classes, weight)
    if not parameters.scores_levels:
        warn_of_ids(schema.n_levels, schema.name, n_rows)
    if weight is not None and not weight.any():
        raise ValueError("every row's weight is zero")
    inputs = Inputs(matrix, schema.n_levels, thread_count(parameters.n_jobs))
    group_codes = None if groups is None else encode_groups(groups, n_rows)
    return Data(inputs, response._replace(weight=weight), schema, classes, parameters.task, group_codes, factors)


def _with_class_weights(
    class_weight: Any, codes: np.ndarray, classes: Classes, weight: np.ndarray | None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Each row's weight times its class's; and the latter, unless all that count are equal."""
    if class_weight is None:
        return weight, None
    if weight is not None and weight.max() > _HUGE_WEIGHT:
        weight = weight / weight.max()  # or sums and products could overflow
    factors = class_factors(class_weight, codes, classes, weight)
    weight = factors if weight is None else weight * factors
    return weight, None if is_uniform(factors * (weight > 0)) else factors


def _encode_like(schema: Schema, X: Table) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        matrix = schema.encode(X)
    if schema.special:
        unseen = schema.ignored_cells(X, matrix) | ((matrix == OTHER_LEVEL) & (schema.n_levels > 0))
        for index in np.flatnonzero(unseen.any(axis=0)).tolist():
            raise ValueError(f"column {schema.name(index)!r} has levels that the existing trees were not fitted on")
    return matrix
