"""The types in public signatures."""

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Shaped(Protocol):
    """A frame, a series or a sparse matrix, of any library."""

    @property
    def shape(self) -> Any: ...


Table: TypeAlias = Shaped | ArrayLike  # rows by columns
Values: TypeAlias = Shaped | ArrayLike  # one for each row, or rows by outputs
Feature: TypeAlias = Hashable  # a column's name or position
Features: TypeAlias = Sequence[Feature] | NDArray[Any]  # or a mask
Trends: TypeAlias = ArrayLike | Mapping[Any, int]
ClassWeight: TypeAlias = str | Mapping[Any, float] | Sequence[Mapping[Any, float]]
Seed: TypeAlias = int | np.random.RandomState | None
FilePath: TypeAlias = str | os.PathLike[str]
Floats: TypeAlias = NDArray[np.float64]
