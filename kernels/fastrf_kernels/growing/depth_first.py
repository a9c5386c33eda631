"""Split nodes from the root down, each left subtree before its right, until none can be split."""

import numpy as np

from ..compile.kernel import Stage, inline, step
from ..compile.structs import Int32s
from ..parallel.tasks import Worker
from ..simd.numbers import int64
from .node import Place, Splitter, add_children, split_node
from .workspace import Workspace

PLACE_FIELDS = len(Place._fields)


class _DepthFirst(Stage):
    splitter: Splitter
    waiting: Int32s  # a stack of the places of right children


def new_depth_first(workspace: Workspace, splitter: Splitter) -> Stage:
    return _DepthFirst(run=_grow, splitter=splitter, waiting=np.empty(PLACE_FIELDS * workspace.room, np.int32))


@step
def _grow(stage: _DepthFirst, worker: Worker) -> None:
    splitter = stage.splitter
    place, n_waiting = Place(0, 0, 0, splitter.node.bag.size, 0), 0
    while not worker.cancelled:
        n_left = split_node(splitter, place)
        if n_left:
            place, right = children_of(place, add_children(splitter.tree, place.index), n_left)
            store_place(stage.waiting, n_waiting, right)
            n_waiting += 1
        elif n_waiting:
            n_waiting -= 1
            place = load_place(stage.waiting, n_waiting)
        else:
            return


@inline
def children_of(parent: Place, left: int, n_left: int) -> tuple[Place, Place]:
    return (
        Place(left, parent.index, parent.start, n_left, parent.depth + 1),
        Place(left + 1, parent.index, parent.start + n_left, parent.size - n_left, parent.depth + 1),
    )


@inline
def store_place(places: Int32s, at: int, place: Place) -> None:
    fields = places + at * PLACE_FIELDS
    fields[0], fields[1], fields[2], fields[3], fields[4] = place


@inline
def load_place(places: Int32s, at: int) -> Place:
    fields = places + at * PLACE_FIELDS
    return Place(int64(fields[0]), int64(fields[1]), int64(fields[2]), int64(fields[3]), int64(fields[4]))
