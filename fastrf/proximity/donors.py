"""One round of imputation: each gap takes the proximity-weighted mean, or commonest level, of the observed cells."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..tables.schema import Schema
from .matrix import ProximityMatrix

_BLOCK = 16  # vectors in one product
_STEP_COST = 2  # a step of forming a row, against one row in one tree in one product
_CHUNK_STEPS = 1 << 24


class Table(NamedTuple):
    values: np.ndarray
    gaps: np.ndarray


def fill_from_donors(matrix: ProximityMatrix, donors: Table, table: Table, schema: Schema) -> float:
    """Refill in place. Gives the mean change of a gap: its squared move over the variance, or 1 for a level."""
    columns, change = np.flatnonzero(table.gaps.any(axis=0) & ~donors.gaps.all(axis=0)), 0.0
    numeric = columns[schema.n_levels[columns] == 0]
    for first in range(0, len(numeric), _BLOCK // 2):
        change += _fill_numbers(matrix, donors, table, numeric[first : first + _BLOCK // 2])
    for column in columns[schema.n_levels[columns] > 0]:
        change += _fill_levels(matrix, donors, table, column, schema.n_levels[column])
    return change / max(1, int(table.gaps[:, columns].sum()))


def _is_cheaper_formed(matrix: ProximityMatrix, n_products: int) -> bool:
    """A product reads every training row, however few rows are asked about."""
    product_cost = n_products * matrix._factors.columns.leaves.size
    return _STEP_COST * matrix._factors.rows.leaves.size < product_cost and _STEP_COST * matrix._steps < product_cost


def _fill_numbers(matrix: ProximityMatrix, donors: Table, table: Table, columns: np.ndarray) -> float:
    values, observed = donors.values[:, columns], ~donors.gaps[:, columns] & np.isfinite(donors.values[:, columns])
    values[~observed] = 0
    unit = np.maximum(np.abs(values).max(axis=0), 1e-300)  # so that sums and squares cannot overflow
    vectors = np.hstack([values / unit, observed])
    is_formed = _is_cheaper_formed(matrix, 1) and matrix._steps < _CHUNK_STEPS
    sums, weights = np.split(matrix.to_sparse() @ vectors if is_formed else matrix @ vectors, 2, axis=1)
    change = 0.0
    for place, column in enumerate(columns):
        rows = np.flatnonzero(table.gaps[:, column] & (weights[:, place] > 0))
        if rows.size:
            means, variance = sums[rows, place] / weights[rows, place], vectors[observed[:, place], place].var()
            change += np.sum((means - table.values[rows, column] / unit[place]) ** 2) / (variance or np.inf)
            table.values[rows, column] = means * unit[place]
    return change


def _fill_levels(matrix: ProximityMatrix, donors: Table, table: Table, column: int, n_levels: int) -> float:
    rows, observed = np.flatnonzero(table.gaps[:, column]), np.flatnonzero(~donors.gaps[:, column])
    codes, asked = donors.values[observed, column].astype(np.int64), matrix._take(rows)
    indicators = sparse.csc_array((np.ones(len(codes)), (observed, codes)), (matrix.shape[1], n_levels))
    levels, support = np.zeros(len(rows)), np.zeros(len(rows))
    if _is_cheaper_formed(asked, -(-n_levels // _BLOCK)):
        for part in np.array_split(np.arange(len(rows)), min(len(rows), asked._steps // _CHUNK_STEPS + 1)):
            scores = asked._take(part).to_sparse() @ indicators
            levels[part], support[part] = scores.argmax(axis=1), scores.max(axis=1).toarray()
    else:
        for first in range(0, n_levels, _BLOCK):
            scores = asked @ indicators[:, first : first + _BLOCK].toarray()
            better = scores.max(axis=1) > support
            levels[better], support[better] = first + scores.argmax(axis=1)[better], scores.max(axis=1)[better]
    rows, levels = rows[support > 0], levels[support > 0]
    change, table.values[rows, column] = np.sum(table.values[rows, column] != levels), levels
    return float(change)
