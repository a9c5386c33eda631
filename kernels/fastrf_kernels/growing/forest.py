"""Grow many trees on several threads, and collect them into one ForestArrays.

Trees are grown a batch at a time into slots, then copied end to end. A batch that overflows is grown again.
"""

import numpy as np

from ..bags import Sampling
from ..editing import tidied
from ..model import LINEAR_TERM, NODE_ARRAYS, ForestArrays, Nodes, starts_of
from ..runtime.compiler import step
from ..runtime.machine import copy_bytes, view
from ..runtime.structs import Int64s, Struct, address_of
from ..runtime.threads import Progress, run
from .grower import grow_tree
from .plan import Inputs, Response, Settings, check_plan, units_of
from .recipes import equip
from .state import Grower
from .workspace import new_grower, new_limits, new_nodes, new_targets

_BATCH_NODES = 1 << 19
_MARGIN, _SPARE = 1.25, 512
_TREES_PER_THREAD_MIN = 4  # threads idle at the end of each batch
_SPLIT_VALUES_PER_ROW = 16
_LONG_WORK = 1 << 24  # rows times candidates times trees; less takes under a second


def grow_forest(
    inputs: Inputs,
    response: Response,
    settings: Settings,
    sampling: Sampling,
    seeds: np.ndarray,
    progress: Progress = None,
) -> ForestArrays:
    """Grow one tree for each seed. The result does not depend on `inputs.threads`."""
    check_plan(inputs, response, settings)
    units = units_of(response)
    targets = new_targets(response, sampling, settings.criterion, units)
    limits = new_limits(inputs, settings, units, bootstrap=sampling.draws.size > 0)
    growers = [new_grower(inputs, targets, sampling, settings) for _ in range(min(inputs.threads, len(seeds)))]
    for index in range(len(growers)):
        growers[index].limits = limits
        equip(growers[index], inputs, settings, sampling)
    slots = _Slots(growers, *_first_rooms(inputs, response, settings, sampling.most_distinct_rows))
    collector = _Collector(len(seeds), len(growers))
    long = sampling.most_distinct_rows * settings.max_features * len(seeds) > _LONG_WORK or bool(limits.absolute)
    del growers
    while (first := len(collector.sizes)) < len(seeds):
        sizes = slots.grow_next(np.ascontiguousarray(seeds[first:]), long, progress)
        if first + len(sizes) == len(seeds):
            slots.growers.clear()  # their memory makes room for the last trees
        collector.add(slots.nodes, sizes)
    del slots
    forest = collector.finish(inputs.X.shape[1], response.n_values)
    return tidied(forest) if settings.max_leaves or settings.ccp_alpha else forest


def _first_rooms(inputs: Inputs, response: Response, settings: Settings, n_rows: int) -> tuple[int, int, int]:
    """The most nodes in a tree, the most values in a table entry, and a generous guess at a whole table."""
    leaves = min(n_rows, 2 ** min(settings.max_depth or 31, 31), settings.max_leaves or n_rows)
    leaf_values = leaves + 2 * min(leaves * response.n_values, n_rows * response.y.shape[1])
    split_max = int(inputs.levels.max()) + LINEAR_TERM * settings.combined + 4
    has_entries = inputs.has_levels or settings.combined > 1
    split_values = min(leaves * split_max, _SPLIT_VALUES_PER_ROW * n_rows) if has_entries else 0
    return 2 * leaves, 2 * response.n_values + split_max, leaf_values + split_values


class _Slots:
    """Room for a batch of trees. The first get the most that a tree could need; later ones what those did, and more."""

    def __init__(self, growers: list[Grower], nodes_max: int, entry_max: int, table_guess: int) -> None:
        self.growers, self.nodes_max, self.entry_max, self.nodes = growers, nodes_max, entry_max, new_nodes(0, 0)
        self.node_room, self.table_room, self.seen = nodes_max, entry_max + table_guess, np.zeros(2, np.int64)

    def grow_next(self, seeds: np.ndarray, long: bool, progress: Progress) -> np.ndarray:
        """Grow some of the trees, and give the nodes and table values of each."""
        threads = len(self.growers)
        least = _TREES_PER_THREAD_MIN if self.seen[0] and self.node_room < _BATCH_NODES else 1
        fitting = _BATCH_NODES // (max(self.node_room, self.table_room // 4) * threads)
        seeds = seeds[: threads * (max(least, fitting) if self.seen[0] or fitting * threads >= len(seeds) else 1)]
        while True:
            sizes = self._grow(seeds, long, progress)
            overflowed, progress = np.any(sizes > (self.node_room, self.table_room)), None
            self.seen = np.maximum(self.seen, sizes.max(axis=0))
            roomy = (self.seen * (4 if overflowed else _MARGIN)).astype(np.int64) + _SPARE
            self.node_room = self.nodes_max if self.growers[0].limits.max_leaves else min(int(roomy[0]), self.nodes_max)
            self.table_room = self.entry_max + int(roomy[1])
            if not overflowed:
                return sizes

    def _grow(self, seeds: np.ndarray, long: bool, progress: Progress) -> np.ndarray:
        places, sizes = np.arange(len(seeds) + 1), np.zeros((len(seeds), 2), np.int64)
        node_start, table_start = places * self.node_room, places * self.table_room
        if node_start[-1] > len(self.nodes.kind) or table_start[-1] > len(self.nodes.table):
            self.nodes = new_nodes(*(int(_MARGIN * own[-1]) for own in (node_start, table_start)))
        self.nodes.set(node_start=node_start, table_start=table_start)
        for grower in self.growers:
            grower.set(slots=self.nodes, seeds=seeds, sizes=sizes, node_room=self.node_room, table_room=self.table_room)
        run(grow_tree, self.growers, len(seeds), long, progress)
        return sizes


class _Copies(Struct):
    runs: Int64s  # target, source and bytes of each


@step
def _copy_run(copies: _Copies, index: int) -> None:
    target, source, size = copies.runs[3 * index], copies.runs[3 * index + 1], copies.runs[3 * index + 2]
    copy_bytes(view(target, np.uint8), view(source, np.uint8), size)


class _Collector:
    """The forest so far. Its arrays are sized from the first trees, so that they are seldom copied again."""

    def __init__(self, n_trees: int, threads: int) -> None:
        self.n_trees, self.threads = n_trees, threads
        self.arrays = {name: np.empty(0, dtype) for name, dtype in {**NODE_ARRAYS, "table": np.float64}.items()}
        self.sizes = np.empty((0, 2), np.int64)

    def add(self, slots: Nodes, sizes: np.ndarray) -> None:
        n_before, self.sizes = len(self.sizes), np.concatenate([self.sizes, sizes])
        starts = starts_of(self.sizes[:, 0])[n_before:], starts_of(self.sizes[:, 1])[n_before:]
        runs = np.empty((len(self.arrays), len(sizes), 3), np.int64)
        for own, name in zip(runs, self.arrays):
            start, slot_start = (starts[1], slots.table_start) if name == "table" else (starts[0], slots.node_start)
            target = self._reserve(name, start[0], start[-1])
            own[:, 0] = address_of(target) + start[:-1] * target.itemsize
            own[:, 1] = address_of(getattr(slots, name)) + slot_start[: len(sizes)] * target.itemsize
            own[:, 2] = (start[1:] - start[:-1]) * target.itemsize
        threads = self.threads if starts[0][-1] - starts[0][0] > 1 << 15 else 1
        run(_copy_run, [_Copies(runs=runs)] * threads, runs.size // 3, long=False)

    def _reserve(self, name: str, used: int, needed: int) -> np.ndarray:
        array = self.arrays[name]
        if needed > len(array):
            share_done = len(self.sizes) / self.n_trees
            self.arrays[name] = np.empty(needed if share_done == 1 else int(1.25 * needed / share_done), array.dtype)
            self.arrays[name][:used] = array[:used]
        return self.arrays[name]

    def finish(self, n_features: int, n_values: int) -> ForestArrays:
        node_start, table_start = starts_of(self.sizes[:, 0]), starts_of(self.sizes[:, 1])
        for name, array in self.arrays.items():
            array.resize((table_start if name == "table" else node_start)[-1], refcheck=False)
        return ForestArrays(
            **self.arrays, node_start=node_start, table_start=table_start, n_features=n_features, n_values=n_values
        )
