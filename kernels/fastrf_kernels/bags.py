"""Bags: how many copies of each row a tree is grown on. They follow from the tree's seed, so none is stored."""

from typing import NamedTuple

import numpy as np

from .runtime import lanes
from .runtime.compiler import inline, step
from .runtime.machine import is_set, set_unaligned, zero_bytes
from .runtime.random import random_below, random_bits
from .runtime.structs import Bytes, Int32s, Int64s, Struct
from .runtime.threads import run


class Sampling(NamedTuple):
    """Which rows a bag is drawn from. Each stratum is a run of `members` and gets its own number of draws."""

    n_rows: int
    members: np.ndarray  # int32; empty when there is one stratum of all the rows
    stratum_stop: np.ndarray  # int64
    draws: np.ndarray  # int64; empty without the bootstrap, when each member is taken once

    @classmethod
    def uniform(cls, n_rows: int, draws: int | None) -> "Sampling":
        return cls(n_rows, np.empty(0, np.int32), np.array([n_rows]), np.array([draws] if draws else [], np.int64))

    @property
    def most_distinct_rows(self) -> int:
        return int(min(self.stratum_stop[-1], self.draws.sum() if self.draws.size else self.n_rows))


class Bagger(Struct):
    n_rows: int
    n_strata: int
    members: Int32s
    stratum_stop: Int64s
    draws: Int64s
    copies: Int32s  # the result, by row
    listed: Int32s  # optional; the result, by draw


def new_bagger(sampling: Sampling) -> Bagger:
    return Bagger(
        n_rows=sampling.n_rows,
        n_strata=len(sampling.stratum_stop),
        members=sampling.members if sampling.members.size else None,
        stratum_stop=sampling.stratum_stop,
        draws=sampling.draws if sampling.draws.size else None,
        copies=np.ones(sampling.n_rows + lanes.WIDTH, np.int32),
    )


def tree_seeds(seed: int, first: int, stop: int) -> np.ndarray:
    """Tree k's seed depends on the forest's seed and k alone."""
    return np.random.SeedSequence(seed).generate_state(stop, np.uint64)[first:].view(np.int64)


@inline
def draw_bag(bagger: Bagger, tree_seed: int) -> None:
    copies, members, listed, seed = bagger.copies, bagger.members, bagger.listed, random_bits(tree_seed, 0)
    zero_bytes(copies, 4 * bagger.n_rows)
    start, bootstrap = 0, is_set(bagger.draws)
    for stratum in range(bagger.n_strata):
        size = bagger.stratum_stop[stratum] - start
        if bootstrap and not is_set(members) and not is_set(listed):  # the usual case, in a loop of its own
            for draw in range(bagger.draws[0]):
                copies[random_below(seed, draw, size)] += 1
            return
        for draw in range(bagger.draws[stratum] if bootstrap else size):
            member = start + (random_below(seed, (stratum << 32) + draw, size) if bootstrap else draw)
            row = members[member] if is_set(members) else member
            copies[row] += 1
            if is_set(listed):
                listed[0], listed = row, listed + 1
        start += size


@step
def _draw(bagger: Bagger, tree_seed: int) -> None:
    draw_bag(bagger, tree_seed)


def bag_copies(sampling: Sampling, tree_seed: int) -> np.ndarray:
    bagger = new_bagger(sampling)
    _draw(bagger, int(tree_seed))
    return bagger.copies[: sampling.n_rows]


def bag_rows(sampling: Sampling, seeds: np.ndarray) -> list[np.ndarray]:
    """Each bag's rows as they were drawn."""
    bagger, size = new_bagger(sampling), sampling.draws.sum() or sampling.stratum_stop[-1]
    bags = np.empty((len(seeds), size), np.int32)
    for bag, seed in zip(bags, seeds.tolist()):
        bagger.listed = bag
        _draw(bagger, seed)
    return list(bags)


class _Marker(Struct):
    bagger: Bagger
    seeds: Int64s
    marks: Bytes
    tree_bytes: int


def out_of_bag_bits(sampling: Sampling, seeds: np.ndarray, threads: int) -> np.ndarray:
    """Trees by rows, eight rows to a byte with the first in the lowest bit: set where the row is out of bag."""
    marks = np.zeros((len(seeds), sampling.n_rows // 8 + 9), np.uint8)  # read in words of 8 bytes
    shared = {"seeds": seeds, "marks": marks, "tree_bytes": marks.shape[1]}
    markers = [_Marker(bagger=new_bagger(sampling), **shared) for _ in range(min(threads, len(seeds)))]
    run(_mark, markers, len(seeds), long=marks.size > 1 << 22)
    return marks


@step
def _mark(marker: _Marker, tree: int) -> None:
    draw_bag(marker.bagger, marker.seeds[tree])
    copies, marks = marker.bagger.copies, marker.marks + tree * marker.tree_bytes
    for first in range(0, marker.bagger.n_rows, lanes.WIDTH):
        set_unaligned(marks + (first >> 3), np.uint16(lanes.bits(lanes.load(copies + first) == 0)))


@inline
def is_out_of_bag(tree_marks: Bytes, row: int) -> int:
    return tree_marks[row >> 3] >> (row & 7) & 1
