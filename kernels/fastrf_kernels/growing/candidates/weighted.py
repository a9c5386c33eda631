"""Draw features in proportion to their weights, after those that are always candidates.

The weights of the features that a node may still draw are the leaves of a binary tree of sums. Sum 1 is the root, and
sum i is that of sums 2i and 2i + 1. A draw walks down from the root, so its cost does not depend on how uneven the
weights are. Sums are added up afresh and never subtracted from, which would lose the light features beside a heavy one.
"""

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Float64s, Int32s
from ...sampling.random import random_fraction
from ...simd.pointers import zero_bytes
from ..plan import n_always_features
from ..state import Pool
from ..workspace import Workspace

_LEAST_WEIGHT = 1e-300


class _Drawer(Stage):
    pool: Pool
    n_always: int  # at the start of the pool
    n_features: int
    weight: Float64s  # these two are by feature
    place_of: Int32s  # in the pool
    sums: Float64s  # the leaves start at `n_features`
    n_taken: int  # the features before this place in the pool are left out of the sums


def new_weighted_drawer(workspace: Workspace) -> Stage | None:
    weight = workspace.settings.feature_weights
    if weight is None:
        return None
    weight = np.where(np.isinf(weight), 0, weight)
    return _Drawer(
        run=_draw,
        pool=workspace.pool,
        n_always=n_always_features(workspace.settings),
        n_features=len(weight),
        weight=np.maximum(weight / (weight.max() or 1), _LEAST_WEIGHT),
        place_of=np.empty(len(weight), np.int32),
        sums=np.empty(2 * len(weight)),
    )


@step
def _draw(drawer: _Drawer, node_seed: int) -> int:
    pool, place = drawer.pool, drawer.pool.n_drawn
    pool.n_drawn = place + 1
    if place < drawer.n_always or place == pool.size - 1:  # there is no choice
        return pool.features[place]
    if place == drawer.n_always:
        _refill(drawer)
    feature = _walk_down(drawer, random_fraction(node_seed, place) * drawer.sums[1])
    displaced, vacated = pool.features[place], drawer.place_of[feature]
    pool.features[vacated], drawer.place_of[displaced] = displaced, vacated
    pool.features[place], drawer.place_of[feature] = feature, place
    _set_weight(drawer, feature, 0.0)
    drawer.n_taken = place + 1
    return feature


@inline
def _refill(drawer: _Drawer) -> None:
    """Put back what the last node took, or start again from the pool of a new tree."""
    features, sums = drawer.pool.features, drawer.sums
    if drawer.pool.is_weighed:
        for place in range(drawer.n_always, drawer.n_taken):
            _set_weight(drawer, features[place], drawer.weight[features[place]])
        return
    zero_bytes(sums, 16 * drawer.n_features)
    for place in range(drawer.n_always, drawer.pool.size):
        drawer.place_of[features[place]] = place
        sums[drawer.n_features + features[place]] = drawer.weight[features[place]]
    for at in range(drawer.n_features - 1, 0, -1):
        sums[at] = sums[2 * at] + sums[2 * at + 1]
    drawer.pool.is_weighed = 1


@inline
def _walk_down(drawer: _Drawer, point: float) -> int:
    sums, at = drawer.sums, 1
    while at < drawer.n_features:
        goes_right = (point >= sums[2 * at]) & (sums[2 * at + 1] > 0)
        point -= sums[2 * at] * goes_right
        at = 2 * at + goes_right
    return at - drawer.n_features


@inline
def _set_weight(drawer: _Drawer, feature: int, weight: float) -> None:
    sums, at = drawer.sums, drawer.n_features + feature
    sums[at] = weight
    while at > 1:
        weight += sums[at ^ 1]
        at >>= 1
        sums[at] = weight
