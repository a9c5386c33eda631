"""Grow the splits with the greatest gains first, up to a number of leaves."""

import numpy as np

from ..compile.kernel import Stage, inline, step, subroutine
from ..compile.structs import Float64s, Int32s
from ..parallel.tasks import Worker
from ..simd.numbers import int64
from .leaves import turn_into_leaf
from .node import Splitter, split_node
from .places import PLACE_FIELDS, Place, add_children, load_place, store_place
from .workspace import Workspace


class _BestFirst(Stage):
    splitter: Splitter
    max_nodes: int
    heap: Int32s  # the nodes whose splits are found but not yet taken, with the greatest gain first
    n_waiting: int
    places: Int32s  # these three are by node
    n_left: Int32s
    gains: Float64s


def new_best_first(workspace: Workspace, splitter: Splitter) -> Stage:
    n_nodes = 2 * workspace.room
    return _BestFirst(
        run=_grow,
        splitter=splitter,
        max_nodes=min(2 * (workspace.settings.max_leaves or n_nodes) - 1, n_nodes),
        heap=np.empty(n_nodes, np.int32),
        places=np.empty(PLACE_FIELDS * n_nodes, np.int32),
        n_left=np.empty(n_nodes, np.int32),
        gains=np.empty(n_nodes),
    )


@step
def _grow(stage: _BestFirst, worker: Worker) -> None:
    tree = stage.splitter.tree
    stage.n_waiting = 0
    _consider(stage, Place(0, 0, 0, stage.splitter.node.bag.size, 0))
    while stage.n_waiting and tree.n_nodes < stage.max_nodes and not worker.cancelled:
        index = _pop(stage)
        left, right = add_children(tree, load_place(stage.places + index * PLACE_FIELDS, 1), int64(stage.n_left[index]))
        _consider(stage, left)
        _consider(stage, right)
    for at in range(stage.n_waiting):
        turn_into_leaf(tree, stage.splitter.as_leaves, stage.heap[at])


@subroutine
def _consider(stage: _BestFirst, place: Place) -> None:
    """Find a node's split, and queue it by its gain."""
    stage.n_left[place.index] = split_node(stage.splitter, place)
    if not stage.n_left[place.index]:
        return
    store_place(stage.places + place.index * PLACE_FIELDS, 1, place)
    gain = stage.gains[place.index] = stage.splitter.candidates.best.gain * stage.splitter.node.gain_unit
    heap, at = stage.heap, stage.n_waiting
    while at and stage.gains[heap[(at - 1) // 2]] < gain:
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at] = place.index
    stage.n_waiting += 1


@inline
def _pop(stage: _BestFirst) -> int:
    stage.n_waiting -= 1
    heap, gains, size = stage.heap, stage.gains, stage.n_waiting
    top = int64(heap[0])
    last = heap[size]
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and gains[heap[child + 1]] > gains[heap[child]]
        if gains[heap[child]] <= gains[last]:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = last
    return top
