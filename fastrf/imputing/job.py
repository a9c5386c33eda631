"""An imputer's fit in progress, and the trees that it grows for a column."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from fastrf_kernels import Inputs, Progress, Response, grow_forest, new_bag_record, plain_number
from fastrf_kernels.forest import with_all_columns
from fastrf_kernels.proximity import Donors

from ..estimators.parameters import parameters_of
from ..estimators.random_forests import RandomForestClassifier, RandomForestRegressor
from ..fitting.data import Data
from ..fitting.steps import Plan, plan_forest
from ..fitting.threads import thread_count
from ..proximity.unsupervised import ForestOptions, new_forest
from .model import ColumnForest, ImputerModel
from .screening import Screen

_BAG_ROWS_MAX, _BAG_CELLS_MAX = 50_000, 2_500_000  # unless max_samples is given; an imputer keeps many forests
_BAG_ROWS_MIN = 2_000
_DONORS_MAX = 128  # of one leaf
_CLASSES_MAX = 64


@dataclass(frozen=True, eq=False)
class Job:
    options: ForestOptions  # an unfitted copy of the imputer
    model: ImputerModel  # with no forests yet
    table: np.ndarray  # with the fills so far
    gaps: np.ndarray
    screen: Screen
    rng: np.random.Generator
    progress: Progress = None

    @functools.cached_property
    def given(self) -> Any:
        """The imputer's parameters, with Python's numbers."""
        return Bunch(**{name: plain_number(value) for name, value in self.options.get_params().items()})

    @property
    def threads(self) -> int:
        return thread_count(self.options.n_jobs)

    def columns(self, with_gaps: bool) -> list[int]:
        """Those that have values, from the fewest gaps to the most."""
        n_gaps = self.gaps.sum(axis=0)
        order = np.argsort(n_gaps, kind="stable")
        return order[~np.isnan(self.model.rough[order]) & ((n_gaps[order] > 0) == with_gaps)].tolist()

    def relative_squares(self, first: np.ndarray, second: np.ndarray, column: int) -> np.ndarray:
        """Squared differences over the column's variance; for levels, 1 where they differ."""
        if self.model.schema.n_levels[column]:
            return (first != second).astype(np.float64)
        values = self.model.observed[column][np.isfinite(self.model.observed[column])]
        unit = np.abs(values).max() or 1  # so that squares cannot overflow
        return (first / unit - second / unit) ** 2 / (np.var(values / unit) or np.inf)

    def inputs(self, columns: Any = slice(None)) -> Inputs:
        """The table as it stands."""
        return Inputs(self.table[:, columns].copy(), self.model.schema.n_levels[columns], self.threads)

    def grow(self, column: int, presorted: Inputs | None = None, **for_numbers: Any) -> tuple[ColumnForest, Plan]:
        """Trees that predict the column from others, on the rows that have it.

        A gap is thus neither an input nor a target of the trees that fill it.
        """
        used, schema, response = self.screen.columns_for(column), self.model.schema, self._response(column)
        if presorted is None:
            inputs = self.inputs(used)
        else:
            presorted.ranks  # noqa: B018 (so that a selection shares them)
            inputs = presorted if len(used) == schema.n_features else presorted.select(used)
        parameters = parameters_of(self._forest(column, response, for_numbers))
        plan = plan_forest(parameters, Data(inputs, response, schema.select(used), (), parameters.task))
        settings = plan.settings._replace(features=np.flatnonzero(used != column))
        record = new_bag_record(len(plan.seeds), plan.sampling.most_distinct_rows)
        trees = grow_forest(inputs, plan.response, settings, plan.sampling, plan.seeds, self.progress, record)
        trees = with_all_columns(trees, used, schema.n_features)
        donors = Donors.recorded(trees, record, _DONORS_MAX)
        return ColumnForest(np.array([column]), trees, donors, schema.n_levels), plan

    def _forest(self, column: int, response: Response, for_numbers: dict[str, Any]) -> Any:
        schema = self.model.schema
        parameters = {} if response.n_classes else dict(for_numbers)
        if schema.n_levels[column] > _CLASSES_MAX:
            parameters = {"max_features": None}  # each split on a useless column would part a rare level's few rows
        if self.options.max_samples is None:
            most = np.clip(_BAG_CELLS_MAX // schema.n_features, _BAG_ROWS_MIN, _BAG_ROWS_MAX)
            parameters["max_samples"] = int(min(np.isfinite(self.model.observed[column]).sum(), most))
        kind = RandomForestClassifier if response.n_classes else RandomForestRegressor
        return new_forest(self.options, kind, random_state=int(self.rng.integers(2**31)), **parameters)

    def _response(self, column: int) -> Response:
        n_levels, is_known = int(self.model.schema.n_levels[column]), np.isfinite(self.model.observed[column])
        values, weight = np.where(is_known, self.model.observed[column], 0)[:, None], is_known.astype(np.float64)
        if n_levels > _CLASSES_MAX:  # each class has its cost, while any number for each level parts them as well
            return Response(self.rng.normal(size=n_levels)[values.astype(np.int64)], (), weight)
        return Response(values.astype(np.int32), (n_levels,), weight) if n_levels else Response(values, (), weight)
