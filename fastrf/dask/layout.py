"""How a Dask collection is cut into parts, and how much of it the workers can hold."""

import functools
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client

_USABLE = 0.25  # of a worker's memory, for the bags that wait; as much again goes to the trees that grow
_GROWING_BYTES = 200  # for each row of a bag, besides three copies of its cells
_WAITING_BYTES = 24  # besides one copy


def row_parts(X: Any) -> list[Any]:
    if isinstance(X, da.Array):
        return X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed().ravel().tolist()
    if not dask.is_dask_collection(X):
        raise TypeError(f"X must be a Dask array or frame, not a {type(X).__name__}")
    # Tuning would join a Parquet frame's partitions by the share of its columns that is read, so X and y would differ.
    with dask.config.set({"optimization.tune.active": False}):
        return X.to_delayed()


def _is_sized(values: Any) -> bool:
    return isinstance(values, da.Array) and not np.isnan(values.shape[0])


class Layout:
    def __init__(self, X: Any, client: Client) -> None:
        self.X = X
        self.client = client
        self.parts = row_parts(X)
        self.row_bytes = X.shape[1] * (X.dtype.itemsize if isinstance(X, da.Array) else 8)
        client.wait_for_workers(1)
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self.rooms = [(_USABLE * (worker["memory_limit"] or np.inf), worker["nthreads"]) for worker in workers]

    @functools.cached_property
    def lengths(self) -> tuple[int, ...]:
        if _is_sized(self.X):
            return self.X.chunks[0]
        return dask.compute(*map(dask.delayed(len), self.parts), scheduler=self.client)

    @property
    def most_rows(self) -> float:
        """That any worker can grow trees on."""
        return min(room / threads for room, threads in self.rooms) / (3 * self.row_bytes + _GROWING_BYTES)

    def most_bags(self, n_rows: int) -> float:
        """That can wait on the workers at once."""
        return sum(room for room, _ in self.rooms) / (n_rows * (self.row_bytes + _WAITING_BYTES))

    def aligned_parts(self, values: Any) -> list[Any]:
        """Parts of y or of the weights, which match those of X."""
        if values is None:
            return [None] * len(self.parts)
        if not dask.is_dask_collection(values):
            values = da.from_array(np.asarray(values), -1)
        if _is_sized(values):
            if len(values) != sum(self.lengths):
                raise ValueError(f"X has {sum(self.lengths):,} rows, but y or sample_weight has {len(values):,}")
            values = values.rechunk({0: tuple(self.lengths)})
        if len(parts := row_parts(values)) != len(self.parts):
            raise ValueError("y and sample_weight must be partitioned like X")
        return parts
