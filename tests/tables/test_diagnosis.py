"""Columns that look misread are named."""

import io

import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

from fastrf import DataWarning
from samples import forest_for, many_levels, mixed, same_trees


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1.5", "2", "?", "7"], "'x' holds numbers as text.*'\\?'"),
        (["1,5", "2,25", "1.000,5", "7"], "'x' holds numbers as text"),
        (["01/02/2024", "13/02/2024", "1 March 2024", "2024-03-02"], "'x' holds dates as text"),
        (["Yes", "yes ", "no", "no"], "'x' has the separate levels"),
    ],
)
def test_misread_columns_are_named(values, message):
    with pytest.warns(DataWarning, match=message) as caught:
        forest_for(2).fit(pd.DataFrame({"x": values}), [0, 1, 0, 1])
    assert caught[0].filename == __file__


def test_a_wrong_separator_is_named():
    with pytest.warns(DataWarning, match="separator ';'"):
        forest_for(2).fit(pd.read_csv(io.StringIO("a;b\nx;2\ny;4\n")), [0, 1])


def test_an_index_in_another_order_is_named():
    X, y = mixed()
    y = pd.Series(y)
    with pytest.warns(DataWarning, match=r"X and y have the same index in different orders.*y\.loc"):
        forest = forest_for(3).fit(X.sort_values("size"), y)
    assert same_trees(forest, forest_for(3).fit(X.sort_values("size"), y.to_numpy()))
    with pytest.warns(DataWarning, match="different orders"):
        forest.score(X[::-1], y)
    forest.fit(X[100:], y[100:].reset_index(drop=True))


def test_new_levels_are_reported_once_and_only_where_unexpected():
    X, y = many_levels(n_classes=2, n_levels=300)
    GridSearchCV(forest_for(2, 3), {"max_depth": [2, 3]}, error_score="raise").fit(X, y)
    with pytest.warns(DataWarning, match="the fit saw"):
        forest_for(2).fit(X, y).predict(X.assign(shop=X.shop.str.upper()))
    forest = forest_for(2).fit(pd.DataFrame({"c": ["a", "b"] * 5}), [0, 1] * 5)
    with pytest.warns(DataWarning, match="unseen") as caught:
        for level in "xyz":
            forest.predict(pd.DataFrame({"c": [level]}))
    assert len(caught) == 1
