"""The factors of each kind of proximity."""

from typing import Any

import numpy as np

from fastrf_kernels.proximity.factors import EVERY_TREE, IN_BAG, OUT_OF_BAG, Factors, Side
from fastrf_kernels.sampling.bags import bag_copies, out_of_bag_flags

from ..model import Model, Training

KINDS = ("all", "oob", "gap")
_COPIES_MAX = 2**16 - 1


def training_factors(model: Model, training: Training | None, X: Any, kind: str, threads: int) -> Factors:
    """Among the encoded rows of X. All kinds but "all" need their bags."""
    leaves = model.training_leaves(X, threads) if kind == "gap" else model.soft.leaves(X, threads)
    (n_trees, n_rows), node_start = leaves.shape, model.arrays.node_start
    ones = np.ones(n_rows)
    if training is None:
        return Factors(Side(leaves, ones / n_trees), Side(leaves, ones), node_start)
    copies = np.empty(leaves.shape, np.uint16)
    for tree_copies, seed in zip(copies, model.seeds):
        tree_copies[:] = drawn = bag_copies(training.sampling, seed)[:n_rows]
        if drawn.max() > _COPIES_MAX:
            raise ValueError(f"proximities allow a row {_COPIES_MAX:,} copies in a bag; lower max_samples")
    is_seen = 1 - out_of_bag_flags(training.sampling, model.seeds, np.arange(n_rows), threads).astype(np.uint16)
    side = Side(leaves, ones, OUT_OF_BAG, is_seen)
    if kind == "oob":
        return Factors(side, side, node_start)
    if training.reweighed:
        raise ValueError('kind="gap" is not available with class_weight="balanced_subsample"; "balanced" works')
    weight = training.weight / model.units.weight if training.weight is not None and training.scales_rows else ones
    mass = np.concatenate(
        [np.bincount(*each) for each in zip(leaves, (each * weight for each in copies), np.diff(node_start))]
    )
    factors = Factors(
        Side(leaves, ones), Side(leaves, weight, IN_BAG, copies), node_start, np.divide(1, mass, mass, where=mass > 0)
    )
    return _averaged(factors._replace(rows=side))


def new_row_factors(factors: Factors, leaves: np.ndarray) -> Factors:
    """From rows that no tree has seen to the training rows."""
    share = 1 / len(leaves) if factors.columns.role == EVERY_TREE else 1.0
    factors = factors._replace(rows=Side(leaves, np.full(leaves.shape[1], share)))
    return factors if factors.leaf_factor is None else _averaged(factors)


def _averaged(factors: Any) -> Factors:
    """Divide each row by its trees. A leaf of synthetic rows alone has no donor, so that tree does not count."""
    rows = factors.rows
    n_trees = np.zeros(factors.shape[0], np.int32)
    for tree, (start, leaves) in enumerate(zip(factors.node_start, rows.leaves)):
        n_trees += (factors.leaf_factor[start:][leaves] > 0) & (rows.copies is None or rows.copies[tree] == 0)
    return factors._replace(rows=rows._replace(factor=1 / np.maximum(n_trees, 1)))
