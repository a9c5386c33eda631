"""Open a model file, which may hold any of fastrf's estimators."""

from pathlib import Path
from typing import Any

import fastrf

from .estimators.base import Estimator
from .estimators.parameters import check_parameters
from .estimators.saving import ADDED_ESTIMATORS, RESULTS
from .files import format1, format2
from .files.container import Record, UnreadableError, read_document
from .model import survival  # noqa: F401 (the file of a single tree may name its task)
from .typing import FilePath


def load(path: FilePath) -> Any:
    """Open a file written by `save`. A damaged one raises ValueError.

    Parameters
    ----------
    path : str or path
        A file of this release, or of any earlier one.

    Returns
    -------
    estimator
        Fitted, and of the class that was saved.
    """
    try:
        version, document = read_document(Path(path))
        for older in (format1, format2)[version - 1 :]:
            document = older.migrated(document)
        return _estimator_from(document)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        problem = error if isinstance(error, UnreadableError) else f"is damaged: {error}"
        raise ValueError(f"{path} {problem}") from error


def _estimator_from(record: Record) -> Any:
    estimator = _unfitted_from(record)
    estimator._restore(record, _estimator_from(record["forest"]) if "forest" in record else None)
    vars(estimator).update({RESULTS[field]: value for field, value in record["results"].items()})
    return estimator


def _unfitted_from(record: Record) -> Any:
    name, parameters = record["estimator"], dict(record["parameters"])
    kind = ADDED_ESTIMATORS.get(name) or (getattr(fastrf, name, None) if name[:1].isupper() else None)
    if not (isinstance(kind, type) and issubclass(kind, Estimator)):
        raise ValueError(f"{name!r} is no estimator")
    if inner := parameters.get("estimator"):
        parameters["estimator"] = _estimator_from(inner) if "model" in inner else _unfitted_from(inner)
    estimator = kind(**parameters)
    check_parameters(estimator)
    return estimator
