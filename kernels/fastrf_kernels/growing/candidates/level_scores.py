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

from ...compile.kernel import Stage, inline, step, subroutine
from ...compile.structs import Bytes, Float64s, Int32s, Int64s, Uint16s
from ...data.sorting import UNEVEN_KEYS, Sorter, new_sorter, sort
from ...forest.arrays import OTHER_LEVEL, starts_of
from ...forest.routing import score_place
from ...sampling import streams
from ...sampling.bags import FOLDS, fold_of
from ...sampling.random import random_below, random_bits, random_fraction
from ...simd.numbers import greater, int64
from ...simd.pointers import is_set, zero_bytes
from ..plan import FEW_LEVELS
from ..state import Bag, Pool, Targets
from ..workspace import Workspace
from .cells import Reader, new_reader, read_column
from .scored import RowScores, is_scored, new_row_scores, scores_by_row

# Classes share channels, in another way for each tree, where a tally of levels by classes would dwarf the bag.
_CHANNELS_MIN, _TALLIED_PER_ROW = 16, 8
_WHOLE_BAG = FOLDS  # its tally follows those of the folds
_NO_FOLD = FOLDS + 1  # its tally is empty
_COMMON_ROWS, _SURE_ROWS = 100, 5
_LEAST_SPREAD = 1e-3  # of the levels' true means, as a share of the target's variance
_GRID = 1 << 20  # steps in a standard deviation; rounding to them keeps equal means equal
_N_RANKS = 2**16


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


class Scorer(Stage):
    bag: Bag
    targets: Targets
    groups: Int32s  # optional, by row of X
    pool: Pool
    reader: Reader
    row_scores: RowScores
    score_start: Int64s  # these three are the forest's own arrays
    level_scores: Uint16s
    fold_scores: Uint16s
    width: int  # of one row of them
    at_random: int  # whether levels are put in a random order instead
    channels_by_feature: Int64s  # one, but for three or more classes
    # By row of the bag.
    folds: Bytes
    weights: Float64s
    amounts: Float64s
    channels: Int32s
    places: Int32s  # of their levels in the run of scores
    # Of the column being scored.
    seed: int
    n_channels: int
    means: Float64s  # by channel
    variance: float
    prior_rows: float
    direction: Float64s  # by class, output or channel
    channel_of: Int32s  # by class
    tallies: Float64s
    sorter: Sorter


def new_scorer(workspace: Workspace) -> Stage:
    targets = workspace.targets
    room = workspace.room
    sizes = np.diff(workspace.scores["score_start"])
    has_many_classes = targets.labels is not None and targets.n_outputs == 1 and targets.n_values > 2
    most_channels = np.maximum(_CHANNELS_MIN, _TALLIED_PER_ROW * room // np.maximum(sizes, 1))
    n_channels = np.minimum(targets.n_values if has_many_classes else 1, most_channels)
    return Scorer(
        run=_score_levels,
        bag=workspace.bag,
        targets=targets,
        groups=workspace.bagger.groups,
        pool=workspace.pool,
        reader=new_reader(workspace),
        row_scores=workspace.shared(new_row_scores),
        **workspace.scores,
        width=sizes.sum(),
        # Real and synthetic rows have the same levels equally often, so there the targets could give no order.
        at_random=workspace.inputs.contrast,
        channels_by_feature=n_channels,
        folds=np.empty(room, np.uint8),
        weights=np.empty(room),
        amounts=np.empty(room),
        channels=np.zeros(room, np.int32),
        places=np.empty(room, np.int32),
        means=np.zeros(targets.n_values),
        direction=np.empty(targets.n_values),
        channel_of=np.empty(targets.n_values, np.int32),
        tallies=np.empty(np.max(sizes * (n_channels + 1)) * (_NO_FOLD + 1)),
        sorter=new_sorter(sizes.max() + min(room, FOLDS * sizes.max())),
    )


@step
def _score_levels(scorer: Scorer, tree: int, tree_seed: int) -> None:
    _weigh_bag(scorer, tree_seed)
    n_scored = 0
    for place in range(scorer.pool.size):
        feature = scorer.pool.features[place]
        if is_scored(scorer.row_scores, feature):
            scorer.seed = random_bits(random_bits(tree_seed, streams.LEVEL_SCORES), feature)
            scorer.n_channels = scorer.channels_by_feature[feature]
            if scorer.n_channels > 1:
                _enter_classes(scorer)
            elif n_scored == 0 or scorer.targets.n_outputs > 1:
                _enter_projections(scorer)
            _score_column(scorer, tree, feature)
            n_scored += 1


@inline
def _weigh_bag(scorer: Scorer, tree_seed: int) -> None:
    """Weights have a mean of 1. Copies of a row count once, since they are no further evidence."""
    whole_weight, total = scorer.targets.whole_weight, 0.0
    for i in range(scorer.bag.size):
        row = scorer.bag.rows[i]
        weight = scorer.bag.real_weight[row] if is_set(scorer.bag.real_weight) else 1.0
        scorer.weights[i] = weight * whole_weight[row] if is_set(whole_weight) else weight
        scorer.folds[i] = fold_of(tree_seed, scorer.groups[row] if is_set(scorer.groups) else row)
        total += scorer.weights[i]
    factor = scorer.bag.size / total
    for i in range(scorer.bag.size):
        scorer.weights[i] *= factor


@inline
def _enter_projections(scorer: Scorer) -> None:
    """Each row adds its weight times its centred target to the one channel."""
    targets, total, squares = scorer.targets, 0.0, 0.0
    for value in range(targets.n_values):
        is_last = value == targets.n_values - 1
        scorer.direction[value] = is_last if targets.n_outputs == 1 else random_fraction(scorer.seed, value) - 0.5
    for i in range(scorer.bag.size):
        projected = 0.0
        for output in range(targets.n_outputs):
            at = output * targets.n_rows + scorer.bag.rows[i]
            if is_set(targets.labels):
                projected += scorer.direction[targets.labels[at]]
            else:
                projected += scorer.direction[output] * targets.values[at]
        scorer.amounts[i] = projected
        total += projected * scorer.weights[i]
    mean = total / scorer.bag.size
    for i in range(scorer.bag.size):
        centred = scorer.amounts[i] - mean
        scorer.amounts[i] = centred * scorer.weights[i]
        squares += centred * scorer.amounts[i]
    scorer.variance = squares / scorer.bag.size


@inline
def _enter_classes(scorer: Scorer) -> None:
    """Each row adds its weight to its class's channel. Classes are shuffled, and favoured by a random factor."""
    for label in range(scorer.targets.n_values):
        other = random_below(scorer.seed, label, label + 1)
        scorer.channel_of[label] = scorer.channel_of[other]
        scorer.channel_of[other] = label % scorer.n_channels
    zero_bytes(scorer.means, 8 * scorer.n_channels)
    for i in range(scorer.bag.size):
        scorer.channels[i] = scorer.channel_of[scorer.bag.labels[i]]
        scorer.amounts[i] = scorer.weights[i]
        scorer.means[scorer.channels[i]] += scorer.weights[i]
    scorer.variance = 0
    for channel in range(scorer.n_channels):
        scorer.means[channel] /= scorer.bag.size
        scorer.variance += scorer.means[channel] * (1 - scorer.means[channel])
        scorer.direction[channel] = 0.5 + random_fraction(scorer.seed, -1 - channel)


@inline
def _score_column(scorer: Scorer, tree: int, feature: int) -> None:
    start = scorer.score_start[feature]
    n_scores = scorer.score_start[feature + 1] - start
    width = scorer.width
    whole = scorer.level_scores + (tree * width + start)
    by_fold = scorer.fold_scores + (tree * FOLDS * width + start)
    _tally(scorer, feature, n_scores)
    scorer.prior_rows = _prior_rows(scorer, n_scores, scorer.bag.size)
    if scorer.prior_rows < np.inf:
        _rank_scores(scorer, _list_scores(scorer, n_scores), whole, by_fold, width)
    row_scores = scores_by_row(scorer.row_scores, feature)
    for i in range(scorer.bag.size):
        row_scores[scorer.bag.rows[i]] = by_fold[scorer.folds[i] * width + scorer.places[i]]


@inline
def _tally_of(scorer: Scorer, place: int, fold: int) -> Float64s:
    """A level's weight in a fold, then its sum in each channel."""
    return scorer.tallies + (place * (_NO_FOLD + 1) + fold) * (scorer.n_channels + 1)


@inline
def _tally(scorer: Scorer, feature: int, n_scores: int) -> None:
    levels = read_column(scorer.reader, feature, scorer.bag.rows, scorer.bag.size)
    zero_bytes(scorer.tallies, 8 * n_scores * (_NO_FOLD + 1) * (scorer.n_channels + 1))
    for i in range(scorer.bag.size):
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
    differed by fold would blur such levels into each other, and hide those that matter through another column. A level
    that lies in one group is never settled, since its rows are no evidence for each other.
    """
    weight = _tally_of(scorer, place, _WHOLE_BAG)[0]
    is_settled = weight >= _COMMON_ROWS or weight >= greater(_SURE_ROWS, scorer.prior_rows)
    in_fold = _tally_of(scorer, place, fold)[0]
    is_settled &= not (is_set(scorer.groups) and in_fold == weight)
    return in_fold > 0 and not (is_settled or scorer.at_random)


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
                keys[count] = _score(scorer, place, fold)
                items[count] = place * (FOLDS + 1) + fold
                count += 1
    return count


@subroutine
def _score(scorer: Scorer, place: int, fold: int) -> int:
    """The level's score without one fold. It is 0 where that leaves no row."""
    whole = _tally_of(scorer, place, _WHOLE_BAG)
    left_out = _tally_of(scorer, place, fold)
    weight = whole[0] - left_out[0]
    favoured = 0
    most = -np.inf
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
    sort(scorer.sorter, count, UNEVEN_KEYS)
    keys = scorer.sorter.keys
    items = scorer.sorter.items
    n_distinct = 1
    rank = 0
    for i in range(1, count):
        n_distinct += keys[i] != keys[i - 1]
    shared_by = (n_distinct + _N_RANKS - 1) // _N_RANKS
    for i in range(count):
        rank += i > 0 and keys[i] != keys[i - 1]
        place = items[i] // (FOLDS + 1)
        listed_fold = items[i] % (FOLDS + 1)
        if listed_fold != _WHOLE_BAG:
            by_fold[listed_fold * width + place] = rank // shared_by
            continue
        whole[place] = rank // shared_by
        for fold in range(FOLDS):
            if not _has_own_score(scorer, place, fold):
                by_fold[fold * width + place] = whole[place]
