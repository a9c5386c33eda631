"""Allocate what one thread's stages share. Arrays are sized for the worst case; pages never touched cost nothing."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ..compile.structs import aligned_empty
from ..forest.arrays import NODE_ARRAYS
from ..sampling.bags import Bagger, Sampling, new_bagger
from ..simd.lanes import WIDTH
from .criteria.criterion import Criterion
from .plan import Inputs, Response, Settings, Units, unscored_levels, usable_features
from .state import BATCH_MAX, SMALL_ROWS_MAX, Bag, Batch, Best, Leaf, Node, Pool, Sample, Targets, Tree

_MARGIN = 4 * WIDTH  # kernels read and write whole vectors past the last row
_BATCH_KEYS, _BATCH_MIN = 1 << 20, 6  # a large node's batch holds fewer candidates
_FEW_VALUES = 3  # classes or outputs; with more, only the smallest nodes are split together
_WHOLE_WEIGHT_MAX = 2**31
Built = TypeVar("Built")


def new_targets(response: Response, sampling: Sampling, units: Units) -> Targets:
    y, weight = response.y, response.weight
    targets = Targets(
        n_rows=len(y), n_outputs=y.shape[1], n_values=response.n_values, value_unit=units.value, weight_unit=1
    )
    if response.n_classes:
        targets.n_classes = np.array(response.n_classes, np.int32)
        first_class = np.cumsum(response.n_classes) - response.n_classes
        targets.labels = np.ascontiguousarray((y + first_class).T, np.int32)
        order = np.argsort(y[:, 0].astype(np.min_scalar_type(response.n_classes[0])), kind="stable")
        targets.set(order=_padded(order), ordered_labels=_padded(targets.labels[0, order]))
    elif response.events is not None:
        _set_times(targets, y[:, 0], response.events, weight)
    else:
        targets.set(values=np.ascontiguousarray(y.T / units.value, np.float64), order=_padded(np.arange(len(y))))
    if weight is None:
        return targets
    if weight.max() < _WHOLE_WEIGHT_MAX / sampling.most_copies and np.all(weight == np.rint(weight)):
        targets.set(whole_weight=weight.astype(np.int32), weight_unit=units.weight)
    else:
        targets.real_weight = np.maximum(weight / units.weight, 1e-280)
    return targets


def _set_times(targets: Targets, times: np.ndarray, events: np.ndarray, weight: np.ndarray | None) -> None:
    """Levels are scored by the rows' events less their exposures, over all rows."""
    ranks = np.unique(times, return_inverse=True)[1]
    weight = np.ones(len(times)) if weight is None else weight / weight.max()
    died, at_risk = np.bincount(ranks, events * weight), np.cumsum(np.bincount(ranks, weight)[::-1])[::-1]
    exposures = np.cumsum(died / np.where(died > 0, at_risk, 1))[ranks]
    targets.set(
        values=events - exposures, order=_padded(np.argsort(ranks, kind="stable")), events=events.astype(np.uint8)
    )
    is_event_time = np.bincount(ranks, events) > 0
    targets.set(
        time_rank=ranks.astype(np.int32), event_times_from=np.cumsum(is_event_time[::-1])[::-1].astype(np.int32)
    )


def _padded(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values, np.zeros(WIDTH, int)], dtype=np.int32, casting="unsafe")


def node_arrays(n_nodes: int, table_size: int) -> dict[str, np.ndarray]:
    return {
        "table": np.empty(table_size),
        **{name: np.empty(n_nodes + _MARGIN, dtype) for name, dtype in NODE_ARRAYS.items()},
    }


@dataclass(frozen=True, eq=False)
class Workspace:
    """The plan, and one thread's shared state. Each stage is built from it, and takes only what it reads."""

    inputs: Inputs
    targets: Targets
    settings: Settings  # with its limits on impurity in the units of the targets
    sampling: Sampling
    criterion: Criterion
    scores: dict[str, Any]  # where the trees write the scores of levels; empty if no column has them
    standardisation: tuple[np.ndarray, np.ndarray] | None = None  # for the inputs of linear combinations
    splits_small_nodes_together: bool = False

    def shared(self, build: Callable[["Workspace"], Built]) -> Built:
        """What several stages have in common is built only once."""
        built = vars(self).setdefault("_built", {})
        if build not in built:
            built[build] = build(self)
        return built[build]

    @functools.cached_property
    def room(self) -> int:
        """The length of an array with an element for each row of a bag."""
        return self.sampling.most_distinct_rows + _MARGIN

    @property
    def has_middling_nodes(self) -> bool:
        """Whether enough nodes of a few hundred rows or fewer are split one by one to repay searches of their own."""
        return not self.splits_small_nodes_together or self.targets.n_values > _FEW_VALUES

    @functools.cached_property
    def n_lines(self) -> int:
        """Sums on one side of a split: those of the channels, the weight and the rows."""
        return max(self.targets.n_values * (2 if self.criterion.is_regression else 1), 2) + 2

    @functools.cached_property
    def bagger(self) -> Bagger:
        return new_bagger(self.sampling)

    @functools.cached_property
    def bag(self) -> Bag:
        rows, copies, labels = (np.zeros(self.room + SMALL_ROWS_MAX, np.int32) for _ in range(3))
        real_weight = np.empty(self.sampling.n_rows) if self.settings.balance_bags else self.targets.real_weight
        return Bag(rows=rows, copies=copies, labels=labels, real_weight=real_weight)

    @functools.cached_property
    def node(self) -> Node:
        return Node(
            leaf=Leaf(output=np.empty(self.n_lines, np.int32), amount=np.empty(self.n_lines)),
            sample=self.new_sample(),
            totals=np.zeros(self.n_lines + WIDTH),
            slot_trends=np.zeros(2 * BATCH_MAX, np.int32),
            bag=self.bag,
            n_outputs=self.targets.n_outputs,
            min_leaf_rows=min(self.settings.min_leaf_rows, 2**30),
            min_leaf_fraction=self.settings.min_leaf_fraction,
        )

    def new_sample(self) -> Sample:
        n_entries = self.targets.n_values if self.criterion.is_regression else self.targets.n_outputs
        return Sample(
            weight=aligned_empty(self.room),
            amount=aligned_empty(self.room * n_entries),
            channel=aligned_empty(self.room * n_entries, np.int32),
            channel_stop=np.empty(self.n_lines + WIDTH, np.int32),
            base=np.zeros(self.n_lines),
        )

    @functools.cached_property
    def pool(self) -> Pool:
        features = usable_features(self.inputs, self.settings)
        draws_max = 2**62 if self.settings.redraw_constant else self.settings.max_features
        return Pool(features=features, size=self.settings.subspace or len(features), draws_max=draws_max)

    @functools.cached_property
    def batch(self) -> Batch:
        n_keys = max(min(BATCH_MAX * self.room, _BATCH_KEYS), _BATCH_MIN * self.room)
        n_slots = 2 * BATCH_MAX
        by_slot = {name: np.zeros(n_slots, np.int32) for name in ("feature", "kind", "low", "high")}
        keys = aligned_empty(2 * n_keys + _MARGIN, np.int32)
        return Batch(keys=keys, room=n_keys, seed=np.zeros(n_slots, np.int64), cut=np.zeros(n_slots), **by_slot)

    @functools.cached_property
    def best(self) -> Best:
        return Best(
            kept_keys=np.empty(self.room, np.int32),
            lane_gain=aligned_empty(WIDTH),
            lane_slot=aligned_empty(WIDTH, np.int32),
            lane_key=aligned_empty(WIDTH, np.int32),
        )

    @functools.cached_property
    def tree(self) -> Tree:
        """Its arrays are set before each round of trees."""
        return Tree()

    @functools.cached_property
    def unscored_levels(self) -> np.ndarray:
        return unscored_levels(self.inputs, self.settings)

    @functools.cached_property
    def plain_midpoints(self) -> np.ndarray:
        flags = np.zeros(self.inputs.X.shape[1], np.uint8)
        if self.settings.plain_midpoints is not None:
            flags[self.settings.plain_midpoints] = 1
        return flags
