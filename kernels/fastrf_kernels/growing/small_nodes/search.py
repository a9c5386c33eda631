"""Find the best cut of a candidate's keys in each of 16 nodes.

A few rows, or keys with few values, take one pass for each cut. Others are sorted as *words*, which hold from the top
key | weight | channel for classes, and key | row for targets. Both ways give the same gains, bit for bit, and ties go
to the lower key.
"""

import functools

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Float32Vectors, Int32s, Int32Vectors, Int64s, aligned_empty, empty_vectors
from ...simd import lanes
from ...simd.lane_sort import BLOCK, comparisons, merge_blocks, sort_block
from ...simd.lanes import WIDTH, Lanes
from ...simd.lookups import look_up
from ...simd.numbers import INT32_MAX, bit_length, low_bits, round_up
from ...simd.pointers import view
from ..criteria.criterion import Sides, n_scored_channels, sides_of
from ..state import NO_GAIN, Bag
from ..workspace import Workspace
from .state import ROOM, SmallNodes, amounts_of_row, gains_of_cuts, new_small_nodes, offer

_PASSES_MAX_FOR_CLASSES, _PASSES_MAX_FOR_TARGETS = 3, 12  # sorted targets must also be looked up


class _Search(Stage):
    nodes: SmallNodes
    bag: Bag
    passes_max: int  # beyond which sorting is quicker
    serial: int  # of the nodes that the next four are for
    tag_bits: int
    key_shift: int
    tails: Int32Vectors  # the words without their keys
    pairs: Int64s  # for targets: each row's weight and first amount
    merges: Int32s  # for each number of blocks, the pairs of them to merge, as their first rows
    merges_start: Int32s
    # By place in the sorted order.
    words: Int32Vectors
    places: Int32Vectors  # of the rows, among the lanes of all vectors
    sorted_pairs: Int64s
    weights: Int32Vectors
    amounts: Int32Vectors  # of one channel, or for classes the channel itself
    left_weights: Float32Vectors
    right_weights: Float32Vectors
    terms: Float32Vectors  # of all channels but the first


@functools.cache
def _merge_plans() -> dict[str, np.ndarray]:
    plans = [np.array(list(comparisons(n_blocks)), np.int32).ravel() for n_blocks in range(ROOM // BLOCK)]
    return {"merges": np.concatenate(plans) * BLOCK, "merges_start": np.cumsum([0, *map(len, plans)], dtype=np.int32)}


def new_search(workspace: Workspace) -> Stage:
    criterion = workspace.criterion.narrowed
    return _Search(
        run=_search.given(criterion),
        nodes=workspace.shared(new_small_nodes),
        bag=workspace.bag,
        passes_max=_PASSES_MAX_FOR_TARGETS if criterion.is_regression else _PASSES_MAX_FOR_CLASSES,
        **_merge_plans(),
        **{name: aligned_empty(ROOM * WIDTH, np.int64) for name in ("pairs", "sorted_pairs")},
        **{name: empty_vectors(ROOM) for name in ("tails", "words", "places", "weights", "amounts")},
        **{name: empty_vectors(ROOM, np.float32) for name in ("left_weights", "right_weights", "terms")},
    )


@step
def _search(search: _Search) -> None:
    nodes = search.nodes
    span = lanes.where(nodes.is_searched != 0, nodes.high - nodes.low, 0)
    is_sorted = nodes.n_rows > search.passes_max + 1 and lanes.bits(span > search.passes_max) != 0
    if is_sorted and search.serial != nodes.serial:
        _prepare_words(search)
    if is_sorted and search.key_shift < 31 and not lanes.bits(span >= low_bits(31 - search.key_shift)):
        gains, key = _search_sorted(search)
    else:
        gains, key = _search_cut_by_cut(nodes)
    offer(nodes, gains, key)


@inline
def _search_cut_by_cut(nodes: SmallNodes) -> tuple[Lanes, Lanes]:
    """Each pass also finds the next key."""
    keys, weights, zero = nodes.keys, nodes.weights, lanes.splat(np.int32(0))
    best_gains, best_key = lanes.splat(np.float32(NO_GAIN)), zero
    key = lanes.where(nodes.is_searched != 0, nodes.low, nodes.high)
    while lanes.bits(key < nodes.high):
        weight, amount, n_left, next_key = zero, zero, zero, nodes.high
        for i in range(nodes.n_rows):
            goes_left = keys[i] <= key
            weight = lanes.where(goes_left, weight + weights[i], weight)
            amount = lanes.where(goes_left, amount + amounts_of_row(nodes, 0, i), amount)
            next_key = lanes.where(goes_left, next_key, lanes.minimum(next_key, keys[i]))
        for i in range(nodes.n_rows if nodes.min_leaf_rows > 1 else 0):
            n_left = lanes.where((keys[i] <= key) & (nodes.size > i), n_left + 1, n_left)
        terms = lanes.splat(np.float32(0))
        for channel in range(1, n_scored_channels(nodes)):
            left = zero
            for i in range(nodes.n_rows):
                left = lanes.where(keys[i] <= key, left + amounts_of_row(nodes, channel, i), left)
            terms += nodes.term(nodes, left, nodes.totals[channel], sides_of(nodes, weight))
        gains = gains_of_cuts(nodes, weight, n_left, amount, terms)
        best_key = lanes.where(gains > best_gains, key, best_key)
        best_gains = lanes.maximum(best_gains, gains)
        key = next_key
    return best_gains, best_key


@inline
def _prepare_words(search: _Search) -> None:
    nodes = search.nodes
    search.serial = nodes.serial
    if search.is_regression:
        search.key_shift = search.tag_bits = bit_length(nodes.n_rows - 1)
        for i in range(nodes.n_rows):
            search.tails[i] = lanes.splat(np.int32(i))
            pairs, (first, second) = (
                view(search.pairs + i * WIDTH, np.int32),
                lanes.interleaved(nodes.weights[i], nodes.amounts[i]),
            )
            lanes.store(pairs, first)
            lanes.store(pairs + WIDTH, second)
    else:
        search.tag_bits = bit_length(nodes.n_channels - 1)
        search.key_shift = search.tag_bits + search.bag.weight_bits
        for i in range(nodes.n_rows):
            search.tails[i] = (nodes.weights[i] << search.tag_bits) | nodes.channels[i]


@inline
def _search_sorted(search: _Search) -> tuple[Lanes, Lanes]:
    nodes, words, n_cuts = search.nodes, search.words, search.nodes.n_rows - 1
    _sort(search)
    if search.is_regression:
        for i in range(n_cuts):
            search.places[i] = _tags(search, i) * WIDTH + lanes.positions()
        look_up(search.pairs, view(search.places, np.int32), search.sorted_pairs, n_cuts * WIDTH)
    has_other_terms = n_scored_channels(nodes) > 1
    if search.has_several_channels and has_other_terms:
        _add_other_terms(search, n_cuts)
    left_weight = left_amount = n_left = best_word = lanes.splat(np.int32(0))
    best_gains, no_terms = lanes.splat(np.float32(NO_GAIN)), lanes.splat(np.float32(0))
    for i in range(n_cuts):
        weight, amount = _weight_and_amount(search, i)
        left_weight, left_amount, n_left = left_weight + weight, left_amount + amount, n_left + lanes.minimum(weight, 1)
        gains = gains_of_cuts(nodes, left_weight, n_left, left_amount, search.terms[i] if has_other_terms else no_terms)
        gains = lanes.where((words[i] ^ words[i + 1]) > low_bits(search.key_shift), gains, NO_GAIN)
        best_word = lanes.where(gains > best_gains, words[i], best_word)
        best_gains = lanes.maximum(best_gains, gains)
    return best_gains, (best_word >> search.key_shift) + nodes.low


@inline
def _sort(search: _Search) -> None:
    nodes, words = search.nodes, search.words
    for i in range(nodes.n_rows):
        words[i] = ((nodes.keys[i] - nodes.low) << search.key_shift) | search.tails[i]
    padded = round_up(nodes.n_rows, BLOCK)
    for i in range(nodes.n_rows, padded):
        words[i] = lanes.splat(np.int32(INT32_MAX))
    for i in range(0, padded, BLOCK):
        sort_block(words + i)
    plan = search.merges_start + padded // BLOCK
    for i in range(plan[0], plan[1], 2):
        merge_blocks(words + search.merges[i], words + search.merges[i + 1])


@inline
def _tags(search: _Search, i: int) -> Lanes:
    return search.words[i] & low_bits(search.tag_bits)


@inline
def _weight_and_amount(search: _Search, i: int) -> tuple[Lanes, Lanes]:
    """Of a row in the sorted order, for the first channel."""
    if search.is_regression:
        return lanes.split_pairs(search.sorted_pairs + i * WIDTH)
    weight = (search.words[i] & low_bits(search.key_shift)) >> search.tag_bits
    return weight, lanes.where(_tags(search, i) == 0, weight, 0)


@inline
def _add_other_terms(search: _Search, n_cuts: int) -> None:
    nodes, weights, amounts, terms = search.nodes, search.weights, search.amounts, search.terms
    left = lanes.splat(np.int32(0))
    for i in range(n_cuts):
        weights[i], amounts[i], terms[i] = (
            _weight_and_amount(search, i)[0],
            _tags(search, i),
            lanes.splat(np.float32(0)),
        )
        left += weights[i]
        search.left_weights[i], search.right_weights[i] = sides_of(nodes, left)
    for channel in range(1, nodes.n_channels):
        if search.is_regression:
            by_row = view(nodes.amounts + channel * nodes.n_rows, np.int32)
            look_up(by_row, view(search.places, np.int32), view(amounts, np.int32), n_cuts * WIDTH)
        left, total = lanes.splat(np.int32(0)), nodes.totals[channel]
        for i in range(n_cuts):
            left = (
                left + amounts[i]
                if search.is_regression
                else lanes.where(amounts[i] == channel, left + weights[i], left)
            )
            terms[i] += nodes.term(nodes, left, total, Sides(search.left_weights[i], search.right_weights[i]))
