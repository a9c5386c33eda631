"""A copy of the forest for sending many rows down it, in eight bytes a node.

A split is two int32. The first is its *key*: the bits of the greatest float32 that is not above its
threshold; for levels it is a mask of those that go right. The second holds, from the top:

    distance to the children | scored | slow | tests levels | right is a leaf | left is a leaf | NaN right | feature

A *slow* node does not fit this form, and is looked up in the forest itself. Over 30 levels share the mask's bits,
so that node is slow as well, but only for the rows that its mask sends off the default side.
A *scored* node is like a numeric one, but tests its tree's score for the level (scored.py).
A leaf holds its amount, or its class.
A row's *state* is twice its node, plus 1 at a leaf. Splits that many rows pass are also listed apart, as *hot* ones.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compile.kernel import inline, step
from ..compile.structs import Int32s, Struct
from ..forest.arrays import (
    CATEGORY,
    DEFAULT_RIGHT,
    LEAF,
    LINEAR,
    NUMERIC,
    SCORED,
    ForestArrays,
    Nodes,
    as_nodes,
    n_trees,
    score_sizes,
    select_trees,
)
from ..forest.editing import family_of
from ..growing.thresholds import is_safe_for_float32
from ..parallel.tasks import run
from ..simd.numbers import bit_at, bits_as, greater, int64, lesser, pick
from ..simd.pointers import is_set, on_stack, view
from .routing import add_leaf, table_entry

LEAF_BITS, LEVELS_BIT, SLOW_BIT, SCORED_BIT, DISTANCE_BIT = 1, 3, 4, 5, 6  # places above the feature
UNSEEN_KEY, MISSING_KEY = 30, 31  # of a level
EXITS_MAX, HOT_FIELDS = 256, 3
_HOT_SHARE = 1 / 24  # testing every row of a block at a node costs as much as looking it up for this share of them
_HOT_HEADER = 1 + EXITS_MAX // 16
_FEATURE_BITS_MAX = 17
_NODES_SAMPLED, _UNSAFE_SHARE = 4096, 0.002
NODE_BITS_MAX = 24  # what a walker has left beside its row in the block


class PackedForest(NamedTuple):
    """ForestArrays and its packed words, for `embed.predict_row`."""

    kind: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    child: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    weight: np.ndarray
    impurity: np.ndarray
    table: np.ndarray
    node_start: np.ndarray
    table_start: np.ndarray
    n_features: int
    n_values: int
    words: np.ndarray
    feature_bits: int
    score_start: np.ndarray
    level_scores: np.ndarray
    fold_scores: np.ndarray


class Packed(Struct):
    forest: Nodes
    n_levels: Int32s  # null if no feature has any
    hot: Int32s  # a Hot for each tree
    exit_room: int
    hot_room: int
    is_plain: Int32s  # one flag: no split is slow or tests levels
    rounds_keys: int  # whether keys are rounded to the nearest; otherwise dfirst, and ties get a second look


class Hot(NamedTuple):
    """The top of a tree, as hot.py reads it."""

    n_words: Int32s  # one number
    stops: Int32s  # in `splits`, for each word: of its numeric splits, then of those on levels
    exits: Int32s  # their states
    splits: Int32s  # for each: its two int32, and the word's exits that are on its left


@inline
def hot_of(packed: Packed, tree: int) -> Hot:
    first = packed.hot + tree * packed.hot_room
    return Hot(first, first + 1, first + _HOT_HEADER, first + (_HOT_HEADER + packed.exit_room))


def suits_blocks(forest: ForestArrays) -> bool:
    fits = forest.n_features <= (1 << _FEATURE_BITS_MAX) and np.diff(forest.node_start).max() <= (1 << NODE_BITS_MAX)
    return fits and not np.any((forest.kind >= LINEAR) & (forest.kind != SCORED))


def pack(forest: ForestArrays, n_levels: np.ndarray, threads: int) -> Packed:
    exit_room = min(EXITS_MAX, int(np.diff(forest.node_start).max()) // 2 + 1)
    hot_room = _HOT_HEADER + exit_room * (1 + HOT_FIELDS * -(-exit_room // 32))  # a split may touch every word
    feature_bits = (forest.n_features - 1).bit_length() if forest.n_features <= (1 << _FEATURE_BITS_MAX) else 0
    n_levels = n_levels * (score_sizes(forest) == 0)  # a scored column's keys are scores, which no mask can test
    nodes = as_nodes(forest)
    nodes.set(words=np.empty(len(forest.kind), np.int64), feature_bits=feature_bits)
    packed = Packed(
        forest=nodes,
        n_levels=n_levels if n_levels.any() else None,
        hot=np.empty(n_trees(forest) * hot_room, np.int32),
        exit_room=exit_room,
        hot_room=hot_room,
        is_plain=np.ones(1, np.int32),
    )
    packed.rounds_keys = _are_nearly_all_safe(forest)
    run(_pack_tree, [packed] * (threads if len(forest.kind) > (1 << 15) else 1), n_trees(forest), long=False)
    return packed


def _are_nearly_all_safe(forest: ForestArrays) -> bool:
    """Whether a row rarely meets a threshold that rounding to float32 could cross. Those few splits are then slow."""
    first = select_trees(forest, 0, 1)
    splits = np.flatnonzero(family_of(first.kind[:_NODES_SAMPLED]) == NUMERIC)
    with np.errstate(over="ignore"):
        here, above = (
            each.astype(np.float32) for each in (first.threshold[splits], np.nextafter(first.threshold[splits], np.inf))
        )
    return bool(np.sum((here == above) & (here < np.inf)) <= _UNSAFE_SHARE * len(splits))


@step
def _pack_tree(packed: Packed, tree: int) -> None:
    forest, start = packed.forest, packed.forest.node_start[tree]
    children = forest.child + start
    words = forest.words + start
    all_flags = 0
    for node in range(forest.node_start[tree + 1] - start):
        left = children[node]
        if left == 0:
            words[node] = _leaf_word(forest, tree, start + node)
            continue
        first, second = _split_words(packed, tree, start + node, left - node)
        second |= ((children[left] == 0) | ((children[left + 1] == 0) << 1)) << (forest.feature_bits + LEAF_BITS)
        halves = view(words + node, np.int32)
        halves[0] = first
        halves[1] = second
        all_flags = all_flags | (second >> forest.feature_bits)
    if all_flags & ((1 << SLOW_BIT) | (1 << LEVELS_BIT)):
        packed.is_plain[0] = 0
    _list_hot_splits(packed, tree)


@inline
def _list_hot_splits(packed: Packed, tree: int) -> None:
    forest, hot = packed.forest, hot_of(packed, tree)
    nodes = on_stack(EXITS_MAX, np.int32)
    lows = on_stack(EXITS_MAX, np.int32)
    highs = on_stack(EXITS_MAX, np.int32)
    n_hot, size = _number_exits(packed, tree, nodes, lows, highs), 0
    hot.n_words[0] = n_hot // 32 + 1
    for run_of_splits in range(2 * hot.n_words[0]):
        origin = 32 * (run_of_splits >> 1)
        tests_levels = run_of_splits & 1
        for i in range(n_hot):
            halves = view(forest.words + (forest.node_start[tree] + nodes[i]), np.int32)
            low = greater(lows[i] - origin, 0)
            high = lesser(highs[i] - origin, 32)
            if low < high and bit_at(halves[1], forest.feature_bits + LEVELS_BIT) == tests_levels:
                split, size = hot.splits + size, size + HOT_FIELDS
                split[0] = halves[0]
                split[1] = halves[1]
                split[2] = (1 << high) - (1 << low)
        hot.stops[run_of_splits] = size


@inline
def _number_exits(packed: Packed, tree: int, nodes: Int32s, lows: Int32s, highs: Int32s) -> int:
    """Count and list the hot splits, each with the range of exits on its left."""
    forest = packed.forest
    start = packed.forest.node_start[tree]
    exits = hot_of(packed, tree).exits
    children = forest.child + start
    weights = forest.weight + start
    waiting = on_stack(EXITS_MAX, np.int32)
    node, n_hot, n_exits, n_waiting = 0, 0, 0, 0
    while True:
        is_slow = bit_at(forest.words[start + node], 32 + forest.feature_bits + SLOW_BIT)
        if children[node] and not is_slow and weights[node] >= _HOT_SHARE * weights[0] and n_hot + 1 < packed.exit_room:
            nodes[n_hot] = node
            lows[n_hot] = n_exits
            waiting[n_waiting] = n_hot
            node = int64(children[node])
            n_hot = n_hot + 1
            n_waiting = n_waiting + 1
            continue
        exits[n_exits] = 2 * node + (children[node] == 0)
        n_exits = n_exits + 1
        if n_waiting == 0:
            return n_hot
        n_waiting -= 1
        highs[waiting[n_waiting]] = n_exits
        node = children[nodes[waiting[n_waiting]]] + 1


@inline
def _leaf_word(forest: Nodes, tree: int, node: int) -> int:
    """The amount for one value, the second class's share for two, the class for more; otherwise -1, which is a NaN."""
    amount = forest.threshold[node]
    output = int64(forest.feature[node])
    if forest.n_values == 1:
        return bits_as(amount, np.int64)
    if forest.kind[node] == LEAF:
        return pick(amount != 1, -1, pick(forest.n_values == 2, bits_as(np.float64(output), np.int64), output))
    entry = forest.table + table_entry(forest, tree, node)
    if forest.n_values == 2 and entry[0] == 4 and entry[3] == 1 and entry[2] == 1 - entry[4] and 0 <= entry[4] <= 1:
        return bits_as(entry[4], np.int64)
    return -1


@inline
def add_packed_leaf(forest: Any, tree_and_leaf: tuple[int, Any], word: int, out: Any) -> None:
    if forest.n_values == 1:
        out[0] += bits_as(word, np.float64)
    elif word < 0:
        add_leaf(forest, tree_and_leaf[0], tree_and_leaf[1], out)
    elif forest.n_values == 2:
        out[0], out[1] = out[0] + (1 - bits_as(word, np.float64)), out[1] + bits_as(word, np.float64)
    else:
        out[np.uint64(word)] += 1


@inline
def _split_words(packed: Packed, tree: int, node: int, distance: int) -> tuple[int, int]:
    forest, bits = packed.forest, packed.forest.feature_bits
    feature = int64(forest.feature[node])
    default_right = forest.kind[node] & DEFAULT_RIGHT
    slow = (distance >> (31 - bits - DISTANCE_BIT)) != 0
    is_scored = forest.kind[node] == SCORED
    tests_levels = (forest.kind[node] & CATEGORY) != 0
    if (forest.kind[node] >= LINEAR and not is_scored) or forest.n_features > (1 << bits):
        return 0, 1 << (SLOW_BIT + bits)
    shared = False
    if tests_levels:
        entry, listed = table_entry(forest, tree, node), 0
        slow |= not is_set(packed.n_levels) or packed.n_levels[feature] == 0
        for place in range(0 if slow else int64(forest.table[entry])):
            level = int64(forest.table[entry + 1 + place])
            listed |= 1 << (MISSING_KEY if level < 0 else level % UNSEEN_KEY)
        shared = not slow and packed.n_levels[feature] > UNSEEN_KEY
        first = listed ^ -int64(default_right)
    else:
        nearest = np.float32(forest.threshold[node] + 0.0)  # never -0.0, which is far from the next float as bits
        word = int64(bits_as(nearest, np.int32))
        first = word + (nearest > forest.threshold[node]) * pick(word < 0, 1, -1)
        slow |= packed.rounds_keys != 0 and not is_scored and not is_safe_for_float32(forest.threshold[node])
    flags = (distance << DISTANCE_BIT) | (is_scored << SCORED_BIT) | (shared << SLOW_BIT) | (tests_levels << LEVELS_BIT)
    flags = pick(slow, 1 << SLOW_BIT, flags) | default_right
    return first, (flags << bits) | feature
