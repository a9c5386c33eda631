"""The record of a whole estimator: its class, its parameters, and what its fit left."""

from typing import Any

import numpy as np

import fastrf
from fastrf_kernels.requirements import require, require_array

from ..analysis.selection import OOBFeatureSelector
from ..estimators.base import Estimator, TreeModel, adopt, describe_columns, model_of
from ..estimators.forest import Forest
from ..estimators.parameters import check_parameters
from ..fitting.reading import is_survival
from ..imputing.base import Imputer, adopt_imputer_model, imputer_model_of
from ..proximity.unsupervised import UnsupervisedForest
from ..tables.diagnosis import warn
from .container import Record
from .records import (
    columns_record,
    fields_of,
    filler_from,
    filler_record,
    model_from,
    model_records,
    schema_from,
)

# For each field of the format, the attribute that holds it. An estimator has any of the results.
_RESULTS = {
    "oob_score": "oob_score_",
    "oob_prediction": "oob_prediction_",
    "oob_decision_function": "oob_decision_function_",
    "oob_errors": "oob_errors_",
    "importances": "importances_",
    "std_errors": "std_errors_",
    "p_values": "p_values_",
    "undecided": "undecided_",
    "n_iter": "n_iter_",
    "output_config": "_sklearn_output_config",
}


def estimator_record(estimator: Any) -> Record:
    record = _unfitted_record(estimator)
    if isinstance(estimator, TreeModel):
        record.update(model_records(model_of(estimator)))
    if isinstance(estimator, Imputer):
        record["filler"] = filler_record(imputer_model_of(estimator))
    if isinstance(estimator, UnsupervisedForest):
        record["forest"] = estimator_record(estimator.forest_)
    if isinstance(estimator, OOBFeatureSelector):
        record.update(columns=columns_record(estimator.schema_), support=estimator.support_)
        record["forest"] = estimator_record(estimator.estimator_)
    record["results"] = fields_of(
        estimator, {field: name for field, name in _RESULTS.items() if hasattr(estimator, name)}
    )
    return record


def _unfitted_record(estimator: Any) -> Record:
    name = type(estimator).__name__
    parameters = Record(estimator.get_params(deep=False))
    if getattr(fastrf, name, None) is not type(estimator):
        raise TypeError(f"a model file holds only fastrf's own estimators, not {name}; pickle can hold others")
    check_parameters(estimator)  # as `load` will
    if callable(parameters.get("oob_score")):
        warn("a model file holds no code: oob_score_ is kept, and oob_score is saved as True", UserWarning)
        parameters["oob_score"] = True
    if "estimator" in parameters:
        inner = parameters["estimator"]
        parameters["estimator"] = estimator_record(inner) if inner.__sklearn_is_fitted__() else _unfitted_record(inner)
    return Record(estimator=name, parameters=parameters)


def estimator_from(record: Record) -> Any:
    estimator = _unfitted_from(record)
    if isinstance(estimator, TreeModel):
        model = model_from(record["model"], record.get("targets"))
        require(bool(model.classes) == hasattr(estimator, "predict_proba"), "the number of classes")
        require(bool(model.targets) == getattr(estimator, "keeps_targets", False), "the targets")
        require(model.is_survival or not is_survival(estimator), "the criterion")
        adopt(estimator, model)
    if isinstance(estimator, Imputer):
        adopt_imputer_model(estimator, filler_from(record["filler"]))
    if isinstance(estimator, UnsupervisedForest):
        forest = _forest_from(record["forest"], fastrf.RandomForestClassifier)
        require(forest.n_classes_ == 2, "the number of classes")
        describe_columns(estimator, model_of(forest).schema)
        estimator.forest_ = forest
    if isinstance(estimator, OOBFeatureSelector):
        _restore_selection(estimator, record)
    vars(estimator).update({_RESULTS[field]: value for field, value in record["results"].items()})
    return estimator


def _unfitted_from(record: Record) -> Any:
    kind = getattr(fastrf, record["estimator"]) if record["estimator"] in fastrf.__all__ else None
    parameters = dict(record["parameters"])
    if not (isinstance(kind, type) and issubclass(kind, Estimator)):
        raise ValueError(f"{record['estimator']!r} is no estimator")
    if inner := parameters.get("estimator"):
        parameters["estimator"] = estimator_from(inner) if "model" in inner else _unfitted_from(inner)
    estimator: Any = kind(**parameters)
    check_parameters(estimator)
    return estimator


def _forest_from(record: Record, kind: type) -> Any:
    forest = estimator_from(record)
    require(isinstance(forest, kind), "the kind of a forest")
    return forest


def _restore_selection(selector: OOBFeatureSelector, record: Record) -> None:
    support = record["support"]
    forest = _forest_from(record["forest"], Forest)
    require_array(support, np.bool_, (len(support),), "the selection")
    schema = schema_from(record["columns"]).checked(len(support))
    require(max(1, support.sum()) == forest.n_features_in_, "the selection")
    describe_columns(selector, schema)
    selector.schema_ = schema
    selector.support_ = support
    selector.undecided_ = np.zeros_like(support)  # for a file whose results do not say
    selector.estimator_ = forest
