"""Standard errors of a forest's predictions."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastrf_kernels.analysis import Ensemble, new_jackknife, probe_cells, standard_errors, usual_ratios

from ..estimators.base import model_of, threads_of
from ..estimators.forest import Forest, bagged_training_of, require_forest
from ..estimators.glossary import documented
from ..model.model import Model
from ..model.task import Need
from ..tables.diagnosis import warn
from ..tables.targets import by_output
from ..typing import Floats, Table

TREES_MAX = 20_000
_DENSE_CELLS_MAX = 1 << 21


@documented
def standard_error(forest: Forest, X: Table) -> Floats:
    """How much each prediction would vary over training sets and seeds, in the shape of `predict` or `predict_proba`.

    It does not cover the forest's bias, nor the noise in a new target. It warns when the trees are too few.
    """
    require_forest(forest)
    model, n_trees = model_of(forest), len(forest)
    model.task.require(Need.MEAN, "standard_error")
    if not 3 <= n_trees <= TREES_MAX:
        raise ValueError(f"standard errors need from 3 to {TREES_MAX:,} trees, not {n_trees:,}")
    bagged_training_of(forest)
    X, jackknife = forest.encode(X), model.cached("jackknife", lambda: new_jackknife(model.bags))
    if needed := jackknife.trees_needed:
        warn(
            f"{n_trees} trees are too few to measure standard errors, so these are rough; grow {needed:,}", UserWarning
        )
    ensemble = Ensemble(model.predictor, jackknife, model.units.value, threads_of(forest))
    prior = model.cached(f"usual ratios {model.task}", lambda: usual_ratios(ensemble, _probes(model)))
    errors: Any = standard_errors(ensemble, prior, X)
    if model.classes:
        return by_output(model.classes, errors) if model.n_outputs > 1 else errors  # type: ignore[return-value]
    return errors if model.n_outputs > 1 else errors[:, 0]


def _probes(model: Model) -> Any:
    """Encoded rows, in which a column that no tree splits is 0."""
    used, cells = probe_cells(model.arrays, model.schema.n_levels)
    shape = len(cells), model.schema.n_features
    rows = sparse.csr_array((cells.ravel(), np.tile(used, len(cells)), np.arange(len(cells) + 1) * len(used)), shape)
    return rows.toarray() if model.schema.n_levels.any() or math.prod(shape) <= _DENSE_CELLS_MAX else rows
