"""Check y and the weights, and turn labels into class codes."""

import math
import numbers
from decimal import Decimal
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .diagnosis import warn_if_labels_misread
from .reading import factorize

Classes = tuple[np.ndarray, ...]  # the sorted labels of each output; empty for regression
_CONTINUOUS = "Unknown label type: continuous. A classifier needs classes; is this a job for a regressor?"


def as_outputs(y: Any, n_rows: int) -> np.ndarray:
    """Rows by outputs."""
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    if isinstance(y, str):
        raise ValueError(f"y must hold a target for each row, not a column's name: pass X[{y!r}], and drop it from X")
    if hasattr(y, "collect_schema") and not hasattr(y, "shape"):
        raise ValueError("y is a lazy frame; collect() it first")
    if sparse.issparse(y):
        raise ValueError("sparse multilabel-indicator for y is not supported.")
    if np.ma.is_masked(y):
        raise ValueError("y has masked values; drop those rows")
    given, y = y, np.asarray(y)
    if isinstance(given, list | tuple) and y.dtype.kind == "U":  # NumPy has turned any NaN or number into text
        objects = np.array(given, object)
        y = y if all(isinstance(value, str) for value in objects.flat) else objects
    if y.ndim not in (1, 2) or y.size == 0 or len(y) != n_rows:
        raise ValueError(f"Found inconsistent numbers of samples: X has {n_rows} rows, but y has shape {y.shape}")
    if y.dtype.names:
        raise ValueError(f"y is a record array with the fields {y.dtype.names}, neither classes nor numbers")
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must be real")
    return y.reshape(n_rows, -1)


def labels_of(classes: Classes, codes: np.ndarray) -> np.ndarray:
    """Rows by outputs."""
    return np.column_stack([labels[column] for labels, column in zip(classes, codes.T)])


def by_output(classes: Classes, shares: np.ndarray) -> list[np.ndarray]:
    """Class shares, parted along their last axis."""
    return np.split(shares, np.cumsum(list(map(len, classes)))[:-1], axis=-1)


def most_probable(classes: Classes, shares: np.ndarray) -> np.ndarray:
    """Class codes, as rows by outputs. Ties go to the first."""
    return np.column_stack([each.argmax(axis=1) for each in by_output(classes, shares)])


def encode_targets(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind in "mM":
        raise ValueError(f"y holds {y.dtype} values; convert them to numbers")
    if y.dtype == object and (factorize(y.ravel().tolist(), "y")[0] < 0).any():
        y = np.full(y.shape, np.nan)
    try:
        y = y.astype(np.float64, copy=False)
    except (ValueError, TypeError) as error:
        raise ValueError(f"a regressor's y must hold numbers: {error}") from None
    _refuse_unless_finite(y)
    return y


def _refuse_unless_finite(y: np.ndarray) -> None:
    if not np.isfinite(y).all():
        raise ValueError(f"Input y contains {'NaN or another missing value' if np.isnan(y).any() else 'infinity'}.")


def encode_labels(y: np.ndarray, known: Classes = ()) -> tuple[np.ndarray, Classes]:
    """Class codes, and the classes: those of y, unless they are `known`."""
    if known and len(known) != y.shape[1]:
        raise ValueError(f"y has {y.shape[1]} outputs, but the model has {len(known)}")
    codes, classes = np.empty(y.shape, np.int32), []
    for output in range(y.shape[1]):
        labels, output_codes = _distinct_labels(y[:, output])
        if known:
            place = {label: code for code, label in enumerate(known[output].tolist())}
            if unseen := [label for label in labels.tolist() if label not in place]:
                raise ValueError(f"y has the class {unseen[0]!r}, which the model was not fitted on")
            labels, output_codes = known[output], np.array([place[label] for label in labels.tolist()])[output_codes]
        else:
            warn_if_labels_misread(labels.tolist(), len(y))
        codes[:, output] = output_codes
        classes.append(labels)
    return codes, tuple(classes)


def _distinct_labels(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if column.dtype.kind in "iu" and column.min() >= 0 and column.max() < len(column):  # counting beats sorting
        present = np.bincount(column.astype(np.int64, copy=False)) > 0
        return np.flatnonzero(present).astype(column.dtype), (np.cumsum(present) - 1)[column]
    if column.dtype == object:
        codes, values = factorize(column.tolist(), "y")
        _refuse_unless_finite(np.where(codes < 0, np.nan, 0))
        if len({isinstance(value, str) for value in values}) > 1:
            raise ValueError("Unknown label type: y mixes text and numbers")
        if any(
            isinstance(value, complex) or (isinstance(value, numbers.Real | Decimal) and math.modf(value)[0])
            for value in values
        ):
            raise ValueError(_CONTINUOUS)
        try:
            labels, places = np.unique(
                np.array(values, object if isinstance(values[0], str) else None), return_inverse=True
            )
        except TypeError:
            raise ValueError(
                f"Unknown label type: y holds {type(values[0]).__name__} values such as {values[0]!r}, which cannot be "
                "sorted; convert them to text or numbers"
            ) from None
        codes = places[codes]
    else:
        labels, codes = np.unique(column, return_inverse=True)
    if labels.dtype.kind == "f":
        _refuse_unless_finite(labels)
        if np.any(labels % 1):
            raise ValueError(_CONTINUOUS)
    return labels, codes


def encode_groups(groups: Any, n_rows: int) -> np.ndarray:
    """A code for each row."""
    if isinstance(groups, str):
        raise ValueError(f"groups must hold a value for each row, not a column's name: pass X[{groups!r}]")
    values = np.asarray(groups)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups must hold one value for each of the {n_rows} rows, but has shape {values.shape}")
    values = np.array(groups, object) if isinstance(groups, list | tuple) else values  # or NaN could become text
    codes = factorize(values.ravel().tolist(), "groups")[0]
    if codes.min() < 0:
        raise ValueError(f"groups has a missing value in row {codes.argmin()}; give such rows a group each")
    return codes


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight", copy=True)
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weight.shape}, expected {(n_rows,)}")
    if weight.min() < 0:
        raise ValueError(f"sample_weight is negative for row {weight.argmin()}")
    return weight


def class_factors(class_weight: Any, codes: np.ndarray, classes: Classes, weight: np.ndarray | None) -> np.ndarray:
    """The weight of each row's class. "balanced" gives each class the same total, `weight` included."""
    for_outputs = class_weight if isinstance(class_weight, list) else [class_weight]
    for_outputs = for_outputs * len(classes) if class_weight == "balanced" else for_outputs
    if len(for_outputs) != len(classes):
        raise ValueError(f"class_weight needs a list of {len(classes)} dicts, one for each output of y")
    factors = np.ones(len(codes))
    for chosen, output_codes, labels in zip(for_outputs, codes.T, classes):
        if chosen == "balanced":
            by_class = balancing_weights(np.bincount(output_codes, weight, len(labels)))
        else:
            by_class = _listed_weights(chosen, labels.tolist())
        factors *= by_class[output_codes]
    return factors


def balancing_weights(totals: np.ndarray) -> np.ndarray:
    return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, np.inf))


def _listed_weights(chosen: dict[Any, float], labels: list[Any]) -> np.ndarray:
    # A fold may lack a listed class, but then every class that it has is listed too.
    if (strangers := set(chosen) - set(labels)) and set(labels) - set(chosen):
        raise ValueError(f"class_weight names {sorted(strangers, key=str)}, but the classes are {labels}")
    by_class = np.array([chosen.get(label, 1) for label in labels], np.float64)
    if not np.all((by_class >= 0) & (by_class < np.inf)):
        raise ValueError(f"class_weight must be finite and not negative, unlike {chosen}")
    return by_class
