"""From `bootstrap`, `max_samples`, `sampling` and the weights to the rows that bags are drawn from."""

from numbers import Integral

import numpy as np

from fastrf_kernels.growing.plan import Response
from fastrf_kernels.sampling.bags import Sampling

_TARGET_STRATA = 10
_SUBSAMPLE = 0.632  # the share of distinct rows in a bootstrap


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


def plan_subsampling(response: Response, max_samples: float | None, kind: str) -> Sampling:
    """Without replacement. A row is then in a bag once or not at all, so weights cannot act on the draw."""
    counted = response._replace(weight=None if response.weight is None else np.sign(response.weight))
    sampling = plan_sampling(counted, True, max_samples or _SUBSAMPLE, kind)
    if np.any(sampling.draws > np.diff(sampling.stratum_stop, prepend=0)):
        raise ValueError(f"with replace=False, max_samples={max_samples} asks for more than there are to draw")
    return sampling._replace(replace=False)


def plan_groups(groups: np.ndarray, weight: np.ndarray | None, max_samples: float | None, replace: bool) -> Sampling:
    """Whole groups are drawn, with equal chances."""
    is_counted, codes = np.ones(len(groups), bool) if weight is None else weight > 0, np.full(len(groups), -1, np.int32)
    present, codes[is_counted] = np.unique(groups[is_counted], return_inverse=True)
    if len(present) < 2:
        raise ValueError("groups has only one group, so no row could ever be out of bag")
    as_rows = Response(np.empty((len(present), 1)))
    sampling = (
        plan_sampling(as_rows, True, max_samples) if replace else plan_subsampling(as_rows, max_samples, "uniform")
    )
    return sampling._replace(n_rows=len(groups), groups=codes)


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
