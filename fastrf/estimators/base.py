"""What every estimator and every fitted tree or forest can do, and the functions that read and set its model."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastrf_kernels import PackedForest, require
from fastrf_kernels.forest import impurity_importance

from ..files.container import Record, write_document
from ..files.records import model_from, model_records
from ..fitting.threads import thread_count
from ..model.classes import CLASSIFICATION
from ..model.model import Model
from ..model.task import REGRESSION, Need, Task
from ..tables.diagnosis import warn_if_reordered
from ..tables.schema import Schema
from ..tables.targets import by_output, labels_of, most_probable
from ..typing import Features, FilePath, Floats, Table, Values
from .glossary import documented
from .saving import estimator_record

if TYPE_CHECKING:
    import onnx
    import treelite

Fitted = TypeVar("Fitted", bound="TreeModel")


class Estimator(BaseEstimator):
    """Any of fastrf's estimators."""

    n_features_in_: int
    feature_names_in_: np.ndarray
    _parameter_constraints: ClassVar[dict[str, Any]]
    _auto_request_sample_weight = True  # as scikit-learn's own estimators do from 1.10, under metadata routing

    if TYPE_CHECKING:  # scikit-learn has no annotations

        def set_params(self, **params: Any) -> Self: ...

    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        """Reading them from the signature each time would be a tenth of a tiny fit."""
        return super()._get_param_names()

    def save(self, path: FilePath) -> None:
        """Write the fitted estimator to one file, which `fastrf.load` opens.

        Parameters
        ----------
        path : str or path
            The file. An existing one is replaced only once the new one is whole.
        """
        check_is_fitted(self)
        write_document(estimator_record(self), Path(path))

    def _fitted_record(self) -> dict[str, Any]:
        """The fields of its file that hold what the fit left."""
        raise NotImplementedError

    def _restore(self, record: Record, forest: Any) -> None:
        """Take those back, once they are checked. `forest` is the estimator in the field of that name, if any."""
        raise NotImplementedError


class TreeModel(MultiOutputMixin, Estimator):
    """A tree or a forest."""

    categorical_features: str | Features | None
    n_outputs_: int
    _model: Model

    def _task(self) -> Task:
        """With the parameters as they now are, since those that say how to predict need no new fit."""
        raise NotImplementedError

    def _as_asked(self, model: Model) -> Model:
        return model.with_task(self._task())

    @documented
    def encode(self, X: Table) -> np.ndarray | Any:
        """X as the numbers that the trees test: levels as codes, times as nanoseconds, missing values as NaN.

        Sparse X stays sparse.
        """
        return model_of(self).schema.encode(X, type(self).__name__)

    def _predictions(self, model: Model, X: Table) -> np.ndarray:
        """Rows by the task's outputs. A few rows of floats are predicted before anything else is set up or checked."""
        is_plain = type(X) is np.ndarray and not model.schema.special
        rows = X if is_plain else model.schema.encode(X, type(self).__name__)
        if model.averages_leaves and type(rows) is np.ndarray:
            means = model.predictor.average_if_few(rows)
            if means is not None:
                return means
        return model.task.predict(model, self.encode(X) if is_plain else rows, threads_of(self))

    @property
    def arrays_(self) -> PackedForest:
        """The flat arrays of every tree, for `fastrf.embed.predict_row`."""
        return model_of(self).predictor.arrays

    @property
    def is_categorical_(self) -> np.ndarray | None:
        """A flag for each column that holds unordered levels, or None if none does."""
        n_levels = model_of(self).schema.n_levels
        return n_levels > 0 if n_levels.any() else None

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the fall in impurity. `fastrf.oob_importance` is less biased."""
        if reason := model_of(self).task.refusal(Need.IMPURITY, "feature_importances_"):
            raise AttributeError(reason)
        return impurity_importance(model_of(self).arrays)

    def to_sklearn(self) -> BaseEstimator | Any:
        """The same model as scikit-learn's own estimator, for tools that accept no other."""
        from ..exports.to_sklearn import to_sklearn

        return to_sklearn(model_of(self), *self._sklearn_likeness())

    def _sklearn_likeness(self) -> tuple[Any, ...]:
        """The other arguments of that export."""
        return "DecisionTree", state_of(self)

    def to_onnx(self) -> "onnx.ModelProto":
        """The model as an ONNX graph, with an input for each raw column. It needs the `onnx` extra."""
        from ..exports.to_onnx import to_onnx

        return to_onnx(model_of(self))

    def to_treelite(self) -> "treelite.Model":
        """The model for treelite, on the numbers that `encode` gives. It needs the `treelite` extra."""
        from ..exports.to_treelite import to_treelite

        return to_treelite(model_of(self))

    def _fitted_record(self) -> dict[str, Any]:
        return model_records(self._model)

    def _restore(self, record: Record, forest: Any) -> None:
        model, task = model_from(record["model"], record.get("targets")), self._task()
        require(model.task.has_classes == task.has_classes and bool(model.leaf_rows) == task.keeps_rows, "the task")
        require(self._as_asked(model).task.name == model.task.name, "the task")
        adopt(self, model)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class Classifier(ClassifierMixin, TreeModel):
    classes_: np.ndarray | Any  # with several outputs, these two are lists
    n_classes_: int | Any

    def _task(self) -> Task:
        return CLASSIFICATION

    @documented
    def score(self, X: Table, y: Values, sample_weight: Values | None = None) -> float:
        """The accuracy."""
        warn_if_reordered(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    @documented
    def predict_proba(self, X: Table) -> Floats | Any:
        """Rows by classes, in the order of `classes_`; a list of such arrays if y had several outputs."""
        shares = self._predictions(model_of(self), X)
        return shares if len(self._model.classes) == 1 else by_output(self._model.classes, shares)

    @documented
    def predict_log_proba(self, X: Table) -> Floats | Any:
        """The logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, shares)) if isinstance(shares, list) else np.log(shares)

    @documented
    def predict(self, X: Table) -> np.ndarray:
        """The most probable class. Ties go to the first in `classes_`."""
        shares, classes = self._predictions(model_of(self), X), self._model.classes
        if len(classes) == 1:
            return classes[0][shares.argmax(axis=1)]
        return labels_of(classes, most_probable(classes, shares))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags


class Regressor(RegressorMixin, TreeModel):
    def _task(self) -> Task:
        return REGRESSION

    @documented
    def score(self, X: Table, y: Values, sample_weight: Values | None = None) -> float:
        """R²."""
        warn_if_reordered(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    @documented
    def predict(self, X: Table) -> Floats:
        """A number for each row, or rows by outputs."""
        means = self._predictions(model_of(self), X)
        return means[:, 0] if means.shape[1] == 1 else means


def model_of(estimator: Any) -> Model:
    if not isinstance(estimator, TreeModel):
        kind = type(estimator)
        raise TypeError(f"expected a fastrf forest or tree, not a {kind.__module__}.{kind.__name__}")
    try:
        model = estimator._model
    except AttributeError:
        raise NotFittedError(f"This {type(estimator).__name__} instance is not fitted yet. Call 'fit' first.") from None
    return estimator._as_asked(model)


def state_of(estimator: TreeModel) -> dict[str, Any]:
    """Its parameters and fitted attributes."""
    return estimator.get_params() | {name: value for name, value in vars(estimator).items() if name.endswith("_")}


def threads_of(estimator: Estimator) -> int:
    return thread_count(getattr(estimator, "n_jobs", None))


def adopt(estimator: Fitted, model: Model, **attributes: Any) -> Fitted:
    """The last step of a fit, so that a failed one changes nothing."""
    describe_columns(estimator, model.schema)
    estimator._model, estimator.n_outputs_ = estimator._as_asked(model), model.n_outputs
    if model.classes and model.n_outputs > 1:
        attributes.update(classes_=list(model.classes), n_classes_=list(model.n_classes))
    elif model.classes:
        attributes.update(classes_=model.classes[0], n_classes_=model.n_classes[0])
    estimator.__dict__.update(attributes)
    return estimator


def describe_columns(estimator: Estimator, schema: Schema) -> None:
    """Drop what an earlier fit left, and set scikit-learn's attributes for the columns."""
    for name in [name for name in vars(estimator) if name.endswith("_") and not name.startswith("_")]:
        delattr(estimator, name)
    estimator.n_features_in_ = schema.n_features
    if schema.names and all(isinstance(name, str) for name in schema.names):
        estimator.feature_names_in_ = schema.labels
