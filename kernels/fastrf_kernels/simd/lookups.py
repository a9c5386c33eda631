"""Indexed reads and writes in bulk, as plain loads and stores, which beat gather instructions on most processors.

They run on to a multiple of eight, so the places must be padded with valid ones.
"""

from typing import Any

import numpy as np

from ..compile.kernel import inline, unrolled
from ..compile.structs import Int32s, Int64s
from .pointers import on_stack, unaligned


@inline
def look_up(table: Any, places: Int32s, out: Any, count: int) -> None:
    look_up_masked(table, places, -1, out, count)


@inline
def look_up_masked(table: Any, places: Int32s, mask: int, out: Any, count: int) -> None:
    for first in range(0, count, 8):
        unrolled(8, _look_up_one, table, places + first, mask, out + first)


@inline
def _look_up_one(i: int, table: Any, places: Int32s, mask: int, out: Any) -> None:
    out[i] = table[places[i] & mask]


@inline
def put_eight(table: Any, places: Int32s, values: Any) -> None:
    unrolled(8, _put_one, table, places, values)


@inline
def _put_one(i: int, table: Any, places: Int32s, values: Any) -> None:
    table[places[i]] = values[i]


@inline
def add_at(table: Any, places: Int32s, addends: Any, count: int) -> None:
    """Reading eight places before the first write lets the processor see sooner which additions clash.

    Loads are what limits this loop, so each takes two places.
    """
    pairs = on_stack(4, np.int64)
    for first in range(0, count, 8):
        unrolled(4, _read_pair, places + first, pairs)
        unrolled(4, _add_two, table, pairs, addends + first)


@inline
def _read_pair(i: int, places: Int32s, pairs: Int64s) -> None:
    pairs[i] = unaligned(places + 2 * i, np.int64)


@inline
def _add_two(i: int, table: Any, pairs: Int64s, addends: Any) -> None:
    table[pairs[i] & 0xFFFFFFFF] += addends[2 * i]
    table[pairs[i] >> 32] += addends[2 * i + 1]
