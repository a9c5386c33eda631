"""fastrf's estimators inside scikit-learn."""

import inspect

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import ensemble, inspection, tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastrf
from samples import FORESTS, TREES, forest_for, numbers

ESTIMATORS = [
    *(
        getattr(fastrf, name)(5)
        for name in [
            *FORESTS,
            "RandomForestQuantileRegressor",
            "UnsupervisedForest",
            "ProximityImputer",
            "ForestImputer",
        ]
    ),
    *(getattr(fastrf, name)() for name in [*TREES, "ID3Classifier", "C45Classifier"]),
    fastrf.OOBFeatureSelector(fastrf.RandomForestRegressor(5, random_state=0)),
]


def expected_failures(estimator):
    """The same that scikit-learn's own bagged forests have."""
    is_bagged = getattr(estimator.get_params().get("estimator", estimator), "bootstrap", False)
    names = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    return dict.fromkeys(names if is_bagged else [], "a bootstrap draws a weighted row as one row")


@pytest.mark.filterwarnings("ignore::fastrf.DataWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", FORESTS + TREES)
def test_the_interface_covers_scikit_learns(name):
    ours, theirs = getattr(fastrf, name)(), getattr(ensemble if name in FORESTS else tree, name)()
    assert theirs.get_params().items() - {("categorical_features", None)} <= ours.get_params().items()
    for estimator in ours, theirs:
        estimator.fit(pd.DataFrame({"a": [0, 1, 2]}), [0, 1, 1])
    for attribute in set(dir(theirs)) - {"class_weight"}:
        if not attribute.startswith("_"):
            own, other = getattr(ours, attribute), getattr(theirs, attribute)
            if inspect.ismethod(other):
                names = [name for name in inspect.signature(own).parameters if name != "groups"]
                assert names == list(inspect.signature(other).parameters)


def test_meta_estimators_and_inspection():
    X, y = numbers(300)
    pipeline = make_pipeline(StandardScaler(), forest_for(3))
    search = GridSearchCV(pipeline, {"randomforestclassifier__max_depth": [1, 6]}, n_jobs=2, cv=3).fit(X, y)
    assert search.best_params_ == {"randomforestclassifier__max_depth": 6}
    small = fastrf.DecisionTreeClassifier(max_depth=3)
    for wrapper in (
        CalibratedClassifierCV(forest_for(3)),
        ensemble.BaggingClassifier(small, random_state=0),
        ensemble.AdaBoostClassifier(small, random_state=0),
    ):
        assert wrapper.fit(X, y).score(X, y) > 0.7
    assert inspection.permutation_importance(search, X, y, random_state=0).importances_mean.argmax() == 0
    curve = inspection.partial_dependence(forest_for(0).fit(X, y), X, [0]).average[0]
    assert curve[-1] > curve[0] + 1


def test_metadata_routing():
    X, y = numbers(n_classes=2)
    with sklearn.config_context(enable_metadata_routing=True):
        forest = forest_for(2).set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        fitted = cross_validate(forest, X, y, params={"sample_weight": y}, return_estimator=True)["estimator"]
    assert fitted[0].predict(X).all()


@pytest.mark.parametrize("name", FORESTS + TREES)
def test_metadata_is_routed_as_for_scikit_learns_own(name):
    X, y = numbers(60, n_classes=2)

    def outcome(estimator, **params):
        try:
            return len(cross_validate(estimator, X, y, cv=GroupKFold(2), params=params, error_score="raise"))
        except UnsetMetadataPassedError:
            return "unset"

    with sklearn.config_context(enable_metadata_routing=True):
        ours, theirs = getattr(fastrf, name)(), getattr(ensemble if name in FORESTS else tree, name)()
        for params in {}, {"sample_weight": np.ones(60)}:
            assert outcome(ours, groups=np.arange(60) // 6, **params) == outcome(
                theirs, groups=np.arange(60) // 6, **params
            )
        assert ours.set_fit_request(sample_weight=True) is ours


@pytest.mark.parametrize("is_selector", [False, True])
@pytest.mark.parametrize("is_requested", [False, True])
def test_groups_reach_a_forest_inside_a_search_on_request(is_requested, is_selector):
    (X, y), groups = numbers(60, n_classes=0), np.arange(60) // 6
    estimator = fastrf.OOBFeatureSelector(forest_for(0), n_features=2) if is_selector else forest_for(0)
    expected = clone(estimator).fit(X, y, groups=groups if is_requested else None).predict(X)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(
            estimator.set_fit_request(groups=True) if is_requested else estimator, {}, cv=GroupKFold(2)
        )
        assert np.array_equal(search.fit(X, y, groups=groups).predict(X), expected)
