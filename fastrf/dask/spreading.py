"""Data that fits a worker: send it to each one, and share out the trees."""

import dataclasses
from concurrent.futures import CancelledError
from typing import Any

import numpy as np
from distributed import Client

from fastrf_kernels import ForestArrays, Inputs, Progress, Response, Sampling, Settings, grow_forest
from fastrf_kernels.forest import join_forests

_TASKS_PER_THREAD = 2
_ATTEMPTS = 3


def grow_on_cluster(
    client: Client,
    inputs: Inputs,
    response: Response,
    settings: Settings,
    sampling: Sampling,
    seeds: np.ndarray,
    progress: Progress,
) -> ForestArrays:
    """Gives what `grow_forest` would."""
    n_tasks = min(len(seeds), _TASKS_PER_THREAD * max(1, sum(client.nthreads().values())))
    # A worker's tasks share its copy, which they presort once. Each task has one thread.
    cargo = _Cargo((dataclasses.replace(inputs, threads=1), response, settings, sampling))
    return join_forests(_grow_batches(client, cargo, np.array_split(seeds, n_tasks), progress))


def _grow_batches(client: Client, cargo: "_Cargo", batches: list[np.ndarray], progress: Progress) -> list[Any]:
    grown: list[Any] = []
    for attempt in range(_ATTEMPTS):  # Dask reruns a lost task, but cannot replace scattered data that died with it
        [sent] = client.scatter([cargo], broadcast=True, hash=False)
        try:
            for future in [client.submit(_grow, sent, seeds, pure=False) for seeds in batches[len(grown) :]]:
                grown.append(future.result())
                if progress:
                    progress(len(batches[len(grown) - 1]))
            break
        except CancelledError:
            if attempt == _ATTEMPTS - 1:
                raise
    return grown


@dataclasses.dataclass(frozen=True)
class _Cargo:
    arguments: tuple[Any, ...]

    def __sizeof__(self) -> int:
        X = self.arguments[0].X
        return 2 * (X.nbytes if isinstance(X, np.ndarray) else 2 * X.data.nbytes)  # with its ranks


def _grow(cargo: _Cargo, seeds: np.ndarray) -> Any:
    inputs, response, settings, sampling = cargo.arguments
    return grow_forest(inputs, response, settings, sampling, seeds)
