"""Single binary trees, from the same grower as the forests."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from fastrf_kernels.single_trees import pruning_path

from ..fitting.reading import read_data
from ..fitting.settings import n_candidates, subspace_size
from ..fitting.steps import fit_tree
from ..model.model import Model
from ..typing import ClassWeight, Features, FeatureWeights, Floats, Seed, Table, Trends, Values
from .base import Classifier, Regressor, adopt, model_of
from .glossary import documented
from .growth import GROWTH_CONSTRAINTS, Grown
from .parameters import check_parameters, keep_parameters, one_of, parameters_of
from .tree import SingleTree


class DecisionTree(SingleTree, Grown):
    """A CART tree."""

    _parameter_constraints = {**GROWTH_CONSTRAINTS, "splitter": [one_of("best", "random")]}
    __metadata_request__fit = __metadata_request__predict = {"check_input": UNUSED}

    @documented
    def fit(self, X: Table, y: Values, sample_weight: Values | None = None, check_input: bool = True) -> Self:
        """Grow the tree."""
        check_parameters(self)
        parameters = parameters_of(self)
        adopt(self, fit_tree(parameters, read_data(parameters, X, y, sample_weight)))
        self.__dict__.pop("_coded_labels", None)  # those of a forest that it came from
        return self

    def _as_asked(self, model: Model) -> Model:
        """A tree that was taken from a forest keeps the task that it got there."""
        return model

    @property
    def max_features_(self) -> int:
        """The number of candidates in each node."""
        parameters = parameters_of(self)
        return n_candidates(parameters, subspace_size(parameters, model_of(self).schema.n_features))

    @documented
    def cost_complexity_pruning_path(self, X: Table, y: Values, sample_weight: Values | None = None) -> Bunch:
        """The values of `ccp_alpha` at which the tree loses a subtree, and its impurity at each.

        Returns
        -------
        Bunch
            With the arrays `ccp_alphas` and `impurities`.
        """
        model = model_of(clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight))
        alphas, impurities, _ = pruning_path(model.arrays)
        return Bunch(ccp_alphas=alphas * model.impurity_unit, impurities=impurities * model.impurity_unit)


@documented
class DecisionTreeClassifier(Classifier, DecisionTree):
    """A CART tree for classes."""

    class_weight: ClassWeight | None

    __metadata_request__predict_proba = {"check_input": UNUSED}
    _parameter_constraints = {
        **DecisionTree._parameter_constraints,
        "class_weight": [dict, list, one_of("balanced"), None],
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Trends | None = None,
        categorical_features: str | Features | None = "from_dtype",
        combined_features: int = 1,
        subspace: float | None = None,
        top_features: int = 1,
        feature_weights: FeatureWeights | None = None,
        always_features: Features | None = None,
        redraw_constant: bool = True,
        standardize: bool = True,
    ) -> None:
        keep_parameters(locals())

    @documented
    def predict(self, X: Table, check_input: bool = True) -> np.ndarray:
        """The most probable class. Ties go to the first in `classes_`."""
        return super().predict(X)

    @documented
    def predict_proba(self, X: Table, check_input: bool = True) -> Floats | Any:
        """Rows by classes, in the order of `classes_`; a list of such arrays if y had several outputs."""
        return super().predict_proba(X)


@documented
class DecisionTreeRegressor(Regressor, DecisionTree):
    """A CART tree for numbers."""

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Trends | None = None,
        categorical_features: str | Features | None = "from_dtype",
        combined_features: int = 1,
        subspace: float | None = None,
        top_features: int = 1,
        feature_weights: FeatureWeights | None = None,
        always_features: Features | None = None,
        redraw_constant: bool = True,
        standardize: bool = True,
    ) -> None:
        keep_parameters(locals())

    @documented
    def predict(self, X: Table, check_input: bool = True) -> Floats:
        """A number for each row, or rows by outputs."""
        return super().predict(X)
