"""Lay trees end to end, in order, while threads are still growing them.

A tree's place is known once all before it are grown. Until then it waits on its thread's *shelf*, as its index followed
by its arrays. No thread ever waits for another: one whose shelf is full ends the round.
"""

import numpy as np

from ..compile.kernel import call, inline, step
from ..compile.structs import Address, Bytes, Int64s, Struct, address_of
from ..forest.arrays import NODE_ARRAYS, ForestArrays, Nodes, starts_of
from ..parallel.tasks import run
from ..simd.pointers import copy_bytes, fetch_add, set_unaligned, struct_at, unaligned, view

_ARRAYS = {**NODE_ARRAYS, "table": np.float64}
_WIDTHS = np.array([np.dtype(dtype).itemsize for dtype in _ARRAYS.values()])
_N_ARRAYS, _TABLE, _INDEX_BYTES = len(_ARRAYS), len(NODE_ARRAYS), 8
_SHELF_BYTES_MIN = 1 << 20


class Shelf(Struct):
    sources: Int64s  # the addresses of the thread's tree's arrays
    targets: Int64s  # and of the forest's
    widths: Int64s
    rooms: Int64s  # of the forest; like `starts` and each tree's `sizes`, in nodes and in table values
    sizes: Int64s  # shared; a tree has no nodes until it is grown
    n_summed: int
    starts: Int64s  # of the tree after those summed
    waiting: Bytes
    n_bytes: int
    full_above: int
    put_away: Address


@inline
def shelve(shelf: Shelf, index: int, n_nodes: int, table_size: int) -> bool:
    """Take the tree that was just grown, and say whether another might not fit."""
    set_unaligned(shelf.waiting + shelf.n_bytes, index)
    shelf.n_bytes += _INDEX_BYTES
    for array in range(_N_ARRAYS):
        size = (table_size if array == _TABLE else n_nodes) * shelf.widths[array]
        copy_bytes(shelf.waiting + shelf.n_bytes, view(shelf.sources[array], np.uint8), size)
        shelf.n_bytes += size
    shelf.sizes[2 * index + 1] = table_size
    fetch_add(shelf.sizes + 2 * index, n_nodes)
    call(shelf.put_away, shelf)
    return shelf.n_bytes > shelf.full_above


@step
def _put_away(shelf: Shelf) -> None:
    at, starts = 0, shelf.starts
    while at < shelf.n_bytes and _has_place(shelf, unaligned(shelf.waiting + at, np.int64)):
        at += _INDEX_BYTES
        for array in range(_N_ARRAYS):
            width, which = shelf.widths[array], array // _TABLE
            size = shelf.sizes[2 * shelf.n_summed + which] * width
            copy_bytes(view(shelf.targets[array] + starts[which] * width, np.uint8), shelf.waiting + at, size)
            at += size
    shelf.n_bytes -= at
    copy_bytes(shelf.waiting, shelf.waiting + at, shelf.n_bytes)


@inline
def _has_place(shelf: Shelf, index: int) -> bool:
    starts, sizes = shelf.starts, shelf.sizes + 2 * shelf.n_summed
    while shelf.n_summed < index and fetch_add(sizes, 0):
        starts[0], starts[1] = starts[0] + sizes[0], starts[1] + sizes[1]
        sizes, shelf.n_summed = sizes + 2, shelf.n_summed + 1
    return shelf.n_summed == index and starts[0] + sizes[0] <= shelf.rooms[0] and starts[1] + sizes[1] <= shelf.rooms[1]


class _Shelves(Struct):
    addresses: Int64s
    put_away: Address


@step
def _put_away_nth(shelves: _Shelves, index: int) -> None:
    call(shelves.put_away, struct_at(shelves.addresses[index]))


class Collector:
    """The forest so far. Room that is reserved but never touched costs nothing, and is given back at the end."""

    def __init__(self, n_trees: int) -> None:
        self.arrays = {name: np.empty(0, dtype) for name, dtype in _ARRAYS.items()}
        self.sizes, self.n_grown = np.zeros((n_trees, 2), np.int64), 0
        self._targets, self._rooms = np.zeros(_N_ARRAYS, np.int64), np.zeros(2, np.int64)

    def new_shelf(self, tree: Nodes) -> Shelf:
        arrays = [getattr(tree, name) for name in _ARRAYS]
        largest = _INDEX_BYTES + sum(array.nbytes for array in arrays)
        full_above = max(2 * largest, _SHELF_BYTES_MIN)
        shelf = Shelf(targets=self._targets, rooms=self._rooms, sizes=self.sizes, widths=_WIDTHS, put_away=_put_away)
        shelf.set(sources=np.array([address_of(array) for array in arrays]), starts=np.zeros(2, np.int64))
        shelf.set(waiting=np.empty(full_above + largest, np.uint8), full_above=full_above)
        return shelf

    def reserve(self, rooms: np.ndarray) -> None:
        """Make room for at least so many nodes and table values."""
        used = self.sizes.sum(axis=0)
        for place, (name, old) in enumerate(self.arrays.items()):
            if (room := rooms[place // _TABLE]) > len(old):
                kept = min(len(old), used[place // _TABLE])
                self.arrays[name] = np.empty(room, old.dtype)
                self.arrays[name][:kept], self._targets[place] = old[:kept], address_of(self.arrays[name])
        np.maximum(self._rooms, rooms, out=self._rooms)

    def expect(self, n_more: int) -> None:
        """Make room for more trees like those grown, unless there is enough already."""
        used = self.sizes.sum(axis=0)
        more = n_more * used // max(1, self.n_grown)
        self.reserve(np.where(used + more > self._rooms, used + more + more // 4, 0))

    def end_round(self, shelves: list[Shelf]) -> None:
        """Empty the shelves. Trees after one that was not finished are dropped."""
        self.n_grown = int(np.append(self.sizes[:, 0], 0).argmin())
        self.sizes[self.n_grown :] = 0
        self.reserve(self.sizes.sum(axis=0))
        everyone = _Shelves(addresses=np.array([shelf.address for shelf in shelves]), put_away=_put_away)
        run(_put_away_nth, [everyone] * max(1, sum(shelf.n_bytes > 0 for shelf in shelves)), len(shelves), long=False)
        for shelf in shelves:
            shelf.n_bytes = 0

    def finish(self, n_features: int, n_values: int) -> ForestArrays:
        starts = starts_of(self.sizes[:, 0]), starts_of(self.sizes[:, 1])
        for place, array in enumerate(self.arrays.values()):
            array.resize(starts[place // _TABLE][-1], refcheck=False)
        return ForestArrays(
            **self.arrays, node_start=starts[0], table_start=starts[1], n_features=n_features, n_values=n_values
        )
