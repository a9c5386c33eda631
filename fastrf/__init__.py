"""Breiman's random forests, whole: exact trees at histogram speed, and everything that a forest can tell."""

import importlib
from typing import TYPE_CHECKING, Any

from .estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from .estimators.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from .estimators.random_forests import RandomForestClassifier, RandomForestRegressor
from .tables.diagnosis import DataWarning

if TYPE_CHECKING:
    from . import dask as dask
    from . import datasets as datasets
    from . import embed as embed
    from . import information as information
    from . import plot as plot
    from .analysis.dependence import partial_dependence as partial_dependence
    from .analysis.importance import oob_importance as oob_importance
    from .analysis.report import oob_report as oob_report
    from .analysis.selection import OOBFeatureSelector as OOBFeatureSelector
    from .analysis.shapley import shap_explanation as shap_explanation
    from .analysis.shapley import shap_values as shap_values
    from .analysis.standard_errors import standard_error as standard_error
    from .analysis.tuning import tune_max_features as tune_max_features
    from .estimators.merging import merge as merge
    from .estimators.multiway import C45Classifier as C45Classifier
    from .estimators.multiway import ID3Classifier as ID3Classifier
    from .estimators.quantile import RandomForestQuantileRegressor as RandomForestQuantileRegressor
    from .estimators.survival import RandomSurvivalForest as RandomSurvivalForest
    from .imputing.chained import ForestImputer as ForestImputer
    from .imputing.proximity import ProximityImputer as ProximityImputer
    from .loading import load as load
    from .proximity.proximity import Proximity as Proximity
    from .proximity.unsupervised import UnsupervisedForest as UnsupervisedForest

__version__ = "0.2.0"

# Imported on first use, so that a script that only fits and predicts starts quickly.
_HOMES = {
    "partial_dependence": "analysis.dependence",
    "oob_importance": "analysis.importance",
    "oob_report": "analysis.report",
    "OOBFeatureSelector": "analysis.selection",
    "shap_values": "analysis.shapley",
    "shap_explanation": "analysis.shapley",
    "standard_error": "analysis.standard_errors",
    "tune_max_features": "analysis.tuning",
    "C45Classifier": "estimators.multiway",
    "ID3Classifier": "estimators.multiway",
    "RandomForestQuantileRegressor": "estimators.quantile",
    "RandomSurvivalForest": "estimators.survival",
    "load": "loading",
    "merge": "estimators.merging",
    "ForestImputer": "imputing.chained",
    "ProximityImputer": "imputing.proximity",
    "Proximity": "proximity.proximity",
    "UnsupervisedForest": "proximity.unsupervised",
}
_MODULES = ("dask", "datasets", "embed", "information", "plot")

__all__ = [
    "DataWarning",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
__all__ += list(_HOMES)


def _imported(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # or a checker would accept any name
    __getattr__ = _imported


def __dir__() -> list[str]:
    return sorted([*__all__, *_MODULES])
