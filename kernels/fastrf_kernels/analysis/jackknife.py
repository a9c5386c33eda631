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

from ..forest.arrays import ForestArrays
from ..forest.editing import leaf_amounts, n_amounts
from ..predicting.predictor import Predictor
from ..sampling.bags import bag_copies
from ..sampling.redrawing import Bags

_BLOCK_CELLS = 1 << 22
_RATIOS = np.geomspace(0.003, 3, 64)  # the grid of the prior, for a full bootstrap
_RATIO_SPREAD = 0.7  # of the logarithm, among the rows of one problem
_REAL_OVER_PROBES = 1.7  # real rows lie nearer to training rows, and have from 1 to 3 times the probes' ratio
_INDEPENDENT_ROWS = 100  # probes share their trees, so more of them count as no more than this
_NOISE_MAX = 0.1  # of a ratio under a full bootstrap, beyond which the prior decides
_SELDOM_OUT = 0.05


class Jackknife(NamedTuple):
    products: np.ndarray  # G, less its mean under chance, over K²
    noise: float  # the standard deviation of a ratio under chance
    scale: float  # of the ratios: trees have less in common where their bags are small

    @property
    def trees_needed(self) -> int:
        """0 if there are enough. The seed's own part of the variance needs no measuring."""
        n_trees = len(self.products)
        if self.noise <= _NOISE_MAX * self.scale + 1 / n_trees:
            return 0
        return int(np.ceil(n_trees * (self.noise - 1 / n_trees) / (_NOISE_MAX * self.scale) / 100)) * 100

    def likelihoods(self, ratios: np.ndarray) -> np.ndarray:
        """The measured ratios by the true ones on the grid."""
        grid = _RATIOS * self.scale
        # The second part is chance acting on the true covariances.
        spreads = np.sqrt(self.noise**2 + 4 * self.scale * grid / len(self.products))
        return (np.exp(-0.5 * ((ratios[:, None] - grid) / spreads) ** 2) + 1e-12) / spreads


class Ensemble(NamedTuple):
    """The forest whose errors are wanted."""

    predictor: Predictor
    jackknife: Jackknife
    unit: float  # of its predictions, so that their squares cannot overflow
    threads: int


class _Spread(NamedTuple):
    """Of the predictions, counted row after row, on which the trees differ."""

    places: np.ndarray
    between_trees: np.ndarray
    ratios: np.ndarray


def new_jackknife(bags: Bags) -> Jackknife:
    """For a row that is out of a share q of the bags, presence is 1 / q^¾ in a bag that holds it.

    1 / q would be the jackknife after the bootstrap, which comes out too large, and its copies the infinitesimal
    jackknife, which comes out too small. This is about their geometric mean, and holds for uneven bags too. Only a row
    that is hardly ever out is known by its copies. A group counts as one row.
    """
    sampling, seeds = bags.sampling.of_groups, bags.seeds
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
    return Jackknife(products, float(np.sqrt(2) * np.linalg.norm(products)), min(1.0, float(copies_of_a_drawn_row)))


def standard_errors(forest: Ensemble, prior: np.ndarray, X: Any) -> np.ndarray:
    """Rows by values. The prior is from `usual_ratios`."""
    jackknife, variances = forest.jackknife, np.zeros(X.shape[0] * forest.predictor.forest.n_values)
    for spread in _spreads(forest, X):
        posterior = jackknife.likelihoods(spread.ratios) * prior
        ratios = (posterior * _RATIOS).sum(axis=1) / posterior.sum(axis=1) * jackknife.scale
        variances[spread.places] = spread.between_trees * (ratios + 1 / len(jackknife.products))
    return np.sqrt(variances).reshape(X.shape[0], -1) * forest.unit


def _spreads(forest: Ensemble, X: Any, widest_only: bool = False) -> Iterator[_Spread]:
    """For blocks of the rows. With `widest_only`, just each row's class or output that varies most."""
    arrays, products = forest.predictor.forest, forest.jackknife.products
    block_rows = _BLOCK_CELLS // (max(len(products), len(_RATIOS)) * arrays.n_values)
    for rows, leaves in forest.predictor.leaves_by_block(X, block_rows, forest.threads):
        values = _tree_predictions(arrays, leaves)
        widths = np.ptp(values, axis=0)
        if widest_only:
            widths *= np.arange(arrays.n_values) == np.std(values / forest.unit, axis=0).argmax(axis=1)[:, None]
        places = np.flatnonzero(widths)
        centred = values.reshape(len(values), -1)[:, places] / forest.unit
        centred -= centred.mean(axis=0)
        between_trees = np.maximum(np.mean(centred**2, axis=0), np.finfo(np.float64).tiny)
        raw = np.einsum("tr,tr->r", products @ centred, centred)
        yield _Spread(rows.start * arrays.n_values + places, between_trees, raw / between_trees)


def _tree_predictions(arrays: ForestArrays, leaves: np.ndarray) -> np.ndarray:
    """Trees by rows by values."""
    nodes = (leaves + arrays.node_start[:-1, None]).ravel()
    values, amounts = np.zeros((len(nodes), arrays.n_values)), leaf_amounts(arrays, nodes)
    values[np.repeat(np.arange(len(nodes)), n_amounts(arrays, nodes)), amounts.output] = amounts.amount
    return values.reshape(*leaves.shape, -1)


def usual_ratios(forest: Ensemble, probes: Any) -> np.ndarray:
    """On the grid of ratios: a log-normal, whose centre is learned from the probes."""
    spreads = _spreads(forest, probes, widest_only=True)
    ratios = np.concatenate([spread.ratios for spread in spreads])
    evidence = np.log(forest.jackknife.likelihoods(ratios) @ _log_normals(_RATIOS).T).sum(axis=0)
    evidence *= min(1, _INDEPENDENT_ROWS / max(1, len(ratios)))
    return np.exp(evidence - evidence.max()) @ _log_normals(_RATIOS * _REAL_OVER_PROBES)


def _log_normals(centres: np.ndarray) -> np.ndarray:
    """The centres by the grid."""
    densities = np.exp(-0.5 * (np.log(_RATIOS / centres[:, None]) / _RATIO_SPREAD) ** 2)
    return densities / densities.sum(axis=1, keepdims=True)
