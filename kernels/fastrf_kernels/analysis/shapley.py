"""Path-dependent TreeSHAP by Gauss-Legendre quadrature, 16 rows at a time.

On the way to a leaf, let z be the share of the training weight that a feature's splits let through, and let o be 1
if they all let the row through. With f(t) = z·(1 - t) + o·t for each distinct feature, and G the product of them all,

    the leaf adds to a feature's value:  amount · ∫ (o - z) / f(t) · G(t) dt  over [0, 1].

The integrand is a polynomial, so q points are exact for 2q features. Every factor is positive, so nothing cancels.
The interaction of two features is half of the same integral, with the ratio (o - z) / f(t) of each.
"""

import numpy as np

from ..compile.kernel import call, inline, step
from ..compile.structs import Address, Float64s, Int32s, Int64s, Struct, aligned_empty
from ..forest.arrays import LEAF, ForestArrays, Nodes, as_nodes, n_trees, point_at_tree, starts_of
from ..forest.editing import generations, leaf_amounts, shares_of_parents
from ..forest.routing import branch, n_branches
from ..parallel.tasks import Progress, Worker, run
from ..simd import lanes
from ..simd.lanes import WIDTH, Lanes
from ..simd.numbers import int64, lesser
from ..simd.pointers import zero_bytes

SHAP_BLOCK_ROWS = WIDTH


class _Path(Struct):
    """By depth: the node, and the state of the feature that its parent tested."""

    node: Int32s
    next_child: Int32s
    choices: Int32s  # by rows: the child that each takes
    children_weight: Float64s
    earlier: Int32s  # the depth of the feature's previous test, or 0
    share: Float64s  # z
    passes: Int32s  # by rows: o
    inverse: Float64s  # by points: 1 / f for a row that passes
    product: Float64s  # by points by rows: G times the point's weight
    features: Int32s  # the distinct ones so far
    n_features: int
    latest: Int32s  # by feature: the depth of its last test, or 0


class _Explainer(Worker):
    forest: Nodes
    tree: Nodes
    x: Float64s  # rows by features
    n_rows: int
    n_cells: int  # the features, or their pairs, with each feature's own value on the diagonal
    diagonal_step: int
    out: Float64s  # rows by cells by values
    sums: Float64s  # cells by values by 16 rows
    add_pairs: Address  # optional, like the next
    ratios: Float64s  # the path's features by points by rows
    rule_start: Int64s  # by tree: where its points start, in all_points and all_weights
    all_points: Float64s
    all_weights: Float64s
    points: Float64s
    n_points: int
    path: _Path


def tree_shap(
    forest: ForestArrays,
    depths: np.ndarray,
    X: np.ndarray,
    threads: int,
    progress: Progress = None,
    pairs: bool = False,
) -> np.ndarray:
    """Rows by features by values, from each tree's depth and C-ordered float64 rows. Progress counts 16 rows as one.

    With `pairs`: rows by features by features by values.
    """
    n_points = np.maximum((np.minimum(depths, forest.n_features) + 1) // 2, 1)
    rules = {count: np.polynomial.legendre.leggauss(count) for count in set(n_points.tolist())}
    points, weights = (np.concatenate([rules[count][part] for count in n_points]) / 2 for part in (0, 1))
    out = np.empty((len(X), *[forest.n_features] * (1 + pairs), forest.n_values))
    shared = {"x": X, "n_rows": len(X), "out": out, "rule_start": starts_of(n_points), "all_points": points + 0.5}
    explainers = [
        _Explainer(
            forest=as_nodes(forest),
            tree=Nodes(),
            n_cells=out[0].size // forest.n_values,
            diagonal_step=1 + pairs * forest.n_features,
            add_pairs=_add_pairs if pairs else None,
            ratios=aligned_empty(int(2 * n_points.max() ** 2 * WIDTH)),
            all_weights=weights,
            sums=aligned_empty(out[0].size * WIDTH),
            path=_new_path(int(depths.max()) + 1, int(n_points.max()), forest.n_features),
            **shared,
        )
        for _ in range(threads)
    ]
    run(_explain_block, explainers, -(-len(X) // WIDTH), progress=progress)
    if pairs:
        diagonal = np.einsum("rffv->rfv", out)  # a view
        whole = diagonal.copy()
        for row in out:  # each pair was added on one side only
            row += row.transpose(1, 0, 2).copy()
        diagonal[:] = 0
        diagonal[:] = whole - out.sum(axis=2)
    return out


def _new_path(depth: int, n_points: int, n_features: int) -> _Path:
    path = _Path(
        **{name: np.zeros(depth * WIDTH, np.int32) for name in ("node", "next_child", "choices", "earlier", "features")}
    )
    path.set(passes=np.ones(depth * WIDTH, np.int32), share=np.ones(depth), inverse=np.ones(depth * n_points))
    path.set(
        product=aligned_empty(depth * n_points * WIDTH),
        children_weight=np.empty(depth),
        latest=np.zeros(n_features, np.int32),
    )
    return path


@step
def _explain_block(job: _Explainer, block: int) -> None:
    n_sums = job.n_cells * job.forest.n_values
    first = block * WIDTH
    n_rows = lesser(WIDTH, job.n_rows - first)
    zero_bytes(job.sums, 8 * WIDTH * n_sums)
    for tree in range(job.forest.n_trees):
        if not job.cancelled:
            _explain_tree(job, tree, job.x + first * job.forest.n_features, n_rows)
    for row in range(n_rows):
        for i in range(n_sums):
            job.out[(first + row) * n_sums + i] = job.sums[i * WIDTH + row] / job.forest.n_trees


@inline
def _explain_tree(job: _Explainer, index: int, x: Float64s, n_rows: int) -> None:
    tree = job.tree
    path = job.path
    rule = job.rule_start[index]
    point_at_tree(tree, job.forest, index)
    job.points = job.all_points + rule
    job.n_points = job.rule_start[index + 1] - rule
    for point in range(job.n_points):
        lanes.store(path.product + point * WIDTH, job.all_weights[rule + point])
        path.inverse[point] = 1
    depth, path.node[0], path.next_child[0] = 0, 0, 0
    while depth >= 0:
        node, taken = path.node[depth], path.next_child[depth]
        n_children = n_branches(job.forest, index, job.forest.node_start[index] + node)
        if tree.child[node] == 0:
            _add_leaf(job, depth)
        elif taken < n_children:
            if taken == 0:
                at = np.uint64(job.forest.node_start[index] + node)
                path.children_weight[depth] = 0
                for row in range(n_rows):
                    path.choices[depth * WIDTH + row] = branch(job.forest, index, at, x + row * job.forest.n_features)
                for child in range(n_children):
                    path.children_weight[depth] += tree.weight[tree.child[node] + child]
            depth += 1
            _enter_child(job, depth)
            continue
        if depth:
            path.latest[tree.feature[path.node[depth - 1]]] = path.earlier[depth]
            path.n_features -= path.earlier[depth] == 0
        depth -= 1


@inline
def _enter_child(job: _Explainer, depth: int) -> None:
    tree, path, n_points = job.tree, job.path, job.n_points
    parent, taken = path.node[depth - 1], path.next_child[depth - 1]
    node, feature = tree.child[parent] + taken, tree.feature[parent]
    earlier = path.latest[feature]
    ratio = tree.weight[node] / path.children_weight[depth - 1]
    path.next_child[depth - 1] = taken + 1
    path.node[depth] = node
    path.next_child[depth] = 0
    path.earlier[depth] = earlier
    path.latest[feature] = depth
    path.features[path.n_features] = feature
    path.n_features += earlier == 0
    share = path.share[depth] = path.share[earlier] * ratio
    passed = lanes.load(path.passes + earlier * WIDTH) != 0
    passes = passed & (lanes.load(path.choices + (depth - 1) * WIDTH) == taken)
    lanes.store(path.passes + depth * WIDTH, lanes.convert(passes, np.int32))
    for point in range(n_points):
        t = job.points[point]
        before = path.inverse[earlier * n_points + point]
        at = depth * n_points + point
        path.inverse[at] = 1 / (share * (1 - t) + t)
        factor = lanes.where(passed, lanes.splat(share * (1 - t) * before), ratio)
        factor = lanes.where(passes, (share * (1 - t) + t) * before, factor)
        lanes.store(path.product + at * WIDTH, lanes.load(path.product + (at - n_points) * WIDTH) * factor)


@inline
def _add_leaf(job: _Explainer, depth: int) -> None:
    path = job.path
    n_points = job.n_points
    node = job.path.node[depth]
    product = path.product + depth * n_points * WIDTH
    stopped = lanes.splat(0.0)
    for point in range(n_points):  # (o - z) / f is the same for every feature that stops the row
        stopped += lanes.load(product + point * WIDTH) * (1 / (job.points[point] - 1))
    for i in range(path.n_features):
        feature, passing = path.features[i], lanes.splat(0.0)
        latest = path.latest[feature]
        for point in range(n_points):
            passing += lanes.load(product + point * WIDTH) * path.inverse[latest * n_points + point]
        effect = lanes.where(lanes.load(path.passes + latest * WIDTH) != 0, passing * (1 - path.share[latest]), stopped)
        _add_to_cell(job, node, feature * job.diagonal_step, effect)
    if job.add_pairs:
        call(job.add_pairs, job, depth)


@step
def _add_pairs(job: _Explainer, depth: int) -> None:
    path, n_points, ratios = job.path, job.n_points, job.ratios
    product = path.product + depth * n_points * WIDTH
    for i in range(path.n_features):
        latest = path.latest[path.features[i]]
        passes = lanes.load(path.passes + latest * WIDTH) != 0
        for point in range(n_points):
            passing = lanes.splat((1 - path.share[latest]) * path.inverse[latest * n_points + point])
            lanes.store(
                ratios + (i * n_points + point) * WIDTH, lanes.where(passes, passing, 1 / (job.points[point] - 1))
            )
        for j in range(i):
            effect = lanes.splat(0.0)
            for point in range(n_points):
                first = lanes.load(ratios + (i * n_points + point) * WIDTH)
                effect += (
                    lanes.load(product + point * WIDTH) * first * lanes.load(ratios + (j * n_points + point) * WIDTH)
                )
            _add_to_cell(
                job, path.node[depth], path.features[i] * job.forest.n_features + path.features[j], effect * 0.5
            )


@inline
def _add_to_cell(job: _Explainer, leaf: int, cell: int, effect: Lanes) -> None:
    tree = job.tree
    if tree.kind[leaf] == LEAF:
        _add_effect(job, cell, tree.feature[leaf], effect * tree.threshold[leaf])
        return
    entry = tree.table + int64(tree.threshold[leaf])
    for pair in range(1, int64(entry[0]), 2):
        _add_effect(job, cell, int64(entry[pair]), effect * entry[pair + 1])


@inline
def _add_effect(job: _Explainer, cell: int, output: int, effect: Lanes) -> None:
    sums = job.sums + (cell * job.forest.n_values + output) * WIDTH
    lanes.store(sums, lanes.load(sums) + effect)


def expected_values(forest: ForestArrays) -> np.ndarray:
    """What a row's values are measured from: the mean of the leaves, by the shares of the bag that reach them."""
    reach = np.full(len(forest.kind), 1 / n_trees(forest))
    leaves = leaf_amounts(forest)
    for nodes, parents in generations(forest):
        reach[nodes] = reach[parents] * shares_of_parents(forest, nodes, parents)[0]
    return np.bincount(leaves.output, reach[leaves.node] * leaves.amount, forest.n_values)
