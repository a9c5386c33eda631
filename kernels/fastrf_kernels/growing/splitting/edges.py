"""Score the splits at the edges of a histogram's buckets.

Afterwards its lines hold running totals, and the place before each holds what lies left of the first bucket.
"""

from ...compile.kernel import inline, subroutine
from ...simd import lanes
from ...simd.lanes import WIDTH
from ..criteria.criterion import (
    allowed_gain,
    leaves_enough_rows,
    n_scored_channels,
    obeying_rules,
    sides_of,
    trends_of_slot,
    weight_line,
)
from ..state import NO_GAIN, Best, Node, Sample
from .best_by_lane import offer
from .buckets import Histogram
from .histogram import COPIES, has_both_signs, has_copies, n_filled_lines


@subroutine
def score_edges(node: Node, sample: Sample, histogram: Histogram, slot: int, best: Best) -> None:
    _accumulate(node, sample, histogram)
    best_gains = lanes.splat(node.real(NO_GAIN))
    best_buckets = lanes.positions()
    for first in range(0, histogram.n_buckets, WIDTH):
        sums = histogram.sums + first
        weights = sums + weight_line(node) * histogram.stride
        sides = sides_of(node, lanes.load(weights))
        terms = lanes.splat(node.real(0))
        for channel in range(n_scored_channels(node)):
            terms += node.term(node, lanes.load(sums + channel * histogram.stride), node.totals[channel], sides)
        gains = allowed_gain(node, terms, sides)
        if node.has_rules:
            gains = obeying_rules(node, gains, lanes.load(weights), lanes.load(sums), trends_of_slot(node, slot))
        if node.min_leaf_rows > 1:
            left_rows = lanes.load(weights + histogram.stride)
            gains = lanes.where(leaves_enough_rows(node, left_rows, left_rows), gains, NO_GAIN)
        best_buckets = lanes.where(gains > best_gains, lanes.positions() + first, best_buckets)
        best_gains = lanes.maximum(best_gains, gains)
    last_keys = ((best_buckets + 1) << histogram.shift) + (histogram.low - 1)
    offer(best, best_gains, slot, last_keys)


@inline
def _accumulate(node: Node, sample: Sample, histogram: Histogram) -> None:
    """Turn each line into running totals."""
    stride, n_buckets = histogram.stride, histogram.n_buckets
    weights, to_negatives = histogram.sums + weight_line(node) * stride, n_scored_channels(node) * stride
    for line in range(n_filled_lines(node)):
        sums = histogram.sums + line * stride
        sums[-1] = sample.base[line]
        running = lanes.splat(sample.base[line])
        for first in range(0, n_buckets, WIDTH):
            buckets = lanes.load(sums + first)
            if has_both_signs(node, line):
                buckets += lanes.load(sums + (to_negatives + first))
            if has_copies(histogram) and (node.is_regression or line != node.n_channels):
                for copy in range(1, COPIES):
                    buckets += lanes.load(sums + (copy * n_buckets + first))
                    if has_both_signs(node, line):
                        buckets += lanes.load(sums + (to_negatives + copy * n_buckets + first))
            if not node.is_regression and line < node.n_channels:
                lanes.store(weights + first, lanes.load(weights + first) + buckets)
            running = lanes.running_total(buckets, running)
            lanes.store(sums + first, running)
