"""Breiman's synthetic classification problems. Each gives X and y, with equally likely classes.

Friedman's three regression problems are in `sklearn.datasets`.
"""

from typing import Any

import numpy as np

from .estimators.glossary import documented

__all__ = ["ringnorm", "threenorm", "twonorm", "waveform"]


@documented
def waveform(
    n_samples: int = 300, *, random_state: int | np.random.Generator | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Three classes, 21 inputs: a random mix of two of three triangular waves, plus noise.

    Parameters
    ----------
    random_state : int, Generator or None
        The seed.
    """
    rng = np.random.default_rng(random_state)
    y = rng.integers(3, size=n_samples)
    mix = rng.random((n_samples, 1))
    centres = np.array([(7, 15), (7, 11), (15, 11)])[y]
    waves = np.maximum(6 - np.abs(np.arange(1, 22) - centres[:, :, None]), 0)
    return mix * waves[:, 0] + (1 - mix) * waves[:, 1] + rng.normal(size=(n_samples, 21)), y


def _two_classes(
    n_samples: int, n_features: int, random_state: int | np.random.Generator | None
) -> tuple[Any, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(random_state)
    return rng, rng.normal(size=(n_samples, n_features)), rng.integers(2, size=n_samples)


@documented
def twonorm(
    n_samples: int = 300, n_features: int = 20, *, random_state: int | np.random.Generator | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Two unit normals, at (a, a, ...) and (-a, -a, ...) with a = 2 / √n_features.

    Parameters
    ----------
    random_state : int, Generator or None
        The seed.
    """
    _, noise, y = _two_classes(n_samples, n_features, random_state)
    return noise + (1 - 2 * y[:, None]) * 2 / np.sqrt(n_features), y


@documented
def threenorm(
    n_samples: int = 300, n_features: int = 20, *, random_state: int | np.random.Generator | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Both of twonorm's normals as one class, against a third at (a, -a, a, ...).

    Parameters
    ----------
    random_state : int, Generator or None
        The seed.
    """
    rng, noise, y = _two_classes(n_samples, n_features, random_state)
    signs = np.where(y[:, None] == 0, rng.choice([-1, 1], (n_samples, 1)), (-1) ** np.arange(n_features))
    return noise + signs * 2 / np.sqrt(n_features), y


@documented
def ringnorm(
    n_samples: int = 300, n_features: int = 20, *, random_state: int | np.random.Generator | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A normal of variance 4 at the origin, against a unit normal at (a, a, ...) with a = 1 / √n_features.

    Parameters
    ----------
    random_state : int, Generator or None
        The seed.
    """
    _, noise, y = _two_classes(n_samples, n_features, random_state)
    return np.where(y[:, None] == 0, 2 * noise, noise + 1 / np.sqrt(n_features)), y
