"""The public names. Each is imported on first use."""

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
from .estimators.cart import DecisionTreeClassifier as DecisionTreeClassifier
from .estimators.cart import DecisionTreeRegressor as DecisionTreeRegressor
from .estimators.extra_trees import ExtraTreesClassifier as ExtraTreesClassifier
from .estimators.extra_trees import ExtraTreesRegressor as ExtraTreesRegressor
from .estimators.merging import merge as merge
from .estimators.multiway import C45Classifier as C45Classifier
from .estimators.multiway import ID3Classifier as ID3Classifier
from .estimators.quantile import RandomForestQuantileRegressor as RandomForestQuantileRegressor
from .estimators.random_forests import RandomForestClassifier as RandomForestClassifier
from .estimators.random_forests import RandomForestRegressor as RandomForestRegressor
from .estimators.survival import RandomSurvivalForest as RandomSurvivalForest
from .imputing.chained import ForestImputer as ForestImputer
from .imputing.proximity import ProximityImputer as ProximityImputer
from .loading import load as load
from .proximity.proximity import Proximity as Proximity
from .proximity.unsupervised import UnsupervisedForest as UnsupervisedForest
from .tables.diagnosis import DataWarning as DataWarning

__version__: str
