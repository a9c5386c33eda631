"""Standard errors of a forest's predictions, by the jackknife (Wager, Hastie and Efron, 2014).

A prediction's variance is the sum of the training rows' squared influences, and a row's influence is the covariance,
over the K trees, of their predictions with its *presence* in their bags. With c a row's centred tree predictions and G
the K × K products of the presences, that is cᵀGc / K², less what chance alone gives. G is formed once, so a new row
costs nothing for each training row.

That estimate is noisy, and can be negative, unless the trees outnumber the training rows. Its *ratio* to the variance
between the trees is therefore shrunk towards the forest's usual one, as far as its known noise calls for. The usual
ratio is measured on probe rows, so no row's result depends on the others that are asked about.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastrf_kernels.forest.arrays import ForestArrays
from fastrf_kernels.forest.editing import leaf_amounts, n_amounts
from fastrf_kernels.sampling.bags import Sampling, bag_copies

from ..estimators.bagged import Forest, bagged_training_of, require_forest
from ..estimators.base import model_of, predictor_of, threads_of
from ..fitting.quantiles import require_mean
from ..glossary import documented
from ..tables.diagnosis import warn
from ..typing import Floats, Table
from .probes import probe_rows

TREES_MAX = 20_000
_BLOCK_CELLS = 1 << 22
_RATIOS = np.geomspace(0.003, 3, 64)  # the grid of the prior, for a full bootstrap
_RATIO_SPREAD = 0.7  # of the logarithm, among the rows of one problem
_N_PROBES = 1000
_REAL_OVER_PROBES = 1.7  # real rows lie nearer to training rows, and have from 1 to 3 times the probes' ratio
_INDEPENDENT_ROWS = 100  # probes share their trees, so more of them count as no more than this
_NOISE_MAX = 0.1  # of a ratio under a full bootstrap, beyond which the prior decides
_SELDOM_OUT = 0.05


class _Jackknife(NamedTuple):
    products: np.ndarray  # G, less its mean under chance, over K²
    noise: float  # the standard deviation of a ratio under chance
    scale: float  # of the ratios: trees have less in common where their bags are small

    def likelihoods(self, ratios: np.ndarray) -> np.ndarray:
        """The measured ratios by the true ones on the grid."""
        grid = _RATIOS * self.scale
        # The second part is chance acting on the true covariances.
        spreads = np.sqrt(self.noise**2 + 4 * self.scale * grid / len(self.products))
        return (np.exp(-0.5 * ((ratios[:, None] - grid) / spreads) ** 2) + 1e-12) / spreads


class _Spread(NamedTuple):
    """Of the predictions, counted row after row, on which the trees differ."""

    places: np.ndarray
    between_trees: np.ndarray
    ratios: np.ndarray


@documented
def standard_error(forest: Forest, X: Table) -> Floats:
    """How much each prediction would vary over training sets and seeds, in the shape of `predict` or `predict_proba`.

    It does not cover the forest's bias, nor the noise in a new target. It warns when the trees are too few.
    """
    require_forest(forest)
    require_mean(forest, "standard_error")
    model, n_trees = model_of(forest), len(forest)
    if not 3 <= n_trees <= TREES_MAX:
        raise ValueError(f"standard errors need from 3 to {TREES_MAX:,} trees, not {n_trees:,}")
    sampling, X = bagged_training_of(forest).sampling.of_groups, forest.encode(X)
    jackknife = model.cached("jackknife", lambda: _jackknife(sampling, model.seeds))
    if jackknife.noise > _NOISE_MAX * jackknife.scale + 1 / n_trees:  # the seed's own part needs no measuring
        needed = int(np.ceil(n_trees * (jackknife.noise - 1 / n_trees) / (_NOISE_MAX * jackknife.scale) / 100)) * 100
        warn(
            f"{n_trees} trees are too few to measure standard errors, so these are rough; grow {needed:,}", UserWarning
        )
    prior = model.cached(f"usual ratio {getattr(forest, 'voting', None)}", lambda: _prior(forest, jackknife))
    variances = np.zeros(X.shape[0] * model.arrays.n_values)
    for spread in _spreads(forest, X, jackknife):
        posterior = jackknife.likelihoods(spread.ratios) * prior
        ratios = (posterior * _RATIOS).sum(axis=1) / posterior.sum(axis=1) * jackknife.scale
        variances[spread.places] = spread.between_trees * (ratios + 1 / n_trees)
    errors: Any = np.sqrt(variances).reshape(X.shape[0], -1) * model.units.value
    if model.classes:
        return model.by_output(errors) if model.n_outputs > 1 else errors  # type: ignore[return-value]
    return errors if model.n_outputs > 1 else errors[:, 0]


def _jackknife(sampling: Sampling, seeds: np.ndarray) -> _Jackknife:
    """For a row that is out of a share q of the bags, presence is 1 / q^¾ in a bag that holds it.

    1 / q would be the jackknife after the bootstrap, which comes out too large, and its copies the infinitesimal
    jackknife, which comes out too small. This is about their geometric mean, and holds for uneven bags too. Only a row
    that is hardly ever out is known by its copies.
    """
    n_trees, chances = len(seeds), sampling.out_of_bag_chances
    is_by_copies = (chances < _SELDOM_OUT) & sampling.replace
    units = np.where(is_by_copies | (chances <= 0), 1, chances) ** -0.75
    copies = np.empty((n_trees, sampling.n_rows), np.min_scalar_type(sampling.draws.sum() if is_by_copies.any() else 1))
    for tree_copies, seed in zip(copies, seeds):
        drawn = bag_copies(sampling, seed)
        tree_copies[:] = np.where(is_by_copies, drawn, drawn > 0)
    products, block = np.zeros((n_trees, n_trees)), max(1, _BLOCK_CELLS // n_trees)
    for first in range(0, sampling.n_rows, block):
        presences = copies[:, first : first + block] * units[first : first + block]
        presences -= presences.mean(axis=0)
        products += presences @ presences.T
    products -= np.trace(products) / (n_trees - 1) * (np.eye(n_trees) - 1 / n_trees)
    products /= n_trees**2
    copies_of_a_drawn_row = np.average(sampling.mean_copies, weights=sampling.mean_copies)
    return _Jackknife(products, float(np.sqrt(2) * np.linalg.norm(products)), min(1.0, float(copies_of_a_drawn_row)))


def _spreads(forest: Forest, X: Any, jackknife: _Jackknife, widest_only: bool = False) -> Iterator[_Spread]:
    """For blocks of the encoded rows. With `widest_only`, just each row's class or output that varies most."""
    model, arrays = model_of(forest), predictor_of(forest).forest
    block = max(1, _BLOCK_CELLS // (max(len(forest), len(_RATIOS)) * arrays.n_values))
    for first in range(0, X.shape[0], block):
        values = _tree_predictions(arrays, model.soft.leaves(X[first : first + block], threads_of(forest)))
        widths = np.ptp(values, axis=0)
        if widest_only:
            widths *= np.arange(arrays.n_values) == np.std(values / model.units.value, axis=0).argmax(axis=1)[:, None]
        places = np.flatnonzero(widths)
        centred = values.reshape(len(values), -1)[:, places] / model.units.value
        centred -= centred.mean(axis=0)
        between_trees = np.maximum(np.mean(centred**2, axis=0), np.finfo(np.float64).tiny)
        raw = np.einsum("tr,tr->r", jackknife.products @ centred, centred)
        yield _Spread(first * arrays.n_values + places, between_trees, raw / between_trees)


def _tree_predictions(arrays: ForestArrays, leaves: np.ndarray) -> np.ndarray:
    """Trees by rows by values."""
    nodes = (leaves + arrays.node_start[:-1, None]).ravel()
    values, amounts = np.zeros((len(nodes), arrays.n_values)), leaf_amounts(arrays, nodes)
    values[np.repeat(np.arange(len(nodes)), n_amounts(arrays, nodes)), amounts.output] = amounts.amount
    return values.reshape(*leaves.shape, -1)


def _prior(forest: Forest, jackknife: _Jackknife) -> np.ndarray:
    """On the grid of ratios: a log-normal, whose centre is learned from the probes."""
    spreads = _spreads(forest, probe_rows(model_of(forest), _N_PROBES), jackknife, widest_only=True)
    ratios = np.concatenate([spread.ratios for spread in spreads])
    evidence = np.log(jackknife.likelihoods(ratios) @ _log_normals(_RATIOS).T).sum(axis=0)
    evidence *= min(1, _INDEPENDENT_ROWS / max(1, len(ratios)))
    return np.exp(evidence - evidence.max()) @ _log_normals(_RATIOS * _REAL_OVER_PROBES)


def _log_normals(centres: np.ndarray) -> np.ndarray:
    """The centres by the grid."""
    densities = np.exp(-0.5 * (np.log(_RATIOS / centres[:, None]) / _RATIO_SPREAD) ** 2)
    return densities / densities.sum(axis=1, keepdims=True)
