"""Quantiles of the training targets that share a row's leaves (Meinshausen, 2006).

Training rows are numbered in the order of their targets, so each leaf's members are sorted. Small leaves are merged by
sorting. Large ones are first narrowed by bisection, so that the cost does not follow their size.
"""

from typing import NamedTuple

import numpy as np

from ..compile.kernel import inline, step, subroutine
from ..compile.structs import Bytes, Float64s, Int32s, Int64s, Struct
from ..data.sorting import EVEN_KEYS, Sorter, new_sorter, sort
from ..forest.leaf_rows import LeafRows
from ..forest.members import Members, members_of_leaves, span_of
from ..parallel.tasks import run
from ..sampling.redrawing import Bags
from ..simd import lanes
from ..simd.numbers import lesser
from ..simd.pointers import is_set, prefetch

_SORTED_PER_TREE = 24
_CHUNK = 64
_SLACK = 1e-12


class _Ranker(Struct):
    members: Members
    weight: Float64s  # optional, by training row, like...
    running: Float64s  # ...its running total within each leaf, beside members.rows
    leaves: Int32s  # trees by the rows asked about
    n_rows: int
    out_of_bag: Bytes  # optional, trees by rows; then the rows are training rows, and each leaves itself out
    ranks: Int32s  # which training rows those are
    levels: Float64s
    n_levels: int
    out: Int32s  # rows by levels: a training row, or -1
    spans: Int64s  # the chunk's rows by trees: where the leaf's members start and stop
    first: Int64s  # by tree: the leaf's span, the part of it that may hold the answer, and 1 / its weight
    stop: Int64s
    low: Int64s
    high: Int64s
    middle: Int64s
    factor: Float64s
    own_weight: Float64s  # by tree: that of the row which is left out, if the leaf holds it
    n_trees: int
    left_out: int
    sorter: Sorter


def _running_weights(members: Members, weight: np.ndarray) -> np.ndarray:
    job = _Ranker(members=members, weight=weight, running=np.empty(members.leaves.size))
    _add_up_leaves(job)
    return job.running


@step
def _add_up_leaves(job: _Ranker) -> None:
    members = job.members
    for tree in range(members.n_trees):
        for node in range(members.node_start[tree + 1] - members.node_start[tree]):
            (first, stop), total = span_of(members, tree, node), 0.0
            for at in range(first, stop):
                total += job.weight[members.rows[at]]
                job.running[at] = total


class TargetsByLeaf(NamedTuple):
    members: Members
    weight: np.ndarray | None = None
    running: np.ndarray | None = None  # from `_running_weights`


def targets_by_leaf(
    rows: LeafRows, node_start: np.ndarray, bags: Bags, weight: np.ndarray | None, threads: int
) -> TargetsByLeaf:
    leaves = np.ascontiguousarray(rows.leaves)
    if bags.sampling.groups.size:
        # A row's group would give its target away, so those out of bag go to one more node, which no row reaches.
        is_out = bags.out_of_bag_flags(rows.order, threads)
        leaves = np.where(is_out, np.diff(node_start).astype(np.int32)[:, None], leaves)
        node_start = node_start + np.arange(len(node_start))
    members = members_of_leaves(leaves, node_start, threads)
    if weight is None:
        return TargetsByLeaf(members)
    weight = weight[rows.order] / weight.max()
    return TargetsByLeaf(members, weight, _running_weights(members, weight))


class LeftOut(NamedTuple):
    """Training rows that are asked about."""

    ranks: np.ndarray  # int32
    out_of_bag: np.ndarray  # trees by those rows


def quantile_ranks(
    targets: TargetsByLeaf, leaves: np.ndarray, levels: np.ndarray, threads: int, left_out: LeftOut | None
) -> np.ndarray:
    """Rows by levels: the training row that is the quantile, or -1 where no tree can say."""
    n_trees, n_rows = leaves.shape
    out = np.empty((n_rows, len(levels)), np.int32)
    shared = {"leaves": leaves, "n_rows": n_rows, "levels": levels, "n_levels": len(levels)}
    shared.update(left_out._asdict() if left_out else {})
    rankers = [
        _Ranker(
            sorter=new_sorter(_SORTED_PER_TREE * n_trees),
            factor=np.empty(n_trees),
            own_weight=np.empty(n_trees),
            spans=np.empty(2 * _CHUNK * n_trees, np.int64),
            **{name: np.empty(n_trees, np.int64) for name in ("first", "stop", "low", "high", "middle")},
            **shared,
            **targets._asdict(),
            out=out,
        )
        for _ in range(threads if n_rows > _CHUNK else 1)
    ]
    run(_rank_chunk, rankers, -(-n_rows // _CHUNK), long=leaves.size > (1 << 22))
    return out


@step
def _rank_chunk(job: _Ranker, chunk: int) -> None:
    first = chunk * _CHUNK
    stop = lesser(chunk * _CHUNK + _CHUNK, job.n_rows)
    _look_up_spans(job, first, stop)
    for row in range(first, stop):
        is_small = _find_leaves(job, row) <= _SORTED_PER_TREE * job.members.n_trees
        count = 0
        below = 0.0
        for level in range(job.n_levels):
            wanted = (job.levels[level] - _SLACK) * job.n_trees
            if level == 0 or not is_small:
                below = _narrow(job, wanted)
                count = _merge(job)
            job.out[row * job.n_levels + level] = _pick(job, count, wanted - below)


@inline
def _look_up_spans(job: _Ranker, first: int, stop: int) -> None:
    """Tree by tree, so that the cache misses overlap."""
    for tree in range(job.members.n_trees):
        for row in range(first, stop):
            span = job.spans + 2 * ((row - first) * job.members.n_trees + tree)
            span[0], span[1] = span_of(job.members, tree, job.leaves[tree * job.n_rows + row])
            prefetch(job.members.rows + span[0])


@inline
def _weight_of(job: _Ranker, rank: int) -> float:
    return job.weight[rank] if is_set(job.weight) else 1.0


@inline
def _weight_before(job: _Ranker, first: int, at: int) -> float:
    return job.running[at - 1] if is_set(job.running) and at > first else np.float64(at - first)


@inline
def _find_leaves(job: _Ranker, row: int) -> int:
    """Gives the number of their members."""
    job.n_trees = 0
    job.left_out = job.ranks[row] if is_set(job.out_of_bag) else -1
    size = 0
    for tree in range(job.members.n_trees):
        if not is_set(job.out_of_bag) or job.out_of_bag[tree * job.n_rows + row]:
            span = job.spans + 2 * (row % _CHUNK * job.members.n_trees + tree)
            first, stop = span[0], span[1]
            own_weight = _weight_left_out(job, tree, job.leaves[tree * job.n_rows + row])
            weight = _weight_before(job, first, stop) - own_weight
            if weight > 0:
                job.own_weight[job.n_trees] = own_weight
                job.first[job.n_trees] = first
                job.stop[job.n_trees] = stop
                job.factor[job.n_trees] = 1 / weight
                job.n_trees, size = job.n_trees + 1, size + stop - first
    return size


@inline
def _weight_left_out(job: _Ranker, tree: int, leaf: int) -> float:
    is_member = job.left_out >= 0 and job.members.leaves[tree * job.members.n_rows + job.left_out] == leaf
    return _weight_of(job, job.left_out) if is_member else 0.0


@subroutine
def _narrow(job: _Ranker, wanted: float) -> float:
    """Halve the range of ranks until few members lie in it. Gives the weight below it."""
    rows = job.members.rows
    low = 0
    high = job.members.n_rows
    size = 0
    below = 0.0
    for tree in range(job.n_trees):
        job.low[tree] = job.first[tree]
        job.high[tree] = job.stop[tree]
        size = size + job.stop[tree] - job.first[tree]
    while size > _SORTED_PER_TREE * job.members.n_trees:
        middle = (low + high) >> 1
        weight = 0.0
        n_lower = 0
        for tree in range(job.n_trees):
            at, count = job.low[tree], job.high[tree] - job.low[tree]
            while count:
                half = (count + 1) >> 1
                at = at + half * (rows[at + half - 1] < middle)
                count = count - half
            left_out_weight = job.own_weight[tree] if job.left_out < middle else 0.0
            job.middle[tree], n_lower = at, n_lower + at - job.low[tree]
            weight += (_weight_before(job, job.first[tree], at) - left_out_weight) * job.factor[tree]
        if weight >= wanted and weight > _SLACK:
            job.high, job.middle, high, size = job.middle, job.high, middle, n_lower
        else:
            job.low, job.middle, low, size, below = job.middle, job.low, middle, size - n_lower, weight
    return below


@inline
def _merge(job: _Ranker) -> int:
    keys, trees, count = job.sorter.keys, job.sorter.items, 0
    for tree in range(job.n_trees):
        size = job.high[tree] - job.low[tree]
        for i in range(0, size, lanes.WIDTH):
            lanes.store(keys + (count + i), lanes.convert(lanes.load(job.members.rows + (job.low[tree] + i)), np.int64))
            lanes.store(trees + (count + i), tree)
        count += size
    if job.left_out >= 0 or is_set(job.weight):
        count, size = 0, count
        for i in range(size):
            keys[count], trees[count] = keys[i], trees[i]
            count += keys[i] != job.left_out and _weight_of(job, keys[i]) > 0
    sort(job.sorter, count, EVEN_KEYS)
    return count


@inline
def _pick(job: _Ranker, count: int, wanted: float) -> int:
    keys, trees, weight = job.sorter.keys, job.sorter.items, 0.0
    for i in range(count):
        weight += _weight_of(job, keys[i]) * job.factor[trees[i]]
        if weight >= wanted:
            return keys[i]
    return keys[count - 1] if count else -1
