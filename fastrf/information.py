"""Entropy, gain and Gini impurity of labels, in bits. Values may be of any kind, and missing is a value of its own."""

from typing import Any

import numpy as np

from .estimators.glossary import documented
from .tables.reading import factorize
from .tables.targets import check_weights
from .typing import Values

__all__ = ["conditional_entropy", "entropy", "gain", "gain_ratio", "gini", "split_information"]


@documented
def entropy(y: Values, sample_weight: Values | None = None) -> float:
    """The entropy of y, in bits."""
    return _mean_impurity(_surprise, y, None, sample_weight)


@documented
def conditional_entropy(y: Values, x: Values, sample_weight: Values | None = None) -> float:
    """The entropy of y that is left once x is known."""
    return _mean_impurity(_surprise, y, x, sample_weight)


@documented
def gain(y: Values, x: Values, sample_weight: Values | None = None) -> float:
    """The information that x gives about y."""
    return max(0.0, entropy(y, sample_weight) - conditional_entropy(y, x, sample_weight))


@documented
def split_information(x: Values, sample_weight: Values | None = None) -> float:
    """The entropy of the branches of x."""
    return entropy(x, sample_weight)


@documented
def gain_ratio(y: Values, x: Values, sample_weight: Values | None = None) -> float:
    """Gain over split information; 0 for a constant x."""
    return gain(y, x, sample_weight) / (split_information(x, sample_weight) or np.inf)


@documented
def gini(y: Values, x: Values | None = None, sample_weight: Values | None = None) -> float:
    """Gini impurity; given x, its weighted mean over the branches of x."""
    return _mean_impurity(lambda shares: 1 - shares, y, x, sample_weight)


def _surprise(shares: np.ndarray) -> np.ndarray:
    return np.log2(1 / shares)


def _codes(values: Any, name: str) -> np.ndarray:
    values = np.asarray(values, object)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"{name} must be one value for each row, not an array of shape {values.shape}")
    return factorize(values.tolist(), name)[0] + 1


def _mean_impurity(loss: Any, y: Any, x: Any, sample_weight: Any) -> float:
    """The mean over rows of a loss on the share that the row's label has in its branch."""
    labels = _codes(y, "y")
    branches = np.zeros_like(labels) if x is None else _codes(x, "x")
    if len(branches) != len(labels):
        raise ValueError(f"y has {len(labels)} rows, but x has {len(branches)}")
    pairs, pair_of = np.unique(branches * (labels.max() + 1) + labels, return_inverse=True)
    weights = np.bincount(pair_of, check_weights(sample_weight, len(labels)))
    branch_of = pairs // (labels.max() + 1)
    if not weights.any():
        raise ValueError("every row's weight is zero")
    weights, branch_of = weights[weights > 0], branch_of[weights > 0]
    return float(np.average(loss(weights / np.bincount(branch_of, weights)[branch_of]), weights=weights))
