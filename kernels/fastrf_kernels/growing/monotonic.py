"""Monotonic constraints. Under a constrained split, the midpoint of the children's values bounds them both."""

import numpy as np

from ..compile.kernel import Stage, inline, step
from ..compile.structs import Float64s, Int32s
from ..simd import lanes
from ..simd.numbers import greater, lesser
from .state import NO_GAIN, Batch, Best, Node, Tree
from .workspace import Workspace

_SLACK = 1e-12  # a mean that lies on its bound may have been rounded across it
VECTOR_SLACK = 2**-21  # the same in float32


class Monotonic(Stage):
    node: Node
    tree: Tree
    trends: Int32s  # by feature: -1, 0 or 1
    has_classes: int
    value_unit: float
    lower: Float64s  # these three are by node, and speak of the target or of the second class's share
    upper: Float64s
    middle: Float64s


def new_monotonic(workspace: Workspace) -> Monotonic | None:
    if workspace.settings.monotonic is None:
        return None
    return Monotonic(
        run=_bound_node,
        node=workspace.node,
        tree=workspace.tree,
        trends=np.array(workspace.settings.monotonic, np.int32),
        has_classes=workspace.targets.labels is not None,
        value_unit=workspace.targets.value_unit,
        **{name: np.empty(2 * workspace.room) for name in ("lower", "upper", "middle")},
    )


@step
def _bound_node(monotonic: Monotonic) -> None:
    """Find the node's bounds, and bring its prediction within them."""
    node, leaf = monotonic.node, monotonic.node.leaf
    lower, upper = inherit_bounds(monotonic, node.index, node.parent)
    if not monotonic.has_classes:
        leaf.amount[0] = lesser(greater(lower * monotonic.value_unit, leaf.amount[0]), upper * monotonic.value_unit)
        return
    last = leaf.n_values - 1
    share = leaf.amount[last] / leaf.divisor * leaf.output[last]
    if not lower <= share <= upper:
        share = lesser(greater(lower, share), upper)
        leaf.n_values, leaf.divisor = 2, 1
        leaf.output[0], leaf.amount[0] = 0, 1 - share
        leaf.output[1], leaf.amount[1] = 1, share


@inline
def inherit_bounds(monotonic: Monotonic, index: int, parent: int) -> tuple[float, float]:
    """They are kept too, for the node's children."""
    lower, upper = _bounds_under(monotonic, index, parent)
    monotonic.lower[index], monotonic.upper[index] = lower, upper
    return lower, upper


@inline
def _bounds_under(monotonic: Monotonic, index: int, parent: int) -> tuple[float, float]:
    if index == 0:
        return -np.inf, np.inf
    lower, upper = monotonic.lower[parent], monotonic.upper[parent]
    trend = monotonic.trends[monotonic.tree.feature[parent]]
    if trend == 0:
        return lower, upper
    middle = lesser(greater(lower, monotonic.middle[parent]), upper)
    is_lower_child = (index == monotonic.tree.child[parent]) == (trend > 0)
    return (lower, middle) if is_lower_child else (middle, upper)


@inline
def middle_if_in_order(monotonic: Monotonic, first: float, second: float, trend: int) -> float:
    """The point between two sides' amounts per weight; NaN if they go against the trend or leave the node's bounds."""
    node = monotonic.node
    lower = (monotonic.lower[node.index] - node.origin) / node.per_amount - _SLACK
    upper = (monotonic.upper[node.index] - node.origin) / node.per_amount + _SLACK
    is_in_order = (second - first) * trend >= 0 and lower <= first <= upper and lower <= second <= upper
    return node.origin + node.per_amount * (first + second) / 2 if is_in_order else np.nan


@inline
def set_rules(monotonic: Monotonic, batch: Batch) -> None:
    """Give the node its candidates' trends and its own bounds, in the units of its sample."""
    node = monotonic.node
    for slot in range(batch.size):
        node.slot_trends[slot] = monotonic.trends[batch.feature[slot]] * (1 if node.per_amount > 0 else -1)
    first = (monotonic.lower[node.index] - node.origin) / node.per_amount
    second = (monotonic.upper[node.index] - node.origin) / node.per_amount
    node.least_mean = lesser(first, second) - VECTOR_SLACK * node.reach
    node.greatest_mean = greater(first, second) + VECTOR_SLACK * node.reach


@inline
def record_middle(monotonic: Monotonic, batch: Batch, best: Best) -> None:
    """If the best split is of this batch, keep the point between its sides' means for the children's bounds."""
    node, sample = monotonic.node, monotonic.node.sample
    if best.slot < 0 or best.gain == NO_GAIN or node.slot_trends[best.slot] == 0:
        return
    keys = batch.keys + best.slot * batch.stride
    weights = amounts = lanes.splat(node.sum(0))
    for i in range(0, node.size, lanes.WIDTH):
        goes_left = (lanes.load(keys + i) <= best.key) & lanes.first(node.size - i)
        weights += lanes.where(goes_left, lanes.load(sample.weight + i), 0)
        amounts += lanes.where(goes_left, lanes.load(sample.amount + i), 0)
    weight, amount = np.float64(lanes.total(weights)), np.float64(lanes.total(amounts))
    means = amount / weight + (node.totals[0] - amount) / (node.total_weight - weight)
    monotonic.middle[node.index] = node.origin + node.per_amount * means / 2
