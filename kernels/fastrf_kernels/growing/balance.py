"""Weigh the classes equally within each bag."""

from ..compile.kernel import step
from ..simd.pointers import is_set, zero_bytes
from .state import Grower


@step
def balance_bag(grower: Grower, tree_seed: int) -> None:
    targets, rows, weights, by_class = grower.targets, grower.rows, grower.real_weight, grower.node.leaf_amount
    for i in range(grower.bag_size):
        weights[rows[i]] = targets.real_weight[rows[i]] if is_set(targets.real_weight) else 1
    for output in range(targets.n_outputs):
        labels, total, n_classes = targets.labels + output * targets.n_rows, 0, 0
        zero_bytes(by_class, 8 * targets.n_values)
        for i in range(grower.bag_size):
            n_classes += by_class[labels[rows[i]]] == 0
            by_class[labels[rows[i]]] += grower.bagger.copies[rows[i]]
            total += grower.bagger.copies[rows[i]]
        for i in range(grower.bag_size):
            weights[rows[i]] *= total / (n_classes * by_class[labels[rows[i]]])
