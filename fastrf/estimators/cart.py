"""Single binary trees, from the same grower as the forests."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metadata_routing import UNUSED

from ..trees.pruning import pruning_path
from .base import Classifier, Regressor
from .growth import CLASSIFIER_CONSTRAINTS, REGRESSOR_CONSTRAINTS, Grown, Plan
from .sampling import plan_sampling
from .tree import SingleTree


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTree(SingleTree, Grown):
    """`check_input` is taken for scikit-learn's ensembles, which pass it. Input is always checked."""

    splitter: str = "best"

    _parameter_constraints = {**Grown._parameter_constraints, "splitter": [StrOptions({"best", "random"})]}
    __metadata_request__fit = __metadata_request__predict = {"check_input": UNUSED}
    __metadata_request__predict_proba = {"check_input": UNUSED}

    @property
    def _random_cuts(self) -> bool:
        return self.splitter == "random"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        self._validate_params()
        data = self._read(X, y, sample_weight)
        return self._adopt(
            self._grow(data, Plan(data.response, self._settings(data), plan_sampling(data.response), self._seeds(0, 1)))
        )

    @property
    def max_features_(self) -> int:
        return self._candidates(self._subspace_size(self._fitted.schema.n_features))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The values of `ccp_alpha` at which the tree loses a subtree, and its impurity at each."""
        model = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)._fitted
        alphas, impurities, _ = pruning_path(model.arrays)
        return Bunch(ccp_alphas=alphas * model.impurity_unit, impurities=impurities * model.impurity_unit)


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeClassifier(Classifier, DecisionTree):
    """A CART tree for classes. See `RandomForestClassifier` for the parameters that scikit-learn's lacks."""

    class_weight: Any = None
    _parameter_constraints = {**DecisionTree._parameter_constraints, **CLASSIFIER_CONSTRAINTS}

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        return super().predict(X)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        return super().predict_proba(X)


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeRegressor(Regressor, DecisionTree):
    """A CART tree for numbers. See `RandomForestClassifier` for the parameters that scikit-learn's lacks."""

    criterion: str = "squared_error"
    _parameter_constraints = {**DecisionTree._parameter_constraints, **REGRESSOR_CONSTRAINTS}

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        return super().predict(X)
