"""The public forests. Parameters that scikit-learn's also have mean the same here."""

from dataclasses import dataclass
from typing import Any

from sklearn.utils._param_validation import StrOptions

from .bagged import Forest
from .base import Classifier, Regressor
from .cart import DecisionTreeClassifier, DecisionTreeRegressor
from .growth import CLASSIFIER_CONSTRAINTS, REGRESSOR_CONSTRAINTS


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestClassifier(Classifier, Forest):
    """Breiman's random forest for classes, with exact splits.

    It takes the parameters of `sklearn.ensemble.RandomForestClassifier`, and these:

    categorical_features : "from_dtype", or names, positions or a mask
        Columns to treat as unordered categories, besides those of text or categorical type.
    categorical_splits : "auto" or "exact"
        "auto" splits a column of over 8 levels by scores that each tree gives them, which rare levels cannot overfit.
        "exact" searches for the best subset of levels in every node.
    sampling : "uniform", "stratified" or "balanced"
        Draw each bag from all rows, from each class in proportion, or from each class down to the rarest one's size.
    voting : "soft" or "hard"
        Average the leaves' class shares, or give each tree one vote.
    combined_features : int
        Above 1, split on random linear combinations of this many inputs (Forest-RC).
    subspace : int, float or None
        The number or share of the features that each tree may use.
    top_features : int
        Choose each split at random among this many best candidates.

    `criterion` may also be "gain_ratio". `n_jobs=None` uses all of Numba's threads.
    """

    max_features: float | str | None = "sqrt"
    class_weight: Any = None
    voting: str = "soft"

    _tree_class = DecisionTreeClassifier
    _parameter_constraints = {
        **Forest._parameter_constraints,
        **CLASSIFIER_CONSTRAINTS,
        "class_weight": [dict, list, StrOptions({"balanced", "balanced_subsample"}), None],
        "sampling": [StrOptions({"uniform", "stratified", "balanced"})],
        "voting": [StrOptions({"soft", "hard"})],
    }


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestRegressor(Regressor, Forest):
    """Breiman's random forest for numbers, with exact splits.

    It takes the parameters of `sklearn.ensemble.RandomForestRegressor`, and `categorical_features`,
    `categorical_splits`, `combined_features`, `subspace` and `top_features` as `RandomForestClassifier` describes them.
    `sampling="stratified"` draws from each tenth of y in proportion.
    """

    criterion: str = "squared_error"
    max_features: float | str | None = 1.0

    _tree_class = DecisionTreeRegressor
    _parameter_constraints = {**Forest._parameter_constraints, **REGRESSOR_CONSTRAINTS}


@dataclass(kw_only=True, eq=False, repr=False)
class ExtraTreesClassifier(RandomForestClassifier):
    """Extremely randomised trees: one random cut for each candidate, and by default no bootstrap."""

    bootstrap: bool = False
    _random_cuts = True


@dataclass(kw_only=True, eq=False, repr=False)
class ExtraTreesRegressor(RandomForestRegressor):
    """Extremely randomised trees: one random cut for each candidate, and by default no bootstrap."""

    bootstrap: bool = False
    _random_cuts = True
