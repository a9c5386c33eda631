"""Exact SHAP values."""

from typing import Any

import numpy as np

from fastrf_kernels.analysis import SHAP_BLOCK_ROWS, expected_values, tree_shap
from fastrf_kernels.forest import has_linear_splits

from ..estimators.base import TreeModel, model_of, threads_of
from ..estimators.glossary import documented
from ..fitting.progress import progress_bar
from ..model.limits import require_room
from ..model.task import Need
from ..tables.columns import DAY, Column
from ..tables.reading import DURATION, TIME
from ..tables.sources import as_source, dense
from ..typing import Floats, Table

_YEAR_DAYS = 365.2425


@documented
def shap_values(
    forest: TreeModel, X: Table, *, interactions: bool = False, return_expected: bool = False, verbose: int = 0
) -> Floats | Any:
    """Path-dependent TreeSHAP: rows by X's columns, by classes or outputs if there are several.

    A row's values sum to its prediction minus the expected value.

    Parameters
    ----------
    forest : fastrf forest or tree
        A fitted model.
    interactions : bool
        Whether to share each value out among pairs of columns: rows by columns by columns.
    return_expected : bool
        Whether to give a pair: the values, and the expected value.
    """
    model = model_of(forest)
    model.task.require(Need.MEAN, "SHAP values")
    arrays = model.predictor.forest
    order = model.schema.order_in(as_source(X), type(forest).__name__)
    X = forest.encode(X)
    if has_linear_splits(arrays):
        raise ValueError("SHAP values are not defined for splits on linear combinations (combined_features above 1)")
    if interactions:
        n_bytes = 8 * max(X.shape[0], SHAP_BLOCK_ROWS) * X.shape[1] ** 2 * arrays.n_values
        require_room("these interactions", n_bytes, "pass fewer rows at a time")
    X = np.ascontiguousarray(dense(X), np.float64)  # no larger than the result
    if model.task.spreads_missing and np.isnan(X).any():
        raise ValueError("SHAP values are not defined for C4.5's fractional rows; X must have no missing value")
    depths = np.maximum.reduceat(model.ancestry[1], arrays.node_start[:-1])
    with progress_bar(verbose, -(-len(X) // SHAP_BLOCK_ROWS), "block") as progress:
        values = tree_shap(arrays, depths, X, threads_of(forest), progress, bool(interactions))
    if order is not None:
        values = values[:, np.argsort(order)]
        values = values[:, :, np.argsort(order)] if interactions else values
    outputs = 0 if arrays.n_values == 1 and not model.classes else slice(None)
    return (values[..., outputs], expected_values(arrays)[outputs]) if return_expected else values[..., outputs]


@documented
def shap_explanation(forest: TreeModel, X: Table) -> Any:
    """`shap_values` as a `shap.Explanation`, for the shap package's figures. Take a class by `[..., position]`.

    Parameters
    ----------
    forest : fastrf forest or tree
        A fitted model.
    """
    import shap

    (values, expected), model = shap_values(forest, X, return_expected=True), model_of(forest)
    schema, encoded = model.schema, np.array(dense(forest.encode(X)), np.float64)
    order = np.argsort(schema.order_in(as_source(X), type(forest).__name__) or range(schema.n_features))
    drawn, shown = (
        np.stack(each, axis=1) for each in zip(*(_for_figures(encoded[:, at], schema.column(at)) for at in order))
    )
    return shap.Explanation(
        values,
        base_values=np.broadcast_to(expected, (len(values), *np.shape(expected))).copy(),
        data=drawn,
        display_data=shown,
        feature_names=schema.labels[order].tolist(),
        output_names=model.task.output_names(model) if model.classes else None,
    )


class _Time(float):
    """A number where shap's figures insist on one, which reads as its date or duration where they do not."""

    text = ""

    def __str__(self) -> str:
        return self.text


def _for_figures(values: np.ndarray, column: Column) -> tuple[np.ndarray, np.ndarray]:
    """What places and colours a column's points, and what labels them. Dates count in years, and durations in days."""
    decoded = column.decode_all(values)
    if column.levels:
        texts = np.array(
            [
                _as_label("missing" if value != value else "unseen" if level is None else str(level))
                for value, level in zip(values, decoded)
            ],
            object,
        )
        return texts if column.n_levels else values, texts  # codes would colour unordered levels from low to high
    if column.kind not in (TIME, DURATION):
        return values, np.where(np.isnan(values), np.nan, decoded).astype(object)
    days = (values + column.origin) / DAY
    numbers = 1970 + days / _YEAR_DAYS if column.kind == TIME else days
    labels = np.fromiter(map(_Time, numbers), object, len(numbers))
    for label, time in zip(labels, decoded):
        label.text = str(time)
    return numbers, labels


def _as_label(text: str) -> str:
    """shap strips the last zeros even of text, and matplotlib reads mathematics between dollar signs."""
    return (text.replace("$", r"\$") if text.count("$") > 1 else text) + " " * text.endswith("0")
