"""The records of a model: its trees, columns and bags. The names of their fields never change."""

from typing import Any

from fastrf_kernels import ForestArrays, Sampling, Units
from fastrf_kernels.forest import LeafRows

from ..model.model import Model
from ..model.task import TASKS
from ..model.training import Training
from ..tables.columns import Column
from ..tables.schema import Schema
from .container import Record, UnreadableError

# For each field of the format, the attribute that holds it.
TREE_FIELDS = {
    "n_features": "n_features",
    "n_values": "n_values",
    "node_start": "node_start",
    "node_kind": "kind",
    "node_feature": "feature",
    "node_threshold": "threshold",
    "node_child": "child",
    "node_rows": "count",
    "node_weight": "weight",
    "node_impurity": "impurity",
    "table_start": "table_start",
    "table": "table",
    "score_start": "score_start",
    "level_scores": "level_scores",
    "fold_scores": "fold_scores",
}
_COLUMN = {
    "kind": "kind",
    "levels": "levels",
    "origin": "origin",
    "zoned": "zoned",
    "has_rare_levels": "has_rare_levels",
    "originals": "originals",
    "span": "span",
    "has_nanoseconds": "has_nanoseconds",
    "example": "example",
}
_SAMPLING = {
    "n_rows": "n_rows",
    "members": "members",
    "stratum_stop": "stratum_stop",
    "draws": "draws",
    "tickets": "draw_weights",
    "takes_turns": "holds_out",
    "replace": "replace",
    "groups": "groups",
}
_TRAINING = {
    "weight": "weight",
    "weight_scales_rows": "scales_rows",
    "balanced_by_bag": "reweighed",
    "x_fingerprint": "x_print",
    "y_checksum": "y_print",
}
_TARGETS = {"order": "order", "values": "values", "leaves": "leaves", "events": "events"}
_UNITS = {"weight_unit": "weight", "value_unit": "value"}


def fields_of(thing: Any, names: dict[str, str]) -> Record:
    return Record({field: getattr(thing, attribute) for field, attribute in names.items()})


def attributes_in(record: Record, names: dict[str, str]) -> dict[str, Any]:
    return {attribute: record[field] for field, attribute in names.items()}


def columns_record(schema: Schema) -> Record:
    special = [Record(index=index, **fields_of(column, _COLUMN)) for index, column in schema.special.items()]
    return Record(count=schema.n_features, names=schema.names, special=special)


def schema_from(record: Record) -> Schema:
    special = {column["index"]: Column(**attributes_in(column, _COLUMN)) for column in record["special"]}
    return Schema(record["count"], record["names"], special)


def model_records(model: Model) -> dict[str, Record]:
    """The fields of an estimator's record that hold its model."""
    targets = {"targets": fields_of(model.leaf_rows, _TARGETS)} if model.leaf_rows else {}
    return {"model": _model_record(model), **targets}


def _model_record(model: Model) -> Record:
    training = model.training
    return Record(
        task=model.task.name,
        columns=columns_record(model.schema),
        classes=model.classes,
        criterion=model.criterion,
        **fields_of(model.units, _UNITS),
        trees=fields_of(model.arrays, TREE_FIELDS),
        seeds=model.seeds,
        training=training and Record(**_sampling_record(training.sampling), **fields_of(training, _TRAINING)),
    )


def _sampling_record(sampling: Sampling) -> Record:
    within = sampling.within_groups
    return Record(**fields_of(sampling, _SAMPLING), within_groups=within and _sampling_record(within))


def _sampling_from(record: Record) -> Sampling:
    within = record["within_groups"]
    return Sampling(
        **attributes_in(record, _SAMPLING), within_groups=None if within is None else _sampling_from(within)
    )


def model_from(record: Record, targets: Record | None = None) -> Model:
    training = record["training"]
    if training is not None:
        training = Training(_sampling_from(training), **attributes_in(training, _TRAINING))
    if record["task"] not in TASKS:
        raise UnreadableError(f"holds a model for {record['task']!r}; import the module that defines that task")
    return Model(
        task=TASKS[record["task"]](),
        arrays=ForestArrays(**attributes_in(record["trees"], TREE_FIELDS)),
        schema=schema_from(record["columns"]),
        classes=record["classes"],
        units=Units(**attributes_in(record, _UNITS)),
        criterion=record["criterion"],
        seeds=record["seeds"],
        training=training,
        leaf_rows=None if targets is None else LeafRows(**attributes_in(targets, _TARGETS)),
    ).checked()
