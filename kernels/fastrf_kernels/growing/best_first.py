"""Limit a tree's size: grow the best splits first, or prune by cost and complexity.

Both turn splits back into the leaves that `as_leaves` kept. `editing.tidied` later drops what that leaves unused.
"""

import numpy as np

from ..compile.kernel import inline, step, subroutine
from ..compile.structs import Float64s
from ..simd.pointers import int64
from .state import Grower
from .tree import add_children, split_node

QUEUE_FIELDS = 4  # by node: start, size, rows that go left, depth
_ALPHA_MARGIN = 1 + 1e-9  # an alpha from the pruning path must prune its own link


@step
def grow_best_first(grower: Grower) -> None:
    heap = grower.pending
    n_waiting = _consider(grower, (0, 0, 0, grower.bag_size, 0), 0)
    while n_waiting and grower.n_nodes < 2 * grower.limits.max_leaves - 1 and not grower.cancelled:
        index = int64(heap[0])
        n_waiting -= 1
        _sift_down(grower, n_waiting)
        fields, left = grower.waiting.fields + index * QUEUE_FIELDS, add_children(grower, index)
        start, size, n_left, depth = int64(fields[0]), int64(fields[1]), int64(fields[2]), fields[3] + 1
        n_waiting = _consider(grower, (left, index, start, n_left, depth), n_waiting)
        n_waiting = _consider(grower, (left + 1, index, start + n_left, size - n_left, depth), n_waiting)
    for place in range(n_waiting):
        _make_leaf(grower, heap[place])


@subroutine
def _consider(grower: Grower, node: tuple[int, int, int, int, int], n_waiting: int) -> int:
    """Find a node's split, and queue it by its gain."""
    index, parent, start, size, depth = node
    n_left = split_node(grower, index, parent, start, size, depth)
    if not n_left:
        return n_waiting
    heap, gains, place = grower.pending, grower.waiting.gain, n_waiting
    fields = grower.waiting.fields + index * QUEUE_FIELDS
    fields[0], fields[1], fields[2], fields[3] = start, size, n_left, depth
    gains[index] = grower.best.gain * grower.node.gain_unit
    while place and gains[heap[place - 1 >> 1]] < gains[index]:
        heap[place], place = heap[place - 1 >> 1], place - 1 >> 1
    heap[place] = index
    return n_waiting + 1


@inline
def _sift_down(grower: Grower, size: int) -> None:
    heap, gains, place = grower.pending, grower.waiting.gain, 0
    while 2 * place + 1 < size:
        child = 2 * place + 1 + (2 * place + 2 < size and gains[heap[2 * place + 2]] > gains[heap[2 * place + 1]])
        if gains[heap[child]] <= gains[heap[size]]:
            break
        heap[place], place = heap[child], child
    heap[place] = heap[size]


@inline
def _make_leaf(grower: Grower, index: int) -> None:
    tree, leaves = grower.tree, grower.as_leaves
    tree.kind[index], tree.feature[index] = leaves.kind[index], leaves.feature[index]
    tree.threshold[index], tree.child[index] = leaves.threshold[index], 0


@step
def prune_by_cost(grower: Grower) -> None:
    """The smallest subtree that minimises impurity + alpha * leaves, found from the leaves up."""
    tree = grower.tree
    losses: Float64s = grower.waiting.gain
    n_leaves, alpha = grower.waiting.score, grower.limits.ccp_alpha * _ALPHA_MARGIN * tree.weight[0]
    for index in range(grower.n_nodes - 1, -1, -1):
        left, own = tree.child[index], np.float64(tree.weight[index]) * tree.impurity[index]
        losses[index], n_leaves[index] = own, 1
        if left:
            loss, count = losses[left] + losses[left + 1], n_leaves[left] + n_leaves[left + 1]
            if own - loss <= alpha * (count - 1):
                _make_leaf(grower, index)
            else:
                losses[index], n_leaves[index] = loss, count
