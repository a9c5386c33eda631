"""Lay trees end to end, in order, while threads are still growing them.

A tree's place is known once all before it are grown. Until then it waits in its thread's *backlog*, as its index
followed by its arrays. No thread ever waits for another: one whose backlog is full ends the round.
"""

import numpy as np

from ..compile.kernel import call, inline, step, struct_at
from ..compile.structs import Address, Bytes, Int64s, Struct, address_of
from ..forest.arrays import NODE_ARRAYS, ForestArrays, Nodes, starts_of
from ..parallel.tasks import run
from ..simd.pointers import copy_bytes, fetch_add, set_unaligned, unaligned, view

_ARRAYS = {**NODE_ARRAYS, "table": np.float64}
_WIDTHS = np.array([np.dtype(dtype).itemsize for dtype in _ARRAYS.values()])
_N_ARRAYS, _TABLE, _INDEX_BYTES = len(_ARRAYS), len(NODE_ARRAYS), 8
_BACKLOG_BYTES_MIN = 1 << 20


class Backlog(Struct):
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
    copy_to_forest: Address


@inline
def hand_over(backlog: Backlog, index: int, n_nodes: int, table_size: int) -> bool:
    """Take the tree that was just grown, and say whether another might not fit."""
    set_unaligned(backlog.waiting + backlog.n_bytes, index)
    backlog.n_bytes += _INDEX_BYTES
    for array in range(_N_ARRAYS):
        size = (table_size if array == _TABLE else n_nodes) * backlog.widths[array]
        copy_bytes(backlog.waiting + backlog.n_bytes, view(backlog.sources[array], np.uint8), size)
        backlog.n_bytes += size
    backlog.sizes[2 * index + 1] = table_size
    fetch_add(backlog.sizes + 2 * index, n_nodes)
    call(backlog.copy_to_forest, backlog)
    return backlog.n_bytes > backlog.full_above


@step
def _copy_to_forest(backlog: Backlog) -> None:
    at, starts = 0, backlog.starts
    while at < backlog.n_bytes and _has_place(backlog, unaligned(backlog.waiting + at, np.int64)):
        at += _INDEX_BYTES
        for array in range(_N_ARRAYS):
            width, which = backlog.widths[array], array // _TABLE
            size = backlog.sizes[2 * backlog.n_summed + which] * width
            copy_bytes(view(backlog.targets[array] + starts[which] * width, np.uint8), backlog.waiting + at, size)
            at += size
    backlog.n_bytes -= at
    copy_bytes(backlog.waiting, backlog.waiting + at, backlog.n_bytes)


@inline
def _has_place(backlog: Backlog, index: int) -> bool:
    starts = backlog.starts
    sizes = backlog.sizes + 2 * backlog.n_summed
    while backlog.n_summed < index and fetch_add(sizes, 0):
        starts[0], starts[1] = starts[0] + sizes[0], starts[1] + sizes[1]
        sizes, backlog.n_summed = sizes + 2, backlog.n_summed + 1
    return (
        backlog.n_summed == index
        and starts[0] + sizes[0] <= backlog.rooms[0]
        and starts[1] + sizes[1] <= backlog.rooms[1]
    )


class _Backlogs(Struct):
    addresses: Int64s
    copy_to_forest: Address


@step
def _empty_nth(backlogs: _Backlogs, index: int) -> None:
    call(backlogs.copy_to_forest, struct_at(backlogs.addresses[index]))


class Collector:
    """The forest so far. Room that is reserved but never touched costs nothing, and is given back at the end."""

    def __init__(self, n_trees: int) -> None:
        self.arrays = {name: np.empty(0, dtype) for name, dtype in _ARRAYS.items()}
        self.sizes, self.n_grown = np.zeros((n_trees, 2), np.int64), 0
        self._targets = np.zeros(_N_ARRAYS, np.int64)
        self._rooms = np.zeros(2, np.int64)

    def new_backlog(self, tree: Nodes) -> Backlog:
        arrays = [getattr(tree, name) for name in _ARRAYS]
        largest = _INDEX_BYTES + sum(array.nbytes for array in arrays)
        full_above = max(2 * largest, _BACKLOG_BYTES_MIN)
        backlog = Backlog(
            targets=self._targets, rooms=self._rooms, sizes=self.sizes, widths=_WIDTHS, copy_to_forest=_copy_to_forest
        )
        backlog.set(sources=np.array([address_of(array) for array in arrays]), starts=np.zeros(2, np.int64))
        backlog.set(waiting=np.empty(full_above + largest, np.uint8), full_above=full_above)
        return backlog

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

    def end_round(self, backlogs: list[Backlog]) -> None:
        """Empty the backlogs. Trees after one that was not finished are dropped."""
        self.n_grown = int(np.append(self.sizes[:, 0], 0).argmin())
        self.sizes[self.n_grown :] = 0
        self.expect(len(self.sizes) - self.n_grown)
        self.reserve(self.sizes.sum(axis=0))
        everyone = _Backlogs(
            addresses=np.array([backlog.address for backlog in backlogs]), copy_to_forest=_copy_to_forest
        )
        run(
            _empty_nth, [everyone] * max(1, sum(backlog.n_bytes > 0 for backlog in backlogs)), len(backlogs), long=False
        )
        for backlog in backlogs:
            backlog.n_bytes = 0

    def finish(self, n_features: int, n_values: int) -> ForestArrays:
        starts = starts_of(self.sizes[:, 0]), starts_of(self.sizes[:, 1])
        for place, array in enumerate(self.arrays.values()):
            array.resize(starts[place // _TABLE][-1], refcheck=False)
        return ForestArrays(
            **self.arrays, node_start=starts[0], table_start=starts[1], n_features=n_features, n_values=n_values
        )
