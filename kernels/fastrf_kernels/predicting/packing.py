"""A copy of the forest for sending many rows down it, in eight bytes a node.

A split is two int32. The first is its *key*: the bits of the greatest float32 that is not above its
threshold; for levels it is a mask of those that go right. The second holds, from the top:

    distance to the children | scored | slow | tests levels | right is a leaf | left is a leaf | NaN right | feature

A distance too great for its bits is 0, and is looked up. A *slow* node does not fit this form, and is decided from the
forest itself. Over 30 levels share the mask's bits, so that node is slow as well, but only for the rows that its mask
sends off the default side.
A *scored* node is like a numeric one, but tests its tree's score for the level (scored.py).
A leaf holds its amount if the forest has one output, the second class's share if it has two, and otherwise its class.
Any other leaf's word is negative: IN_TABLE less the position of its entry in the table, or else -1.
A row's *state* is twice its node, plus 1 at a leaf. Splits that many rows pass are also listed apart, as *hot* ones.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compile.kernel import inline, step, unrolled
from ..compile.structs import Bytes, Float64s, Int32s, Int64s, Struct
from ..forest.arrays import (
    CATEGORY,
    DEFAULT_RIGHT,
    LEAF,
    LINEAR,
    MIXED_LEAF,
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
from ..forest.routing import add_amounts, add_one_amount, table_entry
from ..forest.thresholds import are_safe_for_float32, float32_not_above
from ..parallel.tasks import run
from ..simd import lanes
from ..simd.lanes import WIDTH, Lanes
from ..simd.numbers import bit_at, bits_as, greater, int64, lesser, low_bits, lowest_bit, without_lowest_bit
from ..simd.pointers import copy_bytes, is_set, on_stack, unaligned, view

LEAF_BITS, LEVELS_BIT, SLOW_BIT, SCORED_BIT, DISTANCE_BIT = 1, 3, 4, 5, 6  # places above the feature
UNSEEN_KEY, MISSING_KEY = 30, 31  # of a level
IN_TABLE = -2
EXITS_MAX, HOT_FIELDS = 256, 3
_HOT_SHARE = 1 / 24  # testing every row of a block at a node costs as much as looking it up for this share of them
_HOT_HEADER = 1 + EXITS_MAX // 16
_FEATURE_BITS_MAX = 17
_TWO_VECTORS = 2 * WIDTH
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
    most_nodes: int  # of any tree
    exit_room: int
    hot_room: int
    is_plain: Int32s  # one flag, like the next: no split is slow or far, or tests levels
    tests_columns: Int32s  # no split is linear or multiway
    rounds_keys: int  # whether keys are rounded to the nearest; otherwise down, and ties get a second look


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


def suits_blocks(packed: Packed) -> bool:
    fits = packed.forest.n_features <= (1 << _FEATURE_BITS_MAX) and packed.most_nodes <= (1 << NODE_BITS_MAX)
    return bool(fits and packed.tests_columns[0])


def pack(forest: ForestArrays, n_levels: np.ndarray, threads: int) -> Packed:
    most_nodes = int(np.diff(forest.node_start).max())
    exit_room = min(EXITS_MAX, most_nodes // 2 + 1)
    hot_room = _HOT_HEADER + exit_room * (1 + HOT_FIELDS * -(-exit_room // 32))  # a split may touch every word
    feature_bits = (forest.n_features - 1).bit_length() if forest.n_features <= (1 << _FEATURE_BITS_MAX) else 0
    n_levels = n_levels * (score_sizes(forest) == 0)  # a scored column's keys are scores, which no mask can test
    nodes = as_nodes(forest)
    nodes.set(words=np.empty(len(forest.kind), np.int64), feature_bits=feature_bits)
    packed = Packed(
        forest=nodes,
        n_levels=n_levels if n_levels.any() else None,
        hot=np.empty(n_trees(forest) * hot_room, np.int32),
        most_nodes=most_nodes,
        exit_room=exit_room,
        hot_room=hot_room,
        is_plain=np.ones(1, np.int32),
        tests_columns=np.ones(1, np.int32),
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


class _Sixteen(NamedTuple):
    """Consecutive nodes of a tree."""

    kind: Bytes
    feature: Int32s
    child: Int32s
    threshold: Float64s
    words: Int64s


@step
def _pack_tree(packed: Packed, tree: int) -> None:
    """Nodes are packed 16 at a time as if none had an entry in the table. Then those that do are mended."""
    forest, start, stop = packed.forest, packed.forest.node_start[tree], packed.forest.node_start[tree + 1]
    numbers, words = on_stack(_TWO_VECTORS, np.int32), on_stack(_TWO_VECTORS, np.int64)
    last = _Sixteen(on_stack(WIDTH, np.uint8), numbers, numbers + WIDTH, view(words, np.float64), words + WIDTH)
    flags_met = 0
    for first in range(start, stop, WIDTH):
        nodes = _Sixteen(
            forest.kind + first,
            forest.feature + first,
            forest.child + first,
            forest.threshold + first,
            forest.words + first,
        )
        if first + WIDTH > stop:
            nodes = _padded_copy(nodes, stop - first, last)
        kind = lanes.convert(lanes.load(nodes.kind), np.int32)
        flags_met |= _pack_sixteen(packed, tree, first - start, nodes, kind)
        if first + WIDTH > stop:
            copy_bytes(forest.words + first, nodes.words, 8 * (stop - first))
        others = lanes.bits((kind >= CATEGORY) & (kind != SCORED))
        if forest.n_values == 2:
            others |= lanes.bits(kind == MIXED_LEAF)
        while others:
            node, others = first + lowest_bit(others), without_lowest_bit(others)
            if forest.kind[node] == MIXED_LEAF:
                _pack_second_share(forest, node)
            else:
                _pack_split_with_entry(packed, tree, node)
                flags_met = 1
    if flags_met:
        packed.is_plain[0] = 0
    _list_hot_splits(packed, tree)


@inline
def _padded_copy(nodes: _Sixteen, count: int, copy: _Sixteen) -> _Sixteen:
    """Of a tree's last nodes, followed by leaves."""
    for i in range(WIDTH):
        node = lesser(i, count - 1)  # the last node of a tree is a leaf
        copy.kind[i], copy.feature[i] = LEAF if i >= count else nodes.kind[node], nodes.feature[node]
        copy.child[i], copy.threshold[i] = nodes.child[node], nodes.threshold[node]
    return copy


@inline
def _pack_sixteen(packed: Packed, tree: int, first: int, nodes: _Sixteen, kind: Lanes) -> int:
    """Gives the lanes of the splits that are slow or far."""
    forest, bits = packed.forest, packed.forest.feature_bits
    feature, threshold = lanes.load(nodes.feature), lanes.load(nodes.threshold)
    is_leaf, is_scored = kind <= MIXED_LEAF, kind == SCORED
    distance = lanes.load(nodes.child) - lanes.positions() - first
    is_far = distance > low_bits(31 - bits - DISTANCE_BIT)
    is_slow = ~is_leaf & lanes.first(WIDTH * (forest.n_features > (1 << bits)))
    if packed.rounds_keys:
        is_slow |= (kind >= NUMERIC) & (kind < CATEGORY) & ~are_safe_for_float32(threshold)
    flags = lanes.where(is_far, 0, distance << DISTANCE_BIT) | (lanes.convert(is_scored, np.int32) << SCORED_BIT)
    flags = lanes.where(is_slow, 1 << SLOW_BIT, flags)
    flags |= (kind & DEFAULT_RIGHT) | (_leaf_children(forest, tree, nodes.child) << LEAF_BITS)
    leaf_words = _leaf_words(forest, tree, kind, feature, threshold)
    low, high = lanes.interleaved(
        # Never -0.0, which is far from the next float as bits.
        lanes.where(is_leaf, lanes.convert(leaf_words, np.int32), float32_not_above(threshold + 0.0)),
        lanes.where(is_leaf, lanes.convert(leaf_words >> 32, np.int32), (flags << bits) | (feature & low_bits(bits))),
    )
    lanes.store(view(nodes.words, np.int32), low)
    lanes.store(view(nodes.words, np.int32) + WIDTH, high)
    return lanes.bits(is_slow | is_far)


@inline
def _leaf_children(forest: Nodes, tree: int, children: Int32s) -> Lanes:
    """1 where the left child is a leaf, plus 2 where the right one is."""
    start, pairs = forest.node_start[tree], on_stack(WIDTH, np.int32)
    if forest.node_start[tree + 1] > start + 1:
        unrolled(WIDTH, _read_two_kinds, pairs, forest.kind + start, children)
    left, right = lanes.load(pairs) & 255, lanes.load(pairs) >> 8
    return lanes.convert(left <= MIXED_LEAF, np.int32) | (lanes.convert(right <= MIXED_LEAF, np.int32) << 1)


@inline
def _read_two_kinds(i: int, pairs: Int32s, kinds: Bytes, children: Int32s) -> None:
    pairs[i] = unaligned(kinds + children[i], np.uint16)


@inline
def _leaf_words(forest: Nodes, tree: int, kind: Lanes, output: Lanes, amount: Lanes) -> Lanes:
    if forest.n_values == 1:
        return lanes.reinterpret(amount, np.int64)
    pure = lanes.convert(output, np.int64)
    if forest.n_values == 2:
        pure = lanes.reinterpret(lanes.convert(output, np.float64), np.int64)
    in_table = (IN_TABLE - forest.table_start[tree]) - lanes.convert(amount, np.int64)
    return lanes.where(kind == MIXED_LEAF, in_table, lanes.where(amount == 1, pure, -1))


@inline
def _pack_second_share(forest: Nodes, leaf: int) -> None:
    entry = forest.table + (IN_TABLE - forest.words[leaf])
    if entry[0] == 4 and entry[3] == 1 and entry[2] == 1 - entry[4] and 0 <= entry[4] <= 1:
        forest.words[leaf] = bits_as(entry[4] + 0.0, np.int64)  # the word of -0.0 would be negative


@inline
def _pack_split_with_entry(packed: Packed, tree: int, node: int) -> None:
    forest, bits, halves = packed.forest, packed.forest.feature_bits, view(packed.forest.words + node, np.int32)
    feature, listed = int64(forest.feature[node]), 0
    tests_levels = forest.kind[node] < LINEAR
    if not tests_levels:
        packed.tests_columns[0] = 0
    has_level_keys = tests_levels and is_set(packed.n_levels) and packed.n_levels[feature] > 0
    if not has_level_keys or bit_at(halves[1], bits + SLOW_BIT):
        # A linear split's feature means nothing, and would be read.
        halves[1] = (halves[1] & low_bits(bits + LEVELS_BIT) if tests_levels else 0) | (1 << (bits + SLOW_BIT))
        return
    entry = table_entry(forest, tree, node)
    for place in range(int64(forest.table[entry])):
        level = int64(forest.table[entry + 1 + place])
        listed |= 1 << (MISSING_KEY if level < 0 else level % UNSEEN_KEY)
    halves[0] = listed ^ -int64(forest.kind[node] & DEFAULT_RIGHT)
    halves[1] |= ((1 << LEVELS_BIT) | (int64(packed.n_levels[feature] > UNSEEN_KEY) << SLOW_BIT)) << bits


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
def add_packed_leaf(forest: Any, leaf: Any, word: int, out: Any) -> None:
    if forest.n_values == 1:
        out[0] += bits_as(word, np.float64)
    elif word <= IN_TABLE:
        add_amounts(forest, IN_TABLE - word, out)
    elif word < 0:
        add_one_amount(forest, leaf, out)
    elif forest.n_values == 2:
        out[0], out[1] = out[0] + (1 - bits_as(word, np.float64)), out[1] + bits_as(word, np.float64)
    else:
        out[np.uint64(word)] += 1
