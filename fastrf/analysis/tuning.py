"""Choose `max_features` by out-of-bag error: the walk of R's tuneRF, with enough trees to tell the values apart."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from fastrf_kernels import Progress, n_always_features, tree_seeds, usable_features

from ..estimators.forest import Forest, data_for, require_forest
from ..estimators.glossary import documented
from ..estimators.parameters import check_parameters, parameters_of
from ..fitting.data import Data
from ..fitting.out_of_bag import require_bootstrap
from ..fitting.parameters import Parameters, whole_seed
from ..fitting.progress import progress_bar
from ..fitting.settings import settings_of
from ..fitting.steps import grow, plan_forest
from ..model.model import Model
from ..model.scorers import scorer_name
from ..model.task import Need
from ..model.training import scored_y
from ..typing import Scorer, Table, Values
from .tabular import Tabular

_BATCH = 100  # trees that are held at a time
_TREES_MAX, _TREE_ROWS_MAX = 3_200, 40_000_000
_LEAD = 2  # times what the last doubling of the trees changed it by, that settles the best
_NEGLIGIBLE, _NEAR = 0.003, 0.2  # shares of the error


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Tabular):
    """The result of `tune_max_features`.

    Attributes
    ----------
    best : int
        The value of `max_features` with the least error.
    max_features : array
        The values that were tried, in increasing order.
    errors : array
        Their out-of-bag errors; with a scorer, their distances from a perfect score.
    scores : array or None
        With a scorer, its own values.
    measure : str
        The name of what the table shows: the scorer's, or "error".
    n_estimators : int
        The trees that each value got.
    """

    best: int
    max_features: np.ndarray
    errors: np.ndarray
    scores: np.ndarray | None
    measure: str
    n_estimators: int

    def _columns(self) -> dict[str, Any]:
        return {"max_features": self.max_features, self.measure: self.errors if self.scores is None else self.scores}

    def __repr__(self) -> str:
        return f"Out of bag, with {self.n_estimators:,} trees, the best is {self.best}\n{super().__repr__()}"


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
    n_estimators: int | None = None,
    improve: float = 0.01,
    verbose: int = 0,
) -> Tuning:
    """Halve, then double, `max_features` from its usual value while the error falls enough. X is presorted once.

    Parameters
    ----------
    forest : fastrf forest
        It gives the other parameters, need not be fitted, and is not changed.
    scoring : scikit-learn scorer or metric, or None
        By default, the error rate or the mean squared error; for quantiles, the pinball loss.
    n_estimators : int or None
        The trees of each trial. By default they are doubled until the best value is settled.
    improve : float
        The share by which the out-of-bag error must fall for the search to go on.
    """
    trial = bagged_copy(
        forest, oob_score=False, verbose=0, n_estimators=_BATCH if n_estimators is None else n_estimators
    )
    data, parameters = data_for(trial, X, y, sample_weight, groups), parameters_of(trial)
    if scoring is not None:
        data.task.require(Need.SCORERS, "tune_max_features")
    most = max(1, _n_drawable(parameters, data))
    start = max(1, data.task.usual_max_features(most))
    n_trees = most_trees = parameters.n_estimators
    if n_estimators is None:
        most_trees = min(_TREES_MAX, _TREE_ROWS_MAX // len(data.response.y))
    with progress_bar(verbose, None, "tree") as progress:
        trials = _Trials(parameters, data, scoring, progress)
        errors = _walk(trials.error_with(n_trees), start, most, improve)
        earlier: dict[int, float] = {}
        while 2 * n_trees <= most_trees and not _is_settled(errors, earlier):
            n_trees *= 2
            errors, earlier = _walk(trials.error_with(n_trees), start, most, improve), errors
    tried = sorted(errors)
    return Tuning(
        best=min(tried, key=errors.__getitem__),
        max_features=np.array(tried),
        errors=np.array([errors[count] for count in tried]),
        scores=None if scoring is None else np.array([trials.score(count) for count in tried]),
        measure="error" if scoring is None else scorer_name(scoring),
        n_estimators=n_trees,
    )


def _walk(error_of: Callable[[int], float], start: int, most: int, improve: float) -> dict[int, float]:
    errors = {start: error_of(start)}
    for move in (lambda count: -(-count // 2), lambda count: min(most, 2 * count)):
        count = start
        while (count := move(count)) not in errors:
            reference, errors[count] = min(errors.values()), error_of(count)
            if not errors[count] < (1 - improve) * reference:
                break
    return errors


def _is_settled(errors: dict[int, float], earlier: dict[int, float]) -> bool:
    """Few trees are noisy, and favour many candidates. Both show as a change when the trees are doubled."""
    best = min(errors, key=errors.__getitem__)
    if len(errors) == 1 or not errors.keys() <= earlier.keys():
        return len(errors) == 1
    leads = {count: errors[count] - errors[best] for count in errors if count != best}
    changes = {count: abs(lead - (earlier[count] - earlier[best])) for count, lead in leads.items()}
    # One change may be small by luck, so that of any value which is near the best counts for all.
    near = min(leads.values()) + _NEAR * errors[best]
    change = max(changes[count] for count in leads if leads[count] <= near)
    return min(leads.values()) >= _LEAD * change or change <= _NEGLIGIBLE * errors[best]


class _Trials:
    """Each value's out-of-bag predictions, from trees that are added in batches. All values have the same bags."""

    def __init__(self, parameters: Parameters, data: Data, scoring: Scorer | None, progress: Progress) -> None:
        self.parameters, self.data, self.scoring, self.progress = parameters, data, scoring, progress
        self.seed = whole_seed(parameters.random_state)
        self.latest: Model  # the last batch, which has the classes and units of them all
        self.n_grown: dict[int, int] = {}
        self.totals: dict[int, Any] = {}  # rows by: the sums of the predictions, then the trees that gave them

    def error_with(self, n_trees: int) -> Callable[[int], float]:
        def error_of(max_features: int) -> float:
            for first in range(self.n_grown.get(max_features, 0), n_trees, _BATCH):
                self._add_trees(max_features, first, min(first + _BATCH, n_trees))
            return self.data.task.loss(self.scoring, *self._scored(max_features))

        return error_of

    def score(self, max_features: int) -> float:
        return self.data.task.score(self.scoring, *self._scored(max_features))

    def _add_trees(self, max_features: int, first: int, stop: int) -> None:
        data = self.data
        plan = plan_forest(self.parameters._replace(max_features=max_features), data, is_trial=True)
        plan = plan._replace(seeds=tree_seeds(self.seed, first, stop, plan.sampling.holds_out))
        model = self.latest = grow(data, plan, self.progress)
        out_of_bag = model.out_of_bag(data.inputs.threads)
        predictions = data.task.predict_out_of_bag(model, out_of_bag, data.inputs.X)
        n_votes = out_of_bag.flags(len(predictions)).sum(axis=0) * model.are_scored(predictions)
        added = np.c_[np.nan_to_num(predictions) * n_votes[:, None], n_votes]
        self.totals[max_features], self.n_grown[max_features] = self.totals.get(max_features, 0) + added, stop

    def _scored(self, max_features: int) -> tuple[Model, np.ndarray, np.ndarray]:
        totals = self.totals[max_features]
        is_scored = totals[:, -1] > 0
        predictions = totals[is_scored, :-1] / totals[is_scored, -1:]
        return self.latest, scored_y(self.data.response)[is_scored], predictions


def _n_drawable(parameters: Parameters, data: Data) -> int:
    settings = settings_of(parameters, data)
    return (settings.subspace or len(usable_features(data.inputs, settings))) - n_always_features(settings)
