"""Join the trees of several models into one."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from fastrf_kernels import ForestArrays, Units
from fastrf_kernels.forest import has_linear_splits, join_forests, with_new_codes

from ..tables import reading
from ..tables.columns import Column
from .model import Model


def with_shared_levels(models: Sequence[Model]) -> list[Model]:
    """Each predicts as before: a level that only the others saw is to it an unseen one."""
    shared = {}
    for index in models[0].schema.special:
        columns = [model.schema.column(index) for model in models]
        if all(column.kind == reading.CATEGORY for column in columns) and len(set(columns)) > 1:
            shared[index] = dataclasses.replace(Column.joined(columns), has_rare_levels=True)
    return [_recoded(model, shared) for model in models] if shared else list(models)


def _recoded(model: Model, shared: dict[int, Column]) -> Model:
    if has_linear_splits(model.arrays) or model.leaf_rows:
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


def join_models(models: Sequence[Model]) -> Model:
    """One forest of all their trees."""
    first = models[0]
    if len(models) == 1:
        return first
    for other in models[1:]:
        _refuse_unless_alike(first, other)
    units = Units(*map(max, zip(*(model.units for model in models))))
    shared = first.training and all(first.training.equals(other.training) for other in models[1:])
    leaves = [model.leaf_rows.leaves for model in models if model.leaf_rows]
    if leaves and not shared:
        raise ValueError("a forest that keeps its targets needs the same rows for all of its trees")
    return first.replace(
        leaf_rows=first.leaf_rows and first.leaf_rows._replace(leaves=np.concatenate(leaves)),
        arrays=join_forests([_in_units(model, units) for model in models]),
        units=units,
        seeds=np.concatenate([model.seeds for model in models]),
        training=first.training if shared else None,
    )


def _refuse_unless_alike(first: Model, other: Model) -> None:
    if (other.schema.n_features, other.schema.names) != (first.schema.n_features, first.schema.names):
        raise ValueError("the forests were fitted on different columns")
    for index in {*first.schema.special, *other.schema.special}:
        if other.schema.column(index) != first.schema.column(index):
            name = first.schema.name(index)
            raise ValueError(f"the forests saw different types, levels or origins in column {name!r}")
    same_classes = [each.tolist() for each in other.classes] == [each.tolist() for each in first.classes]
    if other.arrays.n_values != first.arrays.n_values or not same_classes:
        raise ValueError("the forests have different classes or outputs")
    if other.impurity_power != first.impurity_power:
        raise ValueError(f"the forests have different criteria: {first.criterion} and {other.criterion}")


def _in_units(model: Model, units: Units) -> ForestArrays:
    if model.units == units:
        return model.arrays
    weight = np.maximum(model.arrays.weight * np.float32(model.units.weight / units.weight), np.finfo(np.float32).tiny)
    impurity = model.arrays.impurity * (model.units.value / units.value) ** model.impurity_power
    return model.arrays._replace(weight=weight, impurity=impurity)
