"""Search a middling number of rows by sorting them in registers, and scoring every gap.

Each row is sorted as one int32 *word*, which holds from the top: key | weight | tag. The tag is the row's class, or for
regression its place in the sample. Rows that do not fit a word are left to the histogram. The order runs down the
columns of the vectors (simd/network.py), so a running total is a sum of vectors, plus the totals of the earlier
columns.
"""

from typing import NamedTuple

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Float32s, Int32s
from ...simd import lanes
from ...simd.lanes import WIDTH, Lanes
from ...simd.lookups import look_up_masked
from ...simd.network import VECTOR_COUNTS, sort_vectors
from ...simd.numbers import INT32_MAX, INT32_MIN, bit_length, greater, low_bits, pick, round_down, round_up
from ...simd.pointers import on_stack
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

SORTED_MAX = WIDTH * max(VECTOR_COUNTS)
MANY_CLASSES, MANY_CLASSES_SORTED_MAX = 5, 128  # each class costs a pass over the rows
SORTED_SPAN_MIN = 2 * WIDTH  # fewer keys are better off with a bucket each
_ROOM = SORTED_MAX + WIDTH


class SmallSort(Stage):
    node: Node
    best: Best


class _Words(NamedTuple):
    values: Int32s
    size: int  # with the padding, which has the highest key and no weight
    weight_shift: int
    key_shift: int


class _RunningTotals(NamedTuple):
    """The total through a row is its element of `down_columns`, plus its lane of `before_columns`."""

    down_columns: Int32s
    before_columns: Lanes


@inline
def _tag_bits(node: Node, size: int) -> int:
    return bit_length((size if node.is_regression else node.n_channels) - 1)


@inline
def suits_small_sort(node: Node, size: int, span: int) -> bool:
    fits_a_word = bit_length(span + 1) + node.bag.weight_bits + _tag_bits(node, size) <= 32
    return fits_a_word & (
        size <= pick(node.is_regression | (node.n_channels < MANY_CLASSES), SORTED_MAX, MANY_CLASSES_SORTED_MAX)
    )


@step
def search_small_sort(stage: SmallSort, sample: Sample, keys: Int32s, low: int, slot: int) -> None:
    node = stage.node
    words = _sorted_words(node, sample, keys, low, on_stack(_ROOM, np.int32))
    weights, amounts = _add_up(node, sample, words, on_stack(_ROOM, np.int32), on_stack(_ROOM, np.int32))
    other_terms = on_stack(_ROOM, np.float32)
    if node.has_several_channels:
        for channel in range(1, n_scored_channels(node)):
            _add_channel(node, sample, channel, words, weights, other_terms)
    best_gains = lanes.splat(node.real(NO_GAIN))
    best_words = lanes.positions()
    for i in range(0, words.size, WIDTH):
        sides = sides_of(node, _total_at(weights, i))
        terms = node.term(node, _total_at(amounts, i), node.totals[0], sides)
        if n_scored_channels(node) > 1:
            terms += lanes.load(other_terms + i)
        word = lanes.load(words.values + i)
        is_allowed = ((word ^ lanes.load(words.values + (i + WIDTH))) >> words.key_shift) != 0  # the next key differs
        if node.min_leaf_rows > 1:
            rows_in_column = i // WIDTH + 1 + sample.base[weight_line(node) + 1]
            left_rows = lanes.positions() * (words.size // WIDTH) + rows_in_column
            is_allowed &= leaves_enough_rows(node, left_rows, left_rows)
        gains = allowed_gain(node, terms, sides)
        if node.has_rules:
            gains = obeying_rules(node, gains, _total_at(weights, i), _total_at(amounts, i), trends_of_slot(node, slot))
        is_better = is_allowed & (gains > best_gains)
        best_gains = lanes.where(is_better, gains, best_gains)
        best_words = lanes.where(is_better, word, best_words)
    flipped_bit = 1 << (31 - words.key_shift)
    offer(stage.best, best_gains, slot, (best_words >> words.key_shift) + (low + flipped_bit))


@inline
def _sorted_words(node: Node, sample: Sample, keys: Int32s, low: int, values: Int32s) -> _Words:
    """The top bit is flipped, so that signed comparisons order all 32."""
    weight_shift = _tag_bits(node, sample.size)
    key_shift = weight_shift + node.bag.weight_bits
    quarter = 1 << (bit_length(sample.size - 1) - 2)  # of the next power of two
    padded_size = round_up(sample.size, greater(quarter, WIDTH))  # a power of two, or three times one
    for i in range(0, padded_size, WIDTH):
        place = lanes.positions() + i
        tag = place if node.is_regression else lanes.load(sample.channel + i)
        word = ((lanes.load(keys + i) - low) << key_shift) | (lanes.load(sample.weight + i) << weight_shift) | tag
        lanes.store(
            values + i, lanes.where(place < sample.size, word ^ INT32_MIN, round_down(INT32_MAX, 1 << key_shift))
        )
    sort_vectors(values, padded_size // WIDTH)
    return _Words(values, padded_size, weight_shift, key_shift)


@inline
def _weights_and_tags(words: _Words, first: int) -> tuple[Lanes, Lanes]:
    word = lanes.load(words.values + first)
    return (word & low_bits(words.key_shift)) >> words.weight_shift, word & low_bits(words.weight_shift)


@inline
def _add_up(
    node: Node, sample: Sample, words: _Words, weights: Int32s, amounts: Int32s
) -> tuple[_RunningTotals, _RunningTotals]:
    """Of the weight and of the first channel."""
    if node.is_regression:
        look_up_masked(sample.amount, words.values, low_bits(words.weight_shift), amounts, words.size)
    left_weight = left_amount = lanes.splat(np.int32(0))
    for i in range(0, words.size, WIDTH):
        weight, tags = _weights_and_tags(words, i)
        left_weight += weight
        if node.is_regression:
            left_amount += lanes.where(weight != 0, lanes.load(amounts + i), 0)
        else:
            left_amount += lanes.where(tags == 0, weight, 0)
        lanes.store(weights + i, left_weight)
        lanes.store(amounts + i, left_amount)
    return _finished(weights, left_weight, sample.base[weight_line(node)]), _finished(
        amounts, left_amount, sample.base[0]
    )


@inline
def _add_channel(
    node: Node, sample: Sample, channel: int, words: _Words, weights: _RunningTotals, terms: Float32s
) -> None:
    down_columns = on_stack(_ROOM, np.int32)
    left = lanes.splat(np.int32(0))
    if node.is_regression:
        by_place = sample.amount + channel * sample.stride
        look_up_masked(by_place, words.values, low_bits(words.weight_shift), down_columns, words.size)
    for i in range(0, words.size, WIDTH):
        weight, tags = _weights_and_tags(words, i)
        if node.is_regression:
            left += lanes.where(weight != 0, lanes.load(down_columns + i), 0)
        else:
            left += lanes.where(tags == channel, weight, 0)
        lanes.store(down_columns + i, left)
    amounts = _finished(down_columns, left, sample.base[channel])
    for i in range(0, words.size, WIDTH):
        term = node.term(node, _total_at(amounts, i), node.totals[channel], sides_of(node, _total_at(weights, i)))
        lanes.store(terms + i, term if channel == 1 else term + lanes.load(terms + i))


@inline
def _finished(down_columns: Int32s, column_totals: Lanes, base: int) -> _RunningTotals:
    return _RunningTotals(down_columns, lanes.running_total(column_totals, lanes.splat(base)) - column_totals)


@inline
def _total_at(totals: _RunningTotals, first: int) -> Lanes:
    return lanes.load(totals.down_columns + first) + totals.before_columns
