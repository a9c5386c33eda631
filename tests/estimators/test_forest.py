"""A forest's votes and its trees."""

import numpy as np
import pandas as pd
import pytest

import fastrf
from samples import forest_for, numbers


def test_tied_votes_go_to_the_first_class():
    X, y = numbers(n_classes=2)
    forest = forest_for(2, 2).fit(X, y)
    tied = X[forest.predict_proba(X)[:, 0] == 0.5]
    assert set(forest.predict(tied)) == set(forest.predict(tied)) == {0}


def test_size_follows_the_rows_not_the_classes():
    forest = forest_for(500, 3).fit(*numbers(2000, n_classes=500))
    assert sum(np.asarray(array).nbytes for array in forest.arrays_) < 3 * 2000 * 60


def test_trees_of_a_forest():
    X, y = numbers()
    forest = forest_for(3).fit(X, np.array(["a", "b", "c"])[y])
    np.testing.assert_allclose(
        np.mean([own.predict_proba(X) for own in forest.estimators_], axis=0), forest.predict_proba(X)
    )
    forest.estimators_ = forest.estimators_[3:4]
    assert np.array_equal(forest.predict(X), forest.classes_[forest[0].predict(X).astype(int)])


def test_foreign_trees_are_refused():
    X, y = numbers(n_classes=2)
    pets, others = np.array(["cat", "dog"])[y], np.array(["dog", "fox"])[y]
    classifier, regressor = forest_for(2).fit(X, pets), forest_for(0).fit(X, y)
    survival = fastrf.RandomSurvivalForest(2).fit(X, pd.DataFrame({"event": y, "time": range(200)}))
    for forest, trees, message in [
        (classifier, [fastrf.DecisionTreeClassifier().fit(X, others)], r"\['dog', 'fox'\], but the forest has \['cat'"),
        (classifier, forest_for(2).fit(X, others).estimators_, "'fox'"),
        (classifier, [fastrf.C45Classifier().fit(X, pets)], "not a C45Classifier"),
        (classifier, regressor.estimators_, "not a DecisionTreeRegressor"),
        (regressor, [fastrf.RandomForestQuantileRegressor(2).fit(X, y)], "not a RandomForestQuantileRegressor"),
        (regressor, survival.estimators_, "survival forest"),
        (regressor, [], "at least one tree"),
    ]:
        with pytest.raises(ValueError, match=message):
            forest.estimators_ = trees
        assert len(forest) == 12
    classifier.estimators_ += (classifier.tree(0), fastrf.DecisionTreeClassifier().fit(X, pets))
    assert len(classifier) == 14 and classifier.score(X, pets) > 0.98
