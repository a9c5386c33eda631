"""The types in public signatures."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Shaped(Protocol):
    """A frame, a series or a sparse matrix, of any library."""

    @property
    def shape(self) -> Any: ...


Table: TypeAlias = Shaped | ArrayLike | Mapping[Any, Any] | Sequence[Mapping[Any, Any]]  # rows by columns
Values: TypeAlias = Shaped | ArrayLike  # one for each row, or rows by outputs
Feature: TypeAlias = Hashable  # a column's name or position
Features: TypeAlias = Sequence[Feature] | NDArray[Any]  # or a mask
Trends: TypeAlias = ArrayLike | Mapping[Any, int]
FeatureWeights: TypeAlias = ArrayLike | Mapping[Any, float]
Scorer: TypeAlias = str | Callable[..., float]  # scikit-learn's, by name or as an object; or a bare metric
ClassWeight: TypeAlias = str | Mapping[Any, float] | Sequence[Mapping[Any, float]]
Seed: TypeAlias = int | np.random.RandomState | None
FilePath: TypeAlias = str | os.PathLike[str]
Floats: TypeAlias = NDArray[np.float64]
