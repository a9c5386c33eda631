"""Out-of-bag tools take only the training rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastrf import oob_importance, oob_report
from samples import forest_for, numbers


@pytest.mark.parametrize("analysis", [oob_report, oob_importance])
def test_only_the_training_rows_are_taken(analysis):
    X, y = numbers(600, 20)
    X = X.astype(np.float32)
    forest, edited = forest_for(3).fit(X, y), X.copy()
    edited[555, 17] *= -1
    for form in np.asfortranarray(X, np.float64), pd.DataFrame(X), sparse.csr_array(X):
        assert str(analysis(forest, form, y)) == str(analysis(forest, X, y))
    for rows, labels in (X[::-1], y[::-1]), (X[1:], y[1:]), (edited, y), (-X, y), (X[:, ::-1], y), (X, np.roll(y, 1)):
        with pytest.raises(ValueError, match="not the training"):
            analysis(forest, rows, labels)
    with pytest.raises(ValueError, match="bootstrap=True"):
        analysis(forest_for(3, bootstrap=False).fit(X, y), X, y)
