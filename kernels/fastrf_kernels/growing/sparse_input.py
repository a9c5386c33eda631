"""Grow on the columns of sparse X that hold anything, and as a dense table if that is not much larger."""

import math
from typing import Any

import numpy as np

from ..data.csr import as_canonical_csr
from .plan import Inputs, Settings, n_always_features, usable_features

# A dense table may have this many columns, which take about as much as growing takes for a row anyway, and further
# ones if this share of their cells is stored.
_DENSE_COLUMNS_MAX, _DENSE_SHARE_MIN = 16, 1 / 8


def compacted(inputs: Inputs, settings: Settings) -> tuple[Inputs, Settings, np.ndarray]:
    """Also gives the columns that are kept.

    An empty column uses up its share of the draws, as if it had been drawn and found wanting. Otherwise a node of a
    million hashed columns would search a thousand real ones.
    """
    X, usable = as_canonical_csr(inputs.X), np.sort(usable_features(inputs, settings))
    if not X.data.all():  # the search takes it that a column varies if only some rows store a value
        X = X.copy()
        X.eliminate_zeros()
    is_stored = np.zeros(X.shape[1], bool)
    is_stored[X.indices] = True
    kept = usable[is_stored[usable]] if is_stored[usable].any() else usable[:1]
    share = len(kept) / len(usable)
    X = X if len(kept) == X.shape[1] else X[:, kept]
    if X.nnz >= _DENSE_SHARE_MIN * X.shape[0] * (len(kept) - _DENSE_COLUMNS_MAX):
        X = X.toarray()
    n_always = n_always_features(settings)
    changed: dict[str, Any] = {
        "max_features": n_always + math.ceil((settings.max_features - n_always) * share),
        "subspace": settings.subspace and min(len(kept), max(n_always, math.ceil(settings.subspace * share))),
        "feature_weights": None if settings.feature_weights is None else settings.feature_weights[kept],
        "monotonic": None if settings.monotonic is None else np.asarray(settings.monotonic)[kept],
    }
    return Inputs(X, threads=inputs.threads), settings._replace(features=None, plain_midpoints=None, **changed), kept
