"""Search sparse X by its stored entries alone. The zeros of a column stay together as one row that is never moved.

A large node reads the drawn columns. A small one reads its own rows, and draws among the columns that they touch.
"""

import numpy as np

from ...compile.kernel import inline, step, subroutine
from ...compile.structs import Struct
from ...data.matrix import Matrix
from ...data.sorting import float_key, key_float, sort
from ...forest.arrays import NUMERIC
from ...sampling.random import random_below, random_bits
from ...simd.pointers import greater, int64, lesser, lowest_bit, view, zero_bytes
from ..candidates.random_cuts import random_cut
from ..candidates.ranks import draw_feature, pad_keys
from ..optional_state import Columns
from ..state import DEFAULT_UNSEEN, NO_GAIN, Grower
from ..thresholds import midpoint
from ..tree import placed
from .sweep import sweep_rows

_NO_KEY = -(2**63)


class Transposer(Struct):
    matrix: Matrix
    columns: Columns


@step
def transpose(transposer: Transposer) -> None:
    """`start` must hold the end of each column, and is left holding its start."""
    matrix, columns = transposer.matrix, transposer.columns
    for row in range(matrix.n_rows - 1, -1, -1):
        for entry in range(matrix.row_start[row], matrix.row_start[row + 1]):
            at = columns.start + matrix.entry_feature[entry]
            at[0] -= 1
            columns.row[at[0]], columns.value[at[0]] = row, view(matrix.entry_value, np.float64)[entry]


@step
def choose_sparse(grower: Grower) -> None:
    node, columns, best, weight = grower.node, grower.columns, grower.best, 0
    if node.index == 0:
        zero_bytes(columns.in_pool, 8 * (grower.matrix.n_features + 63 >> 6))
        for place in range(grower.pool_size):
            columns.in_pool[grower.pool[place] >> 6] |= 1 << (grower.pool[place] & 63)
    for i in range(node.size):
        columns.place_of[node.rows[i]], weight = i, weight + node.copies[i]
    wanted = grower.limits.max_features
    if weight < columns.by_rows_below:
        _search_by_rows(grower, wanted)
    else:
        while wanted and grower.n_drawn < grower.pool_size:
            feature = draw_feature(grower)
            wanted -= _search_entries(grower, feature, _read_column(grower, feature))
    if best.gain > NO_GAIN:
        _write_keys(grower)


@subroutine
def _read_column(grower: Grower, feature: int) -> int:
    """Put the node's entries in the sorter, and give their number."""
    columns, rows, size, count = grower.columns, grower.node.rows, grower.node.size, 0
    keys, places, place_of = grower.scratch.sorter.keys, grower.scratch.sorter.items, columns.place_of
    for entry in range(columns.start[feature], columns.start[feature + 1]):
        row = columns.row[entry]
        place = lesser(place_of[row], size - 1)  # other rows hold stale places
        keys[count], places[count] = entry, place
        count += (rows[place] == row) & (columns.value[entry] != 0)
    for i in range(count):
        keys[i] = float_key(columns.value[keys[i]])
    return count


@inline
def _search_by_rows(grower: Grower, wanted: int) -> None:
    columns, sorter, listed = grower.columns, grower.scratch.sorter, grower.columns.listed
    n_listed, n_drawn = _list_present(grower), 0
    while wanted and n_drawn < n_listed:
        first, n_drawn = n_drawn, lesser(n_drawn + wanted, n_listed)
        for place in range(first, n_drawn):
            other = place + random_below(grower.node.seed, place, n_listed - place)
            listed[place], listed[other] = listed[other], listed[place]
        _collect_entries(grower, first, n_drawn)
        start = 0
        for place in range(first, n_drawn):
            stop, count = -columns.count[listed[place]] - 1, 0
            for entry in range(start, stop):
                sorter.keys[count], sorter.items[count] = (
                    float_key(columns.entry_value[entry]),
                    columns.entry_place[entry],
                )
                count += sorter.keys[count] != 0
            wanted -= _search_entries(grower, listed[place], count)
            start, columns.count[listed[place]] = stop, 0
    for place in range(n_drawn, n_listed):
        columns.count[listed[place]] = 0


@inline
def _list_present(grower: Grower) -> int:
    """List the pool's features that the node's rows touch, in order, and count their entries."""
    node, matrix, columns, n_listed = grower.node, grower.matrix, grower.columns, 0
    present, counts, features = columns.present, columns.count, matrix.entry_feature
    for i in range(node.size):
        for entry in range(matrix.row_start[node.rows[i]], matrix.row_start[node.rows[i] + 1]):
            present[features[entry] >> 6] |= 1 << (features[entry] & 63)
            counts[features[entry]] += 1
    for word in range(matrix.n_features + 63 >> 6):
        bits, present[word] = present[word], 0
        while bits:
            feature, wanted = 64 * word + lowest_bit(bits), columns.in_pool[word] >> lowest_bit(bits) & 1
            columns.listed[n_listed], counts[feature] = feature, counts[feature] * wanted
            n_listed, bits = n_listed + wanted, bits & bits - 1
    return n_listed


@inline
def _collect_entries(grower: Grower, first: int, stop: int) -> None:
    """Copy out the entries of some listed features. Each one's count becomes -1 - the end of its entries."""
    node, matrix, columns, start = grower.node, grower.matrix, grower.columns, 0
    counts, features = columns.count, matrix.entry_feature
    for place in range(first, stop):
        start, counts[columns.listed[place]] = start + counts[columns.listed[place]], -1 - start
    for i in range(node.size):
        for entry in range(matrix.row_start[node.rows[i]], matrix.row_start[node.rows[i] + 1]):
            at = -1 - counts[features[entry]]
            if at >= 0:
                columns.entry_place[at], columns.entry_value[at] = i, view(matrix.entry_value, np.float64)[entry]
                counts[features[entry]] -= 1


@subroutine
def _search_entries(grower: Grower, feature: int, count: int) -> bool:
    """Search the sorter's entries, and tell whether the column varies in the node."""
    sorter, best, size = grower.scratch.sorter, grower.best, grower.node.size
    if count == 0:
        return False
    n_items = _add_zeros(grower, count) if count < size else count
    low, high, cut = sorter.keys[0], sorter.keys[0], np.nan
    for i in range(n_items):
        low, high = lesser(low, sorter.keys[i]), greater(high, sorter.keys[i])
    if low == high:
        return False
    if grower.columns.random_cuts:
        cut = random_cut(random_bits(grower.node.seed, -2 - feature), key_float(low), key_float(high))
        cut = placed(grower, feature, cut, key_float(low), key_float(high))
        for i in range(n_items):
            sorter.keys[i] = int64(key_float(sorter.keys[i]) > cut) - (cut < 0)
    sort(sorter, n_items, 14)
    pivot = n_items - 1
    while sorter.items[pivot] != size and n_items == count + 1 and not grower.limits.absolute:
        pivot -= 1
    for first in 0, n_items - 1:
        gain, at = sweep_rows(grower, feature, first, pivot, _NO_KEY) if first != pivot else (NO_GAIN, 0)
        if gain > best.gain:
            at -= first > pivot
            best.gain, best.feature = gain, feature
            below, above = key_float(sorter.keys[at]), key_float(sorter.keys[at + 1])
            best.cut = cut if cut == cut else placed(grower, feature, midpoint(below, above), below, above)
    return True


@inline
def _add_zeros(grower: Grower, count: int) -> int:
    """One stand-in for them all, or for absolute error each of them. Gives the number of items."""
    sorter, size, stored = grower.scratch.sorter, grower.node.size, grower.scratch.spare
    if not grower.limits.absolute:
        sorter.keys[count], sorter.items[count] = 0, size
        return count + 1
    zero_bytes(stored, 4 * size)
    for i in range(count):
        stored[sorter.items[i]] = 1
    for place in range(size):
        sorter.keys[count], sorter.items[count] = 0, place
        count += not stored[place]
    return size


@inline
def _write_keys(grower: Grower) -> None:
    best, sorter, keys = grower.best, grower.scratch.sorter, grower.best.kept_keys
    for i in range(grower.node.size):
        keys[i] = best.cut < 0
    for i in range(_read_column(grower, best.feature)):
        keys[sorter.items[i]] = key_float(sorter.keys[i]) > best.cut
    pad_keys(keys, grower.node.size)
    best.keys, best.key, best.kind = keys, 0, NUMERIC | DEFAULT_UNSEEN
