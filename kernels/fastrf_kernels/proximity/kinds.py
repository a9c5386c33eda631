"""The factors of each kind of proximity."""

from typing import Any

import numpy as np

from ..predicting.predictor import Predictor
from ..predicting.training_rows import training_leaves
from ..sampling.redrawing import Bags
from .factors import IN_BAG, OUT_OF_BAG, Factors, Side

_COPIES_MAX = 2**16 - 1
_LEAST_SHARE = 0.2  # of the trees, that evening out leaves to each row


def training_factors(
    predictor: Predictor, bags: Bags | None, X: Any, kind: str, weight: np.ndarray | None, threads: int
) -> Factors:
    """Among the rows of X. All kinds but "all" need their bags, and "gap" any `weight` that scaled their copies."""
    leaves = training_leaves(predictor, X, bags, threads) if bags and kind == "gap" else predictor.leaves(X, threads)
    (n_trees, n_rows), node_start = leaves.shape, predictor.forest.node_start
    ones = np.ones(n_rows)
    if bags is None:
        return Factors(Side(leaves, ones / n_trees), Side(leaves, ones), node_start)
    is_out = bags.out_of_bag_flags(np.arange(n_rows), threads)
    if kind == "oob_leaves":
        _even_out(is_out, bags.sampling.out_of_bag_chances)
    out_of_bag = Side(leaves, ones, OUT_OF_BAG, (is_out ^ 1).astype(np.uint16))
    if kind == "oob":
        return Factors(out_of_bag, out_of_bag, node_start, divides_pairs=True)
    if kind == "oob_leaves":
        side = out_of_bag._replace(factor=1 / np.sqrt(np.maximum(is_out.sum(axis=0), 1)))
        return Factors(side, side, node_start)
    return _gap_factors(out_of_bag, bags, ones if weight is None else weight, node_start)


def _even_out(is_out: np.ndarray, chances: np.ndarray) -> None:
    """Drop trees at random from the rows that are out of bag more often, or a row's weight or class would show."""
    kept = max(chances.min(), _LEAST_SHARE) / np.maximum(chances, _LEAST_SHARE)
    rng = np.random.default_rng(0)
    for flags in is_out if kept.min() < 1 else ():
        flags &= rng.random(len(kept)) < kept


def _gap_factors(out_of_bag: Side, bags: Bags, weight: np.ndarray, node_start: np.ndarray) -> Factors:
    leaves, copies = out_of_bag.leaves, np.empty(out_of_bag.leaves.shape, np.uint16)
    for tree_copies, all_copies in zip(copies, bags.copies()):
        tree_copies[:] = drawn = all_copies[: leaves.shape[1]]
        if drawn.max() > _COPIES_MAX:
            raise ValueError(f"proximities allow a row {_COPIES_MAX:,} copies in a bag; lower max_samples")
    mass = np.concatenate(
        [np.bincount(*each) for each in zip(leaves, (each * weight for each in copies), np.diff(node_start))]
    )
    per_mass = np.divide(1, mass, mass, where=mass > 0)
    return _averaged(Factors(out_of_bag, Side(leaves, weight, IN_BAG, copies), node_start, per_mass))


def new_row_factors(factors: Factors, leaves: np.ndarray) -> Factors:
    """From rows that no tree has seen to the training rows, on the scale that those have among themselves."""
    n_trees, n_rows = leaves.shape
    if factors.leaf_factor is not None:
        return _averaged(factors._replace(rows=Side(leaves, np.ones(n_rows))))
    factor = 1.0 if factors.divides_pairs else 1 / n_trees
    if factors.rows.role == OUT_OF_BAG and not factors.divides_pairs:
        factor = np.sqrt(tree_shares(factors.rows).mean() / n_trees)
    return factors._replace(rows=Side(leaves, np.full(n_rows, factor)))


def factors_like_a_training_row(factors: Factors, leaves: np.ndarray) -> Factors:
    """The same, from only the trees that a typical training row has, so that proximities are as noisy as its own."""
    training = factors.rows
    if training.copies is None:
        return new_row_factors(factors, leaves)
    typical = np.argsort(np.count_nonzero(training.copies, axis=0), kind="stable")[len(training.factor) // 2]
    factors = factors._replace(rows=training.take(np.full(leaves.shape[1], typical))._replace(leaves=leaves))
    return factors if factors.leaf_factor is None else _averaged(factors)


def tree_shares(side: Side) -> np.ndarray:
    """By row, for the kind "oob_leaves": the share of the trees that count it."""
    return side.factor**-2.0 / len(side.leaves)


def _averaged(factors: Any) -> Factors:
    """Divide each row by its trees. A leaf of synthetic rows alone has no donor, so that tree does not count."""
    rows = factors.rows
    n_trees = np.zeros(factors.shape[0], np.int32)
    for tree, (start, leaves) in enumerate(zip(factors.node_start, rows.leaves)):
        n_trees += (factors.leaf_factor[start:][leaves] > 0) & (rows.copies is None or rows.copies[tree] == 0)
    return factors._replace(rows=rows._replace(factor=1 / np.maximum(n_trees, 1)))
