"""Score the splits at the edges of a histogram's buckets.

Afterwards its lines hold running totals, and the place before each holds what lies left of the first bucket.
"""

from ...compile.kernel import inline, subroutine
from ...simd import lanes
from ..criteria.criterion import allowed_gain, leaves_enough_rows, scored_channels, sides_of
from ..state import NO_GAIN, Grower, Sample
from .best_by_lane import offer
from .histogram import COPIES, Histogram


@subroutine
def score_edges(grower: Grower, sample: Sample, histogram: Histogram, slot: int) -> None:
    node, (sums, stride, n_buckets, low, shift) = grower.node, histogram
    _accumulate(grower, sample, histogram)
    top_gains, top_buckets = lanes.splat(node.real(NO_GAIN)), lanes.positions()
    for first in range(0, n_buckets, lanes.WIDTH):
        weights = sums + (node.n_channels * stride + first)
        sides, terms = sides_of(node, lanes.load(weights)), lanes.splat(node.real(0))
        for channel in range(scored_channels(node)):
            terms += node.term(node, lanes.load(sums + (channel * stride + first)), node.totals[channel], sides)
        gains = allowed_gain(node, terms, sides)
        if grower.limits.min_leaf_rows > 1:
            rows = lanes.load(weights + stride)
            gains = lanes.where(leaves_enough_rows(grower, rows, rows), gains, NO_GAIN)
        better = gains > top_gains
        top_gains = lanes.maximum(top_gains, gains)
        top_buckets = lanes.where(better, lanes.positions() + first, top_buckets)
    offer(grower.best, top_gains, slot, ((top_buckets + 1) << shift) + (low - 1))


@inline
def _accumulate(grower: Grower, sample: Sample, histogram: Histogram) -> None:
    """Turn each line into running totals. For regression the first line becomes the sum of both signs."""
    sums, stride, n_buckets, _, _ = histogram
    n_channels, has_copies = grower.node.n_channels, stride > n_buckets + lanes.WIDTH
    weight_line = sums + n_channels * stride
    for line in range(n_channels + 1 + (grower.limits.min_leaf_rows > 1)):
        counts = sums + line * stride
        counts[-1] = sample.base[line]
        running = lanes.splat(sample.base[line])
        for first in range(0, n_buckets, lanes.WIDTH):
            chunk = lanes.load(counts + first)
            if grower.regression and line == 0:
                chunk += lanes.load(counts + (stride + first))
            if has_copies and (grower.regression or line != n_channels):
                for copy in range(1, COPIES):
                    chunk += lanes.load(counts + (copy * n_buckets + first))
                    if grower.regression and line == 0:
                        chunk += lanes.load(counts + (stride + copy * n_buckets + first))
            if not grower.regression and line < n_channels:
                lanes.store(weight_line + first, lanes.load(weight_line + first) + chunk)
            running = lanes.running_total(chunk, running)
            lanes.store(counts + first, running)
