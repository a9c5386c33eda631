"""Survival curves from the rows of leaves, and Harrell's concordance."""

from typing import NamedTuple

import numpy as np

from ..compile.kernel import inline, step
from ..compile.structs import Bytes, Float64s, Int32s, Int64s, Struct
from ..forest.arrays import starts_of
from ..forest.leaf_rows import LeafRows
from ..parallel.tasks import Worker, run
from ..sampling.redrawing import Bags
from ..simd.numbers import lesser, without_lowest_bit

_CHUNK = 32  # rows
_MERGING_COST = 50  # of one step, over that of adding it to a curve


class Hazards(NamedTuple):
    """For each leaf, its event times in order, and the share of its rows at risk that had their event at each."""

    start: np.ndarray  # by node of the forest, then one more
    time_rank: np.ndarray
    hazard: np.ndarray


def hazards_of_forest(
    rows: LeafRows, time_rank: np.ndarray, node_start: np.ndarray, bags: Bags, weight: np.ndarray | float
) -> Hazards:
    """`weight` is by training row, and multiplies its copies in each bag."""
    assert rows.events is not None
    parts = [
        _hazards_of_tree(leaves, (copies * weight)[rows.order], time_rank, rows.events, n_nodes)
        for leaves, copies, n_nodes in zip(rows.leaves, bags.copies(), np.diff(node_start))
    ]
    counts, ranks, hazard = map(np.concatenate, zip(*parts))
    return Hazards(starts_of(counts), ranks, hazard)


def _hazards_of_tree(
    leaves: np.ndarray, weight: np.ndarray, time_rank: np.ndarray, events: np.ndarray, n_nodes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From rows in time order. Gives the fields of Hazards, with each node's count in place of its start."""
    rows = np.flatnonzero(weight)
    rows = rows[np.argsort(leaves[rows], kind="stable")]
    first = np.flatnonzero(np.diff(leaves[rows], prepend=-1) | np.diff(time_rank[rows], prepend=-1))
    leaf, tied = leaves[rows[first]], np.add.reduceat(weight[rows], first)
    died = np.add.reduceat(weight[rows] * events[rows], first)
    at_risk = np.empty(len(leaf))
    _sum_backwards(_Risks(leaf=leaf, tied=tied, at_risk=at_risk), len(leaf))
    kept = died > 0
    return np.bincount(leaf[kept], minlength=n_nodes), time_rank[rows[first[kept]]], died[kept] / at_risk[kept]


class _Risks(Struct):
    leaf: Int32s
    tied: Float64s
    at_risk: Float64s


@step
def _sum_backwards(risks: _Risks, size: int) -> None:
    for i in range(size - 1, -1, -1):
        has_later = i + 1 < size and risks.leaf[i + 1] == risks.leaf[i]
        risks.at_risk[i] = risks.tied[i] + (risks.at_risk[i + 1] if has_later else 0.0)


class _Curves(Worker):
    start: Int64s
    time_rank: Int32s
    hazard: Float64s
    node_start: Int64s
    leaves: Int32s  # trees by rows; -1 where the tree is to be left out
    n_trees: int
    n_rows: int
    column_of: Int32s  # by rank: the first of the asked times that is not before it
    n_times: int
    is_survival: int
    out: Float64s  # rows by times


def curves(
    hazards: Hazards,
    node_start: np.ndarray,
    leaves: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
    is_survival: bool,
    threads: int,
) -> None:
    """Fill `out`, which starts as zeros, with the mean of the leaves' Kaplan-Meier or Nelson-Aalen curves."""
    # Rows fall into large leaves more often, so the sizes are weighted by themselves.
    sizes = np.diff(hazards.start) if len(out) > _CHUNK else np.ones(1)
    n_steps = leaves.size * (sizes @ sizes / max(1, sizes.sum()))
    if len(out) > _CHUNK and n_steps > _MERGING_COST * len(hazards.hazard):
        hazards, columns = _on_grid(hazards, columns, out.shape[1], is_survival), np.arange(out.shape[1])
    job = _Curves(**hazards._asdict(), node_start=node_start, leaves=leaves, n_trees=len(leaves), n_rows=len(out))
    job.set(column_of=columns.astype(np.int32), n_times=out.shape[1], is_survival=is_survival, out=out)
    run(_fill_chunk, [job] * threads, -(-len(out) // _CHUNK), long=n_steps + out.size > 1 << 22)


def _on_grid(hazards: Hazards, columns: np.ndarray, n_times: int, is_survival: bool) -> Hazards:
    """With one step for each leaf and asked time, so that a large leaf's rows do not each pass all of its events."""
    column = columns[hazards.time_rank]
    is_first = np.diff(column, prepend=-1) != 0
    is_first[hazards.start[hazards.start < len(column)]] = True
    first = np.flatnonzero(is_first)
    merged = (
        1 - np.multiply.reduceat(1 - hazards.hazard, first) if is_survival else np.add.reduceat(hazards.hazard, first)
    )
    is_asked = column[first] < n_times
    first = first[is_asked]
    return Hazards(np.searchsorted(first, hazards.start), column[first].astype(np.int32), merged[is_asked])


@step
def _fill_chunk(job: _Curves, chunk: int) -> None:
    for row in range(chunk * _CHUNK, lesser((chunk + 1) * _CHUNK, job.n_rows)):
        out, n_trees, total = job.out + row * job.n_times, 0.0, 0.0
        for tree in range(job.n_trees):
            leaf = job.leaves[tree * job.n_rows + row]
            if leaf >= 0:
                _add_steps(job, job.node_start[tree] + leaf, out)
                n_trees += 1
        for column in range(job.n_times):
            total += out[column]
            out[column] = 1 - lesser(total / n_trees, 1.0) if job.is_survival else total / n_trees
        for column in range(0 if n_trees else job.n_times):
            out[column] = np.nan


@inline
def _add_steps(job: _Curves, leaf: int, out: Float64s) -> None:
    surviving = 1.0
    for entry in range(job.start[leaf], job.start[leaf + 1]):
        column, hazard = job.column_of[job.time_rank[entry]], job.hazard[entry]
        if column == job.n_times:
            return
        out[column] += surviving * hazard if job.is_survival else hazard
        surviving *= 1 - hazard


class _Pairs(Struct):
    time_rank: Int32s  # these three are by row, from the latest time, with the censored first among equal times
    events: Bytes
    risk_rank: Int32s
    n_risks: int
    counts: Int64s  # a Fenwick tree of the rows passed, by the rank of their risk
    totals: Float64s  # concordant pairs, and all pairs


def concordance(times: np.ndarray, events: np.ndarray, risks: np.ndarray) -> float:
    """Of the pairs in which one row is known to have outlived the other, the share where it has the lower risk.

    Equal risks count a half. A row censored at the time of an event has outlived it. NaN if there is no such pair.
    """
    order, risk_rank = np.lexsort((events, -times)), np.unique(risks, return_inverse=True)[1].astype(np.int32)
    pairs = _Pairs(events=events[order].astype(np.uint8), risk_rank=risk_rank[order], n_risks=len(risks))
    pairs.set(counts=np.zeros(len(risks) + 1, np.int64), totals=np.zeros(2))
    pairs.time_rank = np.unique(times, return_inverse=True)[1][order].astype(np.int32)
    _count_pairs(pairs, len(order))
    return float(pairs.totals[0] / pairs.totals[1]) if pairs.totals[1] else np.nan


@step
def _count_pairs(pairs: _Pairs, n_rows: int) -> None:
    n_passed = 0
    for row in range(n_rows):
        if not pairs.events[row]:
            continue
        while not (pairs.events[n_passed] and pairs.time_rank[n_passed] == pairs.time_rank[row]):
            at = pairs.risk_rank[n_passed] + 1
            while at <= pairs.n_risks:
                pairs.counts[at] += 1
                at += at & -at
            n_passed += 1
        pairs.totals[0] += (_n_below(pairs, pairs.risk_rank[row]) + _n_below(pairs, pairs.risk_rank[row] + 1)) / 2
        pairs.totals[1] += n_passed


@inline
def _n_below(pairs: _Pairs, rank: int) -> int:
    count = 0
    while rank:
        count += pairs.counts[rank]
        rank = without_lowest_bit(rank)
    return count
