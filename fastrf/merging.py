"""Join fitted forests."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import clone

from .estimators.bagged import Forest
from .model import join_models


def merge(forests: Iterable[Any]) -> Any:
    """One forest with the trees of them all, and the first one's parameters.

    They must be of one class, with the same columns, levels, classes and voting. Out-of-bag analysis still works if
    they were fitted on the same rows with the same sampling, and is refused otherwise.
    """
    forests = list(forests)
    if not forests or not isinstance(forests[0], Forest) or len({type(forest) for forest in forests}) > 1:
        raise ValueError(f"merge needs fastrf forests of one class, not {sorted({type(f).__name__ for f in forests})}")
    if len({getattr(forest, "voting", None) for forest in forests}) > 1:
        raise ValueError("the forests differ in voting")
    model = join_models([forest._fitted for forest in forests])
    if model.training and len(np.unique(model.seeds)) < len(model.seeds):
        raise ValueError("the forests repeat each other's bags; fit each with its own random_state")
    merged = clone(forests[0]).set_params(n_estimators=len(model.seeds), oob_score=False)
    return merged._adopt(model, **forests[0]._joined(forests))
