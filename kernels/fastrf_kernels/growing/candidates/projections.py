"""Forest-RC: candidates are random linear combinations of standardised inputs.

A projection has no presorted ranks. Its keys are its values on a grid of 2^30 steps across the node's range, which
the bucket search takes as they are. Its terms follow from its seed, so only the winner's are kept.
"""

import numpy as np

from ...compile.kernel import call, inline, step, subroutine
from ...compile.structs import Float64s, Int32s
from ...data.matrix import cell
from ...forest.arrays import LINEAR, LINEAR_TERM
from ...predicting.routing import in_subset, term_value
from ...sampling.random import random_below, random_bits, random_fraction
from ...simd import lanes
from ...simd.pointers import greater, int64, lesser
from ..state import Grower
from ..thresholds import midpoint
from ..tree import claim_table

_KEY_MAX = 2**30 - 1


@step
def propose_projections(grower: Grower, wanted: int) -> None:
    node, batch, values = grower.node, grower.batch, grower.values
    if node.index == 0:
        for place in range(grower.limits.subspace or grower.limits.n_features):
            n_levels = grower.limits.n_levels[grower.pool[place]]
            chance = n_levels - 1 if 1 < n_levels <= grower.limits.many_levels else 1
            values.chance_start[place + 1] = values.chance_start[place] + chance
    batch.size = 0
    while batch.size < wanted and grower.n_drawn < grower.pool_size:
        slot, seed = batch.size, random_bits(node.seed, grower.n_drawn)
        grower.n_drawn += 1
        _draw_terms(grower, seed, values.terms)
        _project(grower)
        batch.feature[slot], batch.kind[slot], batch.seed[slot] = values.terms[0], LINEAR, seed
        batch.low[slot], batch.high[slot] = 0, _KEY_MAX
        batch.size += _quantise(values.projected, node.size, batch.keys + slot * batch.stride)


@subroutine
def _draw_terms(grower: Grower, seed: int, terms: Float64s) -> None:
    """Distinct inputs, a column of I levels being I - 1 times as likely as a numeric one."""
    values, n_places = grower.values, grower.limits.subspace or grower.limits.n_features
    starts, taken = values.chance_start, values.taken
    left = starts[n_places]
    for count in range(grower.limits.combined):
        ticket, at = random_below(seed, 3 * count, left), 0
        while at < count and ticket >= starts[taken[at]]:  # step over those taken, which are kept in order
            ticket, at = ticket + starts[taken[at] + 1] - starts[taken[at]], at + 1
        place, size = (ticket, 1) if starts[n_places] == n_places else (0, n_places)
        while size > 1:
            half = size >> 1
            place, size = place + half * (starts[place + half] <= ticket), size - half
        for later in range(count, at, -1):
            taken[later] = taken[later - 1]
        taken[at], left = place, left - (starts[place + 1] - starts[place])
        feature, term = grower.pool[place], terms + count * LINEAR_TERM
        term[0], term[1] = feature, values.centre[feature]
        term[2] = (2 * random_fraction(seed, 3 * count + 1) - 1) / values.spread[feature]
        term[3] = _proper_subset(random_bits(seed, 3 * count + 2), grower.limits.n_levels[feature])


@inline
def _proper_subset(seed: int, n_levels: int) -> int:
    """A level seed that sends some of the levels each way; 0 for a numeric column."""
    while n_levels:
        seed = random_below(seed, 0, 1 << 52) + 1
        for level in range(1, lesser(n_levels, 64) + (n_levels == 1)):
            if in_subset(seed, level) != in_subset(seed, 0):
                return seed
    return 0


@inline
def _project(grower: Grower) -> None:
    node, values = grower.node, grower.values
    column, projected = values.column, values.projected
    for i in range(0, node.size, lanes.WIDTH):
        lanes.store(projected + i, 0)
    for count in range(grower.limits.combined):
        term = values.terms + count * LINEAR_TERM
        call(values.gather, grower.matrix, node.rows, node.size, int64(term[0]), column)
        if term[3]:
            for i in range(node.size):
                projected[i] += term_value(column[i], term[1], term[2], term[3])
            continue
        for i in range(0, node.size, lanes.WIDTH):  # term_value, 16 rows at a time
            part = (lanes.load(column + i) - term[1]) * term[2]
            lanes.store(projected + i, lanes.load(projected + i) + lanes.where(part - part == 0, part, 0))


@inline
def _quantise(projected: Float64s, size: int, keys: Int32s) -> bool:
    lows = highs = lanes.splat(projected[0])
    for i in range(0, size, lanes.WIDTH):
        chunk = lanes.where(lanes.positions() < size - i, lanes.load(projected + i), projected[0])
        lanes.store(projected + i, chunk)
        lows, highs = lanes.minimum(lows, chunk), lanes.maximum(highs, chunk)
    low, factor = lanes.smallest(lows), _KEY_MAX / (lanes.largest(highs) - lanes.smallest(lows))
    for i in range(0, size, lanes.WIDTH):
        lanes.store(keys + i, lanes.convert((lanes.load(projected + i) - low) * factor, np.int32))
    return 0 < factor < np.inf


@step
def describe_projection(grower: Grower) -> None:
    grower.tree.threshold[grower.node.index] = grower.table_size
    entry = claim_table(grower, 1 + grower.limits.combined * LINEAR_TERM)
    _draw_terms(grower, grower.best.seed, entry + 1)
    # Rows that share a key may differ a little, so the two sides' nearest values are found among all of theirs.
    best, keys = grower.best, grower.best.keys
    key_below, key_above = -1, _KEY_MAX + 1
    for i in range(grower.node.size):
        key_below = greater(key_below, keys[i] if keys[i] <= best.key else -1)
        key_above = lesser(key_above, keys[i] if keys[i] > best.key else _KEY_MAX + 1)
    low, high = -np.inf, np.inf
    for i in range(grower.node.size):
        if keys[i] == key_below or keys[i] == key_above:
            value = 0.0
            for count in range(grower.limits.combined):
                term = entry + (1 + count * LINEAR_TERM)
                value += term_value(cell(grower.matrix, grower.node.rows[i], int64(term[0])), term[1], term[2], term[3])
            low, high = (greater(low, value), high) if keys[i] == key_below else (low, lesser(high, value))
    entry[0] = midpoint(low, high)
