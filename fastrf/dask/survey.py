"""One pass over the partitions, to agree on columns, levels and classes."""

from typing import Any, NamedTuple

import numpy as np

from ..model.task import Task
from ..tables.columns import PLAIN, Column
from ..tables.reading import EMPTY, ORDERED
from ..tables.schema import Schema
from ..tables.targets import Classes, check_weights


class Survey(NamedTuple):
    """Of one partition, or of them all."""

    schema: Schema
    classes: Classes
    counts: np.ndarray  # rows of positive weight, by class (one number for regression); for all, by partition too
    weights: list[np.ndarray]  # by output and class


def survey_part(X: Any, y: Any, sample_weight: Any, categorical_features: Any, task: Task) -> Survey | None:
    if not X.shape[0]:
        return None
    schema = Schema.learn(X, categorical_features)[0]
    (response, classes), weight = task.read(y, X.shape[0]), check_weights(sample_weight, X.shape[0])
    codes, kept = response.y, np.ones(X.shape[0], bool) if weight is None else weight > 0
    if not classes:
        return Survey(schema, (), np.array([kept.sum()]), [])
    counts = np.bincount(codes[kept, 0], minlength=len(classes[0]))
    return Survey(schema, classes, counts, [np.bincount(each, weight) for each in codes.T])


def unified(surveys: list[Survey | None]) -> Survey:
    found = [survey for survey in surveys if survey]
    if not found:
        raise ValueError("X has no rows")
    first = found[0].schema
    if any((survey.schema.n_features, survey.schema.names) != (first.n_features, first.names) for survey in found):
        raise ValueError("the partitions have different columns")
    indices = sorted({index for survey in found for index in survey.schema.special})
    columns = {
        index: _unified_column([survey.schema.column(index) for survey in found], first.name(index))
        for index in indices
    }
    classes = tuple(np.unique(np.concatenate(each)) for each in zip(*(survey.classes for survey in found)))
    counts = np.zeros((len(surveys), len(classes[0]) if classes else 1), np.int64)
    weights = [np.zeros(len(each)) for each in classes]
    for row, survey in zip(counts, surveys):
        if survey:
            places = [np.searchsorted(*pair) for pair in zip(classes, survey.classes)]
            row[places[0] if classes else slice(None)] = survey.counts
            for total, place, part_weights in zip(weights, places, survey.weights):
                total[place] += part_weights
    special = {index: column for index, column in columns.items() if column != PLAIN}
    return Survey(Schema(first.n_features, first.names, special), classes, counts, weights)


def _unified_column(columns: list[Column], name: Any) -> Column:
    """A part that holds only NaN passes for plain numbers. If it really has numbers, encoding it will say so."""
    telling = [column for column in columns if column.kind != EMPTY and column != PLAIN]
    if not telling:
        return PLAIN if PLAIN in columns else Column(EMPTY)
    if len({(column.kind, column.levels if column.kind == ORDERED else ()) for column in telling}) > 1:
        raise ValueError(f"column {name!r} has different types, or differently ordered levels, in different partitions")
    return Column.joined(telling)
