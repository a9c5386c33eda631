"""One row through any kind of node. These work on ForestArrays and on its Nodes alike."""

from typing import Any

import numpy as np

from ..compile.kernel import inline, step, subroutine
from ..compile.structs import Bytes, Struct
from ..sampling.random import random_bits
from ..simd.numbers import int64
from .arrays import (
    CATEGORY,
    DEFAULT_RIGHT,
    LEAF,
    LINEAR,
    LINEAR_TERM,
    MISSING_LEVEL,
    MULTIWAY,
    NUMERIC,
    OTHER_LEVEL,
    SCORED,
    TERM_CENTRE,
    TERM_COLUMN,
    TERM_FACTOR,
    TERM_LEVEL_SEED,
)


@inline
def branch(forest: Any, tree: int, node: Any, x: Any) -> int:
    """Which child of a split the row takes. `node` is unsigned and counts from the start of the forest."""
    kind = forest.kind[node]
    if kind > (NUMERIC | DEFAULT_RIGHT):
        return _branch_by_table(forest, tree, node, x)
    value = x[np.uint32(forest.feature[node])]
    return int64((value > forest.threshold[node]) | ((value != value) & (kind & DEFAULT_RIGHT)))


@subroutine
def _branch_by_table(forest: Any, tree: int, node: Any, x: Any) -> int:
    if forest.kind[node] == SCORED:
        start = forest.score_start[forest.feature[node]]
        stop = forest.score_start[forest.feature[node] + 1]
        place = start + score_place(x[forest.feature[node]], stop - start)
        return int64(forest.level_scores[tree * forest.score_start[forest.n_features] + place] > forest.threshold[node])
    kind = forest.kind[node]
    table = forest.table
    entry = table_entry(forest, tree, node)
    if (kind & ~DEFAULT_RIGHT) == LINEAR:
        value = projection(table, entry + 2, int64(table[entry]) // LINEAR_TERM, x)
        return int64(value > table[entry + 1])
    value = x[forest.feature[node]]
    place = find_level(table, entry, value if value == value else MISSING_LEVEL)
    if kind == MULTIWAY:
        place = place if place >= 0 or table[entry + 1] != OTHER_LEVEL else 0
        return (
            place if place >= 0 else _heaviest_child(forest, forest.node_start[tree] + forest.child[node], table[entry])
        )
    return (kind - CATEGORY) ^ (place >= 0)


@inline
def score_place(level: float, n_scores: int) -> int:
    """Where a level is in its column's run of scores."""
    if 0 <= level < n_scores + OTHER_LEVEL:
        return int64(level) - OTHER_LEVEL
    return 0 if level == level else MISSING_LEVEL - OTHER_LEVEL


@inline
def table_entry(forest: Any, tree: int, node: Any) -> int:
    return forest.table_start[tree] + int64(forest.threshold[node])


@inline
def n_branches(forest: Any, tree: int, node: Any) -> int:
    return int64(forest.table[table_entry(forest, tree, node)]) if forest.kind[node] == MULTIWAY else 2


@inline
def find_level(table: Any, entry: int, level: float) -> int:
    """The level's place among an entry's sorted values, or -1."""
    low, size = entry + 1, int64(table[entry])
    while size > 1:
        half = size >> 1
        low = low + half * (table[low + half] <= level)
        size = size - half
    return low - entry - 1 if size and table[low] == level else -1


@inline
def _heaviest_child(forest: Any, first: int, n_children: float) -> int:
    heaviest = 0
    for child in range(int64(n_children)):
        if forest.weight[first + child] > forest.weight[first + heaviest]:
            heaviest = child
    return heaviest


@inline
def term_value(value: float, table: Any, term: int) -> float:
    """One input's part in a linear combination. A level counts as 0 or 1; missing and infinite values add nothing."""
    centre = table[term + TERM_CENTRE]
    level_seed = table[term + TERM_LEVEL_SEED]
    if level_seed:
        value = in_subset(level_seed, value) if 0 <= value < 2**31 else centre
    part = (value - centre) * table[term + TERM_FACTOR]
    return part if abs(part) < np.inf else 0.0


@inline
def in_subset(level_seed: float, level: float) -> int:
    return random_bits(int64(level_seed), int64(level)) & 1


class _Subset(Struct):
    inside: Bytes


@step
def _mark_subset(subset: _Subset, level_seed: int, n_levels: int) -> None:
    for level in range(n_levels):
        subset.inside[level] = in_subset(level_seed, level)


def subset_of(level_seed: float, n_levels: int) -> np.ndarray:
    """The levels that count as 1."""
    _mark_subset(subset := _Subset(inside=np.empty(n_levels, np.uint8)), int(level_seed), n_levels)
    return np.flatnonzero(subset.inside)


@inline
def projection(table: Any, first: int, n_terms: int, x: Any) -> float:
    total = 0.0
    for term in range(first, first + n_terms * LINEAR_TERM, LINEAR_TERM):
        total += term_value(np.float64(x[int64(table[term + TERM_COLUMN])]), table, term)
    return total


@inline
def add_leaf(forest: Any, tree: int, leaf: Any, out: Any) -> None:
    if forest.kind[leaf] == LEAF:
        add_one_amount(forest, leaf, out)
    else:
        add_amounts(forest, table_entry(forest, tree, leaf), out)


@inline
def add_one_amount(forest: Any, leaf: Any, out: Any) -> None:
    """That of a leaf with no entry in the table."""
    out[np.uint32(forest.feature[leaf])] += forest.threshold[leaf]


@inline
def add_amounts(forest: Any, entry: int, out: Any) -> None:
    """Those of a mixed leaf's entry in the table."""
    for pair in range(entry + 1, entry + 1 + int64(forest.table[entry]), 2):
        out[int64(forest.table[pair])] += forest.table[pair + 1]
