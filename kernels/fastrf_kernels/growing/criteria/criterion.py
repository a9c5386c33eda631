"""What a criterion supplies, and the formulas that every search builds from it.

A split leaves a channel the sums L and R on its two sides, whose weights are l and r, out of the totals T and W.
A criterion gives each channel a *term* from those, and the split a *gain* from the sum of its terms. The same formula
serves 16 splits at a time, as vectors, and single splits in the sweep.
"""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...compile.kernel import inline
from ...compile.structs import Float64s
from ...simd import lanes
from ...simd.lanes import Lanes
from ..state import NO_GAIN, Node

# What a criterion with stages of its own writes for each cut.
GAIN, LEFT_VALUE, RIGHT_VALUE, CUT_FIELDS = range(4)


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
def admit_all(left: float, total: float) -> bool:
    return True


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
    loss: Callable[
        ..., float
    ]  # (target, the node's value), or for classes (its class's weight, the node's): of one row
    term: Callable[..., Any]  # (node, L, T, sides)
    gain: Callable[..., Any] = sum_of_terms  # (sum of the terms, sides)
    gain_scale: Callable[..., float] = unscaled  # (W): what turns a gain into weight times impurity
    impurity_power: int = 0  # the impurity has the unit of y to this power
    may_shift_targets: bool = False  # whether adding a constant to the targets changes no gain
    mirrors_two_classes: bool = False  # whether the second of two classes has the same term as the first
    # (node, a histogram's running totals, its stride): no split inside each of 16 buckets gains more.
    # With one, the histogram search serves; without, the sweep does.
    bound: Callable[..., Any] | None = None
    admits: Callable[..., bool] = admit_all  # (L, T): whether a channel allows the split
    may_reach: Callable[..., bool] = always_may_reach  # (node, each L, each T, sides, gain): a cheap test for the sweep
    relabel: Callable[..., None] = keep_targets  # (node, one output's targets): rewrite them before the search
    check_targets: Callable[[np.ndarray], None] | None = None  # plain Python; raises ValueError
    # For a criterion that is no function of sums. It builds two stages from a Workspace, as absolute.py does.
    own_stages: Callable[..., Any] | None = None
    # The types of sums, of gains, and of a gain's bits. `narrowed` sets them.
    has_narrow_sums: bool = False
    sum: Any = np.float64
    real: Any = np.float64
    word: Any = np.int64
    mantissa_bits: int = 52

    @functools.cached_property
    def narrowed(self) -> "Criterion":
        kinds = {"sum": np.int32, "real": np.float32, "word": np.int32, "mantissa_bits": 23}
        return dataclasses.replace(self, name=f"{self.name}_narrow", has_narrow_sums=True, **kinds)  # type: ignore[arg-type]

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
def sides_of(node: Node, left_weight: Lanes) -> Sides:
    return Sides(lanes.convert(left_weight, node.real), lanes.convert(node.total_weight - left_weight, node.real))


@inline
def imbalance(node: Node, left: Lanes, total: Any, sides: Sides) -> Lanes:
    """L·r - R·l, zero when both sides have the same mean. In this form float32 holds it even for a rare class."""
    return lanes.convert(left, node.real) * sides.right - lanes.convert(total - left, node.real) * sides.left


@inline
def n_scored_channels(node: Node) -> int:
    """In a histogram, a target's second channel is only for the bound. A mirrored class is counted in `gain_unit`."""
    return 1 if node.is_regression or (node.mirrors_two_classes and node.n_channels == 2) else node.n_channels


@inline
def allowed_gain(node: Node, terms: Lanes, sides: Sides) -> Lanes:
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
def leaves_enough_rows(node: Node, fewest_left: Lanes, most_left: Lanes) -> Lanes:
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
