"""Fill gaps from *donors*: the rows of a tree's bag that share the gap's leaf.

As in RF-GAP, each tree has one unit of weight, which its donors share by their copies.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compile.kernel import Step, inline, step
from ..compile.structs import Float64s, Int32s, Int64s, Struct
from ..forest.arrays import ForestArrays, starts_of
from ..growing.bag_record import BagRecord
from ..parallel.tasks import run
from ..requirements import are_below, require, require_array, require_whole
from ..sampling.random import random_fraction
from ..simd.numbers import int64, lesser
from ..simd.pointers import prefetch

_CHUNK, _AHEAD = 256, 8


class Donors(NamedTuple):
    """The bags of a forest, leaf by leaf."""

    start: np.ndarray  # int64, by node and then one more: where the node's donors start
    rows: np.ndarray  # int32, like copies
    copies: np.ndarray
    most: int  # from a larger leaf, so many are taken at even steps

    @classmethod
    def recorded(cls, forest: ForestArrays, record: BagRecord, most: int) -> "Donors":
        in_bag = np.arange(record.room) < forest.count[forest.node_start[:-1], None]
        return cls(starts_of(forest.count * (forest.child == 0)), record.rows[in_bag], record.copies[in_bag], most)


class _Donation(Struct):
    start: Int64s
    rows: Int32s
    copies: Int32s
    most: int
    node_start: Int64s
    n_trees: int
    leaves: Int32s  # trees by gaps; -1 where the tree has no say
    n_gaps: int
    values: Float64s  # the column, by training row
    fills: Float64s  # by gap, like weights
    weights: Float64s
    support: Float64s  # by level; 0 between gaps
    levels_met: Int32s
    seed: int  # if not 0, levels are drawn in proportion to their support


def _run(task: Step, donors: Donors, forest: ForestArrays, leaves: np.ndarray, jobs: list[dict[str, Any]]) -> None:
    shared = {"node_start": forest.node_start, "n_trees": len(leaves), "leaves": leaves, "n_gaps": leaves.shape[1]}
    donations = [_Donation(**donors._asdict(), **shared, **job) for job in jobs]
    run(task, donations, -(-leaves.shape[1] // _CHUNK), long=leaves.size > (1 << 22))


def donated_numbers(
    donors: Donors, forest: ForestArrays, leaves: np.ndarray, values: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each gap, as means over the trees: the weighted sum of its donors' finite values, and their weight."""
    sums, weights = np.zeros((2, leaves.shape[1]))
    _run(_add_numbers, donors, forest, leaves, [{"values": values, "fills": sums, "weights": weights}] * threads)
    return sums, weights


def donated_levels(
    donors: Donors, forest: ForestArrays, leaves: np.ndarray, values: np.ndarray, n_levels: int, seed: int, threads: int
) -> np.ndarray:
    """For each gap, the lowest of the best-supported levels, or with a seed a random one. NaN if it has no donor."""
    shared = {"values": values, "fills": (fills := np.full(leaves.shape[1], np.nan)), "seed": seed}
    jobs = [
        {"support": np.zeros(n_levels), "levels_met": np.empty(n_levels + 1, np.int32), **shared}
        for _ in range(threads)
    ]
    _run(_choose_levels, donors, forest, leaves, jobs)
    return fills


@inline
def _donors_of(job: _Donation, tree: int, gap: int) -> tuple[int, int, int, float]:
    """The range of the donors, and the weight of one copy."""
    leaf = job.leaves[tree * job.n_gaps + gap]
    if leaf < 0:
        return 0, 0, 1, 0.0
    first = job.start[job.node_start[tree] + leaf]
    stop = job.start[job.node_start[tree] + leaf + 1]
    stride = 1 if stop - first <= job.most else (stop - first - 1) // job.most + 1
    n_copies = 0
    for at in range(first, stop, stride):
        n_copies += job.copies[at]
    return first, stop, stride, 1 / (n_copies * job.n_trees)


@step
def _add_numbers(job: _Donation, chunk: int) -> None:
    first_gap = chunk * _CHUNK
    stop_gap = lesser(chunk * _CHUNK + _CHUNK, job.n_gaps)
    for tree in range(job.n_trees):
        for gap in range(first_gap, stop_gap):
            later = job.leaves[tree * job.n_gaps + lesser(gap + _AHEAD, stop_gap - 1)]
            prefetch(job.start + (job.node_start[tree] + later))
            first, stop, stride, per_copy = _donors_of(job, tree, gap)
            for at in range(first, stop, stride):
                value = job.values[job.rows[at]]
                weight = job.copies[at] * per_copy
                if abs(value) < np.inf:
                    job.fills[gap] += weight * value
                    job.weights[gap] += weight


@step
def _choose_levels(job: _Donation, chunk: int) -> None:
    for gap in range(chunk * _CHUNK, lesser(chunk * _CHUNK + _CHUNK, job.n_gaps)):
        n_met, total = 0, 0.0
        for tree in range(job.n_trees):
            first, stop, stride, per_copy = _donors_of(job, tree, gap)
            for at in range(first, stop, stride):
                if job.values[job.rows[at]] >= 0:
                    level = int64(job.values[job.rows[at]])
                    job.levels_met[n_met] = level
                    n_met += job.support[level] == 0
                    job.support[level] += job.copies[at] * per_copy
                    total += job.copies[at] * per_copy
        _take_level(job, gap, n_met, total)


@inline
def _take_level(job: _Donation, gap: int, n_met: int, total: float) -> None:
    ticket, most = random_fraction(job.seed, gap) * total, 0.0
    for i in range(n_met):
        level = job.levels_met[i]
        support, job.support[level] = job.support[level], 0
        if ticket >= 0 if job.seed else support > most or (support == most and level < job.fills[gap]):
            job.fills[gap], most = level, support
        ticket -= support


def validate_donors(donors: Donors, forest: ForestArrays, n_rows: int) -> None:
    require_array(donors.start, np.int64, (len(forest.kind) + 1,), "the donors")
    require(donors.start[0] == 0 and np.all(donors.start[1:] >= donors.start[:-1]), "a leaf's first donor")
    for array in donors.rows, donors.copies:
        require_array(array, np.int32, (int(donors.start[-1]),), "the donors")
    require(are_below(donors.rows, n_rows) and np.all(donors.copies > 0), "a donor")
    require_whole(donors.most, 1, 2**31, "the number of donors")
