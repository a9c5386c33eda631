"""Which steps make which tree, and the working memory that the optional ones need.

step        plain               swapped for
summarise   classes, targets    general: several outputs, Poisson, absolute error, monotonic, sparse X
search      search.py           sweep: the same cases
propose     ranks               cuts (ExtraTrees), projections (Forest-RC)
rekey                           missing values, levels
choose                          ranked (gain ratio, top_features), sparse
grow        depth first         best first (max_leaves)
amend_bag                       balanced classes, synthetic rows
score_levels                    columns with many levels
prune                           cost-complexity
"""

import numpy as np

from ..compile.structs import CACHE_LINE
from ..data.matrix import Stored, gather_column
from ..data.sorting import new_sorter
from ..forest.arrays import LINEAR_TERM
from ..sampling.bags import Sampling
from . import balance
from . import best_first as sizes
from . import synthetic as contrast
from .candidates import categories as levels
from .candidates import level_scores, projections
from .candidates import missing as rekey
from .candidates import random_cuts as cuts
from .candidates.descriptions import describe_split
from .candidates.ranks import propose_ranks
from .criteria import absolute as medians
from .criteria.criterion import score_for
from .optional_state import Columns, Levels, Queue, Sweep, Values
from .plan import Inputs, Settings
from .splitting import ranked_choice as choices
from .splitting import sparse, sweep
from .splitting.few_keys import search_few_keys
from .splitting.histogram import COPIES
from .splitting.search import search
from .splitting.small_sort import search_ordered
from .state import Grower, Recipe
from .summaries import general
from .summaries.one_output import NARROW_CLASS_WEIGHT_MAX, summarise_classes, summarise_targets
from .tree import grow_depth_first
from .workspace import new_nodes

_FEW_VALUES = 16  # without such a column, few_keys.py is not worth compiling


def equip(
    grower: Grower, inputs: Inputs, settings: Settings, sampling: Sampling, scores: dict[str, np.ndarray]
) -> None:
    """`scores` is where the trees write the scores of levels, if any column has them."""
    room = grower.scratch.spare_stride
    grower.recipe = Recipe(grow=grow_depth_first)
    if settings.balance_bags:
        grower.recipe.amend_bag, grower.real_weight = balance.balance_bag, np.empty(sampling.n_rows)
    swept = settings.criterion in ("poisson", "absolute_error") or settings.monotonic is not None
    swept = swept or inputs.sparse or grower.targets.n_outputs > 1
    ranked = settings.criterion == "gain_ratio" or settings.top_features > 1
    if swept or ranked or inputs.has_levels:
        grower.scratch.sorter = new_sorter(max(room, settings.max_features))
    if not inputs.sparse and (inputs.has_levels or settings.random_cuts or settings.combined > 1):
        grower.values = Values(gather=gather_column.given(Stored.like(inputs.X)), column=np.zeros(room))
    if swept:
        _equip_sweep(grower, room)
    else:
        has_few_keys = settings.combined == 1 and (settings.random_cuts or inputs.ranks.n_distinct.min() <= _FEW_VALUES)
        _equip_buckets(grower, settings.criterion, sampling, has_few_keys)
    if inputs.sparse:
        _equip_sparse(grower, inputs, settings)
    elif settings.random_cuts or settings.combined > 1:
        _equip_values(grower, inputs, settings, room)
    else:
        _equip_ranks(grower, inputs)
    if inputs.has_levels and settings.combined == 1:
        _equip_levels(grower, int(inputs.levels.max()) + 1, ordered=not settings.random_cuts)
    if scores:
        # Real and synthetic rows have the same levels equally often, so there the targets could give no order.
        grower.scorer = level_scores.new_scorer(scores, grower.targets, room, at_random=inputs.contrast)
        grower.recipe.score_levels = level_scores.score_levels
        grower.recipe.key_by_scores = None if settings.random_cuts else level_scores.key_by_scores
    if ranked:
        count = settings.max_features
        grower.queue = Queue(gain=np.empty(count), score=np.empty(count), fields=np.empty(count, np.int32))
        grower.recipe.choose = choices.choose_among_ranked
    if settings.max_leaves or settings.ccp_alpha:
        _equip_sizes(grower, settings, 2 * room)


def _equip_buckets(grower: Grower, criterion: str, sampling: Sampling, has_few_keys: bool) -> None:
    whole_weight, narrow, recipe = grower.targets.whole_weight, grower.real_weight is None, grower.recipe
    if criterion == "squared_error":
        score = score_for(criterion, narrow)
        recipe.set(summarise=summarise_targets, search_wide=search.given(score_for(criterion, False)))
    else:
        heaviest = max(sampling.n_rows, sampling.draws.sum()) * (1 if whole_weight is None else int(whole_weight.max()))
        score = score_for("gini" if criterion == "gini" else "entropy", narrow and heaviest < NARROW_CLASS_WEIGHT_MAX)
        recipe.set(summarise=summarise_classes.given(score), search_wide=search.given(score))
    recipe.search_narrow = search.given(score)
    if score.narrow_sums:
        recipe.search_ordered = search_ordered.given(score)
        recipe.search_few_keys = search_few_keys.given(score) if has_few_keys else None


def _equip_sweep(grower: Grower, room: int) -> None:
    n_values, n_outputs = grower.targets.n_values, grower.targets.n_outputs
    by_node = {name: np.empty(2 * room) for name in ("lower", "upper", "middle")}
    grower.sweep = Sweep(left=np.empty(n_values), channel_of=np.empty(n_values, np.int32), **by_node)
    grower.recipe.set(summarise=general.summarise_general, search_wide=sweep.search_sorted)
    if grower.limits.absolute:
        grower.sweep.set(position=np.empty(n_outputs * room, np.int32), links=np.empty(2 * room, np.int32))
        grower.sweep.set(ordered=np.zeros(3 * room), sides=np.empty(3 * room))
        grower.recipe.set(order_targets=medians.order_targets, absolute_gains=medians.absolute_gains)


def _equip_ranks(grower: Grower, inputs: Inputs) -> None:
    grower.recipe.propose, grower.ranks = propose_ranks, inputs.ranks
    grower.node.differing = np.empty(inputs.ranks.row_bytes + 2 * CACHE_LINE, np.uint8)
    if inputs.has_levels or inputs.ranks.has_missing.any():
        grower.recipe.rekey = rekey.rekey
    if inputs.contrast:
        if inputs.has_levels:
            grower.values.gather = contrast.gather_cells
        grower.ranks, grower.contrast = contrast.with_room_for_contrast(inputs.ranks, inputs.matrix)
        grower.matrix, grower.recipe.amend_bag = grower.contrast, contrast.redraw_contrast


def _equip_values(grower: Grower, inputs: Inputs, settings: Settings, room: int) -> None:
    if settings.combined == 1:
        grower.recipe.set(propose=cuts.propose_cuts, describe=describe_split)
        return
    centre, spread = inputs.standardisation
    grower.values.set(
        centre=centre, spread=spread, projected=np.zeros(room), chance_start=np.zeros(len(centre) + 1, np.int64)
    )
    grower.values.set(taken=np.empty(settings.combined, np.int64), terms=np.empty(settings.combined * LINEAR_TERM))
    grower.pool_size = 4 * (settings.max_features + len(centre)) + 16  # tries, since constant projections do not count
    grower.recipe.set(propose=projections.propose_projections, describe=projections.describe_projection)


def _equip_levels(grower: Grower, n_levels: int, ordered: bool) -> None:
    n_channels = grower.targets.n_values
    grower.levels = Levels(
        present=np.empty(n_levels + 1, np.int32),
        both=np.zeros(COPIES * n_levels, np.int64),
        key=np.empty(n_levels, np.int32),
        weight=np.empty(n_levels),
        score=np.empty(n_levels),
        direction=np.empty(n_channels),
        table=np.empty((levels.EXHAUSTIVE_MAX + 2) * n_channels),
    )
    grower.recipe.set(order_levels=levels.order_levels if ordered else None, describe=describe_split)


def _equip_sparse(grower: Grower, inputs: Inputs, settings: Settings) -> None:
    n_rows, n_features = inputs.X.shape
    by_column, n_words = inputs.by_column, n_features // 64 + 1
    # A drawn column costs all of its entries, while a node's rows are read twice.
    by_rows_below = max(16, 2 * settings.max_features * n_rows // n_features)
    n_entries = np.sort(np.diff(inputs.matrix.row_start))[-by_rows_below:].sum() + 1
    grower.columns = Columns(
        start=by_column.start,
        row=by_column.row,
        value=by_column.value,
        place_of=np.zeros(n_rows, np.int32),
        in_pool=np.empty(n_words, np.int64),
        present=np.zeros(n_words, np.int64),
        listed=np.empty(n_features + 1, np.int32),
        count=np.zeros(n_features, np.int32),
        entry_place=np.empty(n_entries, np.int32),
        entry_value=np.empty(n_entries),
        by_rows_below=by_rows_below if n_entries < 2**31 else 0,
        random_cuts=settings.random_cuts,
    )
    grower.recipe.set(choose=sparse.choose_sparse, describe=describe_split)


def _equip_sizes(grower: Grower, settings: Settings, n_nodes: int) -> None:
    grower.as_leaves = new_nodes(n_nodes, 0)
    fields = np.empty(sizes.QUEUE_FIELDS * n_nodes, np.int32)
    grower.waiting = Queue(gain=np.empty(n_nodes), score=np.empty(n_nodes), fields=fields)
    if settings.max_leaves:
        grower.recipe.grow = sizes.grow_best_first
    if settings.ccp_alpha:
        grower.recipe.prune = sizes.prune_by_cost
