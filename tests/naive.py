"""Slow, plain references that the fast paths are tested against."""

import itertools

import numpy as np

from fastrf_kernels.forest import arrays as kinds
from fastrf_kernels.forest.routing import subset_of


def trees_of(estimator):
    forest = estimator.arrays_
    return [kinds.select_trees(forest, k, k + 1) for k in range(kinds.n_trees(forest))]


def entry(tree, node):
    at = int(tree.threshold[node])
    return tree.table[at + 1 : at + 1 + int(tree.table[at])]


def children(tree, node):
    count = len(entry(tree, node)) if tree.kind[node] == kinds.MULTIWAY else 2
    return range(tree.child[node], tree.child[node] + count) if tree.child[node] else range(0)


def level_score(tree, scores, feature, level):
    scores = scores[tree.score_start[feature] : tree.score_start[feature + 1]]
    return scores[1] if np.isnan(level) else scores[int(level) + 2] if 0 <= level < len(scores) - 2 else scores[0]


def branch(tree, node, x):
    family, default, value = tree.kind[node] & 0xFE, int(tree.kind[node] & 1), float(x[tree.feature[node]])
    if family == kinds.NUMERIC:
        return default if np.isnan(value) else int(value > tree.threshold[node])
    if family == kinds.SCORED:
        return int(level_score(tree, tree.level_scores, tree.feature[node], value) > tree.threshold[node])
    listed, level = entry(tree, node).tolist(), -1 if np.isnan(value) else value
    if family == kinds.CATEGORY:
        return default ^ (level in listed)
    if family == kinds.MULTIWAY:
        fallback = 0 if listed[0] == -2 else int(np.argmax(tree.weight[list(children(tree, node))]))
        return listed.index(level) if level in listed else fallback
    total = 0.0
    for column, centre, factor, seed in np.reshape(listed[1:], (-1, 4)):
        value = float(x[int(column)])
        if seed:
            value = float(value in subset_of(seed, int(value) + 1)) if value >= 0 else np.nan
        total += (value - centre) * factor if np.isfinite(value) else 0
    return int(total > listed[0])


def path(tree, x):
    nodes = [0]
    while tree.child[nodes[-1]]:
        nodes.append(tree.child[nodes[-1]] + branch(tree, nodes[-1], x))
    return nodes


def leaf_value(tree, node):
    value = np.zeros(tree.n_values)
    pairs = entry(tree, node) if tree.kind[node] == kinds.MIXED_LEAF else [tree.feature[node], tree.threshold[node]]
    value[np.array(pairs[::2], int)] = pairs[1::2]
    return value


def leaves(estimator, X):
    return np.array([[path(tree, x)[-1] for x in X] for tree in trees_of(estimator)]).T


def tree_predictions(estimator, X):
    """Trees by rows by values."""
    return np.array([[leaf_value(tree, path(tree, x)[-1]) for x in X] for tree in trees_of(estimator)])


def copies(forest, n_rows):
    return np.array([np.bincount(rows, minlength=n_rows) for rows in forest.estimators_samples_])


def rows_by_node(tree, X, rows):
    found = {}
    for row in rows:
        for node in path(tree, X[row]):
            found.setdefault(node, []).append(row)
    return {node: np.array(own) for node, own in found.items()}


def loss(criterion, y, weight):
    """Weight times impurity, averaged over the outputs."""
    if y.ndim == 2:
        return np.mean([loss(criterion, column, weight) for column in y.T])
    if criterion in ("gini", "entropy"):
        totals = np.bincount(y, weight)
        shares = totals[totals > 0] / totals.sum()
        return weight.sum() * (shares @ (1 - shares) if criterion == "gini" else -shares @ np.log2(shares))
    mean = np.average(y, weights=weight)
    if criterion == "squared_error":
        return weight @ (y - mean) ** 2
    if criterion == "poisson":
        if not mean:
            return np.inf
        excess = (y.astype(np.longdouble) - mean) / mean  # the plain formula cancels where y is far from 0
        return float(mean * weight @ ((1 + excess) * np.log1p(np.where(excess > -1, excess, 0)) - excess))
    order = np.argsort(y)
    return weight @ np.abs(y - y[order][np.searchsorted(np.cumsum(weight[order]), weight.sum() / 2)])


def gain(criterion, y, weight, left):
    return loss(criterion, y, weight) - sum(loss(criterion, y[side], weight[side]) for side in (left, ~left))


def partitions(x, categorical):
    """Every way that one column can part the rows."""
    missing = np.isnan(x)
    if categorical:
        x = np.where(missing, -1, x)
        levels = np.unique(x)
        subsets = (own for size in range(1, len(levels)) for own in itertools.combinations(levels[1:], size))
        return [np.isin(x, subset) for subset in subsets]
    sides = [x <= value for value in np.unique(x[~missing])]
    sides += [side | missing for side in sides] if missing.any() else []
    return [side for side in sides if not side.all()]


def best_gain(criterion, columns, y, weight, categorical=(), least_rows=1):
    gains = [
        gain(criterion, y, weight, left)
        for index, x in enumerate(columns.T)
        for left in partitions(x, index in categorical)
        if least_rows <= left.sum() <= len(left) - least_rows
    ]
    return max(gains, default=-np.inf)


def conditional_mean(tree, x, known, node=0):
    """What TreeSHAP takes a tree to predict when only some features are known."""
    below = children(tree, node)
    if not below:
        return leaf_value(tree, node)
    if tree.feature[node] in known:
        return conditional_mean(tree, x, known, below[branch(tree, node, x)])
    return np.average(
        [conditional_mean(tree, x, known, child) for child in below], 0, tree.weight[list(below)].astype(float)
    )


def shapley(tree, x):
    orders, values = list(itertools.permutations(range(len(x)))), np.zeros((len(x), tree.n_values))
    for order in orders:
        for place, feature in enumerate(order):
            values[feature] += conditional_mean(tree, x, order[: place + 1]) - conditional_mean(tree, x, order[:place])
    return values / len(orders)


def proximity(kind, own, training, bags, weight=1.0, is_new=False, own_out=True):
    """From rows by trees of leaves, and trees by rows of copies. `own_out` flags the trees that count for new rows."""
    shared, out = own[:, None] == training[None], bags.T == 0
    own_out = np.broadcast_to(own_out, own.shape) if is_new else out
    if kind == "oob_leaves":
        counts = (shared & own_out[:, None] & out[None]).sum(axis=2) / np.sqrt(np.maximum(out.sum(axis=1), 1))
        if own_out.all():
            return counts * np.sqrt(np.maximum(out.sum(axis=1), 1).mean()) / own.shape[1]
        return counts / np.sqrt(np.maximum(own_out.sum(axis=1, keepdims=True), 1))
    if kind == "all":
        return shared.mean(axis=2)
    if kind == "oob":
        both = own_out[:, None] & out[None]
        matrix = (shared & both).sum(axis=2) / np.maximum(both.sum(axis=2), 1)
        return matrix if is_new else np.where(np.eye(len(own)), 1, matrix)
    parts = shared * (bags * weight).T
    usable = own_out & (parts.sum(axis=1) > 0)
    parts = parts / np.maximum(parts.sum(axis=1, keepdims=True), 1e-300) * usable[:, None]
    return parts.sum(axis=2) / np.maximum(usable.sum(axis=1, keepdims=True), 1)
