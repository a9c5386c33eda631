"""What is done to one tree at a time: growing ID3 and C4.5, and pruning."""

from .growing import grow_multiway_tree
from .pruning import prune_on_validation, pruning_path

__all__ = ["grow_multiway_tree", "prune_on_validation", "pruning_path"]
