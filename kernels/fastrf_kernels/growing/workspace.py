"""Allocate what growers read and write. Arrays are sized for the worst case; pages never touched cost nothing."""

import numpy as np

from ..compile.structs import aligned_empty
from ..forest.arrays import NODE_ARRAYS, Nodes
from ..sampling.bags import Sampling, new_bagger
from ..simd.lanes import WIDTH
from .candidates.level_scores import FEW_LEVELS
from .plan import LEVELS_MAX, Inputs, Response, Settings, Units, impurity_power, usable_features
from .splitting.histogram import histogram_room
from .splitting.search import WINDOW_FIELDS, WINDOWS_MAX
from .state import BATCH_MAX, Batch, Best, Grower, Limits, Node, Sample, Scratch, Targets
from .tree import PENDING_FIELDS

_MARGIN = 4 * WIDTH  # kernels read and write whole vectors past the last row
_BATCH_KEYS = 1 << 20  # a large node's batch holds fewer candidates
_WHOLE_WEIGHT_MAX = 2**31
_LEAST_LIMIT = 1e-290


def new_targets(response: Response, sampling: Sampling, criterion: str, units: Units) -> Targets:
    y, n_rows = response.y, len(response.y)
    targets = Targets(
        n_outputs=y.shape[1], n_values=response.n_values, n_rows=n_rows, value_unit=units.value, weight_unit=1
    )
    if response.n_classes:
        first_class = np.cumsum(response.n_classes) - response.n_classes
        targets.labels = np.ascontiguousarray((y + first_class).T, np.int32)
        order = np.argsort(y[:, 0].astype(np.min_scalar_type(response.n_classes[0])), kind="stable")
        targets.set(order=_padded(order), ordered_labels=_padded(targets.labels[0, order]))
    else:
        targets.set(values=np.ascontiguousarray(y.T / units.value, np.float64), order=_padded(np.arange(n_rows)))
    if (weight := response.weight) is not None:
        if weight.max() * max(n_rows, sampling.draws.sum()) < _WHOLE_WEIGHT_MAX and np.all(weight == np.rint(weight)):
            targets.set(whole_weight=weight.astype(np.int32), weight_unit=units.weight)
        else:
            targets.real_weight = np.maximum(weight / units.weight, 1e-280)
    return targets


def _padded(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values, np.zeros(WIDTH, int)], dtype=np.int32, casting="unsafe")


def new_limits(inputs: Inputs, settings: Settings, units: Units, bootstrap: bool) -> Limits:
    per_impurity = np.float64(1 / units.value)
    with np.errstate(over="ignore", under="ignore"):
        per_impurity = min(per_impurity ** impurity_power(settings.criterion), np.finfo(np.float64).max)
        min_decrease, ccp_alpha = settings.min_decrease * per_impurity, settings.ccp_alpha * per_impurity
    constrained = settings.monotonic is not None or settings.min_leaf_fraction > 0
    if (settings.ccp_alpha > 0 and ccp_alpha < _LEAST_LIMIT) or (
        settings.min_decrease > 0 and min_decrease < _LEAST_LIMIT
    ):
        raise ValueError(
            f"y has values up to about {units.value:.0e}, beside which float64 cannot hold impurities as small as "
            "ccp_alpha or min_impurity_decrease; is one of them a code for a missing value?"
        )
    features, plain_midpoints = usable_features(inputs, settings), np.zeros(inputs.X.shape[1], np.uint8)
    if settings.plain_midpoints is not None:
        plain_midpoints[settings.plain_midpoints] = 1
    return Limits(
        squared=settings.criterion in ("gini", "squared_error"),
        absolute=settings.criterion == "absolute_error",
        gain_ratio=settings.criterion == "gain_ratio",
        max_features=settings.max_features,
        max_depth=min(settings.max_depth or 2**31, 2**31),
        min_split_rows=min(max(settings.min_split_rows, 2 * settings.min_leaf_rows), 2**31),
        min_leaf_rows=min(settings.min_leaf_rows, 2**30),
        min_leaf_fraction=settings.min_leaf_fraction,
        min_decrease=min_decrease * (1 - 1e-6),  # a gain that equals the limit may have been rounded down
        max_leaves=min(settings.max_leaves or 0, 2**31),
        ccp_alpha=ccp_alpha,
        top_features=settings.top_features,
        features=features,
        n_features=len(features),
        subspace=settings.subspace or 0,
        combined=settings.combined,
        many_levels=FEW_LEVELS if settings.score_levels else LEVELS_MAX,
        monotonic=None if settings.monotonic is None else np.array(settings.monotonic, np.int32),
        plain_midpoints=plain_midpoints,
        n_levels=inputs.levels,
        # Without the bootstrap, drawing fewer features for two rows would tell a weighted row from a repeated one.
        hasty_pairs=bootstrap and not constrained and settings.criterion != "poisson",
    )


def new_nodes(n_nodes: int, table_size: int) -> Nodes:
    return Nodes(table=np.empty(table_size), **{name: np.empty(n_nodes, dtype) for name, dtype in NODE_ARRAYS.items()})


def new_grower(inputs: Inputs, targets: Targets, sampling: Sampling, settings: Settings) -> Grower:
    n_features, room = inputs.X.shape[1], sampling.most_distinct_rows + _MARGIN
    n_channels = max(targets.n_values, 2) + 2
    return Grower(
        matrix=inputs.matrix,
        targets=targets,
        bagger=new_bagger(sampling),
        rows=np.zeros(room, np.int32),
        copies=np.zeros(room, np.int32),
        labels=np.zeros(room, np.int32),
        real_weight=targets.real_weight,
        pending=np.empty(PENDING_FIELDS * room, np.int32),
        pool=np.empty(n_features, np.int32),
        pool_size=settings.subspace or (n_features if settings.features is None else len(settings.features)),
        node=Node(
            sample=_new_sample(room, targets.n_outputs, n_channels),
            totals=np.zeros(n_channels + WIDTH),
            leaf_output=np.empty(n_channels, np.int32),
            leaf_amount=np.empty(n_channels),
        ),
        batch=_new_batch(room),
        best=Best(
            kept_keys=np.empty(room, np.int32),
            lane_gain=aligned_empty(WIDTH),
            lane_slot=aligned_empty(WIDTH, np.int32),
            lane_key=aligned_empty(WIDTH, np.int32),
        ),
        scratch=Scratch(
            spare=np.zeros(3 * room, np.int32),
            spare_stride=room,
            targets=aligned_empty(room),
            histograms=aligned_empty((2 * BATCH_MAX + 1) * histogram_room(n_channels)),
            histogram_room=histogram_room(n_channels),
            part=_new_sample(room, 1, n_channels),
            window_keys=np.empty(2 * room, np.int32),
            window_places=np.empty(2 * room, np.int32),
            windows=np.empty(WINDOWS_MAX * WINDOW_FIELDS, np.int32),
            window_bases=np.empty(WINDOWS_MAX * n_channels),
        ),
    )


def _new_sample(room: int, n_outputs: int, n_channels: int) -> Sample:
    return Sample(
        weight=aligned_empty(room),
        amount=aligned_empty(room * n_outputs),
        channel=aligned_empty(room * n_outputs, np.int32),
        channel_stop=np.empty(n_channels + WIDTH, np.int32),
        base=np.zeros(n_channels),
    )


def _new_batch(room: int) -> Batch:
    n_keys = max(min(BATCH_MAX * room, _BATCH_KEYS), 2 * room)
    whole = {name: np.zeros(2 * BATCH_MAX, np.int32) for name in ("feature", "kind", "low", "high")}
    seed, cut = np.zeros(2 * BATCH_MAX, np.int64), np.zeros(2 * BATCH_MAX)
    return Batch(keys=aligned_empty(2 * n_keys, np.int32), room=n_keys, seed=seed, cut=cut, **whole)
