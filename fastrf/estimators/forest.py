"""What all forests share: their fit, their trees and their bags."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from ..fitting.data import Data
from ..fitting.out_of_bag import NoBagsError, out_of_bag_score, require_rows_out_of_bag, warn_of_heavy_rows
from ..fitting.reading import read_data
from ..fitting.steps import fit_forest
from ..model.joining import join_models
from ..model.model import Model
from ..model.scorers import squeezed
from ..model.training import Training
from ..tables.diagnosis import warn_if_column
from ..typing import Scorer, Table, Values
from .base import adopt, model_of, state_of, threads_of
from .cart import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from .glossary import documented
from .growth import GROWTH_CONSTRAINTS, Grown
from .parameters import MULTIPLE, at_least, check_parameters, one_of, parameters_of, within
from .paths import decision_paths

TREES_MAX = 1_000_000


class Forest(Grown):
    """Any of fastrf's supervised forests."""

    n_estimators: int
    bootstrap: bool
    oob_score: bool | Scorer
    n_jobs: int | None
    verbose: int
    warm_start: bool
    max_samples: float | None
    sampling: str
    replace: bool
    categorical_splits: str
    oob_score_: float

    __metadata_request__fit = {"groups": False}  # so that groups which are meant for a splitter go to it alone
    _parameter_constraints = {
        **GROWTH_CONSTRAINTS,
        "n_estimators": [within(1, TREES_MAX, Integral)],
        "bootstrap": ["boolean"],
        "oob_score": ["boolean", str, callable],
        "replace": ["boolean"],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
        "warm_start": ["boolean"],
        "max_samples": [None, MULTIPLE, at_least(1)],
        "sampling": [one_of("uniform", "stratified")],
        "categorical_splits": [one_of("auto", "exact")],
    }

    @documented
    def fit(self, X: Table, y: Values, sample_weight: Values | None = None, groups: Values | None = None) -> Self:
        """Grow the forest. A failed or interrupted fit leaves the estimator as it was."""
        check_parameters(self)
        data = data_for(self, X, y, sample_weight, groups)
        warn_if_column(y)
        return fit_data(self, data)

    @documented
    def apply(self, X: Table) -> np.ndarray:
        """Rows by trees: the index of the row's leaf."""
        return model_of(self).soft.leaves(self.encode(X), threads_of(self)).T.astype(np.intp)

    @documented
    def decision_path(self, X: Table) -> tuple[sparse.csr_matrix, np.ndarray]:
        """A sparse matrix of rows by nodes that marks each row's path, and the first column of each tree."""
        return decision_paths(model_of(self), self.encode(X), threads_of(self)), model_of(self).arrays.node_start.copy()

    @property
    def estimator(self) -> DecisionTree:
        """An unfitted tree of the forest's kind, with default parameters."""
        return (DecisionTreeClassifier if self._task().has_classes else DecisionTreeRegressor)(splitter=self.splitter)

    @property
    def estimator_params(self) -> tuple[str, ...]:
        """The parameters that the forest hands to its trees."""
        return tuple(GROWTH_CONSTRAINTS)

    @property
    def estimator_(self) -> DecisionTree:
        """An unfitted tree with the forest's parameters."""
        model_of(self)  # raises before a fit
        return self.estimator.set_params(**{name: getattr(self, name) for name in self.estimator_params})

    @property
    def estimators_(self) -> tuple[DecisionTree, ...]:
        """The trees, as views of the forest. A classifier's trees predict positions in `classes_`."""
        return model_of(self).cached("trees", self._coded_trees)

    @estimators_.setter
    def estimators_(self, trees: Iterable[DecisionTree]) -> None:
        model = model_of(self)
        if model.task.keeps_rows:
            raise ValueError(f"the trees of a {type(self).__name__} cannot be replaced, since it keeps rows' leaves")
        trees = list(trees)
        if not trees:
            raise ValueError("estimators_ needs at least one tree")
        joined = join_models([self._as_own(tree) for tree in trees])
        if joined.schema != model.schema or joined.n_outputs != model.n_outputs:
            raise ValueError("the trees were fitted on other columns or outputs than the forest")
        adopt(self, joined)

    def _as_own(self, tree: DecisionTree) -> Model:
        """A tree's labels must be the forest's, or their positions as floats, like those of `estimators_`."""
        is_own_type = isinstance(tree, type(self.estimator))
        if not is_own_type or model_of(tree).task.name != self._task().name:
            given = f"the tree of a {model_of(tree).task.name} forest" if is_own_type else f"a {type(tree).__name__}"
            raise ValueError(f"estimators_ takes fastrf's {type(self.estimator).__name__}, not {given}")
        own, model = [labels.tolist() for labels in self._model.classes], model_of(tree)
        theirs = [labels.tolist() for labels in vars(tree).get("_coded_labels", model.classes)]
        are_positions = "_coded_labels" not in vars(tree) and all(labels.dtype.kind == "f" for labels in model.classes)
        if theirs != own and not (are_positions and theirs == [list(range(len(labels))) for labels in own]):
            raise ValueError(
                f"a tree has the classes {', '.join(map(str, theirs))}, but the forest has {', '.join(map(str, own))}"
            )
        return model.replace(classes=self._model.classes)

    def _coded_trees(self) -> tuple[DecisionTree, ...]:
        coded = self._model.replace(classes=tuple(np.arange(float(count)) for count in self._model.n_classes))
        labels = self._model.classes
        return tuple(adopt(self.estimator_, coded.tree(index), _coded_labels=labels) for index in range(len(self)))

    def tree(self, index: int) -> DecisionTree:
        """One tree that, unlike those of `estimators_`, speaks of the classes by their own names.

        Parameters
        ----------
        index : int
            The tree's position in the forest.
        """
        return adopt(self.estimator_, model_of(self).tree(range(len(self))[index]))

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows of each tree's bag, with repeats."""
        training_of(self)
        return self._model.bags.rows()

    def _sklearn_likeness(self) -> tuple[Any, ...]:
        family = "ExtraTrees" if self.splitter == "random" else "RandomForest"
        return family, state_of(self), map(state_of, self.estimators_)

    def __len__(self) -> int:
        return len(model_of(self).seeds)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]


AnyForest = TypeVar("AnyForest", bound=Forest)


def earlier_model(forest: Forest) -> Model | None:
    """The trees that a warm start adds to."""
    return model_of(forest) if forest.warm_start and forest.__sklearn_is_fitted__() else None


def data_for(forest: Forest, X: Table, y: Values, sample_weight: Values | None, groups: Values | None) -> Data:
    return read_data(parameters_of(forest), X, y, sample_weight, groups, earlier_model(forest))


def fit_data(forest: AnyForest, data: Data, **options: Any) -> AnyForest:
    """Give the forest its model, and what `oob_score` asks for. The options are those of `fit_forest`."""
    model = fit_forest(parameters_of(forest), data, earlier_model(forest), **options)
    if not forest.oob_score:
        return adopt(forest, model)
    predictions, score = out_of_bag_score(model, data, forest.oob_score)
    if not model.classes:
        return adopt(forest, model, oob_prediction_=squeezed(predictions), oob_score_=score)
    shares = predictions.reshape(len(predictions), model.n_outputs, -1).transpose(0, 2, 1)
    return adopt(forest, model, oob_decision_function_=squeezed(shares), oob_score_=score)


def training_of(forest: Forest) -> Training:
    training = model_of(forest).training
    if training is None:
        raise NoBagsError(
            "the trees do not share one set of training rows (they were merged, warm-started on other data, or "
            "fitted on partitions), so nothing can be said out of bag"
        )
    return training


def bagged_training_of(forest: Forest) -> Training:
    """For whatever is measured out of bag."""
    require_rows_out_of_bag(training_of(forest).sampling)
    warn_of_heavy_rows(model_of(forest), threads_of(forest))
    return training_of(forest)


def require_forest(estimator: Any) -> None:
    if not isinstance(estimator, Forest):
        raise TypeError(f"expected a fastrf forest, not a {type(estimator).__module__}.{type(estimator).__name__}")
