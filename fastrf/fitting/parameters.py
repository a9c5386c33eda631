"""What a user asks of a fit."""

from numbers import Integral
from typing import Any, NamedTuple

from sklearn.utils import check_random_state

from ..model.task import Task
from ..typing import Scorer, Seed


class Parameters(NamedTuple):
    """Under the estimators' own names, and with Python's numbers, since arithmetic on a narrow NumPy scalar would wrap
    round or lose digits. The defaults stand for whatever an estimator has no parameter for."""

    task: Task
    takes_sparse: bool = True
    categorical_features: Any = None
    categorical_splits: str = "exact"
    class_weight: Any = None
    # How each tree is grown.
    criterion: str = "entropy"
    splitter: str = "best"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    combined_features: int = 1
    subspace: float | None = None
    top_features: int = 1
    feature_weights: Any = None
    always_features: Any = None
    redraw_constant: bool = True
    standardize: bool = True
    # How a forest of them is.
    n_estimators: int = 1
    bootstrap: bool = False
    replace: bool = True
    max_samples: float | None = None
    sampling: str = "uniform"
    oob_score: bool | Scorer = False
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: int = 0

    @property
    def scores_levels(self) -> bool:
        return self.categorical_splits == "auto"

    @property
    def fixed_class_weight(self) -> Any:
        """`class_weight`, unless each bag is balanced by itself."""
        is_drawn_balanced = self.class_weight == "balanced" and self.sampling == "balanced"
        return None if is_drawn_balanced or self.class_weight == "balanced_subsample" else self.class_weight

    @property
    def keeps_frames_sparse(self) -> bool:
        is_plain = self.combined_features == self.top_features == 1 and self.criterion != "gain_ratio"
        return self.takes_sparse and is_plain


def whole_seed(random_state: Seed) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
