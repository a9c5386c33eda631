"""The levels that each split of one tree sends off its default side, whether it lists them or tests their scores."""

from typing import NamedTuple

import numpy as np

from .arrays import CATEGORY, DEFAULT_RIGHT, OTHER_LEVEL, SCORED, ForestArrays
from .editing import entries_of, entry_of, family_of, generations, runs


def listed_levels(tree: ForestArrays, node: int) -> tuple[np.ndarray, int]:
    """For a split on levels, in a forest of one tree: the codes that leave the side of unseen levels, and that side."""
    if tree.kind[node] != SCORED:
        return entry_of(tree, node).astype(np.int64), int(tree.kind[node] & DEFAULT_RIGHT)
    start, stop = tree.score_start[tree.feature[node] :][:2]
    sides = tree.level_scores[start:stop] > tree.threshold[node]
    return np.flatnonzero(sides != sides[0]) + OTHER_LEVEL, int(sides[0])


class ScoredRuns(NamedTuple):
    """For each split on scores: the run of `codes` that can reach it and leaves the side of unseen levels."""

    nodes: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    lists_right: np.ndarray
    codes: np.ndarray  # column after column, in the order of their scores


def scored_runs(tree: ForestArrays) -> ScoredRuns:
    """A level that a split above has sent elsewhere need not be listed, which keeps most lists short."""
    found = [(np.empty(0, np.int64),) * 5]
    columns = np.unique(tree.feature[tree.kind == SCORED])
    by_depth = list(generations(tree)) if columns.size else []
    for column in columns:
        scores = tree.level_scores[tree.score_start[column] : tree.score_start[column + 1]]
        order, is_own = np.argsort(scores, kind="stable"), (tree.kind == SCORED) & (tree.feature == column)
        cuts = np.searchsorted(scores[order], np.where(is_own, tree.threshold, 0), "right")
        first, stop = np.zeros(len(cuts), np.int64), np.full(len(cuts), len(scores))
        for nodes, parents in by_depth:
            is_right = nodes != tree.child[parents]
            first[nodes] = np.maximum(first[parents], cuts[parents] * (is_own[parents] & is_right))
            stop[nodes] = np.where(is_own[parents] & ~is_right, np.minimum(stop[parents], cuts[parents]), stop[parents])
        lists_right = scores[0] <= tree.threshold[is_own]
        first, stop, cuts = first[is_own], stop[is_own], cuts[is_own]
        first, stop = (
            np.where(lists_right, np.maximum(first, cuts), first),
            np.where(lists_right, stop, np.minimum(stop, cuts)),
        )
        offset = sum(len(each[-1]) for each in found)
        found.append(
            (np.flatnonzero(is_own), offset + first, np.maximum(stop - first, 0), lists_right, order + OTHER_LEVEL)
        )
    return ScoredRuns(*map(np.concatenate, zip(*found)))


def all_listed_levels(
    tree: ForestArrays, scored: ScoredRuns, n_levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of a node and a code that leaves the side of unseen levels, by node; and whether each node's go right."""
    on_subsets = np.flatnonzero(family_of(tree.kind) == CATEGORY)
    starts, sizes = entries_of(tree, on_subsets)
    nodes = np.concatenate([np.repeat(on_subsets, sizes), np.repeat(scored.nodes, scored.sizes)])
    codes = np.concatenate(
        [tree.table[runs(starts, sizes)].astype(np.int64), scored.codes[runs(scored.starts, scored.sizes)]]
    )
    # No list is left empty, which tl2cgen would compile to "never", even for a missing value. It gets a code
    # that no level has.
    is_empty = np.bincount(nodes[codes >= 0], minlength=len(tree.kind)) == 0
    empty = np.flatnonzero(is_empty & np.isin(family_of(tree.kind), (CATEGORY, SCORED)))
    nodes, codes = np.concatenate([nodes, empty]), np.concatenate([codes, n_levels[tree.feature[empty]]])
    lists_right = (tree.kind & DEFAULT_RIGHT) == 0
    lists_right[scored.nodes] = scored.lists_right
    order = np.argsort(nodes << 32 | (codes - OTHER_LEVEL))
    return nodes[order], codes[order], lists_right
