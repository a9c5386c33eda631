"""Where nodes are, and the stack of those that wait to be split."""

from typing import NamedTuple

import numpy as np

from ..compile.kernel import inline
from ..compile.structs import Int32s, Struct
from ..simd.numbers import INT32_MAX, int64
from .state import Tree
from .workspace import Workspace

TOO_DEEP = INT32_MAX  # a node of this depth is never split


class Place(NamedTuple):
    """Where a node is, in the tree and in the bag."""

    index: int  # type: ignore[assignment]
    parent: int
    start: int
    size: int
    depth: int


PLACE_FIELDS = len(Place._fields)


class Stack(Struct):
    places: Int32s
    size: int


def new_stack(workspace: Workspace) -> Stack:
    return Stack(places=np.empty(PLACE_FIELDS * workspace.room, np.int32))


@inline
def add_children(tree: Tree, parent: Place, n_left: int) -> tuple[Place, Place]:
    """The right one follows the left."""
    left = tree.child[parent.index] = tree.n_nodes
    tree.n_nodes = left + 2
    return (
        Place(left, parent.index, parent.start, n_left, parent.depth + 1),
        Place(left + 1, parent.index, parent.start + n_left, parent.size - n_left, parent.depth + 1),
    )


@inline
def store_place(fields: Int32s, stride: int, place: Place) -> None:
    fields[0], fields[stride], fields[2 * stride], fields[3 * stride], fields[4 * stride] = place


@inline
def load_place(fields: Int32s, stride: int) -> Place:
    index, parent, start = int64(fields[0]), int64(fields[stride]), int64(fields[2 * stride])
    return Place(index, parent, start, int64(fields[3 * stride]), int64(fields[4 * stride]))


@inline
def push(stack: Stack, place: Place) -> None:
    store_place(stack.places + stack.size * PLACE_FIELDS, 1, place)
    stack.size += 1


@inline
def pop(stack: Stack) -> Place:
    stack.size -= 1
    return load_place(stack.places + stack.size * PLACE_FIELDS, 1)
