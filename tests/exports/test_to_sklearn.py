"""The same model as scikit-learn's own."""

import numpy as np
import pandas as pd
import pytest
from sklearn import tree

import fastrf
from samples import FORESTS, TREES, forest_for, mixed, numbers, pair


def test_to_sklearn_names_the_other_exports():
    with pytest.raises(ValueError, match="to_onnx"):
        forest_for(3).fit(*mixed()).to_sklearn()


@pytest.mark.parametrize("name", FORESTS + TREES)
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_export_predicts_the_same(name, n_outputs):
    X, y = numbers(missing=0.1)
    X, y = pd.DataFrame(X.astype(np.float32), columns=list("abcde")), np.c_[y, y > 0] if n_outputs == 2 else y
    ours = getattr(fastrf, name)(min_samples_leaf=3, random_state=0).fit(X, y)
    theirs, method = ours.to_sklearn(), "predict_proba" if "Classifier" in name else "predict"
    assert type(theirs).__module__.startswith("sklearn.")
    np.testing.assert_allclose(np.hstack(getattr(theirs, method)(X)), np.hstack(getattr(ours, method)(X)), atol=1e-12)
    np.testing.assert_allclose(theirs.feature_importances_, ours.feature_importances_, atol=1e-5)
    assert tree.plot_tree(theirs[0] if name in FORESTS else theirs, max_depth=1)


def test_export_keeps_missingness_and_hard_votes():
    X, y = pair(1, np.nan)
    assert forest_for(2).fit(X, y).to_sklearn().predict(X[[0, -1]]).tolist() == [0, 1]
    X, y = numbers()
    forest = forest_for(3, voting="hard", max_depth=2).fit(X, y)
    np.testing.assert_allclose(forest.to_sklearn().predict_proba(X), forest.predict_proba(X))


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, mixed(), "sets of categories"),
        ({"combined_features": 2}, numbers(), "linear"),
        ({}, pair(2**60, 2**60 + 1), "large integer"),
        ({}, (1.7e9 + np.arange(200.0)[:, None], np.arange(200) % 3), "merge most thresholds"),
    ],
)
def test_export_refuses_what_it_cannot_hold(options, data, message):
    with pytest.raises(ValueError, match=message):
        forest_for(3, **options).fit(*data).to_sklearn()
