"""Check a Sampling from outside before any bag is drawn by it."""

import numpy as np

from ..requirements import ROWS_MAX, are_below, require, require_array, require_whole
from .bags import DRAW_WEIGHT_MAX, Sampling


def validate_sampling(sampling: Sampling, weight: np.ndarray | None) -> None:
    require_whole(sampling.n_rows, 1, 2 * ROWS_MAX, "the number of rows")
    require_array(sampling.groups, np.int32, (sampling.n_rows if len(sampling.groups) else 0,), "the groups")
    n_rows, members, stops, draws, draw_weights, holds_out, replace, _, _ = sampling.of_groups
    require(1 <= n_rows <= sampling.n_rows and are_below(sampling.groups.astype(np.int64) + 1, n_rows + 1), "a group")
    require((members.dtype, stops.dtype, draws.dtype) == (np.int32, np.int64, np.int64), "the type of a bag's array")
    require(members.ndim == stops.ndim == draws.ndim == 1 and len(stops) and len(draws) in (0, len(stops)), "a stratum")
    require(np.all(np.diff(stops, prepend=0) > 0) and stops[-1] == (len(members) or n_rows), "a stratum")
    require(are_below(members, n_rows) and are_below(draws, 2**31) and draws.sum() < 2**31 + len(draws), "a bag's row")
    require_array(draw_weights, np.int64, (int(stops[-1]) if len(draw_weights) else 0,), "the draw weights")
    require(
        are_below(draw_weights - 1, DRAW_WEIGHT_MAX) and (draws.size or not draw_weights.size), "a row's draw weights"
    )
    require(type(holds_out) is type(replace) is bool, "the way of drawing")
    require(replace or (draws.size and np.all(draws <= np.diff(stops, prepend=0))), "the size of a bag")
    if within := sampling.within_groups:
        validate_sampling(within, None)
        is_plain = within.replace and within.draw_weights.size and not within.groups.size
        require(is_plain and sampling.groups.size and within.n_rows == sampling.n_rows, "the draw within groups")
    if weight is not None:
        require_array(weight, np.float64, (sampling.n_rows,), "the weights")
        require(are_below(weight, np.inf) and weight.any(), "a weight")
