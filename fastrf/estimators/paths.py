"""The nodes that rows pass."""

from typing import Any

import numpy as np
import sklearn
from scipy import sparse

from fastrf_kernels import paths_to

from ..model.model import Model


def decision_paths(model: Model, X: Any, threads: int) -> sparse.csr_matrix | sparse.csr_array:
    """Encoded rows by nodes, as the kind of sparse object that scikit-learn is set to give."""
    leaves = np.add(model.soft.leaves(X, threads).T, model.arrays.node_start[:-1], order="C")
    nodes, row_start = paths_to(leaves, *model.ancestry, threads)
    kind = sparse.csr_array if sklearn.get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
    paths = kind((len(leaves), len(model.arrays.kind)), dtype=np.int64)
    paths.data, paths.indices, paths.indptr = np.ones(len(nodes), np.int64), nodes, row_start  # with no copy
    return paths
