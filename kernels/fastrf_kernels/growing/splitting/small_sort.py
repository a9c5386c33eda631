"""Search a middling number of rows by sorting them in registers, and scoring every gap.

Each row is sorted as one int32 *word*, which holds from the top: key | weight | tag. The tag is the row's class, or for
regression its place in the sample. Rows that do not fit a word are left to the buckets. The order runs down the columns
of the vectors (runtime/network.py), so a running total is a sum of vectors, plus the totals of the earlier columns.
"""

from typing import NamedTuple

import numpy as np

from ...compile.kernel import inline, step
from ...compile.structs import Float32s, Int32s
from ...simd import lanes
from ...simd.lanes import WIDTH, Lanes
from ...simd.lookups import look_up_masked
from ...simd.network import COUNTS, sort_vectors
from ...simd.pointers import INT32_MAX, INT32_MIN, bit_length, greater, on_stack, pick
from ..criteria.criterion import allowed_gain, leaves_enough_rows, scored_channels, sides_of
from ..state import NO_GAIN, Grower, Node, Sample
from .best_by_lane import offer

ORDERED_MAX = WIDTH * max(COUNTS)
MANY_CLASSES, MANY_CLASSES_MAX = 5, 128  # each class costs a pass over the rows
_SPAN_MIN = 2 * WIDTH  # fewer keys are better off with a bucket each
_ROOM = ORDERED_MAX + WIDTH


class Words(NamedTuple):
    values: Int32s
    size: int  # with the padding, which has the highest key and no weight
    weight_shift: int
    key_shift: int


@inline
def _tag_bits(node: Node, size: int) -> int:
    return bit_length((size if node.regression else node.n_channels) - 1)


@inline
def suits_ordering(grower: Grower, size: int, span: int) -> bool:
    fits = bit_length(span + 1) + grower.weight_bits + _tag_bits(grower.node, size) <= 32
    most = pick(grower.node.n_channels < MANY_CLASSES, ORDERED_MAX, MANY_CLASSES_MAX)
    return fits & (size <= most) & (span >= _SPAN_MIN)


@step
def search_ordered(grower: Grower, sample: Sample, keys: Int32s, low: int, slot: int) -> None:
    node, words = grower.node, _sorted_words(grower, sample, keys, low, on_stack(_ROOM, np.int32))
    weights, lefts, terms = on_stack(_ROOM, np.int32), on_stack(_ROOM, np.int32), on_stack(_ROOM, np.float32)
    weight_before, left_before = _add_up(node, sample, words, weights, lefts)
    for channel in range(1, scored_channels(node)):
        _add_class(node, (sample.base[channel], channel), words, (weights, weight_before), terms)
    top_gains, top_words = lanes.splat(node.real(NO_GAIN)), lanes.positions()
    for i in range(0, words.size, WIDTH):
        sides, word = sides_of(node, lanes.load(weights + i) + weight_before), lanes.load(words.values + i)
        term = node.term(node, lanes.load(lefts + i) + left_before, node.totals[0], sides)
        if scored_channels(node) > 1:
            term += lanes.load(terms + i)
        allowed = (word ^ lanes.load(words.values + (i + WIDTH))) >> words.key_shift != 0
        if grower.limits.min_leaf_rows > 1:
            rows = lanes.positions() * (words.size // WIDTH) + (i // WIDTH + 1 + sample.base[node.n_channels + 1])
            allowed &= leaves_enough_rows(grower, rows, rows)
        gains = allowed_gain(node, term, sides)
        better = allowed & (gains > top_gains)
        top_gains, top_words = lanes.where(better, gains, top_gains), lanes.where(better, word, top_words)
    offer(grower.best, top_gains, slot, (top_words >> words.key_shift) + (low + (1 << 31 - words.key_shift)))


@inline
def _sorted_words(grower: Grower, sample: Sample, keys: Int32s, low: int, values: Int32s) -> Words:
    """The top bit is flipped, so that signed comparisons order all 32."""
    size, weight_shift = sample.size, _tag_bits(grower.node, sample.size)
    key_shift, unit = weight_shift + grower.weight_bits, greater(1 << bit_length(size - 1) - 2, WIDTH)
    padded = size + unit - 1 & -unit  # a power of two, or three times one
    for i in range(0, padded, WIDTH):
        place = lanes.positions() + i
        tag = place if grower.regression else lanes.load(sample.channel + i)
        word = lanes.load(keys + i) - low << key_shift | lanes.load(sample.weight + i) << weight_shift | tag
        lanes.store(values + i, lanes.where(place < size, word ^ INT32_MIN, INT32_MAX >> key_shift << key_shift))
    sort_vectors(values, padded // WIDTH)
    return Words(values, padded, weight_shift, key_shift)


@inline
def _weights_and_tags(words: Words, first: int) -> tuple[Lanes, Lanes]:
    word = lanes.load(words.values + first)
    return (word & (1 << words.key_shift) - 1) >> words.weight_shift, word & (1 << words.weight_shift) - 1


@inline
def _add_up(node: Node, sample: Sample, words: Words, weights: Int32s, lefts: Int32s) -> tuple[Lanes, Lanes]:
    """Write the totals of the weight and the first channel down each column, and give what comes before the columns."""
    if node.regression:
        look_up_masked(sample.amount, words.values, (1 << words.weight_shift) - 1, lefts, words.size)
    weight = left = lanes.splat(np.int32(0))
    for i in range(0, words.size, WIDTH):
        own, tags = _weights_and_tags(words, i)
        weight += own
        left += lanes.where(own != 0, lanes.load(lefts + i), 0) if node.regression else lanes.where(tags == 0, own, 0)
        lanes.store(weights + i, weight)
        lanes.store(lefts + i, left)
    return _before_columns(weight, sample.base[node.n_channels]), _before_columns(left, sample.base[0])


@inline
def _add_class(node: Node, own: tuple[int, int], words: Words, weights: tuple[Int32s, Lanes], terms: Float32s) -> None:
    (base, channel), lefts, left = own, on_stack(_ROOM, np.int32), lanes.splat(np.int32(0))
    for i in range(0, words.size, WIDTH):
        weight, tags = _weights_and_tags(words, i)
        left += lanes.where(tags == channel, weight, 0)
        lanes.store(lefts + i, left)
    before = _before_columns(left, base)
    for i in range(0, words.size, WIDTH):
        sides = sides_of(node, lanes.load(weights[0] + i) + weights[1])
        term = node.term(node, lanes.load(lefts + i) + before, node.totals[channel], sides)
        lanes.store(terms + i, term if channel == 1 else term + lanes.load(terms + i))


@inline
def _before_columns(totals: Lanes, base: int) -> Lanes:
    return lanes.running_total(totals, lanes.splat(base)) - totals
