"""Grow and prune Quinlan's trees. Rows carry weights, since C4.5 sends a missing value down every branch."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ..forest.arrays import MISSING_LEVEL
from ..forest.members import rows_by_code
from ..growing.plan import Inputs
from .multiway import Tester

_GAIN_SLACK, _SIMPLER_WITHIN, _TIE = 0.001, 0.1, 1e-9
_MANY_LEVELS = 0.3  # of the rows; such a column's gain says little, so it is left out of the mean


class Rows(NamedTuple):
    ids: np.ndarray
    weight: np.ndarray


@dataclass(eq=False)
class Node:
    n_rows: int
    totals: np.ndarray  # weight by class
    feature: int = 0
    threshold: float = np.nan
    levels: np.ndarray | None = None  # of the children, at a multiway split
    children: list["Node"] = field(default_factory=list)

    @property
    def errors(self) -> float:
        return float(self.totals.sum() - self.totals.max())


def _unwound(task: Generator[Any, Any, Any]) -> Any:
    """Run a generator that yields its own sub-tasks, so that a deep tree needs no recursion."""
    stack, result = [task], None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result


class Quinlan:
    """ID3, or C4.5 if `least`, the weight that two branches must each hold, is given."""

    def __init__(self, inputs: Inputs, labels: np.ndarray, n_classes: int, rows: Rows, least: float | None) -> None:
        self.X = inputs.X
        self.n_levels = inputs.levels
        self.labels = labels
        self.n_classes = n_classes
        self.rows = rows
        self.is_c45 = least is not None
        self.tester = Tester(inputs, labels, least or 0.0, missing_is_level=least is None)
        self._distinct: dict[int, np.ndarray] = {}

    def grow(self, max_depth: float) -> Node:
        return _unwound(self._grow(self.rows, max_depth))[0]

    def _leaf(self, rows: Rows) -> Node:
        return Node(len(rows.ids), np.bincount(self.labels[rows.ids], rows.weight, self.n_classes))

    def _grow(self, rows: Rows, depth_left: float) -> Generator[Any, Any, tuple[Node, float]]:
        """Gives the subtree and its training errors."""
        node, errors = self._leaf(rows), 0.0
        if depth_left < 1 or np.count_nonzero(node.totals) < 2 or not self._choose_test(node, rows):
            return node, node.errors
        for part in self._parts(node, rows):
            child, own_errors = yield self._grow(part, depth_left - 1)
            node.children.append(child)
            errors += own_errors
        if self.is_c45 and errors >= node.errors - _GAIN_SLACK:
            node.children, errors = [], node.errors
        return node, errors

    def _choose_test(self, node: Node, rows: Rows) -> bool:
        tests = self.tester(*rows)
        admitted, scores = ~np.isnan(tests.gain), tests.gain
        if self.is_c45 and admitted.any():
            typical = admitted & (self.n_levels < _MANY_LEVELS * self.rows.weight.sum())
            admitted &= (tests.gain > _TIE) & (
                tests.gain >= tests.gain[typical if typical.any() else admitted].mean() - _GAIN_SLACK
            )
            scores = tests.gain / np.where(admitted, tests.split_information, 1)
        if not admitted.any():
            return False
        node.feature = int(np.argmax(admitted & (scores >= scores[admitted].max() - _TIE)))
        if not self.n_levels[node.feature]:
            node.threshold = self._training_value_between(
                node.feature, tests.low[node.feature], tests.high[node.feature]
            )
        return True

    def _training_value_between(self, feature: int, low: float, high: float) -> float:
        if feature not in self._distinct:
            self._distinct[feature] = np.unique(self.X[self.rows.ids, feature]).astype(np.float64)
        middle = float(low) / 2 + float(high) / 2
        return self._distinct[feature][
            np.searchsorted(self._distinct[feature], middle if low <= middle < high else low, "right") - 1
        ]

    def _parts(self, node: Node, rows: Rows) -> list[Rows]:
        """Each child's rows. A multiway split gets a child for each level that the rows have."""
        values = self.X[rows.ids, node.feature].astype(np.float64)
        values = values if self.is_c45 else np.nan_to_num(values, nan=MISSING_LEVEL)
        unknown = np.isnan(values)
        index = rows.ids[~unknown]
        weight = rows.weight[~unknown]
        values = values[~unknown]
        if self.n_levels[node.feature]:
            node.levels = np.unique(values) if node.levels is None else np.union1d(node.levels, values)
        branches = (
            (values > node.threshold).astype(np.int64) if node.levels is None else np.searchsorted(node.levels, values)
        )
        n_branches = 2 if node.levels is None else len(node.levels)
        places = rows_by_code(branches, n_branches)
        if not unknown.any():
            return [Rows(index[each], weight[each]) for each in places]
        shares = np.bincount(branches, weight, n_branches) / weight.sum()
        strays, stray_weight = rows.ids[unknown], rows.weight[unknown]
        return [
            Rows(np.append(index[each], strays), np.append(weight[each], stray_weight * share))
            for each, share in zip(places, shares)
        ]

    def prune(self, root: Node, confidence: float) -> None:
        """Error-based pruning: from the leaves up, keep the cheapest of a leaf, the largest branch, and the subtree."""
        self._confidence = confidence
        self._z = NormalDist().inv_cdf(1 - confidence)
        _unwound(self._prune(root, self.rows))

    def _refit(self, node: Node, rows: Rows) -> Iterator[tuple[Node, Rows]]:
        """Make the node describe these rows, and give each child with its part of them."""
        leaf, had = self._leaf(rows), node.levels
        node.n_rows = leaf.n_rows
        node.totals = leaf.totals
        parts = self._parts(node, rows) if node.children else []
        if had is not None and node.levels is not None and node.children:  # a raised branch may meet new levels
            by_level = dict(zip(had.tolist(), node.children))
            node.children = [
                by_level.get(level) or self._leaf(part) for level, part in zip(node.levels.tolist(), parts)
            ]
        return zip(node.children, parts)

    def _prune(self, node: Node, rows: Rows) -> Generator[Any, Any, float]:
        """Gives the estimated errors of what is kept."""
        as_subtree = 0.0
        for child, part in self._refit(node, rows):
            as_subtree += yield self._prune(child, part)
        as_leaf = self._estimate(node)
        if not node.children:
            return as_leaf
        largest = max(node.children, key=lambda child: child.totals.sum())
        as_branch = (yield self._estimate_with(largest, rows)) if largest.children else as_leaf
        if as_leaf <= min(as_subtree, as_branch) + _SIMPLER_WITHIN:
            node.children = []
            return as_leaf
        if as_branch > as_subtree + _SIMPLER_WITHIN:
            return as_subtree
        node.feature, node.threshold = largest.feature, largest.threshold
        node.levels, node.children = largest.levels, largest.children
        return (yield self._prune(node, rows))

    def _estimate_with(self, node: Node, rows: Rows) -> Generator[Any, Any, float]:
        """The estimated errors of a subtree if it were fed these rows."""
        trial, total = Node(**vars(node)), 0.0
        for child, part in self._refit(trial, rows):
            total += yield self._estimate_with(child, part)
        return total if trial.children else self._estimate(trial)

    def _estimate(self, leaf: Node) -> float:
        weight = float(leaf.totals.sum())
        return weight * upper_error_rate(weight, leaf.errors, self._confidence, self._z) if weight else 0.0


def upper_error_rate(weight: float, errors: float, confidence: float, z: float) -> float:
    if errors < 1:
        flawless = 1 - confidence ** (1 / weight)
        return flawless + errors * (upper_error_rate(weight, 1, confidence, z) - flawless) if errors > 0 else flawless
    rate = (errors + 0.5) / weight
    if rate >= 1:
        return 1.0
    spread = z * (rate * (1 - rate) / weight + z * z / (4 * weight * weight)) ** 0.5
    return (rate + z * z / (2 * weight) + spread) / (1 + z * z / weight)
