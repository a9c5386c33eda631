"""Give models that saw different levels the same codes."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from fastrf_kernels.forest.arrays import CATEGORY, OTHER_LEVEL, n_trees, score_sizes, starts_of
from fastrf_kernels.forest.editing import entries_of, family_of, has_linear_splits, runs

from .model import Model
from .tables import reading
from .tables.columns import Column


def with_shared_levels(models: Sequence[Model]) -> list[Model]:
    """Each predicts as before: a level that only the others saw is to it an unseen one."""
    shared = {}
    for index in models[0].schema.special:
        columns = [model.schema.column(index) for model in models]
        if all(column.kind == reading.CATEGORY for column in columns) and len(set(columns)) > 1:
            shared[index] = dataclasses.replace(Column.joined(columns), has_rare_levels=True)
    return [_recoded(model, shared) for model in models] if shared else list(models)


def _recoded(model: Model, shared: dict[int, Column]) -> Model:
    forest, table = model.arrays, model.arrays.table.copy()
    if has_linear_splits(forest) or model.targets:
        raise ValueError(
            "forests with combined_features, or that keep their targets, merge only if they saw the same levels"
        )
    sizes = score_sizes(forest)
    old_places = [start + np.arange(size) for start, size in zip(starts_of(sizes), sizes)]
    for index, column in shared.items():
        # Both lists of levels are sorted, so a node's codes stay so.
        codes = np.array([column.codes[level] for level in model.schema.column(index).levels])
        splits = np.flatnonzero((family_of(forest.kind) == CATEGORY) & (forest.feature == index))
        listed = runs(*entries_of(forest, splits))
        listed = listed[table[listed] >= 0]
        table[listed] = codes[table[listed].astype(np.int64)]
        if sizes[index]:
            places = np.full(len(column.levels) - OTHER_LEVEL, old_places[index][0])  # the score of an unseen level
            places[np.r_[0, 1, codes - OTHER_LEVEL]] = old_places[index]
            old_places[index] = places
    forest = forest._replace(table=table)
    if sizes.any():
        taken = np.concatenate(old_places)
        forest = forest._replace(
            score_start=starts_of(np.array(list(map(len, old_places)))),
            level_scores=forest.level_scores.reshape(n_trees(forest), -1)[:, taken].ravel(),
            fold_scores=forest.fold_scores.reshape(-1, sizes.sum())[:, taken].ravel(),
        )
    schema = dataclasses.replace(model.schema, special=model.schema.special | shared)
    return model.replace(arrays=forest, schema=schema, training=None)
