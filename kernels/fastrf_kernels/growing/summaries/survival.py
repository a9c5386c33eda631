"""Right-censored times. The log-rank split is the squared-error search on relabelled rows (Sverdrup et al., 2025).

A node's rows are in time order, so one pass gives its Nelson-Aalen curve H. A row's *exposure* is H at its time: the
events that it would be expected to have. With D the events left of a cut, and E and E' the exposures on its two sides,
the cut scores (D - E)² · (1/E + 1/E'). That is the squared-error gain of rows whose weight is their exposure, and whose
amount is their event less their exposure.
"""

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Float64s
from ...simd import lanes
from ...simd.numbers import greater, lesser
from ...simd.pointers import view
from ..state import Node, Targets
from ..workspace import Workspace
from .weights import WIDE_SUM, gather_real_weights, power_of_two_below, set_weight_and_impurity


class _Summariser(Stage):
    node: Node
    targets: Targets
    at_risk: Float64s  # by row of the node: its weight, and that of all after it


def new_survival_summariser(workspace: Workspace) -> Stage:
    return _Summariser(run=_summarise, node=workspace.node, targets=workspace.targets, at_risk=np.empty(workspace.room))


@step
def _summarise(stage: _Summariser) -> int:
    node, leaf = stage.node, stage.node.leaf
    gather_real_weights(node)
    weights, total = view(node.sample.weight, np.float64), 0.0
    for i in range(node.size - 1, -1, -1):
        total += weights[i] * node.copies[i]
        stage.at_risk[i] = total
    n_events, risk, is_impure = _relabel(stage, power_of_two_below(WIDE_SUM / total))
    leaf.n_values = leaf.divisor = 1
    leaf.output[0], leaf.amount[0] = 0, risk
    set_weight_and_impurity(node, total, 0.0)  # the statistic is the fall of no impurity
    node.sample.size = node.size
    node.n_channels = node.min_weight = 1
    node.is_narrow = 0
    node.gain_unit = n_events / (node.total_weight * node.total_weight)
    return is_impure


@inline
def _relabel(stage: _Summariser, scale: float) -> tuple[float, float, bool]:
    """Fill the sample. Gives the events' weight, the sum of H over all event times, and whether rows differ in fate."""
    node, targets, sample = stage.node, stage.targets, stage.node.sample
    weights, amounts, totals = (
        view(sample.weight, np.float64),
        view(sample.amount, np.float64),
        view(node.totals, np.float64),
    )
    hazard = risk = n_events = node.total_weight = node.reach = totals[0] = totals[1] = 0.0
    first, is_impure = 0, False
    while first < node.size:
        rank, stop, died = targets.time_rank[node.rows[first]], first, 0.0
        while stop < node.size and targets.time_rank[node.rows[stop]] == rank:  # the censored are at risk at their time
            died += weights[stop] * node.copies[stop] * targets.events[node.rows[stop]]
            stop += 1
        rise = died / stage.at_risk[first]
        hazard += rise
        risk += rise * targets.event_times_from[rank]
        n_events += died
        is_impure |= 0 < rise < 1 - 1e-12
        for i in range(first, stop):
            unit = weights[i] * scale
            exposure = greater(np.rint(unit * hazard), 1) * node.copies[i]  # no row is weightless to the search
            amount = np.rint(unit * targets.events[node.rows[i]]) * node.copies[i] - exposure
            weights[i], amounts[i], sample.channel[i] = exposure, amount, amount < 0
            node.total_weight += exposure
            node.reach = greater(node.reach, abs(amount) / exposure + 1)
            totals[0] += amount
            totals[1] += lesser(amount, 0)
        first = stop
    lanes.store(weights + node.size, 0)
    lanes.store(amounts + node.size, 0)
    lanes.store(sample.channel + node.size, 0)
    return n_events, risk, is_impure
