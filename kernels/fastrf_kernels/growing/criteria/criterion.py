"""What a criterion supplies, and the formulas that every search builds from it.

A split leaves a channel the sums L and R on its two sides, whose weights are l and r, out of the totals T and W.
A criterion gives each channel a *term* from those, and the split a *gain* from the sum of its terms. The same formula
serves 16 splits of one node, one split in each of 16 nodes, and single splits in the sweep.
"""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...compile.kernel import inline
from ...compile.structs import Float64s
from ...simd import lanes
from ...simd.lanes import Lanes
from ..state import NO_GAIN, Node, Sums

# What a criterion with stages of its own writes for each cut.
GAIN, LEFT_VALUE, RIGHT_VALUE, CUT_FIELDS = range(4)
AnyNodes: TypeAlias = Any  # a Node, or SmallNodes, whose fields of the same names are vectors


class Sides(NamedTuple):
    """The weights left and right of a split, or of 16, as floats."""

    left: Lanes
    right: Lanes


@inline
def sum_of_terms(terms: Lanes, sides: Sides) -> Lanes:
    """A sum that rounding has taken below 0 still counts as a split."""
    return lanes.maximum(terms, 0.0)


@inline
def unscaled(total_weight: float) -> float:
    return 1.0


@inline
def admit_all(node: AnyNodes, left: Lanes, total: Any, sides: Sides) -> Lanes:
    return sides.left >= 0


@inline
def always_may_reach(node: Node, left: Float64s, totals: Float64s, sides: Sides, gain: float) -> bool:
    return True


@inline
def keep_targets(node: Node, targets: Float64s) -> None:
    pass


@dataclass(frozen=True)
class Criterion:
    """Its functions are `@inline` kernels. Steps that are specialised for it read them as `node.term` and so on."""

    name: str
    is_regression: bool
    loss: Callable[..., Any]  # of one row: (target, the node's value), or (its class's weight, the node's weight)
    term: Callable[..., Any]  # (node, L, T, sides)
    gain: Callable[..., Any] = sum_of_terms  # (sum of the terms, sides)
    gain_scale: Callable[..., float] = unscaled  # (W): what turns a gain into weight times impurity
    impurity_power: int = 0  # the impurity has the unit of y to this power
    may_shift_targets: bool = False  # whether adding a constant to the targets changes no gain
    impurity_is_variance: bool = False  # so that it needs no pass of `loss` over the rows
    mirrors_two_classes: bool = False  # whether the second of two classes has the same term as the first
    gain_is_loss_saved: bool = False  # whether a gain is the fall in a cheap `loss`; see sparse_bound.py
    # (node, a histogram's running totals, its stride): no split inside each of 16 buckets gains more.
    # Without one, only the sweep serves. With one, `loss` and `term` must take vectors too.
    bound: Callable[..., Any] | None = None
    admits: Callable[..., Any] = admit_all  # (node, L, T, sides): whether a channel allows the split
    may_reach: Callable[..., bool] = always_may_reach  # (node, each L, each T, sides, gain): a cheap test for the sweep
    relabel: Callable[..., None] = keep_targets  # (node, one output's targets): rewrite them before the search
    check_targets: Callable[[np.ndarray], None] | None = None  # plain Python; raises ValueError
    # For a criterion that is no function of sums. It builds two stages from a Workspace, as absolute.py does.
    own_stages: Callable[..., Any] | None = None
    # What a search is specialised for. `specialised` sets them.
    has_several_outputs: bool = False
    is_monotonic: bool = False
    # The types of sums and of gains. `narrowed` sets them.
    has_narrow_sums: bool = False
    sum: Any = np.float64
    real: Any = np.float64

    def __post_init__(self) -> None:
        if not self.is_regression and self.relabel is not keep_targets:
            raise ValueError(f"the criterion {self.name!r} is for classes, but only numeric targets can be relabelled")

    @property
    def needs_the_sweep(self) -> bool:
        """Only the sweep's summary relabels targets, or runs a criterion's own stages."""
        return self.bound is None or self.relabel is not keep_targets or self.own_stages is not None

    @functools.cached_property
    def narrowed(self) -> "Criterion":
        return dataclasses.replace(
            self, name=f"{self.name}_narrow", has_narrow_sums=True, sum=np.int32, real=np.float32
        )

    def specialised(self, flag: str) -> "Criterion":
        return dataclasses.replace(self, name=f"{self.name}_{flag}", **{flag: True})  # type: ignore[arg-type]

    @property
    def has_several_channels(self) -> bool:
        return self.has_several_outputs or not self.is_regression

    @property
    def has_rules(self) -> bool:
        """Whether anything but the leaf limits can rule a split out."""
        return self.is_monotonic or self.admits is not admit_all

    @property
    def has_costly_terms(self) -> bool:
        """Only then is a cheap test worth having."""
        return self.may_reach is not always_may_reach

    @property
    def functions(self) -> tuple[Callable[..., Any], ...]:
        return (
            self.loss,
            self.term,
            self.gain,
            self.gain_scale,
            self.admits,
            self.may_reach,
            self.relabel,
            self.bound or self.term,
        )


@inline
def sides_of(node: AnyNodes, left_weight: Lanes) -> Sides:
    return Sides(lanes.convert(left_weight, node.real), lanes.convert(node.total_weight - left_weight, node.real))


@inline
def imbalance(node: AnyNodes, left: Lanes, total: Any, sides: Sides) -> Lanes:
    """L·r - R·l, zero when both sides have the same mean. In this form float32 holds it even for a rare class."""
    return lanes.convert(left, node.real) * sides.right - lanes.convert(total - left, node.real) * sides.left


@inline
def n_scored_channels(node: AnyNodes) -> int:
    """A mirrored class is counted in `gain_unit`."""
    if node.is_regression:
        return node.n_channels if node.has_several_outputs else 1
    return 1 if node.mirrors_two_classes and node.n_channels == 2 else node.n_channels


@inline
def weight_line(node: Node) -> int:
    """The lines before it hold amounts, and the one after it counts rows."""
    return 2 * n_scored_channels(node) if node.is_regression else node.n_channels


@inline
def has_one_amount(node: Node) -> bool:
    """Whether a side's weight and first amount tell all: for one target, or two classes."""
    if node.is_regression:
        return not node.has_several_outputs
    return node.n_channels == 2


@inline
def obeying_rules(node: AnyNodes, gains: Lanes, left_weight: Lanes, left_amount: Lanes, trends: Lanes) -> Lanes:
    """Rule out the splits that the criterion does not admit, or that break a monotonic constraint."""
    sides, total = sides_of(node, left_weight), node.totals[0]
    is_allowed = node.admits(node, left_amount, total, sides)
    if node.is_monotonic:
        left_mean = lanes.convert(left_amount, node.real) / sides.left
        right_mean = lanes.convert(total - left_amount, node.real) / sides.right
        is_in_order = (right_mean - left_mean) * lanes.convert(trends, node.real) >= 0
        is_above = lanes.minimum(left_mean, right_mean) >= node.least_mean
        is_below = lanes.maximum(left_mean, right_mean) <= node.greatest_mean
        is_allowed &= (trends == 0) | (is_in_order & is_above & is_below)
    return lanes.where(is_allowed, gains, NO_GAIN)


@inline
def trends_of_slot(node: Node, slot: int) -> Lanes:
    return lanes.splat(np.int32(node.slot_trends[slot] if node.is_monotonic else 0))


@inline
def imbalance_range(node: Node, sums: Sums, stride: int, channel: int) -> tuple[Lanes, Lanes]:
    """The least and the greatest imbalance of a split inside each of 16 buckets, from a histogram's running totals.

    Such a split moves some of the bucket's rows to the left. The imbalance is L·W - T·l, which is linear in what moves,
    so it is greatest when just the rows that raise it have moved, and least when just the others have.
    """
    total = node.totals[channel]
    weights, amounts = sums + weight_line(node) * stride, sums + channel * stride
    weight_before, weight_after = lanes.load(weights + -1), lanes.load(weights)
    before, after = lanes.load(amounts + -1), lanes.load(amounts)
    if node.is_regression:
        # Targets are centred, so T is small, and the weight that moves can shift the imbalance by only `drift`.
        negatives = amounts + n_scored_channels(node) * stride
        negative = lanes.load(negatives) - lanes.load(negatives + -1)
        drift = lanes.convert(weight_after - weight_before, node.real) * abs(node.real(total))
        sides = sides_of(node, weight_before)
        return imbalance(node, before + negative, total, sides) - drift, imbalance(
            node, after - negative, total, sides
        ) + drift
    # The rows of all other classes move, or the class's own.
    lowest = imbalance(node, before, total, sides_of(node, weight_after - (after - before)))
    return lowest, imbalance(node, after, total, sides_of(node, weight_before + (after - before)))


@inline
def allowed_gain(node: AnyNodes, terms: Lanes, sides: Sides) -> Lanes:
    is_heavy_enough = lanes.minimum(sides.left, sides.right) >= node.min_weight
    return lanes.where(is_heavy_enough, node.gain(terms, sides), NO_GAIN)


@inline
def gains_of_one_channel(node: Node, left_weight: Lanes, left_amount: Lanes) -> Lanes:
    """For one target, or two classes."""
    sides = sides_of(node, left_weight)
    terms = node.term(node, left_amount, node.totals[0], sides)
    if not (node.is_regression or node.mirrors_two_classes):
        terms += node.term(node, left_weight - left_amount, node.totals[1], sides)
    return allowed_gain(node, terms, sides)


@inline
def leaves_enough_rows(node: AnyNodes, fewest_left: Lanes, most_left: Lanes) -> Lanes:
    return (most_left >= node.min_leaf_rows) & (fewest_left <= node.size - node.min_leaf_rows)


@inline
def gain_of_one_split(node: Node, left: Float64s, totals: Float64s, sides: Sides) -> float:
    """From each channel's sums. Swapping the sides changes no bit."""
    terms = 0.0
    for channel in range(node.n_channels):
        terms += node.term(node, left[channel], totals[channel], sides)
    return node.gain(terms, sides)


@inline
def is_large_enough(node: Node, n_rows: int, weight: float) -> bool:
    """Whether both sides of one split keep to the leaf limits, given one of them."""
    has_rows = node.min_leaf_rows <= n_rows <= node.size - node.min_leaf_rows
    return has_rows and node.min_weight <= weight <= node.total_weight - node.min_weight
