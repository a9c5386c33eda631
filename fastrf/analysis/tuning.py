"""Choose `max_features` by out-of-bag error, as R's tuneRF does."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from ..estimators.bagged import Forest, require_bootstrap, require_forest
from ..fitting.reading import read_data
from ..fitting.settings import subspace_size
from ..fitting.steps import fit_data
from ..glossary import documented
from ..model import Data
from ..parameters import check_parameters
from ..progress import progress_bar
from ..typing import Table, Values


@dataclass(frozen=True, eq=False)
class Tuning:
    """The result of `tune_max_features`.

    Attributes
    ----------
    best : int
        The value of `max_features` with the least error.
    max_features : array
        The values that were tried, in increasing order.
    errors : array
        Their out-of-bag error rates or mean squared errors.
    """

    best: int
    max_features: np.ndarray
    errors: np.ndarray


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
    n_estimators: int = 50,
    improve: float = 0.05,
    verbose: int = 0,
) -> Tuning:
    """Halve, then double, `max_features` from its usual value while the error falls enough. X is presorted once.

    Parameters
    ----------
    forest : fastrf forest
        It gives the other parameters, need not be fitted, and is not changed.
    n_estimators : int
        The trees of each trial.
    improve : float
        The share by which the out-of-bag error must fall for the search to go on.
    """
    trial = bagged_copy(forest, n_estimators=n_estimators, oob_score=True, verbose=0)
    data = read_data(trial, X, y, sample_weight)
    most = subspace_size(trial, data.schema.n_features)
    start = max(1, math.isqrt(most) if data.classes else most // 3)
    with progress_bar(verbose, None, "forest") as progress:
        errors = {start: _error(trial, data, start, progress)}
        reference = errors[start]
        for move in (lambda count: -(-count // 2), lambda count: min(most, 2 * count)):
            count = start
            while (count := move(count)) not in errors:
                errors[count] = _error(trial, data, count, progress)
                if not errors[count] < (1 - improve) * reference:
                    break
                reference = errors[count]
    tried = sorted(errors)
    return Tuning(min(tried, key=errors.__getitem__), np.array(tried), np.array([errors[count] for count in tried]))


def _error(trial: Any, data: Data, max_features: int, progress: Any) -> float:
    fit_data(trial.set_params(max_features=max_features, oob_score=True if data.classes else _mean_square), data)
    if progress:
        progress(1)
    return 1 - trial.oob_score_ if data.classes else trial.oob_score_


def _mean_square(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean((y - predicted) ** 2))
