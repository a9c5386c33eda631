"""A criterion's bound is never below the gain of a split inside its bucket. Exactness rests on that."""

import numpy as np
import pytest

import naive
from fastrf_kernels import Inputs, Response, Sampling, Settings
from fastrf_kernels.compile.kernel import step
from fastrf_kernels.compile.structs import Float64s, Int32s, Struct
from fastrf_kernels.growing.criteria import CRITERIA
from fastrf_kernels.growing.plan import Units
from fastrf_kernels.growing.recipes import recipe_for
from fastrf_kernels.growing.splitting.buckets import BUCKETS_MAX
from fastrf_kernels.growing.splitting.edges import score_edges
from fastrf_kernels.growing.splitting.histogram import fill_histogram, histogram_room, plan_histogram
from fastrf_kernels.growing.state import Best, Node, Sums
from fastrf_kernels.growing.workspace import Workspace, new_targets
from fastrf_kernels.simd import lanes

BOUNDED = [("gini", 2), ("gini", 5), ("entropy", 2), ("entropy", 4), ("squared_error", 0), ("poisson", 0)]


class Probe(Struct):
    node: Node
    best: Best
    keys: Int32s
    sums: Sums
    room: int
    bounds: Float64s
    low: int
    shift: int


@step
def bound_buckets(probe: Probe) -> None:
    node = probe.node
    histogram = plan_histogram(node, probe.room, probe.sums, node.size, 0, node.size - 1)
    fill_histogram(node, node.sample, probe.keys, histogram)
    score_edges(node, node.sample, histogram, 0, probe.best)
    for first in range(0, histogram.n_buckets, lanes.WIDTH):
        bounds = node.bound(node, histogram.sums + first, histogram.stride)
        lanes.store(probe.bounds + first, lanes.convert(bounds, np.float64) * node.gain_unit)
    probe.low, probe.shift = histogram.low, histogram.shift


def summarised_root(criterion, n_classes, y, weight):
    """The workspace of a tree whose root has been summarised."""
    inputs, settings, n_rows = Inputs(np.zeros((len(y), 1))), Settings(criterion, 1), len(y)
    sampling = Sampling.uniform(n_rows, None)
    targets = new_targets(Response(y[:, None], (n_classes,) if n_classes else (), weight), sampling, Units())
    workspace = Workspace(inputs, targets, settings, sampling, CRITERIA[criterion], {})
    bag, copies = workspace.bag, 1 if targets.whole_weight is None else targets.whole_weight
    bag.rows[:n_rows], bag.copies[:n_rows], bag.labels[:n_rows] = range(n_rows), copies, y * bool(n_classes)
    workspace.node.set(size=n_rows, rows=bag.rows, copies=bag.copies, labels=bag.labels)
    summariser = recipe_for(inputs, targets, settings).summarise(workspace)
    summariser.run(summariser)
    return workspace


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("criterion", "n_classes"), BOUNDED)
def test_no_split_inside_a_bucket_beats_its_bound(criterion, n_classes, is_weighted):
    closest = 0
    for seed in range(8):
        rng, n_rows = np.random.default_rng(seed), 400
        y = np.sort(rng.exponential(size=n_rows) ** rng.choice([1, 4]))
        keys = np.argsort(np.argsort(rng.normal(size=n_rows) + y * rng.choice([0, -1, 100])))
        y = np.searchsorted(np.sort(rng.choice(y[5:-5], n_classes - 1)), y) if n_classes else np.floor(y)
        weight = rng.lognormal(0, 2, n_rows) if is_weighted else np.ones(n_rows)
        weight = np.ceil(weight) if criterion == "poisson" else weight  # real ones are left to the sweep
        workspace = summarised_root(criterion, n_classes, y, weight if is_weighted else None)
        room = histogram_room(workspace.n_lines)
        probe = Probe(node=workspace.node, best=workspace.best, room=room, sums=np.zeros(room))
        probe.set(keys=np.r_[keys, np.full(64, keys[0])].astype(np.int32), bounds=np.zeros(BUCKETS_MAX))
        bound_buckets.given(workspace.criterion.narrowed if workspace.node.is_narrow else workspace.criterion)(probe)
        cuts = np.arange(1, n_rows - 1)
        gains = np.array([naive.gain(criterion, y, weight, keys <= cut) for cut in cuts])
        bounds = probe.bounds[(cuts - probe.low) >> probe.shift]
        assert probe.shift > 0
        assert np.all(gains <= bounds * (1 + 2**-11) + 1e-7 * naive.loss(criterion, y, weight))
        closest = max(closest, np.max(gains / np.maximum(bounds, 1e-300)))
    assert closest > 0.9  # so the bound is worth having
