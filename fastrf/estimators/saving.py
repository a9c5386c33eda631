"""The record of a whole estimator in a model file: its class, its parameters, and what its fit left."""

from typing import Any

from ..files.container import Record
from ..files.records import fields_of
from ..tables.diagnosis import warn
from .parameters import check_parameters

ADDED_ESTIMATORS: dict[str, type] = {}  # by name: those from outside fastrf that a file may hold

# For each field of the format, the attribute that holds it. An estimator has any of the results.
RESULTS = {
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
    results = fields_of(estimator, {field: name for field, name in RESULTS.items() if hasattr(estimator, name)})
    return Record(**_unfitted_record(estimator), **estimator._fitted_record(), results=results)


def _unfitted_record(estimator: Any) -> Record:
    kind, parameters = type(estimator), Record(estimator.get_params(deep=False))
    if not (kind.__module__.startswith("fastrf.") or ADDED_ESTIMATORS.get(kind.__name__) is kind):
        raise TypeError(f"a model file holds only fastrf's own estimators, not {kind.__name__}; pickle can hold others")
    check_parameters(estimator)  # as `load` will
    if callable(parameters.get("oob_score")):
        warn("a model file holds no code: oob_score_ is kept, and oob_score is saved as True", UserWarning)
        parameters["oob_score"] = True
    if "estimator" in parameters:
        inner = parameters["estimator"]
        parameters["estimator"] = estimator_record(inner) if inner.__sklearn_is_fitted__() else _unfitted_record(inner)
    return Record(estimator=kind.__name__, parameters=parameters)
