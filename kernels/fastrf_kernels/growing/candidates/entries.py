"""List a large node's entries of sparse X, by drawing columns and reading them whole."""

import numpy as np

from ...compile.kernel import inline
from ...compile.structs import Int32s, Struct
from ...data.columns import Columns
from ...simd import lanes
from ...simd.compress import store_chosen
from ...simd.lanes import WIDTH
from ...simd.lookups import look_up
from ...simd.numbers import INT32_MAX, lesser
from ...simd.pointers import on_stack, prefetch, zero_bytes
from ..state import Node, Pool
from .pool import draw_feature, n_draws_left

_COLUMNS_MAX = 32  # that are read at a time, so that their cache misses overlap


class Entries(Struct):
    """Those of one node in some columns, column by column. No column is empty."""

    feature: Int32s  # these two are by column
    start: Int32s
    place: Int32s  # of the entry's row in the node
    offset: Int32s  # of the entry in the column or row of X that it was read from


def new_entries(most_columns: int, most_entries: int) -> Entries:
    return Entries(
        **{name: np.empty(most_columns + 1, np.int32) for name in ("feature", "start")},
        **{name: np.empty(most_entries + WIDTH, np.int32) for name in ("place", "offset")},
    )


class ColumnReader(Struct):
    columns: Columns
    node: Node
    pool: Pool
    entries: Entries
    columns_max: int
    stamps: Int32s  # by row of X. They only grow, so those of earlier nodes need no clearing
    first_stamp: int  # the node's rows have this plus their places
    next_stamp: int


def new_column_reader(columns: Columns, node: Node, pool: Pool) -> ColumnReader:
    n_rows = columns.by_row.n_rows
    columns_max = min(_COLUMNS_MAX, INT32_MAX // n_rows)
    return ColumnReader(
        columns=columns,
        node=node,
        pool=pool,
        entries=new_entries(columns_max, np.sort(np.diff(columns.start))[-columns_max:].sum()),
        columns_max=columns_max,
        stamps=np.zeros(n_rows, np.int32),
        next_stamp=1,
    )


@inline
def stamp_rows(reader: ColumnReader) -> None:
    """Before a node's columns are read."""
    stamps, rows, size = reader.stamps, reader.node.rows, reader.node.size
    if reader.next_stamp + size > INT32_MAX:
        zero_bytes(stamps, 4 * reader.columns.by_row.n_rows)
        reader.next_stamp = 1
    first = reader.first_stamp = reader.next_stamp
    for place in range(size):
        stamps[rows[place]] = first + place
    reader.next_stamp = first + size


@inline
def draw_columns(reader: ColumnReader, wanted: int) -> int:
    """Draw at most `wanted`, list those in which the node stores anything, and give their number."""
    columns, entries = reader.columns, reader.entries
    n_drawn = lesser(lesser(wanted, reader.columns_max), n_draws_left(reader.pool))
    for i in range(n_drawn):
        entries.feature[i] = draw_feature(reader.pool, reader.node.seed)
        prefetch(columns.row + columns.start[entries.feature[i]])
    n_columns = count = 0
    for i in range(n_drawn):
        feature, first = entries.feature[i], count
        count = _read_column(reader, feature, count)
        entries.feature[n_columns], entries.start[n_columns] = feature, first
        n_columns += count > first
    entries.start[n_columns] = count
    return n_columns


@inline
def _read_column(reader: ColumnReader, feature: int, count: int) -> int:
    """Add its entries to the `count` that are listed, and give the new count."""
    columns, entries, stamps = reader.columns, reader.entries, on_stack(WIDTH, np.int32)
    rows, length = columns.row + columns.start[feature], columns.start[feature + 1] - columns.start[feature]
    for first in range(0, length, WIDTH):
        look_up(reader.stamps, rows + first, stamps, WIDTH)
        places = lanes.load(stamps) - reader.first_stamp
        is_in_node = (places >= 0) & lanes.first(length - first)
        store_chosen(entries.offset + count, lanes.positions() + first, is_in_node)
        count += store_chosen(entries.place + count, places, is_in_node)
    return count
