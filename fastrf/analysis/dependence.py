"""Partial dependence on one or two features."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fastrf_kernels import plain_number
from fastrf_kernels.analysis import average_on_grid, n_batches_for
from fastrf_kernels.forest import has_linear_splits

from ..estimators.base import TreeModel, model_of, threads_of
from ..estimators.glossary import documented
from ..fitting.progress import progress_bar
from ..tables.columns import Column
from ..tables.levels import unused_name
from ..tables.reading import ORDERED, read_array
from ..tables.schema import Schema
from ..tables.sources import as_source, dense
from ..typing import Feature, Features, Table, Values
from .tabular import Tabular

POINTS_MAX, CURVE_VALUES_MAX = 10_000_000, 250_000_000
_PERCENTILES = (0.05, 0.95)
_BOOLEAN = Column(ORDERED, (False, True))


@dataclass(frozen=True, eq=False, repr=False)
class Dependence(Tabular):
    """The result of `partial_dependence`. Its fields can also be read as keys, like scikit-learn's.

    Attributes
    ----------
    average : array
        Outputs by the first grid, and by the second if there is one. Two classes give the second's share alone.
    grid_values : list of arrays
        In each column's own terms, ending with a missing value if the column has any.
    feature_names, output_names : list of str
        Of the grids, and of the first axis of `average`.
    is_categorical, is_ordered : list of bool
        Whether each grid holds levels, and whether its order means anything.
    other_class : str or None
        With two classes, the first.
    individual : array or None
        If it was asked for: outputs by rows by the grids.
    """

    average: np.ndarray
    grid_values: list[np.ndarray]
    feature_names: list[str]
    output_names: list[str]
    is_categorical: list[bool]
    is_ordered: list[bool]
    other_class: str | None = None
    individual: np.ndarray | None = None

    def _columns(self) -> dict[str, Any]:
        columns = dict(zip(self.feature_names, map(np.ravel, np.meshgrid(*self.grid_values, indexing="ij"))))
        for name, means in zip(self.output_names or ["prediction"], self.average):
            columns[unused_name(name, columns)] = means.ravel()
        return columns

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


@documented
def partial_dependence(
    forest: TreeModel,
    X: Table,
    features: Feature | Features,
    *,
    kind: str = "average",
    grid_resolution: int = 100,
    custom_values: Mapping[Any, Values | Sequence[Any]] | None = None,
    verbose: int = 0,
) -> Dependence:
    """The mean prediction over X's rows as one or two features run over a grid.

    Parameters
    ----------
    forest : fastrf forest or tree
        A fitted model.
    features : name, position, or a pair of them
        The columns to vary.
    kind : "average", "individual" or "both"
        The last two also give each row's own curve.
    grid_resolution : int
        A column with more distinct values gets this many even steps, from its 5th to its 95th percentile.
    custom_values : dict or None
        Maps a feature to the values of its grid.
    """
    model, table, X = model_of(forest), X, forest.encode(X)
    grid_resolution = plain_number(grid_resolution)
    schema, given = model.schema, dict(custom_values or {})
    indices = schema.indices([features] if np.isscalar(features) else features, "features")
    if len(indices) not in (1, 2) or len(set(indices)) < len(indices) or grid_resolution < 2:
        raise ValueError("partial dependence needs one or two different features, and a grid_resolution of at least 2")
    given = dict(zip(schema.indices(given, "custom_values"), given.values()))
    if set(given) - set(indices):
        raise ValueError("custom_values names a column that is not among the features")
    axes = [_axis(X, schema, index, grid_resolution, given.get(index)) for index in indices]
    if (n_points := math.prod(map(len, axes))) > POINTS_MAX:
        raise ValueError(
            f"the grid has {n_points:,} points, over the limit of {POINTS_MAX:,}; pass fewer custom_values"
        )
    grid = np.column_stack([each.ravel() for each in np.meshgrid(*axes, indexing="ij")]).astype(np.float64)
    if kind not in ("average", "individual", "both"):
        raise ValueError(f'kind must be "average", "individual" or "both", not {kind!r}')
    curves = None if kind == "average" else _curves(forest, X, indices, grid, verbose)
    average = _average(forest, X, indices, grid, verbose).T if curves is None else curves.mean(axis=1)
    average = average.reshape(-1, *map(len, axes))
    names = model.task.output_names(model)
    shown = slice(model.n_classes == (2,), None)
    flags = [_holds_booleans(table, schema, index, axis) for index, axis in zip(indices, axes)]
    return Dependence(
        average=average[shown],
        individual=None if curves is None else curves[shown].reshape(-1, X.shape[0], *map(len, axes)),
        grid_values=[
            (_BOOLEAN if flag else schema.column(at)).decode_all(axis) for axis, at, flag in zip(axes, indices, flags)
        ],
        feature_names=schema.labels[indices].tolist(),
        output_names=names[shown] if model.classes or len(names) > 1 else [],
        is_categorical=[flag or bool(schema.column(index).levels) for index, flag in zip(indices, flags)],
        is_ordered=[not schema.n_levels[index] for index in indices],
        other_class=names[0] if model.n_classes == (2,) else None,
    )


def _axis(X: Any, schema: Schema, index: int, resolution: int, custom_values: Any) -> np.ndarray:
    column = schema.column(index)
    if custom_values is not None:
        return column.encode(read_array(np.array(custom_values, object)), schema.name(index))
    values = dense(X[:, [index]])[:, 0].astype(np.float64)
    axis = np.unique(values[(values >= 0) if column.levels else np.isfinite(values)])
    if len(axis) > resolution and not column.levels:
        low, high = np.quantile(values[np.isfinite(values)], _PERCENTILES)
        steps = np.linspace(low, high, resolution) if low < high else np.linspace(axis[0], axis[-1], resolution)
        axis = steps if np.any(axis % 1) else np.unique(np.rint(steps))
    return np.append(axis, np.nan) if np.isnan(values).any() or not axis.size else axis


def _holds_booleans(table: Table, schema: Schema, index: int, axis: np.ndarray) -> bool:
    """A model keeps them as numbers, so only the table can tell."""
    if index in schema.special or not np.isin(axis[~np.isnan(axis)], (0, 1)).all() or sparse.issparse(table):
        return False
    source = as_source(table)
    return source.read((schema.order_in(source, "the model") or range(schema.n_features))[index]).data.dtype == bool


def _average(forest: Any, X: Any, indices: list[int], grid: np.ndarray, verbose: int) -> np.ndarray:
    model = model_of(forest)
    arrays = model.predictor.forest
    if model.averages_leaves and not has_linear_splits(arrays):
        with progress_bar(verbose, n_batches_for(arrays, len(grid)), "tree") as progress:
            return average_on_grid(arrays, X, indices, grid, threads_of(forest), progress)
    # A quantile, or a split that mixes grid features with others, has to see each pair of a row and a point.
    return np.array([means.mean(axis=0) for means in _predictions(forest, X, indices, grid, verbose)])


def _curves(forest: Any, X: Any, indices: list[int], grid: np.ndarray, verbose: int) -> np.ndarray:
    """Values by rows by points."""
    if (size := X.shape[0] * len(grid) * model_of(forest).arrays.n_values) > CURVE_VALUES_MAX:
        raise ValueError(f"the curves have {size:,} values, over the limit of {CURVE_VALUES_MAX:,}; pass fewer rows")
    return np.array(list(_predictions(forest, X, indices, grid, verbose))).T


def _predictions(forest: Any, X: Any, indices: list[int], grid: np.ndarray, verbose: int) -> Iterator[np.ndarray]:
    changed, model = np.array(dense(X), np.float64), model_of(forest)
    with progress_bar(verbose, len(grid), "point") as progress:
        for point in grid:
            changed[:, indices] = point
            yield model.task.predict(model, changed, threads_of(forest))
            if progress:
                progress(1)
