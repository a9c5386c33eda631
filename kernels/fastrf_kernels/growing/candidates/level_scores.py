"""Give each level of a column one score for the whole tree, so that the column is split like a numeric one.

Ordering levels within each node lets a column of rare levels fit any target: it wins every split and predicts nothing.
A score is instead the level's mean target in the bag, shrunk towards the bag's mean. A row of the bag is split by the
score that the other folds give its level, so its own target cannot help it; a new row gets that of the whole bag.

Several outputs are first reduced to one number, along a random direction for each tree and column. Three or more
classes have no mean: levels are grouped by the class that they favour most, and ordered within a group by how much.
Only the order of the scores matters, so they are kept as ranks.
"""

import math
from typing import Any

import numpy as np

from ...compile.kernel import call, inline, step, subroutine
from ...compile.structs import Float64s, Uint16s
from ...data.sorting import new_sorter, sort
from ...forest.arrays import FOLDS, OTHER_LEVEL, SCORED, starts_of
from ...predicting.routing import score_place
from ...sampling.bags import fold_of
from ...sampling.random import random_below, random_bits, random_fraction
from ...simd import lanes
from ...simd.lookups import look_up
from ...simd.pointers import INT32_MAX, greater, int64, is_set, zero_bytes
from ..optional_state import Scorer
from ..state import Grower, Targets

FEW_LEVELS = 8  # columns with no more are split into the best subsets
# Classes share channels, in another way for each tree, where a tally of levels by classes would dwarf the bag.
_CHANNELS_MIN, _TALLIED_PER_ROW = 16, 8
_WHOLE_BAG = FOLDS  # its tally follows those of the folds
_NO_FOLD = FOLDS + 1  # its tally is empty
_COMMON_ROWS, _SURE_ROWS = 100, 5
_LEAST_SPREAD = 1e-3  # of the levels' true means, as a share of the target's variance
_GRID = 1 << 20  # steps in a standard deviation; rounding to them keeps equal means equal
_N_RANKS = 2**16
_COLUMN_STREAM = 7


def new_scores(n_levels: np.ndarray, n_trees: int) -> dict[str, Any]:
    """The fields of ForestArrays, for the columns that have many levels. Pages left as zeros cost nothing."""
    starts = starts_of(np.where(n_levels > FEW_LEVELS, n_levels - OTHER_LEVEL, 0))
    if not starts[-1]:
        return {}
    size = n_trees * starts[-1]
    return {
        "score_start": starts,
        "level_scores": np.zeros(size, np.uint16),
        "fold_scores": np.zeros(FOLDS * size, np.uint16),
    }


def new_scorer(scores: dict[str, np.ndarray], targets: Targets, bag_room: int, at_random: bool) -> Scorer:
    sizes = np.diff(scores["score_start"])
    has_many_classes = targets.labels is not None and targets.n_outputs == 1 and targets.n_values > 2
    n_channels = np.minimum(
        targets.n_values if has_many_classes else 1,
        np.maximum(_CHANNELS_MIN, _TALLIED_PER_ROW * bag_room // np.maximum(sizes, 1)),
    )
    return Scorer(
        **scores,
        at_random=at_random,
        column_of=np.where(sizes > 0, np.cumsum(sizes > 0) - 1, -1).astype(np.int32),
        row_scores=np.zeros(np.count_nonzero(sizes) * targets.n_rows, np.uint16),
        folds=np.empty(bag_room, np.uint8),
        weights=np.empty(bag_room),
        amounts=np.empty(bag_room),
        channels=np.zeros(bag_room, np.int32),
        places=np.empty(bag_room, np.int32),
        channels_by_feature=n_channels,
        means=np.zeros(targets.n_values),
        direction=np.empty(targets.n_values),
        channel_of=np.empty(targets.n_values, np.int32),
        tallies=np.empty(np.max(sizes * (n_channels + 1)) * (_NO_FOLD + 1)),
        sorter=new_sorter(sizes.max() + min(bag_room, FOLDS * sizes.max())),
    )


@inline
def is_scored(grower: Grower, feature: int) -> bool:
    return grower.recipe.score_levels != 0 and grower.scorer.column_of[feature] >= 0


@inline
def row_scores_of(grower: Grower, feature: int) -> Uint16s:
    return grower.scorer.row_scores + grower.scorer.column_of[feature] * grower.targets.n_rows


@step
def score_levels(grower: Grower, tree: int) -> None:
    scorer, tree_seed, n_scored = grower.scorer, grower.seeds[tree], 0
    _weigh_bag(grower, tree_seed)
    for place in range(grower.pool_size):
        feature = grower.pool[place]
        if scorer.column_of[feature] >= 0:
            scorer.seed = random_bits(random_bits(tree_seed, _COLUMN_STREAM), feature)
            scorer.n_channels = scorer.channels_by_feature[feature]
            if scorer.n_channels > 1:
                _enter_classes(grower)
            elif n_scored == 0 or grower.targets.n_outputs > 1:
                _enter_projections(grower)
            _score_column(grower, tree, feature)
            n_scored += 1


@inline
def _weigh_bag(grower: Grower, tree_seed: int) -> None:
    """Weights have a mean of 1. Copies of a row count once, since they are no further evidence."""
    scorer, whole_weight, total = grower.scorer, grower.targets.whole_weight, 0.0
    for i in range(grower.bag_size):
        row = grower.rows[i]
        weight = grower.real_weight[row] if is_set(grower.real_weight) else 1.0
        scorer.weights[i] = weight * whole_weight[row] if is_set(whole_weight) else weight
        scorer.folds[i] = fold_of(tree_seed, row)
        total += scorer.weights[i]
    factor = grower.bag_size / total
    for i in range(grower.bag_size):
        scorer.weights[i] *= factor


@inline
def _enter_projections(grower: Grower) -> None:
    """Each row adds its weight times its centred target to the one channel."""
    scorer, targets, total, squares = grower.scorer, grower.targets, 0.0, 0.0
    for value in range(targets.n_values):
        is_last = value == targets.n_values - 1
        scorer.direction[value] = is_last if targets.n_outputs == 1 else random_fraction(scorer.seed, value) - 0.5
    for i in range(grower.bag_size):
        projected = 0.0
        for output in range(targets.n_outputs):
            at = output * targets.n_rows + grower.rows[i]
            if is_set(targets.labels):
                projected += scorer.direction[targets.labels[at]]
            else:
                projected += scorer.direction[output] * targets.values[at]
        scorer.amounts[i] = projected
        total += projected * scorer.weights[i]
    mean = total / grower.bag_size
    for i in range(grower.bag_size):
        centred = scorer.amounts[i] - mean
        scorer.amounts[i] = centred * scorer.weights[i]
        squares += centred * scorer.amounts[i]
    scorer.variance = squares / grower.bag_size


@inline
def _enter_classes(grower: Grower) -> None:
    """Each row adds its weight to its class's channel. Classes are shuffled, and favoured by a random factor."""
    scorer = grower.scorer
    for label in range(grower.targets.n_values):
        other = random_below(scorer.seed, label, label + 1)
        scorer.channel_of[label] = scorer.channel_of[other]
        scorer.channel_of[other] = label % scorer.n_channels
    zero_bytes(scorer.means, 8 * scorer.n_channels)
    for i in range(grower.bag_size):
        scorer.channels[i], scorer.amounts[i] = scorer.channel_of[grower.labels[i]], scorer.weights[i]
        scorer.means[scorer.channels[i]] += scorer.weights[i]
    scorer.variance = 0
    for channel in range(scorer.n_channels):
        scorer.means[channel] /= grower.bag_size
        scorer.variance += scorer.means[channel] * (1 - scorer.means[channel])
        scorer.direction[channel] = 0.5 + random_fraction(scorer.seed, -1 - channel)


@inline
def _score_column(grower: Grower, tree: int, feature: int) -> None:
    scorer, start = grower.scorer, grower.scorer.score_start[feature]
    n_scores, width = scorer.score_start[feature + 1] - start, scorer.score_start[grower.matrix.n_features]
    whole, by_fold = scorer.level_scores + (tree * width + start), scorer.fold_scores + (tree * FOLDS * width + start)
    _tally(grower, feature, n_scores)
    scorer.prior_rows = _prior_rows(scorer, n_scores, grower.bag_size)
    if scorer.prior_rows < np.inf:
        _rank_scores(scorer, _list_scores(scorer, n_scores), whole, by_fold, width)
    row_scores = row_scores_of(grower, feature)
    for i in range(grower.bag_size):
        row_scores[grower.rows[i]] = by_fold[scorer.folds[i] * width + scorer.places[i]]


@inline
def _tally_of(scorer: Scorer, place: int, fold: int) -> Float64s:
    """A level's weight in a fold, then its sum in each channel."""
    return scorer.tallies + (place * (_NO_FOLD + 1) + fold) * (scorer.n_channels + 1)


@inline
def _tally(grower: Grower, feature: int, n_scores: int) -> None:
    scorer, levels = grower.scorer, grower.values.column
    call(grower.values.gather, grower.matrix, grower.rows, grower.bag_size, feature, levels)
    zero_bytes(scorer.tallies, 8 * n_scores * (_NO_FOLD + 1) * (scorer.n_channels + 1))
    for i in range(grower.bag_size):
        scorer.places[i] = score_place(levels[i], n_scores)
        tally = _tally_of(scorer, scorer.places[i], scorer.folds[i])
        tally[0] += scorer.weights[i]
        tally[1 + scorer.channels[i]] += scorer.amounts[i]
    for place in range(n_scores):
        whole = _tally_of(scorer, place, _WHOLE_BAG)
        for fold in range(FOLDS):
            tally = _tally_of(scorer, place, fold)
            for field in range(scorer.n_channels + 1 if tally[0] else 0):
                whole[field] += tally[field]


@inline
def _prior_rows(scorer: Scorer, n_scores: int, n_rows: int) -> float:
    """How many rows the bag's mean is worth: the variance within levels over that between their true means.

    Both come from a one-way analysis of variance. The result is infinite if the levels can tell nothing.
    """
    n_present, between, squared_weights = 0, 0.0, 0.0
    for place in range(n_scores):
        whole = _tally_of(scorer, place, _WHOLE_BAG)
        if whole[0] > 0:
            n_present += 1
            squared_weights += whole[0] * whole[0]
            for channel in range(scorer.n_channels):
                excess = whole[1 + channel] - whole[0] * scorer.means[channel]
                between += excess * excess / whole[0]
    if n_present < 2 or n_present == n_rows or not scorer.variance > 0:
        return np.inf
    within = greater(0, scorer.variance * n_rows - between) / (n_rows - n_present)
    spread = (between - (n_present - 1) * within) / (n_rows - squared_weights / n_rows)
    return within / greater(_LEAST_SPREAD * scorer.variance, spread)


@inline
def _has_own_score(scorer: Scorer, place: int, fold: int) -> bool:
    """Otherwise the fold takes the whole bag's score for the level.

    It does so where the level is common, or outweighs the prior, since there is then little to overfit. Scores that
    differed by fold would blur such levels into each other, and hide those that matter through another column.
    """
    weight = _tally_of(scorer, place, _WHOLE_BAG)[0]
    is_settled = weight >= _COMMON_ROWS or weight >= greater(_SURE_ROWS, scorer.prior_rows)
    return _tally_of(scorer, place, fold)[0] > 0 and not (is_settled or scorer.at_random)


@inline
def _list_scores(scorer: Scorer, n_scores: int) -> int:
    """Put the scores in the sorter, each with its place and fold as the item. Gives their number."""
    keys, items, count = scorer.sorter.keys, scorer.sorter.items, 0
    for place in range(n_scores):
        keys[count] = random_below(scorer.seed, place, _GRID) if scorer.at_random else _score(scorer, place, _NO_FOLD)
        items[count] = place * (FOLDS + 1) + _WHOLE_BAG
        count += 1
        for fold in range(FOLDS):
            if _has_own_score(scorer, place, fold):
                keys[count], items[count] = _score(scorer, place, fold), place * (FOLDS + 1) + fold
                count += 1
    return count


@subroutine
def _score(scorer: Scorer, place: int, fold: int) -> int:
    """The level's score without one fold. It is 0 where that leaves no row."""
    whole, left_out = _tally_of(scorer, place, _WHOLE_BAG), _tally_of(scorer, place, fold)
    weight, favoured, most = whole[0] - left_out[0], 0, -np.inf
    if weight <= 0:
        return 0
    for channel in range(scorer.n_channels):
        excess = (whole[1 + channel] - left_out[1 + channel] - weight * scorer.means[channel]) / (
            weight + scorer.prior_rows
        )
        if scorer.n_channels == 1:
            return int64(np.rint(excess / math.sqrt(scorer.variance) * _GRID))
        if excess * scorer.direction[channel] > most:
            favoured, most = channel, excess * scorer.direction[channel]
    return int64(np.rint((2 * favoured + most) * _GRID))  # `most` is from 0 to 1.5, so the groups stay apart


@inline
def _rank_scores(scorer: Scorer, count: int, whole: Uint16s, by_fold: Uint16s, width: int) -> None:
    sort(scorer.sorter, count, 14)
    keys, items, n_distinct, rank = scorer.sorter.keys, scorer.sorter.items, 1, 0
    for i in range(1, count):
        n_distinct += keys[i] != keys[i - 1]
    shared_by = (n_distinct + _N_RANKS - 1) // _N_RANKS
    for i in range(count):
        rank += i > 0 and keys[i] != keys[i - 1]
        place, listed_fold = items[i] // (FOLDS + 1), items[i] % (FOLDS + 1)
        if listed_fold != _WHOLE_BAG:
            by_fold[listed_fold * width + place] = rank // shared_by
            continue
        whole[place] = rank // shared_by
        for fold in range(FOLDS):
            if not _has_own_score(scorer, place, fold):
                by_fold[fold * width + place] = whole[place]


@step
def key_by_scores(grower: Grower, slot: int) -> int:
    """Replace a candidate's keys by its rows' scores. Gives 1 if they are all equal."""
    batch, size = grower.batch, grower.node.size
    keys = batch.keys + slot * batch.stride
    look_up(row_scores_of(grower, batch.feature[slot]), grower.node.rows, keys, size)
    low = high = lanes.splat(keys[0])
    for i in range(0, size, lanes.WIDTH):
        chunk = lanes.where(lanes.positions() < size - i, lanes.load(keys + i), keys[0])
        lanes.store(keys + i, chunk)
        low, high = lanes.minimum(low, chunk), lanes.maximum(high, chunk)
    batch.kind[slot], batch.low[slot], batch.high[slot] = SCORED, lanes.smallest(low), lanes.largest(high)
    return int64(batch.low[slot] == batch.high[slot])


@inline
def threshold_between_keys(grower: Grower) -> float:
    """Halfway between the highest key that goes left and the lowest that goes right."""
    best, below, above = grower.best, lanes.splat(np.int32(0)), lanes.splat(np.int32(INT32_MAX))
    for i in range(0, grower.node.size, lanes.WIDTH):
        keys = lanes.load(best.keys + i)
        below = lanes.maximum(below, lanes.where(keys <= best.key, keys, 0))
        above = lanes.minimum(above, lanes.where(keys > best.key, keys, INT32_MAX))
    return (lanes.largest(below) + lanes.smallest(above)) / 2
