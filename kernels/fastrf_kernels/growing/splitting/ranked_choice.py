"""Choose by gain ratio, or at random among the best few candidates, instead of taking the greatest gain."""

import math

from ...compile.kernel import inline, step
from ...data.sorting import float_key, sort
from ...sampling.random import random_below
from ..criteria.scalar import left_weight
from ..state import NO_GAIN, Grower
from ..tree import search_candidates

_MEAN_MARGIN = 1 - 1e-6  # equal gains must all reach their mean


@step
def choose_among_ranked(grower: Grower) -> None:
    queue, best, sorter, count, total = grower.queue, grower.best, grower.scratch.sorter, 0, 0.0
    for _ in range(grower.limits.max_features):
        best.gain = NO_GAIN
        search_candidates(grower, 1)
        if best.gain > NO_GAIN:
            queue.gain[count], queue.fields[count] = best.gain, grower.n_drawn
            queue.score[count] = best.gain / _split_information(grower) if grower.limits.gain_ratio else best.gain
            count, total = count + 1, total + best.gain
    n_admitted = 0
    for i in range(count):
        sorter.keys[n_admitted], sorter.items[n_admitted] = float_key(-queue.score[i]), queue.fields[i]
        n_admitted += not grower.limits.gain_ratio or queue.gain[i] * count >= total * _MEAN_MARGIN
    if n_admitted:
        sort(sorter, n_admitted, 14)
        n_best = grower.limits.top_features if grower.limits.top_features < n_admitted else n_admitted
        _search_again(grower, sorter.items[random_below(grower.node.seed, -(1 << 40), n_best)])


@inline
def _split_information(grower: Grower) -> float:
    share = left_weight(grower) / grower.node.total_weight
    return -share * math.log2(share) - (1 - share) * math.log1p(-share) / math.log(2)


@inline
def _search_again(grower: Grower, n_drawn: int) -> None:
    """A pool that ends just after the chosen draw can only repeat it."""
    pool_size, grower.pool_size, grower.n_drawn, grower.best.gain = grower.pool_size, n_drawn, n_drawn - 1, NO_GAIN
    search_candidates(grower, 1)
    grower.pool_size = pool_size
