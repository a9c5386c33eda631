"""Grow many trees on several threads, into one ForestArrays.

If the largest possible trees would not fit a reservation of modest size, a first round of one tree for each thread
shows how much to reserve. A further round is needed only when an estimate turns out too low, or a fit long.
"""

from typing import Any, NamedTuple

import numpy as np

from ..forest.arrays import LINEAR_TERM, ForestArrays
from ..forest.editing import tidied, with_all_columns, without_unused_scores
from ..parallel.tasks import Progress, run
from ..sampling.bags import Sampling
from ..scalars import plain_number
from .bag_record import BagRecord
from .candidates.level_scores import new_scores
from .collect import Collector
from .plan import Inputs, Response, Settings, check_plan, scores_levels, units_of, usable_levels, with_limits_in_units
from .recipes import new_grower, recipe_for
from .sparse_input import compacted
from .tree import Grower, grow_tree
from .workspace import Workspace, new_targets, node_arrays

_UNSEEN_VALUES_MAX = 1 << 25  # nodes and table values that are reserved before any tree is seen
_SPLIT_VALUES_PER_ROW = 16
_THREAD_WORK = 20_000  # rows times candidates times trees that repay setting up one more thread
# A fit is watched for Ctrl-C from a second thread, which costs some milliseconds. So that starts only after this much
# work, in rows of nodes times candidates, unless a single tree might take seconds.
_UNWATCHED_WORK, _LONG_TREE_WORK = 1 << 27, 1 << 34


class _Room(NamedTuple):
    """For one tree. No tree has more nodes; one with a longer table is grown again."""

    nodes: int
    table: int


def grow_forest(
    inputs: Inputs,
    response: Response,
    settings: Settings,
    sampling: Sampling,
    seeds: np.ndarray,
    progress: Progress = None,
    bag_record: BagRecord | None = None,
) -> ForestArrays:
    """Grow one tree for each seed. The result does not depend on `inputs.threads`.

    A `bag_record` is filled in. Trees must not then be pruned or grown best first.
    """
    settings = Settings(*map(plain_number, settings))
    check_plan(inputs, response, settings)
    if not inputs.sparse:
        return _grow_checked(inputs, response, settings, sampling, seeds, progress, bag_record)
    compact, settings, kept = compacted(inputs, settings)
    forest = _grow_checked(compact, response, settings, sampling, seeds, progress, bag_record)
    return with_all_columns(forest, kept, inputs.X.shape[1])


def _grow_checked(
    inputs: Inputs,
    response: Response,
    settings: Settings,
    sampling: Sampling,
    seeds: np.ndarray,
    progress: Progress,
    bag_record: BagRecord | None,
) -> ForestArrays:
    units = units_of(response)
    settings = with_limits_in_units(settings, units)
    targets = new_targets(response, sampling, units)
    scores = _new_scores(inputs, settings, len(seeds))
    recipe = recipe_for(inputs, targets, settings)
    is_standardised = settings.combined > 1 and settings.standardise
    standardisation = inputs.standardisation(sampling.mean_copies > 0) if is_standardised else None
    shared = (
        inputs,
        targets,
        settings,
        sampling,
        recipe.criterion,
        scores,
        standardisation,
        recipe.small_nodes is not None,
    )
    n_rows = sampling.most_distinct_rows
    threads = min(inputs.threads, len(seeds), 1 + n_rows * settings.max_features * len(seeds) // _THREAD_WORK)
    growers = [new_grower(recipe, Workspace(*shared), seeds, bag_record) for _ in range(threads)]
    work_per_row = max(settings.max_features, 4) * (1 + response.n_values // 16)
    may_be_long = n_rows * n_rows * work_per_row > _LONG_TREE_WORK  # at worst each split takes off one row
    unwatched_rows = 0 if may_be_long else _UNWATCHED_WORK // work_per_row
    collector = _grow_in_rounds(growers, _room_for(inputs, response, settings, sampling), unwatched_rows, progress)
    forest = collector.finish(inputs.X.shape[1], response.n_values)._replace(**scores)
    return without_unused_scores(tidied(forest) if settings.max_leaves or settings.ccp_alpha else forest)


def _new_scores(inputs: Inputs, settings: Settings, n_trees: int) -> dict[str, Any]:
    return new_scores(usable_levels(inputs, settings), n_trees) if inputs.has_levels and scores_levels(settings) else {}


def _room_for(inputs: Inputs, response: Response, settings: Settings, sampling: Sampling) -> _Room:
    n_rows = sampling.most_distinct_rows
    leaves = min(n_rows, 2 ** min(settings.max_depth or 31, 31), settings.max_leaves or n_rows)
    leaf_values = leaves + 2 * min(leaves * response.n_values, n_rows * response.y.shape[1])
    longest_split = int(inputs.levels.max()) + LINEAR_TERM * settings.combined + 4
    has_entries = inputs.has_levels or settings.combined > 1
    split_values = min(leaves * longest_split, _SPLIT_VALUES_PER_ROW * n_rows) if has_entries else 0
    return _Room(2 * leaves, leaf_values + split_values + 2 * response.n_values + longest_split)


def _grow_in_rounds(growers: list[Grower], room: _Room, unwatched_rows: int, progress: Progress) -> Collector:
    n_trees = len(growers[0].seeds)
    collector = Collector(n_trees)
    count = n_trees if n_trees * sum(room) <= _UNSEEN_VALUES_MAX else len(growers)
    if count == n_trees:  # otherwise the first trees wait in the backlogs, and need not be moved again
        collector.reserve(count * np.array(room))
    _allocate_trees(growers, room, collector)
    while count:
        first = collector.n_grown
        for grower in growers:
            grower.set(first_tree=first, rows_left=unwatched_rows or 2**62)
        n_started = run(grow_tree, growers, count, not unwatched_rows, progress)
        unwatched_rows = unwatched_rows and max(0, min(grower.rows_left for grower in growers))
        collector.end_round([grower.backlog for grower in growers])
        if n_dropped := first + n_started - collector.n_grown:
            room = room._replace(table=2 * room.table)
            _allocate_trees(growers, room, collector)
            if progress:
                progress(-n_dropped)
        count = n_trees - collector.n_grown
    return collector


def _allocate_trees(growers: list[Grower], room: _Room, collector: Collector) -> None:
    for grower in growers:
        grower.tree.set(**node_arrays(*room), table_room=room.table)
        grower.backlog = collector.new_backlog(grower.tree)
