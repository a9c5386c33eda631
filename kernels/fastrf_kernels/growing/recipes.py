"""Which stages make which tree. A variant swaps or adds a stage, and only the stages in use are compiled.

stage          plain              swapped for
amend_bag                         balanced classes, synthetic rows
score_levels                      columns with many levels
grow           depth first        best first (max_leaves)
  summarise    classes, targets   survival; general: wherever `vector_criterion` gives none
  propose      ranks              random cuts (ExtraTrees), projections (Forest-RC)
  adapt                           missing values, levels
  search       histogram          sweep, wherever the summary is general; all random cuts at once
  choose                          ranked (gain ratio, top_features), sparse
  describe                        cuts, levels, projections
  small_nodes  16 at a time       one by one, wherever `_suits_lanes` says so
prune                             cost-complexity
"""

import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..compile.kernel import Stage
from .bag_record import BagRecord, new_recorder
from .balance import new_balancer
from .best_first import new_best_first
from .candidates.adapt import new_adapter
from .candidates.level_scores import new_scorer
from .candidates.projections import new_projection_describer, new_projection_proposer
from .candidates.random_cuts import new_cut_proposer
from .candidates.ranks import new_rank_proposer
from .candidates.weighted import new_weighted_drawer
from .criteria import CRITERIA
from .criteria.criterion import Criterion
from .criteria.squared import GINI, SQUARED_ERROR
from .depth_first import new_depth_first
from .describe import new_describer
from .monotonic import new_monotonic
from .node import Splitter
from .partition import new_partitioner
from .places import TOO_DEEP
from .plan import FEW_LEVELS, Inputs, Settings, n_always_features, unscored_levels, usable_features
from .prune import new_pruner
from .resolve import new_resolver
from .small_nodes.recipe import new_small_node_stages
from .splitting.all_cuts import new_cut_search
from .splitting.greatest_gain import Candidates
from .splitting.ranked_choice import new_ranked_chooser
from .splitting.search import new_search
from .splitting.sparse import new_sparse_search
from .splitting.sweep import new_sweep
from .state import Targets, Tree
from .summaries.classes import class_precision, new_class_summariser
from .summaries.general import new_general_summariser
from .summaries.survival import new_survival_summariser
from .summaries.targets import has_narrow_nodes, new_target_summariser
from .synthetic import new_synthesiser
from .tree import Grower
from .workspace import Workspace, node_arrays

Builder = Callable[[Workspace], Stage]
_SEVERAL_VALUES_MAX = 64  # over all outputs; each costs a pass over the rows, which a sweep's classes do not


class Recipe(NamedTuple):
    """The function that builds each stage, or None where the tree does without it."""

    criterion: Criterion
    amend_bag: Builder | None
    grow: Callable[[Workspace, Splitter], Stage]
    summarise: Builder
    propose: Builder | None
    adapt: Builder | None
    searches: Callable[[Workspace], tuple[Stage | None, Stage]] | None  # for narrow and for wide sums
    choose: Callable[[Workspace, Candidates], Stage] | None
    describe: Builder | None
    prune: Callable[[Workspace, Splitter], Stage] | None
    small_nodes: Callable[[Workspace, Splitter], Stage] | None


def vector_criterion(inputs: Inputs, targets: Targets, settings: Settings) -> Criterion | None:
    """The criterion as the vector searches are specialised for it, or None if only the sweep can serve."""
    criterion = CRITERIA[settings.criterion]
    if criterion.needs_the_sweep or inputs.sparse or settings.search == "sweep":
        return None
    if targets.n_outputs > 1:
        is_served = criterion in (GINI, SQUARED_ERROR) and targets.n_values <= _SEVERAL_VALUES_MAX
        return SQUARED_ERROR.specialised("has_several_outputs") if is_served else None
    if criterion.is_regression and not criterion.may_shift_targets and targets.real_weight is not None:
        return None  # centred amounts could not show which sums are exactly 0
    if settings.monotonic is None:
        return criterion
    # Missing values alone on the left make a split that no threshold can hold. Only the sweep can bar it.
    has_gaps = not settings.random_cuts and np.any(inputs.ranks.has_missing * settings.monotonic)
    return None if has_gaps else criterion.specialised("is_monotonic")


def recipe_for(inputs: Inputs, targets: Targets, settings: Settings) -> Recipe:
    for_vectors = vector_criterion(inputs, targets, settings)
    criterion = for_vectors or CRITERIA[settings.criterion]
    recipe = Recipe(
        criterion=criterion,
        amend_bag=_synthesiser if inputs.contrast else new_balancer if settings.balance_bags else None,
        grow=new_best_first if settings.max_leaves else new_depth_first,
        summarise=new_target_summariser if criterion.is_regression else new_class_summariser,
        propose=new_rank_proposer,
        adapt=None,
        searches=_target_searches if criterion.is_regression else _class_searches,
        choose=new_ranked_chooser if _is_ranked(settings) else None,
        describe=new_describer if inputs.has_levels else None,
        prune=new_pruner if settings.ccp_alpha else None,
        small_nodes=new_small_node_stages if for_vectors and _suits_lanes(inputs, targets, settings) else None,
    )
    if inputs.sparse:
        return recipe._replace(
            summarise=new_general_summariser, propose=None, searches=None, choose=_sparse_search, describe=new_describer
        )
    if targets.events is not None:
        recipe = recipe._replace(summarise=new_survival_summariser, searches=_wide_search)
    elif not for_vectors:
        recipe = recipe._replace(summarise=new_general_summariser, searches=_sweep)
    if settings.combined > 1:
        return recipe._replace(propose=new_projection_proposer, describe=new_projection_describer)
    if settings.random_cuts:
        return recipe._replace(propose=new_cut_proposer, describe=new_describer)
    return recipe._replace(adapt=new_adapter if inputs.needs_adapting else None)


def _suits_lanes(inputs: Inputs, targets: Targets, settings: Settings) -> bool:
    """Whether small nodes can be split 16 at a time. That takes whole weights, and the best of plain candidates."""
    if targets.real_weight is not None or settings.balance_bags or targets.events is not None:
        return False
    if settings.max_leaves or settings.ccp_alpha or settings.combined > 1 or _is_ranked(settings):
        return False
    return settings.search in ("auto", "together") and not (
        inputs.has_levels and unscored_levels(inputs, settings).max() > FEW_LEVELS
    )


def _synthesiser(workspace: Workspace) -> Stage:
    return workspace.shared(new_synthesiser)


def _vector_search(workspace: Workspace, criterion: Criterion) -> Stage:
    """`ranked_choice` searches candidates one by one."""
    settings = workspace.settings
    is_all_at_once = settings.random_cuts and not _is_ranked(settings)
    return (new_cut_search if is_all_at_once else new_search)(workspace, criterion)


def _is_ranked(settings: Settings) -> bool:
    return settings.criterion == "gain_ratio" or settings.top_features > 1


def _class_searches(workspace: Workspace) -> tuple[Stage, Stage]:
    """All nodes have the same kind of sums."""
    search = _vector_search(workspace, class_precision(workspace))
    return search, search


def _target_searches(workspace: Workspace) -> tuple[Stage | None, Stage]:
    narrow = _vector_search(workspace, workspace.criterion.narrowed) if has_narrow_nodes(workspace) else None
    return narrow, _vector_search(workspace, workspace.criterion)


def _wide_search(workspace: Workspace) -> tuple[None, Stage]:
    return None, _vector_search(workspace, workspace.criterion)


def _sweep(workspace: Workspace) -> tuple[None, Stage]:
    return None, new_sweep(workspace)


def _sparse_search(workspace: Workspace, candidates: Candidates) -> Stage:
    return new_sparse_search(workspace)


def new_grower(recipe: Recipe, workspace: Workspace, seeds: np.ndarray, bag_record: BagRecord | None) -> Grower:
    """One thread's stages, joined together."""
    splitter = _new_splitter(recipe, workspace)
    features = usable_features(workspace.inputs, workspace.settings)
    workspace.pool.set(draw_by_weight=new_weighted_drawer(workspace))
    return Grower(
        seeds=np.ascontiguousarray(seeds),
        targets=workspace.targets,
        bagger=workspace.bagger,
        bag=workspace.bag,
        pool=workspace.pool,
        usable_features=features,
        n_usable_features=len(features),
        n_always_features=n_always_features(workspace.settings),
        subspace=workspace.settings.subspace or 0,
        node=workspace.node,
        tree=workspace.tree,
        amend_bag=recipe.amend_bag and recipe.amend_bag(workspace),
        score_levels=new_scorer(workspace) if workspace.scores else None,
        grow=recipe.grow(workspace, splitter),
        prune=recipe.prune and recipe.prune(workspace, splitter),
        record_bag=bag_record and new_recorder(workspace, bag_record),
        resolve=new_resolver(workspace),
    )


def _new_splitter(recipe: Recipe, workspace: Workspace) -> Splitter:
    settings, targets = workspace.settings, workspace.targets
    candidates = Candidates(node=workspace.node, pool=workspace.pool, batch=workspace.batch, best=workspace.best)
    candidates.set(propose=recipe.propose and recipe.propose(workspace), adapt=recipe.adapt and recipe.adapt(workspace))
    if recipe.searches:
        narrow, wide = recipe.searches(workspace)
        candidates.set(search_narrow=narrow, search_wide=wide)
    may_prune = settings.max_leaves or settings.ccp_alpha
    splitter = Splitter(
        node=workspace.node,
        tree=workspace.tree,
        as_leaves=Tree(**node_arrays(2 * workspace.room, 0)) if may_prune else None,
        summarise=recipe.summarise(workspace),
        constrain=workspace.shared(new_monotonic),
        candidates=candidates,
        choose=recipe.choose and recipe.choose(workspace, candidates),
        describe=recipe.describe and recipe.describe(workspace),
        partitioner=new_partitioner(workspace.room, has_labels=targets.labels is not None),
        max_features=settings.max_features,
        max_features_of_two_rows=1 if _any_split_of_two_rows_will_do(workspace) else settings.max_features,
        undoes_draws=_can_undo_draws(settings) and not workspace.sampling.draws.size,
        max_depth=min(settings.max_depth or TOO_DEEP, TOO_DEEP),
        min_split_rows=min(max(settings.min_split_rows, 2 * settings.min_leaf_rows), 2**30),
        min_decrease=settings.min_decrease * (1 - 1e-6),  # a gain that equals the limit may have been rounded down
        weight_unit=targets.weight_unit,
        has_two_classes=targets.n_outputs == 1 and targets.n_values == 2,
    )
    # In a cycle, a thread's memory would wait for the garbage collector.
    splitter.set(queues=recipe.small_nodes and recipe.small_nodes(workspace, weakref.proxy(splitter)))
    return splitter


def _can_undo_draws(settings: Settings) -> bool:
    return settings.combined == 1 and settings.feature_weights is None


def _any_split_of_two_rows_will_do(workspace: Workspace) -> bool:
    settings = workspace.settings
    if not (workspace.sampling.draws.size or _can_undo_draws(settings)):
        return False
    return not (settings.monotonic is not None or settings.min_leaf_fraction > 0 or workspace.criterion.has_rules)
