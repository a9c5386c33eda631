"""Choose by gain ratio, or at random among the best few candidates, instead of taking the greatest gain."""

import math

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Float64s, Int32s
from ...data.sorting import UNEVEN_KEYS, Sorter, float_key, new_sorter, sort
from ...sampling import streams
from ...sampling.random import random_below
from ...simd.numbers import lesser
from ..state import NO_GAIN
from ..workspace import Workspace
from .greatest_gain import Candidates, left_weight, search_candidates

_MEAN_MARGIN = 1 - 1e-6  # equal gains must all reach their mean


class _Chooser(Stage):
    candidates: Candidates
    max_features: int
    top_features: int
    by_gain_ratio: int
    gains: Float64s  # these three are by candidate that has a split
    scores: Float64s
    n_drawn: Int32s  # up to and with it
    sorter: Sorter


def new_ranked_chooser(workspace: Workspace, candidates: Candidates) -> Stage:
    settings = workspace.settings
    return _Chooser(
        run=_choose,
        candidates=candidates,
        max_features=settings.max_features,
        top_features=min(settings.top_features, settings.max_features),
        by_gain_ratio=settings.criterion == "gain_ratio",
        gains=np.empty(settings.max_features),
        scores=np.empty(settings.max_features),
        n_drawn=np.empty(settings.max_features, np.int32),
        sorter=new_sorter(settings.max_features),
    )


@step
def _choose(chooser: _Chooser) -> None:
    candidates = chooser.candidates
    best = chooser.candidates.best
    sorter = chooser.sorter
    count, total_gain = 0, 0.0
    for _ in range(chooser.max_features):
        best.gain = NO_GAIN
        search_candidates(candidates, 1)
        if best.gain > NO_GAIN:
            chooser.gains[count] = best.gain
            chooser.scores[count] = best.gain / _split_information(candidates) if chooser.by_gain_ratio else best.gain
            chooser.n_drawn[count] = candidates.pool.n_drawn
            count += 1
            total_gain += best.gain
    n_admitted = 0
    for i in range(count):
        sorter.keys[n_admitted] = float_key(-chooser.scores[i])
        sorter.items[n_admitted] = chooser.n_drawn[i]
        n_admitted += not chooser.by_gain_ratio or chooser.gains[i] * count >= total_gain * _MEAN_MARGIN
    if n_admitted:
        sort(sorter, n_admitted, UNEVEN_KEYS)
        chosen = random_below(candidates.node.seed, streams.CHOICE_AMONG_BEST, lesser(chooser.top_features, n_admitted))
        _search_again(candidates, sorter.items[chosen])


@inline
def _split_information(candidates: Candidates) -> float:
    share = left_weight(candidates.node, candidates.best) / candidates.node.total_weight
    return -share * math.log2(share) - (1 - share) * math.log1p(-share) / math.log(2)


@inline
def _search_again(candidates: Candidates, n_drawn: int) -> None:
    """A pool that ends just after the chosen draw can only repeat it."""
    pool, whole_size = candidates.pool, candidates.pool.size
    pool.size, pool.n_drawn = n_drawn, n_drawn - 1
    candidates.best.gain = NO_GAIN
    search_candidates(candidates, 1)
    pool.size = whole_size
