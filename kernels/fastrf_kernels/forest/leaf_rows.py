"""The training rows in each leaf, for a forest that predicts the whole distribution of their targets."""

from typing import NamedTuple

import numpy as np

from ..requirements import require, require_array


class LeafRows(NamedTuple):
    """The rows are in the order of their targets, so each leaf's are too."""

    order: np.ndarray  # the row of each
    values: np.ndarray
    leaves: np.ndarray  # trees by targets
    events: np.ndarray | None = None  # if they are times: whether each is that of an event

    def check(self, n_rows: int, node_start: np.ndarray) -> None:
        require_array(self.order, np.int32, (n_rows,), "the targets' order")
        require_array(self.values, np.float64, (n_rows,), "the targets")
        require_array(self.leaves, np.int32, (len(node_start) - 1, n_rows), "the targets' leaves")
        require(np.isfinite(self.values).all() and np.all(self.values[1:] >= self.values[:-1]), "a target")
        if self.events is not None:
            require_array(self.events, np.bool_, (n_rows,), "the events")
        require(np.array_equal(np.sort(self.order), np.arange(n_rows)), "the targets' order")
        require(self.leaves.min() >= 0 and np.all(self.leaves.max(axis=1) < np.diff(node_start)), "a target's leaf")
