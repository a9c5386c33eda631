"""List the sparse columns that a node's rows touch in a random order, a run of them at a time.

A column's *turn* in that order is a formula of its number. So vectors can pick out the few entries whose turn comes
early, and nothing is done for the others. The lengths of the runs change only the speed.
"""

import numpy as np

from ...compile.kernel import inline
from ...compile.structs import Int32s, Int64s, Struct
from ...data.matrix import Matrix
from ...sampling.random import random_bits
from ...simd import lanes
from ...simd.compress import store_chosen
from ...simd.lanes import WIDTH, Lanes
from ...simd.numbers import greater, int64, lesser, low_bits, lowest_bit, without_lowest_bit
from ...simd.pointers import prefetch
from ..state import Node
from .entries import Entries, new_entries

_SPARE_TURNS, _SPARE_COLUMNS = 1.1, 4  # so that one run is mostly enough
_CACHED_ENTRIES, _RUNS_MAX = 1 << 15, 4  # more entries are shared among runs
_ROWS_AHEAD, _LINES_AHEAD = 4, 5


class Picker(Struct):
    matrix: Matrix  # with at least a vector of entries
    node: Node
    turn_bits: int
    next_turn: int
    columns_per_turn: float  # a guess at first, and then as found
    n_columns_found: int
    longest_run: int
    # The run's entries, row by row.
    entry_turn: Int32s  # from the run's first
    entry_place: Int32s
    entry_offset: Int32s  # in its row
    by_turn: Int32s  # their number, and then their column; 0 between uses
    touched: Int64s  # a bit set of the same
    entries: Entries  # the same, column by column


def new_picker(matrix: Matrix, node: Node, most_entries: int) -> Picker:
    turn_bits = (matrix.n_features - 1).bit_length()
    by_entry = "entry_turn", "entry_place", "entry_offset"
    return Picker(
        matrix=matrix,
        node=node,
        turn_bits=turn_bits,
        by_turn=np.zeros(1 << turn_bits, np.int32),
        touched=np.zeros((1 << turn_bits) // 64 + 1, np.int64),
        entries=new_entries(matrix.n_features, most_entries),
        **{name: np.empty(most_entries + WIDTH, np.int32) for name in by_entry},
    )


@inline
def add_to_set(words: Int64s, member: int) -> None:
    words[member >> 6] |= 1 << (member & 63)


@inline
def start_turns(picker: Picker) -> None:
    """The guess is on the low side, since common columns repeat."""
    starts, rows, n_entries, n_turns = picker.matrix.row_start, picker.node.rows, 1, 1 << picker.turn_bits
    for i in range(picker.node.size):
        n_entries += starts[rows[i] + 1] - starts[rows[i]]
    picker.columns_per_turn = 1 / (2 / n_entries + 1.5 / picker.matrix.n_features) / n_turns
    picker.longest_run = greater(n_turns * _CACHED_ENTRIES // n_entries, n_turns // _RUNS_MAX + 1)
    picker.next_turn = picker.n_columns_found = 0


@inline
def has_turns_left(picker: Picker) -> bool:
    return picker.next_turn < 1 << picker.turn_bits


@inline
def pick_columns(picker: Picker, wanted: int) -> int:
    """List the next run's columns, about as many as are wanted, and give their number."""
    length = int64((wanted + _SPARE_COLUMNS) * _SPARE_TURNS / picker.columns_per_turn) + 1
    length = lesser(lesser(length, picker.longest_run), (1 << picker.turn_bits) - picker.next_turn)
    n_columns = _sort_by_turn(picker, _pick_entries(picker, length), length)
    picker.next_turn += length
    picker.n_columns_found += n_columns
    picker.columns_per_turn = (picker.n_columns_found + 1) / picker.next_turn
    return n_columns


@inline
def _turns_of(features: Lanes, bits: int, seed: int) -> Lanes:
    """A random permutation of the numbers of so many bits: each of these operations can be undone."""
    mask, half = low_bits(bits), (bits + 1) >> 1
    turns = (features * (random_bits(seed, 0) | 1) + random_bits(seed, 1)) & mask
    turns = ((turns ^ (turns >> half)) * (random_bits(seed, 2) | 1) + random_bits(seed, 3)) & mask
    return ((turns ^ (turns >> half)) * (random_bits(seed, 4) | 1)) & mask


@inline
def _pick_entries(picker: Picker, length: int) -> int:
    """Gives their number."""
    node, matrix, bits, seed = picker.node, picker.matrix, picker.turn_bits, picker.node.seed
    last_vector, count = matrix.row_start[matrix.n_rows] - WIDTH, 0
    for i in range(node.size):
        ahead = matrix.entry_feature + matrix.row_start[node.rows[lesser(i + _ROWS_AHEAD, node.size - 1)]]
        for line in range(_LINES_AHEAD):
            prefetch(ahead + line * WIDTH)
        start, stop = matrix.row_start[node.rows[i]], matrix.row_start[node.rows[i] + 1]
        for entry in range(start, stop, WIDTH):
            at = lesser(entry, last_vector)
            turns = _turns_of(lanes.load(matrix.entry_feature + at), bits, seed) - picker.next_turn
            offsets = lanes.positions() + (at - start)
            is_picked = (turns >= 0) & (turns < length) & (offsets >= entry - start) & (offsets < stop - start)
            lanes.store(picker.entry_place + count, i)
            store_chosen(picker.entry_offset + count, offsets, is_picked)
            count += store_chosen(picker.entry_turn + count, turns, is_picked)
    return count


@inline
def _sort_by_turn(picker: Picker, n_entries: int, length: int) -> int:
    """Gives the number of columns."""
    entries, by_turn, starts, n_columns, stop = picker.entries, picker.by_turn, picker.entries.start, 0, 0
    for i in range(n_entries):
        by_turn[picker.entry_turn[i]] += 1
        add_to_set(picker.touched, picker.entry_turn[i])
    for word in range((length + 63) >> 6):
        turns, picker.touched[word] = picker.touched[word], 0
        while turns:
            turn, turns = 64 * word + lowest_bit(turns), without_lowest_bit(turns)
            stop = starts[n_columns] = stop + by_turn[turn]
            by_turn[turn], n_columns = n_columns, n_columns + 1
    starts[n_columns] = stop
    for i in range(n_entries):  # each column is filled backwards from its end
        column = by_turn[picker.entry_turn[i]]
        at = starts[column] = starts[column] - 1
        entries.place[at], entries.offset[at] = picker.entry_place[i], picker.entry_offset[i]
    for column in range(n_columns):
        entries.feature[column] = picker.matrix.entry_feature[picked_entry(picker, starts[column])]
    for i in range(n_entries):
        by_turn[picker.entry_turn[i]] = 0
    return n_columns


@inline
def picked_entry(picker: Picker, at: int) -> int:
    """Where a listed entry is in the matrix."""
    return picker.matrix.row_start[picker.node.rows[picker.entries.place[at]]] + picker.entries.offset[at]
