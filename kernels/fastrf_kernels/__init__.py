"""The engine of fastrf, for plain arrays. It needs NumPy and Numba alone.

Here is what it takes to grow a forest and to predict. The other public names are those of `forest`, `single_trees`,
`analysis`, `proximity`, `embed` and `precompile`. Modules inside the folders are private.
"""

from .data.csr import as_canonical_csr, without_duplicates
from .data.fingerprint import fingerprint
from .data.matrix import as_matrix
from .forest.arrays import ForestArrays
from .forest.validation import validate
from .growing.bag_record import new_bag_record
from .growing.criteria import CRITERIA
from .growing.plan import Inputs, Response, Settings, Units, n_always_features, units_of, usable_features
from .growing.rounds import grow_forest
from .parallel.tasks import Progress
from .parallel.thread_layer import numba_thread_count
from .predicting.fractional import average_over_branches
from .predicting.packing import PackedForest
from .predicting.paths import paths_to
from .predicting.predictor import Predictor
from .predicting.training_rows import OutOfBag, training_leaves
from .requirements import require, require_array, require_whole
from .sampling.bags import ROUND, Sampling, tree_seeds
from .sampling.redrawing import Bags
from .sampling.validation import validate_sampling
from .scalars import plain_number

__all__ = [
    "CRITERIA",
    "ROUND",
    "Bags",
    "ForestArrays",
    "Inputs",
    "OutOfBag",
    "PackedForest",
    "Predictor",
    "Progress",
    "Response",
    "Sampling",
    "Settings",
    "Units",
    "as_canonical_csr",
    "as_matrix",
    "average_over_branches",
    "fingerprint",
    "grow_forest",
    "n_always_features",
    "new_bag_record",
    "numba_thread_count",
    "paths_to",
    "plain_number",
    "require",
    "require_array",
    "require_whole",
    "training_leaves",
    "tree_seeds",
    "units_of",
    "usable_features",
    "validate",
    "validate_sampling",
    "without_duplicates",
]
