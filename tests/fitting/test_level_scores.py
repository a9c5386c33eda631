"""Columns with many levels, which each tree splits by scores of its own."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import roc_auc_score

import fastrf
import naive
from fastrf_kernels.embed import predict_row
from fastrf_kernels.forest.arrays import SCORED
from fastrf_kernels.predicting.training_rows import training_leaves
from fastrf_kernels.sampling.bags import FOLDS, folds_of
from samples import forest_for, many_levels, same_trees

pytestmark = pytest.mark.filterwarnings("ignore:column .* unseen at fit")
FORESTS = {
    "numbers": (0, forest_for(0, 19)),
    "two classes": (2, forest_for(2, 19)),
    "20 classes": (20, forest_for(20, 3, min_samples_leaf=3)),
    "random cuts": (3, fastrf.ExtraTreesClassifier(5, random_state=0)),
    "sweep": (0, forest_for(0, 3, criterion="absolute_error")),
    "pruned": (0, forest_for(0, 3, max_leaf_nodes=30, top_features=2, subspace=2, max_features=2)),
}


@pytest.fixture(params=FORESTS)
def fitted(request):
    n_classes, forest = FORESTS[request.param]
    X, y = many_levels(n_classes=n_classes)
    assert SCORED in forest.fit(X, y).arrays_.kind
    return forest, X, y


def test_every_way_of_predicting_agrees_with_the_scores(fitted):
    forest, new = fitted[0], many_levels(700, seed=1, n_levels=70)[0]
    predict, encoded = getattr(forest, "predict_proba", forest.predict), forest.encode(new)
    assert np.array_equal(forest.apply(new), naive.leaves(forest, encoded))
    expected, out = predict(new).reshape(700, -1), np.empty(forest.arrays_.n_values)
    for row in range(30):
        predict_row(forest.arrays_, np.ascontiguousarray(encoded[row]), out)
        assert np.array_equal(out, expected[row])
    assert np.array_equal(predict(new[:5]).reshape(5, -1), expected[:5])


def test_training_leaves_hold_the_rows_that_the_trees_counted(fitted):
    forest, X, _ = fitted
    leaves = training_leaves(forest._model.soft, forest.encode(X), forest._model.bags, 2)
    for tree, own, copies in zip(naive.trees_of(forest), leaves, naive.copies(forest, len(X))):
        assert np.array_equal(np.bincount(own[copies > 0], minlength=len(tree.kind)), tree.count * (tree.child == 0))


def test_scores_rank_the_shrunk_means_of_the_bag_and_of_its_other_folds():
    X, y = many_levels(n_levels=150)
    forest = forest_for(0, 2).fit(X, y)
    places = np.nan_to_num(forest.encode(X)[:, 1], nan=-1).astype(int) + 2
    for tree, copies, seed in zip(naive.trees_of(forest), naive.copies(forest, 400), forest._model.seeds.tolist()):
        in_bag, n_places = copies > 0, len(tree.level_scores)
        centred, n = y - y[in_bag].mean(), in_bag.sum()
        counts, sums = np.bincount(places, in_bag, n_places), np.bincount(places, centred * in_bag, n_places)
        between, k = np.sum(sums**2 / np.maximum(counts, 1)), np.count_nonzero(counts)
        within = (centred[in_bag] @ centred[in_bag] - between) / (n - k)
        prior = within * (n - counts @ counts / n) / (between - (k - 1) * within)
        means = [sums / (counts + prior)]
        for fold in range(FOLDS):
            used = in_bag & ((folds_of(seed, 400) != fold) | (counts[places] >= max(5, prior)))
            means.append(np.bincount(places, centred * used, n_places) / (np.bincount(places, used, n_places) + prior))
        ranks = np.concatenate([tree.level_scores, tree.fold_scores])
        assert np.diff(np.concatenate(means)[np.argsort(ranks)]).min() > -1e-5
        assert not np.array_equal(tree.level_scores, tree.fold_scores[:n_places])


@pytest.mark.parametrize("kind", [fastrf.RandomForestRegressor, fastrf.ExtraTreesRegressor])
@pytest.mark.parametrize("n_levels", [800, 10**9])
def test_a_useless_column_costs_little(kind, n_levels):
    X, y = make_friedman1(3000, noise=1, random_state=0)
    X = pd.DataFrame(X).add_prefix("x")
    with_ids = X.assign(id=[f"id {code}" for code in np.random.default_rng(0).integers(n_levels, size=3000)])
    plain, added = (
        kind(40, random_state=0).fit(own[:2000], y[:2000]).score(own[2000:], y[2000:]) for own in (X, with_ids)
    )
    assert added > plain - 0.02


def test_an_id_is_no_candidate_and_takes_no_room():
    X = pd.DataFrame({"id": [f"id {row}" for row in range(200)], "x": np.arange(200)})
    forest = forest_for(2, max_features=1).fit(X, X.x > 99)
    assert (forest.feature_importances_.tolist(), forest.arrays_.level_scores.size) == ([0, 1], 0)


def test_coin_flips_cannot_be_told_out_of_bag():
    X, y = many_levels(4000, n_levels=1000)[0], np.random.default_rng(5).integers(2, size=4000)
    shares = forest_for(2, 60, oob_score=True).fit(X, y).oob_decision_function_
    assert roc_auc_score(y, shares[:, 1]) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("n_classes", [2, 5, 40])
def test_a_column_that_tells_the_class_is_learned(n_classes):
    rng = np.random.default_rng(0)
    codes = rng.integers(300, size=4000)
    X = pd.DataFrame({"a": [f"level {code}" for code in codes], "noise": rng.random(4000)})
    assert forest_for(2, 40).fit(X[:3000], codes[:3000] % n_classes).score(X[3000:], codes[3000:] % n_classes) > 0.97


def test_several_outputs():
    X, y = many_levels(3000)
    Y = np.c_[y, X.noise - y]
    with_shop, without = (
        forest_for(0, 30, max_features=None).fit(own[:2000], Y[:2000]).score(own[2000:], Y[2000:])
        for own in (X, X.drop(columns="shop"))
    )
    assert with_shop > without + 0.15


def test_common_levels_that_matter_only_through_another_column():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(12, size=4000), rng.normal(size=4000)
    X, y = pd.DataFrame({"a": [f"level {code}" for code in codes], "x": x}), x * rng.normal(size=12)[codes]
    assert fastrf.RandomForestRegressor(30, random_state=0).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.95


def test_gap_proximities_give_the_forests_predictions():
    (X, y), new = many_levels(), many_levels(50, seed=1)[0]
    forest = forest_for(0, 40, oob_score=True).fit(X, y, np.linspace(0.1, 2, 400))
    proximity = fastrf.Proximity(forest, X, "gap")
    np.testing.assert_allclose(proximity @ y, forest.oob_prediction_)
    np.testing.assert_allclose(proximity.to_sparse() @ y, forest.oob_prediction_)
    np.testing.assert_allclose(proximity.query(new) @ y, forest.predict(new))


def test_intervals_cover_with_rare_levels():
    X, y = many_levels(5000, n_levels=600)
    forest = fastrf.RandomForestQuantileRegressor(random_state=0).fit(X[:2000], y[:2000])
    for (low, high), slack in (
        (forest.predict_interval(X[2000:]).T, 0.03),
        (forest.predict(X[2000:], [0.05, 0.95]).T, 0.05),
    ):
        assert np.mean((low <= y[2000:]) & (y[2000:] <= high)) == pytest.approx(0.9, abs=slack)


def test_shap_and_partial_dependence():
    X, y = many_levels(150, n_levels=20)
    forest = forest_for(0, 2, max_depth=5).fit(X, y)
    expected = [
        np.mean([naive.shapley(tree, x) for tree in naive.trees_of(forest)], axis=0) for x in forest.encode(X[:9])
    ]
    np.testing.assert_allclose(fastrf.shap_values(forest, X[:9]), np.squeeze(expected), atol=1e-12)
    result = fastrf.partial_dependence(forest, X, "shop")
    np.testing.assert_allclose(
        result.average[0], [forest.predict(X.assign(shop=own)).mean() for own in result.grid_values[0]]
    )


def test_rules_and_views_name_the_levels():
    X, y = many_levels(n_levels=12)
    tree = forest_for(0, 1, max_depth=1).fit(X[["shop"]], y).tree(0)
    goes_left = tree.apply(X[["shop"]]) == 1
    assert set(tree.tree_.left_levels(0)) == {None if pd.isna(level) else level for level in X.shop[goes_left]}
    listed = tree.rules().split("{")[1].split("}")[0].split(", ")
    assert np.array_equal(X.shop.fillna("missing").isin(listed), goes_left == tree.rules().startswith("shop in"))


def test_trees_depend_on_neither_threads_nor_warm_starts():
    X, y = many_levels(n_classes=3)
    grown = forest_for(3, 5, warm_start=True, n_jobs=1).fit(X, y).set_params(n_estimators=12).fit(X, y)
    assert same_trees(grown, forest_for(3, n_jobs=2).fit(X, y))


def test_scored_and_exact_forests_merge_and_are_saved(tmp_path):
    X, y = many_levels()
    forests = [forest_for(0, 3, categorical_splits="exact"), forest_for(0, 3, random_state=1)]
    fastrf.merge([forest.fit(X, y) for forest in forests]).save(tmp_path / "model")
    assert SCORED not in forests[0].arrays_.kind
    np.testing.assert_allclose(
        fastrf.load(tmp_path / "model").predict(X), np.mean([own.predict(X) for own in forests], axis=0)
    )


@pytest.mark.parametrize("tree", [fastrf.DecisionTreeClassifier(), fastrf.C45Classifier()], ids=repr)
def test_single_trees_stay_exact_and_warn_of_an_id(tree):
    X, y = many_levels(100, 2, n_levels=10**9)
    with pytest.warns(fastrf.DataWarning, match="'shop' has 9. levels in 100 rows, like an id"):
        assert SCORED not in tree.fit(X, y).arrays_.kind


def test_an_id_does_not_blind_an_unsupervised_forest_or_forest_rc():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1200, 1))
    X = pd.DataFrame(x + rng.normal(0, 0.05, (1200, 3))).add_prefix("x").assign(id=[f"id {row}" for row in range(1200)])
    assert fastrf.UnsupervisedForest(20, random_state=0).fit(X[:800]).score_samples(X[800:]).mean() > 0.8
    assert forest_for(0, combined_features=2).fit(X[:800], x[:800, 0]).score(X[800:], x[800:, 0]) > 0.95
