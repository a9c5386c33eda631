"""Predictions and leaves for a matrix of rows, by whichever method suits it."""

import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..compile.kernel import Step
from ..compile.structs import aligned_empty
from ..data.matrix import Matrix, Stored, as_matrix, is_sparse
from ..forest.arrays import ForestArrays, Nodes, n_trees, read_only
from ..forest.editing import has_linear_splits
from ..parallel.tasks import run
from ..simd.lanes import WIDTH
from .blocks import descend_chunk, step_exactly
from .hot import HOT_ROWS, restart_ties
from .job import BLOCK, TREE_BATCH_MAX, Job
from .keys import fill_keys
from .packing import NODE_BITS_MAX, Packed, PackedForest, pack, suits_blocks
from .rows import average_rows, descend_rows, descend_rows_in_place
from .scored import TREE_BATCH_KEYS, new_scored_keys
from .sparse import descend_sparse_rows, fill_sparse_keys, narrowed

_FEW_ROWS, _FEW_WORK = 8, 3_200  # rows, or rows times trees, that are done before blocks could be set up
_FEATURES_PER_SPARSE_ROW = 64  # beyond which the keys of a block take too long to clear
_VERY_MANY_FEATURES = 1 << 16
_SPARSE_BLOCK_KEYS = 1 << 18
_THREAD_WORK = 4_000  # rows times trees that are worth waking a thread for
_LONG_WORK = 20_000_000
_TREE_BATCH_BYTES, _CHUNK_BYTES = 1 << 18, 1 << 23
_WIDE_FEATURES_PER_TREE = 24  # from here, blocks lose more by converting every cell than they gain
_AVERAGE_ROWS = {
    np.dtype(real): average_rows.given(Stored.like(np.empty(0, real))) for real in (np.float32, np.float64)
}


class Predictor:
    """A forest ready to predict. It is packed on first use. Any number of threads may use one at once."""

    def __init__(self, forest: ForestArrays, n_levels: np.ndarray | None = None) -> None:
        self.forest = forest
        self.n_levels = np.zeros(forest.n_features, np.int32) if n_levels is None else np.array(n_levels, np.int32)
        self._few_rows = max(_FEW_ROWS, 0 if self.n_levels.any() else _FEW_WORK // max(n_trees(forest), 2 * WIDTH))
        self._packed: Packed | None = None
        self._packing = threading.Lock()

    def _pack(self, threads: int = 1) -> Packed:
        with self._packing:
            self._packed = self._packed or pack(self.forest, self.n_levels, threads)
        return self._packed

    @functools.cached_property
    def _nodes(self) -> Nodes:
        return self._pack().forest

    @functools.cached_property
    def arrays(self) -> PackedForest:
        """For `embed.predict_row`. Read-only."""
        words = self._nodes.words
        packed: dict[str, Any] = {
            "words": np.broadcast_to(words, words.shape),
            "feature_bits": self._nodes.feature_bits,
        }
        return PackedForest(**read_only(self.forest)._asdict(), **packed)

    def average(self, X: Any, threads: int = 1) -> np.ndarray:
        """Rows by values: the mean over trees."""
        self._check(X)
        if type(X) is np.ndarray and (means := self.average_if_few(X)) is not None:
            return means
        sums = np.zeros((X.shape[0], self.forest.n_values))
        self._run(X, threads, sums=sums)
        sums /= n_trees(self.forest)
        return sums

    def average_if_few(self, X: np.ndarray) -> np.ndarray | None:
        """The same with nothing to set up, or None unless X is a few rows of floats, of the right width."""
        shape = X.shape
        kernel = _AVERAGE_ROWS.get(X.dtype)
        forest = self.forest
        if not (kernel and len(shape) == 2 and 0 < shape[0] <= self._few_rows and shape[1] == forest.n_features):
            return None
        X = np.ascontiguousarray(X)
        out = np.empty((shape[0], forest.n_values))
        kernel.foreign(self._nodes.address, id(X), shape[0], id(out))
        return out

    def average_out_of_bag(self, X: Any, out_of_bag: np.ndarray, threads: int = 1) -> np.ndarray:
        """The mean over the trees that did not see each row; NaN where all did."""
        self._check(X)
        sums = np.zeros((X.shape[0], self.forest.n_values))
        n_votes = np.zeros(X.shape[0], np.int32)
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

    def leaves_by_block(self, X: Any, block_rows: int, threads: int = 1) -> Iterator[tuple[slice, np.ndarray]]:
        """The same for so many rows at a time, for a job that could not hold them all."""
        for first in range(0, X.shape[0], max(1, block_rows)):
            rows = slice(first, first + max(1, block_rows))
            yield rows, self.leaves(X[rows], threads)

    def _check(self, X: Any) -> None:
        if X.shape[1:] != (self.forest.n_features,):
            raise ValueError(f"X must be rows by {self.forest.n_features} features, not {X.shape}")

    def _run(self, X: Any, threads: int, **fields: Any) -> None:
        if is_sparse(X) and X.shape[0] > BLOCK and self._narrowed:
            narrow, columns = self._narrowed
            narrow._run(X, threads, **columns, **fields)
            return
        work, packed = X.shape[0] * n_trees(self.forest), self._pack(threads)
        matrix, threads = as_matrix(X, for_predicting=True), max(1, min(threads, work // _THREAD_WORK))
        method = self._method(X, matrix)
        jobs = [
            Job(forest=packed.forest, matrix=matrix, x=np.zeros(self.forest.n_features), **fields)
            for _ in range(threads)
        ]
        for job in jobs:
            job.chunk_rows = 4 * WIDTH
            if method is descend_chunk:
                self._add_blocks(job, packed, threads)
        run(method, jobs, -(-X.shape[0] // jobs[0].chunk_rows), long=work > _LONG_WORK)

    def _add_blocks(self, job: Job, packed: Packed, threads: int) -> None:
        n_features, is_sparse = self.forest.n_features, job.matrix.row_start is not None
        if is_sparse and n_features * BLOCK > _SPARSE_BLOCK_KEYS:
            # A block of very wide rows is short, so it takes many trees to make up its walkers.
            n_fitting = (1 << NODE_BITS_MAX) // (TREE_BATCH_MAX * packed.most_nodes)
            job.set(block_rows=HOT_ROWS, chunk_rows=HOT_ROWS)
        else:
            n_fitting = _TREE_BATCH_BYTES // (8 * packed.most_nodes)
            job.set(block_rows=BLOCK, chunk_rows=self._chunk_rows(job.matrix.n_rows, threads))
        job.set(packed=packed, tree_batch=max(1, min(n_fitting, TREE_BATCH_MAX)))
        (self._add_sparse_keys if is_sparse else self._add_dense_keys)(job)
        job.node_bits = NODE_BITS_MAX - (job.tree_batch - 1).bit_length()
        if not (job.matrix.fits_float32 or packed.rounds_keys):
            job.set(step_exactly=step_exactly, restart_ties=restart_ties)
        elif not packed.is_plain[0]:
            job.step_exactly = step_exactly

    def _add_dense_keys(self, job: Job) -> None:
        n_rows, n_features = -(-job.chunk_rows // BLOCK) * BLOCK, self.forest.n_features
        n_keys = n_rows * ((1 << job.forest.feature_bits) + n_features)
        n_scored_keys = TREE_BATCH_KEYS * n_features if self.forest.score_start.size else 0
        job.set(fill_keys=fill_keys, keys=aligned_empty(n_keys + n_scored_keys, np.int32))
        if n_scored_keys:
            job.set(has_scores=True, scored=new_scored_keys(self.forest, start=n_keys))

    def _add_sparse_keys(self, job: Job) -> None:
        matrix, n_features = job.matrix, self.forest.n_features
        n_keys = -(-job.chunk_rows // job.block_rows) * job.block_rows * n_features
        most_entries = np.diff(matrix.row_start[:: job.chunk_rows], append=matrix.row_start[-1]).max()
        job.set(keys=aligned_empty(n_keys, np.int32), written=np.empty(most_entries, np.int32))
        job.set(n_uncleared=n_keys, fill_keys=fill_sparse_keys.given(Stored.like(matrix.entry_value)))

    def _method(self, X: Any, matrix: Matrix) -> Step:
        may_use_blocks = X.shape[0] > self._few_rows and suits_blocks(self._pack())
        if is_sparse(X):
            are_keys_enough = self._pack().rounds_keys and not (
                self.n_levels.any() or np.isnan(matrix.entry_value).any()
            )
            is_tall = self.forest.n_features <= _FEATURES_PER_SPARSE_ROW * X.shape[0]
            if may_use_blocks and are_keys_enough and is_tall:
                return descend_chunk
            return descend_sparse_rows.given(Stored.like(matrix.entry_value))
        in_place = X.dtype in _AVERAGE_ROWS and X.strides[1] == X.itemsize and X.flags.aligned
        is_wide = in_place and X.shape[1] > _WIDE_FEATURES_PER_TREE * n_trees(self.forest) + BLOCK
        if may_use_blocks and not is_wide:
            return descend_chunk
        return descend_rows_in_place.given(Stored.like(X)) if in_place else descend_rows

    @functools.cached_property
    def _narrowed(self) -> "tuple[Predictor, dict[str, np.ndarray]] | None":
        if self.forest.n_features < _VERY_MANY_FEATURES or self.n_levels.any() or has_linear_splits(self.forest):
            return None
        forest, columns = narrowed(self.forest)
        return (Predictor(forest), columns) if forest.n_features <= self.forest.n_features // 2 else None

    def _chunk_rows(self, n_rows: int, threads: int) -> int:
        """Each chunk reads the whole forest, so a large forest calls for large chunks."""
        row_bytes = 4 * self.forest.n_features + 8 * min(self.forest.n_values, WIDTH)
        most = max(BLOCK, min(max(4 * len(self.forest.kind), 2 * _TREE_BATCH_BYTES), _CHUNK_BYTES) // row_bytes)
        n_chunks = threads * -(-n_rows // (most * threads))
        return -(-n_rows // (n_chunks * WIDTH)) * WIDTH
