"""Predictions and leaves for a matrix of rows, by whichever method suits it."""

from typing import Any

import numpy as np

from ..matrix import Stored, as_matrix, is_sparse
from ..model import ForestArrays, as_nodes, n_trees
from ..runtime.compiler import Step
from ..runtime.lanes import WIDTH
from ..runtime.structs import address_of
from ..runtime.threads import run
from .blocks import descend_chunk
from .job import Job
from .packing import Packed, Words, feature_bits, pack, words_for
from .rows import average_rows, descend_rows

FEW_ROWS = 8
_THREAD_WORK = 4_000  # rows times trees that are worth waking a thread for
_LONG_WORK = 20_000_000
_CHUNK_BYTES_MIN, _CHUNK_BYTES_MAX = 1 << 18, 1 << 23
_AVERAGE_ROWS = {np.dtype(real): average_rows.given(Stored.like(np.empty(0, real))) for real in (np.float32, np.float64)}


class Predictor:
    """A forest ready to predict. Any number of threads may use one at once."""

    def __init__(self, forest: ForestArrays, n_levels: np.ndarray | None = None) -> None:
        self.forest, self.nodes = forest, as_nodes(forest)
        self.n_levels = np.zeros(forest.n_features, np.int32) if n_levels is None else np.array(n_levels, np.int32)
        self._words: dict[np.dtype, Words | None] = {}
        self._packed: dict[Words, Packed] = {}

    def average(self, X: Any, threads: int = 1) -> np.ndarray:
        """Rows by values: the mean over trees."""
        self._check(X)
        if type(X) is np.ndarray and len(X) <= FEW_ROWS and (kernel := _AVERAGE_ROWS.get(X.dtype)):
            X, out = np.ascontiguousarray(X), np.empty((len(X), self.forest.n_values))
            kernel(self.nodes, address_of(X), len(X), address_of(out))
            return out
        sums = np.zeros((X.shape[0], self.forest.n_values))
        self._run(X, threads, sums=sums)
        sums /= n_trees(self.forest)
        return sums

    def average_out_of_bag(self, X: Any, out_of_bag: np.ndarray, threads: int = 1) -> np.ndarray:
        """The mean over the trees that did not see each row; NaN where all did."""
        self._check(X)
        sums, n_votes = np.zeros((X.shape[0], self.forest.n_values)), np.zeros(X.shape[0], np.int32)
        self._run(X, threads, sums=sums, n_votes=n_votes, out_of_bag=out_of_bag, tree_bytes=out_of_bag.shape[1])
        with np.errstate(invalid="ignore"):
            sums /= n_votes[:, None]
        return sums

    def leaves(self, X: Any, threads: int = 1) -> np.ndarray:
        """Trees by rows: the leaf's index in its tree."""
        self._check(X)
        leaves = np.empty((n_trees(self.forest), X.shape[0]), np.int32)
        self._run(X, threads, leaves=leaves)
        return leaves

    def _check(self, X: Any) -> None:
        if X.ndim != 2 or X.shape[1] != self.forest.n_features:
            raise ValueError(f"X must be rows by {self.forest.n_features} features, not {X.shape}")

    def _run(self, X: Any, threads: int, **results: Any) -> None:
        n_rows, work = X.shape[0], X.shape[0] * n_trees(self.forest)
        threads = max(1, min(threads, work // _THREAD_WORK))
        words = None if is_sparse(X) or n_rows <= FEW_ROWS else self._words_for(X.dtype)
        chunk_rows = self._chunk_rows(n_rows, words, threads)
        shared = {"forest": self.nodes, "matrix": as_matrix(X), "chunk_rows": chunk_rows, **results}
        jobs = [Job(x=np.zeros(X.shape[1] + WIDTH), **shared) for _ in range(threads)]
        kernel: Step = descend_rows
        if words:
            if words not in self._packed:
                self._packed[words] = pack(self.forest, self.nodes, words, threads)
            kernel, n_keys = descend_chunk.given(words), chunk_rows * ((1 << feature_bits(self.forest)) + X.shape[1])
            for job in jobs:
                job.set(packed=self._packed[words], n_levels=self.n_levels, keys=np.empty(n_keys + WIDTH, words.element))
        run(kernel, jobs, -(-n_rows // chunk_rows), long=work > _LONG_WORK)

    def _words_for(self, dtype: np.dtype) -> Words | None:
        if dtype not in self._words:
            self._words[dtype] = words_for(self.forest, self.n_levels, dtype)
        return self._words[dtype]

    def _chunk_rows(self, n_rows: int, words: Words | None, threads: int) -> int:
        """Each chunk reads every tree, and each tree the whole chunk, so large trees call for large chunks."""
        if words is None:
            return 4 * WIDTH
        word_bytes = words.bits // 8
        tree_bytes = 2 * word_bytes * len(self.forest.kind) // n_trees(self.forest)
        row_bytes = word_bytes * self.forest.n_features + 8 * min(self.forest.n_values, WIDTH)
        most = max(WIDTH, min(max(4 * tree_bytes, _CHUNK_BYTES_MIN), _CHUNK_BYTES_MAX) // row_bytes)
        n_chunks = threads * -(-n_rows // (most * threads))
        return max(WIDTH, -(-n_rows // (n_chunks * WIDTH)) * WIDTH) if n_rows else WIDTH
