"""Plan, grow and finish. A fit takes these steps in one place; Dask and the imputers take them apart."""

from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from fastrf_kernels.data.fingerprint import fingerprint
from fastrf_kernels.forest.arrays import ForestArrays
from fastrf_kernels.forest.leaf_rows import LeafRows
from fastrf_kernels.growing.plan import Response, Settings, units_of
from fastrf_kernels.growing.rounds import grow_forest
from fastrf_kernels.parallel.tasks import Progress
from fastrf_kernels.sampling.bags import Sampling, tree_seeds

from ..estimators.base import adopt
from ..estimators.growth import Grown
from ..estimators.parameters import plain_parameters, whole_seed
from ..model.joining import join_models
from ..model.model import Model
from ..model.quantiles import predicted_levels
from ..model.training import Training, checksum
from ..tables.diagnosis import warn
from .data import Data
from .out_of_bag import out_of_bag_attributes, require_rows_out_of_bag
from .progress import progress_bar
from .reading import earlier_model
from .sampling import plan_bags, plan_sampling
from .settings import settings_of, trends_of

if TYPE_CHECKING:
    from ..estimators.forest import Forest

AnyForest = TypeVar("AnyForest", bound="Forest")


class Plan(NamedTuple):
    """What to grow on some inputs: the other arguments of `grow_forest`."""

    response: Response  # with the weights that scale the rows of a bag; those that act on the draw are in `sampling`
    settings: Settings
    sampling: Sampling
    seeds: np.ndarray


def fit_data(forest: AnyForest, data: Data, is_trial: bool = False) -> AnyForest:
    """A *trial* forest is grown only to be measured out of bag, so even its heaviest rows are left out of some bags."""
    plan = plan_forest(forest, data, is_trial)
    with progress_bar(forest.verbose, len(plan.seeds), "tree") as progress:
        return finish(forest, data, plan, grow(data, plan, progress) if len(plan.seeds) else None)


def plan_tree(tree: Grown, data: Data) -> Plan:
    seeds = tree_seeds(whole_seed(tree.random_state), 0, 1)
    return Plan(
        _without_weightless_targets(data.response), settings_of(tree, data), plan_sampling(data.response), seeds
    )


def plan_forest(forest: "Forest", data: Data, is_trial: bool = False) -> Plan:
    if forest.oob_score and not forest.bootstrap:
        raise ValueError("Out of bag estimation only available if bootstrap=True")
    if forest.oob_score and len(set(data.response.n_classes)) > 1:
        raise ValueError("oob_score needs the same number of classes in each output of y")
    if forest.keeps_targets and data.response.y.shape[1] > 1:
        raise ValueError(f"{type(forest).__name__} needs y with one output")
    if predicted_levels(forest) is not None and trends_of(forest, data.schema) is not None:
        raise ValueError('monotonic_cst can constrain only the mean, not quantiles; set default_quantiles="mean"')
    given = plain_parameters(forest)
    sampling, weight = plan_bags(
        data, given.bootstrap, bool(given.replace), given.max_samples, given.sampling, is_trial
    )
    if forest.oob_score or is_trial:
        require_rows_out_of_bag(sampling)
    response = _without_weightless_targets(data.response)._replace(weight=weight)
    return Plan(response, settings_of(forest, data), sampling, new_seeds(forest, in_rounds=sampling.holds_out))


def _without_weightless_targets(response: Response) -> Response:
    """A row of weight 0 is in no bag, but its target could still set the unit of all, or count as an event's time."""
    weight = response.weight
    if weight is None or weight.all() or response.n_classes:
        return response
    if response.events is not None:
        return response._replace(events=response.events & (weight > 0))
    return response._replace(y=np.where(weight[:, None] > 0, response.y, response.y[weight.argmax()]))


def new_seeds(forest: "Forest", in_rounds: bool = False) -> np.ndarray:
    """Of the trees that are still to grow."""
    earlier = earlier_model(forest)
    n_trees = plain_parameters(forest).n_estimators
    n_grown = len(earlier.seeds) if earlier else 0
    if n_trees < n_grown:
        raise ValueError(f"n_estimators={n_trees} must be at least the {n_grown} trees grown, under warm_start")
    if n_trees == n_grown:
        warn("Warm-start fitting without increasing n_estimators does not fit new trees.", UserWarning)
    return tree_seeds(whole_seed(forest.random_state), n_grown, n_trees, in_rounds)


def grow(data: Data, plan: Plan, progress: Progress = None) -> Model:
    return as_model(data, plan, grow_forest(data.inputs, *plan, progress=progress))


def as_model(data: Data, plan: Plan, arrays: ForestArrays) -> Model:
    units = units_of(plan.response)
    criterion = plan.settings.criterion
    return Model(arrays, data.schema, data.classes, units, criterion, plan.seeds, _training(data, plan))


def finish(forest: AnyForest, data: Data, plan: Plan, grown: Model | None) -> AnyForest:
    """Give the forest its new trees, after any earlier ones, and what it measures out of bag."""
    earlier = earlier_model(forest)
    if grown and forest.keeps_targets:
        grown = grown.replace(targets=_kept_targets(grown, data, plan))
    model = join_models([each for each in (earlier, grown) if each])
    if not forest.oob_score:
        return adopt(forest, model)
    if earlier and not _training(data, plan).equals(model.training):
        raise ValueError("oob_score under warm_start needs the same rows, weights and sampling as the earlier trees")
    return adopt(forest, model, **out_of_bag_attributes(forest, model, data))


def _training(data: Data, plan: Plan) -> Training:
    return Training(
        sampling=plan.sampling,
        weight=data.response.weight if plan.response.weight is None else plan.response.weight,
        scales_rows=plan.response.weight is not None,
        x_print=fingerprint(data.inputs.matrix, data.inputs.threads),
        y_print=checksum(data.response.y, data.response.events),
        reweighed=plan.settings.balance_bags,
    )


def _kept_targets(model: Model, data: Data, plan: Plan) -> LeafRows:
    order = np.argsort(data.response.y[:, 0], kind="stable").astype(np.int32)
    leaves = np.take(model.training_leaves(data.inputs.X, data.inputs.threads), order, axis=1)
    events = None if plan.response.events is None else plan.response.events[order]
    return LeafRows(order, data.response.y[order, 0], leaves, events)
