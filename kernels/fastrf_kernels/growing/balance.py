"""Weigh the classes equally within each bag."""

import numpy as np

from ..compile.kernel import Stage, step
from ..compile.structs import Float64s, Int32s
from ..simd.pointers import is_set, zero_bytes
from .state import Bag, Targets
from .workspace import Workspace


class _Balancer(Stage):
    bag: Bag
    targets: Targets
    drawn: Int32s  # by row of X: its copies
    class_copies: Float64s


def new_balancer(workspace: Workspace) -> Stage:
    targets = workspace.targets
    return _Balancer(
        run=_balance,
        bag=workspace.bag,
        targets=targets,
        drawn=workspace.bagger.copies,
        class_copies=np.empty(targets.n_values),
    )


@step
def _balance(balancer: _Balancer, tree_seed: int) -> None:
    bag = balancer.bag
    targets = balancer.targets
    class_copies = balancer.class_copies
    for i in range(bag.size):
        bag.real_weight[bag.rows[i]] = targets.real_weight[bag.rows[i]] if is_set(targets.real_weight) else 1
    for output in range(targets.n_outputs):
        labels = targets.labels + output * targets.n_rows
        zero_bytes(class_copies, 8 * targets.n_values)
        n_copies = n_classes = 0
        for i in range(bag.size):
            row = bag.rows[i]
            n_classes += class_copies[labels[row]] == 0
            class_copies[labels[row]] += balancer.drawn[row]
            n_copies += balancer.drawn[row]
        for i in range(bag.size):
            bag.real_weight[bag.rows[i]] *= n_copies / (n_classes * class_copies[labels[bag.rows[i]]])
