"""From `bootstrap`, `max_samples`, `sampling`, the groups and the weights to how bags are drawn.

Weights act on the draw where they can. A fully grown tree has pure leaves, so scaling a row there changes little: only
drawing fewer of a common class's rows gives a rare one more room.
"""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from fastrf_kernels import ROUND, Response, Sampling

from .data import Data
from .parameters import Parameters

_TARGET_STRATA = 10
_SUBSAMPLE = 0.632  # the share of distinct rows in a bootstrap
_OFTEN_DRAWN = 1.1  # a row that expects more copies in a bag is out of under a third of them
_ALWAYS_DRAWN = 3.0  # and with more than these, of under a twentieth


class BagPlan(NamedTuple):
    sampling: Sampling
    weight: np.ndarray | None = None  # by row: what multiplies its copies, where the draw does not do it all


def plan_bags(parameters: Parameters, data: Data, is_trial: bool = False) -> BagPlan:
    bootstrap, replace = parameters.bootstrap, bool(parameters.replace)
    max_samples, kind = parameters.max_samples, parameters.sampling
    if not bootstrap and (data.groups is not None or not replace):
        raise ValueError("groups and replace=False say how bags are drawn, so they need bootstrap=True")
    response = data.response
    uneven_weight = None if response.weight is None or is_uniform(response.weight) else response.weight
    if data.groups is not None:
        sampling = _plan_groups(data.groups, response.weight, max_samples, replace)
        if kind == "uniform" and data.class_factors is None:
            return BagPlan(sampling, uneven_weight)
        return BagPlan(sampling._replace(within_groups=_plan_within_groups(data, sampling, kind)))
    if not replace:
        sampling = _plan_subsampling(_counted_equally(response), max_samples, kind)
        return (
            BagPlan(sampling, uneven_weight)
            if data.class_factors is None
            else _thinned(data, sampling, max_samples, kind)
        )
    sampling = plan_sampling(response, bootstrap, max_samples, kind)
    if not bootstrap:
        return BagPlan(sampling, uneven_weight)
    has_heavy_rows = sampling.draw_weights.size and sampling.mean_copies.max() > _OFTEN_DRAWN
    holds_out = has_heavy_rows and (is_trial or _are_heavy_by_class_alone(data, sampling))
    return BagPlan(sampling.holding_out() if holds_out else sampling)


def _are_heavy_by_class_alone(data: Data, sampling: Sampling) -> bool:
    """A row that `sample_weight` puts in nearly every bag must stay there, or lighter rows would speak for it."""
    weight = data.response.weight
    if data.class_factors is None or weight is None:
        return False
    own_weight = weight[weight > 0] / data.class_factors[weight > 0]
    return bool(sampling.draws.sum() / np.sum(own_weight / own_weight.max()) <= _ALWAYS_DRAWN)


def _counted_equally(response: Response) -> Response:
    return response._replace(weight=None if response.weight is None else np.sign(response.weight))


def plan_sampling(
    response: Response, bootstrap: bool = False, max_samples: float | None = None, kind: str = "uniform"
) -> Sampling:
    """Under the bootstrap, rows are drawn in proportion to their weights."""
    n_rows, weight = len(response.y), response.weight
    if not bootstrap and (max_samples is not None or kind != "uniform"):
        raise ValueError("`max_samples` and `sampling` cannot be set if `bootstrap=False`")
    members = np.empty(0, np.int64) if weight is None or weight.all() else np.flatnonzero(weight)
    sizes = np.array([len(members) or n_rows])
    if kind != "uniform":
        members = members if members.size else np.arange(n_rows)
        strata = _strata(response, members, kind)
        members = members[np.argsort(strata, kind="stable")]
        sizes = np.unique(strata, return_counts=True)[1]
    sampling = Sampling(n_rows, members.astype(np.int32), np.cumsum(sizes), np.empty(0, np.int64))
    if not bootstrap:
        return sampling
    if weight is None or is_uniform(weight):
        return sampling._replace(draws=draws_by_stratum(sizes, sizes, max_samples, kind))
    masses = np.add.reduceat((weight[members] if members.size else weight) / weight.max(), np.cumsum(sizes) - sizes)
    return sampling._replace(draws=draws_by_stratum(sizes, masses, max_samples, kind)).weighted(weight)


def _plan_subsampling(response: Response, max_samples: float | None, kind: str) -> Sampling:
    """Without replacement, and with equal chances."""
    sampling = plan_sampling(response, True, max_samples or _SUBSAMPLE, kind)
    if np.any(sampling.draws > sampling.sizes):
        raise ValueError(f"with replace=False, max_samples={max_samples} asks for more than there are to draw")
    return sampling._replace(replace=False)


def _thinned(data: Data, unweighted: Sampling, max_samples: float | None, kind: str) -> BagPlan:
    """Without replacement: each class gets draws by its weight, and is scaled for those that it has no rows for."""
    weight = data.response.weight
    assert weight is not None and data.class_factors is not None
    if unweighted.takes_every_row:
        return BagPlan(unweighted, weight)
    strata = np.unique(data.class_factors, return_inverse=True)[1][:, None] if kind == "uniform" else data.response.y
    by_class = data.response._replace(y=strata)
    sampling = plan_sampling(by_class, True, max_samples or _SUBSAMPLE, "stratified" if kind == "uniform" else kind)
    sizes, rows = sampling.sizes, sampling.members
    most_share = max(1 - 1 / ROUND, np.max(unweighted.draws / unweighted.sizes))  # so that some are out of bag
    draws = np.minimum(sampling.draws, np.maximum(sizes * most_share, 1).astype(np.int64))
    scaled = np.zeros(len(weight))
    scaled[rows] = weight[rows] / weight.max()
    mean_weights = np.add.reduceat(scaled[rows], sampling.stratum_stop - sizes) / sizes
    scaled[rows] *= np.repeat(sampling.draws / draws / mean_weights, sizes)
    return BagPlan(sampling._replace(draws=draws, draw_weights=sampling.draw_weights[:0], replace=False), scaled)


def _plan_groups(groups: np.ndarray, weight: np.ndarray | None, max_samples: float | None, replace: bool) -> Sampling:
    """Whole groups are drawn, with equal chances."""
    is_counted, codes = np.ones(len(groups), bool) if weight is None else weight > 0, np.full(len(groups), -1, np.int32)
    present, codes[is_counted] = np.unique(groups[is_counted], return_inverse=True)
    if len(present) < 2:
        raise ValueError("groups has only one group, so no row could ever be out of bag")
    as_rows = Response(np.empty((len(present), 1)))
    sampling = (
        plan_sampling(as_rows, True, max_samples) if replace else _plan_subsampling(as_rows, max_samples, "uniform")
    )
    return sampling._replace(n_rows=len(groups), groups=codes)


def _plan_within_groups(data: Data, of_groups: Sampling, kind: str) -> Sampling:
    """Under class weights, the groups that are out of bag take their draws with them, as held-out rows do."""
    share = float(of_groups.draws[0] / of_groups.sizes[0])
    if data.class_factors is not None and of_groups.replace:
        share = float(-np.expm1(-share))
    within = plan_sampling(data.response, True, share, kind)
    return (
        within if within.draw_weights.size else within._replace(draw_weights=np.ones(within.stratum_stop[-1], np.int64))
    )


def is_uniform(weight: np.ndarray) -> bool:
    """Whether the rows that count at all count equally."""
    return bool(np.all((weight == weight.max()) | (weight == 0)))


def draws_by_stratum(sizes: np.ndarray, masses: np.ndarray, max_samples: float | None, kind: str) -> np.ndarray:
    """From each stratum's rows and their total weight. A stratum that has rows gets at least one draw.

    Draws follow the weights. "balanced" first cuts each stratum down to the size of the smallest.
    """
    n_counted = np.minimum(sizes, sizes[sizes > 0].min()) if kind == "balanced" else sizes
    shares = n_counted * (masses / np.maximum(sizes, 1))
    stops = np.rint(np.cumsum(shares) / shares.sum() * _bag_size(max_samples, int(n_counted.sum())))
    return np.maximum(np.diff(stops, prepend=0), sizes > 0).astype(np.int64)


def _bag_size(max_samples: float | None, n_rows: int) -> int:
    size = int(max_samples) if isinstance(max_samples, Integral) else max(1, int((max_samples or 1) * n_rows))
    if size >= 2**31:
        raise ValueError(f"a bag may have fewer than 2^31 rows, not {size:,}; lower max_samples")
    return size


def _strata(response: Response, members: np.ndarray, kind: str) -> np.ndarray:
    if response.y.shape[1] > 1:
        raise ValueError(f'sampling="{kind}" needs y with one output')
    y = response.y[members, 0]
    if response.n_classes:
        return y
    n_strata = min(_TARGET_STRATA, max(1, len(y) // _TARGET_STRATA))
    return np.argsort(np.argsort(y, kind="stable")) * n_strata // len(y)
