"""Kernels that ask questions of a fitted forest."""

from .dependence import average_on_grid, n_batches_for
from .jackknife import Ensemble, new_jackknife, standard_errors, usual_ratios
from .permutation import N_PARTS, rises_by_row, rises_by_tree
from .probes import probe_cells
from .quantiles import LeftOut, quantile_ranks, targets_by_leaf
from .report import TreeVotes, errors_by_trees, strength_and_correlation, weighted_variance
from .scoring import Scoring, new_scoring
from .shapley import SHAP_BLOCK_ROWS, expected_values, tree_shap
from .survival import Hazards, concordance, curves, hazards_of_forest

__all__ = [
    "N_PARTS",
    "SHAP_BLOCK_ROWS",
    "Ensemble",
    "Hazards",
    "LeftOut",
    "Scoring",
    "TreeVotes",
    "average_on_grid",
    "concordance",
    "curves",
    "errors_by_trees",
    "expected_values",
    "hazards_of_forest",
    "n_batches_for",
    "new_jackknife",
    "new_scoring",
    "probe_cells",
    "quantile_ranks",
    "rises_by_row",
    "rises_by_tree",
    "standard_errors",
    "strength_and_correlation",
    "targets_by_leaf",
    "tree_shap",
    "usual_ratios",
    "weighted_variance",
]
