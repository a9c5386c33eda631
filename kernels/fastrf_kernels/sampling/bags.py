"""Bags: how many copies of each row a tree is grown on. They follow from the tree's seed, so none is stored."""

from typing import NamedTuple

import numpy as np

from ..compile.kernel import call, inline, step, struct_at
from ..compile.structs import Address, Bytes, Int32s, Int64s, Struct
from ..scalars import plain_number
from ..simd import lanes
from ..simd.numbers import bit_at, bit_length, greater, int64
from ..simd.pointers import is_set, zero_bytes
from . import streams
from .random import random_below, random_bits

DRAW_WEIGHT_MAX = 2**31  # of the heaviest row
ROUND = 5  # trees, one of which each row sits out, if rows are held out
_PLACE_BITS = 0b111
FOLDS = 5  # of a bag, for scoring levels
SET_ASIDE = -1  # the copies of a row that was not drawn, but is not out of bag either, since its group was


class Sampling(NamedTuple):
    """Which rows a bag is drawn from. Each stratum is a run of `members` and gets its own number of draws."""

    n_rows: int
    members: np.ndarray  # int32; empty when there is one stratum of all the rows
    stratum_stop: np.ndarray  # int64
    draws: np.ndarray  # int64; empty without the bootstrap, when each member is taken once
    draw_weights: np.ndarray = np.empty(0, np.int64)  # by member: its chance at each draw; empty when all are equal
    holds_out: bool = False  # whether each member sits out one tree of each round
    replace: bool = True  # whether a member may be drawn again
    # int32, by row: its group, or -1 to leave it out. If it is not empty, the members that are drawn are whole groups.
    groups: np.ndarray = np.empty(0, np.int32)
    # With groups: a second, weighted draw among the rows of those that were drawn. Without it they are taken whole.
    within_groups: "Sampling | None" = None

    @classmethod
    def uniform(cls, n_rows: int, draws: int | None) -> "Sampling":
        n_rows = plain_number(n_rows)
        return cls(n_rows, np.empty(0, np.int32), np.array([n_rows]), np.array([draws] if draws else [], np.int64))

    def weighted(self, weight: np.ndarray) -> "Sampling":
        """Draw each stratum's members in proportion to the weights of their rows."""
        weight = weight[self.members] if self.members.size else weight
        weight = weight / np.repeat(np.maximum.reduceat(weight, self.stratum_stop - self.sizes), self.sizes)
        return self._replace(draw_weights=np.maximum(np.ceil(weight * DRAW_WEIGHT_MAX), 1).astype(np.int64))

    def holding_out(self) -> "Sampling":
        """Let each member sit out one tree in each round, so that even a heavy one is sometimes out of bag.

        Their draws go with them: given to the others, they would undo much of the weighting. This needs draw weights,
        and seeds that come `in_rounds`.
        """
        return self._replace(draws=self.draws - self.draws // ROUND, holds_out=True)

    @property
    def sizes(self) -> np.ndarray:
        """Of the strata."""
        return np.diff(self.stratum_stop, prepend=0)

    @property
    def of_groups(self) -> "Sampling":
        """The same draws, with each group as one row."""
        if not self.groups.size:
            return self
        return self._replace(n_rows=int(self.stratum_stop[-1]), groups=self.groups[:0], within_groups=None)

    @property
    def mean_copies(self) -> np.ndarray:
        """By row: how often it is drawn for a bag, or its group is, on average."""
        if self.groups.size:
            return np.append(self.of_groups.mean_copies, 0)[self.groups]
        draw_weights = self.draw_weights if self.draw_weights.size else np.ones(self.stratum_stop[-1])
        totals = np.add.reduceat(draw_weights, self.stratum_stop - self.sizes)
        per_weight = (self.draws if self.draws.size else self.sizes) / totals
        copies = np.zeros(self.n_rows)
        copies[self.members if self.members.size else slice(None)] = draw_weights * np.repeat(per_weight, self.sizes)
        return copies

    @property
    def out_of_bag_chances(self) -> np.ndarray:
        """By row. With replacement, they are those of a large table."""
        if not (self.replace and self.draws.size):
            return 1 - self.mean_copies
        resting = self.holds_out / ROUND
        return resting + (1 - resting) * np.exp(-self.mean_copies / (1 - resting))

    @property
    def takes_every_row(self) -> bool:
        return not self.draws.size or (not self.replace and np.array_equal(self.draws, self.sizes))

    @property
    def most_copies(self) -> int:
        """Of all rows in a bag together."""
        if self.within_groups:
            return self.within_groups.most_copies
        largest_group = np.bincount(self.groups + 1)[1:].max() if self.groups.size else 1
        return max(self.n_rows, int(self.draws.sum() * largest_group))

    @property
    def most_distinct_rows(self) -> int:
        if self.groups.size:
            return self.n_rows
        return int(min(self.stratum_stop[-1], self.draws.sum() if self.draws.size else self.n_rows))


class Bagger(Struct):
    n_rows: int
    n_strata: int
    members: Int32s
    stratum_stop: Int64s
    draws: Int64s
    copies: Int32s  # the result, by row
    listed: Int32s  # optional; the result, by draw
    draw_otherwise: Address  # optional, like the fields that follow
    groups: Int32s
    of_groups: Address  # their own Bagger
    draw_groups: Address
    group_copies: Int32s
    within_groups: Address  # the Bagger of the second draw
    draw_within: Address
    copies_within: Int32s
    is_offered: Int32s  # in that Bagger, by row: whether its group was drawn
    draw_weights: Int64s
    holds_out: int
    running_weight: Int64s  # by member of the stratum: the running total of this tree's draw weights
    guide: Int32s  # for evenly spaced points of that total: the member that covers it


def new_bagger(sampling: Sampling) -> Bagger:
    bagger = Bagger(
        n_rows=sampling.n_rows,
        n_strata=len(sampling.stratum_stop),
        members=sampling.members if sampling.members.size else None,
        stratum_stop=sampling.stratum_stop,
        draws=sampling.draws if sampling.draws.size else None,
        copies=np.ones(sampling.n_rows + lanes.WIDTH, np.int32),
    )
    if sampling.groups.size:
        of_groups = new_bagger(sampling.of_groups)
        bagger.set(draw_otherwise=_draw_groups, groups=sampling.groups, of_groups=of_groups)
        bagger.set(draw_groups=draw_one_bag, group_copies=of_groups.copies)
        if sampling.within_groups:
            within = new_bagger(sampling.within_groups)
            within.is_offered = bagger.copies
            bagger.set(within_groups=within, draw_within=draw_one_bag, copies_within=within.copies)
    elif not sampling.replace:
        bagger.draw_otherwise = _draw_without_replacement
    elif size := sampling.draw_weights.size:
        bagger.set(draw_otherwise=_draw_by_weight, draw_weights=sampling.draw_weights, holds_out=sampling.holds_out)
        bagger.set(running_weight=np.empty(size, np.int64), guide=np.empty(2 * size + 1, np.int32))
    return bagger


def tree_seeds(seed: int, first: int, stop: int, in_rounds: bool = False) -> np.ndarray:
    """Tree k's seed depends on the forest's seed and k alone.

    `in_rounds`, the trees of a round share all but the lowest bits of their seeds, which number them.
    """
    seeds = np.random.SeedSequence(seed).generate_state(stop, np.uint64).view(np.int64)
    if in_rounds:
        places = np.arange(stop) % ROUND
        seeds = (seeds[np.arange(stop) - places] & ~_PLACE_BITS) + places
    return seeds[first:]


@inline
def draw_bag(bagger: Bagger, tree_seed: int) -> None:
    copies = bagger.copies
    members = bagger.members
    listed = bagger.listed
    seed = random_bits(tree_seed, streams.BAG)
    zero_bytes(copies, 4 * bagger.n_rows)
    if bagger.draw_otherwise:
        call(bagger.draw_otherwise, bagger, tree_seed)
        return
    start, bootstrap = 0, is_set(bagger.draws)
    for stratum in range(bagger.n_strata):
        size = bagger.stratum_stop[stratum] - start
        if bootstrap and not is_set(members) and not is_set(listed):  # the usual case, in a loop of its own
            for draw in range(bagger.draws[0]):
                copies[random_below(seed, draw, size)] += 1
            return
        for draw in range(bagger.draws[stratum] if bootstrap else size):
            member = start + (random_below(seed, (stratum << 32) + draw, size) if bootstrap else draw)
            listed = _take(bagger, member, listed)
        start += size


@inline
def _take(bagger: Bagger, member: int, listed: Int32s) -> Int32s:
    """Add a copy of the member to the bag, and give the place where the next would be listed."""
    row = bagger.members[member] if is_set(bagger.members) else member
    bagger.copies[row] += 1
    if not is_set(listed):
        return listed
    listed[0] = row
    return listed + 1


@step
def _draw_groups(bagger: Bagger, tree_seed: int) -> None:
    call(bagger.draw_groups, struct_at(bagger.of_groups), tree_seed)
    for row in range(bagger.n_rows):
        bagger.copies[row] = bagger.group_copies[bagger.groups[row]] if bagger.groups[row] >= 0 else 0
    if bagger.within_groups:
        call(bagger.draw_within, struct_at(bagger.within_groups), random_bits(tree_seed, streams.WITHIN_GROUPS))
        for row in range(bagger.n_rows):
            if bagger.copies[row]:
                bagger.copies[row] = bagger.copies_within[row] or SET_ASIDE


@step
def _draw_without_replacement(bagger: Bagger, tree_seed: int) -> None:
    """Each member in turn is taken with the chance: draws still wanted over members still to come."""
    seed, listed, start = random_bits(tree_seed, streams.BAG), bagger.listed, 0
    for stratum in range(bagger.n_strata):
        wanted, stop = bagger.draws[stratum], bagger.stratum_stop[stratum]
        for member in range(start, stop):
            if random_below(seed, member, stop - member) < wanted:
                listed = _take(bagger, member, listed)
                wanted -= 1
        start = stop


@step
def _draw_by_weight(bagger: Bagger, tree_seed: int) -> None:
    """Draw a point of the total weight, and find its member from a nearby one's (Chen and Asau's guide table)."""
    running_weight = bagger.running_weight
    guide = bagger.guide
    listed = bagger.listed
    start = 0
    seed = random_bits(tree_seed, streams.BAG)
    round_seed = random_bits(tree_seed & ~_PLACE_BITS, streams.HELD_OUT)
    for stratum in range(bagger.n_strata):
        size = bagger.stratum_stop[stratum] - start
        total = _add_up_weights(bagger, start, size, round_seed, tree_seed & _PLACE_BITS if bagger.holds_out else ROUND)
        if total == 0:  # a stratum cannot sit out whole
            total = _add_up_weights(bagger, start, size, round_seed, ROUND)
        shift = greater(bit_length(total) - bit_length(size), 0)
        covering = 0
        for place in range(((total - 1) >> shift) + 1):
            while running_weight[covering] <= (place << shift):
                covering += 1
            guide[place] = covering
        for draw in range(bagger.draws[stratum] if total else 0):  # all of its groups may be out of bag
            point = random_below(seed, (stratum << 32) + draw, total)
            member = int64(guide[point >> shift])
            member += running_weight[member] <= point  # one step is common, and would be guessed wrongly
            while running_weight[member] <= point:
                member += 1
            listed = _take(bagger, start + member, listed)
        start += size


@inline
def _add_up_weights(bagger: Bagger, start: int, size: int, round_seed: int, place_in_round: int) -> int:
    total = 0
    for member in range(start, start + size):
        sits_out = random_below(round_seed, member, ROUND) == place_in_round
        if is_set(bagger.is_offered):
            sits_out = bagger.is_offered[bagger.members[member] if is_set(bagger.members) else member] == 0
        total += bagger.draw_weights[member] * (1 - sits_out)
        bagger.running_weight[member - start] = total
    return total


@step
def draw_one_bag(bagger: Bagger, tree_seed: int) -> None:
    draw_bag(bagger, tree_seed)


def bag_copies(sampling: Sampling, tree_seed: int) -> np.ndarray:
    """By row."""
    bagger = new_bagger(sampling)
    draw_one_bag(bagger, int(tree_seed))
    return np.maximum(bagger.copies[: sampling.n_rows], 0)


@inline
def is_out_of_bag(tree_marks: Bytes, row: int) -> int:
    return bit_at(tree_marks[row >> 3], row & 7)


@inline
def fold_of(tree_seed: int, row: int) -> int:
    """A row of the bag is split by level scores that were found without its fold. A group counts as one row."""
    return random_below(random_bits(tree_seed, streams.FOLD_OF_ROW), row, FOLDS)


class _Folds(Struct):
    by_row: Bytes


@step
def _list_folds(folds: _Folds, tree_seed: int, n_rows: int) -> None:
    for row in range(n_rows):
        folds.by_row[row] = fold_of(tree_seed, row)


def folds_of(tree_seed: int, n_rows: int) -> np.ndarray:
    folds = _Folds(by_row=np.empty(n_rows, np.uint8))
    _list_folds(folds, tree_seed, n_rows)
    return folds.by_row
