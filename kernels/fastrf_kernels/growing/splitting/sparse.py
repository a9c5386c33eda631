"""Search sparse X by its stored entries alone. The zeros of a column stay together as one row that is never moved.

A large node reads the drawn columns. A small one reads its own rows, and draws among the columns that they touch.
"""

import numpy as np

from ...compile.kernel import Stage, inline, step, subroutine
from ...compile.structs import Bytes, Int32s, Int64s
from ...data.columns import Columns
from ...data.matrix import Matrix
from ...data.sorting import UNEVEN_KEYS, Sorter, float_key, key_float, sort
from ...forest.arrays import NUMERIC
from ...sampling import streams
from ...sampling.random import random_bits
from ...simd.lanes import WIDTH
from ...simd.numbers import bit_at, greater, int64, lesser
from ...simd.pointers import is_set, zero_bytes
from ..candidates.pool import draw_feature, n_draws_left, pad_keys
from ..candidates.turns import Picker, add_to_set, has_turns_left, new_picker, pick_columns, start_turns
from ..state import DEFAULT_UNSEEN, NO_GAIN, Best, Node, Pool
from ..thresholds import midpoint, random_cut, safe_for_float32
from ..workspace import Workspace
from .sweep import NO_KEY, Sweep, new_sweep, sweep_rows

_ROWS_PER_COLUMN_ROW = 6  # a column is read entry by entry, and a row by vectors


class _SparseSearch(Stage):
    node: Node
    pool: Pool
    best: Best
    matrix: Matrix
    columns: Columns
    sweep: Sweep
    has_random_cuts: int
    max_features: int
    by_rows_below: int  # the node weight under which reading its rows beats reading columns
    place_of: Int32s  # by row of X: its place in the node, or a stale one
    is_stored: Bytes  # by place in the node
    is_tried_alone: Bytes  # likewise: whether some candidate has set just this row apart
    in_pool: Int64s  # a bit set of features
    picker: Picker


def new_sparse_search(workspace: Workspace) -> Stage:
    inputs, settings = workspace.inputs, workspace.settings
    n_rows, n_features = inputs.X.shape
    by_rows_below = max(16, _ROWS_PER_COLUMN_ROW * settings.max_features * n_rows // n_features)
    n_entries = np.sort(np.diff(inputs.matrix.row_start))[-by_rows_below:].sum()
    draws_plainly = settings.redraw_constant and settings.feature_weights is None  # as reading by rows does
    return _SparseSearch(
        run=_search.given(workspace.criterion),
        node=workspace.node,
        pool=workspace.pool,
        best=workspace.best,
        matrix=inputs.matrix,
        columns=inputs.by_column,
        sweep=new_sweep(workspace),
        has_random_cuts=settings.random_cuts,
        max_features=settings.max_features,
        by_rows_below=by_rows_below if n_entries < 2**30 and inputs.X.nnz >= WIDTH and draws_plainly else 0,
        place_of=np.zeros(n_rows, np.int32),
        is_stored=np.empty(workspace.room, np.uint8),
        is_tried_alone=np.empty(workspace.room, np.uint8),
        in_pool=np.empty(n_features // 64 + 1, np.int64),
        picker=new_picker(inputs.matrix, workspace.node, n_entries),
    )


@step
def _search(search: _SparseSearch) -> None:
    node, pool = search.node, search.pool
    if node.index == 0:
        zero_bytes(search.in_pool, 8 * (search.matrix.n_features // 64 + 1))
        for place in range(pool.size):
            add_to_set(search.in_pool, pool.features[place])
    weight = 0
    for i in range(node.size):
        search.place_of[node.rows[i]] = i
        weight += node.copies[i]
    zero_bytes(search.is_tried_alone, node.size)
    wanted = search.max_features
    if weight < search.by_rows_below:
        _search_by_rows(search, wanted)
    else:
        while wanted and n_draws_left(pool) > 0:
            feature = draw_feature(pool, node.seed)
            wanted -= _search_entries(search, feature, _read_column(search, feature))
        if search.best.gain > NO_GAIN:
            _write_keys(search, _read_column(search, search.best.feature))


@subroutine
def _read_column(search: _SparseSearch, feature: int) -> int:
    """Put the node's entries in the sweep's sorter, and give their number."""
    columns = search.columns
    rows = search.node.rows
    size = search.node.size
    keys, places = search.sweep.sorter.keys, search.sweep.sorter.items
    count = 0
    for entry in range(columns.start[feature], columns.start[feature + 1]):
        row = columns.row[entry]
        place = lesser(search.place_of[row], size - 1)
        keys[count], places[count] = entry, place
        count += (rows[place] == row) & (columns.value[entry] != 0)
    for i in range(count):
        keys[i] = float_key(columns.value[keys[i]])
    return count


@inline
def _search_by_rows(search: _SparseSearch, wanted: int) -> None:
    picker, best = search.picker, search.best
    start_turns(picker)
    while wanted and has_turns_left(picker):
        best_column = -1
        for column in range(pick_columns(picker, wanted)):
            feature = picker.column_feature[column]
            if wanted and bit_at(search.in_pool[feature >> 6], feature & 63):
                wanted -= _search_entries(search, feature, _read_picked(search, column))
                best_column = column if best.gain > NO_GAIN and best.feature == feature else best_column
        if best_column >= 0:
            _write_keys(search, _read_picked(search, best_column))


@inline
def _read_picked(search: _SparseSearch, column: int) -> int:
    """Like `_read_column`."""
    picker, sorter, count = search.picker, search.sweep.sorter, 0
    for entry in range(picker.column_start[column], picker.column_start[column + 1]):
        key = sorter.keys[count] = float_key(picker.sorted_value[entry])
        sorter.items[count] = picker.sorted_place[entry]
        count += key != 0
    return count


@subroutine
def _search_entries(search: _SparseSearch, feature: int, count: int) -> bool:
    """Search the sorter's entries, and tell whether the column varies in the node."""
    sorter = search.sweep.sorter
    best = search.best
    size = search.node.size
    if count == 0:
        return False
    if count == 1 and not is_set(search.sweep.monotonic):
        if search.is_tried_alone[sorter.items[0]]:  # it would only tie
            return True
        search.is_tried_alone[sorter.items[0]] = 1
    n_items = _add_zeros(search, count) if count < size else count
    low = high = sorter.keys[0]
    for i in range(n_items):
        low = lesser(low, sorter.keys[i])
        high = greater(high, sorter.keys[i])
    if low == high:
        return False
    cut = (
        _key_by_random_cut(search, feature, n_items, key_float(low), key_float(high))
        if search.has_random_cuts
        else np.nan
    )
    if n_items == count + 1 and _are_equal(sorter.keys, count):
        _put_zeros_in_place(sorter, count)
    else:
        sort(sorter, n_items, UNEVEN_KEYS)
    zeros = n_items - 1  # the sweep comes from both ends, and stops at the stand-in for the zeros
    while sorter.items[zeros] != size and n_items == count + 1 and not is_set(search.sweep.cuts):
        zeros -= 1
    for first in 0, n_items - 1:
        gain, at = sweep_rows(search.sweep, feature, first, zeros, NO_KEY) if first != zeros else (NO_GAIN, 0)
        if gain > best.gain:
            at -= first > zeros
            below = key_float(sorter.keys[at])
            above = key_float(sorter.keys[at + 1])
            best.gain, best.feature = gain, feature
            best.cut = cut if search.has_random_cuts else safe_for_float32(midpoint(below, above), below, above)
    return True


@inline
def _are_equal(keys: Int64s, count: int) -> bool:
    differing = 0
    for i in range(1, count):
        differing |= keys[i] ^ keys[0]
    return differing == 0


@inline
def _put_zeros_in_place(sorter: Sorter, count: int) -> None:
    """Their stand-in follows some equal keys."""
    if sorter.keys[0] > 0:
        sorter.keys[0], sorter.keys[count] = sorter.keys[count], sorter.keys[0]
        sorter.items[0], sorter.items[count] = sorter.items[count], sorter.items[0]


@inline
def _key_by_random_cut(search: _SparseSearch, feature: int, n_items: int, low: float, high: float) -> float:
    keys = search.sweep.sorter.keys
    cut = safe_for_float32(random_cut(random_bits(search.node.seed, streams.DETAILS - feature), low, high), low, high)
    for i in range(n_items):
        keys[i] = int64(key_float(keys[i]) > cut) - (cut < 0)  # the zeros keep the key 0
    return cut


@inline
def _add_zeros(search: _SparseSearch, count: int) -> int:
    """One stand-in for them all, or each of them if the criterion is no function of sums. Gives the number of items."""
    sorter, size = search.sweep.sorter, search.node.size
    if not is_set(search.sweep.cuts):
        sorter.keys[count], sorter.items[count] = 0, size
        return count + 1
    zero_bytes(search.is_stored, size)
    for i in range(count):
        search.is_stored[sorter.items[i]] = 1
    for place in range(size):
        sorter.keys[count], sorter.items[count] = 0, place
        count += not search.is_stored[place]
    return size


@inline
def _write_keys(search: _SparseSearch, count: int) -> None:
    """1 for the rows that the best split sends right, from its column's entries in the sorter."""
    best = search.best
    sorter = search.sweep.sorter
    keys = search.best.kept_keys
    for i in range(search.node.size):
        keys[i] = best.cut < 0
    for i in range(count):
        keys[sorter.items[i]] = key_float(sorter.keys[i]) > best.cut
    pad_keys(keys, search.node.size)
    best.keys, best.key = keys, 0
    best.kind = NUMERIC | DEFAULT_UNSEEN
