"""Each split's gain is the brute-force best, whichever search found it."""

import functools
import math

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.base import clone

import naive
from brute_force import CRITERIA, WEIGHTS, awkward, check, tree_for
from fastrf import DecisionTreeClassifier, ExtraTreesClassifier, RandomForestRegressor
from fastrf.fitting import settings
from fastrf_kernels import Inputs, Settings
from fastrf_kernels.growing import collect as collecting
from fastrf_kernels.growing import rounds as growing
from fastrf_kernels.growing.sparse_input import compacted
from fastrf_kernels.growing.splitting.buckets import BUCKETS_MAX
from fastrf_kernels.growing.splitting.search import PAIRS_MAX
from fastrf_kernels.growing.summaries.targets import NARROW_TARGET_WEIGHT_MAX
from fastrf_kernels.parallel.tasks import run
from fastrf_kernels.simd.network import VECTOR_COUNTS
from samples import forest_for, mixed, numbers, same_trees

SWITCHES = [16, PAIRS_MAX, *(16 * count for count in VECTOR_COUNTS), NARROW_TARGET_WEIGHT_MAX]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(("criterion", "n_classes"), CRITERIA)
def test_both_sides_of_each_switch(criterion, n_classes, weights):
    for n_rows in [2, 3, *(size + step for size in SWITCHES for step in (0, 1)), 2 * BUCKETS_MAX + 200]:
        rng = np.random.default_rng(n_rows)
        X, y = awkward(rng, n_rows, criterion, n_classes)
        check(
            tree_for(criterion, n_classes, max_depth=1),
            X,
            y + (criterion == "poisson" and not y.any()),
            WEIGHTS[weights](rng, n_rows),
        )


@pytest.fixture(params=["together", "all_pairs", "small_sort", "few_keys", "histogram", "sweep"])
def each_search(request, monkeypatch):
    monkeypatch.setattr(settings, "Settings", functools.partial(settings.Settings, search=request.param))


@pytest.mark.parametrize(("criterion", "n_classes"), CRITERIA[:6])
def test_each_search_by_itself(criterion, n_classes, each_search):
    for least, weights in (1, "none"), (4, "whole"), (1, "real"):
        rng = np.random.default_rng(least)
        X, y = awkward(rng, 130, criterion, n_classes)
        check(tree_for(criterion, n_classes, min_samples_leaf=least), X, y, WEIGHTS[weights](rng, 130))


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("gini", 3), ("squared_error", 0)])
def test_each_search_on_several_outputs(criterion, n_classes, each_search):
    for n_rows, options, weights in (
        (70, {}, "none"),
        (90, {"min_samples_leaf": 4}, "real"),
        (900, {"max_depth": 1}, "whole"),
    ):
        rng = np.random.default_rng(n_rows)
        X, first = awkward(rng, n_rows, criterion, n_classes)
        y = np.c_[first, X[:, 0] > 0.5, np.zeros(n_rows, int), rng.permutation(first)]
        check(tree_for(criterion, n_classes, **options), X, y, WEIGHTS[weights](rng, n_rows))


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("squared_error", 0)])
def test_each_search_under_monotonic_constraints(criterion, n_classes, each_search):
    """Each node's split is the best of those that keep the trend, and keep both means within the node's bounds."""
    rng, trends = np.random.default_rng(n_classes), [1, -1, 0, 1]
    (X, y), weight = awkward(rng, 150, criterion, n_classes), WEIGHTS["whole"](rng, 150)
    y = y ^ (rng.random(150) < 0.3) if n_classes else np.cbrt(y) + rng.normal(size=150)
    [tree] = naive.trees_of(tree_for(criterion, n_classes, monotonic_cst=trends).fit(X, y, weight))
    found, bounds = naive.rows_by_node(tree, X, range(150)), {0: (-np.inf, np.inf)}

    def means(rows, left):
        return np.array([np.average(y[rows][side], weights=weight[rows][side]) for side in (left, ~left)])

    def is_allowed(node, trend, left, slack):
        (low, high), pair = bounds[node], means(found[node], left)
        return not trend or (np.diff(pair) * trend > -slack and low - slack < min(pair) <= max(pair) < high + slack)

    for node, rows in sorted(found.items()):
        cuts = [(trend, left) for trend, x in zip(trends, X[rows].T) for left in naive.partitions(x, False)]
        allowed = [left for trend, left in cuts if is_allowed(node, trend, left, -1e-5)]
        best = max((naive.gain(criterion, y[rows], weight[rows], left) for left in allowed), default=-np.inf)
        if not (child := tree.child[node]):
            assert best < 1e-9
            continue
        trend, left, (low, high) = trends[tree.feature[node]], np.isin(rows, found[child]), bounds[node]
        assert is_allowed(node, trend, left, 1e-5)
        assert naive.gain(criterion, y[rows], weight[rows], left) >= best - 1e-6 * naive.loss(
            criterion, y[rows], weight[rows]
        )
        middle = np.clip(means(rows, left).mean(), low, high)
        bounds[child], bounds[child + 1] = [(low, middle), (middle, high)][::trend] if trend else [(low, high)] * 2


@pytest.mark.parametrize(
    "shape", [np.exp, lambda z: 1000 + z, lambda z: np.exp(5 * z) * (z > 0), lambda z: 1.0 * (z > 2)]
)
def test_poisson_on_awkward_targets(shape):
    for n_rows, max_depth in (120, None), (500, 2), (3_000, 1):
        rng = np.random.default_rng(n_rows)
        X = rng.normal(size=(n_rows, 2))
        y = shape(X[:, 0] / 2 + rng.normal(size=n_rows))
        check(tree_for("poisson", 0, max_depth=max_depth), X, y, np.ones(n_rows))


@pytest.mark.parametrize("level", [1e6, 1e8])
@pytest.mark.parametrize(("weights", "n_outputs"), [("none", 1), ("real", 1), ("none", 2)])
def test_poisson_far_from_zero(level, weights, n_outputs):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(200, 2)), WEIGHTS[weights](rng, 200)
    y, tree = level + X[:, :1] / 4 + rng.normal(size=(200, n_outputs)), tree_for("poisson", 0, max_depth=4)
    check(tree, X, y.squeeze(), weight)
    assert tree.tree_.impurity[0] == pytest.approx(naive.loss("poisson", y, weight) / weight.sum(), rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("criterion", "n_classes", "n_outputs"), [*((*each, 1) for each in CRITERIA[:6]), ("gini", 3, 2)]
)
def test_all_random_cuts_at_once_gain_what_the_sweep_does(criterion, n_classes, n_outputs, monkeypatch):
    rng = np.random.default_rng(n_classes)
    X, y = awkward(rng, 700, criterion, n_classes)
    X = np.c_[X, rng.normal(size=(700, 15))]
    X[rng.random(X.shape) < 0.05], y = np.nan, np.c_[y, rng.permutation(y)][:, :n_outputs]
    tree = tree_for(criterion, n_classes, splitter="random", max_depth=3, min_samples_leaf=20)
    monkeypatch.setattr(settings, "Settings", functools.partial(Settings, search="one_by_one"))
    at_once = clone(tree).fit(X, y).tree_
    monkeypatch.setattr(settings, "Settings", functools.partial(settings.Settings, search="sweep"))
    assert np.array_equal(tree.fit(X, y).tree_.threshold, at_once.threshold)
    assert np.array_equal(
        np.bincount(tree.apply(X)).compress(at_once.feature < 0), at_once.n_node_samples[at_once.feature < 0]
    )


def test_empty_columns_change_nothing_but_the_numbering():
    X, y = numbers(300, 200, 3)
    X, places = sparse.csr_array(X * (X > 1.5)), np.arange(200) * 5_000
    hashed = sparse.csr_array((X.data, places[X.indices], X.indptr), (300, 10**6))
    narrow, wide = (forest_for(3, max_features=0.1).fit(each, y) for each in (X, hashed))
    assert np.array_equal(wide.predict_proba(hashed), narrow.predict_proba(X.toarray()))
    assert np.array_equal(wide.predict_proba(hashed[:20]), narrow.predict_proba(X)[:20])


@pytest.mark.parametrize(
    ("n_columns", "density", "is_dense"),
    [(16, 0.001, True), (128, 0.001, False), (129, 0.001, False), (129, 0.2, True)],
)
def test_sparse_input_is_made_dense_only_if_that_is_not_much_larger(n_columns, density, is_dense):
    X = sparse.random_array((20_000, n_columns), density=density, rng=0, format="csr")
    assert compacted(Inputs(X), Settings("gini", 3))[0].sparse != is_dense


@pytest.mark.parametrize("weight_bits", range(14, 20))
def test_rows_that_just_fit_a_sorted_word_or_just_do_not(weight_bits):
    """Keys and places take up to 8 bits each, and one heavy row takes the rest."""
    X, y = awkward(np.random.default_rng(weight_bits), 190, "squared_error", 0)
    check(tree_for("squared_error", 0), X, y, np.r_[2.0**weight_bits - 1, np.ones(189)])


@pytest.mark.parametrize("least", [1, 7])
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(("criterion", "n_classes"), CRITERIA)
def test_whole_trees_on_bags_with_gaps(criterion, n_classes, weights, least):
    rng = np.random.default_rng([least, n_classes, len(weights)])
    X, y = awkward(rng, 220, criterion, n_classes)
    X[:, :2][rng.random((220, 2)) < 0.15] = np.nan
    forest = forest_for(n_classes, 1, criterion=criterion, max_features=None, min_samples_leaf=least)
    check(forest, X, y, WEIGHTS[weights](rng, 220))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("criterion", "n_classes"), CRITERIA[:5])
def test_large_nodes_need_windows_within_windows(criterion, n_classes, seed):
    """scikit-learn's sorted scan is the reference here, since brute force would take too long."""
    from sklearn import tree

    rng = np.random.default_rng(seed)
    X, y = awkward(rng, 60_000, criterion, n_classes)
    X, weight = X.astype(np.float32), WEIGHTS[list(WEIGHTS)[seed % 3]](rng, 60_000)
    parameters = {"criterion": criterion, "max_depth": 1, "min_samples_leaf": [1, 1, 1, 9_000][seed]}
    theirs = (tree.DecisionTreeClassifier if n_classes else tree.DecisionTreeRegressor)(**parameters)
    models = tree_for(n_classes=n_classes, **parameters), theirs
    ours, best = (naive.gain(criterion, y, weight, model.fit(X, y, weight).apply(X) == 1) for model in models)
    assert ours >= best - 1e-6 * naive.loss(criterion, y, weight)


@pytest.mark.parametrize("n_classes", [0, 2, 40])
def test_drawn_features_get_their_best_split(n_classes):
    X, y = numbers(260, 300, n_classes)  # wide enough for ranks by column
    check(forest_for(n_classes, 1, max_features=20), X, y, np.ones(260))


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(("criterion", "n_classes"), CRITERIA[:6])
def test_subsets_of_levels(criterion, n_classes, weights):
    rng = np.random.default_rng(n_classes)
    X, y = awkward(rng, 150, criterion, n_classes)
    X[:, 0] = rng.permutation(7)[np.digitize(X[:, 0], [-1.2, -0.6, -0.2, 0.2, 0.6, 1.2])]
    X[::9, 0], y = np.nan, y + (criterion == "poisson")
    check(tree_for(criterion, n_classes, categorical_features=[0]), X[:, :2], y, WEIGHTS[weights](rng, 150), {0})


def test_many_levels_of_many_classes_are_grouped_by_class():
    levels = np.random.default_rng(0).permutation(3_000) % 60
    tree = DecisionTreeClassifier(categorical_features=[0]).fit(levels[:, None], levels * 7 % 4)
    assert tree.get_n_leaves() == 4


@pytest.mark.parametrize(("criterion", "n_classes"), CRITERIA)
def test_sparse_input(criterion, n_classes, kept_sparse):
    rng = np.random.default_rng(n_classes)
    X = np.round(rng.normal(size=(120, 12)) * 3) * (rng.random((120, 12)) < np.linspace(0.05, 1.1, 12))
    X[:, -1] += 20
    stored = sparse.csc_array(X)
    stored.data[:300:7] = 0  # zeros may be stored too
    y = awkward(rng, 120, criterion, n_classes)[1]
    for max_features in None, 2:
        check(
            tree_for(criterion, n_classes, max_features=max_features),
            stored.toarray(),
            y,
            rng.random(120),
            given=stored,
        )


@pytest.mark.parametrize(("criterion", "n_classes"), CRITERIA[1:])
def test_several_outputs(criterion, n_classes):
    rng = np.random.default_rng(0)
    (X, first), (_, second) = (awkward(rng, 90, criterion, n_classes) for _ in range(2))
    check(tree_for(criterion, n_classes), X, np.c_[first, second] + (criterion == "poisson"), rng.random(90))


@pytest.mark.parametrize(("criterion", "n_classes"), CRITERIA)
def test_ties_ignore_row_order_and_repeats(criterion, n_classes):
    rng = np.random.default_rng(1)
    X, y, weight = rng.integers(4, size=(150, 6)), rng.integers(n_classes or 3, size=150), rng.integers(4, size=150)
    repeated = rng.permutation(np.repeat(np.arange(150), weight))
    first, second = (
        tree_for(criterion, n_classes, max_features=3).fit(*data).tree_
        for data in ((X, y, weight), (X[repeated], y[repeated]))
    )
    assert np.array_equal(first.feature, second.feature)
    assert np.array_equal(first.threshold, second.threshold)


def test_more_distinct_values_than_float32_can_count():
    n_rows, boundary = 2**24 + 5_000, 2**24 + 1_001
    x = np.arange(n_rows, dtype=np.float64)[:, None]
    tree = DecisionTreeClassifier().fit(x, x[:, 0] > boundary).tree_
    assert (tree.node_count, int(tree.threshold[0]), tree.n_node_samples[1]) == (3, boundary, boundary + 1)


@pytest.fixture
def rounds(monkeypatch):
    """The number of trees that each round of a fit starts."""
    counts = []
    monkeypatch.setattr(growing, "run", lambda *arguments: counts.append(run(*arguments)) or counts[-1])
    return counts


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("short_of", ["table", "forest"])
def test_too_little_room_costs_only_rounds(short_of, n_jobs, rounds, monkeypatch):
    X, y = mixed(600)
    forest, room_for = forest_for(3, 40, min_samples_leaf=2, n_jobs=n_jobs), growing._room_for
    expected = clone(forest).fit(X, y)
    if short_of == "table":
        monkeypatch.setattr(growing, "_room_for", lambda *plan: room_for(*plan)._replace(table=20))
    else:
        monkeypatch.setattr(growing, "_UNSEEN_VALUES_MAX", 0)
        monkeypatch.setattr(collecting, "_BACKLOG_BYTES_MIN", 0)
        monkeypatch.setattr(collecting.Collector, "expect", lambda *_: None)
        X, y, expected = X[:30], y[:30], clone(forest.set_params(n_estimators=400)).fit(X[:30], y[:30])
    rounds.clear()
    assert same_trees(forest.fit(X, y), expected)
    assert len(rounds) > 2


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_fit_of_small_trees_is_watched_for_ctrl_c_once_it_proves_long(n_jobs, monkeypatch):
    X, y = mixed(600)
    forest, were_watched = forest_for(3, 40, n_jobs=n_jobs), []
    monkeypatch.setattr(growing, "run", lambda *arguments: were_watched.append(arguments[3]) or run(*arguments))
    expected = clone(forest).fit(X, y)
    assert were_watched == [False]
    monkeypatch.setattr(growing, "_UNWATCHED_WORK", 50_000)
    assert same_trees(forest.fit(X, y), expected)
    assert were_watched == [False, False, True]


@pytest.mark.parametrize(
    "options", [{"max_depth": 5}, {"max_leaf_nodes": 20}, {"max_depth": 4, "combined_features": 3}]
)
def test_shallow_trees_are_grown_once(options, rounds):
    forest_for(6, 30, **options).fit(*mixed(2000, 6))
    assert sum(rounds) == 30


@pytest.mark.parametrize("n_rows", [30_000, 2**20, 2**20 + 1])
def test_packed_amounts_stay_exact_beside_a_giant_target(n_rows):
    """Two columns nearly tie, and the targets have few values, so rounding would err the same way in all rows."""
    rng = np.random.default_rng(0)
    x = rng.random(n_rows)
    X, y = np.c_[x + rng.normal(0, 1e-4, n_rows), x], 0.3 + (x > 0.4) * 1.0
    y[np.argsort(x)[n_rows // 2]] = np.sqrt(n_rows)
    weight, is_left = np.ones(n_rows), tree_for("squared_error", 0, max_depth=1).fit(X, y).apply(X) == 1
    gain, best = (naive.gain("squared_error", y, weight, left) for left in (is_left, x <= 0.4))
    assert gain >= best - 1e-6 * naive.loss("squared_error", y, weight)


@pytest.mark.parametrize("n_columns", [40, 64, 70])
def test_a_small_sparse_node_draws_each_pair_of_columns_equally_often(n_columns, kept_sparse, monkeypatch):
    """Column j sets the row of target j apart, so of two candidates the root takes the one with the higher number."""
    monkeypatch.setattr("fastrf_kernels.growing.splitting.sparse._ROWS_PER_COLUMN_ROW", 100)
    X = sparse.csr_array((np.ones(n_columns), (np.arange(n_columns), np.arange(n_columns))), (2 * n_columns, n_columns))
    y = np.r_[10.0 + np.arange(n_columns), -10.0 - np.arange(n_columns)]
    forest = RandomForestRegressor(20_000, max_features=2, max_depth=1, bootstrap=False, random_state=0)
    found = np.bincount(forest.fit(X, y).arrays_.feature[::3], minlength=n_columns)
    assert found[0] == 0
    assert stats.chisquare(found[1:], 20_000 * np.arange(1, n_columns) / math.comb(n_columns, 2)).pvalue > 1e-3


@pytest.mark.parametrize("classes", [[2] * 9, [3, 4, 5], [2, 5, 2]])
@pytest.mark.parametrize(("heaviest", "least"), [(1, 1), (1, 30), (900, 1), (10**5, 1)])
def test_many_indicators_share_packed_words(classes, heaviest, least):
    """Heavier nodes fit fewer in a word, and the heaviest none. One class is rare, and one column is crowded."""
    rng = np.random.default_rng(heaviest)
    X = rng.normal(size=(600, 3)).clip([-9, 0, -9], None)
    y = np.column_stack([(X[:, i % 3] + rng.normal(size=600)).astype(int) % n for i, n in enumerate(classes)])
    y[:, 0] = np.where(np.arange(600) < 597, y[:, 0] % (classes[0] - 1), classes[0] - 1)
    check(tree_for("gini", 2, max_depth=2, min_samples_leaf=least), X, y, rng.integers(heaviest, size=600) + 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_columns", [5, 16, 37])
def test_random_cuts_do_not_depend_on_the_layout_of_the_rows(n_columns, dtype):
    X, y = numbers(600, n_columns, 0)
    X, tree = X.astype(dtype), tree_for("squared_error", 0, splitter="random")
    by_rows, by_columns = (clone(tree).fit(layout(X), y).tree_ for layout in (np.ascontiguousarray, np.asfortranarray))
    assert np.array_equal(by_rows.threshold, by_columns.threshold)


@pytest.mark.parametrize("rows_per_column_row", [0, 1000])
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize(("criterion", "n_classes"), CRITERIA)
def test_many_rare_sparse_columns(criterion, n_classes, n_outputs, rows_per_column_row, kept_sparse, monkeypatch):
    """Most are ruled out by their rows alone. They are read by columns, in several batches, or by rows."""
    monkeypatch.setattr("fastrf_kernels.growing.splitting.sparse._ROWS_PER_COLUMN_ROW", rows_per_column_row)
    rng = np.random.default_rng([n_classes, n_outputs])
    X = rng.normal(size=(70, 75)) * (rng.random((70, 75)) < rng.permutation(np.geomspace(0.02, 0.7, 75)))
    y = np.column_stack([awkward(rng, 70, criterion, n_classes)[1] for _ in range(n_outputs)]) + (
        criterion == "poisson"
    )
    tree = tree_for(criterion, n_classes, max_depth=4)
    check(tree, X, y.squeeze(), rng.random(70), given=sparse.csr_array(X))


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
@pytest.mark.parametrize("n_columns", [3, 4, 7, 200])
def test_random_cuts_are_the_same_in_narrow_cells(n_columns, dtype):
    """Some values are neighbours in float32, so a cut lies between them only in float64."""
    X, y = numbers(900, n_columns, 0)
    X = (X * 300).astype(dtype)
    if dtype == np.float32:
        X[:, 0], X[::9, 1], X[::50, 2] = -1 + (X[:, 0] // 100) * 2.0**-23, np.nan, np.inf
    tree = tree_for("squared_error", 0, splitter="random")
    narrow, wide = (clone(tree).fit(given, y).arrays_ for given in (X[::-1], X[::-1].astype(float)))
    assert all(np.array_equal(*pair) for pair in zip(narrow, wide))


@pytest.mark.parametrize(("least", "weights"), [(1, "none"), (40, "whole"), (1, "real")])
@pytest.mark.parametrize(("criterion", "n_classes"), CRITERIA[:6])
def test_large_nodes_on_columns_with_a_few_values(criterion, n_classes, least, weights):
    rng = np.random.default_rng([least, n_classes])
    X, y = rng.integers([2, 3, 5, 6, 7], size=(900, 5)) * 1.0, awkward(rng, 900, criterion, n_classes)[1]
    X[rng.random(900) < 0.1, 1] = np.nan
    check(tree_for(criterion, n_classes, max_depth=3, min_samples_leaf=least), X, y, WEIGHTS[weights](rng, 900))


def test_spare_random_cuts_are_put_back():
    """How many are drawn depends on the thread's earlier nodes, and so on whether it grew the earlier trees."""
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 40)) < np.geomspace(0.0005, 0.5, 40), rng.integers(2, size=3000)
    at_once = ExtraTreesClassifier(4, max_features=3, n_jobs=1, random_state=0)
    one_by_one = clone(at_once).set_params(warm_start=True)
    for n_trees in range(1, 5):
        one_by_one.set_params(n_estimators=n_trees).fit(X, y)
    assert np.array_equal(at_once.fit(X, y).arrays_.feature, one_by_one.arrays_.feature)
