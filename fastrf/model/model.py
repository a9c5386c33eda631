"""Everything that a fit produces. It never changes, and it is checked whenever it comes from outside."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from fastrf_kernels import (
    CRITERIA,
    Bags,
    ForestArrays,
    OutOfBag,
    Predictor,
    Units,
    require,
    require_array,
    validate,
    validate_sampling,
)
from fastrf_kernels.forest import LeafRows, ancestry, n_trees, select_trees

from ..tables.schema import Schema
from ..tables.targets import Classes
from .task import Need, Task
from .training import Training

Derived = TypeVar("Derived")


@dataclass(frozen=True, eq=False)
class Model:
    task: Task
    arrays: ForestArrays
    schema: Schema
    classes: Classes
    units: Units
    criterion: str
    seeds: np.ndarray
    training: Training | None  # None if the trees do not share one set of rows
    leaf_rows: LeafRows | None = None  # if the task keeps them
    derived: dict[str, Any] = field(default_factory=dict)  # see `cached`

    @property
    def n_outputs(self) -> int:
        return len(self.classes) or self.arrays.n_values

    @property
    def n_classes(self) -> tuple[int, ...]:
        return tuple(map(len, self.classes))

    @property
    def impurity_power(self) -> int:
        return CRITERIA[self.criterion].impurity_power

    @property
    def impurity_unit(self) -> float:
        with np.errstate(over="ignore"):
            return float(np.float64(self.units.value) ** self.impurity_power)

    def cached(self, name: str, make: Callable[[], Derived]) -> Derived:
        """What follows from the trees is made once, whatever the task's fields, and is left out of pickles."""
        return self.derived[name] if name in self.derived else self.derived.setdefault(name, make())

    @property
    def soft(self) -> Predictor:
        """With the leaves as they were grown."""
        return self.cached("soft", lambda: Predictor(self.arrays, self.schema.n_levels))

    @functools.cached_property
    def predictor(self) -> Predictor:
        return self.task.predictor(self)

    @functools.cached_property
    def averages_leaves(self) -> bool:
        """Whether a prediction is just `predictor`'s."""
        return self.task.has(Need.MEAN) and not self.task.spreads_missing

    @property
    def ancestry(self) -> tuple[np.ndarray, np.ndarray]:
        return self.cached("ancestry", lambda: ancestry(self.arrays))

    @property
    def kept_rows(self) -> LeafRows:
        assert self.leaf_rows
        return self.leaf_rows

    @property
    def row_weight(self) -> np.ndarray | None:
        """Of the training rows."""
        assert self.training
        return self.training.weight

    @property
    def bags(self) -> Bags:
        assert self.training
        return Bags(self.training.sampling, self.seeds)

    def out_of_bag(self, threads: int) -> OutOfBag:
        return OutOfBag(self.predictor, self.bags, threads)

    def are_scored(self, out_of_bag_predictions: np.ndarray) -> np.ndarray:
        """Flags the training rows that have weight, and were out of some bag."""
        return ~np.isnan(out_of_bag_predictions[:, 0]) & (self.row_weight is None or self.row_weight > 0)

    def tree(self, index: int) -> "Model":
        arrays, seeds = select_trees(self.arrays, index, index + 1), self.seeds[index : index + 1]
        return self.replace(task=self.task.for_one_tree(), arrays=arrays, seeds=seeds, leaf_rows=None)

    def with_task(self, task: Task) -> "Model":
        """The same trees, asked to predict in another way."""
        return self if task is self.task or task == self.task else dataclasses.replace(self, task=task)

    def replace(self, **fields: Any) -> "Model":
        return dataclasses.replace(self, derived={}, **fields)

    def checked(self) -> "Model":
        validate(self.arrays)
        self.schema.checked(self.arrays.n_features)
        require(
            type(self.classes) is tuple and all(np.ndim(labels) == 1 and labels.size for labels in self.classes),
            "a class",
        )
        require(sum(self.n_classes) == self.arrays.n_values * self.task.has_classes, "the number of classes")
        require(self.criterion in CRITERIA, "the criterion")
        require(all(type(unit) is float and 0 < unit < np.inf for unit in self.units), "a unit")
        require_array(self.seeds, np.int64, (n_trees(self.arrays),), "the seeds")
        if self.training:
            validate_sampling(self.training.sampling, self.training.weight)
        if self.leaf_rows:
            require(self.task.keeps_rows and self.training and self.n_outputs == 1, "a target")
            require((self.leaf_rows.events is not None) == self.task.has_events, "the events")
            self.leaf_rows.check(self.bags.sampling.n_rows, self.arrays.node_start)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, tuple(getattr(self, each.name) for each in dataclasses.fields(self) if each.name != "derived")


def _unpickle(*fields: Any) -> Model:
    return Model(*fields).checked()
