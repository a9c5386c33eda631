"""A tree in words."""

import re

import numpy as np
import pandas as pd

from fastrf import DecisionTreeClassifier
from samples import numbers


def test_rules_speak_in_the_columns_own_terms():
    y = [0, 0, 1, 1]
    columns = {
        "when <= 2024-01-03": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-04", "2024-01-05"]),
        "when <= 1.5 or missing": [1, None, 2, 3],
        "when is present": [1, 2, None, None],
        "when in {'a\\nb'}": ["a\nb", "a\nb", "c", "c"],
    }
    for condition, values in columns.items():
        assert DecisionTreeClassifier().fit(pd.DataFrame({"when": values}), y).rules().startswith(condition + ":")
    close = DecisionTreeClassifier().fit([[51.50001], [51.50002], [51.50003], [51.50004]], [0, 1, 0, 1]).rules()
    assert len(set(re.findall(r"51\.5\d*", close))) == 3
    X, y = numbers(n_features=2)
    tree = DecisionTreeClassifier(combined_features=2, max_depth=1, random_state=0).fit(X + 3, y)
    goes_left = pd.DataFrame(X + 3, columns=["x0", "x1"]).eval(tree.rules().split(":")[0].replace("·", "*"))
    assert np.array_equal(goes_left, tree.apply(X + 3) == 1)
