"""Search sparse X by its stored entries alone. The zeros of a column stay together as one row that is never moved.

A large node reads the drawn columns. A small one reads its own rows, and draws among the columns that they touch.
"""

import numpy as np

from ...compile.kernel import Stage, inline, step, subroutine
from ...compile.structs import Bytes, Int32s, Int64s
from ...data.matrix import Matrix
from ...data.sorting import UNEVEN_KEYS, Sorter, float_key, key_float, sort
from ...forest.arrays import NUMERIC
from ...forest.thresholds import midpoint, random_cut, safe_for_float32
from ...sampling import streams
from ...sampling.random import random_bits
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.numbers import bit_at, greater, int64, lesser
from ...simd.pointers import is_set, view, zero_bytes
from ..candidates.entries import ColumnReader, Entries, draw_columns, new_column_reader, stamp_rows
from ..candidates.pool import n_draws_left, pad_keys
from ..candidates.shuffled_columns import (
    Picker,
    add_to_set,
    has_columns_left,
    new_picker,
    pick_columns,
    picked_entry,
    start_shuffle,
)
from ..state import DEFAULT_UNSEEN, NO_GAIN, Best, Node, Pool
from ..summaries.weights import total_copies
from ..workspace import Workspace
from .sparse_bound import Bound, gain_ceiling, new_bound, open_bound
from .sweep import NO_KEY, Sweep, new_sweep, sweep_rows

_ROWS_PER_COLUMN_ROW = 6  # that take as long to read: a column's rows must each be looked up


class _SparseSearch(Stage):
    node: Node
    pool: Pool
    best: Best
    matrix: Matrix
    sweep: Sweep
    has_random_cuts: int
    max_features: int
    by_rows_below: int  # the node weight under which reading its rows beats reading columns
    is_stored: Bytes  # by place in the node
    is_tried_alone: Bytes  # likewise: whether some candidate has set just this row apart
    in_pool: Int64s  # a bit set of features
    reader: ColumnReader
    picker: Picker
    bound: Bound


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
        sweep=new_sweep(workspace),
        has_random_cuts=settings.random_cuts,
        max_features=settings.max_features,
        by_rows_below=by_rows_below if n_entries < 2**30 and inputs.X.nnz >= WIDTH and draws_plainly else 0,
        is_stored=np.empty(workspace.room, np.uint8),
        is_tried_alone=np.empty(workspace.room, np.uint8),
        in_pool=np.empty(n_features // 64 + 1, np.int64),
        reader=new_column_reader(inputs.by_column, workspace.node, workspace.pool),
        bound=new_bound(workspace),
        picker=new_picker(inputs.matrix, workspace.node, n_entries),
    )


@step
def _search(search: _SparseSearch) -> None:
    node, pool = search.node, search.pool
    if node.index == 0:
        zero_bytes(search.in_pool, 8 * (search.matrix.n_features // 64 + 1))
        for place in range(pool.size):
            add_to_set(search.in_pool, pool.features[place])
    zero_bytes(search.is_tried_alone, node.size)
    open_bound(search.bound)
    by_rows = total_copies(node) < search.by_rows_below
    if by_rows:
        start_shuffle(search.picker)
    else:
        stamp_rows(search.reader)
    wanted = search.max_features
    while wanted and (has_columns_left(search.picker) if by_rows else n_draws_left(pool) > 0):
        n_columns = pick_columns(search.picker, wanted) if by_rows else draw_columns(search.reader, wanted)
        wanted = _search_listed(search, by_rows, n_columns, wanted)


@inline
def _search_listed(search: _SparseSearch, by_rows: bool, n_columns: int, wanted: int) -> int:
    """Search columns until `wanted` have varied in the node, and give how many are still wanted."""
    entries, best, best_column = _listed(search, by_rows), search.best, -1
    for column in range(n_columns):
        feature, start = entries.feature[column], entries.start[column]
        if not (wanted and bit_at(search.in_pool[feature >> 6], feature & 63)):
            continue
        if _is_hopeless(search, entries.place + start, entries.start[column + 1] - start):
            wanted -= 1
            continue
        gain_before = best.gain
        wanted -= _search_entries(search, feature, _read_values(search, by_rows, column))
        best_column = column if best.gain > gain_before else best_column
    if best_column >= 0:
        _write_keys(search, _read_values(search, by_rows, best_column))
    return wanted


@inline
def _listed(search: _SparseSearch, by_rows: bool) -> Entries:
    return search.picker.entries if by_rows else search.reader.entries


@inline
def _is_hopeless(search: _SparseSearch, places: Int32s, count: int) -> bool:
    """Whether a column that is stored in just these rows varies, but cannot beat the best split whatever its values."""
    node = search.node
    if count == 1 and not is_set(search.sweep.monotonic):
        if search.is_tried_alone[places[0]]:  # it would only tie
            return True
        search.is_tried_alone[places[0]] = 1
    if not search.gain_is_loss_saved or count == node.size:
        return False
    return gain_ceiling(search.bound, places, count) < search.best.gain


@subroutine
def _read_values(search: _SparseSearch, by_rows: bool, column: int) -> int:
    """Put a listed column in the sweep's sorter, and give the number of its entries."""
    entries, sorter, columns = _listed(search, by_rows), search.sweep.sorter, search.reader.columns
    start, count = entries.start[column], entries.start[column + 1] - entries.start[column]
    for i in range(count):
        if by_rows:
            value = view(search.matrix.entry_value, np.float64)[picked_entry(search.picker, start + i)]
        else:
            value = columns.value[columns.start[entries.feature[column]] + entries.offset[start + i]]
        sorter.keys[i], sorter.items[i] = float_key(value), entries.place[start + i]
    return count


@subroutine
def _search_entries(search: _SparseSearch, feature: int, count: int) -> bool:
    """Search the sorter's entries, and tell whether the column varies in the node."""
    sorter = search.sweep.sorter
    best = search.best
    size = search.node.size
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
    for i in range(0, search.node.size, WIDTH):
        lanes.store(keys + i, int64(best.cut < 0))
    for i in range(count):
        keys[sorter.items[i]] = key_float(sorter.keys[i]) > best.cut
    pad_keys(keys, search.node.size)
    best.keys, best.key = keys, 0
    best.kind = NUMERIC | DEFAULT_UNSEEN
