"""The engine of fastrf, for plain arrays. It needs NumPy and Numba alone."""

from .forest.arrays import ForestArrays
from .forest.validation import validate
from .growing.plan import Inputs, Response, Settings
from .growing.rounds import grow_forest
from .predicting.predictor import Predictor
from .sampling.bags import Sampling, tree_seeds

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
