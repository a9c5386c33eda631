"""Each experiment gives, for one data set, every column's value in every repeat."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import sklearn.ensemble
from sklearn.ensemble import AdaBoostClassifier

from fastrf import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor, oob_report
from fastrf.fitting.reading import read_data
from fastrf.fitting.steps import fit_data

from .data import LARGE, Split, categorical_columns, splits

Columns = dict[str, list[float]]
RI, RC = 1, 3  # inputs in a split


def forest(name: str, split: Split, combined: int, n_candidates: int) -> RandomForestClassifier:
    options = {
        "categorical_features": categorical_columns(name),
        "voting": "hard",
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


class _Unstandardised(RandomForestClassifier):
    def fit(self, X, y):
        data = read_data(self, X, y, None)
        vars(data.inputs)["standardisation"] = np.zeros(data.schema.n_features), np.ones(data.schema.n_features)
        return fit_data(self, data)


def second_look(name: str, folder: Path | None, combined: int) -> Columns:
    """Ten times the repeats; and scikit-learn's forest for Forest-RI, or raw inputs for Forest-RC."""
    columns: Columns = defaultdict(list)
    for split in splits(name, folder, 1_000):
        ours = forest(name, split, combined, candidate_counts(name, split, combined)[0])
        columns["ours"].append(split.error(ours))
        if combined == RC:
            columns["other"].append(split.error(_Unstandardised(**ours.get_params()).fit(split.X, split.y)))
        elif split.seed < 100:
            peer = sklearn.ensemble.RandomForestClassifier(max_features=1, random_state=split.seed)
            columns["other"].append(split.error(peer.fit(split.X, split.y)))
    return columns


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
        for column, value in {**found, "pe_tree": report.tree_errors.mean(), "correlation": report.correlation}.items():
            columns[column].append(value)
    return columns


def curves(name: str, folder: Path | None, combined: int, counts: list[int]) -> np.ndarray:
    """Counts by (strength, correlation, out-of-bag error, test error), as means over the repeats."""

    def point(split: Split, count: int) -> list[float]:
        model = forest(name, split, combined, count)
        report = oob_report(model, split.X, split.y)
        return [report.strength or 0.0, report.correlation, 100 * report.error, split.error(model)]

    repeats = 3 if name in LARGE else 40
    return np.mean([[point(split, count) for count in counts] for split in splits(name, folder, repeats)], axis=0)
