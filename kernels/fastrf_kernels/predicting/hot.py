"""Pass the *hot* splits, which many rows meet, by testing every row of a block at each, with no look-up.

The hot splits form the top of a tree, and the nodes just below them are its *exits*, numbered from the left. A row
that would go right at a split, whether it gets there or not, cannot leave by the exits on that split's left. It leaves
by the first that is not ruled out (QuickScorer: Lucchese et al., 2015). Exits are bits, 32 to a *word*.
"""

from typing import Any

import numpy as np

from ..compile.kernel import call, inline, step
from ..compile.structs import Int32s
from ..simd import lanes
from ..simd.lanes import WIDTH, Lanes
from ..simd.lookups import look_up
from ..simd.numbers import round_up
from .job import Block, Job
from .packing import EXITS_MAX, HOT_FIELDS, MISSING_KEY, hot_of

HOT_ROWS = 4 * WIDTH
Four = tuple[Lanes, Lanes, Lanes, Lanes]  # vectors of rows, which share the cost of reading a split


@inline
def pass_hot_nodes(job: Job, block: Block, tree: int, states: Int32s) -> None:
    """Write each row's state in the tree."""
    hot = hot_of(job.packed, tree)
    for i in range(0, block.n_rows, HOT_ROWS):
        keys = block.keys + i
        exits = states + i
        first = 0
        word = 0
        for part in range(0, HOT_ROWS, WIDTH):
            lanes.store(exits + part, EXITS_MAX)
        while word < hot.n_words[0]:
            middle, stop = hot.stops[2 * word], hot.stops[2 * word + 1]
            none = lanes.splat(np.int32(0))
            ruled_out = _rule_out(job, (hot.splits + first, middle - first), keys, is_above, (none, none, none, none))
            ruled_out = _rule_out(job, (hot.splits + middle, stop - middle), keys, is_listed, ruled_out)
            _keep_first(exits, ruled_out[0], word)
            _keep_first(exits + WIDTH, ruled_out[1], word)
            _keep_first(exits + 2 * WIDTH, ruled_out[2], word)
            _keep_first(exits + 3 * WIDTH, ruled_out[3], word)
            first, word = stop, word + 1
    look_up(hot.exits, states, states, round_up(block.n_rows, WIDTH))
    if job.inexact:
        call(job.restart_ties, job, block.keys, block.n_rows, tree, states)


@inline
def is_above(keys: Lanes, thresholds: Lanes) -> Lanes:
    """True for NaN."""
    return lanes.exceeds(lanes.reinterpret(keys, np.float32), lanes.reinterpret(thresholds, np.float32))


@inline
def is_equal(keys: Lanes, thresholds: Lanes) -> Lanes:
    return lanes.reinterpret(keys, np.float32) == lanes.reinterpret(thresholds, np.float32)


@inline
def is_listed(keys: Lanes, masks: Lanes) -> Lanes:
    return lanes.has_bit(masks >> (keys & MISSING_KEY), 0)


@inline
def _load_four(job: Job, split: Int32s, keys: Int32s) -> Four:
    row_keys = keys + (split[1] & job.key_mask) * job.block_rows
    return (
        lanes.load(row_keys),
        lanes.load(row_keys + WIDTH),
        lanes.load(row_keys + 2 * WIDTH),
        lanes.load(row_keys + 3 * WIDTH),
    )


@inline
def _rule_out(job: Job, splits: tuple[Int32s, int], keys: Int32s, goes_right: Any, ruled_out: Four) -> Four:
    (first, size), (a, b, c, d) = splits, ruled_out
    for at in range(0, size, HOT_FIELDS):
        key = _load_four(job, first + at, keys)
        test = lanes.splat(first[at])
        left = lanes.splat(first[at + 2])
        a |= lanes.where(goes_right(key[0], test), left, 0)
        b |= lanes.where(goes_right(key[1], test), left, 0)
        c |= lanes.where(goes_right(key[2], test), left, 0)
        d |= lanes.where(goes_right(key[3], test), left, 0)
    return a, b, c, d


@inline
def _keep_first(exits: Int32s, ruled_out: Lanes, word: int) -> None:
    """A lone bit's place is the exponent of its float. With no bit, that comes out beyond every exit."""
    lowest = lanes.convert((ruled_out + 1) & ~ruled_out, np.float32)
    place = (((lanes.reinterpret(lowest, np.int32) >> 23) & 255) - 127) & 511
    lanes.store(exits, lanes.minimum(lanes.load(exits), place + 32 * word))


@step
def restart_ties(job: Job, keys: Int32s, n_rows: int, tree: int, states: Int32s) -> None:
    """Send back to the root each row whose key equals a hot threshold."""
    hot = hot_of(job.packed, tree)
    for i in range(0, n_rows, HOT_ROWS):
        a = b = c = d = lanes.first(0)
        first = 0
        for word in range(hot.n_words[0]):
            for at in range(first, hot.stops[2 * word], HOT_FIELDS):
                key = _load_four(job, hot.splits + at, keys + i)
                threshold = lanes.splat(hot.splits[at])
                a = a | is_equal(key[0], threshold)
                b = b | is_equal(key[1], threshold)
                c = c | is_equal(key[2], threshold)
                d = d | is_equal(key[3], threshold)
            first = hot.stops[2 * word + 1]
        _restart(states + i, a)
        _restart(states + (i + WIDTH), b)
        _restart(states + (i + 2 * WIDTH), c)
        _restart(states + (i + 3 * WIDTH), d)


@inline
def _restart(states: Int32s, tied: Lanes) -> None:
    lanes.store(states, lanes.where(tied, 0, lanes.load(states)))
