"""A copy of the forest for sending many rows down it, in eight bytes a node.

A split is two int32. The first is its *key*: the bits of the greatest float32 that is not above its
threshold; for levels it is a mask of those that go right. The second holds, from the top:

    distance to the first child | slow | tests levels | right is a leaf | left is a leaf | NaN goes right | feature

A *slow* node does not fit this form, and is looked up in the forest itself. Over 30 levels share the mask's bits,
so that node is slow as well, but only for the rows that its mask sends off the default side.
 A leaf holds its amount, or its class.
A row's *state* is twice its node, plus 1 at a leaf. Splits that many rows pass are also listed apart, as *hot* ones.
"""

from typing import Any, NamedTuple

import numpy as np

from ..model import CATEGORY, DEFAULT_RIGHT, LEAF, LINEAR, ForestArrays, Nodes, as_nodes, n_trees
from ..runtime.compiler import inline, step
from ..runtime.machine import bits_as, int64, is_set, pick, view
from ..runtime.structs import Int32s, Struct
from ..runtime.threads import run
from .routing import add_leaf, table_entry

LEAF_BITS, LEVELS_BIT, SLOW_BIT, DISTANCE_BIT = 1, 3, 4, 5  # places above the feature
UNSEEN_KEY, MISSING_KEY = 30, 31  # of a level
HOT_MAX, HOT_FIELDS = 256, 5
_HOT_SHARE = 1 / 28  # testing every row of a block at a node costs as much as looking it up for this share of them
_FEATURE_BITS_MAX = 17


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


class Packed(Struct):
    forest: Nodes
    n_levels: Int32s  # null if no feature has any
    hot: Int32s  # for each: its state, its two words, and its children's states
    n_hot: Int32s
    hot_room: int


def suits_blocks(forest: ForestArrays) -> bool:
    return forest.n_features <= 1 << _FEATURE_BITS_MAX and forest.kind.max() <= CATEGORY | DEFAULT_RIGHT


def pack(forest: ForestArrays, n_levels: np.ndarray, threads: int) -> Packed:
    hot_room = min(HOT_MAX, int(np.diff(forest.node_start).max()) // 2 + 1)
    feature_bits = (forest.n_features - 1).bit_length() if forest.n_features <= 1 << _FEATURE_BITS_MAX else 0
    nodes = as_nodes(forest)
    nodes.set(words=np.empty(len(forest.kind), np.int64), feature_bits=feature_bits)
    packed = Packed(
        forest=nodes,
        n_levels=n_levels if n_levels.any() else None,
        hot=np.empty(n_trees(forest) * hot_room * HOT_FIELDS, np.int32),
        n_hot=np.empty(n_trees(forest), np.int32),
        hot_room=hot_room,
    )
    run(_pack_tree, [packed] * (threads if len(forest.kind) > 1 << 15 else 1), n_trees(forest), long=False)
    return packed


@inline
def state_of(children: Int32s, node: int) -> int:
    return 2 * node + (children[node] == 0)


@step
def _pack_tree(packed: Packed, tree: int) -> None:
    forest, start = packed.forest, packed.forest.node_start[tree]
    children, weights, words = forest.child + start, forest.weight + start, forest.words + start
    hot, n_hot = packed.hot + tree * packed.hot_room * HOT_FIELDS, 0
    for node in range(forest.node_start[tree + 1] - start):
        left = children[node]
        if left == 0:
            words[node] = _leaf_word(forest, tree, start + node)
            continue
        first, second = _split_words(packed, tree, start + node, left - node)
        second |= ((children[left] == 0) | (children[left + 1] == 0) << 1) << forest.feature_bits + LEAF_BITS
        halves = view(words + node, np.int32)
        halves[0], halves[1] = first, second
        is_slow = second >> forest.feature_bits + SLOW_BIT & 1
        if weights[node] >= _HOT_SHARE * weights[0] and n_hot < packed.hot_room and not is_slow:
            entry = hot + n_hot * HOT_FIELDS
            entry[0], entry[1], entry[2] = 2 * node, first, second
            entry[3], entry[4] = state_of(children, left), state_of(children, left + 1)
            n_hot += 1
    packed.n_hot[tree] = n_hot


@inline
def _leaf_word(forest: Nodes, tree: int, node: int) -> int:
    """The amount for one value, the second class's share for two, the class for more; otherwise -1, which is a NaN."""
    amount, output = forest.threshold[node], int64(forest.feature[node])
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
    feature, default_right = int64(forest.feature[node]), forest.kind[node] & DEFAULT_RIGHT
    slow, tests_levels = distance >> 31 - bits - DISTANCE_BIT != 0, forest.kind[node] >= CATEGORY
    if forest.kind[node] >= LINEAR or forest.n_features > 1 << bits:
        return 0, 1 << SLOW_BIT + bits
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
        nearest = np.float32(forest.threshold[node])
        word = int64(bits_as(nearest, np.int32))
        first = word + (nearest > forest.threshold[node]) * pick(word < 0, 1, -1)
    flags = (
        pick(slow, 1 << SLOW_BIT, distance << DISTANCE_BIT | tests_levels << LEVELS_BIT | shared << SLOW_BIT)
        | default_right
    )
    return first, flags << bits | feature
