"""Nodes that are split 16 at a time get what they would one by one: the best split, and their own rows' summary."""

import functools

import numpy as np
import pytest
from scipy.stats import kstest

import fastrf
import naive
from brute_force import CRITERIA, WEIGHTS, awkward, check, tree_for
from fastrf.fitting import settings
from fastrf_kernels import Inputs, Response, Sampling, Settings, grow_forest, tree_seeds
from fastrf_kernels.forest.arrays import CATEGORY, SCORED
from fastrf_kernels.growing.small_nodes import recipe
from fastrf_kernels.growing.state import SMALL_ROWS_MAX
from fastrf_kernels.sampling.bags import FOLDS, folds_of
from samples import forest_for, many_levels, numbers

SERVED = CRITERIA[:6]


@pytest.fixture(autouse=True)
def together(monkeypatch):
    """Every node that can be is split with others, and a test in which none was fails."""
    monkeypatch.setattr(settings, "Settings", functools.partial(Settings, search="together"))
    made, new_queues = [], recipe.new_queues
    monkeypatch.setattr(recipe, "new_queues", lambda workspace: made.append(new_queues(workspace)) or made[-1])
    yield
    assert any(queues.nodes.serial for queues in made)


def table(criterion, n_classes, n_rows=260, seed=0):
    """With gaps, and with levels in the last column."""
    rng = np.random.default_rng([seed, n_classes])
    X, y = awkward(rng, n_rows, criterion, n_classes)
    X = np.c_[X, np.argsort(np.argsort(X[:, 0] + rng.normal(size=n_rows))) * 8 // n_rows * 3 % 8]
    X[:, [0, 1, 4]] = np.where(rng.random((n_rows, 3)) < 0.1, np.nan, X[:, [0, 1, 4]])
    return X, np.where(X[:, 4] % 3 == 0, rng.permutation(y), y)


def nodes_of(estimator, X, weight=None):
    """Each node's tree, its index, its rows and their weights."""
    for tree, copies in zip(naive.trees_of(estimator), naive.copies(estimator, len(X))):
        weights = copies if weight is None else copies * weight
        for node, rows in naive.rows_by_node(tree, X, np.flatnonzero(copies)).items():
            yield tree, node, rows, weights[rows]


@pytest.mark.parametrize("n_rows", [2, 3, 9, 17, 100, SMALL_ROWS_MAX])
@pytest.mark.parametrize(("criterion", "n_classes"), SERVED)
def test_one_node_of_each_size(criterion, n_classes, n_rows):
    rng = np.random.default_rng(n_rows)
    X, y = awkward(rng, n_rows, criterion, n_classes)
    y[:2] = 0, 1
    check(tree_for(criterion, n_classes, max_depth=1), X, y, np.ones(n_rows))


@pytest.mark.parametrize("options", [{}, {"min_samples_leaf": 4}, {"max_depth": 4}, {"max_features": 2}], ids=str)
@pytest.mark.parametrize(("criterion", "n_classes"), SERVED)
def test_gaps_and_levels(criterion, n_classes, options):
    X, y = table(criterion, n_classes, 190)
    forest = forest_for(n_classes, 1, **{"criterion": criterion, "max_features": None, **options})
    check(forest.set_params(categorical_features=[4]), X, y, np.ones(len(y)), {4})
    assert np.any(forest.arrays_.kind & 0xFE == CATEGORY) or forest.max_depth


def test_levels_that_no_row_has():
    X = np.array([[6, 1, np.nan, 4] * 5]).T
    response = Response(np.array([[0, 1, 0, 1] * 5]).T, (2,))
    bags = Sampling.uniform(20, None), tree_seeds(0, 0, 1)
    tree = grow_forest(Inputs(X, np.array([8])), response, Settings("gini", 1), *bags)
    assert naive.entry(tree, 0).tolist() in ([-1, 6], [1, 4])


@pytest.mark.parametrize(("criterion", "n_classes"), SERVED)
def test_whole_weights(criterion, n_classes):
    X, y = table(criterion, n_classes, 120)
    check(tree_for(criterion, n_classes), X, y, WEIGHTS["whole"](np.random.default_rng(0), 120))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_many_classes(criterion):
    X, y = numbers(SMALL_ROWS_MAX, 3, 70)
    check(tree_for(criterion, 70), X, y, np.ones(len(y)))


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("gini", 3), ("squared_error", 0)])
def test_several_outputs_with_gaps_and_levels(criterion, n_classes):
    X, first = table(criterion, n_classes, 110)
    y = np.c_[first, X[:, 2] > 1, np.ones(110, int), first[::-1]]
    check(tree_for(criterion, n_classes, categorical_features=[4]), X, y, np.ones(110), {4})


@pytest.mark.parametrize("n_features", [40, 300])
def test_rows_of_many_chunks_and_rows_that_are_read_by_column(n_features):
    X, y = numbers(150, n_features, 0)
    check(forest_for(0, 1, max_features=None, max_depth=3), X, y, np.ones(150))
    check(forest_for(0, 1, max_features=0.5), X, y, np.ones(150))


def test_ranks_too_far_apart_to_be_sorted_as_words():
    x = np.arange(2**24, dtype=np.float32)[:, None]
    y = np.sin(x[:, 0].astype(float))
    forest = forest_for(0, 1, max_samples=150, max_depth=2).fit(x, y)
    rows, [tree] = np.unique(forest.estimators_samples_[0]), naive.trees_of(forest)
    gain = naive.gain("squared_error", y[rows], np.ones(150), x[rows, 0] <= tree.threshold[0])
    assert gain == pytest.approx(naive.best_gain("squared_error", x[rows], y[rows], np.ones(150)), rel=1e-6)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_scores_of_levels(n_classes):
    frame, y = many_levels(200, n_classes, n_levels=25)
    forest = forest_for(n_classes, 1, max_features=None).fit(frame, y)
    [tree], [copies], X = naive.trees_of(forest), naive.copies(forest, 200), forest.encode(frame)
    by_fold = tree.fold_scores.reshape(FOLDS, -1)[folds_of(forest._model.seeds[0], 200)]
    levels, X[:, 1] = X[:, 1].copy(), [naive.level_score(tree, own, 1, level) for own, level in zip(by_fold, X[:, 1])]
    assert np.any(tree.kind == SCORED)
    as_numbers = tree._replace(kind=np.where(tree.kind == SCORED, 2, tree.kind))
    found = naive.rows_by_node(as_numbers, X, np.flatnonzero(copies))
    for node in np.flatnonzero(tree.child):
        rows = found[node]
        columns = X[rows] if len(np.unique(levels[rows])) > 1 else X[rows][:, ::2]
        gain = naive.gain(forest.criterion, y[rows], copies[rows], np.isin(rows, found[tree.child[node]]))
        best = naive.best_gain(forest.criterion, columns, y[rows], copies[rows])
        assert gain >= best - 1e-6 * naive.loss(forest.criterion, y[rows], copies[rows])


@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize(("criterion", "n_classes"), SERVED)
def test_nodes_describe_their_rows_and_keep_to_the_limits(criterion, n_classes, family):
    X, y = table(criterion, n_classes)
    X[1:3, 2], weight = (np.inf, -np.inf), np.arange(len(y)) % 2 + 1
    least_gain = 1e-3 * naive.loss(criterion, y, np.ones(len(y))) / len(y)
    limits = {"min_samples_split": 4, "min_weight_fraction_leaf": 0.01, "min_impurity_decrease": least_gain}
    kind = getattr(fastrf, family + ("Classifier" if n_classes else "Regressor"))
    for options in {}, limits:
        forest = kind(2, criterion=criterion, bootstrap=False, categorical_features=[4], random_state=0, **options)
        forest.fit(X, y, weight)
        for view, tree in zip((each.tree_ for each in forest), naive.trees_of(forest)):
            found = naive.rows_by_node(tree, X, range(len(y)))
            assert len(found) == len(tree.kind)
            losses = {node: naive.loss(criterion, y[rows], weight[rows]) for node, rows in found.items()}
            expected = sorted(losses[node] / weight[rows].sum() for node, rows in found.items())
            assert np.sort(view.impurity) == pytest.approx(expected, rel=1e-6, abs=1e-12)
            for node, rows in found.items():
                assert tree.count[node] == len(rows)
                assert tree.weight[node] / tree.weight[0] == pytest.approx(weight[rows].sum() / weight.sum())
                assert weight[rows].sum() >= forest.min_weight_fraction_leaf * weight.sum()
                if left := tree.child[node]:
                    gain = losses[node] - losses[left] - losses[left + 1]
                    assert len(rows) >= forest.min_samples_split
                    assert gain >= forest.min_impurity_decrease * weight.sum() - 1e-5 * losses[node]
                else:
                    targets = y[rows, None] == np.unique(y) if n_classes else y[rows, None]
                    assert naive.leaf_value(tree, node) == pytest.approx(np.average(targets, 0, weight[rows]))


def test_a_limit_on_the_gain_stops_no_split_that_reaches_it():
    X, y = numbers(190, 3, 0)
    [tree] = naive.trees_of(tree_for("squared_error", 0, min_impurity_decrease=0.002).fit(X, y))
    for node, rows in naive.rows_by_node(tree, X, range(190)).items():
        best = naive.best_gain("squared_error", X[rows], y[rows], np.ones(len(rows)))
        assert bool(tree.child[node]) == (best >= 0.002 * 190)


def test_random_cuts_are_uniform_and_the_best_of_them_is_taken():
    X, y = numbers(190, 2, 0)
    forest = fastrf.ExtraTreesRegressor(6, max_features=1, random_state=0).fit(X, y)
    shares = []
    for tree, node, rows, _ in nodes_of(forest, X):
        if tree.child[node]:
            values = X[rows, tree.feature[node]]
            shares.append((tree.threshold[node] - values.min()) / np.ptp(values))
    assert kstest(shares, "uniform").pvalue > 0.001
    flags = np.c_[X > 0, X > 1, X < -1].astype(float)  # each has only one cut
    check(tree_for("squared_error", 0, splitter="random"), flags, y, np.ones(190))


@pytest.mark.parametrize("n_candidates", [1, 3])
def test_each_node_tries_as_many_features_as_asked_that_vary_in_it(n_candidates):
    """So the best of all is among them as often as chance has it."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(190, 6)), rng.random((190, 12)) < 0.04]
    forest, y = forest_for(0, 20 // n_candidates, max_features=n_candidates), rng.normal(size=190)
    n_best = expected = variance = 0
    for tree, node, rows, weight in nodes_of(forest.fit(X, y), X):
        if len(rows) >= 8:
            gains = np.array([naive.best_gain("squared_error", x[:, None], y[rows], weight) for x in X[rows].T])
            n_varying, is_best = np.isfinite(gains).sum(), gains > gains.max() * (1 - 1e-5)
            chance = 1 - np.prod(1 - is_best.sum() / (n_varying - np.arange(n_candidates)))
            n_best, expected, variance = (
                n_best + is_best[tree.feature[node]],
                expected + chance,
                variance + chance * (1 - chance),
            )
    assert abs(n_best - expected) < 4 * np.sqrt(variance) < 0.5 * expected
