"""A typical row for each class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrf_kernels.forest import rows_by_code

from ..analysis.tabular import Tabular
from ..tables.columns import Column
from ..tables.levels import unused_name
from ..tables.schema import Schema
from ..tables.sources import dense
from .matrix import ProximityMatrix

_NEIGHBORS_MAX = 50
_CANDIDATES_MAX = 2_000


@dataclass(frozen=True, eq=False, repr=False)
class Prototypes(Tabular):
    """The result of `Proximity.prototypes`.

    Attributes
    ----------
    values : array
        Classes by features: medians, or the commonest level.
    classes, feature_names : array
        Along those two axes.
    rows : array
        The row at the centre of each class's neighbourhood.
    """

    values: np.ndarray
    classes: np.ndarray
    feature_names: np.ndarray
    rows: np.ndarray

    def _columns(self) -> dict[str, Any]:
        return {unused_name("class", self.feature_names): self.classes, **dict(zip(self.feature_names, self.values.T))}


def find(
    proximity: ProximityMatrix, X: Any, schema: Schema, labels: np.ndarray, classes: np.ndarray, n_neighbors: int | None
) -> Prototypes:
    sizes = np.bincount(labels)
    count = n_neighbors or int(np.clip(sizes.min() - 1, 1, _NEIGHBORS_MAX))
    # On large data, evenly spaced rows of each class are the candidates.
    step = (
        np.maximum(sizes * len(sizes) // _CANDIDATES_MAX, 1) if len(labels) > _CANDIDATES_MAX else np.ones_like(sizes)
    )
    candidates = np.concatenate([rows[::each] for rows, each in zip(rows_by_code(labels), step)])
    neighbors = proximity.take_rows(candidates).neighbors(count)[0]
    alike = (neighbors >= 0) & (labels[neighbors] == labels[candidates, None])
    centres = [np.where(labels[candidates] == label, alike.sum(axis=1), -1).argmax() for label in range(len(classes))]
    values = np.empty((len(classes), schema.n_features), object if schema.special else np.float64)
    for prototype, centre in zip(values, centres):
        block = dense(X[neighbors[centre][alike[centre]] if alike[centre].any() else candidates[[centre]]])
        prototype[:] = [_typical(cells, schema.column(index)) for index, cells in enumerate(block.astype(np.float64).T)]
    return Prototypes(values, classes, schema.labels, candidates[centres])


def _typical(values: np.ndarray, column: Column) -> Any:
    return column.decode_all(np.array([typical_value(values, column)]))[0]


def typical_value(values: np.ndarray, column: Column, statistic: Any = np.median) -> float:
    """The commonest level, or a statistic of the finite values; NaN if there are none."""
    values = values[values >= 0 if column.levels else np.isfinite(values)]
    if not values.size:
        return np.nan
    return float(np.bincount(values.astype(np.int64)).argmax() if column.n_levels else statistic(values))
