"""Jobs whose cost can outgrow their size. Each is measured on both sides of the step that would show it."""

import numpy as np
from scipy import sparse

import fastrf

from . import suite


class ShallowSurvivalCurves(suite.Benchmark):
    params, param_names = [10_000, 100_000], ["rows"]

    def setup(self, n_rows):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n_rows, 8))
        y = np.rec.fromarrays([rng.random(n_rows) < 0.7, rng.exponential(np.exp(X[:, 0]))], names="event,time")
        self.forest = fastrf.RandomSurvivalForest(max_depth=4, random_state=0).fit(X, y)
        self.time_brier_score(n_rows)

    def time_brier_score(self, n_rows):
        self.forest.oob_brier_score()


class SkewedFeatureWeights(suite.Benchmark):
    params, param_names = [2_000, 20_000], ["columns"]

    def setup(self, n_columns):
        self.X = np.random.default_rng(0).random((500, n_columns), np.float32)
        self.time_fit(n_columns)

    def time_fit(self, n_columns):
        weights = np.arange(1.0, n_columns + 1) ** -3
        fastrf.RandomForestClassifier(feature_weights=weights, random_state=0).fit(self.X, self.X[:, -1] > 0.5)


class NarrowSparse(suite.Benchmark):
    params, param_names = [128, 129], ["columns"]

    def setup(self, n_columns):
        rng = np.random.default_rng(0)
        self.X, self.y = sparse.random_array((10**6, n_columns), density=0.001, rng=rng), rng.integers(2, size=10**6)

    def peakmem_fit(self, n_columns):
        fastrf.RandomForestClassifier(2, max_depth=8, random_state=0).fit(self.X, self.y)


class StandardErrorOfOneRow(suite.Benchmark):
    params, param_names = [2, 100], ["classes"]

    def setup(self, n_classes):
        rng = np.random.default_rng(0)
        self.X, y = rng.normal(size=(50_000, 10)), rng.integers(n_classes, size=50_000)
        self.forest = fastrf.RandomForestClassifier(max_depth=8, random_state=0).fit(self.X, y)
        self.time_row(n_classes)

    def time_row(self, n_classes):
        fastrf.standard_error(self.forest, self.X[:1])

    def peakmem_row(self, n_classes):
        self.time_row(n_classes)


class WideImputation(suite.Benchmark):
    params, param_names = [["ProximityImputer", "ForestImputer"], [50, 500]], ["imputer", "columns"]

    def setup(self, name, n_columns):
        rng = np.random.default_rng(0)
        self.X = rng.normal(size=(200, 5)) @ rng.normal(size=(5, n_columns)) + rng.normal(size=(200, n_columns))
        self.X[rng.random(self.X.shape) < 0.1] = np.nan
        getattr(fastrf, name)(max_iter=1).fit_transform(self.X[:, :40])  # compiles

    def time_fit_transform(self, name, n_columns):
        getattr(fastrf, name)(random_state=0).fit_transform(self.X)
