"""Breiman's synthetic problems."""

import numpy as np

from fastrf import datasets


def test_generators_have_the_published_moments():
    def moments(generator, label):
        X, y = generator(60_000, random_state=0)
        return np.array([X[y == label].mean(axis=0), X[y == label].var(axis=0)])

    a, ones, steps = 2 / np.sqrt(20), np.ones(20), np.arange(1, 22)
    first, second = (np.maximum(6 - np.abs(steps - centre), 0) for centre in (7, 11))
    expected = {
        (datasets.twonorm, 1): (-a * ones, ones),
        (datasets.threenorm, 0): (0 * ones, (1 + a * a) * ones),
        (datasets.threenorm, 1): (a * (-1) ** np.arange(20), ones),
        (datasets.ringnorm, 0): (0 * ones, 4 * ones),
        (datasets.ringnorm, 1): (a / 2 * ones, ones),
        (datasets.waveform, 1): ((first + second) / 2, 1 + (first - second) ** 2 / 12),
    }
    for key, own in expected.items():
        np.testing.assert_allclose(moments(*key), own, rtol=0.03, atol=0.04)
