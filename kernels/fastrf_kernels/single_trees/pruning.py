"""Prune a fitted tree: the cost-complexity path, and three ways to use validation rows."""

import heapq

import numpy as np

from ..forest.arrays import ForestArrays
from ..forest.editing import LeafAmounts, ancestry, generations, n_children, node_values, with_leaves
from ..growing.plan import Response

_TIE = 1e-12


def pruning_path(tree: ForestArrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From no pruning to the root alone: each alpha, the impurity left, and the node that becomes a leaf (-1 at first).

    Each subtree keeps a heap of its links, strongest first. A node is cut at the alpha where its own fall in impurity
    pays for its leaves; any links below that would last longer go with it.
    """
    losses = (tree.weight.astype(np.float64) * tree.impurity / tree.weight[0]).tolist()
    counts = n_children(tree, np.arange(len(losses))).tolist()
    first = tree.child.tolist()
    heaps: dict[int, list[tuple[float, int, float, int]]] = {}
    for node in np.flatnonzero(tree.child)[::-1].tolist():
        children = range(first[node], first[node] + counts[node])
        *smaller, heap = sorted((heaps.pop(child, []) for child in children), key=len)
        for link in (link for other in smaller for link in other):
            heapq.heappush(heap, link)
        fall = max(0.0, losses[node] - sum(losses[child] for child in children))
        n_lost = counts[node] - 1
        while heap and -heap[0][0] >= fall / n_lost:
            _, _, more_fall, more_lost = heapq.heappop(heap)
            fall, n_lost = fall + more_fall, n_lost + more_lost
        heapq.heappush(heap, (-fall / n_lost, node, fall, n_lost))
        heaps[node] = heap
    links = np.array([(0.0, -1, 0.0, 0), *sorted(heaps.get(0, []), reverse=True)])
    return (
        np.abs(links[:, 0]),
        np.compress(tree.child == 0, losses).sum() + np.cumsum(links[:, 2]),
        links[:, 1].astype(int),
    )


def prune_on_validation(
    tree: ForestArrays, leaves: np.ndarray, response: Response, criterion: str, unit: float, method: str
) -> ForestArrays:
    """From the validation rows' leaves and targets. Losses are measured in the `unit`, so that they cannot overflow."""
    choosers = {"reduced_error": _reduced_error, "early_stop": _early_stop, "cost_complexity": _cost_complexity}
    if method not in choosers:
        raise ValueError(f"method must be one of {list(choosers)}, not {method!r}")
    values = node_values(tree)
    losses = _losses_as_leaves(tree, values, leaves, response, unit, 1 if criterion == "absolute_error" else 2)
    cut = choosers[method](tree, losses) & (tree.child != 0)
    nodes, outputs = np.nonzero(cut[:, None] & ((values != 0) | (not response.n_classes)))
    return with_leaves(tree, LeafAmounts(nodes, outputs, values[nodes, outputs]))


def _losses_as_leaves(
    tree: ForestArrays, values: np.ndarray, nodes: np.ndarray, response: Response, unit: float, power: int
) -> np.ndarray:
    """Each node's loss on the validation rows that reach it, were it a leaf: errors, or absolute or squared error."""
    y, n_classes, weight = response.y, response.n_classes, response.weight
    if n_classes:
        predicted = np.column_stack([each.argmax(axis=1) for each in np.split(values, np.cumsum(n_classes)[:-1], 1)])
    else:
        y, predicted = y / unit, values / unit
    if y.shape[1] != predicted.shape[1]:
        raise ValueError(f"y has {y.shape[1]} outputs, but the model has {predicted.shape[1]}")
    parent, losses, rows = ancestry(tree)[0], np.zeros(len(values)), np.arange(len(y))
    while rows.size:
        misses = y[rows] != predicted[nodes] if n_classes else np.abs(y[rows] - predicted[nodes]) ** power
        np.add.at(losses, nodes, misses.sum(axis=1) * (1.0 if weight is None else weight[rows]))
        rows, nodes = rows[nodes > 0], parent[nodes[nodes > 0]]
    return losses


def _reduced_error(tree: ForestArrays, losses: np.ndarray) -> np.ndarray:
    best, below = losses.copy(), np.zeros(len(losses))
    for nodes, parents in reversed(list(generations(tree))):
        np.add.at(below, parents, best[nodes])
        best[parents] = np.minimum(losses[parents], below[parents])
    return losses <= below * (1 + _TIE)


def _early_stop(tree: ForestArrays, losses: np.ndarray) -> np.ndarray:
    return _children_losses(tree, losses) > losses * (1 + _TIE)


def _children_losses(tree: ForestArrays, losses: np.ndarray) -> np.ndarray:
    below = np.zeros(len(losses))
    for nodes, parents in generations(tree):
        np.add.at(below, parents, losses[nodes])
    return below


def _cost_complexity(tree: ForestArrays, losses: np.ndarray) -> np.ndarray:
    alphas, _, links = pruning_path(tree)
    step_of = np.full(len(losses), len(links))  # when each split goes: with its own link, or with one above it
    step_of[links[1:]] = np.arange(1, len(links))
    for nodes, parents in generations(tree):
        step_of[nodes] = np.minimum(step_of[nodes], step_of[parents])
    splits = tree.child != 0
    changes = np.bincount(step_of[splits], (losses - _children_losses(tree, losses))[splits], len(links))
    totals = np.where(np.diff(alphas, append=np.inf) > 0, np.cumsum(changes), np.inf)  # equal alphas go together
    return step_of <= np.flatnonzero(totals <= totals.min() + _TIE * losses[0])[-1]
