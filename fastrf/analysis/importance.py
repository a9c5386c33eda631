"""Breiman's permutation importance, tree by tree on out-of-bag rows."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastrf_kernels import Sampling
from fastrf_kernels.analysis import N_PARTS, Scoring, rises_by_row, rises_by_tree

from ..estimators.base import model_of, threads_of
from ..estimators.forest import Forest
from ..estimators.glossary import documented
from ..fitting.progress import progress_bar
from ..fitting.threads import thread_count
from ..model.model import Model
from ..model.task import Need
from ..tables.schema import Schema
from ..typing import Features, Scorer, Table, Values
from .tabular import Tabular
from .training import are_training_rows, out_of_bag_scoring, squared_unit, training_rows

_FEATURES_PRINTED = 20
_PERMUTATIONS = 5  # of each feature, for a scorer


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Tabular):
    """The rise in out-of-bag loss when a feature, or a set of them, is permuted.

    Attributes
    ----------
    mean, std_error : array
        For each feature. The standard error is how much the mean would vary with the forest's seed.
    bias : array
        The part of the mean that comes from permuting one of several related features, whatever y is.
    total_error : array
        Covers the seed, the choice of training rows and the bias. Judge by this whether a feature matters.
    per_class : array or None
        Classes by features; None for regression, and with a scorer.
    feature_names : array
        In the order of the others.
    """

    mean: np.ndarray
    std_error: np.ndarray
    bias: np.ndarray
    total_error: np.ndarray
    per_class: np.ndarray | None
    feature_names: np.ndarray
    _by_row: Callable[[], np.ndarray] | None

    @functools.cached_property
    def per_case(self) -> np.ndarray:
        """Rows by features; NaN for a row never out of bag. It is as large as X, so it is made on first use."""
        if self._by_row is None:
            raise ValueError("a scorer judges all rows together, so there is no importance by case")
        return self._by_row()

    @property
    def scaled(self) -> np.ndarray:
        """The mean in standard errors."""
        return self.mean / np.where(self.std_error > 0, self.std_error, 1)

    def _columns(self) -> dict[str, Any]:
        columns = {"feature": self.feature_names, "mean": self.mean, "std_error": self.std_error, "scaled": self.scaled}
        columns["total_error"] = self.total_error
        return {name: column[np.argsort(-self.mean, kind="stable")] for name, column in columns.items()}

    def __repr__(self) -> str:
        order = np.argsort(-self.mean, kind="stable")
        shown = order[:_FEATURES_PRINTED]
        width = max(map(len, self.feature_names[shown]))
        lines = [
            f"  {self.feature_names[i]:<{width}}  {self.mean[i]:>10.4g} ± {self.total_error[i]:.2g}" for i in shown
        ]
        more = [f"  and {len(order) - len(shown)} more"] if len(order) > len(shown) else []
        return "\n".join(["Out-of-bag permutation importance", *lines, *more])


@documented
def oob_importance(
    forest: Forest,
    X: Table,
    y: Values,
    *,
    scoring: Scorer | None = None,
    features: Mapping[Any, Features] | None = None,
    random_state: int = 0,
    verbose: int = 0,
) -> Importance:
    """The rise in out-of-bag loss when a feature is permuted. X and y must be the training rows, in order.

    Parameters
    ----------
    scoring : None, "error", or a scikit-learn scorer or metric
        By default each tree's loss is the squared error, or half the Brier loss with each class counting equally.
        "error" is its error rate over all rows, as Breiman has it, which a rare class hardly moves. A scorer judges
        the whole forest's out-of-bag predictions instead, over five permutations. So do Harrell's C, for survival,
        and the pinball loss, for quantiles.
    features : dict or None
        Maps names of your choice to sets of columns, each of which is permuted together. By default, each column alone.
    random_state : int
        The seed of the permutations.
    """
    model = model_of(forest)
    sets = None if features is None else _sets_of(features, model.schema)
    if scoring is not None:
        model.task.require(Need.SCORERS, "oob_importance")
    if scoring not in (None, "error") or not model.task.has(Need.TREE_ERRORS):
        sets = sets or {label: [index] for index, label in enumerate(model.schema.labels)}
        return _by_scorer(
            forest, training_rows(forest, X, y), None if scoring == "error" else scoring, sets, random_state, verbose
        )
    rows = out_of_bag_scoring(forest, X, y, "oob_importance")
    measure = functools.partial(importance_of, model, n_jobs=forest.n_jobs, seed=random_state, verbose=verbose)
    rows = rows._replace(brier=rows.brier and not scoring, parts=_dealt(rows.sampling, N_PARTS, random_state))
    return measure(rows) if sets is None else _of_sets(measure, rows, sets)


def _sets_of(features: Mapping[Any, Features], schema: Schema) -> dict[str, list[int]]:
    if not isinstance(features, Mapping):
        raise TypeError('features must map names to sets of columns, such as {"size": ["height", "width"]}')
    listed = {name: [columns] if np.isscalar(columns) else columns for name, columns in features.items()}
    sets = {str(name): sorted(set(schema.indices(columns, "features"))) for name, columns in listed.items()}
    if not (sets and all(sets.values())):
        raise ValueError("features needs at least one set, and a column in each")
    return sets


def _of_sets(measure: Callable[[Scoring], Importance], rows: Scoring, sets: dict[str, list[int]]) -> Importance:
    """Sets that share no column are measured in one pass, each under its first column."""
    passes: list[list[list[int]]] = [[]]
    places = []
    for columns in sets.values():
        if any(set(columns) & set(earlier) for earlier in passes[-1]):
            passes.append([])
        passes[-1].append(columns)
        places.append((len(passes) - 1) * rows.forest.n_features + columns[0])
    found = []
    for together in passes:
        set_of = np.arange(rows.forest.n_features)
        for columns in together:
            set_of[columns] = columns[0]
        found.append(measure(rows._replace(set_of=set_of)))
    chosen = functools.partial(_chosen, found, places)
    per_class = chosen("per_class") if rows.is_classifier else None
    names = np.array(list(sets), object)
    errors = chosen("std_error"), chosen("bias"), chosen("total_error")
    return Importance(chosen("mean"), *errors, per_class, names, functools.partial(chosen, "per_case"))


def _chosen(found: list[Importance], places: list[int], field: str) -> np.ndarray:
    return np.concatenate([getattr(each, field) for each in found], axis=-1)[..., places]


class _Losses(NamedTuple):
    whole: Any
    between_trees: Any  # that of one half of the trees, less that of the other
    between_rows: Any
    for_strangers: Any  # against shuffled targets


def _by_scorer(
    forest: Forest, rows: tuple[Any, np.ndarray], scorer: Any, sets: dict[str, list[int]], seed: int, verbose: int
) -> Importance:
    """Each permutation is also judged by random halves of the trees, and of the rows.

    Two halves differ by twice the error of the whole. Shuffled targets show the bias.
    """
    (X, y), model, rng = rows, model_of(forest), np.random.default_rng(seed)
    if sparse.issparse(X):
        raise ValueError(
            'importance by a scorer needs dense X; scoring=None takes sparse X, with default_quantiles="mean"'
        )
    out_of_bag, changed = model.out_of_bag(threads_of(forest)), X.copy()
    predict = functools.partial(model.task.predict_out_of_bag, model, out_of_bag)
    unpermuted = predict(X)
    scored = model.are_scored(unpermuted)
    tree_halves = [np.random.default_rng(repeat).permutation(len(forest)) % 2 == 0 for repeat in range(_PERMUTATIONS)]
    row_halves = [_halves(model, y, scored, repeat) for repeat in range(_PERMUTATIONS)]
    strangers = [np.random.default_rng(repeat).permutation(y[scored]) for repeat in range(_PERMUTATIONS)]

    def loss(predictions: np.ndarray, rows: np.ndarray) -> float:
        return model.task.loss(scorer, model, y[rows], predictions[rows])

    def losses(whole: np.ndarray, repeat: int) -> _Losses:
        """A row that half of the trees cannot predict takes the prediction of them all."""
        halves = (predict(changed, trees) for trees in (tree_halves[repeat], ~tree_halves[repeat]))
        by_trees = [loss(np.where(np.isnan(half), whole, half), scored) for half in halves]
        by_rows = [loss(whole, half) for half in row_halves[repeat]]
        return _Losses(
            whole=loss(whole, scored),
            between_trees=by_trees[0] - by_trees[1],
            between_rows=by_rows[0] - by_rows[1],
            for_strangers=model.task.loss(scorer, model, strangers[repeat], whole[scored]),
        )

    before = np.array([losses(unpermuted, repeat) for repeat in range(_PERMUTATIONS)])
    after = np.empty((len(sets), *before.shape))
    with progress_bar(verbose, len(sets), "feature") as progress:
        for place, columns in enumerate(sets.values()):
            for repeat in range(_PERMUTATIONS):
                changed[:, columns] = X[:, columns][rng.permutation(len(y))]
                after[place, repeat] = losses(predict(changed), repeat)
            changed[:, columns] = X[:, columns]
            if progress:
                progress(1)
    own, rises = _Losses(*before.mean(axis=0)), _Losses(*(after - before).T)  # each of rises: permutations by sets
    by_seed = np.mean(rises.between_trees**2, axis=0) / 4 + rises.whole.var(axis=0, ddof=1) / _PERMUTATIONS
    bias = _bias(rises.for_strangers.mean(axis=0), own.whole, own.for_strangers)
    total_error = _total_error(by_seed, np.mean(rises.between_rows**2, axis=0) / 4, bias)
    names = np.array(list(sets), object)
    return Importance(rises.whole.mean(axis=0), np.sqrt(by_seed), bias, total_error, None, names, None)


def _dealt(sampling: Sampling, n_parts: int, seed: int) -> np.ndarray:
    """A random part for each row. A group stays together."""
    parts = np.random.default_rng(abs(seed)).permutation(sampling.of_groups.n_rows).astype(np.int32) % n_parts
    return parts[sampling.groups] if sampling.groups.size else parts


def _halves(model: Model, y: np.ndarray, scored: np.ndarray, seed: int) -> list[np.ndarray]:
    """Flags for the scored rows. Metrics need each class, or an event, so what one half lacks goes into both."""
    parts, strata = _dealt(model.bags.sampling, 2, seed), model.task.strata(y)
    halves = [scored & (parts == part) for part in range(2)]
    return [half | (scored & ~np.isin(strata, strata[half])) for half in halves]


def _bias(rise_for_strangers: np.ndarray, own_loss: float, loss_for_strangers: float) -> np.ndarray:
    """Against other rows' targets, a rise comes only from wilder predictions.

    As far as the forest explains y, those are a true effect of the feature. So only the unexplained share is bias.
    """
    return rise_for_strangers * (own_loss / loss_for_strangers if own_loss < loss_for_strangers else 1)


def _total_error(by_seed: np.ndarray, between_rows: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Of the two variances, the second includes the first.

    A row sways the result twice: where it is scored, and in the trees that score its neighbours. Parts of the rows show
    only the first, and for a feature that does not matter the second is as large.
    """
    return np.sqrt(by_seed + 2 * np.maximum(between_rows - by_seed, 0) + bias**2)


def importance_of(model: Model, scoring: Scoring, n_jobs: int | None, seed: int = 0, verbose: int = 0) -> Importance:
    with progress_bar(verbose, len(model.seeds), "tree") as progress:
        rises = rises_by_tree(scoring, seed, thread_count(n_jobs), progress)
    unit = squared_unit(model)
    between_rows = rises.by_part.var(axis=0, ddof=1) / N_PARTS if rises.by_part.size else np.zeros(len(rises.mean))
    by_seed, bias = rises.deviation**2 / len(model.seeds), _bias(rises.for_strangers, *rises.losses)
    n_absent = sum(model.n_classes) - len(rises.by_class)
    return Importance(
        mean=rises.mean * unit,
        std_error=np.sqrt(by_seed) * unit,
        bias=bias * unit,
        total_error=_total_error(by_seed, between_rows, bias) * unit,
        per_class=np.pad(rises.by_class, ((0, n_absent), (0, 0))) if model.classes else None,
        feature_names=model.schema.labels,
        _by_row=functools.partial(_by_row, model, scoring, seed, n_jobs),
    )


def _by_row(model: Model, scoring: Scoring, seed: int, n_jobs: int | None) -> np.ndarray:
    threads = thread_count(n_jobs)
    if not model.training or not are_training_rows(model.training, scoring.X, threads):
        raise ValueError("X was changed after oob_importance was called, and per_case needs the training rows")
    rises = rises_by_row(scoring, seed, threads)
    rises *= squared_unit(model)
    return rises
