"""List the sparse columns that a node's rows touch in a random order, a run of them at a time.

A column's *turn* in that order is a formula of its number. So vectors can pick out the few entries whose turn comes
early, and nothing is done for the others. The lengths of the runs change only the speed.
"""

import numpy as np

from ...compile.kernel import inline
from ...compile.structs import Float64s, Int32s, Int64s, Struct
from ...data.matrix import Matrix
from ...sampling.random import random_bits
from ...simd import lanes
from ...simd.compress import store_chosen
from ...simd.lanes import WIDTH, Lanes
from ...simd.numbers import greater, int64, lesser, low_bits, lowest_bit, without_lowest_bit
from ...simd.pointers import prefetch, view
from ..state import Node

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
    # The same, column by column.
    column_feature: Int32s
    column_start: Int32s
    sorted_place: Int32s
    sorted_value: Float64s


def new_picker(matrix: Matrix, node: Node, most_entries: int) -> Picker:
    turn_bits = (matrix.n_features - 1).bit_length()
    by_entry = "entry_turn", "entry_place", "entry_offset", "sorted_place"
    return Picker(
        matrix=matrix,
        node=node,
        turn_bits=turn_bits,
        by_turn=np.zeros(1 << turn_bits, np.int32),
        touched=np.zeros((1 << turn_bits) // 64 + 1, np.int64),
        sorted_value=np.empty(most_entries),
        **{name: np.empty(most_entries + WIDTH, np.int32) for name in by_entry},
        **{name: np.empty(matrix.n_features + 1, np.int32) for name in ("column_feature", "column_start")},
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
    matrix, by_turn, starts, n_columns, stop = picker.matrix, picker.by_turn, picker.column_start, 0, 0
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
        column, place = by_turn[picker.entry_turn[i]], picker.entry_place[i]
        entry = matrix.row_start[picker.node.rows[place]] + picker.entry_offset[i]
        at = starts[column] = starts[column] - 1
        picker.sorted_place[at], picker.sorted_value[at] = place, view(matrix.entry_value, np.float64)[entry]
        picker.column_feature[column] = matrix.entry_feature[entry]
    for i in range(n_entries):
        by_turn[picker.entry_turn[i]] = 0
    return n_columns
