"""Maps and clusters from the leading eigenvectors of a proximity matrix, which need only products with it."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from .matrix import ProximityMatrix

_DENSE_ROWS_MAX = 100
_TOLERANCE = 1e-7
_DEGREE_FLOOR = 0.1  # of the mean; it keeps a few stray rows from passing for a cluster


def _symmetric_product(matrix: ProximityMatrix, vectors: np.ndarray) -> np.ndarray:
    product = matrix._matmat(vectors)
    return product if matrix._factors.leaf_factor is None else (product + matrix._rmatmat(vectors)) / 2


def _leading(product: Callable[[np.ndarray], np.ndarray], size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    if not 1 <= count <= size:
        raise ValueError(f"n must be from 1 to the number of rows, {size}, not {count}")
    start = np.random.default_rng(0).normal(size=size)
    if size <= max(_DENSE_ROWS_MAX, 2 * count):
        values, vectors = np.linalg.eigh(product(np.eye(size)))
    elif np.abs(product(start[:, None])).max() < 1e-12:  # every row shares every leaf
        return np.zeros(count), np.zeros((size, count))
    else:
        operator = LinearOperator((size, size), lambda vector: product(vector.reshape(-1, 1)), dtype=np.float64)
        values, vectors = eigsh(operator, count, which="LA", v0=start, tol=_TOLERANCE)
    values = values[::-1][:count]
    vectors = vectors[:, ::-1][:, :count]
    return values, vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])


def scaling(matrix: ProximityMatrix, count: int) -> np.ndarray:
    def doubly_centred(vectors: np.ndarray) -> np.ndarray:
        product = _symmetric_product(matrix, vectors - vectors.mean(axis=0))
        return (product - product.mean(axis=0)) / 2

    values, vectors = _leading(doubly_centred, matrix.shape[0], count)
    return vectors * np.sqrt(np.maximum(values, 0))


def clusters(matrix: ProximityMatrix, count: int, random_state: int) -> np.ndarray:
    """Ng, Jordan and Weiss's method, with regularised degrees."""
    from sklearn.cluster import KMeans

    degrees = _symmetric_product(matrix, np.ones((matrix.shape[0], 1)))
    scale = 1 / np.sqrt(degrees + _DEGREE_FLOOR * (degrees.mean() or 1))
    vectors = _leading(lambda block: scale * _symmetric_product(matrix, scale * block), matrix.shape[0], count)[1]
    directions = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    return KMeans(count, n_init=10, random_state=random_state).fit_predict(directions)
