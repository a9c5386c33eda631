"""Choose `max_features` by out-of-bag error, as R's tuneRF does."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from ..estimators.bagged import require_bootstrap, require_forest
from ..model import Data
from ..progress import progress_bar


@dataclass(frozen=True, eq=False)
class Tuning:
    best: int
    max_features: np.ndarray  # those tried, in increasing order
    errors: np.ndarray  # their out-of-bag error rates or mean squared errors


def bagged_copy(forest: Any, **parameters: Any) -> Any:
    """An unfitted copy whose rows can be out of bag."""
    require_forest(forest)
    require_bootstrap(forest.bootstrap)
    copy = clone(forest).set_params(warm_start=False, **parameters)
    copy._validate_params()
    return copy


def tune_max_features(
    forest: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    n_estimators: int = 50,
    improve: float = 0.05,
    verbose: int = 0,
) -> Tuning:
    """Halve, then double, `max_features` from its usual value while the error falls by more than the share `improve`.

    The forest gives the other parameters, and is not changed. X is presorted once.
    """
    trial = bagged_copy(forest, n_estimators=n_estimators, oob_score=True, verbose=0)
    data = trial._read(X, y, sample_weight)
    most = trial._subspace_size(data.schema.n_features)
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
    trial.set_params(max_features=max_features, oob_score=True if data.classes else _mean_square)._fit_data(data)
    if progress:
        progress(1)
    return 1 - trial.oob_score_ if data.classes else trial.oob_score_


def _mean_square(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean((y - predicted) ** 2))
