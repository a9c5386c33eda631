"""Join fitted forests."""

from collections.abc import Iterable

import numpy as np
from sklearn.base import clone

from ..model.joining import join_models, with_shared_levels
from .base import adopt, model_of
from .forest import AnyForest, Forest


def merge(forests: Iterable[AnyForest]) -> AnyForest:
    """One forest with the trees of them all, and the first one's parameters but for `n_estimators` and `oob_score`.

    Out-of-bag analysis still works if they were fitted on the same rows with the same sampling.

    Parameters
    ----------
    forests : iterable of fitted forests
        They must be of one class, with the same columns, classes and voting.
    """
    forests = list(forests)
    if not forests or not isinstance(forests[0], Forest) or len({type(forest) for forest in forests}) > 1:
        raise ValueError(f"merge needs fastrf forests of one class, not {sorted({type(f).__name__ for f in forests})}")
    if len({forest.get_params().get("voting") for forest in forests}) > 1:
        raise ValueError("the forests differ in voting")
    model = join_models(with_shared_levels([model_of(forest) for forest in forests]))
    if model.training and len(np.unique(model.seeds)) < len(model.seeds):
        raise ValueError("the forests repeat each other's bags; fit each with its own random_state")
    merged = clone(forests[0]).set_params(n_estimators=len(model.seeds), oob_score=False)
    return adopt(merged, model)
