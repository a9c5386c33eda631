"""Draw features from a tree's pool."""

from ...compile.kernel import inline, run_stage
from ...compile.structs import Int32s
from ...sampling.random import random_below
from ...simd import lanes
from ...simd.numbers import lesser, round_down
from ...simd.pointers import is_set
from ..state import Pool


@inline
def draw_feature(pool: Pool, node_seed: int) -> int:
    """The next feature of a shuffle of the pool, so that none is drawn twice for a node."""
    if is_set(pool.draw_by_weight):
        return run_stage(pool.draw_by_weight, node_seed)
    features, place = pool.features, pool.n_drawn
    other = _place_drawn(pool, node_seed, place)
    feature = features[other]
    features[other] = features[place]
    features[place] = feature
    pool.n_drawn = place + 1
    return feature


@inline
def _place_drawn(pool: Pool, node_seed: int, n_drawn: int) -> int:
    return n_drawn + random_below(node_seed, n_drawn, pool.size - n_drawn)


@inline
def likely_next_feature(pool: Pool, node_seed: int) -> int:
    """It is the next, unless draws are weighted or none is left."""
    return pool.features[lesser(_place_drawn(pool, node_seed, pool.n_drawn), pool.size - 1)]


@inline
def n_draws_left(pool: Pool) -> int:
    return lesser(pool.size, pool.draws_max) - pool.n_drawn


@inline
def undo_draws(pool: Pool, node_seed: int, n_kept: int) -> None:
    """Put back all but the node's first draws, so that later ones do not depend on how many were made."""
    features = pool.features
    for place in range(pool.n_drawn - 1, n_kept - 1, -1):
        other = _place_drawn(pool, node_seed, place)
        features[place], features[other] = features[other], features[place]
    pool.n_drawn = n_kept


@inline
def pad_keys(keys: Int32s, size: int) -> None:
    """Searches read whole vectors, so a slot's keys are followed by copies of the first."""
    last = round_down(size - 1, lanes.WIDTH)
    lanes.store(keys + last, lanes.where(lanes.first(size - last), lanes.load(keys + last), keys[0]))
