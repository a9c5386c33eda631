"""Each experiment gives, for one data set, every column's value in every repeat."""

import itertools
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.ensemble
from sklearn.ensemble import AdaBoostClassifier

from fastrf import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor, oob_report

from .data import LARGE, Split, categorical_columns, splits

Columns = dict[str, list[float]]
RI, RC = 1, 3  # inputs in a split


def forest(name: str, split: Split, combined: int, n_candidates: int) -> RandomForestClassifier:
    options = {
        "categorical_features": categorical_columns(name),
        "voting": "hard",
        "redraw_constant": name != "soybean",  # with it off, the numeric sets are far above the paper at one input
        "standardize": name != "sonar",  # the paper standardises only inputs on different scales
        "n_jobs": 1,
        "random_state": split.seed,
    }
    model = RandomForestClassifier(
        200 if name == "zip_code" else 100, combined_features=combined, max_features=n_candidates, **options
    )
    return model.fit(split.X, split.y)


def adaboost(name: str, split: Split) -> float:
    """Boosting stops at a tree with no training error, so leaves are halved until every round runs."""
    tree = DecisionTreeClassifier(categorical_features=categorical_columns(name), random_state=split.seed)
    n_leaves, n_rounds = tree.fit(split.X, split.y).get_n_leaves(), 100 if name == "zip_code" else 50
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):  # our trees take the gaps
        while (n_leaves := n_leaves // 2) >= 2:
            model = AdaBoostClassifier(
                tree.set_params(max_leaf_nodes=n_leaves), n_estimators=n_rounds, random_state=split.seed
            )
            if len(model.fit(split.X, split.y).estimators_) == n_rounds:
                return split.error(model)
    raise RuntimeError(f"AdaBoost stopped early on {name}")


def candidate_counts(name: str, split: Split, combined: int) -> tuple[int, int]:
    usual = int(math.log2(split.X.shape[1]) + 1)
    return (1, usual) if combined == RI else (2 * usual, 3 * usual) if name == "soybean" else (2, 8)


def selection(name: str, folder: Path | None, combined: int) -> Columns:
    """Tables 2 and 3."""
    columns: Columns = defaultdict(list)
    for split in splits(name, folder):
        forests = [forest(name, split, combined, count) for count in candidate_counts(name, split, combined)]
        reports, errors = [oob_report(own, split.X, split.y) for own in forests], [split.error(own) for own in forests]
        better = int(reports[1].error < reports[0].error)
        found = {
            "selection": errors[better],
            "fewer": errors[0],
            "more": errors[1],
            "one_tree": 100 * reports[better].tree_errors.mean(),
        }
        for column, value in found.items():
            columns[column].append(value)
    return columns


def second_look(name: str, folder: Path | None, combined: int) -> Columns:
    """Ten times the repeats."""
    repeats = splits(name, folder, 1_000)
    return {
        "ours": [
            split.error(forest(name, split, combined, candidate_counts(name, split, combined)[0])) for split in repeats
        ]
    }


def boosting(name: str, folder: Path | None) -> Columns:
    return {"adaboost": [adaboost(name, split) for split in splits(name, folder, 1 if name in LARGE else None)]}


def label_noise(name: str, folder: Path | None, uses_more: dict[int, bool]) -> Columns:
    """Table 4: the rise in error in each repeat, as a percentage of the mean clean error."""
    pairs: dict[str, list[list[float]]] = defaultdict(list)
    for clean in splits(name, folder, 50):
        rng, n_classes = np.random.default_rng([clean.seed, 1]), clean.y.max() + 1
        moved = rng.permutation(len(clean.y)) < round(0.05 * len(clean.y))
        noisy = clean._replace(y=(clean.y + moved * rng.integers(1, n_classes, len(clean.y))) % n_classes)
        pairs["adaboost"].append([adaboost(name, split) for split in (clean, noisy)])
        for column, combined in ("forest_ri", RI), ("forest_rc", RC):
            count = candidate_counts(name, clean, combined)[uses_more[combined]]
            pairs[column].append([split.error(forest(name, split, combined, count)) for split in (clean, noisy)])
    return {column: list(100 * np.diff(own)[:, 0] / np.mean(own, axis=0)[0]) for column, own in pairs.items()}


def regression(name: str, folder: Path | None) -> Columns:
    """Tables 6 and 7."""
    columns: Columns = defaultdict(list)
    for split in splits(name, folder):
        options = {
            "min_samples_split": 5,
            "categorical_features": categorical_columns(name),
            "n_jobs": 1,
            "random_state": split.seed,
        }
        bagging, model = (
            RandomForestRegressor(**options, **own).fit(split.X, split.y)
            for own in ({}, {"combined_features": 2, "max_features": 25})
        )
        report = oob_report(model, split.X, split.y)
        found = {"bagging": split.error(bagging), "forest": split.error(model), "oob_error": report.error}
        found["adaptive_bagging"] = adaptive_bagging(split, options)
        for column, value in {**found, "pe_tree": report.tree_errors.mean(), "correlation": report.correlation}.items():
            columns[column].append(value)
    return columns


def adaptive_bagging(split: Split, options: dict[str, Any]) -> float:
    """Bag the out-of-bag residuals of the stages so far, until their mean square stops falling."""
    residuals, predicted, least = split.y, np.zeros(len(split.y_test)), np.inf
    for stage in itertools.count():
        seeded = {**options, "random_state": 1_000 * stage + split.seed}
        model = RandomForestRegressor(**seeded, oob_score=True).fit(split.X, residuals)
        residuals = residuals - model.oob_prediction_
        if not np.mean(residuals**2) < least:
            break
        predicted, least = predicted + model.predict(split.X_test), np.mean(residuals**2)
    return float(np.mean((predicted - split.y_test) ** 2))


def regression_curves(name: str, folder: Path | None, counts: list[int]) -> np.ndarray:
    """Counts by (mean correlation, one tree's error, the forest's test error), as means over the repeats."""

    def point(split: Split, count: int) -> list[float]:
        options = {"combined_features": 2, "min_samples_split": 5, "n_jobs": 1, "random_state": split.seed}
        model = RandomForestRegressor(max_features=count, **options).fit(split.X, split.y)
        report = oob_report(model, split.X, split.y)
        return [report.correlation, report.tree_errors.mean(), split.error(model)]

    return np.mean([[point(split, count) for count in counts] for split in splits(name, folder, 20)], axis=0)


def curves(name: str, folder: Path | None, combined: int, counts: list[int]) -> np.ndarray:
    """Counts by (strength, correlation, out-of-bag error, test error), as means over the repeats."""

    def point(split: Split, count: int) -> list[float]:
        model = forest(name, split, combined, count)
        report = oob_report(model, split.X, split.y)
        return [report.strength or 0.0, report.correlation, 100 * report.error, split.error(model)]

    repeats = 3 if name in LARGE else 40
    return np.mean([[point(split, count) for count in counts] for split in splits(name, folder, repeats)], axis=0)
