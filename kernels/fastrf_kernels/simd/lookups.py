"""Indexed reads and writes in bulk, as plain loads and stores, which beat gather instructions on most processors.

They run on to a multiple of eight, so the places must be padded with valid ones.
"""

from typing import Any

import numpy as np

from ..compile.kernel import inline, unrolled
from ..compile.structs import Int32s, Int64s
from .pointers import on_stack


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
def add_at(table: Any, places: Int32s, addends: Any, count: int) -> None:
    """Reading eight places before the first write lets the processor see sooner which additions clash."""
    group = on_stack(8, np.int64)
    for first in range(0, count, 8):
        unrolled(8, _copy_one, places + first, group)
        unrolled(8, _add_one, table, group, addends + first)


@inline
def _copy_one(i: int, places: Int32s, group: Int64s) -> None:
    group[i] = places[i]


@inline
def _add_one(i: int, table: Any, places: Int64s, addends: Any) -> None:
    table[places[i]] += addends[i]
