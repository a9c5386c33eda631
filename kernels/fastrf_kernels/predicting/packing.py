"""A copy of the forest for sending many rows down it: two integers a node, and no branch on its kind.

    first word    the threshold as an integer that orders like the float; for levels, a mask of those going right
    second word   | distance to the first child | tests levels | NaN goes right | feature |

A leaf is at distance 0 and its threshold is above every key, so a row that reaches it stays there. The excess is
one more than its class if it is pure. Words are int32 when X is exact in float32 and all of this fits.
"""

from typing import Any, NamedTuple

import numpy as np

from ..model import CATEGORY, DEFAULT_RIGHT, LEAF, ForestArrays, Nodes, n_trees
from ..runtime.compiler import inline, step
from ..runtime.machine import bits_as, pick
from ..runtime.structs import Elements, Struct
from ..runtime.threads import run
from .routing import table_entry


class Words(NamedTuple):
    """Traits of the steps that read packed nodes."""

    name: str
    element: Any
    real: Any
    bits: int
    magnitude: int
    infinity: int  # its key
    levels: bool


def words_for(forest: ForestArrays, n_levels: np.ndarray, dtype: np.dtype) -> Words | None:
    """The narrowest words that hold the forest and X of this dtype, or None if neither does."""
    most_levels, distance_bits = int(n_levels.max()), int(np.diff(forest.node_start).max()).bit_length()
    if forest.kind.max() > CATEGORY | DEFAULT_RIGHT:
        return None
    for element, real in (np.int32, np.float32), (np.int64, np.float64):
        bits, exact = np.iinfo(element).bits, real is np.float64 or np.can_cast(dtype, real)
        fits = feature_bits(forest) + 2 + distance_bits < bits and most_levels + 2 <= bits and forest.n_values < 2**22
        if exact and fits:
            infinity, name = int(np.array(np.inf, real).view(element)), f"int{bits}{'_levels' * (most_levels > 0)}"
            return Words(name, element, real, bits, int(np.iinfo(element).max), infinity, most_levels > 0)
    return None


def feature_bits(forest: ForestArrays) -> int:
    return (forest.n_features - 1).bit_length()


class Packed(Struct):
    forest: Nodes
    words: Elements
    feature_bits: int


def pack(forest: ForestArrays, nodes: Nodes, words: Words, threads: int) -> Packed:
    packed = Packed(forest=nodes, words=np.empty(2 * len(forest.kind), words.element), feature_bits=feature_bits(forest))
    run(_pack_tree.given(words), [packed] * (threads if len(forest.kind) > 1 << 15 else 1), n_trees(forest), long=False)
    return packed


@step
def _pack_tree(packed: Packed, tree: int) -> None:
    forest, bits, start = packed.forest, packed.feature_bits, packed.forest.node_start[tree]
    for node in range(start, forest.node_start[tree + 1]):
        kind, feature, threshold = np.int64(forest.kind[node]), np.int64(forest.feature[node]), forest.threshold[node]
        distance, tests_levels = forest.child[node] - (node - start), kind >= CATEGORY
        first = _key_at_most(packed, threshold)
        if packed.levels and tests_levels:
            first = _levels_going_right(packed, table_entry(forest, tree, node), kind & DEFAULT_RIGHT)
        second = ((distance << 1 | tests_levels) << 1 | kind & DEFAULT_RIGHT) << bits | feature
        vote = pick((kind == LEAF) & (threshold == 1), feature + 1, 0)
        is_leaf = forest.child[node] == 0
        packed.words[2 * node] = pick(is_leaf, packed.infinity + 1 + vote, first)
        packed.words[2 * node + 1] = pick(is_leaf, 0, second)


@inline
def _key_at_most(packed: Packed, threshold: float) -> int:
    nearest = packed.real(threshold)
    word = np.int64(bits_as(nearest, packed.element))
    return pick(word < 0, -(word & packed.magnitude), word) - (nearest > threshold)


@inline
def _levels_going_right(packed: Packed, entry: int, default_right: int) -> int:
    """The top bit stands for NaN, and the one below it for any unseen level."""
    table, listed = packed.forest.table, 0
    for place in range(entry + 1, entry + 1 + np.int64(table[entry])):
        listed |= 1 << (np.int64(table[place]) & packed.bits - 1)
    return listed ^ -default_right
