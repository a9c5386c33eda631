"""A survival forest's curves, which are formed from its leaves' rows when they are asked for."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fastrf_kernels.analysis import Hazards, curves, hazards_of_forest

from ..typing import Floats
from .limits import require_room
from .model import Model


@dataclass(frozen=True, eq=False)
class StepFunction:
    """A curve, which can be called with any times.

    Attributes
    ----------
    x, y : array
        The times at which it may step, and its values from each on.
    start : float
        Its value before the first.
    """

    x: Floats
    y: Floats
    start: float

    @property
    def domain(self) -> tuple[float, float]:
        """The times that the training rows cover."""
        return 0.0, float(self.x[-1])

    def __call__(self, times: ArrayLike) -> Floats:
        return np.r_[self.start, self.y][np.searchsorted(self.x, times, "right")]


def checked_times(times: ArrayLike, n_rows: int) -> np.ndarray:
    given = np.array(times, ndmin=1)
    if given.dtype.kind not in "iuf" or given.ndim > 1 or not given.size or not np.all(given >= 0):
        raise ValueError("times must be one or more numbers, none of them negative or missing")
    what = f"curves of {n_rows:,} rows at {len(given):,} times"
    require_room(what, 8 * n_rows * len(given), "pass times= with just those that you need")
    return given.astype(np.float64)


def curves_at(model: Model, leaves: np.ndarray, times: np.ndarray, is_survival: bool, threads: int) -> np.ndarray:
    """Rows by times, from trees by rows of leaves. A leaf of -1 is left out."""
    asked, places = np.unique(times, return_inverse=True)
    out, columns = np.zeros((leaves.shape[1], len(asked))), np.searchsorted(asked, distinct_times(model))
    curves(
        model.cached("hazards", lambda: _hazards(model)),
        model.arrays.node_start,
        leaves,
        columns,
        out,
        is_survival,
        threads,
    )
    return out if np.array_equal(asked, times) else out[:, places]


def distinct_times(model: Model) -> np.ndarray:
    values, order, weight = model.kept_rows.values, model.kept_rows.order, model.row_weight
    return model.cached("times", lambda: np.unique(values if weight is None else values[weight[order] > 0]))


def _hazards(model: Model) -> Hazards:
    assert model.training
    ranks = np.searchsorted(distinct_times(model), model.kept_rows.values).astype(np.int32)
    weight = model.training.scaling_weight
    scale = 1.0 if weight is None else weight / weight.max()
    return hazards_of_forest(model.kept_rows, ranks, model.arrays.node_start, model.bags, scale)
