"""How each tree's out-of-bag loss grows when one feature is permuted.

A tree's out-of-bag rows are shuffled once. For each feature, a row takes the value of the row a fixed random distance
further round that circle. A row is sent down again only from the first node where the borrowed value turns it aside.
Blocks of rows take each step together, with no branch on the data, so that their cache misses overlap.

Among related features, permuting makes rows that no tree has seen, whose predictions are wilder whatever the target.
So each rise is also measured for a *stranger*: it is the rise to expect if the target were that of a random row.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compile.kernel import call, inline, step, subroutine
from ..compile.structs import Address, Float64s, Int32s, Int64s, Struct
from ..data.matrix import Matrix, Stored, as_matrix, cell, is_sparse
from ..forest.arrays import (
    DEFAULT_RIGHT,
    LINEAR,
    LINEAR_TERM,
    MIXED_LEAF,
    MULTIWAY,
    NUMERIC,
    Nodes,
    as_nodes,
    point_at_tree,
)
from ..forest.routing import branch
from ..parallel.tasks import Progress, Worker, run
from ..sampling import streams
from ..sampling.bags import Bagger, draw_bag, new_bagger
from ..sampling.random import random_below, random_bits
from ..simd.numbers import int64, pick
from ..simd.pointers import is_set, unaligned, view
from .scoring import Scoring

_BLOCK = 32
N_PARTS = 32
_BATCH_CELLS = 1 << 20


class _Detours(Struct):
    """Rows on their way down with one feature's value borrowed."""

    place: Int32s  # in the block
    node: Int32s
    feature: Int32s  # the one that stands for its set
    donor: Int32s  # the row that lends
    moving: Int32s


class _Permuter(Worker):
    forest: Nodes
    tree: Nodes
    index: int
    matrix: Matrix
    bagger: Bagger
    seeds: Int64s
    seed: int
    outcomes: Float64s
    y: Float64s
    is_classifier: int
    brier: int
    row_class: Int32s
    n_classes: int
    first_tree: int
    first_row: int  # only these rows are scored
    stop_row: int
    sums: Float64s  # trees by classes by features; by_case, rows by features
    counts: Int32s  # trees by classes; by_case, rows
    row_share: Float64s  # what a row's rise counts for in its tree's mean
    parts: Int32s  # optional, by row
    part_sums: Float64s  # trees by parts by features
    stranger: Float64s  # the share of each class, or the targets' mean and variance
    stranger_sums: Float64s  # trees by features
    losses: Float64s  # trees by 2: before any permuting, against the rows' own targets and against strangers'
    by_case: int
    n_slices: int  # of the rows, by_case
    permute: Address
    circle: Int32s
    n_circle: int
    set_of: Int32s  # these two are by feature
    distance: Int32s
    block: Int32s  # places in the circle
    nodes: Int32s
    moving: Int32s
    turned: Int32s  # block by features: 1 once a detour has begun
    detours: _Detours
    x: Float64s


def _permuters(scoring: Scoring, seed: int, count: int, **results: Any) -> list[_Permuter]:
    forest, n_features = scoring.forest, scoring.forest.n_features
    shared = {
        name: getattr(scoring, name) for name in ("seeds", "outcomes", "y", "row_class", "is_classifier", "brier")
    }
    shared.update(forest=as_nodes(forest), matrix=as_matrix(scoring.X), seed=seed, stop_row=len(scoring.y), **results)
    shared["set_of"] = np.array(range(n_features) if scoring.set_of is None else scoring.set_of, np.int32)
    shared["permute"] = _permute_tree.given(Stored.like(np.empty(0) if is_sparse(scoring.X) else scoring.X))

    def integers(size: int, *names: str) -> dict[str, np.ndarray]:
        return {name: np.zeros(size, np.int32) for name in names}

    room = _BLOCK * n_features + 1
    return [
        _Permuter(
            tree=Nodes(),
            bagger=new_bagger(scoring.sampling),
            detours=_Detours(**integers(room, "place", "node", "feature", "donor", "moving")),
            x=np.empty(n_features),
            **integers(len(scoring.y), "circle"),
            **integers(room, "distance", "block", "nodes", "moving", "turned"),
            **shared,
        )
        for _ in range(count)
    ]


class Rises(NamedTuple):
    """Of a tree's mean loss, by feature."""

    mean: np.ndarray  # over the trees, like the deviation
    deviation: np.ndarray
    by_class: np.ndarray  # the mean within each
    by_part: np.ndarray  # likewise; empty without parts
    for_strangers: np.ndarray  # the mean
    losses: np.ndarray  # before any permuting, against the rows' own targets and against strangers'


def rises_by_tree(scoring: Scoring, seed: int, threads: int, progress: Progress = None) -> Rises:
    n_trees = len(scoring.seeds)
    n_classes = int(scoring.row_class.max()) + 1
    n_features = scoring.forest.n_features
    (total, squares, for_strangers), losses = np.zeros((3, n_features)), np.zeros(2)
    by_class = np.zeros((n_classes, n_features))
    row_share = _row_shares(scoring)
    stranger = _stranger(scoring, row_share * scoring.sampling.out_of_bag_chances * (scoring.row_class >= 0))
    shared = {"n_classes": n_classes, "parts": scoring.parts, "row_share": row_share, "stranger": stranger}
    permuters = _permuters(scoring, seed, threads, **shared)
    by_part = np.zeros((0 if scoring.parts is None else N_PARTS, n_features))
    batch = max(threads, _BATCH_CELLS // (by_class.size + by_part.size))
    for first in range(0, n_trees, batch):
        count = min(batch, n_trees - first)
        sums = np.zeros((count, n_classes, n_features))
        counts = np.zeros((count, n_classes, 1), np.int32)
        part_sums = np.zeros((count, *by_part.shape))
        stranger_sums, tree_losses = np.zeros((count, n_features)), np.zeros((count, 2))
        for permuter in permuters:
            permuter.set(first_tree=first, sums=sums, counts=counts, part_sums=part_sums)
            permuter.set(stranger_sums=stranger_sums, losses=tree_losses)
        run(permuters[0].permute, permuters, count, progress=progress)
        class_weights = np.minimum(counts, 1) if scoring.brier else counts
        sums /= np.maximum(counts, 1)
        by_tree = (sums * class_weights).sum(axis=1) / np.maximum(class_weights.sum(axis=1), 1)
        # One by one, so that the batch's size changes no bit.
        for tree, means in enumerate(by_tree):
            total += means
            squares += means * means
            by_class += sums[tree]
            by_part += part_sums[tree]
            for_strangers += stranger_sums[tree]
            losses += tree_losses[tree]
    mean = total / n_trees
    deviation = np.sqrt(np.maximum(squares / n_trees - mean * mean, 0))
    return Rises(mean, deviation, *(each / n_trees for each in (by_class, by_part * N_PARTS, for_strangers, losses)))


def _row_shares(scoring: Scoring) -> np.ndarray:
    """What turns a sum over rows into a tree's mean, over the rows that it expects out of bag."""
    classes = scoring.row_class + 1 if scoring.brier else np.minimum(scoring.row_class + 1, 1)
    expected = np.bincount(classes, scoring.sampling.out_of_bag_chances)
    return 1 / (np.maximum(expected, 1)[classes] * max(1, np.count_nonzero(expected[1:])))


def _stranger(scoring: Scoring, weight: np.ndarray) -> np.ndarray:
    """The targets' distribution among rows of these weights."""
    weight = weight / (weight.sum() or 1)
    if scoring.is_classifier:
        return np.bincount(scoring.y.astype(np.int64), weight, int(scoring.outcomes.max()) + 1)
    mean = np.sum(weight * scoring.y)
    return np.array([mean, np.sum(weight * np.where(weight > 0, scoring.y - mean, 0) ** 2)])


def rises_by_row(scoring: Scoring, seed: int, threads: int) -> np.ndarray:
    """Rows by features: the mean rise in loss over the trees that did not see the row."""
    sums = np.zeros((len(scoring.y), scoring.forest.n_features))
    counts = np.zeros((len(scoring.y), 1), np.int32)
    permuters = _permuters(scoring, seed, threads, sums=sums, counts=counts, by_case=1, n_slices=threads)
    run(_permute_for_rows, permuters, threads)
    with np.errstate(invalid="ignore"):
        return np.divide(sums, counts, out=sums)


@step
def _permute_for_rows(job: _Permuter, task: int) -> None:
    job.first_row = job.matrix.n_rows * task // job.n_slices
    job.stop_row = job.matrix.n_rows * (task + 1) // job.n_slices
    for tree in range(job.forest.n_trees):
        if not job.cancelled:
            call(job.permute, job, tree)


@step
def _permute_tree(job: _Permuter, task: int) -> None:
    job.index = job.first_tree + task
    point_at_tree(job.tree, job.forest, job.index)
    _shuffle_out_of_bag(job)
    size = 0
    for place in range(job.n_circle):
        job.block[size] = place
        size += job.first_row <= job.circle[place] < job.stop_row
        if size == _BLOCK or place == job.n_circle - 1:
            n_detours = _descend_block(job, size)
            _finish_detours(job, n_detours)
            _add_rises(job, task, size, n_detours)
            if not job.by_case:
                _add_for_strangers(job, task, size, n_detours)
            size = 0


@inline
def _shuffle_out_of_bag(job: _Permuter) -> None:
    draw_bag(job.bagger, job.seeds[job.index])
    seed = random_bits(job.seeds[job.index] ^ job.seed, streams.PERMUTATIONS)
    circle = job.circle
    count = 0
    for row in range(job.matrix.n_rows):
        if job.bagger.copies[row] == 0 and job.row_class[row] >= 0:
            other = random_below(seed, count, count + 1)
            circle[count] = circle[other]
            circle[other], count = row, count + 1
    job.n_circle = count
    for feature in range(job.forest.n_features):
        job.distance[feature] = random_below(seed, -1 - feature, count)


@inline
def _value(job: _Permuter, row: int, feature: int) -> float:
    matrix = job.matrix
    if is_set(matrix.row_start):
        return cell(matrix, row, feature)
    return np.float64(
        unaligned(
            view(matrix.data, np.uint8) + (row * matrix.row_stride + feature * matrix.feature_stride), job.element
        )
    )


@inline
def _inputs_of(job: _Permuter, node: int) -> tuple[Float64s, int]:
    """A linear split's terms and their number. Any other split has one input and no terms."""
    if not LINEAR <= job.tree.kind[node] < MULTIWAY:
        return view(0, np.float64), 1
    entry = job.tree.table + int64(job.tree.threshold[node])
    return entry + 2, int64(entry[0]) // LINEAR_TERM


@inline
def _child(job: _Permuter, node: int, row: int, changed: int, donor: int) -> int:
    tree = job.tree
    kind, feature = tree.kind[node], tree.feature[node]
    if kind > (NUMERIC | DEFAULT_RIGHT):
        return _child_by_table(job, node, row, changed, donor)
    value = _value(job, pick(job.set_of[feature] == changed, donor, row), feature)
    return tree.child[node] + ((value > tree.threshold[node]) | ((value != value) & (kind & DEFAULT_RIGHT)))


@subroutine
def _child_by_table(job: _Permuter, node: int, row: int, changed: int, donor: int) -> int:
    terms, n_inputs = _inputs_of(job, node)
    for i in range(n_inputs):
        feature = int64(terms[i * LINEAR_TERM]) if is_set(terms) else job.tree.feature[node]
        job.x[feature] = _value(job, donor if job.set_of[feature] == changed else row, feature)
    return job.tree.child[node] + branch(
        job.forest, job.index, np.uint64(job.forest.node_start[job.index] + node), job.x
    )


@inline
def _descend_block(job: _Permuter, size: int) -> int:
    """Send the rows to their own leaves, and give the number of detours that begin on the way."""
    tree = job.tree
    detours = job.detours
    moving = job.moving
    n_detours = 0
    for i in range(size):
        job.nodes[i], moving[i] = 0, i
    n_moving = size if tree.child[0] else 0
    while n_moving:
        kept = 0
        for at in range(n_moving):
            i = moving[at]
            node, place = job.nodes[i], job.block[i]
            row = job.circle[place]
            (terms, n_inputs) = _inputs_of(job, node)
            followed = _child(job, node, row, -1, row)
            for term in range(n_inputs):
                feature = job.set_of[int64(terms[term * LINEAR_TERM]) if is_set(terms) else tree.feature[node]]
                further = place + job.distance[feature]
                donor = job.circle[further - job.n_circle * (further >= job.n_circle)]
                other = _child(job, node, row, feature, donor)
                turned = job.turned + (i * job.forest.n_features + feature)
                detours.place[n_detours], detours.node[n_detours] = i, other
                detours.feature[n_detours], detours.donor[n_detours] = feature, donor
                begins = (other != followed) & (turned[0] == 0)
                turned[0], n_detours = turned[0] | begins, n_detours + begins
            job.nodes[i], moving[kept] = followed, i
            kept += tree.child[followed] != 0
        n_moving = kept
    return n_detours


@inline
def _finish_detours(job: _Permuter, n_detours: int) -> None:
    detours = job.detours
    moving = job.detours.moving
    children = job.tree.child
    n_moving = 0
    for i in range(n_detours):
        moving[n_moving] = i
        n_moving += children[detours.node[i]] != 0
    while n_moving:
        kept = 0
        for at in range(n_moving):
            i = moving[at]
            node = _child(
                job, detours.node[i], job.circle[job.block[detours.place[i]]], detours.feature[i], detours.donor[i]
            )
            detours.node[i], moving[kept] = node, i
            kept += children[node] != 0
        n_moving = kept


@inline
def _add_rises(job: _Permuter, task: int, size: int, n_detours: int) -> None:
    detours, n_features = job.detours, job.forest.n_features
    for i in range(size):
        row = job.circle[job.block[i]]
        job.counts[row if job.by_case else task * job.n_classes + job.row_class[row]] += 1
    for i in range(n_detours):
        place, feature = detours.place[i], detours.feature[i]
        row = job.circle[job.block[place]]
        job.turned[place * n_features + feature] = 0
        rise = _loss(job, detours.node[i], job.y[row]) - _loss(job, job.nodes[place], job.y[row])
        job.sums[(row if job.by_case else task * job.n_classes + job.row_class[row]) * n_features + feature] += rise
        if is_set(job.parts):
            job.part_sums[(task * N_PARTS + job.parts[row]) * n_features + feature] += rise * job.row_share[row]


@inline
def _add_for_strangers(job: _Permuter, task: int, size: int, n_detours: int) -> None:
    detours = job.detours
    for i in range(size):
        row = job.circle[job.block[i]]
        job.losses[2 * task] += _loss(job, job.nodes[i], job.y[row]) * job.row_share[row]
        job.losses[2 * task + 1] += _loss_for_stranger(job, job.nodes[i]) * job.row_share[row]
    for i in range(n_detours):
        place = detours.place[i]
        rise = _loss_for_stranger(job, detours.node[i]) - _loss_for_stranger(job, job.nodes[place])
        share = job.row_share[job.circle[job.block[place]]]
        job.stranger_sums[task * job.forest.n_features + detours.feature[i]] += rise * share


@inline
def _loss_for_stranger(job: _Permuter, leaf: int) -> float:
    if not job.is_classifier:
        return _loss(job, leaf, job.stranger[0]) + job.stranger[1]
    # Under the Brier loss all classes have one share, so that of any class in the leaf will do.
    outcome = int64(job.outcomes[job.forest.node_start[job.index] + leaf])
    return _loss(job, leaf, -1.0) - job.stranger[outcome]


@inline
def _loss(job: _Permuter, leaf: int, target: float) -> float:
    """At a pure leaf, half the Brier loss is the error."""
    if job.brier and job.tree.kind[leaf] == MIXED_LEAF:
        entry = job.tree.table + int64(job.tree.threshold[leaf])
        loss = 0.5
        for pair in range(1, int64(entry[0]), 2):
            share = entry[pair + 1]
            loss += share * (share / 2 - (entry[pair] == target))
        return loss
    miss = job.outcomes[job.forest.node_start[job.index] + leaf] - target
    return np.float64(miss != 0) if job.is_classifier else miss * miss
