"""Draw features in proportion to their weights, after those that are always candidates."""

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Float64s, Int32s
from ...sampling.random import random_bits, random_fraction
from ..plan import n_always_features, usable_features
from ..state import Node, Pool
from ..workspace import Workspace

_TRIES = 8  # among all features, before the draw is made among just those that remain


class _Drawer(Stage):
    node: Node
    pool: Pool
    n_usable: int
    n_always: int  # at the start of the pool
    n_features: int
    weight: Float64s  # these three are by feature
    running_weight: Float64s
    place_of: Int32s  # in the pool


def new_weighted_drawer(workspace: Workspace) -> Stage | None:
    weight, usable = workspace.settings.feature_weights, usable_features(workspace.inputs, workspace.settings)
    if weight is None:
        return None
    weight = np.where(np.isinf(weight), 0, weight)
    weight /= weight.max() or 1
    drawer = _Drawer(run=_draw, node=workspace.node, pool=workspace.pool, n_usable=len(usable), n_features=len(weight))
    drawer.set(n_always=n_always_features(workspace.settings), weight=weight, running_weight=np.cumsum(weight))
    drawer.place_of = np.full(len(weight), -1, np.int32)
    return drawer


@step
def _draw(drawer: _Drawer, node_seed: int) -> int:
    pool, place = drawer.pool, drawer.pool.n_drawn
    if drawer.node.index == 0 and place == 0:  # a new tree has refilled the pool
        for i in range(drawer.n_usable):
            drawer.place_of[pool.features[i]] = i
    if place >= drawer.n_always:
        _swap(drawer, place, _drawn_place(drawer, random_bits(node_seed, place)))
    pool.n_drawn = place + 1
    return pool.features[place]


@inline
def _swap(drawer: _Drawer, first: int, second: int) -> None:
    features = drawer.pool.features
    features[first], features[second] = features[second], features[first]
    drawer.place_of[features[first]] = first
    drawer.place_of[features[second]] = second


@inline
def _drawn_place(drawer: _Drawer, seed: int) -> int:
    pool = drawer.pool
    for attempt in range(_TRIES):
        point = random_fraction(seed, attempt) * drawer.running_weight[drawer.n_features - 1]
        feature, size = 0, drawer.n_features
        while size > 1:
            half = size >> 1
            feature += half * (drawer.running_weight[feature + half - 1] <= point)
            size -= half
        if pool.n_drawn <= drawer.place_of[feature] < pool.size:
            return drawer.place_of[feature]
    remaining = 0.0
    for place in range(pool.n_drawn, pool.size):
        remaining += drawer.weight[pool.features[place]]
    remaining *= random_fraction(seed, _TRIES)
    for place in range(pool.n_drawn, pool.size - 1):
        remaining -= drawer.weight[pool.features[place]]
        if remaining < 0:
            return place
    return pool.size - 1
