"""How good a split is, for 16 splits at a time, and how good any split inside a bucket could be.

A channel has sums L and R on the two sides, whose weights are l and r. Its *imbalance* L·r - R·l is zero when both
sides have the same mean. Written this way it stays accurate in float32 even for a rare class.

Squared error falls by imbalance² / (l·r·W), and Gini impurity is the squared error of the class indicators, so the
two share one formula. Entropy falls by the sum over classes and sides of L·log(L / expected L).
"""

from typing import Any, NamedTuple

import numpy as np

from ...compile.kernel import inline
from ...simd import lanes
from ...simd.lanes import Lanes
from ..state import NO_GAIN, Grower, Node, Sums

_LN2 = float(np.log(2))


class Sides(NamedTuple):
    """The weights left and right of 16 splits, as floats."""

    left: Lanes
    right: Lanes


@inline
def sides_of(node: Node, left_weight: Lanes) -> Sides:
    return Sides(lanes.convert(left_weight, node.real), lanes.convert(node.total_weight - left_weight, node.real))


@inline
def imbalance(node: Node, left: Lanes, total: Any, sides: Sides) -> Lanes:
    return lanes.convert(left, node.real) * sides.right - lanes.convert(total - left, node.real) * sides.left


@inline
def squared_term(node: Node, left: Lanes, total: Any, sides: Sides) -> Lanes:
    difference = imbalance(node, left, total, sides)
    return difference * difference


@inline
def squared_gain(terms: Lanes, sides: Sides) -> Lanes:
    return terms / (sides.left * sides.right)


@inline
def entropy_term(node: Node, left: Lanes, total: Any, sides: Sides) -> Lanes:
    excess = imbalance(node, left, total, sides) * (1 / node.total_weight)
    share = lanes.convert(left - left + total, node.real) * (1 / node.total_weight)
    on_left = _times_log_ratio(node, lanes.convert(left, node.real), sides.left * share, excess)
    return on_left + _times_log_ratio(node, lanes.convert(total - left, node.real), sides.right * share, 0 - excess)


@inline
def entropy_gain(terms: Lanes, sides: Sides) -> Lanes:
    return lanes.maximum(terms, 0)


@inline
def _times_log_ratio(node: Node, found: Lanes, expected: Lanes, excess: Lanes) -> Lanes:
    """found · log(found / expected), given their difference, which is known better than either."""
    expected_bits = lanes.reinterpret(expected, node.word)
    octaves = (lanes.reinterpret(found, node.word) - expected_bits + (1 << node.mantissa - 1)) >> node.mantissa
    near = lanes.reinterpret(expected_bits + (octaves << node.mantissa), node.real)
    z = lanes.where(octaves == 0, excess, found - near) / (found + near)  # |z| <= 1/5, and the log is 2·atanh(z)
    square = z * z
    series = z * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9 + square * (2 / 11))))))
    return lanes.where(found > 0, found * (series + lanes.convert(octaves, node.real) * _LN2), 0)


@inline
def squared_bound(node: Node, sums: Sums, stride: int) -> Lanes:
    """`sums` points at the first channel's running totals for 16 buckets; the others follow at `stride`."""
    weights = sums + node.n_channels * stride
    before, after = lanes.load(weights + -1), lanes.load(weights)
    squares = lanes.splat(node.real(0))
    spans = squares
    for channel in range(scored_channels(node)):
        total = node.totals[channel]
        low, high = lanes.load(sums + (channel * stride - 1)), lanes.load(sums + channel * stride)
        if node.regression:  # the second channel holds the negative amounts alone
            falls = lanes.load(sums + stride) - lanes.load(sums + (stride - 1))
            drift = lanes.convert(after - before, node.real) * abs(node.real(total))
            up = imbalance(node, high - falls, total, sides_of(node, before)) + drift
            down = imbalance(node, low + falls, total, sides_of(node, before)) - drift
        else:  # the class's own rows come first, or last
            up = imbalance(node, high, total, sides_of(node, before + (high - low)))
            down = imbalance(node, low, total, sides_of(node, after - (high - low)))
        farthest = lanes.maximum(up, 0 - down)
        squares, spans = squares + farthest * farthest, spans + farthest
    start, stop = sides_of(node, before), sides_of(node, after)
    inner = squares / lanes.minimum(start.left * start.right, stop.left * stop.right)
    # Near either end l·r tends to 0, but imbalance / (l·r) is a difference of means, which the reach limits.
    outer = spans * (node.reach * node.total_weight) / lanes.maximum(start.left, stop.right)
    return lanes.minimum(outer, inner)


@inline
def entropy_bound(node: Node, sums: Sums, stride: int) -> Lanes:
    """Each class's term is convex in its left sum and the left weight, so it peaks at one of four corners."""
    weights = sums + node.n_channels * stride
    before, after = lanes.load(weights + -1), lanes.load(weights)
    bound = lanes.splat(node.real(0))
    for channel in range(node.n_channels):
        low, high = lanes.load(sums + (channel * stride - 1)), lanes.load(sums + channel * stride)
        peak = lanes.splat(node.real(0))
        for corner in range(4):
            own, others = (high - low) * (corner & 1), (after - before - (high - low)) * (corner >> 1)
            sides = sides_of(node, before + own + others)
            peak = lanes.maximum(peak, entropy_term(node, low + own, node.totals[channel], sides))
        bound += peak
    return bound


@inline
def scored_channels(node: Node) -> int:
    """With two classes the second squared term equals the first, so only the first is summed."""
    return 1 if node.regression or (node.squared and node.n_channels == 2) else node.n_channels


@inline
def allowed_gain(node: Node, terms: Lanes, sides: Sides) -> Lanes:
    allowed = lanes.minimum(sides.left, sides.right) >= node.min_weight
    return lanes.where(allowed, node.gain(terms, sides), NO_GAIN)


@inline
def gains_of_one_channel(node: Node, left_weight: Lanes, left_amount: Lanes) -> Lanes:
    """For one target, or two classes."""
    sides = sides_of(node, left_weight)
    terms = node.term(node, left_amount, node.totals[0], sides)
    if not node.squared:
        terms += node.term(node, left_weight - left_amount, node.totals[1], sides)
    return allowed_gain(node, terms, sides)


@inline
def leaves_enough_rows(grower: Grower, fewest_left: Lanes, most_left: Lanes) -> Lanes:
    least = grower.limits.min_leaf_rows
    return (most_left >= least) & (fewest_left <= grower.node.size - least)


class Score(NamedTuple):
    """Traits of the steps that score splits."""

    name: str
    regression: bool
    squared: bool
    term: Any
    gain: Any
    bound: Any
    narrow_sums: bool
    sum: Any
    real: Any
    word: Any
    mantissa: int


def score_for(criterion: str, narrow: bool) -> Score:
    """`criterion` is gini, entropy or squared_error."""
    squared = criterion in ("gini", "squared_error")
    formulas = (squared_term, squared_gain, squared_bound) if squared else (entropy_term, entropy_gain, entropy_bound)
    numbers = (np.int32, np.float32, np.int32, 23) if narrow else (np.float64, np.float64, np.int64, 52)
    name = f"{criterion}_{'narrow' if narrow else 'wide'}"
    return Score(name, criterion == "squared_error", squared, *formulas, narrow, *numbers)
