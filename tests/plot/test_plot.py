"""Each figure draws its data, and users' text stays text."""

import functools
import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shap
from matplotlib.text import Text

import fastrf
from fastrf import plot
from samples import forest_for, many_levels, mixed

NAME, LABELS = r"cost $\oops$", np.array(["_low", "$5 to $9", "high"])


@pytest.fixture(scope="module")
def fitted():
    X, y = mixed()
    X = X.rename(columns={"size": NAME})
    return forest_for(3, 20).fit(X, LABELS[y]), X, LABELS[y]


def drawn(function, *arguments):
    figure, ax = plt.subplots()
    assert function(*arguments, ax=ax) is ax
    figure.canvas.draw()  # this raises if a name is taken for mathematics
    plt.close(figure)
    return ax


def test_out_of_bag_figures(fitted):
    report, importance, tuning = (
        fastrf.oob_report(*fitted),
        fastrf.oob_importance(*fitted),
        fastrf.tune_max_features(*fitted),
    )
    assert np.array_equal(drawn(plot.error_curve, report).lines[0].get_ydata(), report.error_curve)
    assert sum(bar.get_height() for bar in drawn(plot.margins, report).patches) == report.n_scored
    assert [bar.get_width() for bar in drawn(plot.importance, importance).patches] == sorted(importance.mean)
    assert np.array_equal(drawn(plot.tuning_curve, tuning).lines[0].get_ydata(), tuning.errors)


@pytest.mark.parametrize("features", [NAME, "colour", [NAME, "colour"]])
def test_partial_dependence(fitted, features):
    result = fastrf.partial_dependence(*fitted[:2], features)
    ax = drawn(plot.partial_dependence, result)
    if ax.images:
        assert np.array_equal(np.sort(ax.images[0].get_array(), axis=0), np.sort(result.average[0].T, axis=0))
    else:
        drawn_values = ax.lines[0].get_xdata() if result.is_categorical[0] else ax.lines[0].get_ydata()
        assert set(result.average[0, :-1]) <= set(drawn_values)
        assert [text.get_text().replace("\\", "") for text in ax.get_legend().get_texts()] == sorted(LABELS)


def test_maps_and_trees(fitted):
    forest, X, y = fitted
    proximity = fastrf.Proximity(forest, X)
    for ax in drawn(plot.embedding, proximity.embedding(), y), drawn(plot.outliers, proximity.outliers(y), y):
        assert sum(len(points.get_offsets()) for points in ax.collections) == len(y)
    assert any("oops" in text.get_text() for text in drawn(plot.tree, forest.tree(0)).texts)


@pytest.mark.parametrize("name", plot.__all__)
def test_a_figure_says_what_to_pass(fitted, name):
    with pytest.raises((TypeError, ValueError), match=r"takes the result of fastrf\.|pass forest\.tree"):
        getattr(plot, name)(fitted[0])


def test_either_of_two_classes_is_drawn():
    X, y = mixed(n_classes=2)
    result = fastrf.partial_dependence(forest_for(2).fit(X, np.array(["no", "yes"])[y]), X.dropna(), "size")
    for output, (name, expected) in enumerate({"no": 1 - result.average[0], "yes": result.average[0]}.items()):
        ax = drawn(functools.partial(plot.partial_dependence, output=output), result)
        assert (ax.get_ylabel(), ax.lines[0].get_ydata().tolist()) == (f"mean prediction for {name}", expected.tolist())


@pytest.mark.parametrize("features", ["shop", "day", "wait", ["shop", "day"], ["wait", "shop"]])
def test_levels_dates_and_durations_are_readable_in_a_subplot(features):
    X, y = many_levels()
    X = X.assign(day=pd.date_range("2024-01-01", periods=400), wait=pd.to_timedelta(np.arange(400), "h"))
    figure, axes = plt.subplots(2, 3, figsize=(11, 6), layout="constrained")
    result = fastrf.partial_dependence(forest_for(0).fit(X, y), X, features, grid_resolution=20)
    ax = plot.partial_dependence(result, axes[0, 0])
    figure.canvas.draw()
    for axis in ax.xaxis, ax.yaxis:
        boxes = [text.get_window_extent() for text in axis.get_ticklabels() if not text.get_rotation()]
        assert not any(first.overlaps(second) for first, second in itertools.pairwise(boxes))
    if features == "shop":
        assert np.all(np.diff(ax.lines[-1].get_xdata()) >= 0)
    if features == "wait":
        assert (ax.get_xlabel(), ax.get_xlim()[1] < 17) == ("wait (days)", True)
    plt.close(figure)


@pytest.mark.parametrize("dtype", [bool, "boolean", int])
def test_two_values_are_dots_and_not_a_slope(dtype):
    X, y = mixed(n_classes=0)
    X = X.assign(flag=(X["size"] > 0).astype(dtype))
    X["flag"] = X.flag.mask(X.index < 3) if dtype == "boolean" else X.flag
    ax = drawn(plot.partial_dependence, fastrf.partial_dependence(forest_for(0).fit(X, y), X, "flag"))
    assert ax.lines[0].get_linestyle() == "None"
    assert [text.get_text() for text in ax.get_yticklabels()][:2] == (["0", "1"] if dtype is int else ["False", "True"])


@pytest.mark.parametrize("rows", [[500, 501, 502, 503, 504], [0, 30, 990, 995, 999]])
def test_the_labels_of_outliers_keep_apart(rows):
    scores = np.random.default_rng(0).random(1000)
    scores[rows] = 9
    ax = drawn(plot.outliers, scores)
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert sorted(int(text.get_text()) for text in ax.texts) == rows
    assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))


@pytest.mark.parametrize("n_labels", [3, 20])
@pytest.mark.parametrize("layout", [None, "constrained"])
def test_legends_stay_inside_their_subplots(n_labels, layout):
    X, y = mixed(n_classes=n_labels)
    y = np.array([f"the class number {code}" for code in y])
    figure, axes = plt.subplots(2, 3, figsize=(11, 6), layout=layout)
    plot.embedding(X[["size", "age"]].fillna(0).to_numpy(), y, axes[0, 0])
    plot.outliers(X["size"].to_numpy(), y, axes[0, 1])
    plot.partial_dependence(fastrf.partial_dependence(forest_for(3).fit(X, y), X, "size"), axes[0, 2])
    figure.canvas.draw()
    for ax in axes[0]:
        assert all(ax.bbox.contains(*corner) for corner in ax.get_legend().get_window_extent().corners())
    plt.close(figure)


@pytest.mark.filterwarnings("ignore")
def test_shaps_own_figures_draw_levels_and_times():
    X, y = mixed(n_classes=0)
    X = X.assign(
        day=pd.date_range("2024-01-10", periods=200), wait=pd.to_timedelta(np.arange(200), "h"), shop="$\\oops$ 10"
    )
    explanation = fastrf.shap_explanation(forest_for(0).fit(X, y), X)
    for name in "colour", "day":
        ax = plt.subplots()[1]
        shap.plots.scatter(explanation[:, name], ax=ax, show=False)
        assert np.isfinite(ax.collections[0].get_offsets()).all(axis=1).sum() == 200
        assert len(ax.get_xticks()) < 12
    force = functools.partial(shap.plots.force, matplotlib=True)
    for figure in force, shap.plots.bar, shap.plots.waterfall:
        plt.close("all")
        figure(explanation[0], show=False)
        plt.gcf().canvas.draw()
    labels = " ".join(text.get_text() for text in plt.gcf().axes[0].get_yticklabels())
    assert "2024-01-10" in labels and " 10" in labels
    plt.close("all")
