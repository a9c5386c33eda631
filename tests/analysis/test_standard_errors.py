"""Standard errors, against the jackknife and against repeated samples."""

import tracemalloc

import numpy as np
import pytest

import fastrf
import naive
from fastrf_kernels.analysis.jackknife import new_jackknife
from samples import forest_for, mixed, numbers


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


def test_a_group_counts_as_one_row():
    """Five copies of each row tell no more than one does, so as a group they give the same errors."""
    (X, y), new = numbers(150, n_classes=0), numbers(100, seed=1)[0]
    once = forest_for(0, 1000).fit(X, y)
    repeated = forest_for(0, 1000).fit(X.repeat(5, axis=0), y.repeat(5), groups=np.arange(150).repeat(5))
    ratios = fastrf.standard_error(repeated, new) / fastrf.standard_error(once, new)
    assert np.median(ratios) == pytest.approx(1, abs=0.1)
