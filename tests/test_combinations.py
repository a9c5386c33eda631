"""Seeded mixes of every kind of forest with weights, groups, sampling, levels, gaps, dates and each form of input.

Each tool and export must agree with `predict` or a naive reference, or refuse for a reason that is listed here.
FASTRF_CASES=2000 runs more cases than the usual few.
"""

import os
import pickle
import re
import shutil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

import fastrf
import naive
from runtimes import run_onnx, run_treelite
from samples import RESPELLED_LEVELS, same_trees

N_CASES = int(os.environ.get("FASTRF_CASES", 64))
N_NEW = 12
KINDS = [
    fastrf.RandomForestClassifier,
    fastrf.RandomForestRegressor,
    fastrf.RandomForestQuantileRegressor,
    fastrf.RandomSurvivalForest,
    fastrf.ExtraTreesClassifier,
    fastrf.ExtraTreesRegressor,
    fastrf.RandomForestClassifier,
    fastrf.RandomForestQuantileRegressor,
]
OPTIONS = {
    "replace": [False],
    "max_samples": [0.4, 0.9],
    "sampling": ["stratified", "balanced"],
    "class_weight": ["balanced", "balanced", "balanced_subsample"],
    "voting": ["hard"],
    "min_samples_leaf": [3, 60],
    "max_depth": [2],
    "categorical_splits": ["exact"],
    "default_quantiles": ["mean", "mean", 0.8],
    "combined_features": [2],
    "feature_weights": [{"x": 4.0}],
}
# Each makes a column from whole numbers from 0 to 19.
COLUMNS = {
    "whole": lambda v: pd.Series(v, dtype="Int64"),
    "flag": lambda v: pd.Series(v % 2 == 0, dtype="boolean"),
    "few": lambda v: pd.Series(np.array(["a", "é", "c d"])[v % 3]),
    "many": lambda v: pd.Series(v).map("shop {}".format),
    "grade": lambda v: pd.Series(pd.Categorical.from_codes(v % 3, ["s", "m", "l"], ordered=True)),
    "day": lambda v: pd.Series(pd.to_datetime(19_000 + 11 * v, unit="D")),
    "instant": lambda v: pd.Series(pd.to_datetime(1_700_000_000_000 + 100 * v, unit="ms", utc=True)),
    "wait": lambda v: pd.Series(pd.to_timedelta(v, unit="h")),
    "bins": lambda v: RESPELLED_LEVELS["bins"](v % 3),
}


def as_arrow(frame):
    """Intervals are pandas' own, so other libraries get their text."""
    texts = {"bins": frame["bins"].astype(str).where(frame["bins"].notna())} if "bins" in frame else {}
    return pa.Table.from_pandas(frame.assign(**texts), preserve_index=False)


FORMS = {
    "pandas": lambda frame: frame,
    "arrow": as_arrow,
    "polars": lambda frame: pl.from_arrow(as_arrow(frame)),
    "batch": lambda frame: as_arrow(frame).combine_chunks().to_batches()[0],
    "dicts": lambda frame: frame.to_dict("records"),
    "tuples": lambda frame: list(frame.itertuples(index=False)),
}
NUMERIC_FORMS = {"array": np.asarray, "sparse": sparse.csr_array}


class Case(NamedTuple):
    forest: Any
    X: Any  # as it was fitted
    frame: pd.DataFrame
    y: Any
    arguments: dict
    new: pd.DataFrame
    seed: int

    @property
    def predicts_quantiles(self):
        return getattr(self.forest, "default_quantiles", "mean") != "mean"

    @property
    def is_survival(self):
        return isinstance(self.forest, fastrf.RandomSurvivalForest)

    @property
    def is_counted(self):
        weight = self.arguments["sample_weight"]
        return np.ones(len(self.frame), bool) if weight is None else weight > 0

    def predict(self, X, forest=None):
        """Rows by classes, or by one number."""
        forest = forest or self.forest
        return forest.predict_proba(X) if is_classifier(forest) else forest.predict(X)[:, None]

    def is_out_of_bag(self):
        """Trees by rows. With groups, a forest that takes them whole says which were drawn."""
        forest, groups = self.forest, self.arguments["groups"]
        if groups is not None:
            plain = {name: getattr(forest, name) for name in ("n_estimators", "replace", "max_samples", "random_state")}
            forest = fastrf.RandomForestRegressor(max_depth=1, **plain)
            forest.fit(np.zeros((len(groups), 1)), np.zeros(len(groups)), self.is_counted, groups)
        return naive.copies(forest, len(self.frame)) == 0


def random_table(rng, n_rows):
    x, is_numeric = rng.normal(size=n_rows), rng.random() < 0.25
    names = [] if is_numeric else rng.choice(list(COLUMNS), rng.integers(1, 4), replace=False).tolist()
    values = {name: rng.integers(20, size=n_rows) for name in names}
    frame = pd.DataFrame(
        {"x": x, "z": rng.integers(3, size=n_rows) / 2, **{n: COLUMNS[n](v) for n, v in values.items()}}
    )
    if not is_numeric and rng.random() < 0.7:
        frame = frame.mask(rng.random(frame.shape) < 0.08)
    return frame, x + sum(np.sin(own) for own in values.values()) + rng.normal(0, 0.5, n_rows), is_numeric


def random_case(seed):
    rng = np.random.default_rng(seed)
    n_rows, forest = (
        int(rng.choice([45, 110])),
        KINDS[seed % len(KINDS)](9, bootstrap=rng.random() < 0.9, random_state=seed),
    )
    frame, y, is_numeric = random_table(rng, n_rows + N_NEW)
    frame, new, y = frame[:n_rows], frame[n_rows:].reset_index(drop=True), y[:n_rows]
    if is_classifier(forest):
        y = np.array(["no", "rare", "yes"])[np.digitize(y, np.quantile(y, [[0.8], [0.5, 0.9]][rng.integers(2)]))]
    elif isinstance(forest, fastrf.RandomSurvivalForest):
        y = pd.DataFrame({"event": rng.random(n_rows) < 0.7, "time": np.round(np.exp(-y / 2), 1)})
    chosen = {name: own[rng.integers(len(own))] for name, own in OPTIONS.items() if rng.random() < 0.25}
    for name in [] if forest.bootstrap else ["replace", "max_samples", "sampling"]:
        chosen.pop(name, None)
    if chosen.get("sampling") == "balanced" and not is_classifier(forest):
        chosen["sampling"] = "stratified"
    if isinstance(forest, fastrf.ExtraTreesClassifier | fastrf.ExtraTreesRegressor) or "feature_weights" in chosen:
        chosen.pop("combined_features", None)
    keeps_order = ["pandas"] if "bins" in frame else ["pandas", "arrow", "batch"] if "grade" in frame else FORMS
    forms = {name: FORMS[name] for name in keeps_order}
    if is_numeric and not {"feature_weights", "combined_features"} & chosen.keys() and not isinstance(y, pd.DataFrame):
        forms |= NUMERIC_FORMS
    forest.set_params(**{name: value for name, value in chosen.items() if name in forest.get_params()})
    arguments = {
        "sample_weight": [None, None, rng.integers(4, size=n_rows), rng.lognormal(size=n_rows)][rng.integers(4)],
        "groups": rng.integers(n_rows // 3, size=n_rows) if forest.bootstrap and rng.random() < 0.35 else None,
    }
    X = list(forms.values())[rng.integers(len(forms))](frame)
    return Case(forest.fit(X, y, **arguments), X, frame, y, arguments, new, seed)


def close(found, expected, tolerance=1e-9):
    np.testing.assert_allclose(np.reshape(found, np.shape(expected)), expected, atol=tolerance, rtol=tolerance)


def naive_quantile(case, leaves, trees, left_out=None):
    """Meinshausen's, for one row. Under level scores a training row stays in the leaf that it was grown into."""
    targets, weight = case.forest._model.leaf_rows, case.arguments["sample_weight"]
    weight = np.where(targets.order == left_out, 0, 1.0 if weight is None else weight[targets.order])
    shares = (targets.leaves == leaves[:, None]) * weight
    if case.arguments["groups"] is not None:
        shares *= ~case.is_out_of_bag()[:, targets.order]
    shares = shares[trees & (shares.sum(axis=1) > 0)]
    if not len(shares):
        return np.nan
    shares = (shares / shares.sum(axis=1, keepdims=True)).mean(axis=0)
    return targets.values[(np.cumsum(shares) >= case.forest.default_quantiles - 1e-12) & (shares > 0)][0]


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def check_predict(case):
    forest, encoded = case.forest, case.forest.encode(case.new)
    if case.predicts_quantiles:
        expected = [[naive_quantile(case, own, True)] for own in naive.leaves(forest, encoded)]
    else:
        expected = naive.tree_predictions(forest, encoded).mean(axis=0)
    close(case.predict(case.new), expected)


def check_forms(case):
    expected = case.predict(case.new)
    is_named = hasattr(case.forest, "feature_names_in_")
    for convert in FORMS.values() if is_named else NUMERIC_FORMS.values():
        turned = case.new[case.new.columns[::-1]] if is_named else case.new
        assert np.array_equal(case.predict(convert(turned)), expected)
        assert np.array_equal(case.predict(convert(turned[3:4])), expected[3:4])
    if not sparse.issparse(case.X):
        assert same_trees(
            clone(case.forest).set_params(n_jobs=1).fit(case.frame, case.y, **case.arguments), case.forest
        )


def check_bags(case):
    copies, roots = naive.copies(case.forest, len(case.frame)), case.forest.arrays_.node_start[:-1]
    assert np.array_equal(np.count_nonzero(copies, axis=1), case.forest.arrays_.count[roots])
    assert not copies[:, ~case.is_counted].any()
    assert not copies[case.is_out_of_bag()].any()
    assert case.forest.replace or case.arguments["groups"] is not None or copies.max() == 1


def out_of_bag_predictions(case):
    forest = clone(case.forest).set_params(oob_score=True).fit(case.X, case.y, **case.arguments)
    return forest, forest.oob_decision_function_ if is_classifier(forest) else forest.oob_prediction_[:, None]


def check_out_of_bag(case):
    found, is_out, rows = out_of_bag_predictions(case)[1], case.is_out_of_bag(), range(10)
    encoded = dense(case.forest.encode(case.X))[rows]
    if case.predicts_quantiles:
        leaves = naive.leaves(case.forest, encoded)
        expected = [[naive_quantile(case, leaves[row], is_out[:, row], left_out=row)] for row in rows]
        close(case.forest.oob_quantiles(), found)
    else:
        by_tree = naive.tree_predictions(case.forest, encoded)
        with np.errstate(invalid="ignore"):
            expected = (by_tree * is_out[:, rows, None]).sum(axis=0) / is_out[:, rows].sum(axis=0)[:, None]
    close(found[rows], expected)


def check_report(case):
    report, predictions = fastrf.oob_report(case.forest, case.X, case.y), out_of_bag_predictions(case)[1]
    rows = case.is_counted & ~np.isnan(predictions[:, 0])
    if is_classifier(case.forest):
        close(report.error, np.mean((case.forest.classes_[np.nan_to_num(predictions).argmax(axis=1)] != case.y)[rows]))
    else:
        close(report.error, np.mean((predictions[:, 0] - case.y)[rows] ** 2))


def check_importance(case):
    """A column that no tree splits is worth nothing."""
    found, trees = fastrf.oob_importance(case.forest, case.X, case.y), case.forest.arrays_
    assert np.isfinite([found.mean, found.total_error]).all() and np.all(found.total_error >= found.std_error)
    if case.forest.combined_features == 1:
        assert not np.delete(found.mean, trees.feature[trees.child != 0]).any()


def check_tuning(case):
    tuning = fastrf.tune_max_features(case.forest, case.X, case.y, n_estimators=9, **case.arguments)
    assert np.isfinite(tuning.errors).all() and tuning.best == tuning.max_features[tuning.errors.argmin()]


def check_selector(case):
    selector = fastrf.OOBFeatureSelector(case.forest, n_features=2).fit(case.X, case.y, **case.arguments)
    assert selector.support_.sum() == 2
    assert np.array_equal(selector.predict(case.new), selector.estimator_.predict(case.new.loc[:, selector.support_]))


def check_shap(case):
    values, expected = fastrf.shap_values(case.forest, case.new, return_expected=True)
    close(values.sum(axis=1) + expected, case.predict(case.new), 1e-6)


def check_dependence(case):
    place = case.seed % case.new.shape[1]
    found, name = fastrf.partial_dependence(case.forest, case.new, place, grid_resolution=3), case.new.columns[place]
    for value, average in list(zip(found.grid_values[0], found.average.T))[:3]:
        value = pd.Timestamp(value, tz="UTC") if name == "instant" else value
        close(average, case.predict(case.new.assign(**{name: value})).mean(axis=0)[-len(average) :])


def check_standard_errors(case):
    errors = np.reshape(fastrf.standard_error(case.forest, case.new), (N_NEW, -1))
    close(fastrf.standard_error(case.forest, case.new[5:6]), errors[5:6])
    spread = naive.tree_predictions(case.forest, case.forest.encode(case.new)).std(axis=0)
    assert np.all((errors >= spread / 3 - 1e-9) & (errors <= 2 * spread + 1e-9))  # 9 trees, and a ratio of at most 3


def check_intervals(case):
    if isinstance(case.forest, fastrf.RandomForestQuantileRegressor):
        low, high = case.forest.predict_interval(case.new, 0.8).T
        median, targets = case.forest.predict(case.new, 0.5), case.y[case.is_counted]
        assert np.all((targets.min() <= low) & (low <= median) & (median <= high) & (high <= targets.max()))


def check_curves(case):
    if case.is_survival:
        hazards = case.forest.predict_cumulative_hazard_function(case.new, return_array=True)
        close(hazards[:, case.forest.is_event_time_].sum(axis=1), case.forest.predict(case.new))
        assert 0 <= case.forest.oob_brier_score() <= 1


def check_proximities(case):
    proximity = fastrf.Proximity(case.forest, case.X)
    matrix, leaves = proximity.to_dense(), case.forest.apply(case.X)
    counts = case.is_out_of_bag().T if case.forest.bootstrap else np.ones(leaves.shape, bool)
    may_be_near = ((leaves[:, None] == leaves) & counts[:, None] & counts).any(axis=2)
    assert not matrix[~may_be_near].any() and matrix.max() < 1 + 1e-9
    close(matrix, matrix.T)
    close(proximity @ np.arange(len(matrix)), matrix @ np.arange(len(matrix)))
    assert np.isfinite(proximity.outliers(X_new=case.new)).all()


def check_gap(case):
    """RF-GAP's weights on y are the trees' own mean."""
    proximity = fastrf.Proximity(case.forest, case.X, "gap")
    if not (case.is_survival or case.predicts_quantiles or getattr(case.forest, "voting", None) == "hard"):
        y = case.y[:, None] == case.forest.classes_ if is_classifier(case.forest) else case.y[:, None]
        close(proximity.query(case.new) @ y, case.predict(case.new), 1e-6)
        close(proximity @ y, np.nan_to_num(out_of_bag_predictions(case)[1]), 1e-6)


def check_copies(case):
    case.forest.save("model")
    for copy in fastrf.load("model"), pickle.loads(pickle.dumps(case.forest)), fastrf.merge([case.forest]):
        assert np.array_equal(case.predict(case.new, copy), case.predict(case.new))
        assert all(map(np.array_equal, copy.estimators_samples_, case.forest.estimators_samples_))


def check_onnx(case):
    given = case.new if hasattr(case.forest, "feature_names_in_") else case.new.to_numpy()
    close(run_onnx(case.forest, given)[-1], case.predict(case.new))


def check_treelite(case):
    is_compiled = case.seed % 5 == 0 and bool(shutil.which("gcc"))
    close(run_treelite(case.forest, case.new, is_compiled), case.predict(case.new))


def check_sklearn(case):
    close(case.predict(case.forest.encode(case.new), case.forest.to_sklearn()), case.predict(case.new))


def reasons(case):
    """For each check, what its refusal may say in this case."""
    forest = case.forest
    mean = ['default_quantiles="mean"'] * case.predicts_quantiles
    bags = ["bootstrap=True"] * (not forest.bootstrap)
    survival = ["survival forest"] * case.is_survival
    linear = ["linear combinations"] * (forest.combined_features > 1)
    is_raw = not set(case.frame) <= {"x", "z", "whole", "flag"}
    return {
        check_out_of_bag: bags,
        check_report: mean + bags + survival,
        check_importance: bags + mean * sparse.issparse(case.X),
        check_tuning: bags,
        check_selector: mean + bags + survival,
        check_shap: mean + linear,
        check_standard_errors: mean + bags,
        check_curves: bags,
        check_gap: bags + ["balanced_subsample"] * (getattr(forest, "class_weight", None) == "balanced_subsample"),
        check_onnx: mean + linear,
        check_treelite: mean + linear,
        check_sklearn: mean + survival + linear + ["sets of categories", "reads float32 numbers"] * is_raw,
    }


CHECKS = [function for name, function in globals().items() if name.startswith("check_")]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(N_CASES))
def test_every_tool_agrees_or_refuses_by_name(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = random_case(seed)
    for check in CHECKS:
        try:
            check(case)
        except ValueError as error:
            if not any(re.search(reason, str(error)) for reason in reasons(case).get(check, ())):
                raise
