"""Each figure draws its data, and users' text stays text."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import fastrf
from fastrf import plot
from samples import forest_for, mixed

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
        assert np.array_equal(ax.images[0].get_array(), result.average[0].T)
    else:
        assert ax.lines[0].get_ydata()[0] == result.average[0, 0]
        assert [text.get_text().replace("\\", "") for text in ax.get_legend().get_texts()] == sorted(LABELS)


def test_maps_and_trees(fitted):
    forest, X, y = fitted
    proximity = fastrf.Proximity(forest, X)
    for ax in drawn(plot.embedding, proximity.embedding(), y), drawn(plot.outliers, proximity.outliers(y), y):
        assert sum(len(points.get_offsets()) for points in ax.collections) == len(y)
    assert any("oops" in text.get_text() for text in drawn(plot.tree, forest.tree(0)).texts)
