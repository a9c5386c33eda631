"""Scorers, reports, sets of columns, standard errors, interactions and curves, against naive references."""

import itertools
import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import fastrf
import naive
from fastrf_kernels.analysis.jackknife import new_jackknife
from samples import forest_for, many_levels, mixed, numbers, same_trees


@pytest.mark.parametrize("scorer", ["roc_auc", metrics.roc_auc_score, metrics.get_scorer("roc_auc")])
def test_a_scorer_gets_probabilities(scorer):
    X, y = numbers(300, n_classes=2)
    forest = forest_for(2, 40, oob_score=scorer).fit(X, np.array(["no", "yes"])[y])
    assert forest.oob_score_ == pytest.approx(metrics.roc_auc_score(y, forest.oob_decision_function_[:, 1]))


def test_bare_metrics():
    X, y = numbers(300)
    forest = forest_for(3, 40, oob_score=metrics.log_loss).fit(X, y)
    assert forest.oob_score_ == pytest.approx(metrics.log_loss(y, forest.oob_decision_function_))
    forest.set_params(oob_score=metrics.cohen_kappa_score).fit(X, y)
    assert forest.oob_score_ == pytest.approx(
        metrics.cohen_kappa_score(y, forest.oob_decision_function_.argmax(axis=1))
    )


@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_report_with_weights(n_classes):
    (X, y), weight = numbers(300, n_classes=n_classes), np.arange(300) % 4 * 0.5
    forest = forest_for(n_classes, 40, oob_score=True).fit(X, y)
    report = fastrf.oob_report(forest, X, y, weight)
    if n_classes:
        shares = forest.oob_decision_function_[:, 1]
        assert report.auc == pytest.approx(metrics.roc_auc_score(y, shares, sample_weight=weight))
        assert report.brier_score == pytest.approx(metrics.brier_score_loss(y, shares, sample_weight=weight))
        assert report.class_errors == pytest.approx(
            1 - metrics.recall_score(y, shares > 0.5, average=None, sample_weight=weight)
        )
    else:
        assert report.r2 == pytest.approx(metrics.r2_score(y, forest.oob_prediction_, sample_weight=weight))
    y = np.random.default_rng(0).permutation(y)
    assert "bound" not in repr(fastrf.oob_report(forest.fit(X, y), X, y))


def test_importance_and_tuning_by_a_scorer():
    X, y = numbers(300, n_classes=2)
    forest = forest_for(2, 50, oob_score="roc_auc").fit(X, y)
    found = fastrf.oob_importance(forest, X, y, scoring="roc_auc", features={"first": [0], "all": range(5)})
    rng, is_out, areas = np.random.default_rng(0), naive.copies(forest, 300) == 0, []
    for _ in range(5):
        shares = naive.tree_predictions(forest, np.c_[X[rng.permutation(300), 0], X[:, 1:]])[..., 1]
        areas.append(metrics.roc_auc_score(y, (shares * is_out).sum(axis=0) / is_out.sum(axis=0)))
    assert found.mean[0] == pytest.approx(forest.oob_score_ - np.mean(areas))
    assert found.mean[1] == pytest.approx(forest.oob_score_ - 0.5, abs=0.05)
    tuning = fastrf.tune_max_features(forest, X, y, scoring="roc_auc", n_estimators=50)
    assert tuning.errors[tuning.max_features == 2] == pytest.approx(1 - forest.oob_score_)
    assert tuning.to_frame().roc_auc[tuning.max_features == 2].item() == pytest.approx(forest.oob_score_)
    assert ["2", f"{forest.oob_score_:.4g}"] in [line.split() for line in str(tuning).splitlines()]


def test_tuning_does_not_depend_on_the_seed():
    """A weak signal for a rare class, where 50 trees choose at random and fewer candidates are truly better."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 16))
    y = X.sum(axis=1) / 4 + rng.logistic(size=1500) > 3
    found = [fastrf.tune_max_features(forest_for(2, random_state=seed), X, y, scoring="roc_auc") for seed in range(4)]
    bests = sorted(tuning.best for tuning in found)
    assert bests[-2] <= 2 and bests[-1] <= 4  # about one seed in 16 gives 4
    assert fastrf.tune_max_features(forest_for(0), X, X[:, 0]).n_estimators == 200  # a clear case stops early


@pytest.mark.parametrize("kind", ["scorer", "survival", "quantile"])
def test_error_bars_of_the_whole_forest_cover_its_seed(kind):
    X, y = numbers(300, 8, n_classes=0)
    if kind == "survival":
        make, y = fastrf.RandomSurvivalForest, pd.DataFrame({"event": X[:, 7] < 1, "time": np.exp(y)})
    else:
        make = fastrf.RandomForestRegressor if kind == "scorer" else fastrf.RandomForestQuantileRegressor
    forests = [make(50, max_features=2, random_state=seed).fit(X, y) for seed in range(8)]
    found = [fastrf.oob_importance(each, X, y, scoring="r2" if kind == "scorer" else None) for each in forests]
    claimed = np.mean([each.std_error[2:] ** 2 for each in found])
    assert 0.7 < np.sqrt(claimed / np.var([each.mean[2:] for each in found], axis=0, ddof=1).mean()) < 2


def test_a_set_of_copies_is_worth_the_column():
    """The reference is the same forest, with its splits on the copy moved to the column."""
    X, y = numbers(600, n_classes=0)
    X = np.c_[X, X[:, 0]]
    forest = forest_for(0, 60, max_features=None).fit(X, y)
    found = fastrf.oob_importance(forest, X, y, features={"both": [0, 5], "one": 0, "other": [1]})
    alone = fastrf.oob_importance(forest, X, y)
    assert np.array_equal(found.mean[1:], alone.mean[:2])
    assert np.array_equal(found.per_case[:, 1:], alone.per_case[:, :2])
    forest._model.arrays.feature[(forest._model.arrays.feature == 5)] = 0
    assert found.mean[0] == pytest.approx(fastrf.oob_importance(forest, X, y).mean[0])


def test_the_selector_sees_among_far_more_columns_than_rows():
    rng, y = np.random.default_rng(0), np.arange(48) % 4
    X = rng.normal(size=(48, 2500))
    X[:, :12] += 3.5 * (y[:, None] == np.arange(12) % 4)
    selector = fastrf.OOBFeatureSelector(forest_for(4, 100), max_iter=12).fit(X, y)
    assert selector.support_[:12].sum() >= 8 and selector.support_[12:].sum() <= 1
    assert (selector.support_ | selector.undecided_)[:12].all()
    assert not np.any(selector.support_ & selector.undecided_)
    assert fastrf.OOBFeatureSelector(forest_for(4, 100), n_features=12).fit(X, y).support_[:12].sum() >= 11


@pytest.mark.filterwarnings("ignore:no column beats")
@pytest.mark.parametrize(("n_classes", "scoring"), [(2, None), (2, "roc_auc"), (0, None)])
def test_the_selector_is_cross_validated_by_itself_even_if_it_keeps_nothing(n_classes, scoring):
    X, y = numbers(120, 4, n_classes)
    selector = fastrf.OOBFeatureSelector(forest_for(n_classes), max_iter=9)
    useless, useful = (cross_val_score(selector, own, y, scoring=scoring, cv=2).mean() for own in (X[:, 2:], X))
    assert useless == pytest.approx(0.5 if n_classes else 0, abs=0.1)
    assert useful > useless + 0.2


def test_a_subspace_that_is_too_small_is_named_in_the_users_numbers():
    X, y = numbers(200, 6, n_classes=0)
    selector = fastrf.OOBFeatureSelector(forest_for(0, always_features=[4, 5], subspace=0.5), n_features=3).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [0, 4, 5]
    with pytest.raises(ValueError, match=r"always_features needs 2 features, but subspace=0.2 leaves each tree 1 of 6"):
        selector.set_params(estimator__subspace=0.2).fit(X, y)


def test_p_values():
    X, y = numbers(300, n_classes=0)
    selector = fastrf.OOBFeatureSelector(forest_for(0, 40)).fit(X, y)
    assert selector.p_values_[:2] == pytest.approx([0.5**selector.n_iter_] * 2)
    assert selector.p_values_[2:].min() > 0.05


@pytest.mark.parametrize("replace", [True, False])
def test_the_jackknife_is_the_sum_of_squared_covariances(replace):
    X, y = numbers(40, n_classes=0)
    forest = forest_for(0, 50, replace=replace).fit(X, y)
    copies, predicted = naive.copies(forest, 40), naive.tree_predictions(forest, X[:1])[:, 0, 0]
    presences = (copies > 0) / (np.exp(-1) if replace else 1 - 25 / 40) ** 0.75
    squares = sum(np.cov(each, predicted, ddof=0)[0, 1] ** 2 for each in presences.T)
    expected = squares - presences.var(axis=0, ddof=1).sum() * predicted.var() / 50
    centred, model = predicted - predicted.mean(), forest._model
    products = new_jackknife(model.bags).products
    assert centred @ products @ centred == pytest.approx(expected)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_standard_error_does_not_depend_on_the_other_rows(n_classes):
    X, y = mixed(300, n_classes)
    in_a_batch = fastrf.standard_error(forest_for(n_classes, 300).fit(X, y), X)
    forest = forest_for(n_classes, 300).fit(X, y)
    np.testing.assert_allclose(
        [fastrf.standard_error(forest, X[row : row + 1])[0] for row in range(20)], in_a_batch[:20]
    )


@pytest.mark.filterwarnings("ignore:.*(too few|never out of bag)")
@pytest.mark.parametrize(
    ("n_rows", "options", "arguments"),
    [
        (5000, {"max_samples": 20}, {}),
        (300, {}, {"sample_weight": np.where(np.arange(300) % 2, 20, 1)}),
        (300, {}, {"sample_weight": np.where(np.arange(300) % 10, 1, 20)}),
        (150, {"replace": False, "max_samples": 0.9}, {}),
        (300, {}, {"groups": np.arange(300) // 3}),
        (300, {"combined_features": 2}, {}),
    ],
)
def test_standard_errors_off_the_usual_bag(n_rows, options, arguments):
    X_new = numbers(100, seed=99)[0]
    forests = [
        forest_for(0, 400, random_state=seed, **options).fit(*numbers(n_rows, 5, 0, seed), **arguments)
        for seed in range(12)
    ]
    errors = np.mean([fastrf.standard_error(forest, X_new) for forest in forests[:4]], axis=0)
    assert 2 / 3 < np.median(errors / np.std([forest.predict(X_new) for forest in forests], axis=0, ddof=1)) < 4 / 3


@pytest.mark.filterwarnings("ignore:.*(too few|never out of bag)")
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("options", [{}, {"replace": False}, {"max_samples": 50}])
def test_standard_errors_of_a_tiny_forest_are_numbers(seed, options):
    forest = forest_for(0, 3, random_state=seed, **options).fit([[0], [1], [2]], [0, 1, 3])
    assert np.isfinite(fastrf.standard_error(forest, [[0], [2]])).all()


def test_one_standard_error_takes_little_room():
    X, y = numbers(2000, n_classes=100)
    forest = forest_for(100, 50).fit(X, y)
    with pytest.warns(UserWarning, match="too few"):
        fastrf.standard_error(forest, X[:1])
        tracemalloc.start()
        fastrf.standard_error(forest, X[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


@pytest.mark.parametrize("n_classes", [0, 2])
def test_standard_errors_match_the_spread_over_training_sets(n_classes):
    X_new, predictions, errors = numbers(100, seed=99)[0], [], []
    for seed in range(20):
        forest = forest_for(n_classes, 500, min_samples_leaf=3, random_state=seed).fit(
            *numbers(200, 5, n_classes, seed)
        )
        predictions.append(forest.predict_proba(X_new) if n_classes else forest.predict(X_new))
        errors.append(fastrf.standard_error(forest, X_new))
    assert 1 / 1.5 < np.median(np.mean(errors, axis=0) / np.std(predictions, axis=0, ddof=1)) < 1.5
    with pytest.warns(UserWarning, match="too few"):
        fastrf.standard_error(forest.set_params(n_estimators=30).fit(*numbers(500, 5, n_classes)), X_new[:1])


@pytest.mark.parametrize("n_classes", [0, 3])
def test_interactions_equal_their_definition(n_classes):
    X, y = mixed(80, n_classes)
    forest = forest_for(n_classes, 1, max_depth=6).fit(X, y)
    found, [tree], x = fastrf.shap_values(forest, X[:1], interactions=True), naive.trees_of(forest), forest.encode(X)[0]
    for i, j in itertools.permutations(range(4), 2):
        others, expected = {0, 1, 2, 3} - {i, j}, 0
        for known in (subset for size in range(3) for subset in itertools.combinations(others, size)):
            both, first, second, neither = (
                naive.conditional_mean(tree, x, known + more) for more in [(i, j), (i,), (j,), ()]
            )
            expected += (both - first - second + neither) / (6 * math.comb(2, len(known)))
        np.testing.assert_allclose(found[0, i, j], expected, atol=1e-12)
    np.testing.assert_allclose(found.sum(axis=2), fastrf.shap_values(forest, X[:1]), atol=1e-12)


def test_interactions_equal_the_shap_packages():
    X, y = numbers(200, n_classes=0)
    forest = forest_for(0).fit(X, y)
    expected = shap.TreeExplainer(forest.to_sklearn()).shap_interaction_values(X[:20])
    np.testing.assert_allclose(fastrf.shap_values(forest, X[:20], interactions=True), expected, atol=1e-6)


def test_an_explanation_follows_the_given_columns():
    X, y = mixed()
    forest, turned = forest_for(3).fit(X, y), X[X.columns[::-1]].dropna()[:9]
    explanation = fastrf.shap_explanation(forest, turned)
    assert explanation.feature_names == list(turned)
    assert explanation.display_data.tolist() == turned.to_numpy().tolist()
    np.testing.assert_allclose(
        explanation.values.sum(axis=1) + explanation.base_values, forest.predict_proba(turned), atol=1e-12
    )
    assert shap.plots.waterfall(explanation[0, :, 1], show=False)
    assert shap.plots.beeswarm(explanation[..., 1], show=False)


def test_individual_curves():
    X, y = mixed(n_classes=2)
    forest = forest_for(2).fit(X, y)
    found = fastrf.partial_dependence(forest, X, "size", kind="both", grid_resolution=5)
    expected = [forest.predict_proba(X.assign(size=value))[:, 1] for value in found.grid_values[0]]
    np.testing.assert_allclose(found.individual[0].T, expected)
    np.testing.assert_allclose(found.average, fastrf.partial_dependence(forest, X, "size", grid_resolution=5).average)
    assert len(fastrf.plot.partial_dependence(found).lines) > 200


def test_results_are_tables_in_which_text_stays_text():
    X, y = mixed()
    X, y = X.rename(columns={"size": "<b>$a$"}), np.array(["<b>", "b", "c"])[y]
    forest = forest_for(3, 30).fit(X, y)
    results = [
        fastrf.oob_report(forest, X, y),
        fastrf.oob_importance(forest, X, y),
        fastrf.Proximity(forest, X).prototypes(y),
    ]
    for result in [*results, fastrf.partial_dependence(forest, X, ["<b>$a$", "colour"], grid_resolution=3)]:
        assert "&lt;b&gt;" in result._repr_html_()
        assert "<b>" not in result._repr_html_() and "$a$" not in result._repr_html_()
        assert result._repr_html_().count("<tr>") == len(result.to_frame()) + 1
    assert str(result).splitlines()[0].split() == list(result.to_frame())
    assert results[1].to_frame().feature[0] == "<b>$a$"


@pytest.mark.parametrize("kind", [fastrf.RandomForestRegressor, fastrf.ExtraTreesRegressor])
def test_features_are_drawn_by_their_weights(kind):
    X, y = numbers(60, n_classes=0)
    forest = kind(2000, max_features=1, max_depth=1, feature_weights=[1, 0, 3, 6, 1e-9], random_state=0).fit(X, y)
    roots = forest.arrays_.feature[forest.arrays_.node_start[:-1]]
    assert np.bincount(roots, minlength=5) / 2000 == pytest.approx([0.1, 0, 0.3, 0.6, 0], abs=0.03)
    forest.set_params(n_estimators=50, max_depth=None, max_features=None).fit(X, y)
    assert set(forest.arrays_.feature[forest.arrays_.child != 0]) == {0, 2, 3, 4}


@pytest.mark.parametrize("options", [{}, {"top_features": 2}, {"always_features": [0]}])
def test_light_features_are_drawn_by_their_weights_once_the_heavy_are_used_up(options):
    X, y = numbers(60, 6, n_classes=0)
    X[:, :3], weights = 0, [1e200, 1e100, 1e50, 1e-100, 3e-100, 6e-100]
    forest = forest_for(0, 600, max_features=1, max_depth=2, feature_weights=weights, **options)
    if "always_features" in options:
        forest.set_params(max_features=3, redraw_constant=False)
    splits = forest.fit(X, y).arrays_.feature[forest.arrays_.child != 0]
    assert np.bincount(splits)[3:] / len(splits) == pytest.approx([0.1, 0.3, 0.6], abs=0.03)
    assert same_trees(clone(forest).set_params(n_jobs=1).fit(X, y), forest)


@pytest.mark.parametrize("options", [{}, {"subspace": 3}])
def test_always_features(options):
    X, _ = numbers(100, 30)
    forest = forest_for(2, 40, max_features=1, always_features=[17], **options).fit(X, X[:, 17] > 0)
    assert forest.arrays_.feature[forest.arrays_.child != 0].tolist() == [17] * 40


def test_constant_draws_may_make_a_leaf():
    X = np.c_[np.arange(20), np.zeros((20, 3))]
    for redraw_constant, share in (True, 1), (False, 0.25):
        forest = forest_for(2, 800, max_features=1, redraw_constant=redraw_constant).fit(X, X[:, 0] > 9)
        assert np.mean(np.diff(forest.arrays_.node_start) > 1) == pytest.approx(share, abs=0.05)


def test_raw_inputs_keep_their_scale():
    X, y = numbers(200, 2, 0)
    X[:, 0] *= 1e-6
    errors = [
        1 - forest_for(0, 40, combined_features=2, oob_score=True, standardize=flag).fit(X, y).oob_score_
        for flag in (True, False)
    ]
    assert errors[0] < 0.4 < 0.7 < errors[1]


def test_always_features_have_their_levels_scored_and_are_selected():
    X, y = many_levels(1500, n_levels=30)
    forests = [forest_for(0, 20, always_features=["shop"], subspace=2, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2)]
    assert same_trees(*forests)
    assert forests[0].arrays_.level_scores.reshape(20, -1).any(axis=1).all()
    for n_features in None, 1:
        selector = fastrf.OOBFeatureSelector(
            forest_for(0, always_features=["noise"], subspace=2), n_features=n_features
        )
        assert selector.fit(X[:200], y[:200]).support_[2]


def test_tuning_counts_only_the_features_that_can_be_drawn():
    X, y = numbers(100, 60)
    assert fastrf.tune_max_features(forest_for(3, feature_weights=np.arange(60) < 5), X, y).max_features.max() <= 5


def test_scorers_on_zeros_and_on_a_class_without_weight():
    X, y = numbers(300)
    forest = forest_for(0, 40, min_samples_leaf=40).fit(X, y)
    assert fastrf.oob_importance(forest, X, y, scoring="neg_mean_poisson_deviance").mean.argmax() == 0
    forest = forest_for(3, 40, oob_score="neg_log_loss").fit(X, y, y < 2)
    assert forest.oob_score_ == pytest.approx(-metrics.log_loss(y[y < 2], forest.oob_decision_function_[y < 2, :2]))
