"""Proximities through their factors: which rows share each leaf."""

from .donors import Donors, donated_levels, donated_numbers, validate_donors
from .factors import Factors, multiply
from .kinds import factors_like_a_training_row, new_row_factors, training_factors, tree_shares
from .rows import Rows
from .squares import squares_by_pairs_of_trees

__all__ = [
    "Donors",
    "Factors",
    "Rows",
    "donated_levels",
    "donated_numbers",
    "factors_like_a_training_row",
    "multiply",
    "new_row_factors",
    "squares_by_pairs_of_trees",
    "training_factors",
    "tree_shares",
    "validate_donors",
]
