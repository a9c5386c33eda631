"""What ONNX and treelite can both hold: binary splits on one column."""

import numpy as np

from fastrf_kernels.forest.arrays import LINEAR, MULTIWAY
from fastrf_kernels.forest.editing import family_of

from ..estimators.base import TreeModel, model_of, predictor_of
from ..model.model import Model
from ..model.quantiles import require_mean


def has_plain_splits(model: Model) -> bool:
    return not np.isin(family_of(model.arrays.kind), (LINEAR, MULTIWAY)).any()


def exportable_model(estimator: TreeModel, library: str) -> Model:
    """With the leaves that the estimator's voting gives."""
    model = model_of(estimator).replace(arrays=predictor_of(estimator).forest)
    if estimator.spreads_missing or np.any(model.arrays.kind == MULTIWAY):
        raise ValueError(f"{library} cannot hold the multiway splits of ID3 and C4.5; fit a DecisionTreeClassifier")
    if not has_plain_splits(model):
        raise ValueError(f"{library} cannot hold splits on linear combinations; fit with combined_features=1")
    require_mean(estimator, library)
    return model
