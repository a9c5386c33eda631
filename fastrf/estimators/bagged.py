"""What all forests share: bags, warm starts, out-of-bag scores, and their trees."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from fastrf_kernels.sampling.bags import bag_rows

from ..model import Data, Model, Training, join_models
from ..parameters import plain_parameters
from ..progress import progress_bar
from ..tables.diagnosis import warn, warn_if_column
from .growth import Grown, Plan, at_least
from .out_of_bag import out_of_bag_attributes
from .sampling import is_uniform, plan_sampling

TREES_MAX = 1_000_000


@dataclass(eq=False, repr=False)
class Forest(Grown):
    n_estimators: int = 100
    _: KW_ONLY
    bootstrap: bool = True
    oob_score: bool | Callable[..., float] = False
    n_jobs: int | None = None
    verbose: int = 0
    warm_start: bool = False
    max_samples: float | None = None
    sampling: str = "uniform"
    categorical_splits: str = "auto"

    _tree_class: ClassVar[Any]
    _keeps_targets = False  # and their leaves, as a quantile forest does
    _parameter_constraints = {
        **Grown._parameter_constraints,
        "n_estimators": [Interval(Integral, 1, TREES_MAX, closed="both")],
        "bootstrap": ["boolean"],
        "oob_score": ["boolean", callable],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
        "warm_start": ["boolean"],
        "max_samples": [None, Interval(RealNotInt, 0.0, None, closed="neither"), at_least(1)],
        "sampling": [StrOptions({"uniform", "stratified"})],
        "categorical_splits": [StrOptions({"auto", "exact"})],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest on an array, a sparse matrix, or a pandas, polars or Arrow table."""
        self._validate_params()
        data = self._read(X, y, sample_weight, self._earlier)
        warn_if_column(y)
        return self._fit_data(data)

    @property
    def _earlier(self) -> Model | None:
        return vars(self).get("_model") if self.warm_start else None

    @property
    def _scores_levels(self) -> bool:
        return self.categorical_splits == "auto"

    def _plan(self, data: Data) -> Plan:
        if self.oob_score and not self.bootstrap:
            raise ValueError("Out of bag estimation only available if bootstrap=True")
        if self.oob_score and len(set(data.response.n_classes)) > 1:
            raise ValueError("oob_score needs the same number of classes in each output of y")
        sampling = plan_sampling(data.response, self.bootstrap, plain_parameters(self).max_samples, self.sampling)
        weight = data.response.weight
        scales_rows = not self.bootstrap and weight is not None and not is_uniform(weight)
        response = data.response if scales_rows else data.response._replace(weight=None)
        return Plan(response, self._settings(data), sampling, self._new_seeds(in_rounds=sampling.takes_turns))

    def _new_seeds(self, in_rounds: bool) -> np.ndarray:
        n_grown = len(self._earlier.seeds) if self._earlier else 0
        if self.n_estimators < n_grown:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be at least the {n_grown} trees grown, under warm_start"
            )
        if self.n_estimators == n_grown:
            warn("Warm-start fitting without increasing n_estimators does not fit new trees.", UserWarning)
        return self._seeds(n_grown, plain_parameters(self).n_estimators, in_rounds)

    def _fit_data(self, data: Data) -> Self:
        plan = self._plan(data)
        with progress_bar(self.verbose, len(plan.seeds), "tree") as progress:
            return self._finish(data, plan, [self._grow(data, plan, progress)] if len(plan.seeds) else [])

    def _finish(self, data: Data, plan: Plan, grown: list[Model]) -> Self:
        models = [self._earlier, *grown] if self._earlier else grown
        model = models[0] if len(models) == 1 else join_models(models)
        if self.oob_score and self._earlier and not plan.training(data).equals(model.training):
            raise ValueError(
                "oob_score under warm_start needs the same rows, weights and sampling as the earlier trees"
            )
        return self._adopt(model, **self._learned(model, data))

    def _learned(self, model: Model, data: Data) -> dict[str, Any]:
        """The fitted attributes beyond the model."""
        if not self.oob_score or not model.training:
            return {}
        return out_of_bag_attributes(self, model, model.training.sampling, data)

    def _joined(self, forests: Iterable[Any]) -> dict[str, Any]:
        """The same for a merger of fitted forests."""
        return {}

    def apply(self, X: Any) -> np.ndarray:
        """Rows by trees: the index of the row's leaf."""
        return self._fitted.soft.leaves(self.encode(X), self._threads).T.astype(np.intp)

    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """A sparse matrix of rows by nodes that marks each row's path, and the first column of each tree."""
        return self._paths(X), self._fitted.arrays.node_start.copy()

    @property
    def estimator_(self) -> Any:
        """An unfitted tree with the forest's parameters."""
        self._fitted  # noqa: B018 (raises before a fit)
        shared = {name: getattr(self, name) for name in Grown._parameter_constraints}
        return self._tree_class(**shared, criterion=self.criterion, splitter="random" if self._random_cuts else "best")

    @property
    def estimators_(self) -> tuple[Any, ...]:
        """The trees, as views of the forest. A classifier's trees predict positions in `classes_`."""
        return self._fitted.cached("trees", self._coded_trees)

    @estimators_.setter
    def estimators_(self, trees: Iterable[Any]) -> None:
        if self._keeps_targets:
            raise ValueError("a quantile forest's trees cannot be replaced, since it keeps the training rows' leaves")
        joined = join_models([tree._fitted for tree in trees])
        if joined.schema != self._fitted.schema or joined.n_classes != self._fitted.n_classes:
            raise ValueError("the trees were fitted on other columns or classes than the forest")
        self._adopt(joined.replace(classes=self._fitted.classes))

    def _coded_trees(self) -> tuple[Any, ...]:
        coded = self._fitted.replace(classes=tuple(np.arange(float(count)) for count in self._fitted.n_classes))
        return tuple(self.estimator_._adopt(coded.tree(index)) for index in range(len(self)))

    def tree(self, index: int) -> Any:
        """One tree that, unlike those of `estimators_`, speaks of the classes by their own names."""
        return self.estimator_._adopt(self._fitted.tree(range(len(self))[index]))

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows of each tree's bag, with repeats."""
        return bag_rows(self._training.sampling, self._fitted.seeds)

    @property
    def _bags(self) -> Training:
        """For whatever is measured out of bag."""
        require_bootstrap(self._training.sampling.draws.size)
        return self._training

    @property
    def _training(self) -> Training:
        if self._fitted.training is None:
            raise NoBagsError(
                "the trees do not share one set of training rows (they were merged, warm-started on other data, or "
                "fitted on partitions), so nothing can be said out of bag"
            )
        return self._fitted.training

    def __len__(self) -> int:
        return len(self._fitted.seeds)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]


class NoBagsError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr(forest, "estimators_samples_")` is false."""


def require_forest(estimator: Any) -> None:
    if not isinstance(estimator, Forest):
        raise TypeError(f"expected a fastrf forest, not a {type(estimator).__module__}.{type(estimator).__name__}")


def require_bootstrap(is_bootstrapped: object) -> None:
    if not is_bootstrapped:
        raise NoBagsError("no row is out of bag: this needs a forest with bootstrap=True")
