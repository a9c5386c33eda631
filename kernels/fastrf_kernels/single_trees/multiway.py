"""Kernels for ID3 and C4.5, whose rows have fractional weights and so cannot be partitioned in place."""

import math
from typing import NamedTuple

import numpy as np

from ..compile.kernel import call, inline, step, subroutine
from ..compile.structs import Address, Float64s, Int32s, Struct
from ..data.matrix import Matrix, Stored, gather_column
from ..data.sorting import UNEVEN_KEYS, Sorter, float_key, key_float, new_sorter, sort
from ..forest.arrays import MISSING_LEVEL
from ..growing.criteria.deviance import times_log_ratio
from ..growing.plan import Inputs
from ..simd.numbers import greater, lesser
from ..simd.pointers import zero_bytes

_SLACK = 1e-9


class Tests(NamedTuple):
    """Each feature's best test. Gains are in bits, and NaN where no test is admissible."""

    gain: np.ndarray
    split_information: np.ndarray
    low: np.ndarray  # a numeric test lies between these two values
    high: np.ndarray


class _Tester(Struct):
    matrix: Matrix
    gather: Address
    n_levels: Int32s
    labels: Int32s
    n_classes: int
    least: float  # the weight that two branches must each hold
    missing_is_level: int
    rows: Int32s
    weights: Float64s
    weight: float
    column: Float64s
    known: Float64s  # by class, like side
    known_weight: float
    side: Float64s
    sorter: Sorter
    tests: Float64s  # features by the fields of Tests


class Tester:
    def __init__(self, inputs: Inputs, labels: np.ndarray, least: float, missing_is_level: bool) -> None:
        n_rows, n_classes = len(labels), int(labels.max()) + 1
        self._job = _Tester(
            matrix=inputs.matrix, gather=gather_column.given(Stored.like(inputs.X)), n_levels=inputs.levels
        )
        self._job.set(labels=labels, n_classes=n_classes, least=least, missing_is_level=missing_is_level)
        self._job.set(
            rows=np.empty(n_rows, np.int32),
            weights=np.empty(n_rows),
            column=np.empty(n_rows),
            sorter=new_sorter(n_rows),
        )
        self._job.set(known=np.empty(n_classes), side=np.empty(n_classes), tests=np.empty((inputs.X.shape[1], 4)))

    def __call__(self, rows: np.ndarray, weights: np.ndarray) -> Tests:
        self._job.rows[: len(rows)], self._job.weights[: len(rows)] = rows, weights
        _test_features(self._job, len(rows))
        return Tests(*self._job.tests.T)


@step
def _test_features(job: _Tester, size: int) -> None:
    for feature in range(job.matrix.n_features):
        test = job.tests + 4 * feature
        count = _sort_known(job, feature, size)
        test[0] = np.nan
        if job.n_levels[feature]:
            _test_levels(job, count, test)
        else:
            _test_thresholds(job, count, test)
        test[1] += _information(job, job.weight - job.known_weight)


@inline
def _sort_known(job: _Tester, feature: int, size: int) -> int:
    sorter = job.sorter
    count = 0
    job.weight = 0.0
    job.known_weight = 0.0
    call(job.gather, job.matrix, job.rows, size, feature, job.column)
    zero_bytes(job.known, 8 * job.n_classes)
    for i in range(size):
        value, job.weight = job.column[i], job.weight + job.weights[i]
        if value == value or job.missing_is_level:
            sorter.keys[count] = float_key(value if value == value else MISSING_LEVEL)
            sorter.items[count] = i
            count = count + 1
            job.known[job.labels[job.rows[i]]] += job.weights[i]
            job.known_weight += job.weights[i]
    sort(sorter, count, UNEVEN_KEYS)
    return count


@inline
def _information(job: _Tester, weight: float) -> float:
    return -times_log_ratio(weight, job.weight) / (job.weight * math.log(2))


@subroutine
def _gain(job: _Tester, weight: float, rest: bool) -> float:
    """What one branch adds to the gain: the branch in `side`, or the rest of the known rows."""
    total = 0.0
    for label in range(job.n_classes):
        total += times_log_ratio(
            job.known[label] - job.side[label] if rest else job.side[label],
            job.known[label] * weight / job.known_weight,
        )
    return total / (job.weight * math.log(2))


@inline
def _test_levels(job: _Tester, count: int, test: Float64s) -> None:
    keys = job.sorter.keys
    places = job.sorter.items
    gain = 0.0
    weight = 0.0
    n_large = 0
    test[1] = 0
    for i in range(count):
        if weight == 0:
            zero_bytes(job.side, 8 * job.n_classes)
        job.side[job.labels[job.rows[places[i]]]] += job.weights[places[i]]
        weight += job.weights[places[i]]
        if i == count - 1 or keys[i] != keys[i + 1]:
            gain = gain + _gain(job, weight, False)
            test[1] = test[1] + _information(job, weight)
            n_large, weight = n_large + (weight >= job.least - _SLACK), 0.0
    if n_large >= 2:
        test[0] = greater(0.0, gain)


@inline
def _test_thresholds(job: _Tester, count: int, test: Float64s) -> None:
    keys = job.sorter.keys
    places = job.sorter.items
    weight = 0.0
    best = 0.0
    n_tried = 0
    least = greater(lesser(0.1 * job.known_weight / job.n_classes, 25), job.least) - _SLACK
    zero_bytes(job.side, 8 * job.n_classes)
    for i in range(count - 1):
        job.side[job.labels[job.rows[places[i]]]] += job.weights[places[i]]
        weight += job.weights[places[i]]
        rest = job.known_weight - weight
        if keys[i] != keys[i + 1] and weight >= least and rest >= least:
            gain = _gain(job, weight, False) + _gain(job, rest, True)
            n_tried = n_tried + 1
            if gain > best + _SLACK:
                best = gain
                test[1] = _information(job, weight) + _information(job, rest)
                test[2], test[3] = key_float(keys[i]), key_float(keys[i + 1])
    if n_tried and best > math.log2(n_tried) / job.weight:  # the price of having chosen among them
        test[0] = best - math.log2(n_tried) / job.weight
