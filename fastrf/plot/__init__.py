"""Figures. Each takes a result and an optional matplotlib Axes, draws on it, and gives it back."""

from .dependence import partial_dependence
from .maps import embedding, outliers
from .out_of_bag import error_curve, importance, margins, tuning_curve
from .survival import survival_curves
from .trees import tree

__all__ = [
    "embedding",
    "error_curve",
    "importance",
    "margins",
    "outliers",
    "partial_dependence",
    "survival_curves",
    "tree",
    "tuning_curve",
]
