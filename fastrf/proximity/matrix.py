"""A proximity matrix that is formed only on request."""

import functools
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from fastrf_kernels import plain_number
from fastrf_kernels.forest import Members, members_of_leaves
from fastrf_kernels.proximity import Factors, Rows, multiply

from ..fitting.threads import thread_count
from ..model.limits import BYTES_MAX, require_room

STEPS_MAX = 3 * 10**11  # some minutes
_ROWS_SAMPLED = 16


class LazyMembers:
    """The training rows of each leaf, grouped on first use and shared by all matrices over those rows."""

    def __init__(self, leaves: np.ndarray, node_start: np.ndarray, n_jobs: int | None) -> None:
        self.leaves = leaves
        self.node_start = node_start
        self.n_jobs = n_jobs

    @functools.cached_property
    def grouped(self) -> Members:
        return members_of_leaves(self.leaves, self.node_start, thread_count(self.n_jobs))

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyMembers, (self.leaves, self.node_start, self.n_jobs)


class ProximityMatrix(LinearOperator):
    """Some rows by the training rows, as a SciPy operator: `@` and `.T` work."""

    def __init__(self, factors: Factors, members: LazyMembers, diagonal: np.ndarray | None) -> None:
        super().__init__(np.float64, factors.shape)
        self._factors, self._members, self._diagonal = factors, members, diagonal

    @property
    def _threads(self) -> int:
        return thread_count(self._members.n_jobs)

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        return {name: value for name, value in state.items() if name not in ("_rows", "_formed")}

    def take_rows(self, rows: np.ndarray) -> "ProximityMatrix":
        """The proximities of some of the rows.

        Parameters
        ----------
        rows : array
            Their positions.
        """
        factors = self._factors._replace(rows=self._factors.rows.take(rows))
        return ProximityMatrix(factors, self._members, None if self._diagonal is None else self._diagonal[rows])

    @functools.cached_property
    def _rows(self) -> Rows:
        return Rows(
            self._factors, self._members.grouped, self._diagonal, functools.partial(thread_count, self._members.n_jobs)
        )

    @functools.cached_property
    def _steps(self) -> int:
        return self._rows.steps()

    def _affordable_rows(self, job: str) -> Rows:
        if self._steps > STEPS_MAX:
            raise ValueError(
                f"{job} would visit {self._steps:.1e} pairs of rows, over the limit of {STEPS_MAX:.0e}, because the "
                "leaves are large. Ask about fewer rows; or use products, outliers and maps with the default kind."
            )
        return self._rows

    def _matmat(self, vectors: Any) -> np.ndarray:
        if self._factors.divides_pairs:
            return self._formed @ vectors
        return multiply(self._factors, np.asarray(vectors, np.float64), self._threads)

    def _rmatmat(self, vectors: Any) -> np.ndarray:
        if self._factors.divides_pairs:
            return self._formed.T @ vectors
        return multiply(self._factors.transposed(), np.asarray(vectors, np.float64), self._threads)

    def _rmatvec(self, vector: Any) -> np.ndarray:
        return self._rmatmat(np.reshape(vector, (-1, 1)))

    @functools.cached_property
    def _formed(self) -> sparse.csr_array:
        """The kind "oob" has a denominator for each pair, so it does not factor."""
        return self.to_sparse()

    def to_sparse(self, max_bytes: float = BYTES_MAX) -> sparse.csr_array:
        """The matrix, without its zeros.

        Parameters
        ----------
        max_bytes : float
            A larger result is refused at once.
        """
        n_rows = self.shape[0]
        if 12 * n_rows * self.shape[1] > max_bytes:
            sample = self.take_rows(np.linspace(0, n_rows - 1, _ROWS_SAMPLED).astype(int))
            _refuse_over(12 * n_rows * sample._rows.row_sizes().mean(), max_bytes, self.shape, "sparse", doubt=2)
        sizes = self._affordable_rows("the sparse matrix").row_sizes()
        _refuse_over(12 * sizes.sum(), max_bytes, self.shape, "sparse")
        values, indices, starts = self._rows.sparse(sizes)
        matrix = sparse.csr_array(
            (values, indices, starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)), self.shape
        )
        matrix.sort_indices()
        return matrix

    def to_dense(self, max_bytes: float = BYTES_MAX) -> np.ndarray:
        """The whole matrix.

        Parameters
        ----------
        max_bytes : float
            A larger result is refused at once.
        """
        _refuse_over(8 * self.shape[0] * self.shape[1], max_bytes, self.shape, "dense")
        return self._affordable_rows("the dense matrix").dense()

    def dissimilarity(self, max_bytes: float = BYTES_MAX) -> np.ndarray:
        """1 - proximity, dense. Among training rows it is made symmetric, with a zero diagonal.

        Parameters
        ----------
        max_bytes : float
            A larger result is refused at once.
        """
        matrix = self.to_dense(max_bytes)
        if self._diagonal is not None:
            if self._factors.leaf_factor is not None:
                matrix = (matrix + matrix.T) / 2
            np.fill_diagonal(matrix, 1)
        return np.clip(np.subtract(1, matrix, out=matrix), 0, 1, out=matrix)

    def neighbors(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The indices and proximities of each row's k nearest training rows, in order.

        Parameters
        ----------
        k : int
            The number of neighbours.
        """
        k = plain_number(k)
        if not 1 <= k <= self.shape[1] - (self._diagonal is not None):
            raise ValueError(f"k must be from 1 to the number of other training rows, not {k}")
        _refuse_over(12 * self.shape[0] * k, BYTES_MAX, (self.shape[0], k), "neighbour")
        proximities, indices = self._affordable_rows("finding neighbours").nearest(k)
        return indices, proximities


def _refuse_over(size: float, max_bytes: float, shape: tuple[int, int], form: str, doubt: int = 1) -> None:
    """An estimate from a few rows must be over the limit by a factor, the `doubt`."""
    if size > doubt * max_bytes:
        remedy = (
            "raise max_bytes. Products (@), neighbors(), outliers(), embedding() and clusters() work without it for "
            'any kind but "oob".'
        )
        require_room(f"the {form} matrix of {shape[0]:,} × {shape[1]:,} proximities", size, remedy, max_bytes)
