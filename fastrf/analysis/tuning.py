"""Choose `max_features` by out-of-bag error, as R's tuneRF does."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from fastrf_kernels.growing.plan import n_always_features, usable_features

from ..estimators.bagged import Forest, require_forest
from ..estimators.base import model_of
from ..fitting.out_of_bag import OutOfBag, require_bootstrap
from ..fitting.reading import is_survival, read_data
from ..fitting.scorers import loss_of, scored_y
from ..fitting.settings import settings_of
from ..fitting.steps import fit_data
from ..glossary import documented
from ..model import Data
from ..parameters import check_parameters
from ..progress import progress_bar
from ..tabular import Tabular
from ..typing import Scorer, Table, Values
from .training import refuse_scorer_for_survival


@dataclass(frozen=True, eq=False)
class Tuning(Tabular):
    """The result of `tune_max_features`.

    Attributes
    ----------
    best : int
        The value of `max_features` with the least error.
    max_features : array
        The values that were tried, in increasing order.
    errors : array
        Their out-of-bag error rates or mean squared errors; with a scorer, their distances from a perfect score.
    """

    best: int
    max_features: np.ndarray
    errors: np.ndarray

    def _columns(self) -> dict[str, Any]:
        return {"max_features": self.max_features, "error": self.errors}


def bagged_copy(forest: Any, **parameters: Any) -> Any:
    """An unfitted copy whose rows can be out of bag."""
    require_forest(forest)
    require_bootstrap(forest.bootstrap)
    copy = clone(forest).set_params(warm_start=False, **parameters)
    check_parameters(copy)
    return copy


@documented
def tune_max_features(
    forest: Forest,
    X: Table,
    y: Values,
    *,
    sample_weight: Values | None = None,
    groups: Values | None = None,
    scoring: Scorer | None = None,
    n_estimators: int = 50,
    improve: float = 0.05,
    verbose: int = 0,
) -> Tuning:
    """Halve, then double, `max_features` from its usual value while the error falls enough. X is presorted once.

    Parameters
    ----------
    forest : fastrf forest
        It gives the other parameters, need not be fitted, and is not changed.
    scoring : scikit-learn scorer or metric, or None
        By default, the error rate or the mean squared error.
    n_estimators : int
        The trees of each trial.
    improve : float
        The share by which the out-of-bag error must fall for the search to go on.
    """
    trial = bagged_copy(forest, n_estimators=n_estimators, oob_score=False, verbose=0)
    data = read_data(trial, X, y, sample_weight, groups)
    refuse_scorer_for_survival(trial, scoring)
    scoring = scoring or ("accuracy" if data.classes else "neg_mean_squared_error")
    most = max(1, _n_drawable(trial, data))
    start = max(1, math.isqrt(most) if data.classes or is_survival(trial) else most // 3)
    with progress_bar(verbose, None, "forest") as progress:
        errors = {start: _error(trial, data, start, scoring, progress)}
        reference = errors[start]
        for move in (lambda count: -(-count // 2), lambda count: min(most, 2 * count)):
            count = start
            while (count := move(count)) not in errors:
                errors[count] = _error(trial, data, count, scoring, progress)
                if not errors[count] < (1 - improve) * reference:
                    break
                reference = errors[count]
    tried = sorted(errors)
    return Tuning(min(tried, key=errors.__getitem__), np.array(tried), np.array([errors[count] for count in tried]))


def _n_drawable(forest: Forest, data: Data) -> int:
    settings = settings_of(forest, data)
    return (settings.subspace or len(usable_features(data.inputs, settings))) - n_always_features(settings)


def _error(trial: Forest, data: Data, max_features: int, scoring: Any, progress: Any) -> float:
    model = model_of(fit_data(trial.set_params(max_features=max_features), data, is_trial=True))
    out_of_bag = OutOfBag(trial, model)
    means = out_of_bag.means(data.inputs.X)
    scored = out_of_bag.are_scored(means)
    if progress:
        progress(1)
    return loss_of(scoring, model, scored_y(data.response)[scored], means[scored])
