"""Check and encode the arguments of a fit."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from fastrf_kernels.data.csr import as_canonical_csr
from fastrf_kernels.forest.arrays import OTHER_LEVEL
from fastrf_kernels.growing.plan import Inputs, Response

from ..estimators.base import TreeModel, model_of, threads_of
from ..model.model import Model
from ..tables.diagnosis import DataWarning, warn_if_reordered, warn_of_ids
from ..tables.outcomes import read_outcomes
from ..tables.schema import Schema
from ..tables.targets import (
    Classes,
    as_outputs,
    check_weights,
    class_factors,
    encode_groups,
    encode_labels,
    encode_targets,
)
from ..typing import Table, Values
from .data import Data
from .sampling import is_uniform

_HUGE_WEIGHT = 1e100


def read_data(
    estimator: TreeModel, X: Table, y: Values, sample_weight: Values | None, groups: Values | None = None
) -> Data:
    """Under a warm start, the columns and classes are those of the earlier trees."""
    earlier = earlier_model(estimator)
    if earlier:
        schema, matrix = earlier.schema, _encode_like(earlier.schema, X)
    else:
        schema, matrix = Schema.learn(X, estimator.categorical_features, _takes_sparse(estimator))
    given, events = read_outcomes(y, matrix.shape[0]) if is_survival(estimator) else (y, None)
    outputs = as_outputs(given, matrix.shape[0])
    weight = check_weights(sample_weight, matrix.shape[0])
    warn_if_reordered(X, y=y, sample_weight=sample_weight, groups=groups)
    if sparse.issparse(matrix):
        matrix = as_canonical_csr(matrix)
        if np.isnan(matrix.data).any():
            raise ValueError("sparse X contains NaN; missing values need dense X")
    if is_classifier(estimator):
        outputs, classes = encode_labels(outputs, earlier.classes if earlier else ())
    else:
        outputs, classes = encode_targets(outputs), ()
    weight, factors = _with_class_weights(fixed_class_weight(estimator), outputs, classes, weight)
    if not scores_levels(estimator):
        warn_of_ids(schema.n_levels, schema.name, len(outputs))
    if weight is not None and not weight.any():
        raise ValueError("every row's weight is zero")
    if events is not None and not events[slice(None) if weight is None else weight > 0].any():
        raise ValueError("y has no event: every row is censored, so there is nothing to learn")
    response = Response(outputs, tuple(map(len, classes)), weight, events)
    inputs = Inputs(matrix, schema.n_levels, threads_of(estimator))
    group_codes = None if groups is None else encode_groups(groups, len(outputs))
    return Data(inputs, response, schema, classes, group_codes, factors)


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


def earlier_model(estimator: TreeModel) -> Model | None:
    """The trees that a warm start adds to."""
    is_warm = getattr(estimator, "warm_start", False) and estimator.__sklearn_is_fitted__()
    return model_of(estimator) if is_warm else None


def is_survival(estimator: TreeModel) -> bool:
    return hasattr(estimator, "predict_survival_function")


def scores_levels(estimator: TreeModel) -> bool:
    return getattr(estimator, "categorical_splits", None) == "auto"


def fixed_class_weight(estimator: TreeModel) -> Any:
    """`class_weight`, unless each bag is balanced by itself."""
    chosen = getattr(estimator, "class_weight", None)
    is_drawn_balanced = chosen == "balanced" and getattr(estimator, "sampling", None) == "balanced"
    return None if is_drawn_balanced or chosen == "balanced_subsample" else chosen


def _takes_sparse(estimator: TreeModel) -> bool:
    given = vars(estimator)
    return given.get("combined_features") == given.get("top_features") == 1 and given.get("criterion") != "gain_ratio"


def _encode_like(schema: Schema, X: Table) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        matrix = schema.encode(X)
    if schema.special:
        unseen = schema.ignored_cells(X, matrix) | ((matrix == OTHER_LEVEL) & (schema.n_levels > 0))
        for index in np.flatnonzero(unseen.any(axis=0)).tolist():
            raise ValueError(f"column {schema.name(index)!r} has levels that the existing trees were not fitted on")
    return matrix
