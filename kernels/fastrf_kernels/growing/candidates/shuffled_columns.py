"""List the sparse columns that a node's rows touch in a random order, a run of them at a time.

A column's *position* in that order is a formula of its number. So vectors can pick out the few entries that come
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

_SPARE_POSITIONS, _SPARE_COLUMNS = 1.1, 4  # so that one run is mostly enough
_CACHED_ENTRIES, _RUNS_MAX = 1 << 15, 4  # more entries are shared among runs
_ROWS_AHEAD, _LINES_AHEAD = 4, 5


class Picker(Struct):
    matrix: Matrix  # with at least a vector of entries
    node: Node
    position_bits: int
    next_position: int
    columns_per_position: float  # a guess at first, and then as found
    n_columns_found: int
    longest_run: int
    # The run's entries, row by row.
    entry_position: Int32s  # from the run's first
    entry_place: Int32s
    entry_offset: Int32s  # in its row
    by_position: Int32s  # their number, and then their column; 0 between uses
    touched: Int64s  # a bit set of the same
    entries: Entries  # the same, column by column


def new_picker(matrix: Matrix, node: Node, most_entries: int) -> Picker:
    position_bits = (matrix.n_features - 1).bit_length()
    by_entry = "entry_position", "entry_place", "entry_offset"
    return Picker(
        matrix=matrix,
        node=node,
        position_bits=position_bits,
        by_position=np.zeros(1 << position_bits, np.int32),
        touched=np.zeros((1 << position_bits) // 64 + 1, np.int64),
        entries=new_entries(matrix.n_features, most_entries),
        **{name: np.empty(most_entries + WIDTH, np.int32) for name in by_entry},
    )


@inline
def add_to_set(words: Int64s, member: int) -> None:
    words[member >> 6] |= 1 << (member & 63)


@inline
def start_shuffle(picker: Picker) -> None:
    """The guess is on the low side, since common columns repeat."""
    starts, rows, n_entries, n_positions = picker.matrix.row_start, picker.node.rows, 1, 1 << picker.position_bits
    for i in range(picker.node.size):
        n_entries += starts[rows[i] + 1] - starts[rows[i]]
    picker.columns_per_position = 1 / (2 / n_entries + 1.5 / picker.matrix.n_features) / n_positions
    picker.longest_run = greater(n_positions * _CACHED_ENTRIES // n_entries, n_positions // _RUNS_MAX + 1)
    picker.next_position = picker.n_columns_found = 0


@inline
def has_columns_left(picker: Picker) -> bool:
    return picker.next_position < 1 << picker.position_bits


@inline
def pick_columns(picker: Picker, wanted: int) -> int:
    """List the next run's columns, about as many as are wanted, and give their number."""
    length = int64((wanted + _SPARE_COLUMNS) * _SPARE_POSITIONS / picker.columns_per_position) + 1
    length = lesser(lesser(length, picker.longest_run), (1 << picker.position_bits) - picker.next_position)
    n_columns = _sort_by_position(picker, _pick_entries(picker, length), length)
    picker.next_position += length
    picker.n_columns_found += n_columns
    picker.columns_per_position = (picker.n_columns_found + 1) / picker.next_position
    return n_columns


@inline
def _positions_of(features: Lanes, bits: int, seed: int) -> Lanes:
    """A random permutation of the numbers of so many bits: each of these operations can be undone."""
    mask, half = low_bits(bits), (bits + 1) >> 1
    positions = (features * (random_bits(seed, 0) | 1) + random_bits(seed, 1)) & mask
    positions = ((positions ^ (positions >> half)) * (random_bits(seed, 2) | 1) + random_bits(seed, 3)) & mask
    return ((positions ^ (positions >> half)) * (random_bits(seed, 4) | 1)) & mask


@inline
def _pick_entries(picker: Picker, length: int) -> int:
    """Gives their number."""
    node, matrix, bits, seed = picker.node, picker.matrix, picker.position_bits, picker.node.seed
    last_vector, count = matrix.row_start[matrix.n_rows] - WIDTH, 0
    for i in range(node.size):
        ahead = matrix.entry_feature + matrix.row_start[node.rows[lesser(i + _ROWS_AHEAD, node.size - 1)]]
        for line in range(_LINES_AHEAD):
            prefetch(ahead + line * WIDTH)
        start, stop = matrix.row_start[node.rows[i]], matrix.row_start[node.rows[i] + 1]
        for entry in range(start, stop, WIDTH):
            at = lesser(entry, last_vector)
            positions = _positions_of(lanes.load(matrix.entry_feature + at), bits, seed) - picker.next_position
            offsets = lanes.positions() + (at - start)
            is_picked = (positions >= 0) & (positions < length) & (offsets >= entry - start) & (offsets < stop - start)
            lanes.store(picker.entry_place + count, i)
            store_chosen(picker.entry_offset + count, offsets, is_picked)
            count += store_chosen(picker.entry_position + count, positions, is_picked)
    return count


@inline
def _sort_by_position(picker: Picker, n_entries: int, length: int) -> int:
    """Gives the number of columns."""
    entries, by_position, starts, n_columns, stop = picker.entries, picker.by_position, picker.entries.start, 0, 0
    for i in range(n_entries):
        by_position[picker.entry_position[i]] += 1
        add_to_set(picker.touched, picker.entry_position[i])
    for word in range((length + 63) >> 6):
        positions, picker.touched[word] = picker.touched[word], 0
        while positions:
            position, positions = 64 * word + lowest_bit(positions), without_lowest_bit(positions)
            stop = starts[n_columns] = stop + by_position[position]
            by_position[position], n_columns = n_columns, n_columns + 1
    starts[n_columns] = stop
    for i in range(n_entries):  # each column is filled backwards from its end
        column = by_position[picker.entry_position[i]]
        at = starts[column] = starts[column] - 1
        entries.place[at], entries.offset[at] = picker.entry_place[i], picker.entry_offset[i]
    for column in range(n_columns):
        entries.feature[column] = picker.matrix.entry_feature[picked_entry(picker, starts[column])]
    for i in range(n_entries):
        by_position[picker.entry_position[i]] = 0
    return n_columns


@inline
def picked_entry(picker: Picker, at: int) -> int:
    """Where a listed entry is in the matrix."""
    return picker.matrix.row_start[picker.node.rows[picker.entries.place[at]]] + picker.entries.offset[at]
