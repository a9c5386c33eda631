"""Plan, grow and join. A fit takes these steps in one place; tuning and the imputers take them apart."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from fastrf_kernels import (
    ForestArrays,
    Progress,
    Response,
    Sampling,
    Settings,
    fingerprint,
    grow_forest,
    training_leaves,
    tree_seeds,
    units_of,
)
from fastrf_kernels.forest import LeafRows

from ..model.joining import join_models
from ..model.model import Model
from ..model.task import Need
from ..model.training import Training, checksum, scored_y
from ..tables.diagnosis import warn
from .data import Data
from .out_of_bag import require_rows_out_of_bag
from .parameters import Parameters, whole_seed
from .progress import progress_bar
from .sampling import plan_bags, plan_sampling
from .settings import settings_of

GrowTrees: TypeAlias = Callable[..., ForestArrays]  # takes the arguments of `grow_forest`


class Plan(NamedTuple):
    """What to grow on some inputs: the other arguments of `grow_forest`."""

    response: Response  # with the weights that scale the rows of a bag; those that act on the draw are in `sampling`
    settings: Settings
    sampling: Sampling
    seeds: np.ndarray


def fit_tree(parameters: Parameters, data: Data) -> Model:
    settings, seeds = settings_of(parameters, data), tree_seeds(whole_seed(parameters.random_state), 0, 1)
    return grow(data, Plan(data.task.for_growing(data.response), settings, plan_sampling(data.response), seeds))


def fit_forest(
    parameters: Parameters,
    data: Data,
    earlier: Model | None = None,
    is_trial: bool = False,
    grow_trees: GrowTrees = grow_forest,
) -> Model:
    """With any `earlier` trees first.

    A *trial* forest is grown only to be measured out of bag, so even its heaviest rows are left out of some bags.
    """
    plan = plan_forest(parameters, data, len(earlier.seeds) if earlier else 0, is_trial)
    models = [earlier] if earlier else []
    if len(plan.seeds):
        with progress_bar(parameters.verbose, len(plan.seeds), "tree") as progress:
            models.append(grow(data, plan, progress, grow_trees))
    model = join_models(models)
    if parameters.oob_score and earlier and not _training(data, plan).equals(model.training):
        raise ValueError("oob_score under warm_start needs the same rows, weights and sampling as the earlier trees")
    return model


def plan_forest(parameters: Parameters, data: Data, n_grown: int = 0, is_trial: bool = False) -> Plan:
    response = data.task.for_growing(data.response)
    if parameters.oob_score and not parameters.bootstrap:
        raise ValueError("Out of bag estimation only available if bootstrap=True")
    if parameters.oob_score and len(set(response.n_classes)) > 1:
        raise ValueError("oob_score needs the same number of classes in each output of y")
    if data.task.keeps_rows and response.y.shape[1] > 1:
        raise ValueError(f"a forest for {data.task.name} needs y with one output")
    settings = settings_of(parameters, data)
    if not data.task.has(Need.MEAN) and settings.monotonic is not None:
        raise ValueError('monotonic_cst can constrain only the mean, not quantiles; set default_quantiles="mean"')
    sampling, weight = plan_bags(parameters, data, is_trial)
    if parameters.oob_score or is_trial:
        require_rows_out_of_bag(sampling)
    return Plan(
        response._replace(weight=weight), settings, sampling, new_seeds(parameters, n_grown, sampling.holds_out)
    )


def new_seeds(parameters: Parameters, n_grown: int = 0, in_rounds: bool = False) -> np.ndarray:
    """Of the trees that are still to grow."""
    n_trees = parameters.n_estimators
    if n_trees < n_grown:
        raise ValueError(f"n_estimators={n_trees} must be at least the {n_grown} trees grown, under warm_start")
    if n_trees == n_grown:
        warn("Warm-start fitting without increasing n_estimators does not fit new trees.", UserWarning)
    return tree_seeds(whole_seed(parameters.random_state), n_grown, n_trees, in_rounds)


def grow(data: Data, plan: Plan, progress: Progress = None, grow_trees: GrowTrees = grow_forest) -> Model:
    arrays, units = grow_trees(data.inputs, *plan, progress), units_of(plan.response)
    criterion, training = plan.settings.criterion, _training(data, plan)
    model = Model(data.task, arrays, data.schema, data.classes, units, criterion, plan.seeds, training)
    return model.replace(leaf_rows=_leaf_rows(model, data, plan)) if data.task.keeps_rows else model


def _training(data: Data, plan: Plan) -> Training:
    return Training(
        sampling=plan.sampling,
        weight=data.response.weight if plan.response.weight is None else plan.response.weight,
        scales_rows=plan.response.weight is not None,
        x_print=fingerprint(data.inputs.matrix, data.inputs.threads),
        y_print=checksum(scored_y(data.response)),
        reweighed=plan.settings.balance_bags,
    )


def _leaf_rows(model: Model, data: Data, plan: Plan) -> LeafRows:
    order = np.argsort(data.response.y[:, 0], kind="stable").astype(np.int32)
    leaves = np.take(training_leaves(model.soft, data.inputs.X, model.bags, data.inputs.threads), order, axis=1)
    events = None if plan.response.events is None else plan.response.events[order]
    return LeafRows(order, data.response.y[order, 0], leaves, events)
