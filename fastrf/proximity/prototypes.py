"""A typical row for each class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..tables.columns import PLAIN, Column

_NEIGHBORS_MAX = 50
_CANDIDATES_MAX = 2_000


@dataclass(frozen=True, eq=False)
class Prototypes:
    values: np.ndarray  # classes by features: medians, or the commonest level
    classes: np.ndarray
    feature_names: np.ndarray
    rows: np.ndarray  # the row at the centre of each neighbourhood


def find(proximity: Any, groups: np.ndarray, classes: np.ndarray, n_neighbors: int | None) -> Prototypes:
    schema, sizes = proximity._model.schema, np.bincount(groups)
    count = n_neighbors or int(np.clip(sizes.min() - 1, 1, _NEIGHBORS_MAX))
    by_class = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])
    # On large data, evenly spaced rows of each class are the candidates.
    step = (
        np.maximum(sizes * len(sizes) // _CANDIDATES_MAX, 1) if len(groups) > _CANDIDATES_MAX else np.ones_like(sizes)
    )
    candidates = np.concatenate([rows[::own] for rows, own in zip(by_class, step)])
    neighbors = proximity._take(candidates).neighbors(count)[0]
    alike = (neighbors >= 0) & (groups[neighbors] == groups[candidates, None])
    centres = [np.where(groups[candidates] == group, alike.sum(axis=1), -1).argmax() for group in range(len(classes))]
    values = np.empty((len(classes), schema.n_features), object if schema.special else np.float64)
    for own, centre in zip(values, centres):
        block = proximity._X[neighbors[centre][alike[centre]] if alike[centre].any() else candidates[[centre]]]
        block = block.toarray() if sparse.issparse(block) else block
        own[:] = [
            _typical(block[:, index].astype(np.float64), schema.column(index)) for index in range(schema.n_features)
        ]
    return Prototypes(values, classes, schema.labels, candidates[centres])


def _typical(values: np.ndarray, column: Column) -> Any:
    typical = typical_value(values, column)
    return typical if column == PLAIN else column.decode(typical) if typical == typical else None


def typical_value(values: np.ndarray, column: Column, statistic: Any = np.median) -> float:
    """The commonest level, or a statistic of the finite values; NaN if there are none."""
    values = values[values >= 0 if column.levels else np.isfinite(values)]
    if not values.size:
        return np.nan
    return float(np.bincount(values.astype(np.int64)).argmax() if column.n_levels else statistic(values))
