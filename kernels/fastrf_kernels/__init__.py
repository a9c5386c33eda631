"""The engine of fastrf, for plain arrays. It needs NumPy and Numba alone."""

from .bags import Sampling, tree_seeds
from .growing.forest import grow_forest
from .growing.plan import Inputs, Response, Settings
from .model import ForestArrays
from .predicting.predictor import Predictor
from .validation import validate

__all__ = [
    "ForestArrays",
    "Inputs",
    "Predictor",
    "Response",
    "Sampling",
    "Settings",
    "grow_forest",
    "tree_seeds",
    "validate",
]
