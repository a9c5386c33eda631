"""What ONNX and treelite can both hold: binary splits on one column."""

import numpy as np

from fastrf_kernels.forest import LINEAR, MULTIWAY, family_of

from ..model.model import Model
from ..model.task import Need


def has_plain_splits(model: Model) -> bool:
    return not np.isin(family_of(model.arrays.kind), (LINEAR, MULTIWAY)).any()


def exportable_model(model: Model, library: str) -> Model:
    """With the leaves that its task gives."""
    model = model.replace(arrays=model.predictor.forest)
    if model.task.spreads_missing or np.any(model.arrays.kind == MULTIWAY):
        raise ValueError(f"{library} cannot hold the multiway splits of ID3 and C4.5; fit a DecisionTreeClassifier")
    if not has_plain_splits(model):
        raise ValueError(f"{library} cannot hold splits on linear combinations; fit with combined_features=1")
    model.task.require(Need.MEAN, library)
    return model
