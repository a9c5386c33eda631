"""Poisson deviance. A split lowers it by L·log(L / expected L) on each side, as for one class under entropy."""

import numpy as np

from ...compile.kernel import inline
from .criterion import Criterion
from .entropy import divergence, divergence_may_reach, times_log_ratio


@inline
def _has_positive_means(left: float, total: float) -> bool:
    return 0 < left < total


def _check_targets(y: np.ndarray) -> None:
    if y.min() < 0 or not y.any(axis=0).all():
        raise ValueError("Poisson regression needs y that is not negative, with a positive sum")


POISSON = Criterion(
    "poisson",
    is_regression=True,
    loss=times_log_ratio,
    term=divergence,
    impurity_power=1,
    admits=_has_positive_means,
    may_reach=divergence_may_reach,
    check_targets=_check_targets,
)
