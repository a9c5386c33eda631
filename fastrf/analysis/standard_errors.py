"""Standard errors of a forest's predictions, by the infinitesimal jackknife (Wager, Hastie and Efron, 2014).

With c a row's K centred tree predictions, and G the K × K products of the centred bag counts, the variance is cᵀGc /
K², less what chance alone gives. G is formed once, so a new row costs nothing for each training row.

That estimate is noisy, and can be negative, unless the trees outnumber the training rows. Its *ratio* to the variance
between the trees is therefore shrunk towards that of the other rows, as far as its known noise calls for.
"""

from typing import Any, NamedTuple

import numpy as np

from fastrf_kernels.forest.editing import node_values
from fastrf_kernels.sampling.bags import bag_copies

from ..estimators.bagged import Forest, bagged_training_of, require_forest
from ..estimators.base import model_of, predictor_of, threads_of
from ..glossary import documented
from ..tables.diagnosis import warn
from ..typing import Floats, Table

TREES_MAX = 20_000
_BLOCK_CELLS = 1 << 22
_RATIOS = np.geomspace(0.004, 1, 48)  # the grid of the prior
_RATIO_SPREAD = 0.5  # of the logarithm, among the rows of one problem
_INDEPENDENT_ROWS = 30  # rows share their trees, so more of them count as no more than this
_NOISE_MAX = 0.1  # of a ratio, beyond which the prior decides


class _Jackknife(NamedTuple):
    products: np.ndarray  # G, less its mean under chance, over K²
    noise: float  # the standard deviation of a ratio under chance


@documented
def standard_error(forest: Forest, X: Table) -> Floats:
    """How much each prediction would vary over training sets and seeds, in the shape of `predict` or `predict_proba`.

    It does not cover the forest's bias, nor the noise in a new target. It warns when the trees are too few.
    """
    require_forest(forest)
    model, n_trees = model_of(forest), len(forest)
    if not 3 <= n_trees <= TREES_MAX:
        raise ValueError(f"standard errors need from 3 to {TREES_MAX:,} trees, not {n_trees:,}")
    jackknife, X = model.cached("jackknife", lambda: _jackknife(forest)), forest.encode(X)
    if jackknife.noise > _NOISE_MAX:
        needed = int(np.ceil(n_trees * jackknife.noise / _NOISE_MAX / 100)) * 100
        warn(
            f"{n_trees} trees are too few to measure standard errors, so these are rough; grow {needed:,}", UserWarning
        )
    values = node_values(predictor_of(forest).forest).T / model.units.value
    raw, between_trees = np.empty((2, len(values), X.shape[0]))
    block = max(1, _BLOCK_CELLS // n_trees)
    for first in range(0, X.shape[0], block):
        rows = slice(first, first + block)
        nodes = model.soft.leaves(X[rows], threads_of(forest)) + model.arrays.node_start[:-1, None]
        for output, by_node in enumerate(values):
            centred = by_node[nodes]
            centred -= centred.mean(axis=0)
            raw[output, rows] = np.einsum("tr,tr->r", jackknife.products @ centred, centred)
            between_trees[output, rows] = np.mean(centred**2, axis=0)
    ratios, varies = np.zeros(raw.shape), between_trees > 0
    ratios[varies] = _shrunk(raw[varies] / between_trees[varies], jackknife.noise, n_trees)
    errors: Any = np.sqrt(between_trees * (ratios + 1 / n_trees)).T * model.units.value
    if model.classes:
        return model.by_output(errors) if model.n_outputs > 1 else errors  # type: ignore[return-value]
    return errors if model.n_outputs > 1 else errors[:, 0]


def _jackknife(forest: Forest) -> _Jackknife:
    sampling, seeds = bagged_training_of(forest).sampling.of_groups, model_of(forest).seeds
    n_trees, share = len(seeds), sampling.draws.sum() / sampling.stratum_stop[-1]
    if not sampling.replace and share == 1:
        raise ValueError("every bag holds every row, so the trees tell nothing of other training sets")
    copies = np.empty((n_trees, sampling.n_rows), np.min_scalar_type(sampling.draws.sum()))
    for tree_copies, seed in zip(copies, seeds):
        tree_copies[:] = bag_copies(sampling, seed)
    products, block = np.zeros((n_trees, n_trees)), max(1, _BLOCK_CELLS // n_trees)
    for first in range(0, sampling.n_rows, block):
        centred = copies[:, first : first + block] - copies[:, first : first + block].mean(axis=0)
        products += centred @ centred.T
    products -= np.trace(products) / (n_trees - 1) * (np.eye(n_trees) - 1 / n_trees)
    products /= n_trees**2 * (1 if sampling.replace else (1 - share) ** 2)
    return _Jackknife(products, float(np.sqrt(2) * np.linalg.norm(products)))


def _shrunk(ratios: np.ndarray, noise: float, n_trees: int) -> np.ndarray:
    """Posterior means, under a log-normal prior whose centre is learned from all of the ratios."""
    spreads = np.sqrt(noise**2 + 4 * _RATIOS / n_trees)  # the second part is chance acting on the true covariances
    # Ratios are rounded to a tenth of the noise, so that the work does not grow with their number.
    steps, places, counts = np.unique(np.rint(ratios / noise * 10), return_inverse=True, return_counts=True)
    likelihood = np.exp(-0.5 * ((steps[:, None] * noise / 10 - _RATIOS) / spreads) ** 2) / spreads + 1e-12
    priors = np.exp(-0.5 * (np.log(_RATIOS / _RATIOS[:, None]) / _RATIO_SPREAD) ** 2)
    priors /= priors.sum(axis=1, keepdims=True)
    evidence = counts @ np.log(likelihood @ priors.T) * min(1, _INDEPENDENT_ROWS / max(1, len(ratios)))
    posterior = likelihood * (np.exp(evidence - evidence.max()) @ priors)
    return (posterior @ _RATIOS / posterior.sum(axis=1))[places]
