"""The parameters that trees and forests share, and what they ask of the grower."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Hidden, Interval, RealNotInt, StrOptions

from fastrf_kernels.data.fingerprint import fingerprint
from fastrf_kernels.forest.arrays import ForestArrays
from fastrf_kernels.growing.plan import CLASS_CRITERIA, TARGET_CRITERIA, Response, Settings, units_of
from fastrf_kernels.growing.rounds import grow_forest
from fastrf_kernels.parallel.tasks import Progress
from fastrf_kernels.sampling.bags import Sampling, tree_seeds

from ..model import Data, Model, Training, checksum
from ..parameters import plain_parameters
from ..tables.diagnosis import warn
from .base import TreeModel


def at_least(least: float, kind: type = Integral) -> Interval:
    return Interval(kind, least, None, closed="left")


FRACTION = Interval(RealNotInt, 0.0, 1.0, closed="right")
CLASSIFIER_CONSTRAINTS = {
    "criterion": [StrOptions({*CLASS_CRITERIA, "log_loss"})],
    "class_weight": [dict, list, StrOptions({"balanced"}), None],
}
REGRESSOR_CONSTRAINTS = {"criterion": [StrOptions(set(TARGET_CRITERIA)), Hidden(StrOptions({"friedman_mse"}))]}
TABLE_CONSTRAINTS = {"categorical_features": [StrOptions({"from_dtype"}), "array-like", None]}


def whole_seed(random_state: Any) -> int:
    return int(
        random_state if isinstance(random_state, Integral) else check_random_state(random_state).randint(2**31 - 1)
    )


class Plan(NamedTuple):
    """What to grow on some inputs: the other arguments of `grow_forest`."""

    response: Response  # with the weights that scale the rows of a bag; those that act on the draw are in `sampling`
    settings: Settings
    sampling: Sampling
    seeds: np.ndarray

    def training(self, data: Data) -> Training:
        x_print = fingerprint(data.inputs.matrix, data.inputs.threads)
        weight, scales_rows = data.response.weight, self.response.weight is not None
        return Training(
            self.sampling, weight, scales_rows, x_print, checksum(data.response.y), self.settings.balance_bags
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Grown(TreeModel):
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    random_state: Any = None
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    categorical_features: Any = "from_dtype"
    combined_features: int = 1
    subspace: float | None = None
    top_features: int = 1

    _parameter_constraints = {
        **TABLE_CONSTRAINTS,
        "max_depth": [at_least(1), None],
        "min_samples_split": [at_least(2), FRACTION],
        "min_samples_leaf": [at_least(1), Interval(RealNotInt, 0.0, 1.0, closed="neither")],
        "min_weight_fraction_leaf": [Interval(Real, 0.0, 0.5, closed="both")],
        "max_features": [at_least(1), FRACTION, StrOptions({"sqrt", "log2"}), None],
        "max_leaf_nodes": [at_least(2), None],
        "min_impurity_decrease": [at_least(0.0, Real)],
        "random_state": ["random_state"],
        "ccp_alpha": [at_least(0.0, Real)],
        "monotonic_cst": ["array-like", dict, None],
        "combined_features": [at_least(1)],
        "subspace": [at_least(1), FRACTION, None],
        "top_features": [at_least(1)],
    }

    @property
    def _random_cuts(self) -> bool:
        return False

    @property
    def _takes_sparse(self) -> bool:
        return self.combined_features == self.top_features == 1 and self.criterion != "gain_ratio"

    def _seeds(self, first: int, stop: int, in_rounds: bool = False) -> np.ndarray:
        return tree_seeds(whole_seed(self.random_state), first, stop, in_rounds)

    def _settings(self, data: Data, n_rows: int | None = None) -> Settings:
        """`n_rows` is what fractions refer to, if the data is only a part."""
        given = plain_parameters(self)
        n_rows, n_features = n_rows or len(data.response.y), data.schema.n_features
        subspace = self._subspace_size(n_features)
        for name, count, most in (
            ("subspace", subspace, n_features),
            ("combined_features", given.combined_features, subspace),
        ):
            if count > most:
                raise ValueError(
                    f"{name}={count} is more than the {most} feature(s) that there are (n_features={most})"
                )
        if given.criterion == "friedman_mse":
            warn('criterion="friedman_mse" is deprecated; "squared_error" is the same', FutureWarning)
        return Settings(
            criterion={"log_loss": "entropy", "friedman_mse": "squared_error"}.get(given.criterion, given.criterion),
            max_features=self._candidates(subspace),
            max_depth=given.max_depth,
            min_split_rows=_count(given.min_samples_split, n_rows, math.ceil),
            min_leaf_rows=_count(given.min_samples_leaf, n_rows, math.ceil),
            min_leaf_fraction=given.min_weight_fraction_leaf,
            min_decrease=given.min_impurity_decrease,
            max_leaves=given.max_leaf_nodes,
            ccp_alpha=given.ccp_alpha,
            monotonic=self._trends(data),
            random_cuts=self._random_cuts,
            balance_bags=getattr(self, "class_weight", None) == "balanced_subsample",
            combined=given.combined_features,
            subspace=subspace if subspace < n_features else None,
            top_features=given.top_features,
            score_levels=self._scores_levels,
            plain_midpoints=np.array(
                [index for index, column in data.schema.special.items() if not column.levels], int
            ),
        )

    def _subspace_size(self, n_features: int) -> int:
        return _count(plain_parameters(self).subspace or n_features, n_features, math.floor)

    def _candidates(self, n_features: int) -> int:
        given = plain_parameters(self)
        if isinstance(given.max_features, str):
            return max(1, int(math.sqrt(n_features) if given.max_features == "sqrt" else math.log2(n_features)))
        count = _count(given.max_features or n_features, n_features, math.floor)
        return count if given.combined_features > 1 else min(count, n_features)

    def _trends(self, data: Data) -> np.ndarray | None:
        given, schema = self.monotonic_cst, data.schema
        if given is None:
            return None
        trends = np.zeros(schema.n_features) if isinstance(given, dict) else np.asarray(given)
        if isinstance(given, dict):
            trends[schema.indices(given, "monotonic_cst")] = list(given.values())
        if trends.shape != (schema.n_features,) or not np.isin(trends, (-1, 0, 1)).all():
            raise ValueError(f"monotonic_cst must hold -1, 0 or 1 for each of the {schema.n_features} features")
        return trends.astype(np.int32) if trends.any() else None

    def _grow(self, data: Data, plan: Plan, progress: Progress = None) -> Model:
        return self._as_model(data, plan, grow_forest(data.inputs, *plan, progress=progress))

    @staticmethod
    def _as_model(data: Data, plan: Plan, arrays: ForestArrays) -> Model:
        training = plan.training(data)
        return Model(
            arrays, data.schema, data.classes, units_of(plan.response), plan.settings.criterion, plan.seeds, training
        )


def _count(given: float, total: int, rounding: Any) -> int:
    return int(given) if isinstance(given, Integral) else max(1, rounding(given * total))
