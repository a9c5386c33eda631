"""Give models that saw different levels the same codes."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from fastrf_kernels.forest.editing import has_linear_splits
from fastrf_kernels.forest.recoding import with_new_codes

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
    if has_linear_splits(model.arrays) or model.targets:
        raise ValueError(
            "forests with combined_features, or that keep their targets, merge only if they saw the same levels"
        )
    codes = {
        index: np.array([column.codes[level] for level in model.schema.column(index).levels])
        for index, column in shared.items()
    }
    forest = with_new_codes(model.arrays, codes, {index: len(column.levels) for index, column in shared.items()})
    schema = dataclasses.replace(model.schema, special=model.schema.special | shared)
    return model.replace(arrays=forest, schema=schema, training=None)
