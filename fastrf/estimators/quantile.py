"""Quantile regression forests."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fastrf_kernels import plain_number

from ..fitting.settings import trends_of
from ..model.quantiles import (
    QuantileRegression,
    checked_levels,
    leaving_out,
    quantiles_of_leaves,
    quantiles_of_rows,
    target_ranks,
)
from ..model.scorers import require_one_prediction
from ..model.task import Task
from ..tables.diagnosis import warn, warn_if_beyond
from ..tables.reading import TIME
from ..typing import Features, FeatureWeights, Floats, Scorer, Seed, Table, Trends, Values
from .base import model_of, threads_of
from .forest import bagged_training_of, training_of
from .glossary import documented
from .intervals import Calibration, calibrated, n_independent_rows, warn_if_too_few
from .parameters import keep_parameters, one_of, parameters_of, within
from .random_forests import RandomForestRegressor

_CALIBRATION_ROWS = 10_000  # enough to know a coverage within half a point


@documented
class RandomForestQuantileRegressor(RandomForestRegressor):
    """A `RandomForestRegressor` that keeps its targets and their leaves, and so predicts any quantile.

    Every training row in a leaf counts, in the bag or not, by its `sample_weight`; with groups, only those in the bag.

    Parameters
    ----------
    calibrate : bool
        Whether intervals are widened or narrowed until they hold the asked share of the out-of-bag targets.
    default_quantiles : float, list of floats or "mean"
        What `predict` gives, and so what every tool describes. Tools that can describe only the mean refuse any other
        value. It can be changed after a fit.
    """

    calibrate: bool
    default_quantiles: ArrayLike

    _parameter_constraints = {
        **RandomForestRegressor._parameter_constraints,
        "calibrate": ["boolean"],
        "default_quantiles": [within(0, 1), "array-like", one_of("mean")],
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 5,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Scorer = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Trends | None = None,
        categorical_features: str | Features | None = "from_dtype",
        categorical_splits: str = "auto",
        sampling: str = "uniform",
        replace: bool = True,
        combined_features: int = 1,
        subspace: float | None = None,
        top_features: int = 1,
        feature_weights: FeatureWeights | None = None,
        always_features: Features | None = None,
        redraw_constant: bool = True,
        standardize: bool = True,
        calibrate: bool = True,
        default_quantiles: ArrayLike = 0.5,
    ) -> None:
        keep_parameters(locals())

    def _task(self) -> Task:
        return QuantileRegression(self.default_quantiles)

    @documented
    def predict(self, X: Table, quantiles: ArrayLike | None = None) -> Floats:
        """One quantile for each row, or rows by quantiles for a list of them.

        Parameters
        ----------
        quantiles : float, list of floats, "mean" or None
            From 0 to 1. None is `default_quantiles`.
        """
        quantiles = self.default_quantiles if quantiles is None else quantiles
        levels, model = checked_levels(quantiles), model_of(self)
        if levels is None:
            return self._predictions(model.with_task(QuantileRegression("mean")), X)[:, 0]
        if self.monotonic_cst is not None and trends_of(parameters_of(self), model.schema) is not None:
            warn('monotonic_cst holds for quantiles="mean" alone; these quantiles may break it', UserWarning)
        encoded = self.encode(X)
        for index, column in model.schema.special.items() if np.any(levels != 0.5) else ():
            if column.kind == TIME and column.span:
                warn_if_beyond(
                    model.schema.name(index), encoded[:, index], column.span, len(self._model.kept_rows.order)
                )
        values = quantiles_of_rows(model, encoded, levels, threads_of(self))
        return values if np.ndim(quantiles) else values[:, 0]

    @documented
    def score(self, X: Table, y: Values, sample_weight: Values | None = None) -> float:
        """The R² of `predict`."""
        require_one_prediction(np.size(self.default_quantiles) == 1)
        return super().score(X, y, sample_weight)

    @documented
    def predict_interval(self, X: Table, coverage: float = 0.9) -> Floats:
        """Rows by 2: the ends of a central interval.

        Parameters
        ----------
        coverage : float
            The share of new targets that the intervals should hold.
        """
        calibration = self._calibration(coverage)
        return self._widened(self.predict(X, calibration.levels), calibration)

    def oob_quantiles(self, quantiles: ArrayLike | None = None) -> Floats:
        """For each training row, from the trees that did not see it and without its own target; else NaN.

        Parameters
        ----------
        quantiles : float, list of floats, "mean" or None
            From 0 to 1. None is `default_quantiles`.
        """
        bagged_training_of(self)
        quantiles = self.default_quantiles if quantiles is None else quantiles
        model, leaves = self._model, self._model.kept_rows.leaves
        left_out = leaving_out(model, self._model.kept_rows.order, threads_of(self))
        if (levels := checked_levels(quantiles)) is None:
            means = model.arrays.threshold[leaves + model.arrays.node_start[:-1, None]]
            values = np.ma.array(means, mask=left_out.out_of_bag == 0).mean(axis=0).filled(np.nan)[:, None]
        else:
            values = quantiles_of_leaves(model, leaves, levels, threads_of(self), left_out)
        return values[target_ranks(model), slice(None) if np.ndim(quantiles) else 0]

    def oob_interval(self, coverage: float = 0.9) -> Floats:
        """`predict_interval` for the training rows, out of bag.

        Parameters
        ----------
        coverage : float
            The share of the targets that the intervals should hold.
        """
        calibration = self._calibration(coverage)
        return self._widened(self.oob_quantiles(calibration.levels), calibration)

    @property
    def _counted_ranks(self) -> np.ndarray:
        """The places among the targets of those that have weight."""
        weight, order = training_of(self).weight, self._model.kept_rows.order
        return self._model.cached(
            "counted", lambda: np.arange(len(order)) if weight is None else np.flatnonzero(weight[order])
        )

    def _widened(self, ends: np.ndarray, calibration: Calibration) -> np.ndarray:
        """Not beyond the training targets, so that counts and prices stay positive."""
        lowest, highest = self._model.kept_rows.values[self._counted_ranks[[0, -1]]]
        return np.clip(ends + np.array([-calibration.margin, calibration.margin]), lowest, highest)

    def _calibration(self, coverage: float) -> Calibration:
        coverage, training = plain_number(coverage), training_of(self)
        if not (isinstance(coverage, int | float) and 0 < coverage <= 1):
            raise ValueError(f"coverage must be above 0 and at most 1, not {coverage!r}")
        n_rows = self._model.cached("independent rows", lambda: n_independent_rows(training))
        warn_if_too_few(n_rows, coverage, training)
        if self.calibrate and not training.sampling.takes_every_row:
            bagged_training_of(self)
            return self._model.cached(f"calibration {coverage!r}", lambda: self._calibrated(coverage, n_rows))
        if self.calibrate:
            warn("no row is out of bag, so intervals cannot be calibrated and may be far too narrow", UserWarning)
        return Calibration((1 - coverage) / 2)

    def _calibrated(self, coverage: float, n_rows: float) -> Calibration:
        targets, weight, ranks = self._model.kept_rows, training_of(self).weight, self._counted_ranks
        ranks = ranks[np.unique(np.linspace(0, len(ranks) - 1, _CALIBRATION_ROWS).round().astype(int))]
        leaves, rows, threads = np.take(targets.leaves, ranks, axis=1), targets.order[ranks], threads_of(self)
        left_out = leaving_out(self._model, rows, threads)
        return calibrated(
            lambda levels: quantiles_of_leaves(self._model, leaves, np.array(levels), threads, left_out),
            targets.values[ranks],
            np.ones(len(rows)) if weight is None else weight[rows],
            share=min(1, coverage * (1 + 1 / min(n_rows, len(rows)))),  # the new row counts as one more
            coverage=coverage,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags
