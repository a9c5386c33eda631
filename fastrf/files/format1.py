"""Turn a document of format 1 into one of format 2.

Format 1 held each object's attributes under the names that they had in 0.1.0.
"""

import numpy as np

from fastrf_kernels import require, require_array
from fastrf_kernels.forest import starts_of

from ..model.model import Model
from . import format2
from .container import Record
from .records import model_from

_RESULTS = "oob_score", "oob_prediction", "oob_decision_function", "importances", "std_errors", "n_iter"
_DRAWS_PER_ROW_MAX = 2**16  # 0.1.0 refused more
_NODE_ARRAYS = "kind", "feature", "threshold", "child", "weight"


def migrated(old: Record) -> Record:
    state = old["state"]
    record = Record(estimator=old["estimator"], parameters=_parameters(old))
    record["results"] = Record({name: state[f"{name}_"] for name in _RESULTS if f"{name}_" in state})
    if "_sklearn_output_config" in state:
        record["results"]["output_config"] = state["_sklearn_output_config"]
    if "_model" in state:
        record["model"] = _model(state["_model"]["fields"])
    if "target_order_" in state:
        record["targets"] = Record(
            order=state["target_order_"], values=state["sorted_targets_"], leaves=state["target_leaves_"], events=None
        )
    if "donors_" in state:
        record["filler"] = _filler(state)
    elif "forest_" in state:
        record["forest"] = migrated(state["forest_"])
    if "support_" in state:
        record.update(
            columns=_columns(state["_schema"]["fields"]),
            support=state["support_"],
            forest=migrated(state["estimator_"]),
        )
    return record


def _parameters(old: Record) -> Record:
    """Parameters that are new take the values that describe the old model."""
    parameters = Record(old["parameters"])
    if "n_estimators" in parameters:
        parameters["categorical_splits"] = "exact"
    if old["estimator"] == "RandomForestQuantileRegressor":
        parameters["calibrate"] = False
    if "estimator" in parameters:
        parameters["estimator"] = migrated(parameters["estimator"])
    return parameters


def _columns(schema: Record) -> Record:
    special = [
        Record(index=index, **column["fields"], has_rare_levels=False) for index, column in schema["special"].items()
    ]
    return Record(count=schema["n_features"], names=schema["names"], special=special)


def _model(model: Record) -> Record:
    arrays = model["arrays"]["fields"]
    units = model["units"]["fields"]
    trees = Record({f"node_{name}": arrays[name] for name in _NODE_ARRAYS}, node_rows=arrays["count"])
    trees["node_impurity"] = arrays["impurity"].astype(np.float64)
    trees.update({name: arrays[name] for name in ("n_features", "n_values", "node_start", "table_start", "table")})
    trees.update(
        score_start=np.empty(0, np.int64), level_scores=np.empty(0, np.uint16), fold_scores=np.empty(0, np.uint16)
    )
    return Record(
        columns=_columns(model["schema"]["fields"]),
        classes=model["classes"],
        criterion=model["criterion"],
        weight_unit=units["weight"],
        value_unit=units["value"],
        trees=trees,
        seeds=model["seeds"],
        training=model["training"] and _training(model["training"]["fields"]),
    )


def _training(training: Record) -> Record:
    """Bags were drawn uniformly, and weights then scaled their rows."""
    return Record(
        **training["sampling"]["fields"],
        tickets=np.empty(0, np.int64),
        takes_turns=False,
        replace=True,
        groups=np.empty(0, np.int32),
        weight=training["weight"],
        weight_scales_rows=training["weight"] is not None,
        balanced_by_bag=training["reweighed"],
        x_fingerprint=training["x_print"],
        y_checksum=training["y_print"],
    )


def _filler(state: Record) -> Record:
    """One forest filled every column. Its donors were found again from the training rows, as it had seen them."""
    record = _model(state["forest_"]["state"]["_model"]["fields"])
    placed = state["donors_"]
    model = model_from(format2.migrated(Record(model=record))["model"])
    require_array(placed, np.float64, (len(placed), model.arrays.n_features), "the training table")
    require(model.training and model.training.sampling.n_rows in (len(placed), 2 * len(placed)), "a bag's row")
    require(
        model.training and model.training.sampling.draws.sum() <= _DRAWS_PER_ROW_MAX * len(placed), "the size of a bag"
    )
    panel = Record(fills=np.arange(placed.shape[1]), trees=record["trees"], **_donors(model, placed), matching=None)
    return Record(
        columns=record["columns"],
        observed=np.where(state["donor_gaps_"], np.nan, placed).T.copy(),
        rough_fill=state["rough_fill_"],
        value_pairs=np.full((placed.shape[1], 2), np.nan),
        n_passes=state["n_iter_"],
        n_matched=0,
        seed=0,
        panels=[panel],
    )


def _donors(model: Model, placed: np.ndarray) -> Record:
    sizes = []
    rows = []
    copies = []
    for leaves, all_copies, n_nodes in zip(
        model.soft.leaves(placed), model.bags.copies(), np.diff(model.arrays.node_start)
    ):
        bag = all_copies[: len(placed)]
        in_bag = np.flatnonzero(bag)
        rows.append(in_bag[np.argsort(leaves[in_bag], kind="stable")].astype(np.int32))
        sizes.append(np.bincount(leaves[in_bag], minlength=n_nodes))
        copies.append(bag[rows[-1]])
    return Record(
        donor_start=starts_of(np.concatenate(sizes)),
        donor_rows=np.concatenate(rows),
        donor_copies=np.concatenate(copies),
        most_donors=len(placed),
    )
