"""Time and peak memory from commit to commit, for asv."""

import copy

import numpy as np

import fastrf

from .catalogue import ALL
from .workloads import OPTIONS, Workload, medium, regression, with_gaps


def forest_for(workload: Workload, **overrides: object):
    parameters = {"random_state": 0, **workload.parameters, **overrides}
    family = parameters.pop("family", "RandomForest")
    if family == "DecisionTree":
        parameters.pop("n_estimators", None)
    return getattr(fastrf, family + ("Regressor" if workload.regression else "Classifier"))(**parameters)


class Benchmark:
    timeout, number, repeat, rounds = 600, 1, (1, 5, 5.0), 1


class Fit(Benchmark):
    params, param_names, workloads, overrides = list(ALL), ["workload"], ALL, {}

    def setup(self, name):
        self.workload = own = self.workloads[name]()
        forest_for(own, n_estimators=2).fit(own.X[:2000], own.y[:2000])  # compiles

    def time_fit(self, name):
        forest_for(self.workload, **self.overrides).fit(self.workload.X, self.workload.y)

    def peakmem_fit(self, name):
        self.time_fit(name)


class FitWithOption(Fit):
    params, workloads, overrides = list(OPTIONS), OPTIONS, {"n_estimators": 20}


class Predict(Benchmark):
    params, param_names = list(ALL), ["workload"]

    def setup(self, name):
        self.workload = own = ALL[name]()
        self.forest = forest_for(own).fit(own.X, own.y)
        self.time_batch(name)
        self.time_100_single_rows(name)

    def time_batch(self, name):
        self.forest.predict(self.workload.X_test)

    def time_100_single_rows(self, name):
        for row in range(100):
            self.forest.predict(self.workload.X_test[row : row + 1])


class FirstPrediction(Benchmark):
    """It also packs the trees. asv sets up again before each run."""

    params, param_names, warmup_time = ["letters", "diamonds", "tall", "sparse: text"], ["workload"], 0

    def setup(self, name):
        self.workload = own = ALL[name]()
        self.forest = forest_for(own).fit(own.X, own.y)
        copy.deepcopy(self.forest).predict(own.X_test)  # compiles

    def time_batch(self, name):
        self.forest.predict(self.workload.X_test)


class TinyFit(Benchmark):
    number = 100

    def setup(self):
        self.workload = regression(50, 1)
        self.time_fit()

    def time_fit(self):
        fastrf.RandomForestRegressor(10, random_state=0).fit(self.workload.X, self.workload.y)


class TiesAndSkew(Benchmark):
    """None of these should take over 1.5 times as long as the first."""

    shapes = {
        "smooth": lambda X, y: (X, y),
        "3 distinct values": lambda X, y: (np.digitize(X, [-1, 1]).astype(np.float32), y),
        "one giant outlier": lambda X, y: (np.vstack([np.full_like(X[:1], 1e30), X[1:]]), y),
        "sorted rows": lambda X, y: (X[np.argsort(X[:, 0])], y[np.argsort(X[:, 0])]),
    }
    params, param_names = list(shapes), ["shape"]

    def setup(self, name):
        self.data = self.shapes[name](*medium()[:2])
        self.time_fit(name)

    def time_fit(self, name):
        fastrf.RandomForestClassifier(random_state=0).fit(*self.data)


class Analysis(Benchmark):
    jobs = {
        "oob_report": fastrf.oob_report,
        "oob_importance": fastrf.oob_importance,
        "tune_max_features": fastrf.tune_max_features,
        "shap_values": lambda forest, X, y: fastrf.shap_values(forest, X[:64]),
        "partial_dependence": lambda forest, X, y: fastrf.partial_dependence(forest, X, 0),
        "outliers": lambda forest, X, y: fastrf.Proximity(forest, X).outliers(y),
        "neighbors": lambda forest, X, y: fastrf.Proximity(forest, X).neighbors(10, X[:1000]),
        "embedding": lambda forest, X, y: fastrf.Proximity(forest, X).embedding(2),
        "imputation": lambda forest, X, y: fastrf.ProximityImputer(max_iter=2).fit(with_gaps(X), y),
        "Forest-RC": lambda forest, X, y: fastrf.RandomForestClassifier(20, combined_features=3).fit(X, y),
        "C4.5": lambda forest, X, y: fastrf.C45Classifier().fit(X, y),
    }
    params, param_names = list(jobs), ["job"]

    def setup(self, name):
        X, y = ALL["tied"]()[:2]
        self.arguments = fastrf.RandomForestClassifier(random_state=0).fit(X, y), X, y
        self.jobs[name](fastrf.RandomForestClassifier(20).fit(X[:2000], y[:2000]), X[:2000], y[:2000])

    def time_job(self, name):
        self.jobs[name](*self.arguments)

    def peakmem_job(self, name):
        self.time_job(name)


class Quantiles(Benchmark):
    def setup(self):
        self.workload = own = regression(20_000, 10_000)
        self.forest = fastrf.RandomForestQuantileRegressor(random_state=0, max_features=6).fit(own.X, own.y)
        self.time_interval()

    def time_interval(self):
        self.forest.predict_interval(self.workload.X_test)
