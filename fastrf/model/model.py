"""Everything that a fit produces. It never changes, and it is checked whenever it comes from outside."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from fastrf_kernels.forest.arrays import ForestArrays, n_trees, select_trees
from fastrf_kernels.forest.editing import ancestry, votes, with_leaves
from fastrf_kernels.forest.leaf_rows import LeafRows
from fastrf_kernels.forest.validation import validate
from fastrf_kernels.growing.criteria import CRITERIA
from fastrf_kernels.growing.plan import Units
from fastrf_kernels.predicting.predictor import Predictor
from fastrf_kernels.predicting.training_rows import training_leaves
from fastrf_kernels.requirements import require, require_array
from fastrf_kernels.sampling.redrawing import Bags
from fastrf_kernels.sampling.validation import validate_sampling

from ..tables.schema import Schema
from ..tables.targets import Classes
from .training import Training

Derived = TypeVar("Derived")


@dataclass(frozen=True, eq=False)
class Model:
    arrays: ForestArrays
    schema: Schema
    classes: Classes
    units: Units
    criterion: str
    seeds: np.ndarray
    training: Training | None  # None if the trees do not share one set of rows
    targets: LeafRows | None = None

    @property
    def n_outputs(self) -> int:
        return len(self.classes) or self.arrays.n_values

    @property
    def n_classes(self) -> tuple[int, ...]:
        return tuple(map(len, self.classes))

    @property
    def is_survival(self) -> bool:
        return self.criterion == "log_rank"

    @property
    def impurity_power(self) -> int:
        return CRITERIA[self.criterion].impurity_power

    @property
    def impurity_unit(self) -> float:
        with np.errstate(over="ignore"):
            return float(np.float64(self.units.value) ** self.impurity_power)

    @functools.cached_property
    def soft(self) -> Predictor:
        return Predictor(self.arrays, self.schema.n_levels)

    @functools.cached_property
    def hard(self) -> Predictor:
        """With one vote in each leaf. Its nodes are numbered like the soft one's."""
        return Predictor(with_leaves(self.arrays, votes(self.arrays, self.n_classes)), self.schema.n_levels)

    @functools.cached_property
    def ancestry(self) -> tuple[np.ndarray, np.ndarray]:
        return ancestry(self.arrays)

    @property
    def bags(self) -> Bags:
        assert self.training
        return Bags(self.training.sampling, self.seeds)

    def cached(self, name: str, make: Callable[[], Derived]) -> Derived:
        """What follows from the model is made once, and is left out of its pickles."""
        if name not in vars(self):
            vars(self)[name] = make()
        return vars(self)[name]

    def predictor(self, voting: str | None) -> Predictor:
        return self.hard if voting == "hard" else self.soft

    def training_leaves(self, X: Any, threads: int) -> np.ndarray:
        """Trees by the encoded training rows: the leaf that each was grown into, or if out of bag is predicted by."""
        return training_leaves(self.soft, X, self.bags, threads)

    def labels_of(self, codes: np.ndarray) -> np.ndarray:
        """Rows by outputs."""
        return np.column_stack([labels[column] for labels, column in zip(self.classes, codes.T)])

    def by_output(self, shares: np.ndarray) -> list[np.ndarray]:
        """Class shares, parted along their last axis."""
        return np.split(shares, np.cumsum(self.n_classes)[:-1], axis=-1)

    def tree(self, index: int) -> "Model":
        arrays = select_trees(self.arrays, index, index + 1)
        return self.replace(arrays=arrays, seeds=self.seeds[index : index + 1], targets=None)

    def replace(self, **fields: Any) -> "Model":
        return dataclasses.replace(self, **fields)

    def checked(self) -> "Model":
        validate(self.arrays)
        self.schema.checked(self.arrays.n_features)
        require(
            type(self.classes) is tuple and all(np.ndim(labels) == 1 and labels.size for labels in self.classes),
            "a class",
        )
        require(sum(self.n_classes) in (0, self.arrays.n_values), "the number of classes")
        require(self.criterion in CRITERIA, "the criterion")
        require(all(type(unit) is float and 0 < unit < np.inf for unit in self.units), "a unit")
        require_array(self.seeds, np.int64, (n_trees(self.arrays),), "the seeds")
        if self.training:
            validate_sampling(self.training.sampling, self.training.weight)
        if self.targets:
            require(self.training and self.n_outputs == 1, "a target")
            require((self.targets.events is not None) == self.is_survival, "the events")
            self.targets.check(self.training.sampling.n_rows if self.training else 0, self.arrays.node_start)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, tuple(getattr(self, field.name) for field in dataclasses.fields(self))


def _unpickle(*fields: Any) -> Model:
    return Model(*fields).checked()
